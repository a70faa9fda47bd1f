export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    /** The HTTP status, or 0 when no answer came. A write may then have happened all the same. */
    readonly status: number,
    readonly reason: string,
    message: string,
    /** Such as NamespaceTerminating. */
    readonly causes: readonly string[] = [],
    /** How long the API server asked to be left alone. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** A refusal can quote a whole value of the request, and its message goes on into status, Events and the log. */
const LONGEST_MESSAGE = 2_000;
/** A mistaken header must not stop a watch for good. */
const LONGEST_RETRY_AFTER_MS = 300_000;

/** How the API server describes a failure, in an answer and in a watch's ERROR event. */
export interface Failure {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: { reason: string }[]; retryAfterSeconds?: number };
}

export function errorOf({ code = 500, reason = "", message, details }: Failure, retryAfterMs = 0): ApiError {
  const text = message || `the API server answered ${code}`;
  return new ApiError(
    code,
    reason,
    text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE)}…` : text,
    details?.causes?.map((cause) => cause.reason),
    Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS),
  );
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);

/** Kubernetes gives a ResourceQuota's refusal no reason or cause of its own, so only its message tells it apart. */
export const isOverQuota = (error: unknown): boolean =>
  hasStatus(error, 403) && error.message.includes("exceeded quota");

/** The API server gave no verdict, so asking again may succeed. */
export const isTransient = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);
