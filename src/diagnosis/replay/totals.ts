// What a run's changes add up to. Nothing in a gap is counted.
import { type Gap, type Range, type Recording, stepOf, timeOf } from "./range.js";
import type { Change, Counts } from "./simulate.js";

export interface Totals {
  podHours: number;
  peak: number;
  secondsAtMaximum: number;
  changes: Change[];
  /** The most replicas in each step. */
  replicas: Recording;
}

export function totalsOf(
  { initial, changes }: Counts,
  maximum: number,
  gaps: readonly Gap[],
  range: Range,
): Totals {
  const replicas: Recording = new Array<number>(range.steps).fill(0);
  for (const { start, end } of gaps) replicas.fill(null, start, end);
  let [podMs, msAtMaximum, peak] = [0, 0, 0];
  [{ at: range.from, to: initial }, ...changes].forEach(({ at, to: count }, index) => {
    const until = changes[index]?.at ?? timeOf(range, range.steps);
    for (let step = stepOf(range, at); timeOf(range, step) < until; step++) {
      const ms = Math.min(until, timeOf(range, step + 1)) - Math.max(at, timeOf(range, step));
      if (replicas[step] === null || ms === 0) continue;
      podMs += count * ms;
      if (count >= maximum) msAtMaximum += ms;
      replicas[step] = Math.max(replicas[step] ?? 0, count);
      peak = Math.max(peak, count);
    }
  });
  const known = changes.filter(({ at }) => replicas[stepOf(range, at)] !== null);
  return {
    podHours: podMs / 3_600_000,
    peak,
    secondsAtMaximum: msAtMaximum / 1000,
    changes: known,
    replicas,
  };
}
