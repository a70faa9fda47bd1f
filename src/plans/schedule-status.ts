// How schedules show in status: their own, and that of the objects that they select.
import { describeProblems, type Problem } from "../../scalers/contract/problem.js";
import { rfc3339 } from "../base/clock.js";
import type { Condition } from "../resources/object.js";
import type { Schedule, ScheduleReport, ScheduleStatus } from "../resources/scaling-schedule.js";
import {
  combineWindows,
  describeLimits,
  describeWindows,
  type ScheduleEffect,
  WINDOW_PAUSES,
  type WindowState,
} from "../resources/schedule-effect.js";
import { checkFailed, condition, conditionOf, ready, SCHEDULED, withCondition } from "./conditions.js";
import type { Status } from "./step.js";
import { nonEmpty } from "./trigger-status.js";

const timeOf = (instant: number | undefined): string | undefined =>
  instant === undefined ? undefined : rfc3339(instant);

/** Such as `At least 4 by the window day of ScalingSchedule office-hours; the next change is at …`. */
export function describeEffect(effect: ScheduleEffect): string {
  const now =
    effect.windows.length > 0
      ? `${describeLimits(effect)} by ${describeWindows(effect)}`
      : "no window is open";
  const { askedMinReplicas: asked } = effect;
  const capped = asked ? `; the ${asked} that it asks for is above maxReplicaCount` : "";
  const next = timeOf(effect.nextChange);
  return `${now.charAt(0).toUpperCase()}${now.slice(1)}${capped}${next ? `; the next change is at ${next}` : ""}`;
}

function scheduledCondition(effect: ScheduleEffect): Condition {
  const isOpen = effect.windows.length > 0;
  const reason = effect.pause ? WINDOW_PAUSES : isOpen ? "WindowOpen" : "NoWindowOpen";
  return condition(SCHEDULED, isOpen, reason, describeEffect(effect));
}

/** The condition says what the field does, because KEDA's CRDs prune the field. */
export function withSchedule<S extends Status & { schedule?: ScheduleReport }>(
  status: S,
  effect: ScheduleEffect | undefined,
): S {
  const { minReplicas, maxReplicas, pause, windows = [], nextChange } = effect ?? {};
  const schedule = effect && {
    minReplicas,
    maxReplicas,
    pause,
    windows: nonEmpty(windows),
    nextChange: timeOf(nextChange),
  };
  return withCondition(
    (schedule ?? status.schedule) ? { ...status, schedule } : status,
    SCHEDULED,
    effect && scheduledCondition(effect),
  );
}

/** While schedules cannot be seen, an object that a window holds, or would hold by the last news, is left alone. */
export const mustWaitForSchedules = (
  status: Status | undefined,
  lastKnown: ScheduleEffect | undefined,
): boolean => conditionOf(status, SCHEDULED)?.status === "True" || Boolean(lastKnown?.windows.length);

export function scheduleStatus(
  kind: string,
  { metadata }: Schedule,
  { problems, selects }: { problems: readonly Problem[]; selects: ScheduleStatus["selects"] },
  windows: readonly WindowState[],
): ScheduleStatus {
  const inForce = windows
    .filter(({ isOpen }) => isOpen)
    .map(({ name, minReplicas, maxReplicas, pause, changesAt }) => ({
      name,
      minReplicas,
      maxReplicas,
      pause,
      until: timeOf(changesAt),
    }));
  return {
    observedGeneration: metadata.generation,
    conditions: [problems.length > 0 ? checkFailed(kind, describeProblems(problems)) : ready(kind)],
    inForce: nonEmpty(inForce),
    nextChange: timeOf(combineWindows(windows).nextChange),
    selects,
  };
}
