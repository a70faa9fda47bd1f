// Decides when a status is worth a write: a change of state at once, and details at a bounded rate.
import type { Status } from "../../plans/step.js";

const DETAILS = ["message", "error", "errorCode", "note", "value", "series", "lastActiveTime"];

export const DETAILS_AFTER_MS = 60_000;
/** How often an unchanged reading's time is written. */
export const STATUS_REFRESH_MS = 600_000;

/** A difference outside `ignoring` is written once the last write is `afterMs` old. */
const PACE = [
  { afterMs: STATUS_REFRESH_MS, ignoring: new Set<string>() },
  { afterMs: DETAILS_AFTER_MS, ignoring: new Set(["time"]) },
  { afterMs: -Infinity, ignoring: new Set(["time", ...DETAILS]) },
];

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

export function isWorthWriting(stored: Status | undefined, wanted: Status, msSinceWrite: number): boolean {
  const ignoring = PACE.find(({ afterMs }) => msSinceWrite >= afterMs)?.ignoring ?? new Set();
  return !same(stored, wanted, ignoring) || complaintIn(stored) !== complaintIn(wanted);
}
