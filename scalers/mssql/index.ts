import { onlyAzureIdentityOf } from "../kit/azure/identity.js";
import {
  brokerTlsParameters,
  chooseTls,
  deadlineDifference,
  decimal,
  defineSqlScaler,
  integer,
  invalidParameter,
  missingParameter,
  text,
} from "../kit/index.js";
import { settingsIn, targetOf } from "./connection-string.js";

export const mssql = defineSqlScaler({
  type: "mssql",
  workInProgress: () => "unknown",
  parameters: {
    query: { schema: text(), doc: "T-SQL whose first result is one number." },
    targetValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
    activationTargetValue: {
      schema: decimal().default(0),
      role: "activation",
      doc: "Active above this value.",
    },
    connectionString: {
      schema: text().optional(),
      from: ["auth", "env"],
      secret: true,
      doc: "A `sqlserver://` URL, or ADO or `odbc:` pairs. It replaces the next five parameters.",
    },
    host: { schema: text().optional(), from: ["auth", "metadata"], doc: "The server." },
    port: { schema: integer().optional(), from: ["auth", "metadata"], doc: "Its port: 1433 unless set." },
    database: {
      schema: text().optional(),
      from: ["auth", "metadata"],
      doc: "The database, or else the login's own.",
    },
    username: {
      schema: text().optional(),
      from: ["auth", "metadata"],
      doc: "A SQL login, or `DOMAIN\\user`.",
    },
    password: {
      schema: text().optional(),
      from: ["auth", "env"],
      secret: true,
      doc: "That login's password.",
    },
    ca: { ...brokerTlsParameters.ca, doc: `${brokerTlsParameters.ca.doc} It requires TLS.` },
  },
  differences: [
    deadlineDifference,
    { text: "no row is an error, where KEDA reads 0", remedy: "write SELECT COALESCE((…), 0)" },
    { text: "the query runs in a transaction that is rolled back, where KEDA keeps what it changes" },
    {
      text: "the whole connection is encrypted if the server can, where KEDA by default encrypts only the login",
    },
    {
      text: "with podIdentity the server must have TLS and a valid certificate, where KEDA by default checks neither",
    },
    { text: "certificate files, Kerberos, named pipes and failoverpartner in connectionString are refused" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { query: "SELECT 1" },
      auth: { connectionString: `sqlserver://app:${secret}@127.0.0.1:${port}?database=shop` },
    },
  ],

  firstRows: (column, from, limit) => `SELECT TOP (${limit}) ${column} ${from}\n`,

  prepare(values, trigger) {
    const { connectionString, host, port, database, username, password, ca } = values;
    if (connectionString === undefined && host === undefined) {
      throw missingParameter(
        ["connectionString", "host"],
        'set the TriggerAuthentication parameter "connectionString", metadata.connectionStringFromEnv, or host',
      );
    }
    const parts = {
      server: host,
      port: port ? `${port}` : undefined,
      database,
      "user id": username,
      password,
    };
    const target =
      connectionString === undefined
        ? targetOf(new Map(Object.entries(parts)), "host")
        : targetOf(settingsIn(connectionString), "connectionString");
    trigger.requireHost(target.host);

    const azure = onlyAzureIdentityOf(trigger);
    const isOff = target.encrypt === "disable";
    chooseTls({ ca }, { parameter: "connectionString", on: !isOff });
    if (azure && isOff) {
      const message =
        "connectionString has encrypt=disable, which would send the identity's token in clear text";
      throw invalidParameter("connectionString", message);
    }
    const mustVerify = ca !== undefined || azure !== undefined;
    const encrypt = mustVerify && target.encrypt === "optional" ? "required" : target.encrypt;
    const endpoint = { ...target, encrypt, trust: target.trust ?? !mustVerify, ca, azure } as const;
    return { endpoint, sql: values.query, options: undefined };
  },

  async driver(endpoint, { lookup }) {
    const { MssqlDriver } = await import("./driver.js");
    return new MssqlDriver(endpoint, lookup);
  },
});
