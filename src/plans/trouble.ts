// What an object's status says is wrong with it, and since when. The history and `plimsoll status` both ask here.
import { HPA_HELD } from "../resources/hpa.js";
import type { TriggerReport } from "../resources/trigger.js";
import { conditionOf, WRITE_BLOCKED } from "./conditions.js";
import { BUSY_PODS_CONDITION } from "./scaled-object/busy-pods.js";
import type { Status } from "./step.js";

/** An ExternalMetric's status is its own report, and the other kinds have one for each trigger. */
export interface Reporting extends Status, Partial<TriggerReport> {
  triggers?: TriggerReport[];
  troubleSince?: string;
}

export const reportsIn = (status: Reporting | undefined): Partial<TriggerReport>[] =>
  status?.triggers ?? [status ?? {}];

function messageIf(status: Status | undefined, type: string, value: string): string | undefined {
  const found = conditionOf(status, type);
  return found?.status === value && found.reason !== "WriteWaiting"
    ? (found.message ?? found.reason)
    : undefined;
}

export function whyNotReady(status: Status | undefined): string | undefined {
  const ready = conditionOf(status, "Ready");
  return ready?.reason && ready.status !== "True" ? (ready.message ?? ready.reason) : undefined;
}

/** A write that only waits is no failure. With a fallback, Ready stays true while a trigger fails. */
export const failureIn = (status: Reporting | undefined): string | undefined =>
  whyNotReady(status) ??
  messageIf(status, WRITE_BLOCKED, "True") ??
  messageIf(status, HPA_HELD, "True") ??
  reportsIn(status).find(({ error }) => error)?.error ??
  messageIf(status, "Fallback", "True") ??
  messageIf(status, BUSY_PODS_CONDITION, "Unknown");

const troubleIn = (status: Reporting | undefined): "failure" | "note" | undefined =>
  failureIn(status) !== undefined
    ? "failure"
    : reportsIn(status).some(({ note }) => note)
      ? "note"
      : undefined;

/** One failure that turns into another, or into a fallback, keeps its time. */
export function withTroubleSince<S extends Reporting>(before: S | undefined, status: S, now: string): S {
  const trouble = troubleIn(status);
  const troubleSince = trouble && (trouble === troubleIn(before) ? before?.troubleSince : now);
  return troubleSince === status.troubleSince ? status : { ...status, troubleSince };
}
