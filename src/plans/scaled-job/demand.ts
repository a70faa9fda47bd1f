// How many Jobs to start: KEDA's arithmetic, with its working shown.
import type { TriggerMetric } from "../../readings/outcome.js";
import { SCALED_JOB } from "../../resources/kinds.js";
import { ownBoundsOf } from "../../resources/own-bounds.js";
import {
  runningShareOf,
  type ScaledJobSpec,
  type ScalingStrategy as Strategy,
  strategyOf,
} from "../../resources/scaled-job.js";
import { describeLimits, describeWindows, type ScheduleEffect } from "../../resources/schedule-effect.js";
import { applyLimits } from "../count.js";
import { describeShortfall, quotaLimit, type Share } from "../quota/member.js";
import { scheduleCeiling, scheduleFloor, schedulePause } from "../schedule-limits.js";

export type Scaling = Pick<ScaledJobSpec, "minReplicaCount" | "maxReplicaCount" | "scalingStrategy">;

type Metric = Omit<TriggerMetric, "name">;

export interface Load {
  /** From the triggers that could be read. */
  metrics: readonly Metric[];
  someFailed: boolean;
  /** Unfinished Jobs, pending ones included. */
  running: number;
  /** `undefined` while pods cannot be seen. */
  pending: number | undefined;
  schedule?: ScheduleEffect;
  quota?: Share;
}

export interface Demand {
  create: number;
  /** One line per step. */
  working: string[];
  /** Such as `wants 6, has 2: quota gpus`. */
  shortfall?: string;
}

interface Need {
  queue: number;
  jobs: number;
}

export const countsPending = ({ scalingStrategy }: Scaling): boolean =>
  scalingStrategy?.strategy === "accurate" || scalingStrategy?.strategy === "eager";

/** 0.07 / 0.01 is a hair over 7 in binary, and must not round up to 8. */
const ceil = (value: number): number => Math.ceil(Number(value.toPrecision(15)));

/** `max` and `min` compare Jobs and not raw values, which may be in different units. */
function combine(needs: readonly Need[], how: string, cap: number): Need {
  const sorted = needs
    .toSorted((a, b) => a.jobs - b.jobs)
    .map(({ queue, jobs }) => ({ queue, jobs: Math.min(jobs, cap) }));
  if (how === "max" || how === "min") return sorted.at(how === "max" ? -1 : 0) as Need;
  const divisor = how === "avg" ? needs.length : 1;
  const total = (field: keyof Need): number => sorted.reduce((sum, need) => sum + need[field], 0) / divisor;
  return { queue: total("queue"), jobs: total("jobs") };
}

interface Terms {
  wanted: number;
  queue: number;
  cap: number;
  running: number;
  pending: number;
}

function byStrategy(
  scalingStrategy: Strategy,
  { wanted, queue, cap, running, pending }: Terms,
): [number, string] {
  const { strategy, customScalingQueueLengthDeduction: deduction = 0 } = scalingStrategy;
  const share = runningShareOf(scalingStrategy);
  if (strategy === "eager") {
    return [
      Math.min(cap - running - pending, wanted),
      `eager: min(${cap} allowed - ${running} running - ${pending} pending, ${wanted} wanted)`,
    ];
  }
  if (strategy === "accurate") {
    return wanted + running - pending > cap
      ? [
          Math.min(cap - running, queue),
          `accurate: min(${cap} allowed - ${running} running, ${queue} queued)`,
        ]
      : [
          Math.min(wanted - pending, queue),
          `accurate: min(${wanted} wanted - ${pending} pending, ${queue} queued)`,
        ];
  }
  if (strategy === "custom" && share !== undefined) {
    return [
      Math.min(wanted - deduction - Math.trunc(running * share), cap, queue),
      `custom: min(${wanted} wanted - ${deduction} - ${running} running x ${share}, ${cap} allowed, ${queue} queued)`,
    ];
  }
  return [
    Math.min(wanted - running, queue),
    `default: min(${wanted} wanted - ${running} running, ${queue} queued)`,
  ];
}

const omitsWork = ({ workInProgress }: Metric): boolean => workInProgress === "omitted";

/**
 * `default` subtracts the running Jobs. If a trigger already leaves their items out, that counts them twice. So with
 * no strategy, such triggers are counted as under `accurate`. Beside other triggers, those Jobs are added back.
 */
function countingOf(
  { scalingStrategy = {} }: Scaling,
  active: readonly Metric[],
  pending: number | undefined,
): Pick<Strategy, "strategy"> & { addsAtWork?: boolean } {
  const strategy = strategyOf(scalingStrategy);
  // While the pods cannot be seen, `default` starts no more than is surely needed.
  if (strategy || pending === undefined) return { strategy };
  return active.every(omitsWork) ? { strategy: "accurate" } : { addsAtWork: active.some(omitsWork) };
}

/** How many of the Jobs at work a value lacks. Whose items they hold is unknown, so it is the fewest possible. */
function lackedBy(metric: Metric, active: readonly Metric[], how: string, atWork: number): number {
  const beyond = (others: readonly Metric[]): number =>
    Math.max(atWork - others.reduce((sum, { value, target = 1 }) => sum + value / target, 0), 0);
  if (how === "sum")
    return metric === active.find(omitsWork) ? beyond(active.filter((each) => !omitsWork(each))) : 0;
  if (omitsWork(metric)) return atWork;
  return how === "avg" ? beyond([metric]) : 0;
}

const maximumOf = (spec: Scaling): number => ownBoundsOf(SCALED_JOB.kind, { spec }).max;

function ownDemand(scaling: Scaling, { metrics, someFailed, running, pending }: Load): Demand {
  const max = maximumOf(scaling);
  const min = Math.min(scaling.minReplicaCount ?? 0, max);
  const cap = max - min;
  const how = scaling.scalingStrategy?.multipleScalersCalculation || "max";
  const none = (why: string): Demand => ({ create: 0, working: [why] });

  if (running < min)
    return { create: min - running, working: [`${min} minimum - ${running} running = ${min - running}`] };
  if (pending === undefined && countsPending(scaling))
    return none("the pods cannot be seen, so the pending count is unknown");
  // The triggers that are left give a safe lower bound for a maximum or a sum, but not for these.
  if (someFailed && (how === "min" || how === "avg"))
    return none(`a trigger is failing, so the ${how} is unknown`);
  const active = metrics.filter((metric) => metric.active);
  if (active.length === 0) return none("no trigger is active");

  const { strategy, addsAtWork } = countingOf(scaling, active, pending);
  const atWork = Math.max(running - min - (pending ?? 0), 0);
  const added = (metric: Metric): number => (addsAtWork ? lackedBy(metric, active, how, atWork) : 0);
  const isAddedToRunning = addsAtWork || strategy === "accurate" || strategy === "eager";
  // A value with `surelyWaiting` includes items that running Jobs hold, and those must not get Jobs again.
  const itemsOf = ({ value, target = 1, surelyWaiting }: Metric): number =>
    isAddedToRunning && surelyWaiting !== undefined
      ? Math.max(value - atWork * target, surelyWaiting)
      : value;
  const needs = active.map((metric) => ({
    queue: itemsOf(metric),
    jobs: itemsOf(metric) / (metric.target ?? 1) + added(metric),
  }));
  const need = combine(needs, how, cap);
  const terms = {
    wanted: ceil(Math.min(need.jobs, cap)),
    queue: ceil(need.queue),
    cap,
    running: running - min,
    pending: pending ?? 0,
  };
  const [count, formula] = byStrategy({ ...scaling.scalingStrategy, strategy }, terms);
  const create = Math.max(Math.min(count, max - running), 0);
  const quotients = active
    .map((metric) => {
      const taken = metric.value - itemsOf(metric);
      const items = taken > 0 ? `(${metric.value} - ${taken} taken)` : metric.value;
      return `${items} / ${metric.target} per Job${added(metric) ? ` + ${Number(added(metric).toFixed(3))} at work` : ""}`;
    })
    .join(", ");
  return {
    create,
    working: [
      `${active.length > 1 ? `${how}(${quotients})` : quotients} = ${terms.wanted} wanted, of ${cap} allowed`,
      `${formula} = ${count}`,
      ...(create < count ? [`${max} maximum - ${running} running leaves room for ${create}`] : []),
    ],
  };
}

/** Limits are on the Jobs that run. They hold back or add new ones, and never delete one. */
export function demandFor(scaling: Scaling, load: Load): Demand {
  const { create, working } = ownDemand(scaling, load);
  const { schedule, quota, running } = load;
  const scheduled = applyLimits(running + create, [
    ...scheduleFloor(schedule),
    { max: maximumOf(scaling), reason: { code: "AboveMaximum", name: "the maximum" } },
    ...scheduleCeiling(schedule),
    ...schedulePause(schedule, running),
  ]);
  const wants = Math.max(scheduled.replicas, running);
  if (schedule?.windows.length)
    working.push(
      `${describeLimits(schedule)} by ${describeWindows(schedule)}, with ${running} running = ${wants - running}`,
    );
  const { replicas, reason } = applyLimits(wants, quotaLimit(quota, running));
  const shortfall = reason && describeShortfall(wants, replicas, reason.name);
  return { create: replicas - running, working: shortfall ? [...working, shortfall] : working, shortfall };
}
