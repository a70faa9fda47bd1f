import { UsageError } from "../../base/usage-error.js";

/** The time to replay, in steps. Each step takes the value recorded at its start. */
export interface Range {
  from: number;
  stepMs: number;
  steps: number;
}

/** One value for each step, and `null` where nothing was recorded. */
export type Recording = (number | null)[];

/** Hears often how far a long task has come, as a share from 0 to 1. */
export type Progress = (task: string, share: number) => void;

export interface Gap {
  /** The first step without a value, and the first after it that has one. */
  start: number;
  end: number;
}

const MAX_STEPS = 250_000;
const MAX_DAYS = 366;

export interface RangeSettings {
  since: number;
  until?: number;
  step: number;
}

export function rangeOf({ since, until = Date.now(), step }: RangeSettings): Range {
  if (step < 1_000 || step % 1_000 !== 0) throw new UsageError("--step must be a whole number of seconds");
  if (since > MAX_DAYS * 86_400_000) throw new UsageError(`--since is over the limit of ${MAX_DAYS} days`);
  if (since < 2 * step)
    throw new UsageError("--since must be at least two steps long; raise it, or lower --step");
  const steps = Math.floor(since / step);
  if (steps > MAX_STEPS) {
    const least = Math.ceil(since / MAX_STEPS / 1000);
    throw new UsageError(
      `that is ${steps} steps and the limit is ${MAX_STEPS}; give --step ${least}s or more`,
    );
  }
  // On a multiple of the step, since a query frontend would move the points there.
  return { from: (Math.floor(until / step) - steps) * step, stepMs: step, steps };
}

export const timeOf = ({ from, stepMs }: Range, step: number): number => from + step * stepMs;

export const stepOf = ({ from, stepMs }: Range, time: number): number => Math.floor((time - from) / stepMs);

/** Where any of the recordings has no value. */
export function gapsIn(recordings: readonly Recording[], { steps }: Range): Gap[] {
  const gaps: Gap[] = [];
  for (let step = 0; step < steps; step++) {
    if (recordings.every((values) => values[step] !== null)) continue;
    const last = gaps.at(-1);
    if (last?.end === step) last.end++;
    else gaps.push({ start: step, end: step + 1 });
  }
  return gaps;
}
