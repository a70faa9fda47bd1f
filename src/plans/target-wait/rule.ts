// The sum behind the count: what keeps up with the arrivals, plus what clears the backlog in time.
// The factors were chosen on real and made-up arrivals together. `npm run bench -- target-wait` judges a change.
import { arrivalRate, type Flow, type Interval, oldestWait, waitingIn } from "./flow.js";

export interface Timing {
  target: number;
  /** From a pod's creation until it is ready. */
  start: number;
  /** The time between readings. */
  period: number;
}

export interface Sum {
  arrivalRate: number;
  /** In pods. The second is negative while the queue has room to fill. */
  forArrivals: number;
  forBacklog: number;
  /** The pods that would have had to be there already, for the latest arrivals to be on time. */
  forSurge: number;
}

/** How far back the arrivals are averaged. */
export const windowOf = ({ target, period }: Timing): number => Math.max(1.5 * target, 2 * period);

/** Whether a pod of this age should have been ready long since. */
export const isStuck = (age: number, { start }: Timing): boolean => age > 2 * start + 10;

const rateIn = ({ growth, finished, seconds }: Interval): number => (growth + finished) / seconds;

/**
 * The throughput, in items a second, at which each of the `waiting` items is taken by its deadline. The newest has
 * `secondsLeft`. Items with less than `hopeless` seconds left cannot be saved, and are not counted.
 */
function rateForDeadlines(
  { intervals }: Flow,
  waiting: number,
  secondsLeft: number,
  hopeless: number,
): number {
  let [most, seconds, ahead] = [0, secondsLeft, waiting];
  for (const interval of intervals.toReversed()) {
    seconds -= interval.seconds;
    if (seconds <= hopeless || ahead <= 0) break;
    most = Math.max(most, ahead / seconds);
    ahead -= interval.growth + interval.finished;
  }
  return most;
}

/** `startingFor` has the age of each pod that is not ready yet. */
export function sumFor(flow: Flow, podRate: number, timing: Timing, startingFor: readonly number[]): Sum {
  const { target, start, period } = timing;
  const usual = arrivalRate(flow, windowOf(timing));
  // A rise in arrivals is followed sooner than a fall. It takes two readings, so that one batch is not taken for a
  // rate.
  const lasting = Math.min(...flow.intervals.slice(-2).map(rateIn));
  const rate = usual + Math.max(Math.min(arrivalRate(flow, target / 3), 3 * lasting) - usual, 0) / 2;

  // A pod that is asked for now helps only once it is ready. Those that are starting help sooner, unless they are stuck.
  const podSeconds = startingFor.reduce(
    (sum, age) => sum + (isStuck(age, timing) ? 0 : Math.min(age, start)),
    flow.last.readyPods * start,
  );
  const backlogThen = Math.max(waitingIn(flow) + rate * start - podRate * podSeconds, 0);
  // Where pods start well within the target, items may wait for a part of it, and no pod need stand idle.
  const reaction = start + period;
  const slack = Math.min(Math.max(target - reaction, 0), target / 2);
  const clearIn = 0.75 * target + 0.5 * start;

  // Items that arrive in the first `unaided` seconds of a surge are due before any new pod is ready.
  const unaided = reaction - target;
  const busyPods = rate / podRate;
  // Random arrivals come in bunches, which takes some spare pods, and more if one item takes much of the target.
  const forArrivals = busyPods + Math.sqrt(busyPods * Math.min(1 / (podRate * target), 1));
  const waiting = waitingIn(flow);
  const isLate = oldestWait(flow, waiting) > target;
  const deadline = 0.9 * target;
  const toAdd = isLate
    ? 0
    : rateForDeadlines(flow, waiting - podRate * podSeconds, deadline - start, target / 6);
  // The figures above assume that today's pods stay, so keep as many as the waiting items need to be on time.
  const toKeep = Math.min(
    rateForDeadlines(flow, waiting, deadline, 0),
    podRate * (flow.last.readyPods + startingFor.length),
  );
  const forDeadlines = Math.max(toAdd, toKeep) / podRate;
  return {
    arrivalRate: rate,
    forArrivals,
    forBacklog: Math.max((backlogThen - slack * rate) / clearIn / podRate, forDeadlines - forArrivals),
    forSurge: unaided > 0 ? (arrivalRate(flow, unaided) * unaided) / reaction / podRate : 0,
  };
}

/** How long the newest item can expect to wait for the pods that are ready and those that are starting. */
export function waitAhead(
  flow: Flow,
  podRate: number,
  timing: Timing,
  startingFor: readonly number[],
): number {
  const podSeconds = waitingIn(flow) / podRate;
  const ready = flow.last.readyPods;
  const coming = startingFor
    .filter((age) => !isStuck(age, timing))
    .map((age) => Math.max(timing.start - age, 0));
  const withAll =
    coming.reduce((sum, seconds) => sum + seconds, podSeconds) / Math.max(ready + coming.length, 1);
  return podSeconds === 0 ? 0 : Math.min(withAll, podSeconds / ready);
}

/** How many pods it would have taken to serve the latest arrivals on time, until new pods could be ready. */
export function podsToCover({ intervals }: Flow, podRate: number, { target, start, period }: Timing): number {
  let [arrived, seconds, most] = [0, 0, 0];
  for (const { growth, finished, seconds: length } of intervals.toReversed()) {
    arrived += growth + finished;
    seconds += length;
    most = Math.max(most, arrived / (seconds + target) / podRate);
    if (seconds >= start + period) break;
  }
  return most;
}
