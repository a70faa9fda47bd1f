// How many Jobs one run starts. A large batch is started a part at a time, each on a new reading.
import { DEFAULT_MAX_AGE_MS } from "../../readings/cache.js";
import type { Outcome } from "../../readings/outcome.js";
import type { ScaledJob, ScaledJobSpec } from "../../resources/scaled-job.js";
import type { Time } from "../step.js";
import type { Load } from "./demand.js";
import type { JobSnapshot } from "./jobs.js";
import { addsEveryPoll, isTooSoon, planCreation } from "./plan.js";
import { jobNamePrefix, sequenceOf } from "./template.js";

/** No Job is sent to the API server on a reading that arrived longer ago. */
export const OLDEST_READING_MS = DEFAULT_MAX_AGE_MS;

/** The Jobs that one poll asked for: those numbered above `after`, up to `upTo`. */
export interface Batch {
  generation?: number;
  after: number;
  upTo: number;
}

export interface FreshReadings extends Pick<Load, "metrics" | "someFailed"> {
  /** When the oldest of them expires, on the monotonic clock. */
  expireAt: number;
}

/** A reading that expired while another trigger was read is as unknown as a failed one. */
export function freshReadings(outcomes: readonly Outcome[], { monotonic }: Time): FreshReadings {
  const fresh: FreshReadings = { metrics: [], someFailed: false, expireAt: monotonic + OLDEST_READING_MS };
  for (const { reading, metrics } of outcomes) {
    if (reading && monotonic - reading.arrivedAt < OLDEST_READING_MS) {
      fresh.metrics = fresh.metrics.concat(metrics);
      fresh.expireAt = Math.min(fresh.expireAt, reading.arrivedAt + OLDEST_READING_MS);
      // What was counted may start Jobs, but too little of it does not show that the trigger is idle.
      fresh.someFailed ||= reading.lowerBound === true && !metrics.some(({ active }) => active);
    } else fresh.someFailed = true;
  }
  return fresh;
}

/** `unfinished` is the batch that the last run did not get to the end of. */
export function planBatch(
  object: ScaledJob,
  spec: ScaledJobSpec,
  snapshot: JobSnapshot,
  readings: FreshReadings & Pick<Load, "schedule" | "quota">,
  unfinished: Batch | undefined,
  { now }: Time,
): Batch {
  const { generation } = object.metadata;
  if (
    unfinished &&
    addsEveryPoll(spec) &&
    unfinished.generation === generation &&
    snapshot.sequence < unfinished.upTo
  ) {
    // These strategies would take a new reading for a new round. So it can only shorten the round under way,
    // which is worked out again without its own Jobs.
    const prefix = jobNamePrefix(object);
    const jobs = snapshot.jobs.filter(
      ({ metadata }) => sequenceOf(prefix, metadata.name) <= unfinished.after,
    );
    const { create } = planCreation(spec, { ...snapshot, jobs }, readings);
    return { ...unfinished, upTo: Math.min(unfinished.upTo, unfinished.after + create) };
  }
  // A schedule's floor is no round of its own, so it need not wait.
  const floorOnly = readings.schedule?.minReplicas ? { ...readings, metrics: [] } : undefined;
  const load = isTooSoon(spec, snapshot.jobs, now) ? floorOnly : readings;
  const create = load ? planCreation(spec, snapshot, load).create : 0;
  return { generation, after: snapshot.sequence, upTo: snapshot.sequence + create };
}
