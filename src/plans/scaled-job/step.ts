// One poll of a ScaledJob, as two pure steps: `stepScaledJob` decides what to do to its Jobs, and `concludeScaledJob`
// turns what came of that into status, housekeeping and the time of the next poll.
import { describeProblem } from "../../../scalers/contract/problem.js";
import type { Definition, Resolved } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import { annotationProblem } from "../../resources/annotations.js";
import { SCALED_JOB } from "../../resources/kinds.js";
import type { ScaledJob, ScaledJobSpec, ScaledJobStatus, TemplateCheck } from "../../resources/scaled-job.js";
import type { ScheduleEffect } from "../../resources/schedule-effect.js";
import { fullPauseOf } from "../pauses.js";
import type { Share } from "../quota/member.js";
import { withSchedule } from "../schedule-status.js";
import type { Time } from "../step.js";
import { isAnyActive } from "../trigger-status.js";
import { type Batch, freshReadings, planBatch } from "./batch.js";
import { countsPending } from "./demand.js";
import type { JobFacts, JobSnapshot } from "./jobs.js";
import { canReplace, planRestamp, planUpkeep, type Upkeep } from "./plan.js";
import { countRunning, withShare } from "./quota.js";
import { invalidStatus, numberedStatus, pausedStatus, polledStatus, storedObstacle } from "./status.js";

export interface State {
  /** The batch under way. */
  batch?: Batch;
  /** Also in status, unless KEDA's CRDs prune it there. */
  templateCheck?: TemplateCheck;
}

export interface Observed {
  object: ScaledJob;
  definition: Resolved<ScaledJobSpec>;
  snapshot: JobSnapshot;
  /** Empty unless `isPolled`. */
  outcomes: readonly Outcome[];
  /** Why pods cannot be seen, if they cannot. */
  podsProblem?: string;
  schedule?: ScheduleEffect;
  quota?: Share;
}

/** Jobs numbered from `after` + 1. None leaves after `sendBy`, and only the first after `stopAt`. Both are monotonic. */
export interface Creation {
  after: number;
  count: number;
  sendBy: number;
  stopAt: number;
}

/** The writes are made in the order of the fields. */
export interface JobPlan {
  state: State;
  status?: ScaledJobStatus;
  /** Otherwise the other writes go on if the API server refuses the status. */
  isStatusRequired?: boolean;
  replace: JobFacts[];
  create?: Creation;
  checksTemplate?: boolean;
}

export interface Conclusion extends Pick<Upkeep, "restamp" | "prune"> {
  state: State;
  status: ScaledJobStatus;
  nextMs: number | undefined;
}

/** What came of the first step's writes. */
export interface Results {
  created?: number;
  replaced?: number;
  /** Jobs were left for a run with a newer reading. */
  isUnfinished?: boolean;
  refusal?: { message: string; isOverQuota: boolean };
  templateCheck?: TemplateCheck;
}

/** A part of a batch takes no longer, so that a fall in demand is seen well before its reading expires. */
const BATCH_PART_MS = 2_000;
const { kind: KIND } = SCALED_JOB;
export const SOON_MS = 1_000;

export const isPolled = (
  object: ScaledJob,
  definition: Resolved<ScaledJobSpec>,
): definition is Definition<ScaledJobSpec> =>
  definition.problem === undefined && !annotationProblem(object, KIND) && !fullPauseOf(object, KIND);

const templateCheckOf = (state: State, { metadata, status }: ScaledJob): TemplateCheck | undefined =>
  [state.templateCheck, status?.templateCheck].find(
    (check) => check && check.generation === metadata.generation,
  );

const podsObstacle = ({ podsProblem }: Observed, spec: ScaledJobSpec): string | undefined =>
  countsPending(spec) ? podsProblem : undefined;

/** When a limit changes before the triggers answer, `isUnread` follows it as though they had failed. */
export function stepScaledJob(state: State, observed: Observed, time: Time, isUnread = false): JobPlan {
  const { object, definition, snapshot, outcomes, schedule, quota } = observed;
  if (!isPolled(object, definition)) return { state: { ...state, batch: undefined }, replace: [] };
  const { spec } = definition;
  const readings = Object.assign(freshReadings(outcomes, time), { schedule, quota });
  readings.someFailed ||= isUnread;
  const batch = planBatch(object, spec, snapshot, readings, isUnread ? undefined : state.batch, time);
  const count = batch.upTo - snapshot.sequence;
  const replace = canReplace(spec, snapshot, readings)
    ? planUpkeep(object, spec, snapshot, time.now).replace
    : [];
  const templateCheck = templateCheckOf(state, object);
  const checksTemplate = !templateCheck && !isUnread;
  const next = isUnread ? state : { batch: count > 0 ? batch : undefined, templateCheck };
  if (replace.length === 0 && count <= 0 && !checksTemplate && !isUnread) return { state: next, replace };

  // The writes may take long, and the object must not be without status meanwhile.
  const poll = {
    now: time.now,
    obstacle: storedObstacle(object) ?? podsObstacle(observed, spec),
    templateCheck,
  };
  const status = isUnread
    ? numberedStatus(object, snapshot)
    : withShare(polledStatus(object, definition, observed, poll), definition, observed, time);
  // A window that opens meanwhile may forbid the rest.
  const sendBy = Math.min(readings.expireAt, time.monotonic + (schedule?.nextChange ?? Infinity) - time.now);
  const stopAt = Math.min(sendBy, time.monotonic + BATCH_PART_MS);
  return {
    state: next,
    status: withSchedule(status, schedule),
    // Status must hold a number before any name rests on it.
    isStatusRequired: count > 0 && snapshot.isSequencePrivate,
    replace,
    create: count > 0 ? { after: snapshot.sequence, count, sendBy, stopAt } : undefined,
    checksTemplate,
  };
}

export function concludeScaledJob(
  state: State,
  observed: Observed,
  results: Results,
  time: Time,
): Conclusion {
  const { object, definition, snapshot, outcomes } = observed;
  const polled = isPolled(object, definition) ? definition : undefined;
  const withLimits = (status: ScaledJobStatus): ScaledJobStatus =>
    withSchedule(withShare(status, polled, observed, time), observed.schedule);
  const refuse = (problem: string): Conclusion => {
    const status = withLimits(invalidStatus(object, problem));
    return { state, status, restamp: planRestamp(object, snapshot.jobs), prune: [], nextMs: undefined };
  };
  const badAnnotation = annotationProblem(object, KIND);
  if (badAnnotation) return refuse(describeProblem(badAnnotation));
  if (definition.problem !== undefined) return refuse(definition.problem);
  const { spec } = definition;
  const { restamp, prune } = planUpkeep(object, spec, snapshot, time.now);
  const pollMs = spec.pollingInterval * 1000;
  if (fullPauseOf(object, KIND))
    return { state, status: withLimits(pausedStatus(object, spec)), restamp, prune: [], nextMs: pollMs };

  const { created = 0, replaced = 0, isUnfinished, refusal } = results;
  const checked = results.templateCheck ?? templateCheckOf(state, object);
  // A policy that refused the template may have been lifted since.
  const templateCheck = checked && created > 0 ? { ...checked, error: undefined } : checked;
  // A full quota is the namespace working as it was meant to, and GitOps tools show Ready=False as a fault.
  const refused = refusal && !refusal.isOverQuota ? refusal.message : undefined;
  const wasNotTried = isUnfinished && created === 0;
  const obstacle = (wasNotTried ? storedObstacle(object) : refused) ?? podsObstacle(observed, spec);
  const status = polledStatus(object, definition, observed, { now: time.now, obstacle, templateCheck });
  // A poll that fills the minimum starts no more. If Jobs ended between all polls, the work would never get its own.
  const onlyRefilled = created > 0 && countRunning(snapshot.jobs) < (spec.minReplicaCount ?? 0);
  return {
    state: { batch: isUnfinished ? state.batch : undefined, templateCheck },
    status: withLimits(status),
    restamp,
    prune,
    nextMs: isUnfinished ? 0 : replaced > 0 || (onlyRefilled && isAnyActive(outcomes)) ? SOON_MS : pollMs,
  };
}
