// What went through the queue lately, from successive readings of its backlog and of its count of finished items.
// In this folder, times are in seconds and rates are in items a second.
import type { WorkInProgress } from "../../../scalers/contract/scaler.js";

export interface QueueReading {
  at: number;
  backlog: number;
  workInProgress: WorkInProgress;
  /** The count of finished items, if there is one. */
  completed?: number;
  /** When that count was read, if not with the backlog. */
  completedAt?: number;
  readyPods: number;
}

/** The time between two readings. */
export interface Interval {
  end: number;
  seconds: number;
  /** At its end. */
  backlog: number;
  /** What the backlog grew by. */
  growth: number;
  /** An estimate, until the counter moves. */
  finished: number;
}

/** The time between two moves of the counter, which may span several readings. */
export interface Work {
  seconds: number;
  podSeconds: number;
  finished: number;
  /** The time between the counter's own readings, which is longer or shorter if one of them was late. */
  counterSeconds: number;
  /** The fewest items that were waiting at any reading. */
  leastWaiting: number;
  /** Whether the number of ready pods stayed about the same, so that `podSeconds` can be trusted. */
  isSteady: boolean;
}

export interface Flow {
  last: QueueReading;
  /** Oldest first. */
  intervals: readonly Interval[];
  /** Since the counter last moved. */
  pending: Work;
  /** The counter's last move was too large to believe. */
  hasJumped?: boolean;
}

/** How busy pods are taken to be while nothing shows it. */
const UNSEEN_SHARE = 0.5;
/** A counter that rises this many times faster than expected has jumped, as when it comes back from zero. */
const IMPLAUSIBLE = 20;

const NO_WORK: Work = {
  seconds: 0,
  podSeconds: 0,
  finished: 0,
  counterSeconds: 0,
  leastWaiting: Infinity,
  isSteady: true,
};

export const startFlow = (last: QueueReading): Flow => ({ last, intervals: [], pending: NO_WORK });

export const addWork = (a: Work | undefined = NO_WORK, b: Work): Work => ({
  seconds: a.seconds + b.seconds,
  podSeconds: a.podSeconds + b.podSeconds,
  finished: a.finished + b.finished,
  counterSeconds: a.counterSeconds + b.counterSeconds,
  leastWaiting: Math.min(a.leastWaiting, b.leastWaiting),
  isSteady: a.isSteady && b.isSteady,
});

/** Items that no pod can have taken yet, if a pod takes one at a time. */
const surelyWaiting = ({ backlog, workInProgress, readyPods }: QueueReading): number =>
  workInProgress === "omitted" ? backlog : Math.max(backlog - readyPods, 0);

/**
 * The backlog less the work in progress. If the scaler cannot tell, the lowest recent backlog is taken to be in
 * progress.
 */
export function waitingIn({ last, intervals }: Flow): number {
  if (last.workInProgress !== "unknown") return surelyWaiting(last);
  const lasting = intervals.reduce((least, { backlog }) => Math.min(least, backlog), last.backlog);
  return last.backlog - Math.min(lasting, last.readyPods);
}

/** The share of the pods that is at work. Where the backlog does not show it, it guesses low, so that idle pods go. */
function busyShare(reading: QueueReading, { podRate, busySeconds }: Estimates): number {
  const { backlog, workInProgress, readyPods, completed } = reading;
  if (backlog === 0) return completed === undefined && workInProgress !== "included" ? UNSEEN_SHARE : 0;
  if (workInProgress === "omitted") return 1;
  // A pod may hold several items, so only a longer backlog proves that all are at work.
  const perPod = backlog / (readyPods || 1);
  const least = workInProgress === "included" ? Math.min(perPod, UNSEEN_SHARE) : UNSEEN_SHARE;
  return Math.min(Math.max(perPod / Math.max(podRate * busySeconds, 1), least), 1);
}

interface Estimates {
  podRate: number;
  /** A backlog that takes this long is more than a prefetch or a late commit explains. */
  busySeconds: number;
}

/** Adds a reading, and forgets what is older than `keepSeconds`. It gives the `work` that the counter has just shown. */
export function followFlow(
  { last, intervals: before, pending, hasJumped }: Flow,
  reading: QueueReading,
  estimates: Estimates,
  keepSeconds: number,
): { flow: Flow; work?: Work } {
  const { at, backlog, readyPods } = reading;
  const seconds = at - last.at;
  const podSeconds = ((last.readyPods + readyPods) / 2) * seconds;
  const growth = backlog - last.backlog;
  const estimate =
    (estimates.podRate * podSeconds * (busyShare(last, estimates) + busyShare(reading, estimates))) / 2;
  const latest = { end: at, seconds, backlog, growth, finished: Math.max(estimate, -growth) };
  const intervals = [...before.filter(({ end }) => end > at - keepSeconds), latest];

  const work = addWork(pending, {
    seconds,
    podSeconds,
    finished: (reading.completed ?? NaN) - (last.completed ?? NaN),
    counterSeconds: (reading.completedAt ?? at) - (last.completedAt ?? last.at),
    leastWaiting: Math.min(surelyWaiting(last), surelyWaiting(reading)),
    isSteady: Math.abs(readyPods - last.readyPods) <= 0.3 * readyPods,
  });
  // A counter stands still between scrapes, and when it is stuck.
  if (work.finished === 0) return { flow: { last: reading, intervals, pending: work, hasJumped } };
  // Otherwise a counter that was read late would look like faster pods.
  if (work.counterSeconds > 0) work.finished *= work.seconds / work.counterSeconds;
  // A counter that is absent, was reset or jumps leaves the estimates as they are. A second jump in a row is believed.
  const isJump =
    work.finished > IMPLAUSIBLE * (estimates.podRate || Infinity) * (work.podSeconds + seconds) + 10;
  if (!(work.finished > 0) || (isJump && !hasJumped))
    return { flow: { last: reading, intervals, pending: NO_WORK, hasJumped: isJump } };
  const counted = intervals.map((each) =>
    each.end - each.seconds / 2 > at - work.seconds
      ? { ...each, finished: (work.finished * each.seconds) / work.seconds }
      : each,
  );
  return { flow: { last: reading, intervals: counted, pending: NO_WORK, hasJumped: isJump }, work };
}

/** For a reading that came too soon after the last to be an interval of its own. */
export function withLatest(flow: Flow, reading: QueueReading): Flow {
  const latest = flow.intervals.at(-1);
  const growth = reading.backlog - flow.last.backlog + (latest?.growth ?? 0);
  const intervals = latest ? flow.intervals.with(-1, { ...latest, backlog: reading.backlog, growth }) : [];
  return { ...flow, last: reading, intervals };
}

/** Over the last `seconds`, or as many of them as were seen. */
export function arrivalRate({ intervals }: Flow, seconds: number): number {
  let [arrived, span] = [0, 0];
  for (let index = intervals.length - 1; index >= 0 && span < seconds; index--) {
    const { growth, finished, seconds: length } = intervals[index] as Interval;
    arrived += growth + finished;
    span += length;
  }
  return Math.max(arrived, 0) / (span || 1);
}

/** How long the oldest of the `waiting` items has waited, as far back as the flow goes. */
export function oldestWait({ intervals }: Flow, waiting: number): number {
  let [left, age] = [waiting, 0];
  for (let index = intervals.length - 1; index >= 0 && left >= 1; index--) {
    const { growth, finished, seconds } = intervals[index] as Interval;
    const arrived = growth + finished;
    age += arrived > left ? (seconds * left) / arrived : seconds;
    left -= arrived;
  }
  return age;
}
