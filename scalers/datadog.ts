import { uncheckedSeries } from "./kit/http/answers.js";
import { mapInTurns } from "./kit/in-turns.js";
import {
  aggregate,
  decimal,
  defineHttpScaler,
  flag,
  header,
  httpUrl,
  integer,
  invalidParameter,
  listOf,
  type Measurement,
  MetricError,
  misconfigured,
  missingParameter,
  oneOf,
  parsed,
  parseJson,
  SLOW_API_TIMEOUT_MS,
  statusError,
  text,
  unsupportedParameter,
  z,
} from "./kit/index.js";

const USE_THE_API =
  "the Cluster Agent proxy is not supported, so give query, and apiKey and appKey in the TriggerAuthentication";

const AGENT_PARAMETERS = [
  "datadogMetricName",
  "datadogMetricNamespace",
  "datadogNamespace",
  "datadogMetricsService",
  "datadogMetricsServicePort",
  "authMode",
  "token",
];
const WITHOUT_EFFECT = {
  activationTargetValue: "use activationQueryValue",
  type: "use the trigger's metricType",
  hpaMetricName: "remove it",
  unsafeSsl: "remove it",
};

const count = integer().refine((value) => value >= 0, "must be 0 or more");
const site = parsed("a domain such as datadoghq.eu", (value) =>
  /^(?:[a-z\d]+\.)?(?:datadoghq\.(?:com|eu)|ddog-gov\.com)$/.test(value) ? value : undefined,
);
const withoutEffect = { schema: text().optional(), doc: "Has no effect, as in KEDA." };

const seriesSchema = z.object({
  pointlist: listOf(z.tuple([z.number().nullable(), z.number().nullish()])).nullish(),
  tag_set: listOf(z.string()).nullish(),
});
const answerSchema = z.union([
  z.object({ status: z.literal("error") }),
  z.object({ status: z.literal("ok"), series: uncheckedSeries }),
]);

/** The newest buckets are often still empty, so the offset counts back from the last one that is not. */
function pointOf({ pointlist }: z.infer<typeof seriesSchema>, offset: number): number | undefined {
  const values = (pointlist ?? []).map(([, value]) => value ?? undefined);
  const last = values.findLastIndex((value) => value !== undefined);
  if (last < 0 || last >= offset) return values[last - offset];
  throw new MetricError(
    "UNAVAILABLE",
    "the window has too few points for lastAvailablePointOffset; raise age",
  );
}

function labelOf(tag: string): [string, string] {
  const colon = tag.indexOf(":");
  return colon < 0 ? [tag, ""] : [tag.slice(0, colon), tag.slice(colon + 1)];
}

export const datadog = defineHttpScaler({
  type: "datadog",
  service: "Datadog",
  minIntervalMs: 30_000,
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  parameters: {
    query: { schema: text().optional(), doc: "A metric query, with a scope in braces. Required." },
    targetValue: {
      schema: decimal().optional(),
      aliases: ["queryValue"],
      role: "target",
      doc: "The target value.",
    },
    activationQueryValue: {
      schema: decimal().default(0),
      role: "activation",
      doc: "Active above this value.",
    },
    queryAggregator: { schema: oneOf(["average", "max"]).optional(), doc: "How to combine several series." },
    age: { schema: count.default(90), doc: "The length of the window, in seconds." },
    timeWindowOffset: { schema: count.default(0), doc: "How many seconds ago the window ends." },
    lastAvailablePointOffset: { schema: count.default(0), doc: "How many points to go back from the last." },
    metricUnavailableValue: {
      schema: decimal().optional(),
      doc: "The value when the window has no data. Without it, that is an error.",
    },
    apiKey: { schema: text().optional(), from: ["auth"], secret: true, doc: "The API key. Required." },
    appKey: {
      schema: text().optional(),
      from: ["auth"],
      secret: true,
      doc: "The application key. Required.",
    },
    datadogSite: { schema: site.default("datadoghq.com"), from: ["auth"], doc: "Your Datadog site." },
    // Not from metadata, or whoever may use a shared TriggerAuthentication could have its keys sent to them.
    endpoint: {
      schema: httpUrl().optional(),
      from: ["auth"],
      doc: "A gateway to call in place of the site's API. KEDA has no such parameter.",
    },
    useClusterAgentProxy: { schema: flag().default(false), doc: "Only `false` is supported." },
    activationTargetValue: withoutEffect,
    type: withoutEffect,
    hpaMetricName: withoutEffect,
    unsafeSsl: { ...withoutEffect, from: ["auth"] },
  },
  unsupported: Object.fromEntries(AGENT_PARAMETERS.map((name) => [name, USE_THE_API])),
  metricName: ({ query = "" }) => `datadog-${query.split("{", 1)[0]}`,
  cautions: [
    ...Object.entries(WITHOUT_EFFECT).map(([parameter, remedy]) => ({
      text: `${parameter} has no effect`,
      remedy,
      parameter,
      ignored: true,
      when: ({ has }: { has: (name: string) => boolean }) => has(parameter),
    })),
    {
      text: "a window under 60 s often holds no point yet",
      remedy: "raise age",
      parameter: "age",
      when: ({ values: { age = 90 } }) => age < 60,
    },
  ],
  differences: [
    { text: "a query is read at most every 30 s, where KEDA reads it at each poll and each HPA sync" },
    {
      text: "a series without data does not hide the others, where KEDA fails or reads metricUnavailableValue for all",
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { query: "avg:jobs.waiting{*}" },
      auth: { apiKey: secret, appKey: secret, endpoint: `http://127.0.0.1:${port}` },
    },
  ],

  prepare(values, { series }) {
    const { query, apiKey, appKey, age, timeWindowOffset, lastAvailablePointOffset, queryAggregator } =
      values;
    if (values.useClusterAgentProxy)
      throw unsupportedParameter(
        "useClusterAgentProxy",
        "useClusterAgentProxy is not supported",
        USE_THE_API,
      );
    if (query === undefined) throw missingParameter("query", "query is required");
    if (!query.includes("{") || !query.includes("}"))
      throw invalidParameter("query", "query has no scope", "add one in braces, or {*} for everything");
    if (apiKey === undefined || appKey === undefined)
      throw missingParameter(["apiKey", "appKey"], "the TriggerAuthentication must give apiKey and appKey");
    return {
      server: {
        url: values.endpoint ?? `https://api.${values.datadogSite}`,
        headers: {
          ...header("apiKey", "dd-api-key", apiKey),
          ...header("appKey", "dd-application-key", appKey),
        },
        rationed: true,
      },
      query: {
        query,
        age,
        timeWindowOffset,
        lastAvailablePointOffset,
        queryAggregator,
        filler: values.metricUnavailableValue,
        series,
      },
    };
  },

  async read(api, { query, age, queryAggregator, filler, series, ...offsets }, context) {
    const to = Math.floor(context.now() / 1000) - offsets.timeWindowOffset;
    const { url, status, headers, body } = await api.send({
      path: "/api/v1/query",
      search: { from: to - age, to, query },
    });
    const unavailable = (): number => {
      if (filler !== undefined) return filler;
      const remedy = "check query, raise age, or set metricUnavailableValue";
      throw new MetricError("UNAVAILABLE", `Datadog has no data in the last ${age} s; ${remedy}`);
    };
    const noData = (): Measurement => ({ samples: [{ value: unavailable() }], noData: true });
    if (status === 422 && filler !== undefined) return noData();
    if (status !== 200) {
      const remedy = { 400: "check query", 403: "check apiKey, appKey and datadogSite" }[status];
      throw statusError(url, status, remedy, headers);
    }
    const answer = api.check(answerSchema, parseJson(url, body));
    if (answer.status === "error")
      throw misconfigured("Datadog cannot run the query; check it in its editor");
    if (answer.series.length === 0) return noData();

    const isLabelled = series === "many" && !queryAggregator;
    const found = await mapInTurns(answer.series, context.account, (item) => {
      const each = api.check(seriesSchema, item);
      const labels = isLabelled ? Object.fromEntries((each.tag_set ?? []).map(labelOf)) : undefined;
      return { point: pointOf(each, offsets.lastAvailablePointOffset), labels };
    });
    if (isLabelled)
      return { samples: found.map(({ point, labels }) => ({ value: point ?? unavailable(), labels })) };
    const points = found.map(({ point }) => point);
    if (points.length > 1 && !queryAggregator)
      throw misconfigured(
        `the query returned ${points.length} series, and a trigger takes one; set queryAggregator`,
      );
    const known = points.filter((point) => point !== undefined);
    if (known.length === 0) return noData();
    const operation = queryAggregator === "average" ? "avg" : "max";
    const value = aggregate(operation, known);
    if (known.length === points.length) return value;
    // The empty series may be late, so they must not lower the value.
    if (filler === undefined) return { samples: [{ value }], lowerBound: true };
    return Math.max(
      value,
      aggregate(
        operation,
        points.map((point) => point ?? filler),
      ),
    );
  },
});
