export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    /** The HTTP status, or 0 when no answer came. A write may then have happened all the same. */
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export function errorFromResponse(status: number, body: string): ApiError {
  try {
    const { reason = "", message } = JSON.parse(body) as { reason?: string; message?: string };
    if (message) return new ApiError(status, reason, message);
  } catch {
    // Proxies and unknown paths answer in plain text.
  }
  return new ApiError(status, "", `the API server answered ${status}`);
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);

/** The API server gave no verdict, so asking again may succeed. */
export const isTransient = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);
