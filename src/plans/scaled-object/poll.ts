// One poll of a ScaledObject that is not paused: keep the HPA right, record, and wake or put to sleep.
import type { Definition } from "../../catalog/definition.js";
import { isOn, wakesToDemand } from "../../resources/annotations.js";
import { failuresOf } from "../../resources/fallback.js";
import type { Hpa } from "../../resources/hpa.js";
import type { ScaledObjectSpec } from "../../resources/scaled-object.js";
import { conditionOf } from "../conditions.js";
import type { Time } from "../step.js";
import { failureMessages } from "../trigger-status.js";
import { type Activity, canSleep, cooldownEndsAt, mayHaveBeenActive, wasUnwatched } from "./activation.js";
import { assess, type Assessment } from "./assessment.js";
import { type CountInput, planCount } from "./count.js";
import { desiredHpa } from "./desired-hpa.js";
import { hasDrifted, settlementOf } from "./hpa-drift.js";
import { baseStatus, polledStatus } from "./status.js";
import {
  type ScaledObjectStep,
  type Scale,
  type ScaleReason,
  scaleWrites,
  type Seen,
  type State,
  type Target,
  type Write,
} from "./types.js";

export interface Polled extends Seen {
  definition: Definition<ScaledObjectSpec>;
  target: Target;
  spare?: CountInput["spare"];
}

const HPA_PERIOD_MS = 15_000;
/** An HPA that has not heard of its new range yet may undo a schedule's count, so the next poll comes soon. */
const CONFIRM_MS = 1_000;

/** KEDA counts the HPA's failed queries as well as its own polls, so polls speed up to reach a fallback as soon. */
const failingIntervalMs = ({ pollingInterval }: ScaledObjectSpec): number =>
  1 / (1 / (pollingInterval * 1000) + 1 / HPA_PERIOD_MS);

function followCooldown(
  { activeAt }: State,
  { object: { metadata, status }, definition: { spec }, target }: Polled,
  activity: Activity,
  now: number,
): { lastActiveAt?: number; cooled: boolean } {
  const stored = conditionOf(status, "Active");
  const createdAt = Date.parse(metadata.creationTimestamp ?? "");
  const known = [Date.parse(status?.lastActiveTime ?? ""), activeAt ?? NaN].filter(Number.isFinite);
  let lastActiveAt = known.length > 0 ? Math.max(...known) : undefined;
  const { cooldownPeriod, initialCooldownPeriod } = spec;
  const overdueMs = (): number =>
    now - cooldownEndsAt({ cooldownPeriod, initialCooldownPeriod, createdAt, lastActiveAt });
  if (
    mayHaveBeenActive(activity, stored, canSleep(spec, target.replicas)) ||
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

function whyActive(
  { object, definition, outcomes = [], pushed }: Polled,
  { fallingBack }: Assessment,
): ScaleReason {
  if (isOn(object, "force-activation")) return { code: "ForceActivation" };
  if (pushed) return { code: "Pushed" };
  if (definition.formula) return { code: fallingBack ? "Fallback" : "FormulaActive" };
  const metrics = outcomes.flatMap((outcome) => outcome.metrics ?? []).filter(({ active }) => active);
  if (metrics.length > 0) return { code: "TriggerActive", metrics: metrics.map(({ name }) => name) };
  return { code: fallingBack ? "Fallback" : "BelowMinimum" };
}

/** The writes that bring the HPA and the workload to what `observed` calls for. */
function scaling(
  state: State,
  seen: Polled,
  observed: Pick<CountInput, "activity" | "cooled" | "demand">,
  activeReason?: ScaleReason,
): { desired?: Hpa; ofHpa: Write[]; ofTarget: Scale[] } {
  const { object, definition, target, schedule, outcomes = [], hpa: existing, hpaFailure } = seen;
  const { spec, triggers } = definition;
  const count = planCount({
    minReplicaCount: spec.minReplicaCount,
    maxReplicaCount: spec.maxReplicaCount,
    idleReplicaCount: spec.idleReplicaCount,
    replicas: target.replicas,
    scaleInPaused: isOn(object, "paused-scale-in"),
    scaleOutPaused: isOn(object, "paused-scale-out"),
    schedule,
    spare: seen.spare,
    ...observed,
  });
  const reason: ScaleReason =
    count.by === "activity"
      ? (activeReason ?? { code: count.replicas < target.replicas ? "CooldownEnded" : "BelowMinimum" })
      : { code: count.by, windows: schedule?.windows ?? [] };
  const isUnusable = triggers.filter(({ invalid }) => invalid).length === spec.triggers.length;
  const desired =
    hpaFailure !== undefined || (isUnusable && !existing)
      ? undefined
      : desiredHpa({ object, definition, target, outcomes, existing, range: count.hpa });
  return {
    desired,
    ofHpa: desired ? hpaWrites(state, seen, desired) : [],
    // A workload is not woken without an HPA to take it further.
    ofTarget: (desired ?? existing) ? scaleWrites(target, count.replicas, reason) : [],
  };
}

/** Applies a schedule's bounds as though every trigger had failed, and asks for the poll itself at once. */
function followEdge(state: State, seen: Polled): ScaledObjectStep {
  const { ofHpa, ofTarget } = scaling(state, seen, { activity: "unknown", cooled: false });
  const status = baseStatus(seen.object, seen.definition.spec, seen.target);
  return { state, writes: [...ofHpa, { action: "setStatus", status }, ...ofTarget], nextMs: 0 };
}

export function poll(state: State, seen: Polled, time: Time): ScaledObjectStep {
  const { object, definition, target, outcomes, hpa: existing, hpaFailure } = seen;
  if (!outcomes) return followEdge(state, seen);
  const { spec } = definition;
  const { replicas } = target;

  const isNewPoll = time.monotonic - (state.countedAt ?? -Infinity) >= failingIntervalMs(spec) / 2;
  const forced = Boolean(seen.pushed) || isOn(object, "force-activation");
  const { health, externalMetricNames } = object.status ?? {};
  const assessment = assess(definition, outcomes, {
    health,
    externalMetricNames,
    replicas,
    forced,
    isNewPoll,
  });
  const { activity, covered, fallingBack } = assessment;
  const { lastActiveAt, cooled } = followCooldown(state, seen, activity, time.now);
  const { desired, ofHpa, ofTarget } = scaling(
    state,
    seen,
    { activity, cooled, demand: wakesToDemand(object) ? assessment.demand : undefined },
    activity === "active" ? whyActive(seen, assessment) : undefined,
  );
  const status = polledStatus(object, definition, baseStatus(object, spec, target), {
    outcomes,
    assessment,
    cooling: canSleep(spec, replicas) && !cooled,
    lastActiveAt,
    desired,
    existing,
    hpaFailure,
  });
  const intervalMs = covered && !fallingBack ? failingIntervalMs(spec) : spec.pollingInterval * 1000;
  return {
    state: { ...state, activeAt: lastActiveAt, countedAt: isNewPoll ? time.monotonic : state.countedAt },
    writes: [
      ...ofHpa,
      // Before the scale, so that a crash in between cannot leave a woken workload with no cooldown on record.
      { action: "setStatus", status },
      ...coveredFailureEvents(seen, assessment),
      ...ofTarget,
    ],
    nextMs: ofTarget.some(({ reason }) => "windows" in reason)
      ? Math.min(intervalMs, CONFIRM_MS)
      : intervalMs,
    isTimeless: activity === "idle" && !canSleep(spec, replicas),
  };
}
