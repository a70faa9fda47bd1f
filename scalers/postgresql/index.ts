import {
  deadlineDifference,
  decimal,
  type Declaration,
  defineSqlScaler,
  invalidParameter,
  messageOf,
  missingParameter,
  oneOf,
  parsed,
  text,
  type TriggerContext,
  type Values,
  timeoutParameter,
} from "../kit/index.js";
import { awsIdentity, awsIdentityParameters, awsRegion } from "../kit/aws/identity.js";
import { azureIdentityOf } from "../kit/azure/identity.js";
import { type Keywords, parseConnectionString } from "./connection-string.js";
import { Dialer } from "./dialer.js";
import { type Login, passwordSource } from "./login.js";
import { parseTarget, SSL_MODES } from "./target.js";

const parameters = {
  query: { schema: text(), doc: "One SQL statement that only reads." },
  targetQueryValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
  activationTargetQueryValue: {
    schema: decimal().default(0),
    role: "activation",
    doc: "The trigger is active above this value.",
  },
  connection: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "A `postgres://` URL or libpq keywords. It replaces the next five parameters.",
  },
  host: { schema: text().optional(), from: ["auth", "metadata"], doc: "A host, or several with commas." },
  port: {
    schema: text().optional(),
    from: ["auth", "metadata"],
    doc: "A port, or one per host. 5432 unless set.",
  },
  userName: { schema: text().optional(), from: ["auth", "metadata"], doc: "The user." },
  dbName: {
    schema: text().optional(),
    from: ["auth", "metadata"],
    doc: "The database. The user's name unless set.",
  },
  sslmode: {
    schema: oneOf(SSL_MODES).optional(),
    from: ["auth", "metadata"],
    doc: "As in libpq. `prefer` unless set, and at least `require` with `ca` or `cert`.",
  },
  password: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "The password, unless `connection` holds one.",
  },
  ca: {
    schema: text().optional(),
    from: ["auth"],
    doc: "PEM certificates to trust, in place of `sslrootcert`.",
  },
  cert: {
    schema: text().optional(),
    from: ["auth"],
    doc: "A PEM client certificate, in place of `sslcert`.",
  },
  key: { schema: text().optional(), from: ["auth"], secret: true, doc: "Its PEM key, in place of `sslkey`." },
  notifyChannel: {
    // The server would cut a longer name short, and its notifications would then match no listener.
    schema: parsed("a name of up to 63 bytes", (name) =>
      Buffer.byteLength(name) <= 63 && !name.includes("\0") ? name : undefined,
    ).optional(),
    doc: "A `NOTIFY` on this channel starts a poll at once. Not in an ExternalMetric, which has no poll.",
  },
  timeout: timeoutParameter,
  awsRegion: {
    schema: awsRegion.optional(),
    from: ["metadata", "auth"],
    doc: "The region for an RDS IAM login.",
  },
  ...awsIdentityParameters,
} as const satisfies Declaration;

type Given = Values<typeof parameters>;

function fieldsOf({ host, port, userName, dbName, sslmode }: Given): Keywords {
  if (host === undefined || userName === undefined) {
    throw missingParameter(
      ["connection", "host", "userName"],
      'set the TriggerAuthentication parameter "connection" or metadata.connectionFromEnv, or else both host and userName',
    );
  }
  const fields = Object.entries({ host, port, user: userName, dbname: dbName, sslmode });
  return new Map(fields.filter((field): field is [string, string] => field[1] !== undefined));
}

function targetOf(values: Given): ReturnType<typeof parseTarget> & { keywords: Keywords } {
  const { connection, ca, cert, key } = values;
  const fields = connection === undefined ? fieldsOf(values) : undefined;
  try {
    const keywords = fields ?? parseConnectionString(connection ?? "");
    return { keywords, ...parseTarget(keywords, { ca, cert, key }) };
  } catch (error) {
    const sources = fields ? ["host", "port", "sslmode"] : ["connection"];
    throw invalidParameter([...sources, "ca", "cert", "key"], messageOf(error));
  }
}

function loginOf(values: Given, keywords: Keywords, trigger: TriggerContext): Login {
  const azure = azureIdentityOf(trigger);
  if (azure) return { azure };
  const password = keywords.get("password") ?? values.password;
  // AWS credentials beside a password are there for another trigger that shares the TriggerAuthentication.
  return password === undefined ? { aws: awsIdentity(values, trigger) } : { password };
}

export const postgresql = defineSqlScaler({
  type: "postgresql",
  parameters,
  differences: [
    deadlineDifference,
    {
      text: "the query runs read-only, so one that writes or locks rows fails, where KEDA runs it",
      parameter: "query",
      when: ({ metadata }) => /\b(insert|update|delete|nextval)\b/i.test(metadata.query ?? ""),
    },
    {
      text: "password is used if connection has none, where KEDA ignores it",
      parameter: "query",
      when: ({ has }) => has("connection") && has("password"),
    },
    {
      text: "the operator's PG variables, certificate files and Unix sockets are never used",
      remedy: "set ca, cert and key",
    },
    {
      text: "ca and cert are used and require TLS, where KEDA ignores them",
      when: ({ has }) => has("ca") || has("cert"),
    },
    { text: "sslmode=verify-ca needs ca, as in libpq" },
    { text: "unknown keywords are set in each transaction, where KEDA sends them when connecting" },
    { text: "port, dbName and sslmode have libpq's defaults, where KEDA requires them" },
    {
      text: "notifyChannel starts polls, where KEDA ignores it and waits for pollingInterval",
      parameter: "notifyChannel",
      when: ({ has }) => has("notifyChannel"),
    },
    { text: "RDS IAM logins work" },
  ],
  examples: ({ port, secret }) =>
    ["prefer", "disable"].map((sslmode) => ({
      metadata: { query: "SELECT 1" },
      auth: { connection: `postgres://app:${secret}@127.0.0.1:${port}/shop?sslmode=${sslmode}` },
    })),

  prepare(values, trigger) {
    const { keywords, settings, ...target } = targetOf(values);
    for (const { host } of target.servers) trigger.requireHost(host);
    const login = loginOf(values, keywords, trigger);
    // The server reads a token in clear text, so it must not fall back to an unencrypted connection.
    if ((login.aws ?? login.azure) && ["allow", "prefer"].includes(target.sslMode))
      target.sslMode = "require";
    return {
      endpoint: { target, login },
      sql: values.query,
      options: settings,
      channel: values.notifyChannel,
    };
  },

  async driver({ target, login }, { lookup }) {
    const { Client } = await import("pg");
    const passwords = await passwordSource(login, target.startup.user, lookup);
    return new Dialer(Client, target, passwords, lookup, login.password);
  },
});
