import {
  invalidParameter,
  missingParameter,
  unsupportedParameter,
  type TriggerContext,
} from "../contract/index.js";
import { azureCloudNamed, inCloud } from "../kit/azure/clouds.js";
import { connectionFields } from "../kit/azure/connection-string.js";
import { type AzureIdentity, onlyAzureIdentityOf } from "../kit/azure/identity.js";

export interface Endpoint {
  /** May end in a port. */
  host: string;
  credential: { keyName: string; key: string } | { signature: string } | { identity: AzureIdentity };
}

interface Location {
  connection?: string;
  namespace?: string;
  cloud: string;
  endpointSuffix?: string;
}

/** An emulator speaks without TLS. */
export const isForEmulator = (connection = ""): boolean =>
  connectionFields(connection).get("usedevelopmentemulator")?.toLowerCase() === "true";

/** Its errors quote nothing, as any part of a damaged string may be the key. */
export function parseConnection(connection: string): Endpoint {
  const fields = connectionFields(connection);
  const host = /^(?:sb|https|amqps):\/\/([\w.-]+(?::\d+)?)\/?$/i.exec(fields.get("endpoint") ?? "")?.[1];
  if (!host)
    throw invalidParameter(
      "connection",
      "connection must hold Endpoint=sb://<namespace>.servicebus.windows.net/",
    );
  const signature = fields.get("sharedaccesssignature");
  if (signature) return { host, credential: { signature } };
  const [keyName, key] = [fields.get("sharedaccesskeyname"), fields.get("sharedaccesskey")];
  if (keyName && key) return { host, credential: { keyName, key } };
  throw invalidParameter(
    "connection",
    "connection must hold SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature",
  );
}

/** `parameter` is the one that gave `namespace`. */
export function namespaceHost(
  { namespace, cloud, endpointSuffix }: Location,
  parameter = "namespace",
): string {
  if (namespace === undefined || !/^[a-z\d-]+$/i.test(namespace)) {
    const refuse = namespace === undefined ? missingParameter : invalidParameter;
    throw refuse(parameter, `podIdentity needs ${parameter}: the namespace's name, without its domain`);
  }
  const suffix = inCloud(azureCloudNamed(cloud), "serviceBusSuffix", { endpointSuffix });
  if (/^[\w.-]+(:\d+)?$/.test(suffix)) return `${namespace}.${suffix}`;
  throw invalidParameter(
    ["endpointSuffix", "cloud"],
    "cloud Private needs endpointSuffix, a domain such as servicebus.example.com",
  );
}

function chooseEndpoint(location: Location, trigger: TriggerContext): Endpoint {
  const identity = onlyAzureIdentityOf(trigger);
  if (identity) return { host: namespaceHost(location), credential: { identity } };
  if (isForEmulator(location.connection)) {
    throw unsupportedParameter(
      "connection",
      "UseDevelopmentEmulator in connection is not supported: Service Bus is read over HTTPS",
    );
  }
  if (location.connection !== undefined) return parseConnection(location.connection);
  throw missingParameter(
    "connection",
    'set the TriggerAuthentication parameter "connection", metadata.connectionFromEnv, or podIdentity azure-workload',
  );
}

export function endpointOf(location: Location, trigger: TriggerContext): Endpoint {
  const endpoint = chooseEndpoint(location, trigger);
  const url = URL.parse(`https://${endpoint.host}`);
  if (!url)
    throw invalidParameter(
      ["connection", "endpointSuffix"],
      "the Service Bus host name or its port is not valid",
    );
  trigger.requireHost(url.hostname);
  return endpoint;
}
