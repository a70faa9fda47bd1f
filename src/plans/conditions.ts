import { HPA_HELD } from "../resources/hpa.js";
import type { Condition, Manifest } from "../resources/object.js";
import type { Event, Status } from "./step.js";

export function condition(
  type: string,
  holds: boolean | undefined,
  reason: string,
  message: string,
): Condition {
  return { type, status: holds === undefined ? "Unknown" : holds ? "True" : "False", reason, message };
}

export const conditionOf = (status: Status | undefined, type: string): Condition | undefined =>
  status?.conditions?.find((each) => each.type === type);

/** Replaces conditions in place, so that their order never causes a write. */
export function withConditions(status: Status | undefined, ...updates: Condition[]): Condition[] {
  const kept = (status?.conditions ?? []).map(
    (each) => updates.find(({ type }) => type === each.type) ?? each,
  );
  return [...kept, ...updates.filter((update) => !kept.includes(update))];
}

/** For a condition that is absent while it has nothing to say. */
export function withCondition<S extends Status>(status: S, type: string, update: Condition | undefined): S {
  if (update) return { ...status, conditions: withConditions(status, update) };
  if (!conditionOf(status, type)) return status;
  return { ...status, conditions: status.conditions?.filter((each) => each.type !== type) };
}

/** Everything else stays as it was, since nothing was looked at. */
export function refusedStatus<S extends Status>({ metadata, status }: Manifest<S>, why: Condition): S {
  return {
    ...(status as S),
    observedGeneration: metadata.generation,
    conditions: withConditions(status, why),
  };
}

export const ready = (kind: string): Condition =>
  condition("Ready", true, `${kind}Ready`, `The ${kind} is valid and in effect`);

export const checkFailed = (kind: string, message: string): Condition =>
  condition("Ready", false, `${kind}CheckFailed`, message);

export const paused = (kind: string, by: string | undefined): Condition =>
  by === undefined
    ? condition("Paused", false, `${kind}Unpaused`, "No annotation pauses it")
    : condition("Paused", true, `${kind}Paused`, `Paused by the annotation ${by}`);

/** On an object that a schedule selects. It is true while a window is open. */
export const SCHEDULED = "Scheduled";

/** Present while one of the object's writes fails or waits. It is not a field, since KEDA's CRDs would prune that. */
export const WRITE_BLOCKED = "WriteBlocked";
/** The reason of the Event that stands in for that condition when status itself cannot be written. */
export const STATUS_BLOCKED = "StatusWriteBlocked";

/** The HPA's own condition. */
export const SCALING_ACTIVE = "ScalingActive";

/** An HPA has it too. On a ScaledObject it is there while the work needs more replicas than a limit allows. */
export const SCALING_LIMITED = "ScalingLimited";

export const ACTIVE = condition("Active", true, "ScalerActive", "A trigger is active");
export const IDLE = condition("Active", false, "ScalerNotActive", "No trigger is active");
export const COOLING = condition(
  "Active",
  false,
  "ScalerCooldown",
  "No trigger is active, and the cooldown is running",
);
export const ACTIVITY_UNKNOWN = condition(
  "Active",
  undefined,
  "UnknownState",
  "A trigger is failing, and no other is active",
);

function eventFor(
  kind: string,
  before: Condition | undefined,
  { type, status, reason = "", message = "" }: Condition,
): Event | undefined {
  const normal = (name: string): Event => ({ type: "Normal", reason: name, message });
  const [is, was] = [status === "True", before?.status === "True"];
  if (type === "Ready" && !is) {
    const changed =
      before?.reason !== reason || (reason.endsWith("CheckFailed") && before.message !== message);
    return changed
      ? { type: "Warning", reason: reason.endsWith("TriggerError") ? "KEDAScalerFailed" : reason, message }
      : undefined;
  }
  if ((reason === "BusyPodsUnknown" || type === HPA_HELD) && before?.reason !== reason)
    return { type: "Warning", reason, message };
  if (is === was) return undefined;
  if (type === "Ready" || type === "Paused" || type === SCHEDULED) return normal(reason);
  if (type === "Fallback") return normal(`${kind}Fallback${is ? "Activated" : "Deactivated"}`);
  if (type === "Active" && kind === "ScaledJob" && status !== "Unknown")
    return normal(`${kind}${is ? "Active" : "Inactive"}`);
  return undefined;
}

/** Events follow from stored status, so a restart repeats none. */
export function transitionEvents(kind: string, before: Status | undefined, after: Status): Event[] {
  return (after.conditions ?? []).flatMap((now) => eventFor(kind, conditionOf(before, now.type), now) ?? []);
}
