// Decides when a status is worth a write: a change of state at once, and details at a bounded rate.
import type { Status } from "../../plans/step.js";
import { figuresIn, TARGET_WAIT_CONDITION } from "../../resources/target-wait.js";

const DETAILS = ["message", "error", "errorCode", "note", "value", "activity", "series", "lastActiveTime"];

/** A change of this field alone causes no write. It goes along with the next one. */
const STAMP = "troubleSince";

const DETAILS_AFTER_MS = 60_000;
/** How often an unchanged reading's time is written. */
export const STATUS_REFRESH_MS = 600_000;

/** The fields whose changes are not worth a write yet, by the age of the last one. */
const ALWAYS_IGNORED = new Set([STAMP]);
const IGNORED_UNTIL_REFRESH = new Set([STAMP, "time"]);
const IGNORED_AT_FIRST = new Set([STAMP, "time", ...DETAILS]);

function same(a: unknown, b: unknown, ignoring: ReadonlySet<string>): boolean {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b;
  const [left, right] = [a, b] as [Record<string, unknown>, Record<string, unknown>];
  for (const key in left) if (!ignoring.has(key) && !same(left[key], right[key], ignoring)) return false;
  for (const key in right) if (!ignoring.has(key) && !(key in left) && right[key] !== undefined) return false;
  return true;
}

/** Someone is mending a manifest, and waits to see the next complaint. */
const complaintIn = (status: Status | undefined): string | undefined =>
  status?.conditions?.find(({ reason }) => reason?.endsWith("CheckFailed"))?.message;

/** Under a target wait, the queue empties and the wait passes its target too often for either to be a change of state. */
function withoutFlux(status: Status | undefined): object | undefined {
  if (!status?.conditions?.some(({ type }) => type === TARGET_WAIT_CONDITION)) return status;
  const conditions = status.conditions.filter(
    (it) => it.type !== TARGET_WAIT_CONDITION || it.status === "Unknown",
  );
  return { ...status, conditions, triggersActivity: undefined };
}

/** The HPA is served the count in status, so a higher one cannot wait. */
function raisesCount(stored: Status | undefined, wanted: Status): boolean {
  const [before, after] = [figuresIn(stored)?.replicas, figuresIn(wanted)?.replicas];
  return before !== after && !(Number(after) < Number(before));
}

export function isWorthWriting(stored: Status | undefined, wanted: Status, msSinceWrite: number): boolean {
  const isSame =
    msSinceWrite < DETAILS_AFTER_MS
      ? same(withoutFlux(stored), withoutFlux(wanted), IGNORED_AT_FIRST)
      : same(stored, wanted, msSinceWrite < STATUS_REFRESH_MS ? IGNORED_UNTIL_REFRESH : ALWAYS_IGNORED);
  return !isSame || complaintIn(stored) !== complaintIn(wanted) || raisesCount(stored, wanted);
}

/** Whether they differ in more than details, such as a value or a time. */
export const changesState = (stored: Status | undefined, wanted: Status): boolean =>
  isWorthWriting(stored, wanted, 0);

/** Whether they say the same, but for the time of their readings. */
export const saysTheSame = (stored: Status | undefined, wanted: Status): boolean =>
  !isWorthWriting(stored, wanted, DETAILS_AFTER_MS);
