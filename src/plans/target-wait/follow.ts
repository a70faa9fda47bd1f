// A target wait's part in one poll of a ScaledObject: the count that it asks for, and what it adds to status.
import type { Series } from "../../readings/reading.js";
import { HPA_DOWNSCALE_WINDOW_SECONDS } from "../../resources/hpa-formula.js";
import type { Condition } from "../../resources/object.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import {
  backlogIndexOf,
  type Figures,
  figuresIn,
  hasTargetWait,
  SIZING_CONDITION,
  sizingCondition,
  sizingOf,
  TARGET_WAIT_CONDITION,
  type TargetWait,
  targetWaitOf,
} from "../../resources/target-wait.js";
import { conditionOf, withConditions } from "../conditions.js";
import type { Count } from "../count.js";
import { canSleep } from "../scaled-object/activation.js";
import type { Time } from "../step.js";
import { backlogOf } from "./backlog.js";
import { canSetCount } from "./can-set-count.js";
import type { WaitInput } from "./input.js";
import { isSaturated } from "./pod-rate.js";
import { notSized, type Report, targetWaitCondition } from "./report.js";
import { isStuck } from "./rule.js";
import { size, type SizingMemory } from "./sizing.js";

export interface WaitMemory extends SizingMemory, Pick<Figures, "start" | "surge" | "earlierSurge" | "day"> {
  /** Changes when the backlog or the counter may be another one. */
  source?: string;
  /** When the queue last showed work, by the monotonic clock. */
  workedAt?: number;
  /** Since when every reading has shown an empty queue, by the same clock. */
  emptySince?: number;
  /** Since when the workload has lacked pods with none starting, by the same clock. */
  missingSince?: number;
  /** The controller sets the count in both directions, and the HPA must keep it. */
  lowersCount?: boolean;
}

export interface Waiting {
  memory?: WaitMemory;
  periodMs?: number;
  /** In place of what the backlog's threshold asks for. */
  replicas?: number;
  /** The count to set now, unless that is left to the HPA. */
  setTo?: number;
  /** Items are flowing, even if none waits at this moment. */
  isActive?: boolean;
  /** The backlog or the counter was not read in full, so there may be work that it does not show. */
  isUncertain?: boolean;
  /** Finished once the limits have been applied. */
  report: Report | Condition;
  figures?: Condition;
}

/** Until a pod has shown it. */
const ASSUMED_START_SECONDS = 30;
/** By then a threshold would have let all pods but the minimum go. */
const DRAINED_AFTER_MS = HPA_DOWNSCALE_WINDOW_SECONDS * 1000;
const DAY_MS = 86_400_000;

/** In seconds. */
export function readingPeriodOf(
  object: ScaledObject,
  spec: ScaledObjectSpec,
  { seconds }: TargetWait,
): number {
  const isWritten = (object.spec as Partial<ScaledObjectSpec>).pollingInterval !== undefined;
  return isWritten ? spec.pollingInterval : Math.ceil(Math.min(Math.max(seconds / 20, 5), seconds / 4, 30));
}

/** What a new leader knows. */
function recall(stored: Figures | undefined): WaitMemory {
  if (!stored) return {};
  const { podRate, start, spare, surge, earlierSurge, day, usefulPods: pods, throughput: rate } = stored;
  const throughput = pods && rate ? { pods, rate, failures: 2 } : undefined;
  return { podRate, start, spare, surge, earlierSurge, day, throughput };
}

/** Keeps today's and yesterday's largest surge among those that made items late. */
function withSurge(memory: WaitMemory, missed: number, now: number): WaitMemory {
  const day = Math.floor(now / DAY_MS);
  const days = day - (memory.day ?? day);
  const earlierSurge = [memory.earlierSurge, memory.surge][days];
  const surge = Math.max((days === 0 && memory.surge) || 0, missed) || undefined;
  return { ...memory, surge, earlierSurge, day: (surge ?? earlierSurge) ? day : undefined };
}

/** A partition has one consumer at most. */
function forPartitions(replicas: number, consumers: Series["consumers"]): number {
  if (!consumers) return replicas;
  const { most, divides = 0 } = consumers;
  let count = Math.max(Math.min(replicas, most), 1);
  while (count < most && divides % count !== 0) count++;
  return count;
}

export function followTargetWait(
  before: WaitMemory | undefined,
  input: WaitInput,
  time: Time,
): Waiting | undefined {
  const { object, definition, current, workers: { pods, completed: counter, completedAt } = {} } = input;
  if (!hasTargetWait(object)) return undefined;
  const { spec } = definition;
  const wait = targetWaitOf(object);
  if (!wait || backlogIndexOf(spec.triggers) < 0) return { report: notSized.invalid(object) };

  const period = readingPeriodOf(object, spec, wait);
  const periodMs = period * 1000;
  const stored = figuresIn(object.status);
  const known = before ?? recall(stored);
  const lowersCount = canSetCount(input);
  const queue = backlogOf(input);
  if (!queue) {
    const figures = stored && sizingCondition(stored);
    const memory = { ...known, lowersCount: stored && lowersCount };
    return { memory, periodMs, report: notSized.unread, figures };
  }

  const counterError = typeof counter === "object" ? counter.error : undefined;
  const completed =
    queue.isLowerBound || typeof counter === "object" ? undefined : (counter ?? queue.completed);
  const hasCounter = wait.completed !== undefined || queue.completed !== undefined;
  const podRate = hasCounter ? (known.podRate ?? wait.podRate) : (wait.podRate ?? known.podRate);
  const source = `${object.metadata.generation} ${wait.completed}`;
  const flow = source === known.source ? known.flow : undefined;
  const start = pods?.startSeconds ?? known.start;
  const timing = { target: wait.seconds, start: start ?? ASSUMED_START_SECONDS, period };
  const readyPods = pods?.ready ?? current;
  const startingFor = pods?.starting.map((createdAt) => Math.max(time.now - createdAt, 0) / 1000) ?? [];
  const missing = startingFor.length > 0 ? 0 : current - readyPods;
  const missingSince = missing > 0 ? (known.missingSince ?? time.monotonic) : undefined;
  // With no counter, some pods are taken to be at work behind an empty queue, and that alone could keep them for ever.
  const emptySince = queue.backlog > 0 ? undefined : (known.emptySince ?? time.monotonic);
  const isDrained = time.monotonic - (emptySince ?? Infinity) > DRAINED_AFTER_MS;
  const workInProgress = isDrained ? "included" : queue.workInProgress;
  const reading = { ...queue, workInProgress, completed, completedAt, readyPods };
  // Only a counter could show that more pods help again.
  const throughput = hasCounter ? known.throughput : undefined;
  const sized = size({ ...known, podRate, flow, throughput }, { reading, timing, current, startingFor });
  const { sizing } = sized;

  // A queue that is served on time is often empty. Following each reading would write status every few seconds.
  // A first reading of the counter, as after a restart, cannot show that it has stopped.
  const hasFinished = flow
    ? current > 0 && (completed ?? NaN) - (flow.last.completed ?? NaN) > queue.activation
    : completed !== undefined &&
      canSleep(spec, current) &&
      conditionOf(object.status, "Active")?.status === "True";
  const workedAt = queue.isActive || hasFinished ? time.monotonic : known.workedAt;
  const isActive = time.monotonic - (workedAt ?? -Infinity) <= Math.min(30, spec.cooldownPeriod / 2) * 1000;
  const learned = {
    ...known,
    ...sized.memory,
    source,
    start,
    workedAt,
    emptySince,
    missingSince,
    lowersCount: sizing && lowersCount,
  };
  if (!sizing) {
    const report = hasCounter ? notSized.learning(counterError) : notSized.noPodRate;
    return { memory: learned, periodMs, isActive, report };
  }

  const memory = withSurge(learned, sizing.surge, time.now);
  const isUncertain = queue.isLowerBound || counterError !== undefined;
  const wanted = Math.max(sizing.replicas, isUncertain ? current : 0, 1);
  const replicas = forPartitions(wanted, queue.consumers);
  const { surge, earlierSurge, day } = memory;
  const saturated = isSaturated(memory.throughput) ? memory.throughput : undefined;
  const figures: Figures = {
    ...{ podRate: sizing.podRate, start, arrivalRate: sizing.arrivalRate, wait: sizing.wait },
    replicas: lowersCount ? undefined : replicas,
    spare: sizing.spare >= 1 ? sizing.spare : undefined,
    ...{ usefulPods: saturated?.pods, throughput: saturated?.rate, surge, earlierSurge, day },
  };
  const obeysScaleUp = spec.advanced?.horizontalPodAutoscalerConfig?.behavior?.scaleUp !== undefined;
  return {
    ...{ memory, periodMs, isActive, isUncertain, replicas },
    setTo: lowersCount ? replicas : obeysScaleUp ? undefined : Math.max(replicas, current),
    figures: sizingCondition(figures),
    report: {
      ...{ sizing, timing, figures, replicas, startingFor, counterError },
      missing: isStuck((time.monotonic - (missingSince ?? Infinity)) / 1000, timing) ? missing : 0,
      consumers: replicas < wanted ? replicas : undefined,
    },
  };
}

/** Whether the HPA must keep a count that is lowered under it. Before a leader's first poll, status tells. */
export function isCountLoweredHere(memory: WaitMemory | undefined, object: ScaledObject): boolean {
  if (memory) return Boolean(memory.lowersCount);
  const stored = sizingOf(object);
  return stored !== undefined && stored.replicas === undefined;
}

/** For an object that is paused or refused, whose queue is not read. What was learned stays. */
export const withUnknownWait = (status: ScaledObjectStatus): ScaledObjectStatus =>
  conditionOf(status, TARGET_WAIT_CONDITION)
    ? { ...status, conditions: withConditions(status, notSized.unpolled) }
    : status;

/** Without a target wait, it takes its conditions away. */
export function withTargetWait(
  status: ScaledObjectStatus,
  waiting: Waiting | undefined,
  count: Count,
): ScaledObjectStatus {
  const { report, figures } = waiting ?? {};
  const own = [report && "sizing" in report ? targetWaitCondition(report, count) : report, figures];
  const conditions = withConditions(status, ...own.filter((each) => each !== undefined)).filter(
    (each) => own.includes(each) || (each.type !== TARGET_WAIT_CONDITION && each.type !== SIZING_CONDITION),
  );
  return { ...status, conditions };
}
