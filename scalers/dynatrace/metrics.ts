// Dynatrace's Metrics API, version 2.
import { uncheckedSeries } from "../kit/http/answers.js";
import { mapInTurns } from "../kit/in-turns.js";
import { type HttpApi, listOf, type Measurement, measurementOf, type ReadContext, z } from "../kit/index.js";
import { despiteLateSamples, PUBLISHING_DELAY_MS } from "../kit/late-points.js";

export type MetricsQuery = { metricSelector: string; from: string };

/** A series whose points stopped longer ago than this, or than two of its slots, says nothing of the present. */
const OLDEST_POINT_MS = 600_000;
/** The API's own limit: a week of minutes. */
const MOST_POINTS = 10_080;

const series = z.object({
  dimensionMap: z.record(z.string(), z.string().catch("")).default({}),
  /** The ends of the slots, oldest first. */
  timestamps: listOf(z.number(), MOST_POINTS),
  values: listOf(z.number().nullable(), MOST_POINTS),
});

const metric = z.object({
  metricId: z.string(),
  dataPointCountRatio: z.number().default(0),
  dimensionCountRatio: z.number().default(0),
  data: uncheckedSeries,
});
const answer = z.object({ result: listOf(metric) });

function recentValue({ timestamps, values }: z.infer<typeof series>, now: number): number | undefined {
  const [last = now, before = last] = timestamps.slice(-2).reverse();
  const oldest = last - Math.max(OLDEST_POINT_MS, 2 * (last - before));
  const points = values.flatMap((value, index) => {
    const endedAt = timestamps[index] ?? last;
    return value === null || endedAt < oldest ? [] : [{ value, endedAt }];
  });
  return despiteLateSamples(points.reverse(), now - PUBLISHING_DELAY_MS);
}

export async function readMetrics(
  api: HttpApi,
  search: MetricsQuery,
  context: ReadContext,
): Promise<Measurement> {
  const { result } = await api.json(answer, {
    path: "/api/v2/metrics/query",
    search,
    remedies: {
      400: "check metricSelector and from",
      403: "give the token the scope metrics.read",
      404: "check host, and the metric's key in metricSelector",
    },
  });
  const now = context.now();
  const listed = result.flatMap(({ metricId, data }) => data.map((item) => ({ metricId, item })));
  const found = await mapInTurns(listed, context.account, ({ metricId, item }) => {
    const each = api.check(series, item);
    const labels = result.length > 1 ? { ...each.dimensionMap, metric: metricId } : each.dimensionMap;
    return { value: recentValue(each, now), labels };
  });
  const isCutShort = result.some((each) => each.dataPointCountRatio > 1 || each.dimensionCountRatio > 1);
  const lacksMetric = found.length > 0 && result.some(({ data }) => data.length === 0);
  const whenEmpty = "metricSelector gives no recent value; check it, or add :default(0) if that means 0";
  return measurementOf(found, whenEmpty, isCutShort || lacksMetric);
}
