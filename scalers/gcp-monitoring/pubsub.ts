import { gcpIdentityParameters, requireGcpIdentity } from "../kit/gcp/identity.js";
import { gcpProject } from "../kit/gcp/tokens.js";
import {
  aggregate,
  conflictingParameters,
  decimal,
  defineHttpScaler,
  duration,
  invalidParameter,
  missingParameter,
  parsed,
  SLOW_API_TIMEOUT_MS,
  text,
} from "../kit/index.js";
import { PUBLISHING_DELAY_MS } from "../kit/late-points.js";
import {
  exampleLogin,
  isProjectId,
  latestOfQuery,
  latestPoints,
  MIN_INTERVAL_MS,
  monitoringServer,
  orIfNull,
  valueIfNullParameter,
  WINDOW_MINUTES,
} from "./api.js";

const FUNCTIONS = ["mean", "median", "variance", "stddev", "sum", "count"];

/** The metrics that are a level. Pub/Sub's others count or measure events. */
const GAUGE = /\/(num|oldest|open)_\w+$|_(bytes|score|state)(_by_\w+)?$/;

const percentOf = (name: string): number =>
  name === "median" ? 50 : Number(/^percentile(\d+)$/.exec(name)?.[1]);

const parseAggregation = (name: string): string | undefined =>
  FUNCTIONS.includes(name) || percentOf(name) <= 100 ? name : undefined;

/** Combines the latest value of each of a gauge's series. `values` is not empty. */
function combine(name: string, values: number[]): number {
  const mean = aggregate("avg", values);
  const variance = aggregate(
    "avg",
    values.map((value) => (value - mean) ** 2),
  );
  const rank = Math.max(Math.ceil((percentOf(name) / 100) * values.length) - 1, 0);
  const named = {
    mean,
    variance,
    stddev: Math.sqrt(variance),
    sum: aggregate("sum", values),
    count: values.length,
  };
  return values.toSorted((a, b) => a - b)[rank] ?? named[name as keyof typeof named];
}

/** `OldestUnackedMessageAge` is the metric `oldest_unacked_message_age`. */
function metricOf(mode: string): string {
  if (mode === "SubscriptionSize") return "num_undelivered_messages";
  if (!/^[\w/]+$/.test(mode))
    throw invalidParameter("mode", "mode must name a Pub/Sub metric, such as OldestUnackedMessageAge");
  return mode.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
}

/** Both parts go into a query, where a quote would end them. */
function parseResource(parameter: string, written: string): { project?: string; id: string } {
  const [, project, id] =
    /^(?:projects\/([^/]+)\/(?:subscriptions|topics)\/)?([a-z][\w.~+%-]{2,254})$/i.exec(written) ?? [];
  if (id && (project === undefined || isProjectId(project))) return { project, id };
  throw invalidParameter(
    parameter,
    `${parameter} must be a Pub/Sub name, alone or as a path that starts with projects/`,
  );
}

const from = ["metadata", "env"] as const;

export const gcpPubSub = defineHttpScaler({
  type: "gcp-pubsub",
  service: "Cloud Monitoring",
  parameters: {
    subscriptionName: {
      schema: text().optional(),
      from,
      doc: "A name, or `projects/PROJECT/subscriptions/NAME`.",
    },
    topicName: {
      schema: text().optional(),
      from,
      doc: "In its place: a name, or `projects/PROJECT/topics/NAME`.",
    },
    mode: {
      schema: text().default("SubscriptionSize"),
      doc: "A metric of the subscription or topic, in PascalCase.",
    },
    value: { schema: decimal().default(10), role: "target", doc: "The target value." },
    activationValue: { schema: decimal().default(0), role: "activation", doc: "Active above this value." },
    aggregation: {
      schema: parsed(
        `one of ${FUNCTIONS.join(", ")}, or percentile0 to percentile100`,
        parseAggregation,
      ).optional(),
      doc: "Combines a gauge's series, or three minutes of a distribution or counter.",
    },
    timeHorizon: {
      schema: duration().optional(),
      doc: `How far back to look for a point: ${WINDOW_MINUTES}m unless set.`,
    },
    valueIfNull: valueIfNullParameter,
    ...gcpIdentityParameters,
  },
  unsupported: { subscriptionSize: "set value, as KEDA 2.20 also requires" },
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // A message counts until it is acknowledged.
  workInProgress: ({ mode = "SubscriptionSize" }) =>
    /^(SubscriptionSize|NumUndeliveredMessages)$/.test(mode) ? "included" : "unknown",
  minIntervalMs: MIN_INTERVAL_MS,
  metricName({ subscriptionName, topicName }) {
    const name = subscriptionName ?? topicName;
    return name && `gcp-ps-${name}`;
  },
  differences: [
    {
      text: "a mode with several series is an error in KEDA's kinds, where KEDA takes the first",
      remedy: "set aggregation, or use gcp-stackdriver with a reducer",
    },
    {
      text: "a gauge with aggregation reads as its level, where KEDA reads its change over three minutes",
      parameter: "aggregation",
      when: ({ has }) => has("aggregation"),
    },
    {
      text: "timeHorizon is 5m unless set, where KEDA's 2m often holds no point yet",
      parameter: "timeHorizon",
      when: ({ has }) => !has("timeHorizon") && !has("aggregation"),
    },
    { text: "an answer that Google marks as incomplete is an error" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { subscriptionName: "projects/shop/subscriptions/orders" },
      auth: exampleLogin(port, secret),
    },
  ],

  prepare(values, trigger) {
    const { subscriptionName, topicName, aggregation, timeHorizon, valueIfNull } = values;
    const name = subscriptionName ?? topicName;
    if (name === undefined || (subscriptionName && topicName)) {
      const refuse = name === undefined ? missingParameter : conflictingParameters;
      throw refuse(["subscriptionName", "topicName"], "set either subscriptionName or topicName");
    }
    const kind = subscriptionName ? "subscription" : "topic";
    const identity = requireGcpIdentity(values, trigger);
    const metric = `pubsub.googleapis.com/${kind}/${metricOf(values.mode)}`;
    const windowMs = timeHorizon || WINDOW_MINUTES * 60_000;
    const { project = identity.key?.project, id } = parseResource(`${kind}Name`, name);
    if (identity.key && !(project && isProjectId(project)))
      throw invalidParameter(
        `${kind}Name`,
        `the key has no valid project_id, so start ${kind}Name with projects/`,
      );
    return {
      server: monitoringServer(identity),
      query: { project, kind, id, metric, aggregation, windowMs, valueIfNull },
    };
  },

  async read(api, { kind, id, metric, aggregation, windowMs, valueIfNull, ...query }, context) {
    const known = context.remember("project", () => ({ project: query.project }));
    const project = (known.project ??= await gcpProject({}, context.signal));
    const remedy = `check ${kind}Name and mode, lengthen timeHorizon`;
    if (!aggregation || GAUGE.test(metric)) {
      const filter = `metric.type="${metric}" AND resource.labels.${kind}_id="${id}"`;
      const samples = await latestPoints(api, project, { filter, windowMs }, context);
      if (!aggregation || samples.length === 0) return orIfNull(samples, valueIfNull, remedy);
      return combine(
        aggregation,
        samples.map(({ value }) => value),
      );
    }
    // Google has deprecated this language, but its list call has no variance and only four percentiles.
    const steps = [
      `fetch pubsub_${kind}`,
      `metric '${metric}'`,
      `filter resource.project_id == '${project}' && resource.${kind}_id == '${id}'`,
      `within ${Math.ceil(windowMs / 1000)}s`,
      "align delta(3m)",
      "every 3m",
      `group_by [], ${FUNCTIONS.includes(aggregation) ? `${aggregation}(value)` : `percentile(value, ${percentOf(aggregation)})`}`,
    ];
    const completeUntil = ["sum", "count"].includes(aggregation)
      ? context.now() - PUBLISHING_DELAY_MS
      : Infinity;
    return orIfNull(await latestOfQuery(api, project, steps.join(" | "), completeUntil), valueIfNull, remedy);
  },
});
