// Where a storage account's queue or blob service is, and how to log in to it.
import { createHmac } from "node:crypto";
import { azureCloudParameter, inCloud } from "../kit/azure/clouds.js";
import { connectionFields } from "../kit/azure/connection-string.js";
import { onlyAzureIdentityOf } from "../kit/azure/identity.js";
import type { HttpEndpoint } from "../kit/http/scaler.js";
import {
  httpUrl,
  invalidParameter,
  missingParameter,
  type RequestSigner,
  text,
  type TriggerContext,
  type Values,
} from "../kit/index.js";

const SCOPE = "https://storage.azure.com/.default";
/** Old enough for Azure Stack Hub, and new enough for tokens. */
const headers = { "x-ms-version": "2019-07-07" };

type Service = "queue" | "blob";

export interface SharedKey {
  account: string;
  key: string;
}

export const accountParameters = {
  accountName: { schema: text().optional(), doc: "The storage account, for podIdentity `azure-workload`." },
  cloud: azureCloudParameter,
  endpointSuffix: {
    schema: text().optional(),
    doc: "What follows the account's name in the host name, when `cloud` is `Private`.",
  },
} as const;

export const CONNECTION_DOC = "A connection string with an account key or a shared access signature.";

/** What a scaler calls these parameters. */
const USUAL_NAMES = {
  connection: "connection",
  accountName: "accountName",
  endpointSuffix: "endpointSuffix",
};

/** Its errors quote nothing, as any part of a damaged string may be the key. */
function fromConnection(service: Service, connection: string, parameter: string): HttpEndpoint<SharedKey> {
  const fields = connectionFields(connection);
  const [account, key] = [fields.get("accountname"), fields.get("accountkey")];
  const protocol = fields.get("defaultendpointsprotocol") || "https";
  const suffix = fields.get("endpointsuffix") || "core.windows.net";
  const written =
    fields.get(`${service}endpoint`) || (account && `${protocol}://${account}.${service}.${suffix}`);
  const address = httpUrl().safeParse(written).data;
  if (!address) {
    const field = service === "queue" ? "QueueEndpoint" : "BlobEndpoint";
    throw invalidParameter(parameter, `${parameter} must hold a valid AccountName or ${field}`);
  }
  if (account && key) return { server: { url: address, headers }, identity: { account, key } };

  const url = new URL(address);
  url.search = fields.get("sharedaccesssignature") ?? "";
  if (url.search) return { server: { url: url.href, headers } };
  throw invalidParameter(
    parameter,
    `${parameter} must hold AccountName and AccountKey, or SharedAccessSignature`,
  );
}

export function accountEndpoint(
  service: Service,
  {
    connection,
    accountName,
    cloud,
    endpointSuffix,
  }: Values<typeof accountParameters> & { connection?: string },
  trigger: TriggerContext,
  names = USUAL_NAMES,
): HttpEndpoint<SharedKey> {
  const identity = onlyAzureIdentityOf(trigger);
  if (!identity) {
    if (connection !== undefined) return fromConnection(service, connection, names.connection);
    throw missingParameter(
      names.connection,
      `set the TriggerAuthentication parameter "${names.connection}", metadata.${names.connection}FromEnv, or podIdentity azure-workload`,
    );
  }
  if (accountName === undefined)
    throw missingParameter(names.accountName, `podIdentity needs ${names.accountName}`);
  if (!/^[a-z\d-]+$/i.test(accountName))
    throw invalidParameter(
      names.accountName,
      `${names.accountName} must be the account's name, without its domain`,
    );
  const suffix = inCloud(cloud, "storageSuffix", { [names.endpointSuffix]: endpointSuffix });
  const url = `https://${accountName}.${cloud === "Private" ? suffix : `${service}.${suffix}`}`;
  if (!/^[\w.-]+(:\d+)?$/.test(suffix) || !URL.canParse(url))
    throw invalidParameter(
      names.endpointSuffix,
      `${names.endpointSuffix} must be a domain such as ${service}.example.com`,
    );
  return { server: { url, headers, signing: { azure: { identity, scope: SCOPE } } } };
}

/** The Shared Key scheme signs a line for each of these, such as Content-Length. Our GETs have none of them. */
const STANDARD_HEADER_COUNT = 11;

export function sharedKeySigner({ account, key }: SharedKey): RequestSigner {
  const lines = (entries: [string, string][]): string[] =>
    entries.sort(([a], [b]) => (a < b ? -1 : 1)).map((entry) => entry.join(":"));
  return {
    sign(url, unsigned) {
      const dated = { ...unsigned, "x-ms-date": new Date().toUTCString() };
      const signed = [
        "GET",
        ...Array<string>(STANDARD_HEADER_COUNT).fill(""),
        ...lines(Object.entries(dated).filter(([name]) => name.startsWith("x-ms-"))),
        `/${account}${url.pathname}`,
        ...lines([...url.searchParams]),
      ].join("\n");
      const signature = createHmac("sha256", Buffer.from(key, "base64")).update(signed).digest("base64");
      return Promise.resolve({ ...dated, authorization: `SharedKey ${account}:${signature}` });
    },
  };
}

export const exampleConnection = (port: number, secret: string): string =>
  `AccountName=a;AccountKey=${secret};QueueEndpoint=http://127.0.0.1:${port};BlobEndpoint=http://127.0.0.1:${port}`;
