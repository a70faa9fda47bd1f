// What has gone wrong with one object's writes, and when each may be tried again.
import { backoffMs } from "../../base/clock.js";
import { ApiError, hasStatus, isOverQuota } from "../../kube/errors.js";
import { condition, WRITE_BLOCKED } from "../../plans/conditions.js";
import type { Condition } from "../../resources/object.js";
import { Postponed, type Write } from "./gateway.js";

export interface WriteFailure {
  error: ApiError;
  /** In a row. */
  count: number;
  retryAt: number;
  /** WriteBlocked, once the failure is worth showing. */
  condition?: Condition;
}

const FIRST_RETRY_MS = 2_000;
const LONGEST_RETRY_MS = 60_000;
/** A lost connection or a 429 is usually over by the next attempt, and concerns the operator and not the tenant. */
const PASSING_FAILURES = 2;

/** The API server said no, and will again until someone changes something. */
export const isRefusal = (error: unknown): boolean => hasStatus(error, 400, 403, 404, 405, 413, 422);

/** Worth a place in status at once: a refusal, or a failure or timeout such as that of an admission webhook. */
export const isReportable = (error: unknown): boolean =>
  isRefusal(error) || hasStatus(error, 500, 504) || (hasStatus(error, 0) && error.reason === "Timeout");

/** A conflict, or an object that has gone, only means that the next run has newer facts to decide on. */
export const isFailure = (error: unknown, { method, expects }: Write): error is ApiError =>
  error instanceof ApiError &&
  error.reason !== "Cancelled" &&
  !(error instanceof Postponed) &&
  !expects?.(error) &&
  !hasStatus(error, 409) &&
  !(hasStatus(error, 404) && method !== "POST");

export function nextFailure(
  last: WriteFailure | undefined,
  what: string,
  error: ApiError,
  now: number,
): WriteFailure {
  const count = (last?.count ?? 0) + 1;
  // Other errors get no backoff here. The work queue's is shorter, so scaling resumes soon after an outage.
  const retryAt = isReportable(error) ? now + backoffMs(count, FIRST_RETRY_MS, LONGEST_RETRY_MS) : now;
  if (!isReportable(error) && count <= PASSING_FAILURES) return { error, count, retryAt };
  const reason = isOverQuota(error) ? "QuotaExceeded" : "WriteFailed";
  const message = `cannot ${what}: ${error.message}`;
  return { error, count, retryAt, condition: condition(WRITE_BLOCKED, true, reason, message) };
}
