// Google Cloud Monitoring, which both gcp-stackdriver and gcp-pubsub read.
import { generateKeyPairSync } from "node:crypto";
import type { GcpIdentity } from "../kit/gcp/identity.js";
import { byPageToken } from "../kit/gcp/paging.js";
import { googleApi, MONITORING_READ_SCOPE } from "../kit/gcp/tokens.js";
import { labelsSchema, uncheckedSeries } from "../kit/http/answers.js";
import { Turn } from "../kit/in-turns.js";
import {
  decimal,
  type HttpApi,
  type HttpServer,
  listOf,
  type Measurement,
  MetricError,
  misconfigured,
  parsed,
  type ReadContext,
  requireSeriesCount,
  type Sample,
  toMetricValue,
  urlPath,
  z,
} from "../kit/index.js";
import { despiteLateSamples, PUBLISHING_DELAY_MS } from "../kit/late-points.js";

/** Google samples most metrics once a minute, and charges for reading them. */
export const MIN_INTERVAL_MS = 30_000;

/** A sample can take two minutes to appear, so the newest point is often three minutes old. */
export const WINDOW_MINUTES = 5;

/** It goes into a filter, where a quote would end it. */
export const isProjectId = (id: string): boolean => /^[a-z\d][\w.:-]*$/i.test(id);

export const projectId = parsed("a project's ID", (id) => (isProjectId(id) ? id : undefined));

export const valueIfNullParameter = {
  schema: decimal().optional(),
  doc: "The value when there is no point. Otherwise that is an error.",
};

export const monitoringServer = (identity: GcpIdentity): HttpServer => ({
  url: googleApi("monitoring"),
  signing: { gcp: { identity, scope: MONITORING_READ_SCOPE } },
  rationed: true,
});

const remedies = {
  400: "check the metric's name, its filter and its aggregation",
  403: "check the project, and give the identity the role Monitoring Viewer",
  404: "check the project and the metric's name",
};

// Google's JSON leaves out empty lists, and writes 64-bit integers and NaN as text.
const optionalList = <T>(item: z.ZodType<T>): z.ZodType<T[]> => listOf(item).default([]);
const numeric = z.union([z.number(), z.string()]).optional();
const typedValue = z.object({ int64Value: numeric, doubleValue: numeric });
const interval = z.object({ endTime: z.coerce.date().transform(Number) }).optional();
const labelled = z.object({ type: z.string().optional(), labels: labelsSchema.optional() }).optional();

const series = z.object({
  metric: labelled,
  resource: labelled,
  points: optionalList(z.object({ value: typedValue, interval })),
});
const listed = z.object({
  timeSeries: uncheckedSeries.default([]),
  nextPageToken: z.string().optional(),
  executionErrors: optionalList(z.unknown()),
  unreachable: optionalList(z.unknown()),
});
const queried = z.object({
  timeSeriesData: optionalList(
    z.object({ pointData: optionalList(z.object({ values: listOf(typedValue), timeInterval: interval })) }),
  ),
  nextPageToken: z.string().optional(),
  partialErrors: optionalList(z.unknown()),
});

function numberIn({ int64Value, doubleValue }: z.output<typeof typedValue>): number {
  if ((int64Value ?? doubleValue) !== undefined)
    return toMetricValue(int64Value ?? doubleValue, "the latest point");
  throw misconfigured(
    "the metric's points are not numbers; a distribution needs an aligner or an aggregation",
  );
}

function identityOf({ type, labels = {} }: z.output<typeof labelled> = {}): unknown[] {
  const names = Object.keys(labels).sort();
  return [type, names, names.map((name) => labels[name])];
}

function requireWhole(...faults: unknown[][]): void {
  if (faults.some(({ length }) => length > 0))
    throw new MetricError("UNAVAILABLE", "Cloud Monitoring answered only in part");
}

export interface SeriesSearch {
  filter: string;
  windowMs: number;
  /** URL parameters. */
  aggregation?: Record<string, string>;
  /** Its points are sums or counts, which are too low until all their samples are published. */
  addsUp?: boolean;
}

/** The latest point of each series in the project. Points come newest first. */
export async function latestPoints(
  api: HttpApi,
  project: string,
  { filter, windowMs, aggregation, addsUp }: SeriesSearch,
  context: ReadContext,
): Promise<Sample[]> {
  const now = context.now();
  const search = {
    // A project's metrics scope may take in other projects.
    filter: `${filter} AND resource.labels.project_id="${project}"`,
    "interval.startTime": new Date(now - windowMs).toISOString(),
    "interval.endTime": new Date(now).toISOString(),
    ...aggregation,
  };
  const completeUntil = addsUp ? now - PUBLISHING_DELAY_MS : Infinity;
  const samples = new Map<string, Sample>();
  const request = { path: urlPath`/v3/projects/${project}/timeSeries`, search, remedies };
  for await (const page of api.pages(listed, request, byPageToken)) {
    requireWhole(page.executionErrors, page.unreachable);
    const turn = new Turn(context.account);
    for (const item of page.timeSeries) {
      if (turn.isOver) await turn.next();
      const { metric, resource, points } = api.check(series, item);
      // A series' older points may follow on the next page.
      const key = JSON.stringify([identityOf(metric), identityOf(resource)]);
      if (samples.has(key)) continue;
      const read = points
        .slice(0, addsUp ? undefined : 1)
        .map((each) => ({ value: numberIn(each.value), endedAt: each.interval?.endTime }));
      const value = despiteLateSamples(read, completeUntil);
      if (value !== undefined)
        samples.set(key, { value, labels: { ...resource?.labels, ...metric?.labels } });
    }
    requireSeriesCount(samples.size, "narrow the filter");
  }
  return [...samples.values()];
}

/** The latest point of a query in Monitoring Query Language that yields at most one series. */
export async function latestOfQuery(
  api: HttpApi,
  project: string,
  query: string,
  completeUntil: number,
): Promise<Sample[]> {
  let latest: number | undefined;
  for await (const page of api.pages(
    queried,
    { path: urlPath`/v3/projects/${project}/timeSeries:query`, json: { query }, remedies },
    { next: ({ nextPageToken: pageToken }) => (pageToken ? { json: { query, pageToken } } : undefined) },
  )) {
    requireWhole(page.partialErrors);
    const points = (page.timeSeriesData[0]?.pointData ?? []).flatMap(({ values: [value], timeInterval }) =>
      value ? { value: numberIn(value), endedAt: timeInterval?.endTime } : [],
    );
    latest ??= despiteLateSamples(points, completeUntil);
  }
  return latest === undefined ? [] : [{ value: latest }];
}

export function orIfNull(samples: Sample[], valueIfNull: number | undefined, remedy: string): Measurement {
  if (samples.length > 0) return { samples };
  if (valueIfNull !== undefined) return { samples: [{ value: valueIfNull }], noData: true };
  throw misconfigured(`Cloud Monitoring has no recent point; ${remedy}, or set valueIfNull`);
}

let examplePrivateKey: string | undefined;

/** A service account whose token service is at `port`. Its key is made up on first use. */
export function exampleLogin(port: number, secret: string): Record<string, string> {
  examplePrivateKey ??= String(
    generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ type: "pkcs8", format: "pem" }),
  );
  const key = {
    type: "service_account",
    client_email: "scaler@shop.iam.gserviceaccount.com",
    private_key_id: secret,
    private_key: examplePrivateKey,
    token_uri: `http://127.0.0.1:${port}/token`,
  };
  return { GoogleApplicationCredentials: JSON.stringify(key) };
}
