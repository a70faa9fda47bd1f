// Counts a backlog that may be too large to count. Failing would leave the largest backlogs with nothing to drain
// them, so what was counted is given as a lower bound.
import { type Measurement, MetricError, type ReadContext, type Reader } from "../contract/index.js";

/** The rest of the deadline is left for handing in the count. */
export const SHARE_OF_DEADLINE = 0.8;

/**
 * `count` makes its calls with `reader`, and gives each part to `add`, even a part of 0. The count so far is a
 * lower bound if time runs out, or if there is some backlog and a limit on size or pages is reached.
 * `mayUseUpRateLimit` is for a count that takes so many calls that it may never get past the service's rate limit.
 */
export async function countInTime(
  { signal, account, timeoutMs }: ReadContext,
  count: (reader: Reader, add: (items: number) => void) => Promise<void>,
  { mayUseUpRateLimit = false } = {},
): Promise<Measurement> {
  const isCutShort = (error: unknown): boolean =>
    error instanceof MetricError &&
    (error.code === "RESOURCE_EXHAUSTED" || (mayUseUpRateLimit && error.retryAfterMs !== undefined));
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener("abort", abort);
  let value: number | undefined;
  let isLate = false;
  // Until there is a first part, the read keeps its whole deadline.
  const stopIfLate = (): void => void (isLate && value !== undefined && stop.abort());
  const timer = setTimeout(() => {
    isLate = true;
    stopIfLate();
  }, timeoutMs * SHARE_OF_DEADLINE);
  try {
    await count({ signal: stop.signal, account }, (items) => {
      value = (value ?? 0) + items;
      stopIfLate();
    });
    return { samples: [{ value: value ?? 0 }] };
  } catch (error) {
    if (value === undefined || signal.aborted) throw error;
    if (stop.signal.aborted || (value > 0 && isCutShort(error)))
      return { samples: [{ value }], lowerBound: true };
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    // Ends calls that ran beside the one that failed.
    stop.abort();
  }
}
