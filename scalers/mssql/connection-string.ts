// The three forms of connection string that KEDA's SQL Server driver takes. No error quotes one, since it may hold a password.
import { unescape } from "node:querystring";
import { invalidParameter, unsupportedParameter } from "../contract/index.js";
import { parseFlag } from "../contract/values.js";
import { formatAddress, parseAddress, withoutBrackets } from "../kit/net/address.js";

/** Plain JSON. */
export interface Target {
  host: string;
  /** Absent for a named instance, whose port SQL Server Browser knows. */
  port?: number;
  instance?: string;
  user?: string;
  password?: string;
  database?: string;
  readOnlyIntent?: boolean;
  /** `optional` encrypts if the server can. `strict` starts with TLS, as TDS 8 does. */
  encrypt: "disable" | "optional" | "required" | "strict";
  /** Whether the server's certificate is taken unchecked. Absent if the string says nothing of encryption. */
  trust?: boolean;
  serverName?: string;
}

export type Settings = Map<string, string | undefined>;

const DEFAULT_PORT = 1433;
const LONGEST = 8_192;

const SYNONYMS = new Map([
  ...["data source", "address", "network address", "addr"].map((name) => [name, "server"] as const),
  ...["user", "uid"].map((name) => [name, "user id"] as const),
  ["pwd", "password"],
  ["initial catalog", "database"],
  ["trust server certificate", "trustservercertificate"],
]);

const ENCRYPT: [RegExp, Target["encrypt"]][] = [
  [/^(mandatory|yes|1|t|true)$/i, "required"],
  [/^(optional|no|0|f|false)$/i, "optional"],
  [/^disable$/i, "disable"],
  [/^strict$/i, "strict"],
];

const UNSUPPORTED = {
  certificate: "put the PEM text in the TriggerAuthentication parameter ca",
  servercertificate: "put the PEM text in the TriggerAuthentication parameter ca",
  authenticator: "use a SQL login, a DOMAIN\\user login, or podIdentity azure-workload",
  failoverpartner: "name the availability group's listener as the server",
};

const invalid = (fault: string): Error => invalidParameter("connectionString", `connectionString ${fault}`);

function fromUrl(text: string): [string, string][] {
  const url = URL.parse(text);
  // An unescaped # or ? in a password would cut the address short, and make a host of the user's name.
  if (!url || url.hash !== "" || url.pathname.includes("@") || /^\?[^=]*@/.test(url.search))
    throw invalid("is not a valid URL; percent-encode the user and the password");
  const instance = unescape(url.pathname.slice(1));
  return [
    ["server", unescape(url.hostname) + (instance && `\\${instance}`)],
    ["port", url.port],
    ["user id", unescape(url.username)],
    ["password", unescape(url.password)],
    ...url.searchParams,
  ];
}

/** ADO quotes a value with "…", and ODBC with {…}. Inside, the closing sign is doubled. */
function fromPairs(text: string, [open, close]: string): [string, string][] {
  const pair = new RegExp(
    `([^=;]*)(?:=(?:\\s*\\${open}((?:[^${close}]|\\${close}{2})*)\\${close}\\s*|([^;]*)))?(?:;|$)`,
    "gy",
  );
  return [...text.matchAll(pair)].map(([, name = "", quoted, bare = ""]) => [
    name,
    quoted?.replaceAll(`${close}${close}`, close ?? "") ?? bare.trim(),
  ]);
}

export function settingsIn(text: string): Settings {
  if (text.length > LONGEST) throw invalid(`is longer than ${LONGEST} characters`);
  const pairs = text.startsWith("sqlserver://")
    ? fromUrl(text)
    : text.startsWith("odbc:")
      ? fromPairs(text.slice("odbc:".length), "{}")
      : fromPairs(text, '""');
  const settings: Settings = new Map();
  for (const [written, value] of pairs) {
    const name = written.trim().toLowerCase();
    if (value !== "") settings.set(SYNONYMS.get(name) ?? name, value);
  }
  for (const [name, remedy] of Object.entries(UNSUPPORTED)) {
    if (settings.has(name) && !/^ntlm$/i.test(settings.get(name) ?? ""))
      throw unsupportedParameter("connectionString", `${name} in connectionString is not supported`, remedy);
  }
  return settings;
}

/** `parameter` is where the server was given. */
export function targetOf(settings: Settings, parameter: string): Target {
  const [, name = "", instance, ownPort] =
    /^(?:tcp:)?([^\\,]*)(?:\\([\w$#]+))?(?:,\s*(\d+))?$/i.exec(settings.get("server") ?? "") ?? [];
  const written = ownPort ?? settings.get("port");
  const port = Number(written ?? DEFAULT_PORT);
  // "host:port" is not this driver's syntax, but it works in KEDA's `host`, which becomes part of a URL.
  const address = parseAddress(name) ?? parseAddress(formatAddress({ host: withoutBrackets(name), port }));
  if (!address || address.host === ".")
    throw invalidParameter(
      parameter,
      `${parameter} must name a TCP server, with a port from 1 to 65535 if it has one`,
    );

  const asked = settings.get("encrypt");
  const encrypt = asked === undefined ? "optional" : ENCRYPT.find(([spelling]) => spelling.test(asked))?.[1];
  if (!encrypt) throw invalid("must have true, false, strict or disable for encrypt");
  const trusting = settings
    .get("trustservercertificate")
    ?.toLowerCase()
    .replace("yes", "true")
    .replace("no", "false");
  const trust = trusting === undefined ? undefined : parseFlag(trusting);
  if (trusting !== undefined && trust === undefined)
    throw invalid("must have true or false for TrustServerCertificate");

  return {
    host: address.host,
    ...(instance && written === undefined ? { instance } : { port: address.port }),
    user: settings.get("user id"),
    password: settings.get("password"),
    database: settings.get("database"),
    readOnlyIntent: settings.get("applicationintent")?.toLowerCase() === "readonly",
    encrypt,
    trust: encrypt === "strict" ? false : (trust ?? (asked === undefined ? undefined : false)),
    serverName: settings.get("hostnameincertificate"),
  };
}
