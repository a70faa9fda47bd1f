import { formatAddress, withoutBrackets } from "../kit/net/address.js";
import {
  brokerTlsParameters,
  chooseTls,
  deadlineDifference,
  decimal,
  type Declaration,
  defineSqlScaler,
  integer,
  invalidParameter,
  missingParameter,
  parseAddress,
  text,
  type Values,
} from "../kit/index.js";
import { DEFAULT_PORT, parseDsn, type Target } from "./dsn.js";

const { ca, cert, key, keyPassword } = brokerTlsParameters;

const parameters = {
  query: { schema: text(), doc: "One `SELECT`." },
  queryValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
  activationQueryValue: { schema: decimal().default(0), role: "activation", doc: "Active above this value." },
  connectionString: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "`user:password@tcp(host:3306)/database`. It replaces the next five parameters.",
  },
  host: { schema: text().optional(), from: ["metadata", "auth"], doc: "The server." },
  port: { schema: integer().default(DEFAULT_PORT), from: ["metadata", "auth"], doc: "Its port." },
  dbName: { schema: text().optional(), from: ["metadata", "auth"], doc: "The database." },
  username: { schema: text().optional(), from: ["metadata", "auth", "env"], doc: "The user." },
  password: { schema: text().optional(), from: ["auth", "env"], secret: true, doc: "That user's password." },
  ca: { ...ca, doc: `${ca.doc} It turns TLS on.` },
  cert: { ...cert, doc: `${cert.doc} It turns TLS on.` },
  key,
  keyPassword,
  metricName: { schema: text().optional(), doc: "Has no effect, as in KEDA." },
} as const satisfies Declaration;

function targetOf(values: Values<typeof parameters>): Target {
  const { connectionString, host, port, dbName, username, password } = values;
  if (connectionString !== undefined) return parseDsn(connectionString);
  if (host === undefined) {
    throw missingParameter(
      ["connectionString", "host"],
      'set the TriggerAuthentication parameter "connectionString", metadata.connectionStringFromEnv, or host',
    );
  }
  const address = parseAddress(formatAddress({ host: withoutBrackets(host), port }));
  if (!address)
    throw invalidParameter(["host", "port"], "host must be a bare name or address, and port from 1 to 65535");
  return { ...address, user: username, password, database: dbName };
}

function tlsOf({ tls }: Target, values: Values<typeof parameters>): Target["tls"] {
  const on = tls === undefined ? undefined : tls !== false;
  const { unsafeSsl, optional } = tls || {};
  const settings = chooseTls({ ...values, unsafeSsl }, { parameter: "connectionString", on });
  // With a certificate there is no falling back to clear text.
  return settings && { ...settings, optional: optional && !settings.ca && !settings.cert };
}

export const mysql = defineSqlScaler({
  type: "mysql",
  parameters,
  metricName({ connectionString, dbName, host, username }) {
    if (connectionString === undefined)
      return dbName !== undefined || (host && username) ? `mysql-${dbName ?? ""}` : undefined;
    // KEDA takes all that follows the last "/". In a mistyped string, that could be part of the password.
    const tail = /\)\/([^/]*)$/.exec(connectionString)?.[1];
    return `mysql-${tail ?? ""}`;
  },
  differences: [
    deadlineDifference,
    {
      text: "the query is one SELECT that runs read-only, where KEDA runs any statement, including CALL",
      remedy: "use a view or a function in place of a procedure",
      parameter: "query",
      when: ({ metadata }) => /^\s*call\b|\bfor\s+update\b/i.test(metadata.query ?? ""),
    },
    { text: "connectionString must name a TCP server, where KEDA also takes a Unix socket or none" },
    { text: "multiStatements and allowAllFiles in the connection string have no effect" },
    {
      text: "ca and cert are used and require TLS, where KEDA ignores them",
      when: ({ has }) => has("ca") || has("cert"),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { query: "SELECT 1" },
      auth: { connectionString: `app:${secret}@tcp(127.0.0.1:${port})/shop` },
    },
  ],

  prepare(values, trigger) {
    const target = targetOf(values);
    trigger.requireHost(target.host);
    return { endpoint: { ...target, tls: tlsOf(target, values) }, sql: values.query, options: undefined };
  },

  async driver(target, { lookup }) {
    const { MysqlDriver } = await import("./driver.js");
    return new MysqlDriver(target, lookup);
  },
});
