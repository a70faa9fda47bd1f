// What libpq's keywords mean: which servers to try, and how. Pure.
import { isIP } from "node:net";
import { invalidParameter, missingParameter, unsupportedParameter } from "../contract/index.js";
import { chooseTls } from "../kit/net/tls-parameters.js";
import type { TlsSettings } from "../kit/net/tls.js";
import type { Keywords } from "./connection-string.js";

export const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
const SESSION_KINDS = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"] as const;
const DEMANDS = ["disable", "prefer", "require"] as const;
const MAX_SERVERS = 16;

export type SslMode = (typeof SSL_MODES)[number];
export type SessionKind = (typeof SESSION_KINDS)[number];

export interface Server {
  host: string;
  port: number;
}

export interface Target {
  servers: Server[];
  /** The whole startup message. PgBouncer refuses most other parameters there. */
  startup: { user: string; database: string; application_name: string; options?: string };
  sslMode: SslMode;
  tls: TlsSettings;
  channelBinding: (typeof DEMANDS)[number];
  sessionKind: SessionKind;
  connectTimeoutMs?: number;
}

/** Run-time parameters, such as search_path, which last for one transaction. */
export type Settings = [name: string, value: string][];

const FILE_KEYWORDS = { sslrootcert: "ca", sslcert: "cert", sslkey: "key" } as const;
// These tune another client, and mean nothing to this one or to the server.
const IGNORED =
  /^(keepalives\w*|tcp_user_timeout|client_encoding|fallback_application_name|load_balance_hosts|ssl(compression|sni|negotiation)|krbsrvname|gsslib|pool_\w+|\w+_cache_capacity|default_query_exec_mode)$/;
const UNSUPPORTED =
  /^(hostaddr|passfile|service|servicefile|replication|require\w+|ssl(crl|crldir|keylogfile|certmode|_m\w+)|oauth_\w+)$/;

/** A keyword comes from the parameter of that name, or from the connection string. */
const HOST = ["host", "connection"];
const PORT = ["port", "connection"];
const SSL_MODE = ["sslmode", "connection"];

function parseServers(hostList: string, portList: string): Server[] {
  const [hosts, ports] = [hostList.split(","), portList.split(",")];
  if (hosts.length > MAX_SERVERS) throw invalidParameter(HOST, `there are more than ${MAX_SERVERS} hosts`);
  if (ports.length !== 1 && ports.length !== hosts.length) {
    throw invalidParameter(PORT, "give one port, or one port for each host");
  }
  return hosts.map((written, index) => {
    const host = written.trim();
    if (host === "") throw missingParameter(HOST, "the connection names no host, and there is no default");
    if (/^[/@]/.test(host))
      throw invalidParameter(HOST, "host is a Unix socket, which a definition may not use");
    if (!isIP(host) && !/^[\w.-]{1,253}$/.test(host)) {
      throw invalidParameter(HOST, "host must be a name or an address, with no scheme or port");
    }
    const port = (ports[index] ?? portList).trim() || "5432";
    if (!/^[1-9]\d{0,4}$/.test(port) || Number(port) > 65_535)
      throw invalidParameter(PORT, "port must be from 1 to 65535");
    return { host, port: Number(port) };
  });
}

/** Hands each keyword out once, so that what is left over is meant for the server. */
class Unread {
  readonly rest: Keywords;

  constructor(keywords: Keywords) {
    this.rest = new Map(keywords);
  }

  take(name: string): string | undefined {
    const value = this.rest.get(name);
    this.rest.delete(name);
    return value;
  }

  choice<T extends string>(name: string, choices: readonly T[], fallback: T): T {
    const value = this.take(name) ?? fallback;
    const chosen = choices.find((choice) => choice === value);
    if (chosen === undefined)
      throw invalidParameter(
        name === "sslmode" ? SSL_MODE : "connection",
        `${name} must be one of ${choices.join(", ")}`,
      );
    return chosen;
  }
}

function parseTls(keywords: Unread, pem: TlsSettings): Pick<Target, "sslMode" | "tls"> {
  const systemRoots = keywords.rest.get("sslrootcert") === "system" && keywords.rest.delete("sslrootcert");
  const written = keywords.choice("sslmode", SSL_MODES, systemRoots ? "verify-full" : "prefer");
  if (systemRoots && written !== "verify-full")
    throw invalidParameter(SSL_MODE, "sslrootcert=system needs sslmode=verify-full");
  for (const [keyword, parameter] of Object.entries(FILE_KEYWORDS)) {
    if (keywords.take(keyword) !== undefined && pem[parameter] === undefined && written !== "disable") {
      throw invalidParameter(
        "connection",
        `${keyword} names a file, which a definition may not read; ` +
          `put the PEM text in the TriggerAuthentication parameter "${parameter}"`,
      );
    }
  }
  const isRequired = chooseTls(pem, { parameter: "sslmode", on: written === "disable" ? false : undefined });
  // Any public CA would vouch for a stranger's certificate if the name is not checked.
  if (written === "verify-ca" && pem.ca === undefined) {
    throw missingParameter(
      ["ca", ...SSL_MODE],
      'sslmode=verify-ca needs the TriggerAuthentication parameter "ca"; or use verify-full',
    );
  }
  const atLeast = isRequired && (written === "allow" || written === "prefer") ? "require" : written;
  const sslMode = atLeast === "require" && pem.ca !== undefined ? "verify-ca" : atLeast;
  const unsafeSsl = !sslMode.startsWith("verify");
  return { sslMode, tls: { ...pem, keyPassword: keywords.take("sslpassword"), unsafeSsl } };
}

function parseConnectTimeout(seconds = "0"): number | undefined {
  if (!/^-?\d{1,6}$/.test(seconds))
    throw invalidParameter("connection", "connect_timeout must be a whole number of seconds");
  return Number(seconds) > 0 ? Number(seconds) * 1000 : undefined;
}

function settingsIn({ rest }: Unread): Settings {
  const unsupported = [...rest.keys()].find((name) => UNSUPPORTED.test(name));
  if (unsupported)
    throw unsupportedParameter(
      "connection",
      `the connection keyword ${unsupported} is not supported; remove it`,
    );
  return [...rest].filter(([name]) => !IGNORED.test(name));
}

export function parseTarget(given: Keywords, pem: TlsSettings): Target & { settings: Settings } {
  // The protocol ends each string with one, so it would let a value add startup parameters.
  if ([...given.values()].some((value) => value.includes("\0"))) {
    throw invalidParameter("connection", "the connection holds a NUL character");
  }
  const keywords = new Unread(given);
  keywords.take("password");
  keywords.choice("gssencmode", ["disable", "prefer"], "disable");
  const servers = parseServers(keywords.take("host") ?? "", keywords.take("port") ?? "");
  const user = keywords.take("user");
  if (user === undefined)
    throw missingParameter(
      ["userName", "connection"],
      "the connection names no user, and there is no default",
    );
  const databases = [keywords.take("dbname"), keywords.take("database")];
  return {
    servers,
    startup: {
      user,
      database: databases[0] ?? databases[1] ?? user,
      application_name: keywords.take("application_name") ?? "plimsoll",
      ...(given.has("options") && { options: keywords.take("options") }),
    },
    ...parseTls(keywords, pem),
    channelBinding: keywords.choice("channel_binding", DEMANDS, "prefer"),
    sessionKind: keywords.choice("target_session_attrs", SESSION_KINDS, "any"),
    connectTimeoutMs: parseConnectTimeout(keywords.take("connect_timeout")),
    settings: settingsIn(keywords),
  };
}
