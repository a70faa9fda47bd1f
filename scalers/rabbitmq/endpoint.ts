// Takes a trigger's `host` and login apart.
import {
  conflictingParameters,
  invalidParameter,
  missingParameter,
  type TriggerContext,
} from "../contract/index.js";
import { type Address, withoutBrackets } from "../kit/net/address.js";
import { azureScope } from "../kit/azure/clouds.js";
import { azureIdentityOf } from "../kit/azure/identity.js";
import { chooseTls } from "../kit/net/tls-parameters.js";
import type { TlsSettings } from "../kit/net/tls.js";
import { oauthClientOf } from "../kit/oauth.js";
import type { Signing } from "../kit/signer.js";
import type { RabbitValues } from "./parameters.js";

interface Login {
  username: string;
  password: string;
}

export interface AmqpEndpoint extends Address {
  protocol: "amqp";
  vhost: string;
  login?: Login;
  tls?: TlsSettings;
}

export interface ManagementEndpoint {
  protocol: "http";
  /** Has no login and no trailing slash. */
  base: string;
  vhost: string;
  login?: Login;
  tls?: TlsSettings;
  signing?: Signing;
}

const ESCAPING = "percent-encode any of / ? # @ % in its user, password and vhost";

function parseHost(host: string): URL {
  // In an http URL, the parser would take the backslash of a login such as CORP\user for a slash.
  const url = /^(amqp|http)s?:\/\//i.test(host) ? URL.parse(host.replaceAll("\\", "%5C")) : null;
  // An @ further on means that a password was cut short, and its pieces would be shown as the host and vhost.
  if (url?.hostname && !(url.pathname + url.search + url.hash).includes("@")) return url;
  throw invalidParameter("host", `host must be an amqp, amqps, http or https URL; ${ESCAPING}`);
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw invalidParameter("host", `host has a stray %; ${ESCAPING}`);
  }
}

function loginOf({ username, password }: RabbitValues, url: URL): Login | undefined {
  if (username !== undefined && password !== undefined) return { username, password };
  if (username !== undefined || password !== undefined) {
    throw missingParameter(["username", "password"], "username and password must be set together");
  }
  if (url.username === "" && url.password === "") return undefined;
  return { username: decoded(url.username), password: decoded(url.password) };
}

function signingOf(values: RabbitValues, trigger: TriggerContext, tls?: TlsSettings): Signing | undefined {
  const { workloadIdentityResource: resource, username } = values;
  const oauth = oauthClientOf(values, trigger, tls);
  if (oauth && (resource ?? username) !== undefined) {
    throw conflictingParameters(
      ["oauthTokenURI", "username", "workloadIdentityResource"],
      "OAuth cannot be combined with username or workloadIdentityResource",
    );
  }
  if (oauth) return { oauth };
  if (resource === undefined) return undefined;
  const identity = azureIdentityOf(trigger);
  if (!identity)
    throw invalidParameter(
      "workloadIdentityResource",
      "workloadIdentityResource needs podIdentity azure-workload",
    );
  return { azure: { identity, scope: azureScope(resource) } };
}

export function endpointOf(values: RabbitValues, trigger: TriggerContext): AmqpEndpoint | ManagementEndpoint {
  const url = parseHost(values.host);
  trigger.requireHost(url.hostname);
  const protocol = url.protocol.startsWith("amqp") ? "amqp" : "http";
  const secure = url.protocol.endsWith("s:");
  if (values.protocol !== "auto" && values.protocol !== protocol) {
    throw invalidParameter(
      ["protocol", "host"],
      `protocol is ${values.protocol}, but host starts with ${url.protocol}//`,
    );
  }
  if (values.tls === "enable" && !secure) {
    throw invalidParameter(["host", "tls"], `tls is enable, so host must start with ${protocol}s://`);
  }

  const vhostAt = protocol === "amqp" ? 0 : url.pathname.lastIndexOf("/");
  const common = {
    vhost: values.vhostName ?? (decoded(url.pathname.slice(vhostAt + 1)) || "/"),
    login: loginOf(values, url),
    tls: chooseTls(values, { parameter: "host", on: secure }),
  };
  if (protocol === "amqp") {
    const port = Number(url.port || (secure ? 5671 : 5672));
    return { protocol, host: withoutBrackets(url.hostname), port, ...common };
  }
  const base = url.origin + url.pathname.slice(0, vhostAt).replace(/\/$/, "");
  return { protocol, base, ...common, signing: signingOf(values, trigger, common.tls) };
}
