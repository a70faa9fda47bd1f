import {
  activation,
  brokerTlsParameters,
  decimal,
  defineHttpScaler,
  flag,
  header,
  type HttpServer,
  httpUrl,
  invalidParameter,
  measurementOf,
  missingParameter,
  oneOf,
  SLOW_API_TIMEOUT_MS,
  target,
  text,
} from "../kit/index.js";
import { readFlux } from "./flux.js";
import { newestOfEachSeries } from "./rows.js";

type Query = { text: string; ignoreNullValues: boolean } & (
  { organizationName: string } | { database: string; metricKey: string; language: "influxql" | "sql" }
);

export const influxdb = defineHttpScaler({
  type: "influxdb",
  service: "InfluxDB",
  parameters: {
    serverURL: { schema: httpUrl(), from: ["metadata", "auth"], doc: "The server." },
    influxVersion: {
      schema: oneOf(["2", "3"]).default("2"),
      doc: "Version 2 takes Flux, and 3 InfluxQL or SQL.",
    },
    query: { schema: text(), doc: "The query." },
    organizationName: {
      schema: text().optional(),
      from: ["metadata", "env", "auth"],
      doc: "Required for version 2.",
    },
    database: { schema: text().optional(), from: ["metadata", "auth"], doc: "Required for version 3." },
    metricKey: { schema: text().optional(), doc: "The column with the number. Required for version 3." },
    queryType: {
      schema: text().default("InfluxQL"),
      doc: "For version 3: `InfluxQL`, or `FlightSQL` for SQL.",
    },
    authToken: {
      schema: text().optional(),
      from: ["env", "auth"],
      secret: true,
      doc: "A token that may read.",
    },
    thresholdValue: target(decimal()),
    activationThresholdValue: activation(decimal()),
    ignoreNullValues: { schema: flag().default(false), doc: "Read an answer with no value as 0." },
    ca: brokerTlsParameters.ca,
    unsafeSsl: brokerTlsParameters.unsafeSsl,
  },
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  metricName({ influxVersion, organizationName, database }) {
    const scope = influxVersion === "3" ? database : organizationName;
    return scope && `influxdb-${scope}`;
  },
  differences: [
    {
      text: "of several rows the newest counts, where KEDA takes the first in version 2 and the last in version 3",
    },
    {
      text: "several series are an error, where KEDA takes one of them",
      remedy: "combine them in the query",
    },
    {
      text: "no row is an error in version 3 too, where KEDA reads 0",
      remedy: 'set ignoreNullValues: "true" if no row means no work',
      parameter: "ignoreNullValues",
      when: ({ values, has }) => values.influxVersion === "3" && !has("ignoreNullValues"),
    },
    { text: "unsafeSsl applies to version 3 too, where KEDA ignores it" },
  ],
  examples: ({ port, secret }) =>
    ["2", "3"].map((influxVersion) => ({
      metadata: {
        serverURL: `http://127.0.0.1:${port}`,
        influxVersion,
        query: "q",
        organizationName: "shop",
        database: "shop",
        metricKey: "n",
      },
      auth: { authToken: secret },
    })),

  prepare(values, { metadata }): { server: HttpServer; query: Query } {
    const { serverURL: url, influxVersion, authToken, queryType, ca, unsafeSsl } = values;
    if (metadata.authToken)
      throw invalidParameter("authToken", "authToken may not be in metadata", "use a TriggerAuthentication");
    function required(name: "organizationName" | "database" | "metricKey"): string {
      if (values[name] !== undefined) return values[name];
      throw missingParameter(name, `${name} is required for influxVersion ${influxVersion}`);
    }
    const scheme = influxVersion === "2" ? "Token" : "Bearer";
    const headers = authToken ? header("authToken", "authorization", `${scheme} ${authToken}`) : {};
    const server = { url, headers, tls: { ca, unsafeSsl } };
    const query = { text: values.query, ignoreNullValues: values.ignoreNullValues };
    if (influxVersion === "2")
      return { server, query: { ...query, organizationName: required("organizationName") } };
    if (!/^(influxql|flightsql)$/i.test(queryType))
      throw invalidParameter("queryType", "queryType must be InfluxQL or FlightSQL");
    const language = /^influxql$/i.test(queryType) ? "influxql" : "sql";
    return {
      server,
      query: { ...query, language, database: required("database"), metricKey: required("metricKey") },
    };
  },

  async read(api, query, context) {
    const rows =
      "database" in query
        ? await (await import("./flight.js")).readFlight(api, query, context)
        : await readFlux(api, query.text, query.organizationName, context.account);
    const series = await newestOfEachSeries(rows, query.text, context.account);
    if (!query.ignoreNullValues)
      return measurementOf(
        series,
        'the query gives no value; check its range, or set ignoreNullValues: "true" to read this as 0',
      );
    const samples = series.flatMap(({ value, labels }) => (value === undefined ? [] : [{ value, labels }]));
    return samples.length > 0 ? { samples } : { samples: [{ value: 0 }], noData: true };
  },
});
