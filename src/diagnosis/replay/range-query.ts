// Prometheus's range queries.
import { notOneSeries } from "../../../scalers/contract/errors.js";
import { parseDecimal } from "../../../scalers/contract/values.js";
import { HttpApi } from "../../../scalers/kit/http/api.js";
import { UNLIMITED } from "../../../scalers/contract/account.js";
import type { HttpConnection } from "../../../scalers/kit/http/connection.js";
import { queryFailure } from "../../../scalers/kit/http/prometheus-answer.js";
import { listOf, parseJson, z } from "../../../scalers/kit/index.js";
import { type Progress, type Range, type Recording, timeOf } from "./range.js";

/** Prometheus refuses more than 11,000 points in one query. */
const POINTS_PER_QUERY = 10_000;
/** Its own default limit for a query. */
const TIMEOUT_MS = 120_000;

const points = listOf(z.tuple([z.number(), z.string()]), POINTS_PER_QUERY + 1);
const matrix = z.object({
  data: z.object({
    resultType: z.literal("matrix"),
    result: listOf(z.object({ values: points })).nullable(),
  }),
  warnings: listOf(z.string()).optional(),
});

/** `url` has the query. Series may follow one another, as a restarted exporter's do, but must not overlap. */
export async function queryRange(
  connection: HttpConnection,
  url: string,
  range: Range,
  warn: (message: string) => void,
  progress: Progress,
): Promise<Recording> {
  const recording: Recording = new Array<null>(range.steps).fill(null);
  const seriesAt = new Uint16Array(range.steps);
  for (let first = 0; first < range.steps; first += POINTS_PER_QUERY) {
    progress(`reading from ${connection.url.host}`, first / range.steps);
    const last = Math.min(first + POINTS_PER_QUERY, range.steps) - 1;
    const [start, end] = [timeOf(range, first) / 1000, timeOf(range, last) / 1000];
    const api = new HttpApi(connection, "Prometheus", {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      account: UNLIMITED,
    });
    const response = await api.send({ url, search: { start, end, step: range.stepMs / 1000 } });
    if (response.status !== 200) throw queryFailure(response.url, response);
    const { data, warnings = [] } = api.check(matrix, parseJson(response.url, response.body));
    if (warnings.length > 0)
      warn(`${connection.url.host} answered with warnings, so its data may be partial`);

    for (const [seconds, text] of (data.result ?? []).flatMap(({ values }) => values)) {
      const step = Math.round((seconds * 1000 - range.from) / range.stepMs);
      if (step < first || step > last) continue;
      seriesAt[step] = (seriesAt[step] ?? 0) + 1;
      recording[step] = parseDecimal(text) ?? null;
    }
    const overlapping = seriesAt.find((count) => count > 1);
    if (overlapping) throw notOneSeries(overlapping);
  }
  return recording;
}
