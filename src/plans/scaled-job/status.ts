// A ScaledJob's status, as a pure function of what a run saw.
import type { Definition } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import { CONTROL_PREFIX } from "../../resources/annotations.js";
import { SCALED_JOB } from "../../resources/kinds.js";
import type { Condition } from "../../resources/object.js";
import type { ScaledJob, ScaledJobSpec, ScaledJobStatus, TemplateCheck } from "../../resources/scaled-job.js";
import {
  ACTIVE,
  ACTIVITY_UNKNOWN,
  checkFailed,
  condition,
  conditionOf,
  IDLE,
  paused,
  ready,
  withConditions,
} from "../conditions.js";
import {
  failureMessages,
  invalidTriggers,
  isAnyActive,
  nonEmpty,
  triggerErrors,
  triggerStatus,
  triggerSummary,
} from "../trigger-status.js";
import type { JobSnapshot } from "./jobs.js";
import { jobsNumbered, recordedJobNumber } from "./numbering.js";

const { kind: KIND } = SCALED_JOB;
const READY = ready(KIND);
const NOT_PAUSED = paused(KIND, undefined);
export const CREATE_FAILED = "KEDAJobCreateFailed";

/** A returning KEDA resets every condition unless it finds all four of its own, Fallback included. */
const INITIAL_CONDITIONS: Condition[] = [
  { type: "Ready", status: "Unknown" },
  { type: "Active", status: "Unknown" },
  { type: "Fallback", status: "Unknown" },
  { type: "Paused", status: "False" },
];

export interface Poll {
  now: number;
  /** Why no Job can be started, whatever the triggers say. */
  obstacle?: string;
  templateCheck?: TemplateCheck;
}

function withUpdates({ metadata, status }: ScaledJob, ...updates: Condition[]): ScaledJobStatus {
  const missing = INITIAL_CONDITIONS.filter(({ type }) => !conditionOf(status, type));
  const conditions = withConditions({ conditions: withConditions(status, ...missing) }, ...updates);
  return Object.assign({}, status, { observedGeneration: metadata.generation, conditions });
}

/** Why the last attempt at a Job failed, if status says so for this generation. */
export function storedObstacle({ metadata, status }: ScaledJob): string | undefined {
  const stored = conditionOf(status, "Ready");
  const isCurrent = (status?.observedGeneration ?? metadata.generation) === metadata.generation;
  return isCurrent && stored?.reason === CREATE_FAILED ? stored.message : undefined;
}

export const invalidStatus = (object: ScaledJob, problem: string): ScaledJobStatus =>
  withUpdates(
    object,
    checkFailed(KIND, problem),
    condition("Active", undefined, "UnknownState", "No trigger is read while the ScaledJob is invalid"),
  );

export const pausedStatus = (object: ScaledJob, spec: ScaledJobSpec): ScaledJobStatus => ({
  ...withUpdates(object, READY, paused(KIND, `${CONTROL_PREFIX}paused`)),
  ...triggerSummary(spec.triggers),
});

/** Only the number that new Jobs' names rest on, for a step that has read no trigger. */
export function numberedStatus({ status }: ScaledJob, snapshot: JobSnapshot): ScaledJobStatus {
  if (!snapshot.isSequencePrivate || snapshot.sequence === 0) return { ...status };
  const conditions = withConditions(status, jobsNumbered(snapshot.sequence));
  return { ...status, conditions, lastJobNumber: snapshot.sequence };
}

export function polledStatus(
  object: ScaledJob,
  { spec, triggers }: Definition<ScaledJobSpec>,
  { outcomes, snapshot }: { outcomes: readonly Outcome[]; snapshot: JobSnapshot },
  { now, obstacle, templateCheck }: Poll,
): ScaledJobStatus {
  const failures = failureMessages(outcomes);
  const triggered = isAnyActive(outcomes);
  const active = triggered || (spec.minReplicaCount ?? 0) > 0;
  const why = obstacle ?? templateCheck?.error;
  const blocked = why === undefined ? undefined : condition("Ready", false, CREATE_FAILED, why);
  const lastJobNumber = snapshot.isSequencePrivate ? snapshot.sequence : recordedJobNumber(object.status);
  const ofTriggers = triggerStatus(outcomes, object.status);
  const status = withUpdates(
    object,
    invalidTriggers(KIND, triggers) ?? blocked ?? triggerErrors(failures, triggered) ?? READY,
    active
      ? ACTIVE
      : outcomes.some(({ reading }) => !reading || reading.lowerBound)
        ? ACTIVITY_UNKNOWN
        : IDLE,
    NOT_PAUSED,
    ...(lastJobNumber > 0 ? [jobsNumbered(lastJobNumber)] : []),
  );
  // This runs on every poll, and in the bundle a spread that is followed by more fields is slow.
  return Object.assign(status, triggerSummary(spec.triggers), {
    // Without externalMetricNames, which KEDA does not store for a ScaledJob.
    triggers: ofTriggers.triggers,
    triggersActivity: ofTriggers.triggersActivity,
    warnings: nonEmpty([
      ...(ofTriggers.warnings ?? []),
      ...(templateCheck?.warning ? [templateCheck.warning] : []),
    ]),
    lastActiveTime: active ? new Date(now).toISOString() : object.status?.lastActiveTime,
    lastJobNumber: lastJobNumber || undefined,
    templateCheck,
  });
}
