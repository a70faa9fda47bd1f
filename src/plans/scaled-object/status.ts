// A ScaledObject's status, as a pure function of what a run saw.
import { HOLD_REASONS, type Hpa, HPA_HELD } from "../../resources/hpa.js";
import { groupOf, SCALED_OBJECT } from "../../resources/kinds.js";
import { COMPOSITE_METRIC } from "../../resources/names.js";
import type { Condition } from "../../resources/object.js";
import { admittedCondition, formerTargetOf, targetKeyOf } from "../../resources/scale-target.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import {
  ACTIVE,
  ACTIVITY_UNKNOWN,
  checkFailed,
  condition,
  conditionOf,
  COOLING,
  IDLE,
  paused,
  ready,
  SCALING_ACTIVE,
  SCALING_LIMITED,
  withCondition,
  withConditions,
} from "../conditions.js";
import type { Count, Demand } from "../count.js";
import { fullPauseOf, pausesOf } from "../pauses.js";
import { describeShortfall, QUOTA } from "../quota/member.js";
import {
  invalidTriggers,
  nonEmpty,
  triggerErrors,
  triggerStatus,
  triggerSummary,
} from "../trigger-status.js";
import type { Assessment } from "./assessment.js";
import { MAXIMUM, MINIMUM } from "./limits.js";
import type { Reachable } from "./live-hpa.js";
import type { Polled, Target } from "./types.js";

const { kind: KIND } = SCALED_OBJECT;

const fallingBack = ({ failures }: Assessment): Condition =>
  condition(
    "Fallback",
    true,
    "FallbackExists",
    `The fallback applies after repeated failures: ${failures[0]}`,
  );
const NOT_FALLING_BACK = condition("Fallback", false, "NoFallbackFound", "No fallback applies");

export interface Poll {
  assessment: Assessment;
  demand: Demand;
  count: Count;
  cooling: boolean;
  lastActiveAt?: number;
  /** The HPA as it should be. */
  desired?: Hpa;
  /** Such as `wants 6, has 2: quota gpus`. */
  shortfall?: string;
}

const pausedCondition = (object: ScaledObject): Condition =>
  paused(KIND, pausesOf(object, KIND)[0]?.annotation);

/** Every replica reads this condition, and serves the HPA values that keep it from going that way. */
export function withHold(
  status: ScaledObjectStatus,
  hold: Omit<Reachable, "replicas"> | undefined,
): ScaledObjectStatus {
  const { holdsIn, holdsOut } = hold ?? {};
  const way = holdsIn && holdsOut ? "both" : holdsIn ? "in" : "out";
  const message =
    `The HPA lacks a limit that could not be written, so the values that it is served keep it from scaling` +
    `${way === "both" ? "" : ` ${way}`}. That does not hold back cpu and memory triggers`;
  return withCondition(
    status,
    HPA_HELD,
    holdsIn || holdsOut ? condition(HPA_HELD, true, HOLD_REASONS[way], message) : undefined,
  );
}

/** Left out while the range is the object's own. */
function rangeReport({ range: { min, max } }: Count): ScaledObjectStatus["range"] {
  const minBy = min.reason === MINIMUM ? undefined : min.reason?.name;
  const maxBy = max.reason === MAXIMUM ? undefined : max.reason?.name;
  return (minBy ?? maxBy) === undefined ? undefined : { min: min.replicas, max: max.replicas, minBy, maxBy };
}

function limitedCondition({ demand, count: { allowed, range }, shortfall }: Poll): Condition | undefined {
  if (shortfall) return condition(SCALING_LIMITED, true, QUOTA, shortfall);
  if (demand.activity !== "active" || demand.replicas <= range.max.replicas || !allowed.reason)
    return undefined;
  const { code, name } = allowed.reason;
  const message = describeShortfall(
    demand.replicas,
    allowed.replicas,
    code === QUOTA ? name : `limited by ${name}`,
  );
  return condition(SCALING_LIMITED, true, code, message);
}

function hpaCondition(hpa: Hpa | undefined): Condition {
  const { status, reason = "", message = "" } = conditionOf(hpa?.status, SCALING_ACTIVE) ?? {};
  if (status === "True") return condition("HPAActive", true, "HPAActive", "The HPA is scaling the target");
  if (reason === "ScalingDisabled")
    return condition("HPAActive", true, reason, "The HPA rests while the target is at zero");
  if (status === undefined) return condition("HPAActive", undefined, "HPAPending", "The HPA has not run yet");
  return condition("HPAActive", false, reason || "HPAMetricsUnavailable", message);
}

/** After a change of scaleTargetRef, the count in status is another workload's. */
export const originalCountOf = (object: ScaledObject): number | undefined =>
  formerTargetOf(object) ? undefined : object.status?.originalReplicaCount;

export function baseStatus(object: ScaledObject, spec: ScaledObjectSpec, target: Target): ScaledObjectStatus {
  const { apiVersion, kind, plural } = target.kind;
  const [group, version] = [groupOf(apiVersion), apiVersion.replace(/.*\//, "")];
  return {
    ...object.status,
    ...triggerSummary(spec.triggers),
    observedGeneration: object.metadata.generation,
    scaleTargetKind: `${group}/${version}.${kind}`,
    scaleTargetGVKR: { group, version, kind, resource: plural },
    admittedFor: targetKeyOf(object),
    originalReplicaCount: originalCountOf(object) ?? target.replicas,
    // Written for people and for KEDA, and never read back.
    pausedReplicaCount: fullPauseOf(object, KIND)?.replicas,
  };
}

/** Active stays as it was, so that the cooldown after a resume knows where things stood. */
export function pausedStatus(
  object: ScaledObject,
  base: ScaledObjectStatus,
  problem: string | undefined,
  shortfall: string | undefined,
): ScaledObjectStatus {
  const valid = problem === undefined ? ready(KIND) : checkFailed(KIND, problem);
  const noHpa = condition("HPAActive", false, `${KIND}Paused`, "There is no HPA while it is paused");
  // KEDA starts its conditions afresh unless it finds Active among them.
  const active = conditionOf(base, "Active") ?? { type: "Active", status: "Unknown" };
  const updates = [
    valid,
    active,
    NOT_FALLING_BACK,
    pausedCondition(object),
    noHpa,
    admittedCondition(object),
  ];
  const status = {
    ...base,
    health: undefined,
    range: undefined,
    conditions: withConditions(base, ...updates),
  };
  const limited = shortfall ? condition(SCALING_LIMITED, true, QUOTA, shortfall) : undefined;
  return withCondition(status, SCALING_LIMITED, limited);
}

function readyCondition(
  { definition: { triggers }, hpaFailure }: Polled,
  { failures, covered, activity }: Assessment,
): Condition {
  if (hpaFailure !== undefined) return checkFailed(KIND, `the HPA could not be written: ${hpaFailure}`);
  return (
    invalidTriggers(KIND, triggers) ??
    triggerErrors(covered ? [] : failures, activity === "active") ??
    ready(KIND)
  );
}

export function polledStatus(observed: Polled, poll: Poll): ScaledObjectStatus {
  const { object, definition, target, outcomes = [], hpa: existing } = observed;
  const { assessment, lastActiveAt, desired } = poll;
  const base = baseStatus(object, definition.spec, target);
  const hpa = desired ?? existing;
  const activity = { active: ACTIVE, unknown: ACTIVITY_UNKNOWN, idle: poll.cooling ? COOLING : IDLE }[
    assessment.activity
  ];
  const status = {
    ...base,
    ...triggerStatus(outcomes, base),
    conditions: withConditions(
      base,
      readyCondition(observed, assessment),
      activity,
      assessment.fallingBack ? fallingBack(assessment) : NOT_FALLING_BACK,
      pausedCondition(object),
      hpaCondition(existing),
      admittedCondition(object),
    ),
    health: assessment.health,
    lastActiveTime: lastActiveAt === undefined ? base.lastActiveTime : new Date(lastActiveAt).toISOString(),
    hpaName: hpa?.metadata.name,
    resourceMetricNames: nonEmpty(hpa?.spec.metrics?.flatMap(({ resource }) => resource?.name ?? []) ?? []),
    compositeScalerName: definition.formula && COMPOSITE_METRIC,
    range: rangeReport(poll.count),
  };
  return withCondition(status, SCALING_LIMITED, limitedCondition(poll));
}
