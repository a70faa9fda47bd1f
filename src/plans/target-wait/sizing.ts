// Sizes a workload to a target wait: from one reading of its queue and what is remembered, to a count and more memory.
import {
  type Flow,
  followFlow,
  oldestWait,
  type QueueReading,
  startFlow,
  waitingIn,
  withLatest,
} from "./flow.js";
import { type Learning, learnPodRate, usefulPods } from "./pod-rate.js";
import { podsToCover, type Sum, sumFor, type Timing, waitAhead, windowOf } from "./rule.js";

export interface SizingMemory extends Learning {
  flow?: Flow;
  /** Pods that are kept for the next surge. They fade while none comes. */
  spare?: number;
  /** The recent counts, the highest of which applies. */
  held?: readonly { replicas: number; until: number }[];
}

export interface SizingInput {
  reading: QueueReading;
  timing: Timing;
  /** The workload's count, and the age of each of its pods that is not ready yet. */
  current: number;
  startingFor: readonly number[];
}

export interface Sizing extends Sum {
  podRate: number;
  /** The longer of what the oldest item has waited, and what the newest can expect to. */
  wait: number;
  spare: number;
  /** What the sum and the spare pods come to. */
  needed: number;
  replicas: number;
  /** While items are late, the pods that would have covered the surge. */
  surge: number;
}

/** The next surge may be larger than the last. The spare pods fade over this many start-up times. */
const SPARE = { factor: 1.5, lifetimes: 10 };
const SHORTEST_HOLD = 30;
/** Bounds the memory of an object with a long target and a short polling interval. */
const MOST_INTERVALS = 150;

function observe(before: SizingMemory, { reading, timing }: SizingInput): SizingMemory & { flow: Flow } {
  const { target, start, period } = timing;
  const keepSeconds = Math.max(windowOf(timing), start + period);
  const elapsed = reading.at - (before.flow?.last.at ?? -Infinity);
  if (!before.flow || elapsed > keepSeconds + period) return { ...before, flow: startFlow(reading) };
  // A run that follows close on the last, as after an edit, would measure only noise.
  if (elapsed < Math.max(period / 2, keepSeconds / MOST_INTERVALS)) return { ...before, flow: before.flow };
  const estimates = { podRate: before.podRate ?? 0, busySeconds: target / 4 };
  const { flow, work } = followFlow(before.flow, reading, estimates, keepSeconds);
  const { podRate, batch, throughput, probe } = work
    ? learnPodRate(before, work, estimates.busySeconds)
    : before;
  const spare = (before.spare ?? 0) * Math.exp(-elapsed / (SPARE.lifetimes * (start + period)));
  return { podRate, batch, throughput, probe, flow, spare, held: before.held };
}

/** There is no `sizing` until a pod's rate is known. */
export function size(before: SizingMemory, input: SizingInput): { memory: SizingMemory; sizing?: Sizing } {
  const { reading, timing, current } = input;
  const memory = observe(before, input);
  const { podRate } = memory;
  if (podRate === undefined) return { memory };
  const flow = memory.flow.last === reading ? memory.flow : withLatest(memory.flow, reading);

  const sum = sumFor(flow, podRate, timing, input.startingFor);
  const spare = Math.max(memory.spare ?? 0, SPARE.factor * sum.forSurge);
  const needed = Math.ceil(Math.max(sum.forArrivals + sum.forBacklog, spare));

  // A pod that is let go takes its start-up time to come back, so each count is held for that long.
  const holdSeconds = Math.max(SHORTEST_HOLD, timing.start, 2 * timing.period);
  // After a restart or an outage the arrivals are not known yet, so the count that it has stands in for them.
  const latest =
    before.held && flow.intervals.length > 0
      ? { replicas: needed, until: reading.at + holdSeconds }
      : { replicas: Math.max(needed, current), until: reading.at + 2 * holdSeconds };
  const earlier = (before.held ?? []).filter(
    ({ replicas, until }) => until > reading.at && (replicas > latest.replicas || until > latest.until),
  );
  const held = [...earlier, latest];
  const wanted = Math.min(
    Math.max(...held.map(({ replicas }) => replicas)),
    Math.max(usefulPods(memory.throughput), current),
  );

  const waited = oldestWait(flow, waitingIn(flow));
  const wait = Math.max(waited, waitAhead(flow, podRate, timing, input.startingFor));
  const surge =
    Math.min(wait, 2 * waited) > timing.target ? Math.ceil(1.1 * podsToCover(flow, podRate, timing)) : 0;
  const replicas = Math.max(wanted, wait > timing.target ? current : 0);
  return {
    memory: { ...memory, spare, held },
    sizing: { ...sum, podRate, wait, spare, needed, replicas, surge },
  };
}
