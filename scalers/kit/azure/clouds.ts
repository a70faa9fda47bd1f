// Where Azure's services are in each of its clouds.
import { invalidParameter, missingParameter, type Parameter, parsed } from "../../contract/index.js";

const CLOUDS = {
  AzurePublicCloud: {
    authority: "https://login.microsoftonline.com",
    resourceManager: "https://management.azure.com",
    keyVault: "https://vault.azure.net",
    prometheus: "https://prometheus.monitor.azure.com",
    logAnalytics: "https://api.loganalytics.io",
    storageSuffix: "core.windows.net",
    serviceBusSuffix: "servicebus.windows.net",
  },
  AzureUSGovernmentCloud: {
    authority: "https://login.microsoftonline.us",
    resourceManager: "https://management.usgovcloudapi.net",
    keyVault: "https://vault.usgovcloudapi.net",
    prometheus: "https://prometheus.monitor.azure.us",
    logAnalytics: "https://api.loganalytics.us",
    storageSuffix: "core.usgovcloudapi.net",
    serviceBusSuffix: "servicebus.usgovcloudapi.net",
  },
  AzureChinaCloud: {
    authority: "https://login.chinacloudapi.cn",
    resourceManager: "https://management.chinacloudapi.cn",
    keyVault: "https://vault.azure.cn",
    prometheus: "https://prometheus.monitor.azure.cn",
    logAnalytics: "https://api.loganalytics.azure.cn",
    storageSuffix: "core.chinacloudapi.cn",
    serviceBusSuffix: "servicebus.chinacloudapi.cn",
  },
  AzureGermanCloud: {
    authority: "https://login.microsoftonline.de",
    resourceManager: "https://management.microsoftazure.de",
    keyVault: "https://vault.microsoftazure.de",
    prometheus: undefined,
    logAnalytics: undefined,
    storageSuffix: "core.cloudapi.de",
    serviceBusSuffix: "servicebus.cloudapi.de",
  },
} as const;

export type AzureCloud = keyof typeof CLOUDS | "Private";

const NAMES = [...Object.keys(CLOUDS), "Private"] as AzureCloud[];
const SPELLINGS = new Map<string, AzureCloud>([
  ...NAMES.map((name) => [name.toLowerCase(), name] as const),
  // The names that the Azure CLI uses.
  ["azurecloud", "AzurePublicCloud"],
  ["azureusgovernment", "AzureUSGovernmentCloud"],
]);

export const AZURE_CLOUD_NAMES = `one of ${NAMES.join(", ")}`;

export const parseAzureCloud = (name: string): AzureCloud | undefined => SPELLINGS.get(name.toLowerCase());

/** For a scaler that looks at `cloud` only with some kinds of login. */
export function azureCloudNamed(name: string): AzureCloud {
  const cloud = parseAzureCloud(name);
  if (cloud) return cloud;
  throw invalidParameter("cloud", `cloud must be ${AZURE_CLOUD_NAMES}`);
}

/** Declare it as `cloud`. */
export const azureCloudParameter = {
  schema: parsed(AZURE_CLOUD_NAMES, parseAzureCloud).default("AzurePublicCloud"),
  doc: "The Azure cloud, in any case. `AzureCloud` and `AzureUSGovernment` work too.",
} as const satisfies Parameter;

/**
 * An address in that cloud. The cloud `Private` takes it from the one parameter in `privately`:
 * `inCloud(cloud, "storageSuffix", { endpointSuffix })`.
 */
export function inCloud(
  cloud: AzureCloud,
  service: keyof typeof CLOUDS.AzurePublicCloud,
  privately: Record<string, string | undefined>,
): string {
  const [parameter = "cloud", given] = Object.entries(privately)[0] ?? [];
  const address = cloud === "Private" ? given : CLOUDS[cloud][service];
  if (address) return address;
  if (cloud === "Private") throw missingParameter(parameter, `cloud Private needs ${parameter}`);
  throw invalidParameter("cloud", `${cloud} does not have this service`);
}

/** The scope of a token for a resource such as `https://vault.azure.net`. */
export const azureScope = (resource: string): string => `${resource.replace(/\/(\.default)?$/, "")}/.default`;
