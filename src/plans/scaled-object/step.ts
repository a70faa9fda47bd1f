// The life of a ScaledObject as a pure step: it is refused, paused or polled, and in the end finalized.
import { describeProblem } from "../../../scalers/contract/problem.js";
import type { Definition } from "../../catalog/definition.js";
import { whileAsleep } from "../../readings/outcome.js";
import { annotationProblem, busyPodsMetric } from "../../resources/annotations.js";
import { HOLD_REASONS, HPA_HELD } from "../../resources/hpa.js";
import { SCALED_OBJECT } from "../../resources/kinds.js";
import { KEDA_FINALIZER } from "../../resources/names.js";
import type { Condition } from "../../resources/object.js";
import { type ScaledObject, type ScaledObjectSpec, scaledObjects } from "../../resources/scaled-object.js";
import { checkFailed, conditionOf, refusedStatus, withCondition } from "../conditions.js";
import { applyLimits } from "../count.js";
import { fullPauseOf } from "../pauses.js";
import { describeShortfall, keeping, quotaLimit, withQuota } from "../quota/member.js";
import { withSchedule } from "../schedule-status.js";
import type { Time } from "../step.js";
import { withUnknownWait } from "../target-wait/follow.js";
import { isAsleep } from "./activation.js";
import { BUSY_PODS_CONDITION, mayHaveMarks, planSparing, type Sparing } from "./busy-pods.js";
import { onlyRaises } from "./hpa-drift.js";
import { pauseLimits } from "./limits.js";
import { poll } from "./poll.js";
import { baseStatus, originalCountOf, pausedStatus, withHold } from "./status.js";
import {
  type ScaledObjectStep,
  scaleWrites,
  type Observed,
  type State,
  type Target,
  type Write,
} from "./types.js";

/** Nothing announces that a missing target has appeared, or that a rival has gone. */
const RECHECK_MS = 5_000;
/** The HPA controller works from a cache, and acts on a deleted HPA until it hears of the deletion. */
const HPA_FADES_MS = 500;

const RESTORED = { code: "Restored", message: "restored to the original count on deletion" };

/** What the object itself asks for. A phase with a `spec` needs the target to be looked up. */
export type Phase =
  | { name: "invalid"; problem: string; spec?: undefined }
  | { name: "paused"; spec: ScaledObjectSpec; problem?: string }
  | { name: "polled"; spec: ScaledObjectSpec; definition: Definition<ScaledObjectSpec> }
  | { name: "deleted"; spec?: ScaledObjectSpec };

/** Without the rules across fields, which a pause or a deletion need not pass. */
const specOf = ({ spec }: ScaledObject): ScaledObjectSpec | undefined =>
  scaledObjects.spec.safeParse(spec).data;

const hasFinalizer = ({ metadata }: ScaledObject): boolean =>
  metadata.finalizers?.includes(KEDA_FINALIZER) ?? false;

const restores = (spec: ScaledObjectSpec | undefined): boolean =>
  Boolean(spec?.advanced?.restoreToOriginalReplicaCount);

const needsFinalizer = (object: ScaledObject, spec: ScaledObjectSpec): boolean =>
  restores(spec) || mayHaveMarks(object);

export function phaseOf({ object, definition }: Pick<Observed, "object" | "definition">): Phase {
  if (object.metadata.deletionTimestamp) {
    const spec = hasFinalizer(object) ? specOf(object) : undefined;
    return { name: "deleted", spec: spec && needsFinalizer(object, spec) ? spec : undefined };
  }
  const badAnnotation = annotationProblem(object);
  const isPaused = fullPauseOf(object, SCALED_OBJECT.kind) !== undefined;
  const wrong = (problem: string): Phase => {
    // A pause is an emergency brake, so it works as long as the target can be made out.
    const spec = isPaused ? specOf(object) : undefined;
    return spec ? { name: "paused", spec, problem } : { name: "invalid", problem };
  };
  if (badAnnotation) return wrong(describeProblem(badAnnotation));
  if (definition.problem !== undefined) return wrong(definition.problem);
  const { spec } = definition;
  return isPaused ? { name: "paused", spec } : { name: "polled", spec, definition };
}

/** Deletes the HPAs, and makes the writes of `then` once they can no longer undo a write to the target. */
function withoutHpas(
  state: State,
  hpas: Observed["ownedHpas"],
  { monotonic }: Time,
  then: Omit<ScaledObjectStep, "state">,
): ScaledObjectStep {
  if (hpas.length > 0) {
    const byName = new Map(hpas.map((hpa) => [hpa.metadata.name, hpa]));
    const writes = [...byName.values()].map((hpa): Write => ({ action: "deleteHpa", hpa }));
    return { state: { ...state, hpaGoneAt: Infinity }, writes, nextMs: 2 * HPA_FADES_MS };
  }
  const hpaGoneAt = Math.min(state.hpaGoneAt ?? -Infinity, monotonic);
  const isFading = monotonic - hpaGoneAt < HPA_FADES_MS;
  return { state: { ...state, hpaGoneAt }, ...(isFading ? { writes: [], nextMs: HPA_FADES_MS } : then) };
}

/** The count is held on every poll and not set once, or a restart would be the thing that sets it again. */
function pause(
  state: State,
  observed: Observed,
  { spec, problem: ownProblem }: Phase & { name: "paused" },
  target: Target,
  time: Time,
): ScaledObjectStep {
  const { object, hpa, ownedHpas, hpaFailure, quota } = observed;
  const nextMs = spec.pollingInterval * 1000;
  const isHeld = hpaFailure !== undefined;
  const problem = isHeld ? `the HPA could not be deleted: ${hpaFailure}` : ownProblem;
  const current = target.replicas;
  const wanted = applyLimits(current, pauseLimits({ object, spec, current }));
  const wants = isHeld ? current : wanted.replicas;
  // Under a quota, more replicas are a minimum like any other, and wait until the others have made room.
  const { replicas, reason: short } = applyLimits(wants, quotaLimit(quota, current));
  const minimum = fullPauseOf(object, SCALED_OBJECT.kind)?.replicas === undefined ? 0 : wants;
  const needs = quota && { ...keeping(current), pinned: Math.min(current, wants), minimum, wants };
  const shortfall = short && describeShortfall(wants, replicas, short.name);
  const status = pausedStatus(object, baseStatus(object, spec, target), problem, shortfall);
  const setStatus: Write = {
    action: "setStatus",
    status: withHold(withUnknownWait(status), { holdsIn: isHeld, holdsOut: isHeld }),
  };
  if (isHeld) return { state, writes: [setStatus], nextMs, needs };

  const { reason } = wanted;
  const writes = reason
    ? scaleWrites(target, replicas, { code: reason.code, message: `set by ${reason.name}` })
    : [];
  const step = withoutHpas(state, hpa ? [...ownedHpas, hpa] : ownedHpas, time, { writes, nextMs });
  // A deletion that keeps failing must not lift the hold each time that it is tried.
  const wasHeld = conditionOf(object.status, HPA_HELD) !== undefined;
  return { ...step, needs, writes: wasHeld ? [...step.writes, setStatus] : [setStatus, ...step.writes] };
}

const markWrites = ({ marks = [] }: Partial<Sparing> = {}): Write[] =>
  marks.length > 0 ? [{ action: "markPods", marks }] : [];

/**
 * The marks come before any write that could let the workload scale in. A higher minimum comes before them, so that
 * the HPA already stops at the busy pods when one of them gets its mark.
 */
function withMarks(writes: Write[], sparing: Sparing | undefined): Write[] {
  const [first] = writes;
  const isRaise = first?.action === "applyHpa" && first.existing && onlyRaises(first.existing, first.desired);
  return writes.toSpliced(isRaise ? 1 : 0, 0, ...markWrites(sparing));
}

/** Without a `target` it only lets go: what cannot work must not block a namespace's deletion. */
function finalize(
  state: State,
  observed: Observed,
  spec: ScaledObjectSpec | undefined,
  time: Time,
): ScaledObjectStep {
  const { object, target, ownedHpas, busyPods } = observed;
  if (!hasFinalizer(object)) return { state, writes: [], nextMs: undefined };
  const letGo: Write[] = [
    ...markWrites(busyPods && planSparing(undefined, busyPods)),
    { action: "setFinalizer", wanted: false },
  ];
  const original = originalCountOf(object);
  if (!target || !restores(spec) || original === undefined)
    return { state, writes: letGo, nextMs: undefined };
  const writes = [...scaleWrites(target, original, RESTORED), ...letGo];
  return withoutHpas(state, ownedHpas, time, { writes, nextMs: undefined });
}

/** What a deletion will have to undo is on record before anything changes. */
function prepareFinalizing(object: ScaledObject, spec: ScaledObjectSpec, { replicas }: Target): Write[] {
  const writes: Write[] = [];
  if (restores(spec) && object.status?.originalReplicaCount === undefined)
    writes.push({ action: "setStatus", status: { ...object.status, originalReplicaCount: replicas } });
  if (!hasFinalizer(object) && (restores(spec) || busyPodsMetric(object)))
    writes.push({ action: "setFinalizer", wanted: true });
  return writes;
}

/** An invalid object is not polled, so its marks grow old while its HPA may still be served. */
function withoutSparing(object: ScaledObject): ScaledObject {
  const { metadata, status = {} } = object;
  const metric = busyPodsMetric(object);
  const hasHpa = status.hpaName && conditionOf(status, "HPAActive")?.reason !== "ScaledObjectPaused";
  if (!metric || !hasHpa) return object;
  const { condition } = planSparing(metric, { error: "the ScaledObject is invalid" });
  const held = conditionOf(status, HPA_HELD)?.reason ?? HOLD_REASONS.in;
  // After an edit the HPA may have an old threshold, and would misread the value that is meant to hold it.
  const holdsOut = held !== HOLD_REASONS.in || status.observedGeneration !== metadata.generation;
  const hold = { holdsIn: true, holdsOut };
  return { ...object, status: withHold(withCondition(status, BUSY_PODS_CONDITION, condition), hold) };
}

export function stepScaledObject(state: State, observed: Observed, time: Time): ScaledObjectStep {
  const { object, target, refusal } = observed;
  const refuse = (from: ScaledObject, why: Condition, nextMs?: number): ScaledObjectStep => ({
    state,
    writes: [{ action: "setStatus", status: withUnknownWait(refusedStatus(from, why)) }],
    nextMs,
  });
  const phase = phaseOf(observed);
  if (phase.name === "deleted") return finalize(state, observed, phase.spec, time);
  if (phase.name === "invalid")
    return refuse(withoutSparing(object), checkFailed(SCALED_OBJECT.kind, phase.problem));
  if (refusal || !target)
    return refuse(
      object,
      refusal ?? checkFailed(SCALED_OBJECT.kind, "its workload was not found"),
      RECHECK_MS,
    );

  const sparing = observed.busyPods && planSparing(busyPodsMetric(object), observed.busyPods);
  const outcomes = isAsleep(phase.spec, target.replicas)
    ? observed.outcomes?.map(whileAsleep)
    : observed.outcomes;
  const step =
    phase.name === "paused"
      ? pause(state, observed, phase, target, time)
      : poll(
          state,
          { ...observed, definition: phase.definition, target, outcomes, spare: sparing?.spare },
          time,
        );
  const writes = step.writes.map((write) => {
    if (write.action !== "setStatus") return write;
    let { status } = write;
    if (sparing) status = withCondition(status, BUSY_PODS_CONDITION, sparing.condition);
    // Only status remembers an open window while schedules cannot be seen, and a resume must find it there.
    if (!observed.areSchedulesUnseen) status = withSchedule(status, observed.schedule);
    return { ...write, status: withQuota(status, observed.quota) };
  });
  return {
    ...step,
    writes: [...prepareFinalizing(object, phase.spec, target), ...withMarks(writes, sparing)],
  };
}
