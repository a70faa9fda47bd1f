import { gcpIdentityParameters, requireGcpIdentity } from "../kit/gcp/identity.js";
import {
  decimal,
  defineHttpScaler,
  integer,
  invalidParameter,
  parsed,
  SLOW_API_TIMEOUT_MS,
  text,
  type TextSchema,
} from "../kit/index.js";
import {
  exampleLogin,
  latestPoints,
  MIN_INTERVAL_MS,
  monitoringServer,
  orIfNull,
  projectId,
  valueIfNullParameter,
  WINDOW_MINUTES,
} from "./api.js";

const REDUCERS = [
  ...["none", "mean", "min", "max", "sum", "stddev", "count", "count_true", "count_false", "fraction_true"],
  ...["percentile_99", "percentile_95", "percentile_50", "percentile_05"],
];
const ALIGNERS = [...REDUCERS, "delta", "rate", "interpolate", "next_older", "percent_change"];

const inAnyCase = (names: string[]): TextSchema<string> =>
  parsed(`one of ${names.join(", ")}`, (value) => names.find((name) => name === value.toLowerCase()));

export const gcpStackdriver = defineHttpScaler({
  type: "gcp-stackdriver",
  service: "Cloud Monitoring",
  parameters: {
    projectId: { schema: projectId, doc: "The project." },
    filter: { schema: text(), doc: "A monitoring filter that names one metric type." },
    targetValue: { schema: decimal().default(5), role: "target", doc: "The target value." },
    activationTargetValue: {
      schema: decimal().default(0),
      role: "activation",
      doc: "Active above this value.",
    },
    valueIfNull: valueIfNullParameter,
    filterDuration: {
      schema: integer().default(WINDOW_MINUTES),
      doc: "How many minutes back to look for a point.",
    },
    alignmentPeriodSeconds: { schema: integer().optional(), doc: "The period to align to, at least 60." },
    alignmentAligner: {
      schema: inAnyCase(ALIGNERS).default("none"),
      doc: "Combines a series' points in a period.",
    },
    alignmentReducer: {
      schema: inAnyCase(REDUCERS).default("none"),
      doc: "Combines the aligned series into one.",
    },
    ...gcpIdentityParameters,
  },
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  minIntervalMs: MIN_INTERVAL_MS,
  metricName: ({ projectId }) => projectId && `gcp-stackdriver-${projectId}`,
  cautions: [
    {
      text: "alignmentAligner and alignmentReducer are not used without alignmentPeriodSeconds",
      parameter: "alignmentPeriodSeconds",
      ignored: true,
      when: ({ has }) =>
        (has("alignmentAligner") || has("alignmentReducer")) && !has("alignmentPeriodSeconds"),
    },
  ],
  differences: [
    {
      text: "several series are an error in KEDA's kinds, where KEDA takes the first",
      remedy: "narrow filter, or set alignmentReducer",
      parameter: "filter",
      when: ({ has }) => !has("alignmentReducer"),
    },
    {
      text: "filterDuration is 5 unless set, where KEDA's 2 often holds no point yet",
      parameter: "filterDuration",
      when: ({ has }) => !has("filterDuration"),
    },
    { text: "an answer that Google marks as incomplete is an error" },
  ],
  examples: ({ port, secret }) => [
    { metadata: { projectId: "shop", filter: 'metric.type="a"' }, auth: exampleLogin(port, secret) },
  ],

  prepare(values, trigger) {
    const { projectId, filter, valueIfNull, filterDuration, alignmentPeriodSeconds: period } = values;
    if (period && period < 60)
      throw invalidParameter("alignmentPeriodSeconds", "alignmentPeriodSeconds must be at least 60");
    const aggregation = {
      "aggregation.alignmentPeriod": `${period}s`,
      "aggregation.perSeriesAligner": `ALIGN_${values.alignmentAligner.toUpperCase()}`,
      "aggregation.crossSeriesReducer": `REDUCE_${values.alignmentReducer.toUpperCase()}`,
    };
    const addsUp = [values.alignmentAligner, values.alignmentReducer].some((name) =>
      /^(sum|count|delta|rate)/.test(name),
    );
    const windowMs = (filterDuration > 0 ? filterDuration : WINDOW_MINUTES) * 60_000;
    return {
      server: monitoringServer(requireGcpIdentity(values, trigger)),
      query: {
        projectId,
        valueIfNull,
        search: { filter, windowMs, ...(period && { aggregation, addsUp }) },
      },
    };
  },

  async read(api, { projectId, search, valueIfNull }, context) {
    const samples = await latestPoints(api, projectId, search, context);
    return orIfNull(samples, valueIfNull, "check filter, lengthen filterDuration");
  },
});
