// A MongoDB connection string, and the DNS records behind the mongodb+srv:// form.
import { unescape } from "node:querystring";
import {
  type Address,
  type DnsRecords,
  invalidParameter,
  misconfigured,
  parseAddress,
  type TlsSettings,
  unsupportedParameter,
} from "../kit/index.js";

export interface Target {
  /** With `srv`, the one name whose records list the servers. */
  seeds: Address[];
  srv: boolean;
  username?: string;
  password?: string;
  database?: string;
  tls?: TlsSettings;
  /** Names are in lower case. */
  options: Record<string, string | undefined>;
}

const DEFAULT_PORT = 27017;
const URI = /^mongodb(\+srv)?:\/\/(?:([^/@:]*)(?::([^/@]*))?@)?([^/?@]+)(?:\/([^?@]*))?(?:\?(.*))?$/s;
const CHOICES: Record<string, RegExp> = {
  authMechanism: /^(SCRAM-SHA-1|SCRAM-SHA-256|MONGODB-X509|PLAIN)$/i,
  readPreference: /^(primary|primaryPreferred|secondary|secondaryPreferred|nearest)$/i,
  tls: /^(true|false)$/,
  ssl: /^(true|false)$/,
};
const USE_PARAMETERS = "set the TriggerAuthentication parameters tls, ca, cert and key";
const REFUSED: Record<string, string> = {
  tlsCAFile: USE_PARAMETERS,
  tlsCertificateKeyFile: USE_PARAMETERS,
  tlsCertificateFile: USE_PARAMETERS,
  sslCertificateAuthorityFile: USE_PARAMETERS,
  sslClientCertificateKeyFile: USE_PARAMETERS,
  readPreferenceTags: "name one member, with directConnection=true",
};

const optionsIn = (query = ""): Target["options"] =>
  Object.fromEntries([...new URLSearchParams(query)].map(([name, value]) => [name.toLowerCase(), value]));

/** No message quotes the string, since any part of a mistyped one may be the password. */
export function parseUri(uri: string, parameter: string): Target {
  const [, srv, username, password, hosts = "", database, query] = URI.exec(uri) ?? [];
  const seeds = hosts.split(",").map((host) => parseAddress(host) ?? parseAddress(`${host}:${DEFAULT_PORT}`));
  if (!seeds.every((seed) => seed !== undefined) || (srv && /[,:]/.test(hosts))) {
    throw invalidParameter(
      parameter,
      `${parameter} does not give an address such as mongodb://user:password@host:27017/database`,
      "percent-encode any @ or / in the password, and give mongodb+srv one host and no port",
    );
  }
  const options = optionsIn(query);
  for (const [name, remedy] of Object.entries(REFUSED))
    if (name.toLowerCase() in options)
      throw unsupportedParameter(parameter, `${name} is not supported`, remedy);
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = options[name.toLowerCase()];
    if (value === undefined || choices.test(value)) continue;
    const listed = choices.source.slice(2, -2).replaceAll("|", ", ");
    throw unsupportedParameter(parameter, `${name} in ${parameter} must be one of ${listed}`);
  }
  return {
    seeds,
    srv: srv !== undefined,
    username: username && unescape(username),
    password: password && unescape(password),
    database: database && unescape(database),
    options,
  };
}

/** The target with the servers and default options that DNS gives it. */
export async function resolved(target: Target, dns: DnsRecords): Promise<Target> {
  if (!target.srv) return target;
  const name = target.seeds[0]?.host.toLowerCase() ?? "";
  const [records, [text = []]] = await Promise.all([
    dns.resolveSrv(`_${target.options.srvservicename ?? "mongodb"}._tcp.${name}`),
    dns.resolveTxt(name).catch((error: NodeJS.ErrnoException) => {
      if (error.code === "ENODATA" || error.code === "ENOTFOUND") return [];
      throw error;
    }),
  ]);
  // DNS is not authenticated, so a record may not send the login to another domain.
  const domain = name.split(".").length > 2 ? name.slice(name.indexOf(".")) : `.${name}`;
  if (!records.every((record) => record.name.toLowerCase().endsWith(domain)))
    throw misconfigured(`an SRV record of ${name} names a server outside its domain`);
  const { authsource, replicaset, loadbalanced } = optionsIn(text.join(""));
  return {
    ...target,
    seeds: records.map(({ name: host, port }) => ({ host, port })),
    options: { authsource, replicaset, loadbalanced, ...target.options },
  };
}
