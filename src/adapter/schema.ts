// prometheus-adapter's configuration, and the values of its Helm chart that bear on it.
import { z } from "zod";

/** Helm and the adapter read YAML 1.1, in which `no` and `off` are false, and `yes` and `on` are true. */
function asBoolean(value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (/^(n|no|off)$/i.test(value)) return false;
  return /^(y|yes|on)$/i.test(value) || value;
}

const resource = z.strictObject({ group: z.string().default(""), resource: z.string().min(1) });

const rule = z.strictObject({
  seriesQuery: z.string().trim().min(1),
  seriesFilters: z
    .array(z.strictObject({ is: z.string().default(""), isNot: z.string().default("") }))
    .default([]),
  resources: z
    .strictObject({
      template: z.string().default(""),
      overrides: z.record(z.string(), resource).default({}),
      namespaced: z.preprocess(asBoolean, z.boolean()).default(true),
    })
    .prefault({}),
  name: z.strictObject({ matches: z.string().default(""), as: z.string().default("") }).prefault({}),
  metricsQuery: z.string().trim().min(1),
});

export type RuleSpec = z.output<typeof rule>;

const MAX_RULES = 1_000;
const rules = z.array(rule).max(MAX_RULES).default([]);
const resourceRules = z.record(z.string(), z.unknown()).default({});

export const configSchema = z.strictObject({ rules, externalRules: rules, resourceRules });

/** The chart only asks whether these are empty, so any empty value will do. */
const unlessEmpty = <Schema extends z.ZodType>(schema: Schema): z.ZodPreprocess<Schema> =>
  z.preprocess(
    (value) => (value && (typeof value !== "object" || Object.keys(value).length > 0) ? value : undefined),
    schema,
  );

export const valuesSchema = z.looseObject({
  prometheus: z
    .looseObject({
      url: z.string().default("http://prometheus.default.svc"),
      port: z.union([z.number(), z.string()]).default(9090),
      path: z.string().default(""),
    })
    .prefault({}),
  metricsRelistInterval: z.string().default("1m"),
  extraArguments: unlessEmpty(z.array(z.string()).default([])),
  rules: z
    .strictObject({
      default: z.preprocess(asBoolean, z.unknown()).default(true),
      custom: unlessEmpty(rules),
      external: unlessEmpty(rules),
      existing: unlessEmpty(z.string().default("")),
      resource: unlessEmpty(resourceRules),
    })
    .prefault({}),
});

/** A file without `rules` is taken for the chart's values if it has one of these keys. */
export const CHART_KEYS = [
  "prometheus",
  "metricsRelistInterval",
  "image",
  "replicas",
  "resources",
  "logLevel",
];

const CONTAINER = {
  seriesQuery: '{__name__=~"container_.*",container!="POD",namespace!="",pod!=""}',
  resources: { overrides: { namespace: { resource: "namespace" }, pod: { resource: "pod" } } },
  prefix: "container_",
  series: '<<.Series>>{<<.LabelMatchers>>,container!="POD"}',
};
const OTHER = {
  seriesQuery: '{__name__!~"container_.*",namespace!=""}',
  resources: { template: "<<.Resource>>" },
  prefix: "",
  series: "<<.Series>>{<<.LabelMatchers>>}",
};

/** A series with a suffix is a counter. It is served as a rate, and its name loses the prefix and the suffix. */
function defaultRule(
  { prefix, series, ...source }: typeof CONTAINER | typeof OTHER,
  suffix: string,
  isNot?: string,
): RuleSpec {
  return rule.parse({
    ...source,
    seriesFilters: isNot ? [{ isNot }] : [],
    name: { matches: `^${prefix}(.*)${suffix}$` },
    metricsQuery: `sum(${suffix ? `rate(${series}[5m])` : series}) by (<<.GroupBy>>)`,
  });
}

/** What the chart serves unless `rules.default` is off. */
export const defaultRules = (): RuleSpec[] => [
  defaultRule(CONTAINER, "_seconds_total"),
  defaultRule(CONTAINER, "_total", "._seconds_total$"),
  defaultRule(CONTAINER, "", "_total$"),
  defaultRule(OTHER, "", "_total$"),
  defaultRule(OTHER, "_total", "_seconds_total"),
  defaultRule(OTHER, "_seconds_total"),
];
