import {
  conflictingParameters,
  defineHttpScaler,
  duration,
  header,
  type HttpServer,
  httpUrl,
  integerFrom,
  missingParameter,
  SLOW_API_TIMEOUT_MS,
  text,
  thresholdParameters,
} from "../kit/index.js";
import { type DqlQuery, readDql } from "./dql.js";
import { type MetricsQuery, readMetrics } from "./metrics.js";

export const dynatrace = defineHttpScaler({
  type: "dynatrace",
  service: "Dynatrace",
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  parameters: {
    host: { schema: httpUrl(), from: ["metadata", "auth"], doc: "The environment's URL." },
    token: {
      schema: text(),
      from: ["auth"],
      secret: true,
      doc: "An API token for `metricSelector`, or a platform token for `query`.",
    },
    metricSelector: { schema: text().optional(), doc: "A selector for the Metrics API." },
    from: { schema: text().optional(), doc: "Where that selector's timeframe starts: `now-2h` unless set." },
    query: { schema: text().optional(), doc: "In place of a selector: DQL that names its number `r`." },
    queryTimeoutSeconds: {
      schema: integerFrom(1).default(10),
      doc: "How long Grail may fetch data for `query`.",
    },
    queryPollingWait: {
      schema: duration().default(1_000),
      doc: "The pause between two polls for its result.",
    },
    queryPollingTries: {
      schema: integerFrom(1).optional(),
      doc: "The most polls. Unset, they go on until `timeout`.",
    },
    ...thresholdParameters,
  },
  differences: [
    { text: "a series of several points gives its recent value, where KEDA takes the oldest point" },
    {
      text: "a null is an error, where KEDA reads 0",
      remedy: "add :default(0) to the selector, or coalesce(…, 0) to the query",
    },
    { text: "several series or records are an error, where KEDA takes the first", remedy: "combine them" },
    {
      text: "a result that Dynatrace cut short may scale out and wake, never in, where KEDA takes it as whole",
    },
    { text: "without queryPollingTries a query has until timeout, where KEDA gives up after five polls" },
  ],
  examples: ({ port, secret }) =>
    Object.entries({ metricSelector: "orders.waiting:fold", query: "data record(r = 1)" }).map(
      ([name, asked]) => ({
        metadata: { host: `http://127.0.0.1:${port}`, [name]: asked },
        auth: { token: secret },
      }),
    ),

  prepare(values) {
    const { host, token, metricSelector, from, query: dql, queryTimeoutSeconds, queryPollingTries } = values;
    const serverFor = (scheme: string): HttpServer => ({
      url: host,
      headers: header("token", "authorization", `${scheme} ${token}`),
      rationed: true,
    });
    if (dql === undefined) {
      if (metricSelector === undefined)
        throw missingParameter(["metricSelector", "query"], "set metricSelector or query");
      const query: MetricsQuery | DqlQuery = { metricSelector, from: from ?? "now-2h" };
      return { server: serverFor("Api-Token"), query };
    }
    if (metricSelector !== undefined)
      throw conflictingParameters(["query", "metricSelector"], "set metricSelector or query, not both");
    if (from !== undefined)
      throw conflictingParameters(
        ["from", "query"],
        "from does not apply to query",
        "write the timeframe in the DQL",
      );
    const polling = { waitMs: values.queryPollingWait, tries: queryPollingTries };
    return { server: serverFor("Bearer"), query: { dql, fetchSeconds: queryTimeoutSeconds, ...polling } };
  },

  read: (api, query: MetricsQuery | DqlQuery, context) =>
    "dql" in query ? readDql(api, query, context) : readMetrics(api, query, context),
});
