// Learns how many items one busy pod finishes in a second, and notices when more pods finish no more.
import { addWork, type Work } from "./flow.js";

/** What some number of busy pods finished together. */
export interface Throughput {
  pods: number;
  rate: number;
  /** How many times in a row adding pods has failed to raise the throughput. */
  failures: number;
}

/** A higher rate that is being tried. */
interface Probe {
  from: number;
  seconds: number;
  /** What the backlog shows with no queue, since items are in progress or not yet committed. */
  usualWait: number;
}

export interface Learning {
  podRate?: number;
  /** Work that is not yet enough to learn from. */
  batch?: Work & { isBusy: boolean };
  throughput?: Throughput;
  probe?: Probe;
}

/** Fewer items, or a shorter time, would teach mostly chance. The first estimate is needed sooner. */
const BATCH = { items: 50, seconds: 10 };
const FIRST_BATCH = { items: 10, seconds: 4 };
/** A counter that stood still for longer, while it should have moved, was stuck. */
const STUCK = { items: 20, seconds: 130 };
/** The count must grow by this factor before it shows whether more pods help. */
const MORE_PODS = 1.4;
/**
 * While no item waits, the estimated rate creeps up: hardly in the first fifth of this time, and over twofold by its
 * end.
 */
const PROBE_SECONDS = 1_500;

/** It takes two failures, because one may be work that turned slower just as the pods were added. */
export const isSaturated = (throughput: Throughput | undefined): boolean => (throughput?.failures ?? 0) >= 2;

/** The most pods that are worth having. After one failure, that is just enough more to try again. */
export function usefulPods(throughput: Throughput | undefined): number {
  if (!throughput?.failures) return Infinity;
  return isSaturated(throughput)
    ? Math.round(throughput.pods)
    : Math.ceil(throughput.pods * (MORE_PODS + 0.1));
}

function followThroughput(before: Throughput | undefined, work: Work): Throughput {
  const now = { pods: work.podSeconds / work.seconds, rate: work.finished / work.seconds, failures: 0 };
  if (!before) return now;
  const [morePods, moreDone] = [now.pods / before.pods, now.rate / before.rate];
  // Whatever held the pods back has changed, or there are now too few of them to reach it.
  if (before.failures > 0 && (moreDone > MORE_PODS || morePods < 1 / MORE_PODS)) return now;
  if (morePods >= MORE_PODS)
    return moreDone - 1 < (morePods - 1) / 4 ? { ...now, failures: before.failures + 1 } : now;
  return morePods > 1.02 || before.failures > 0 ? before : now;
}

/**
 * Pods that are partly idle finish only what arrives, so their throughput understates their rate. Believing it would
 * ask for ever more pods. So the estimate falls only while items wait for `busySeconds`, which is longer than a
 * consumer's prefetch or a late commit explains.
 */
export function learnPodRate(before: Learning, work: Work, busySeconds: number): Learning {
  const { podRate, throughput, probe } = before;
  const isStuck = work.seconds > STUCK.seconds && work.podSeconds * (podRate ?? 0) > STUCK.items;
  if (!work.isSteady || work.podSeconds === 0 || isStuck) return before;
  const isBusy =
    work.leastWaiting > (podRate === undefined ? 0 : (busySeconds * work.finished) / work.seconds);
  const batch = { ...addWork(before.batch?.isBusy === isBusy ? before.batch : undefined, work), isBusy };
  const enough = podRate === undefined ? FIRST_BATCH : BATCH;
  if (batch.finished < enough.items || batch.seconds < enough.seconds)
    return { podRate, batch, probe, throughput: isBusy ? throughput : undefined };

  const measured = batch.finished / batch.podSeconds;
  if (podRate === undefined) return { podRate: isBusy ? measured : undefined };
  const blended = podRate * (measured / podRate) ** (batch.finished / (batch.finished + 2 * BATCH.items));
  if (isBusy) return { podRate: blended, throughput: followThroughput(throughput, batch) };
  return withProbe(Math.max(blended, podRate), probe, batch);
}

/**
 * By the estimate the pods are nearly always busy, and yet no queue forms, so they may be faster than they have shown.
 * The estimate then creeps up, faster the longer that lasts, until a queue does form and shows the truth.
 */
function withProbe(podRate: number, before: Probe | undefined, batch: Work): Learning {
  const measured = batch.finished / batch.podSeconds;
  const wait = (batch.leastWaiting * batch.seconds) / batch.finished;
  const { from = podRate, seconds = 0, usualWait = wait } = before ?? {};
  if (wait > Math.min(3 * usualWait, usualWait + 1)) return { podRate: Math.max(from, measured) };
  if (measured < 0.8 * podRate) return { podRate, probe: before };
  const probe = { from, seconds: seconds + batch.seconds, usualWait: Math.min(usualWait, wait) };
  const creep = (probe.seconds / PROBE_SECONDS) ** 3 - (seconds / PROBE_SECONDS) ** 3;
  return { podRate: podRate * (1 + Math.min(creep, 0.03)), probe };
}
