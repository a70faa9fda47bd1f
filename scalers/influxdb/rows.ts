// Turns the rows of either version into series.
import { Turn } from "../kit/in-turns.js";
import { type Account, MAX_SERIES, MetricError, type Series } from "../kit/index.js";

export interface Row extends Series {
  /** In any one unit. */
  time?: number;
}

/** More cells than this would hold the thread. */
const MOST_CELLS = 20 * MAX_SERIES;
/** The ways to ask for one row per window of time, in Flux, SQL and InfluxQL. */
const WINDOWS = /\b(aggregateWindow|window|date_bin\w*|date_trunc|time)\s*\(\s*(?!v\s*:)/i;

export function requireFewCells(cells: number): void {
  if (cells <= MOST_CELLS) return;
  const message = `the answer has more than the limit of ${MOST_CELLS} cells; ask for the last row or a total`;
  throw new MetricError("RESOURCE_EXHAUSTED", message);
}

/** Rows are taken to come oldest first, unless their times say otherwise. Of rows with one time, the largest counts. */
export async function newestOfEachSeries(
  rows: readonly Row[],
  query: string,
  account: Account,
): Promise<Series[]> {
  const turn = new Turn(account);
  const series = new Map<string, { labels: Row["labels"]; values: Map<number, number> }>();
  for (const [index, { labels, value, time = index }] of rows.entries()) {
    if (turn.isOver) await turn.next();
    const key = JSON.stringify(labels);
    const found = series.get(key) ?? { labels, values: new Map<number, number>() };
    series.set(key, found);
    if (value !== undefined) found.values.set(time, Math.max(value, found.values.get(time) ?? value));
  }
  // The newest window is still filling, so it may raise the value of the one before and not lower it.
  const counted = WINDOWS.test(query) ? 2 : 1;
  return [...series.values()].map(({ labels, values }) => {
    const newest = [...values].sort(([a], [b]) => b - a).slice(0, counted);
    return newest.length > 0 ? { value: Math.max(...newest.map(([, value]) => value)), labels } : { labels };
  });
}
