// What a replay's two charts share.
import type { Replay, Run } from "../diagnosis/replay/index.js";
import { describeSeconds } from "../diagnosis/replay/notes.js";
import { type Range, type Recording, timeOf } from "../diagnosis/replay/range.js";
import { ON_TIME } from "../diagnosis/replay/tune.js";

type Figure = readonly [name: string, of: (run: Run) => string];

const FIGURES: readonly Figure[] = [
  ["pod-hours", ({ podHours }) => podHours.toFixed(1)],
  ["peak", ({ peak }) => String(peak)],
  ["at maximum", ({ secondsAtMaximum }) => describeSeconds(secondsAtMaximum)],
  ["changes", ({ changes }) => String(changes.length)],
];

const percentLate = ({ served }: Run): string => `${((served?.late ?? 0) * 100).toFixed(1)}%`;
const describeWait = (seconds = 0): string =>
  seconds < 600 ? `${Math.round(seconds)}s` : describeSeconds(seconds);

const WAITS: readonly Figure[] = [
  ["late", percentLate],
  ["p50 wait", ({ served }) => describeWait(served?.p50)],
  ["p99 wait", ({ served }) => describeWait(served?.p99)],
];

export const figuresOf = ({ targetSeconds }: Replay): readonly Figure[] =>
  targetSeconds === undefined ? FIGURES : [...WAITS, ...FIGURES.slice(0, 2)];

export const labelOf = ({ set, label }: Run): string =>
  label ?? (set.length === 0 ? "as written" : set.join(", "));

/** Of the many runs of `--tune`, only the first and the best are drawn. */
export const drawnRuns = ({ runs, recommended }: Replay): Run[] =>
  runs.filter((_, index) => recommended === undefined || index === 0 || index === recommended);

export function recommendationOf({ runs, recommended = -1 }: Replay): string | undefined {
  const best = runs[recommended];
  if (!best?.served) return undefined;
  const figures = `${labelOf(best)}, with ${percentLate(best)} late for ${best.podHours.toFixed(1)} pod-hours.`;
  if (best.served.late <= ON_TIME) return `The cheapest that is on time: ${figures}`;
  const remedy =
    best.peak >= best.maximum
      ? "a higher maxReplicaCount"
      : "a higher minReplicaCount, or pods that start sooner";
  return `None is on time; that would take ${remedy}. The least late: ${figures}`;
}

export const minuteOf = (range: Range, step: number): string =>
  new Date(timeOf(range, step)).toISOString().slice(0, 16).replace("T", " ");

export const periodOf = ({ range }: Replay): string =>
  `${minuteOf(range, 0)} to ${minuteOf(range, range.steps)} UTC`;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const shortNumber = (value: number): string => compact.format(value);

export const highestOf = (values: Recording): number =>
  values.reduce<number>((most, value) => Math.max(most, value ?? 0), 0);

/** The values under each of a chart's columns. */
export function columnsOf(values: Recording, count: number): Recording[] {
  const edge = (column: number): number => Math.floor((column * values.length) / count);
  return Array.from({ length: count }, (_, column) =>
    values.slice(edge(column), Math.max(edge(column + 1), edge(column) + 1)),
  );
}
