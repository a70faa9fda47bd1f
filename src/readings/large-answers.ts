// Filtering and serializing a large answer takes milliseconds, so namespaces take turns at it.
import { MetricError } from "../../scalers/contract/index.js";
import type { SharedLimits } from "./read-attempt.js";

const LARGE_BYTES = 128 * 1024;
const LARGE_STEPS = 10_000;
/** Each waiting query keeps its reading in memory, even once the cache has a newer one. */
const LONGEST_WAIT_MS = 3_000;

/** `steps` is the number of series times that of the selector's terms. */
export const isLarge = (bytes: number, steps = 0): boolean => bytes > LARGE_BYTES || steps > LARGE_STEPS;

export async function turnToAnswer({ clock, turns }: SharedLimits, namespace: string): Promise<void> {
  const patience = new AbortController();
  const cancel = clock.after(LONGEST_WAIT_MS, () => {
    const message =
      "the query waited too long inside Plimsoll, behind other large answers, which are written one at a " +
      "time; make the metric return less, or ask less often";
    patience.abort(new MetricError("RESOURCE_EXHAUSTED", message));
  });
  await turns.take(namespace, patience.signal).finally(cancel);
}
