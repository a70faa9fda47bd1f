// The connection string of Go's MySQL driver: user:password@tcp(host:3306)/database?name=value.
import { unescape } from "node:querystring";
import { parseFlag } from "../contract/values.js";
import {
  type Address,
  invalidParameter,
  parseAddress,
  type TlsSettings,
  unsupportedParameter,
} from "../kit/index.js";

export interface Target extends Address {
  user?: string;
  password?: string;
  database?: string;
  /** `optional` goes without TLS if the server has none. It is false if the string turns TLS off. */
  tls?: (TlsSettings & { optional?: boolean }) | false;
  allowCleartextPasswords?: boolean;
  /** Session variables, each with its value as SQL. */
  variables?: [string, string][];
}

export const DEFAULT_PORT = 3306;

// These tune Go's driver, or permit what is never done here. Any other name is a session variable.
const IGNORED = new Set(
  `allowAllFiles allowNativePasswords allowOldPasswords checkConnLiveness clientFoundRows
  columnsWithAlias compress connectionAttributes interpolateParams loc maxAllowedPacket multiStatements parseTime
  readTimeout rejectReadOnly timeTruncate timeout writeTimeout`.split(/\s+/),
);
const SQL_VALUE = /^(?:[\w.+-]+|'[^'\\]*'|"[^"\\]*")$/;

// No message quotes the string, since any part of a mistyped one may be the password.
const invalid = (problem: string): Error =>
  invalidParameter("connectionString", `connectionString ${problem}`);

function tlsOf(mode: string, fallsBack: boolean): Target["tls"] {
  const lower = mode.toLowerCase();
  if (lower === "skip-verify" || lower === "preferred")
    return { unsafeSsl: true, optional: fallsBack || lower === "preferred" };
  const on = parseFlag(mode);
  if (on === undefined) throw invalid("must set tls to true, false, skip-verify or preferred");
  return on && { optional: fallsBack };
}

function optionsIn(query: string): Partial<Target> {
  const pairs = query.split("&").flatMap((pair): [string, string][] => {
    const equals = pair.indexOf("=");
    return equals < 0 ? [] : [[pair.slice(0, equals), unescape(pair.slice(equals + 1).replaceAll("+", " "))]];
  });
  const {
    tls,
    allowFallbackToPlaintext = "",
    allowCleartextPasswords = "",
    serverPubKey,
    charset,
    collation,
    ...others
  } = Object.fromEntries(pairs);
  if (serverPubKey !== undefined)
    throw unsupportedParameter("connectionString", "serverPubKey is not supported", "use tls=true");
  const variables = Object.entries(others).filter(([name]) => !IGNORED.has(name));
  // These decide how the query's own text compares. It is still sent and answered in UTF-8.
  if (collation) variables.unshift(["collation_connection", `'${collation}'`]);
  else if (charset) variables.unshift(["character_set_connection", `'${charset.split(",")[0]}'`]);
  if (!variables.every(([name, value]) => /^\w+$/.test(name) && SQL_VALUE.test(value)))
    throw invalid("sets a session variable to something other than a number, a word or quoted text");
  return {
    tls: tls === undefined ? undefined : tlsOf(tls, parseFlag(allowFallbackToPlaintext) === true),
    allowCleartextPasswords: parseFlag(allowCleartextPasswords),
    variables,
  };
}

/** Nothing in a password is escaped, so the last "/" and the last "@" before it are the separators. */
export function parseDsn(dsn: string): Target {
  const slash = dsn.lastIndexOf("/");
  const at = dsn.lastIndexOf("@", slash);
  const server = /^(?:tcp[46]?)?\(([^()]+)\)$/.exec(dsn.slice(at + 1, slash))?.[1] ?? "";
  const address = parseAddress(server) ?? parseAddress(`${server}:${DEFAULT_PORT}`);
  if (slash < 0 || !address) throw invalid("must have the form user:password@tcp(host:3306)/database");
  const [user, ...password] = dsn.slice(0, Math.max(at, 0)).split(":");
  const [database = "", ...query] = dsn.slice(slash + 1).split("?");
  return {
    ...address,
    user,
    password: password.join(":"),
    database: unescape(database),
    ...optionsIn(query.join("?")),
  };
}
