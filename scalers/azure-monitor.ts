import { azureCloudParameter, azureScope, inCloud } from "./kit/azure/clouds.js";
import { type AzureIdentity, requireOwnAuthority } from "./kit/azure/identity.js";
import { azureLoginOf } from "./kit/azure/login.js";
import { uncheckedSeries } from "./kit/http/answers.js";
import { mapInTurns } from "./kit/in-turns.js";
import {
  decimal,
  defineHttpScaler,
  httpUrl,
  integer,
  invalidParameter,
  listOf,
  MetricError,
  misconfigured,
  oneOf,
  parsed,
  type Sample,
  SLOW_API_TIMEOUT_MS,
  text,
  type TriggerContext,
  urlPath,
  type Values,
  z,
} from "./kit/index.js";
import { despiteLateSamples, PUBLISHING_DELAY_MS } from "./kit/late-points.js";

/** With a filter, Azure returns only this many series, and 10 unless told. */
const TOP = 1_000;

const FIELDS = {
  Average: "average",
  Total: "total",
  Maximum: "maximum",
  Minimum: "minimum",
  Count: "count",
} as const;
const AGGREGATIONS = Object.keys(FIELDS) as (keyof typeof FIELDS)[];

function parseInterval(value: string): number | undefined {
  if (!/^\d{1,4}:\d{1,5}:\d{1,6}$/.test(value)) return undefined;
  return value.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) || undefined;
}

const from = ["metadata", "env", "auth"] as const;
const parameters = {
  subscriptionId: { schema: text(), doc: "The resource's subscription." },
  resourceGroupName: { schema: text(), doc: "Its resource group." },
  resourceURI: {
    schema: text(),
    doc: "Its provider, type and name, as in `Microsoft.Network/applicationGateways/shop`.",
  },
  metricName: { schema: text(), doc: "One metric of that resource." },
  metricNamespace: { schema: text().optional(), doc: "For a custom metric." },
  metricFilter: {
    schema: text().optional(),
    doc: "A filter on dimensions, such as `EntityName eq 'orders'`.",
  },
  metricAggregationType: { schema: oneOf(AGGREGATIONS), doc: "Which figure of the latest point to take." },
  metricAggregationInterval: {
    schema: parsed("a time such as 0:5:0, in hours, minutes and seconds", parseInterval).optional(),
    doc: "How far back to look for a point: five minutes unless set.",
  },
  metricEndTimeOffset: {
    schema: integer()
      .refine((seconds) => seconds >= 0 && seconds <= 86_400, "must be from 0 to 86400")
      .default(PUBLISHING_DELAY_MS / 1000),
    doc: "Seconds for which a 0 is taken as a minute that Azure has yet to add up. KEDA has no such parameter.",
  },
  targetValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
  activationTargetValue: {
    schema: decimal().default(0),
    role: "activation",
    doc: "Active above this value.",
  },
  tenantId: { schema: text().optional(), doc: "The tenant of the application that logs in." },
  activeDirectoryClientId: { schema: text().optional(), from, doc: "That application." },
  activeDirectoryClientPassword: { schema: text().optional(), from, secret: true, doc: "Its secret." },
  cloud: azureCloudParameter,
  azureResourceManagerEndpoint: { schema: httpUrl().optional(), doc: "Required when `cloud` is `Private`." },
  activeDirectoryEndpoint: {
    schema: httpUrl().default(inCloud("AzurePublicCloud", "authority", {})),
    from: ["metadata", "auth"],
    doc: "Where the application logs in when `cloud` is `Private`. In metadata it must be one of Microsoft's, unless the secret is the trigger's own.",
  },
} as const;

const figure = z.number().nullish();
const point = z.object({
  timeStamp: z.coerce.date(),
  average: figure,
  total: figure,
  maximum: figure,
  minimum: figure,
  count: figure,
});
const series = z.object({
  metadatavalues: listOf(z.object({ name: z.object({ value: z.string() }), value: z.string() })).nullish(),
  data: listOf(point).nullish(),
});
const answer = z.object({
  value: listOf(z.object({ errorCode: z.string().nullish(), timeseries: uncheckedSeries })),
});

function identityOf(values: Values<typeof parameters>, trigger: TriggerContext): AzureIdentity {
  const { activeDirectoryClientId: clientId, activeDirectoryClientPassword: clientSecret } = values;
  const names = { id: "activeDirectoryClientId", secret: "activeDirectoryClientPassword" };
  const identity = azureLoginOf({ ...values, clientId, clientSecret }, trigger, names);
  if (identity.clientSecret)
    requireOwnAuthority(values.activeDirectoryEndpoint, names.secret, values.cloud, trigger);
  return identity;
}

function metricsPath({ subscriptionId, resourceGroupName, resourceURI }: Values<typeof parameters>): string {
  const [provider, type, name, ...rest] = resourceURI.split("/");
  if (!provider || !type || !name || rest.length > 0)
    throw invalidParameter("resourceURI", "resourceURI must have three parts: provider/type/name");
  const group = urlPath`/subscriptions/${subscriptionId}/resourceGroups/${resourceGroupName}`;
  return group + urlPath`/providers/${provider}/${type}/${name}/providers/Microsoft.Insights/metrics`;
}

const MINUTE_MS = 60_000;

/** For many metrics Azure writes 0, and not nothing, into the minutes that it has yet to add up. */
function latestValue(
  points: z.output<typeof point>[],
  aggregation: keyof typeof FIELDS,
  now: number,
  delayMs: number,
): number | undefined {
  const believed = points.toReversed().flatMap(({ timeStamp, [FIELDS[aggregation]]: value }) => {
    const endedAt = timeStamp.getTime() + MINUTE_MS;
    const isPlaceholder = value === 0 && delayMs > 0 && endedAt > now - delayMs;
    return typeof value === "number" && !isPlaceholder ? { value, endedAt } : [];
  });
  const addsUp = delayMs > 0 && (aggregation === "Total" || aggregation === "Count");
  return despiteLateSamples(believed, addsUp ? now - MINUTE_MS : Infinity);
}

export const azureMonitor = defineHttpScaler({
  type: "azure-monitor",
  service: "Azure Monitor",
  parameters,
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // Azure Monitor has at most one point a minute.
  minIntervalMs: 30_000,
  metricName: ({ metricName }) => metricName && `azure-monitor-${metricName}`,
  differences: [
    {
      text: "a 0 counts once it is three minutes old, where KEDA reads the 0 of a minute that Azure has yet to add up",
      parameter: "metricEndTimeOffset",
      when: ({ has }) => !has("metricEndTimeOffset"),
    },
    { text: "the latest point that has a value is read, where KEDA fails while the current minute has none" },
    {
      text: "several series are an error in KEDA's kinds, where KEDA takes the first",
      remedy: "name one value of each dimension in metricFilter",
      parameter: "metricFilter",
      when: ({ values }) => /'\*'| or /i.test(values.metricFilter ?? ""),
    },
    { text: "an application logs in at its own cloud, where KEDA uses the operator's default" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        ...{ subscriptionId: "s", resourceGroupName: "g", resourceURI: "a/b/c", tenantId: "t" },
        ...{ metricName: "Requests", metricAggregationType: "Total", cloud: "Private" },
        azureResourceManagerEndpoint: `https://127.0.0.1:${port}`,
      },
      auth: {
        activeDirectoryClientId: "c",
        activeDirectoryClientPassword: secret,
        activeDirectoryEndpoint: `https://127.0.0.1:${port}`,
      },
    },
  ],

  prepare(values, trigger) {
    const { cloud, azureResourceManagerEndpoint, metricFilter, metricAggregationType: aggregation } = values;
    const url = inCloud(cloud, "resourceManager", { azureResourceManagerEndpoint });
    const signing = { azure: { identity: identityOf(values, trigger), scope: azureScope(url) } };
    const search = {
      "api-version": "2024-02-01",
      metricnames: values.metricName,
      metricnamespace: values.metricNamespace,
      aggregation,
      ...(metricFilter && { $filter: metricFilter, top: TOP }),
    };
    const seconds = values.metricAggregationInterval ?? 300;
    const delayMs = values.metricEndTimeOffset * 1000;
    return {
      server: { url, signing, rationed: true },
      query: { path: metricsPath(values), search, seconds, delayMs },
    };
  },

  async read(api, { path, search, seconds, delayMs }, context) {
    const end = context.now();
    const timespan = [end - delayMs - seconds * 1000, end]
      .map((time) => new Date(time).toISOString())
      .join("/");
    const remedies = {
      400: "check metricName, metricNamespace, metricFilter and metricAggregationType",
      403: "give the identity the role Monitoring Reader",
      404: "check subscriptionId, resourceGroupName and resourceURI",
    };
    const [metric, ...others] = (await api.json(answer, { path, search: { ...search, timespan }, remedies }))
      .value;
    if (!metric || others.length > 0) throw misconfigured("metricName must name exactly one metric");
    if ((metric.errorCode ?? "Success") !== "Success")
      throw new MetricError(
        "UNAVAILABLE",
        `Azure Monitor reports an error for this metric; ${remedies[400]}`,
      );
    if (metric.timeseries.length >= TOP)
      throw new MetricError(
        "RESOURCE_EXHAUSTED",
        `the metric has ${TOP} series or more; narrow metricFilter`,
      );

    const found = await mapInTurns(metric.timeseries, context.account, (item): Sample[] => {
      const { metadatavalues, data } = api.check(series, item);
      const value = latestValue(data ?? [], search.aggregation, end, delayMs);
      const labels = Object.fromEntries(
        (metadatavalues ?? []).map((label) => [label.name.value, label.value]),
      );
      return value === undefined ? [] : [{ value, labels }];
    });
    const samples = found.flat();
    if (samples.length > 0) return { samples };
    throw misconfigured(
      `the metric has no value in the last ${seconds + delayMs / 1000} s; check metricFilter, or lengthen metricAggregationInterval`,
    );
  },
});
