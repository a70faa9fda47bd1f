import { withoutBrackets } from "../kit/net/address.js";
import {
  brokerTlsParameters,
  chooseTls,
  decimal,
  type Declaration,
  defineSqlScaler,
  formatAddress,
  impliedTlsDifference,
  integer,
  invalidParameter,
  missingParameter,
  oneOf,
  text,
  type Values,
} from "../kit/index.js";
import { parseUri, type Target } from "./uri.js";

const { tls, ca, cert, key, keyPassword } = brokerTlsParameters;
const from = ["auth", "metadata"] as const;

// It is encoded anew for each read, which cannot be interrupted.
const LONGEST_QUERY = 65_536;

const parameters = {
  dbName: { schema: text(), from, doc: "The database." },
  collection: { schema: text(), doc: "The collection." },
  query: { schema: text(), doc: 'A filter in Extended JSON, such as `{"state": "waiting"}`.' },
  queryValue: { schema: decimal().optional(), role: "target", doc: "Matching documents per replica." },
  activationQueryValue: { schema: decimal().default(0), role: "activation", doc: "Active above this count." },
  connectionString: {
    schema: text().optional(),
    from: [...from, "env"],
    secret: true,
    doc: "A `mongodb://` or `mongodb+srv://` URL. It replaces the next five parameters.",
  },
  scheme: {
    schema: oneOf(["mongodb", "mongodb+srv"]).default("mongodb"),
    from,
    doc: "How `host` is resolved.",
  },
  host: { schema: text().optional(), from, doc: "The server." },
  port: { schema: integer().default(27017), from, doc: "Its port. Not used with `mongodb+srv`." },
  username: { schema: text().optional(), from, doc: "A user of `dbName`." },
  password: { schema: text().optional(), from: [...from, "env"], secret: true, doc: "That user's password." },
  tls,
  ca,
  cert,
  key,
  keyPassword,
} as const satisfies Declaration;

function targetOf(values: Values<typeof parameters>): Target {
  const { connectionString, scheme, host, port, username, password, dbName } = values;
  if (connectionString !== undefined) return parseUri(connectionString, "connectionString");
  if (host === undefined)
    throw missingParameter(["connectionString", "host"], "set connectionString or host");
  if (/[/?@]/.test(host))
    throw invalidParameter("host", "host must be a bare name", "put a URL in connectionString");
  if ((username === undefined) !== (password === undefined))
    throw missingParameter(["password", "username"], "username and password must be set together");
  const address = scheme === "mongodb" ? formatAddress({ host: withoutBrackets(host), port }) : host;
  return { ...parseUri(`${scheme}://${address}`, "host"), username, password, database: dbName };
}

function tlsOf(target: Target, values: Values<typeof parameters>): Target["tls"] {
  const {
    tls: inUri = target.options.ssl,
    tlsinsecure,
    sslinsecure,
    tlsallowinvalidcertificates,
  } = target.options;
  const unsafeSsl = [tlsinsecure, sslinsecure, tlsallowinvalidcertificates].includes("true");
  // A DNS record is for a hosted server, so mongodb+srv means TLS unless the string says otherwise.
  const on = inUri === undefined ? target.srv || undefined : inUri === "true";
  const uriDecides = values.tls !== "enable" && on !== undefined;
  return chooseTls({ ...values, unsafeSsl }, uriDecides ? { parameter: "connectionString", on } : undefined);
}

function requireFilter(query: string): void {
  if (query.length > LONGEST_QUERY)
    throw invalidParameter("query", `query is longer than ${LONGEST_QUERY} characters`);
  let filter: unknown;
  let rounded = false;
  try {
    filter = JSON.parse(query, (_name, value: unknown) => {
      rounded ||= Number.isInteger(value) && !Number.isSafeInteger(value);
      return value;
    });
  } catch {
    // Refused below.
  }
  if (typeof filter !== "object" || filter === null || Array.isArray(filter))
    throw invalidParameter(
      "query",
      "query must be a JSON object",
      'quote every name, as in {"state": "waiting"}',
    );
  if (rounded)
    throw invalidParameter(
      "query",
      "query holds a number that would be rounded",
      'write {"$numberLong": "…"}',
    );
}

// MongoDB, too, runs one statement at a time on a connection, so it uses the SQL kit's pool.
export const mongodb = defineSqlScaler({
  type: "mongodb",
  parameters,
  // A first read looks up records, finds a member and logs in, which takes a while with a hosted cluster.
  defaultTimeoutMs: 10_000,
  metricName: ({ collection }) => collection && `mongodb-${collection}`,
  differences: [
    { text: "a collection that does not exist is an error, where KEDA reads 0", remedy: "create it" },
    { text: "a count that takes too long gives a lower bound, where KEDA fails" },
    { text: "the filter {} counts every document, and relaxed Extended JSON is read, where KEDA fails" },
    { text: "logins through AWS, OIDC and Kerberos, and files named in the connection string, are refused" },
    { text: "readPreferenceTags is refused" },
    {
      text: "a secondary that is more than maxStalenessSeconds behind, 90 unless set, is not read, where KEDA has no default",
    },
    { text: "secondaryPreferred reads from whichever member answers first" },
    impliedTlsDifference,
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { dbName: "shop", collection: "orders", query: '{"state":"new"}' },
      auth: { connectionString: `mongodb://app:${secret}@127.0.0.1:${port}` },
    },
  ],

  prepare(values, trigger) {
    const { dbName, collection, query } = values;
    const target = targetOf(values);
    for (const { host } of target.seeds) trigger.requireHost(host);
    requireFilter(query);
    return {
      endpoint: { ...target, tls: tlsOf(target, values) },
      sql: query,
      options: { dbName, collection },
    };
  },

  async driver(target, context) {
    const { MongoDriver } = await import("./driver.js");
    return new MongoDriver(target, context);
  },
});
