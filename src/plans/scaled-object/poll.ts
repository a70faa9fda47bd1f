// One poll of a ScaledObject that is not paused: keep the HPA right, record, and wake or put to sleep.
import { isOn, wakesToDemand } from "../../resources/annotations.js";
import { failuresOf } from "../../resources/fallback.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA_PERIOD_MS } from "../../resources/hpa-formula.js";
import { formerTargetOf } from "../../resources/scale-target.js";
import type { ScaledObjectSpec } from "../../resources/scaled-object.js";
import { conditionOf } from "../conditions.js";
import { type Activity, type Count, decideCount, type Demand, type Limit } from "../count.js";
import type { Time } from "../step.js";
import { followTargetWait, isCountLoweredHere, withTargetWait } from "../target-wait/follow.js";
import { failureMessages } from "../trigger-status.js";
import {
  canSleep,
  cooldownEndsAt,
  isAsleep,
  mayHaveBeenActive,
  startsCooling,
  wasUnwatched,
} from "./activation.js";
import { assess, type Assessment } from "./assessment.js";
import { desiredHpa } from "./desired-hpa.js";
import { hasDrifted, hasOtherTargets, settlementOf } from "./hpa-drift.js";
import { limitsOf } from "./limits.js";
import { type Reachable, reachableWith } from "./live-hpa.js";
import { needsOf, shortfallOf, takesShareAtOnce, withShortfall } from "./quota.js";
import { whyScaled } from "./reasons.js";
import { baseStatus, polledStatus, withHold } from "./status.js";
import {
  type ScaledObjectStep,
  type Scale,
  scaleWrites,
  type Polled,
  type State,
  type Write,
} from "./types.js";

/** An HPA that has not heard of its new range yet may undo a schedule's count, so the next poll comes soon. */
const CONFIRM_MS = 1_000;

/** KEDA counts the HPA's failed queries as well as its own polls, so polls speed up to reach a fallback as soon. */
const failingIntervalMs = ({ pollingInterval }: ScaledObjectSpec): number =>
  1 / (1 / (pollingInterval * 1000) + 1 / HPA_PERIOD_MS);

function followCooldown(
  { activeAt }: State,
  { object, definition: { spec }, target }: Polled,
  activity: Activity,
  now: number,
): { lastActiveAt?: number; cooled: boolean } {
  const { metadata, status } = object;
  const stored = conditionOf(status, "Active");
  const createdAt = Date.parse(metadata.creationTimestamp ?? "");
  const known = [Date.parse(status?.lastActiveTime ?? ""), activeAt ?? NaN].filter(Number.isFinite);
  let lastActiveAt = known.length > 0 ? Math.max(...known) : undefined;
  const { cooldownPeriod, initialCooldownPeriod } = spec;
  const overdueMs = (): number =>
    now - cooldownEndsAt({ cooldownPeriod, initialCooldownPeriod, createdAt, lastActiveAt });
  if (
    mayHaveBeenActive(activity, stored, canSleep(spec, target.replicas)) ||
    (lastActiveAt === undefined && startsCooling(spec, stored, target.replicas)) ||
    // What status knows is of another workload.
    (formerTargetOf(object) && startsCooling(spec, undefined, target.replicas)) ||
    wasUnwatched(stored, overdueMs(), spec.pollingInterval)
  ) {
    lastActiveAt = now;
  }
  return { lastActiveAt, cooled: overdueMs() >= 0 };
}

function hpaWrites({ settledHpa }: State, { hpa: existing, ownedHpas }: Polled, desired: Hpa): Write[] {
  const isRight =
    existing && (!hasDrifted(existing, desired) || settledHpa === settlementOf(desired, existing));
  // After a rename the old one goes last, so that a refused new one leaves the workload with an autoscaler.
  const renamed = ownedHpas.filter(({ metadata }) => metadata.name !== desired.metadata.name);
  return [
    ...(isRight ? [] : [{ action: "applyHpa", desired, existing } as const]),
    ...renamed.map((hpa): Write => ({ action: "deleteHpa", hpa })),
  ];
}

/** A fallback keeps Ready true, so only this Event tells that a trigger has begun to fail, and why. */
function coveredFailureEvents({ object, outcomes = [] }: Polled, { covered }: Assessment): Write[] {
  const { metadata, status } = object;
  const wasEdited = (status?.observedGeneration ?? metadata.generation) !== metadata.generation;
  const news = outcomes.filter(({ trigger }) => wasEdited || failuresOf(status?.health, trigger.index) === 0);
  return failureMessages(covered ? news : []).map((message) => ({
    action: "recordEvent",
    event: { type: "Warning", reason: "KEDAScalerFailed", message },
  }));
}

interface Scaling {
  count: Count;
  limits: Limit[];
  desired?: Hpa;
  reachable?: Reachable;
  ofHpa: Write[];
  ofTarget: Scale[];
}

/** The writes that bring the HPA and the workload to what the demand and the limits call for. */
function scaling(state: State, observed: Polled, demand: Demand, assessment?: Assessment): Scaling {
  const { object, definition, target, outcomes = [], hpa: existing, ownedHpas, hpaFailure } = observed;
  const { spec, triggers } = definition;
  const current = target.replicas;
  const limits = limitsOf({ ...observed, spec, current, fallback: assessment?.fallback });
  const count = decideCount(current, demand, limits);
  const keepsLoweredCount = isCountLoweredHere(state.targetWait, object);
  const isUnusable = triggers.filter(({ invalid }) => invalid).length === spec.triggers.length;
  const wanted = desiredHpa({
    object,
    definition,
    target,
    outcomes,
    existing,
    range: count.hpa,
    keepsLoweredCount,
  });
  const desired = hpaFailure !== undefined || (isUnusable && !existing) ? undefined : wanted;
  const ofHpa = desired ? hpaWrites(state, observed, desired) : [];
  // If a new name was refused, the HPA with the old one still scales the workload.
  const live = ofHpa.some(({ action }) => action === "applyHpa") ? desired : (existing ?? ownedHpas[0]);
  // A workload is not woken without an HPA to take it further.
  const reachable =
    live &&
    reachableWith(live, count, {
      current,
      isUnderQuota: observed.quota !== undefined,
      keepsAnyCount: keepsLoweredCount && demand.setTo !== undefined,
      misreadsValues: live !== wanted && hasOtherTargets(live, wanted),
    });
  const ofTarget =
    reachable && reachable.replicas !== current
      ? scaleWrites(
          target,
          reachable.replicas,
          withShortfall(whyScaled(observed, count, assessment, demand), demand, count),
          count.isIdle && count.replicas < current,
        )
      : [];
  return { count, limits, desired, reachable, ofHpa, ofTarget };
}

/** Applies a schedule's bounds as though every trigger had failed, and asks for the poll itself at once. */
function followEdge(state: State, observed: Polled): ScaledObjectStep {
  const { ofHpa, ofTarget, reachable } = scaling(state, observed, { activity: "unknown", replicas: 0 });
  const status = withHold(baseStatus(observed.object, observed.definition.spec, observed.target), reachable);
  return { state, writes: [...ofHpa, { action: "setStatus", status }, ...ofTarget], nextMs: 0 };
}

export function poll(before: State, observed: Polled, time: Time): ScaledObjectStep {
  const { object, definition, target, outcomes } = observed;
  if (!outcomes) return followEdge(before, observed);
  const { spec } = definition;
  const { replicas } = target;

  const isNewPoll = time.monotonic - (before.countedAt ?? -Infinity) >= failingIntervalMs(spec) / 2;
  const waiting = followTargetWait(before.targetWait, { ...observed, outcomes, current: replicas }, time);
  const state = { ...before, targetWait: waiting?.memory };
  const forced = Boolean(observed.streamedActive || waiting?.isActive) || isOn(object, "force-activation");
  const { health, externalMetricNames } = object.status ?? {};
  const assessment = assess(definition, outcomes, {
    health,
    externalMetricNames,
    replicas,
    forced,
    isNewPoll,
    forBacklog: waiting?.replicas,
    isUncertain: waiting?.isUncertain,
  });
  const { activity, covered, fallingBack } = assessment;
  const { lastActiveAt, cooled } = followCooldown(state, observed, activity, time.now);
  const wakesAtOnce = wakesToDemand(object) && isAsleep(spec, replicas);
  const demand: Demand = {
    activity: activity === "idle" && !cooled ? "cooling" : activity,
    replicas: assessment.demand,
    atOnce: activity === "active" && (wakesAtOnce || (observed.quota && takesShareAtOnce(spec))),
    setTo: waiting?.setTo,
  };
  const { count, limits, desired, reachable, ofHpa, ofTarget } = scaling(state, observed, demand, assessment);
  const cooling = canSleep(spec, replicas) && !cooled;
  const needs = observed.quota && needsOf(observed, demand, limits, count);
  const shortfall = needs && shortfallOf(needs, demand, limits);
  const status = polledStatus(observed, {
    assessment,
    demand,
    count,
    cooling,
    lastActiveAt,
    desired,
    shortfall,
  });
  const usualMs = waiting?.periodMs ?? spec.pollingInterval * 1000;
  const intervalMs = covered && !fallingBack ? failingIntervalMs(spec) : usualMs;
  return {
    state: { ...state, activeAt: lastActiveAt, countedAt: isNewPoll ? time.monotonic : state.countedAt },
    writes: [
      ...ofHpa,
      // Before the scale, so that a crash in between cannot leave a woken workload with no cooldown on record.
      { action: "setStatus", status: withTargetWait(withHold(status, reachable), waiting, count) },
      ...coveredFailureEvents(observed, assessment),
      ...ofTarget,
    ],
    nextMs:
      ofTarget.length > 0 && count.reason?.code.startsWith("Schedule")
        ? Math.min(intervalMs, CONFIRM_MS)
        : intervalMs,
    needs,
    isTimeless: activity === "idle" && !canSleep(spec, replicas) && !waiting,
  };
}
