import type { AwsService } from "./kit/aws/json-api.js";
import { type AwsCall, awsPages, defineAwsScaler } from "./kit/aws/scaler.js";
import {
  decimal,
  flag,
  integer,
  invalidParameter,
  listOf,
  MetricError,
  misconfigured,
  missingParameter,
  parsed,
  requireSeriesCount,
  text,
  type Values,
  z,
} from "./kit/index.js";
import { despiteLateSamples, type Point, PUBLISHING_DELAY_MS } from "./kit/late-points.js";

const CLOUDWATCH: AwsService = {
  name: "cloudwatch",
  signingName: "monitoring",
  hostPrefix: "monitoring",
  id: "CLOUDWATCH",
  target: "GraniteServiceVersion20100801",
  jsonVersion: "1.0",
};

/** Enough to reach past the publishing delay at one point a second. */
const MOST_POINTS = 200;

const parts = parsed("a list separated by semicolons", (value) =>
  value.split(";").map((part) => part.trim()),
);

const parameters = {
  namespace: { schema: text().optional(), doc: "The metric's namespace, such as `AWS/SQS`." },
  metricName: { schema: text().optional(), doc: "The metric." },
  dimensionName: { schema: parts.optional(), doc: "The names of its dimensions." },
  dimensionValue: { schema: parts.optional(), doc: "Their values, in the same order." },
  expression: {
    schema: text().optional(),
    doc: "A Metrics Insights query or a search, in place of those four.",
  },
  metricStat: { schema: text().default("Average"), doc: "The statistic, such as `Maximum` or `p99`." },
  metricUnit: { schema: text().optional(), doc: "Read only the points that have this unit." },
  metricStatPeriod: {
    schema: integer().default(300),
    doc: "Seconds per point: 1, 5, 10, 30 or a multiple of 60.",
  },
  metricCollectionTime: { schema: integer().default(300), doc: "Seconds to look back for the newest point." },
  metricEndTimeOffset: {
    schema: integer().optional(),
    doc: "Seconds to leave out, for points that arrive late. Unset, the last three minutes may raise a sum and not lower it.",
  },
  awsAccountId: { schema: text().optional(), doc: "A source account, for cross-account observability." },
  targetMetricValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
  activationTargetMetricValue: {
    schema: decimal().default(0),
    role: "activation",
    doc: "Active above this value.",
  },
  minMetricValue: { schema: decimal().optional(), doc: "The value when there is no point." },
  ignoreNullValues: {
    schema: flag().optional(),
    externalMetricDefault: "false",
    doc: "Read no point as `minMetricValue`, or 0. Otherwise it is an error. Unset, it is true if `minMetricValue` is set.",
  },
} as const;

function metricOf(values: Values<typeof parameters>): object {
  const {
    expression,
    namespace,
    metricName,
    dimensionName = [],
    dimensionValue = [],
    metricStatPeriod: Period,
  } = values;
  if (!([1, 5, 10, 30].includes(Period) || (Period > 0 && Period % 60 === 0)))
    throw invalidParameter("metricStatPeriod", "metricStatPeriod must be 1, 5, 10, 30 or a multiple of 60");
  if (expression !== undefined) return { Expression: expression, Period };
  if (namespace === undefined || metricName === undefined)
    throw missingParameter(["namespace", "metricName"], "set namespace and metricName, or expression");
  if (dimensionName.length !== dimensionValue.length)
    throw invalidParameter(
      ["dimensionValue", "dimensionName"],
      "dimensionValue needs one value for each dimensionName",
    );
  const Dimensions = dimensionName.map((Name, at) => ({ Name, Value: dimensionValue[at] }));
  const Metric = { Namespace: namespace, MetricName: metricName, Dimensions };
  return { MetricStat: { Metric, Period, Stat: values.metricStat, Unit: values.metricUnit } };
}

const answer = z.object({
  NextToken: z.string().nullish(),
  MetricDataResults: listOf(
    z.object({
      Label: z.string().default(""),
      StatusCode: z.string(),
      Timestamps: listOf(z.number()).default([]),
      Values: listOf(z.number()).default([]),
    }),
  ),
});

/** Each series' points, newest first, by its label. A series may go on over several pages. */
async function pointsOf(call: AwsCall, input: object, period: number): Promise<Map<string, Point[]>> {
  const series = new Map<string, Point[]>();
  const pages = awsPages(
    (NextToken?: string) => call(CLOUDWATCH, "GetMetricData", { ...input, NextToken }, answer),
    (page) => page.NextToken,
  );
  for await (const { MetricDataResults, NextToken } of pages) {
    for (const { Label, StatusCode, Timestamps, Values } of MetricDataResults) {
      if (StatusCode === "Forbidden")
        throw misconfigured("CloudWatch forbids this metric; check awsAccountId");
      if (StatusCode !== "Complete" && !(StatusCode === "PartialData" && NextToken))
        throw new MetricError("UNAVAILABLE", "CloudWatch gave only part of the data");
      const points = Values.map((value, at) => ({ value, endedAt: ((Timestamps[at] ?? 0) + period) * 1000 }));
      if (points.length > 0)
        series.set(Label, [...(series.get(Label) ?? []), ...points].slice(0, MOST_POINTS));
    }
    requireSeriesCount(series.size, "ask for fewer with LIMIT");
  }
  return series;
}

export const awsCloudWatch = defineAwsScaler({
  type: "aws-cloudwatch",
  parameters,
  workInProgress: () => "unknown",
  minIntervalMs: 10_000,
  differences: [
    {
      text: "with no minMetricValue, no point is an error that holds the count, where KEDA refuses the trigger",
      remedy: "set it if no point means no work",
      parameter: "minMetricValue",
      when: ({ has }) => !has("minMetricValue") && !has("ignoreNullValues"),
    },
    { text: "a partial or forbidden result is an error, where KEDA reads it as no point" },
    {
      text: "with no metricEndTimeOffset, points that are not yet published do not lower the value, where in KEDA they do",
      parameter: "metricEndTimeOffset",
      when: ({ has }) => !has("metricEndTimeOffset"),
    },
  ],
  example: { namespace: "AWS/SQS", metricName: "ApproximateAgeOfOldestMessage" },

  query(values, series) {
    const { metricStatPeriod: period, metricCollectionTime: span, metricEndTimeOffset: offset } = values;
    const { ignoreNullValues, minMetricValue } = values;
    const metric = { Id: "value", AccountId: values.awsAccountId, ...metricOf(values) };
    if (span <= 0 || span % period !== 0)
      throw invalidParameter(
        "metricCollectionTime",
        "metricCollectionTime must be a multiple of metricStatPeriod",
      );
    return {
      metric,
      period,
      span,
      offset,
      addsUp: /\b(sum|count|samplecount)\b/i.test(values.expression ?? values.metricStat),
      series,
      withoutPoint: (ignoreNullValues ?? minMetricValue !== undefined) ? (minMetricValue ?? 0) : undefined,
    };
  },

  async read(call, { metric, period, span, offset, addsUp, series, withoutPoint }, context) {
    // Only whole periods, since the one under way has too few samples.
    const lastEnd = (secondsAgo: number): number =>
      Math.floor((context.now() / 1000 - secondsAgo) / period) * period;
    // The window reaches back past the points that may not be published yet, or it could be empty.
    const completeUntil = lastEnd(offset ?? PUBLISHING_DELAY_MS / 1000);
    const input = {
      MetricDataQueries: [metric],
      StartTime: completeUntil - span,
      EndTime: lastEnd(offset ?? 0),
      ScanBy: "TimestampDescending",
    };
    const samples = [...(await pointsOf(call, input, period))].flatMap(([label, points]) => {
      const value = despiteLateSamples(points, addsUp ? completeUntil * 1000 : Infinity);
      return value === undefined ? [] : { value, labels: { label } };
    });
    // As in KEDA, a trigger takes the first series, which ORDER BY chooses.
    if (samples.length > 0) return { samples: series === "one" ? samples.slice(0, 1) : samples };
    if (withoutPoint !== undefined) return { samples: [{ value: withoutPoint }], noData: true };
    throw new MetricError(
      "UNAVAILABLE",
      "CloudWatch has no point in that time; check the metric and its dimensions, or set minMetricValue",
    );
  },
});
