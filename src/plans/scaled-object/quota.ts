// What a ScaledObject asks of its quotas.
import type { Hpa } from "../../resources/hpa.js";
import { formulaOf, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import { isResourceTrigger } from "../../resources/trigger.js";
import { conditionOf, SCALING_LIMITED } from "../conditions.js";
import { applyLimits, type Count, decideCount, type Demand, type Limit } from "../count.js";
import { describeShortfall, type Needs, QUOTA } from "../quota/member.js";
import type { Polled, Scale } from "./types.js";

/** The most replicas that it could have before the next poll: its HPA's maximum, unless the workload is at zero. */
export const reachOf = (replicas: number, maxReplicas = 0): number =>
  replicas && Math.max(replicas, maxReplicas);

export const wantsMore = (hpa: Hpa | undefined): boolean =>
  conditionOf(hpa?.status, SCALING_LIMITED)?.reason === "TooManyReplicas";

const hasValueTarget = (spec: ScaledObjectSpec): boolean =>
  (formulaOf(spec) ? [spec.advanced?.scalingModifiers] : spec.triggers).some(
    (metric) => metric?.metricType === "Value",
  );

/**
 * Other members have shrunk to make room, so it grows to its share in one step. A `Value` target
 * is left to the HPA, since it multiplies the ready pods.
 */
export const takesShareAtOnce = (spec: ScaledObjectSpec): boolean =>
  !spec.advanced?.horizontalPodAutoscalerConfig?.behavior?.scaleUp && !hasValueTarget(spec);

/** `count` is what `limits` make of the demand. */
export function needsOf(
  { definition: { spec }, target, hpa, outcomes = [] }: Polled,
  demand: Demand,
  limits: readonly Limit[],
  count: Count,
): Needs {
  const has = target.replicas;
  const others = limits.filter(({ reason }) => reason.code !== QUOTA);
  const cannotBeRead = outcomes.some(({ error }) => error);
  // Only the HPA knows what cpu and memory need, and it says no more than that its maximum is too low.
  const ofResources = spec.triggers.some(isResourceTrigger) ? has * (wantsMore(hpa) ? 2 : 1) : 0;
  const atLeast = cannotBeRead || outcomes.some(({ reading }) => reading?.lowerBound) ? has : 0;
  // A `Value` target multiplies the current count, so following it down would shrink the share again at each poll.
  const ofValue = hasValueTarget(spec) ? has : 0;
  const replicas = Math.max(demand.replicas, ofResources, ofValue, atLeast);
  const free = decideCount(has, { ...demand, replicas }, others);

  const isPin = ({ kind, reason }: Limit): boolean => kind === "hold" || reason.code === "BusyPods";
  const pinned = cannotBeRead ? has : Math.min(applyLimits(0, others.filter(isPin)).replicas, has);
  // A cron trigger is work like any other.
  const floors = others
    .filter(({ kind }) => !kind || (kind === "idle" && free.isIdle))
    .filter((limit) => !isPin(limit) && limit.reason.code !== "CronFloor");
  const wants = free.allowed.replicas;
  return {
    has,
    holds: reachOf(count.replicas, count.hpa.maxReplicas),
    pinned,
    minimum: Math.min(wants, applyLimits(0, floors).replicas),
    wants,
    hasWork: demand.activity === "active" || demand.activity === "unknown",
  };
}

/** What a share keeps from it, whether that is for work, for cpu or for a minimum. */
export function shortfallOf({ wants }: Needs, demand: Demand, limits: readonly Limit[]): string | undefined {
  const { replicas, reason } = applyLimits(
    wants,
    limits.filter(({ kind }) => kind !== "idle" && kind !== "served"),
  );
  return reason?.code === QUOTA && replicas < wants
    ? describeShortfall(Math.max(wants, demand.replicas), replicas, reason.name)
    : undefined;
}

export function withShortfall(
  why: Scale["reason"],
  demand: Demand,
  { allowed: { reason }, replicas }: Count,
): Scale["reason"] {
  if (reason?.code !== QUOTA || demand.replicas <= replicas) return why;
  const shortfall = describeShortfall(demand.replicas, replicas, reason.name);
  return { ...why, message: why.code === QUOTA ? shortfall : `${why.message}; ${shortfall}` };
}
