// The work that a closed-loop replay is given, from its flags.
import { messageOf } from "../../../scalers/contract/index.js";
import { targetWaitOf } from "../../resources/target-wait.js";
import { type Bucket, readArrivals, requireSimulable, spread } from "./arrivals.js";
import type { Load } from "./closed-loop.js";
import { type Range, rangeOf, type RangeSettings, type Recording } from "./range.js";
import type { Recordings } from "./recordings.js";
import type { Variant } from "./variants.js";
import { UsageError } from "../../base/usage-error.js";

/** Durations are in milliseconds, but for `targetWait`, which is in seconds. */
export interface LoadSettings extends RangeSettings {
  arrivals?: string;
  arrivalsQuery?: string;
  podRate?: number;
  startTime?: number;
  targetWait?: number;
  tune?: boolean;
}

const DEFAULT_TARGET_SECONDS = 30;
/** More than any chart can show. */
const FILE_STEPS = 20_000;
/** A file that counts from later than this has real times, which cron triggers and schedules then follow. */
const MIN_UNIX_SECONDS = 1e9;

export const isClosedLoop = ({ arrivals, arrivalsQuery }: LoadSettings): boolean =>
  (arrivals ?? arrivalsQuery) !== undefined;

export interface Arrivals {
  range: Range;
  buckets: Bucket[];
}

export async function arrivalsInFile(
  path: string,
  until: number,
  warn: (message: string) => void,
): Promise<Arrivals> {
  const rows = await readArrivals(path, warn);
  const first = Math.floor(rows[0]?.start ?? 0);
  const buckets = rows.map((row) => ({ ...row, start: row.start - first }));
  const seconds = Math.ceil((buckets.at(-1)?.start ?? 0) + (buckets.at(-1)?.seconds ?? 0));
  requireSimulable(seconds);
  const step = Math.ceil(seconds / FILE_STEPS);
  const steps = Math.ceil(seconds / step);
  const hasRealTimes = first >= MIN_UNIX_SECONDS;
  const from = hasRealTimes ? first : Math.floor(until / 60_000) * 60 - steps * step;
  return { range: { from: from * 1000, stepMs: step * 1000, steps }, buckets };
}

/** The query gives items a second. */
export async function arrivalsByQuery(
  query: string,
  settings: LoadSettings,
  { definition }: Variant,
  recordings: Recordings,
  warn: (message: string) => void,
): Promise<Arrivals> {
  const range = rangeOf(settings);
  const seconds = range.stepMs / 1000;
  requireSimulable(range.steps * seconds);
  const rates = await recordings.ofQuery(definition, query).catch((error: unknown) => {
    throw new Error(`--arrivals-query: ${messageOf(error)}`, { cause: error });
  });
  const missing = rates.filter((rate) => rate === null).length;
  if (missing === range.steps)
    throw new Error(
      "--arrivals-query: Prometheus has no value for it in that time; check --since and the server",
    );
  if (missing > 0) warn(`--arrivals-query has no value for ${missing * seconds} s, in which nothing arrives`);
  const known = rates.filter((rate) => rate !== null);
  if (known.every((rate, step) => rate >= (known[step - 1] ?? 0)) && Number(known.at(-1)) > Number(known[0]))
    warn("--arrivals-query only grows; it must give items a second, so wrap a counter in rate()");
  const buckets = rates.map((rate, step) => ({
    start: step * seconds,
    seconds,
    arrivals: Math.max(rate ?? 0, 0) * seconds,
  }));
  return { range, buckets };
}

export function loadOf(
  { range, buckets }: Arrivals,
  settings: LoadSettings,
  variants: readonly Variant[],
): Load {
  const waits = variants.flatMap(({ object }) => targetWaitOf(object) ?? []);
  const podRate = settings.podRate ?? waits[0]?.podRate;
  if (podRate === undefined)
    throw new UsageError("give --pod-rate, what one busy pod finishes, such as 2/s or 30/m");
  const arrivals = spread(buckets, (range.steps * range.stepMs) / 1000);
  if (arrivals.every((count) => count === 0)) throw new Error("nothing arrives in that time");
  const targetSeconds = settings.targetWait ?? waits[0]?.seconds ?? DEFAULT_TARGET_SECONDS;
  return { arrivals, podRate, startSeconds: (settings.startTime ?? 0) / 1000, targetSeconds };
}

/** For the chart. */
export function ratesOf({ arrivals }: Load, { steps, stepMs }: Range): Recording {
  const seconds = stepMs / 1000;
  return Array.from(
    { length: steps },
    (_, step) =>
      arrivals.subarray(step * seconds, (step + 1) * seconds).reduce((sum, each) => sum + each, 0) / seconds,
  );
}
