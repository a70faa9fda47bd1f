import { MAX_RESPONSE_BYTES, MAX_SERIES, MetricError } from "../../contract/index.js";

export function responseTooLarge(mostBytes = MAX_RESPONSE_BYTES): MetricError {
  const limit = mostBytes < 2 ** 20 ? `${mostBytes / 2 ** 10} KiB` : `${mostBytes / 2 ** 20} MiB`;
  return new MetricError(
    "RESOURCE_EXHAUSTED",
    `the response is larger than the limit of ${limit}; ask for less`,
  );
}

/** Call before looking at any of the series, since that is the slow part. */
export function requireSeriesCount(count: number, remedy: string): void {
  if (count <= MAX_SERIES) return;
  const message = `the query returns ${count} series and the limit is ${MAX_SERIES}; ${remedy}`;
  throw new MetricError("RESOURCE_EXHAUSTED", message);
}
