// A Lease does not say which namespaces its holder watches, so only status shows that a controller runs an object.
import { STATUS_REFRESH_MS } from "../controllers/runtime/status-pace.js";
import { LONGEST_REST_MS } from "../controllers/scaled-object/rest.js";
import type { ScaledJob } from "../resources/scaled-job.js";
import { span } from "./span.js";

/** Time for a first poll, whose backend may hang. */
const FIRST_STATUS_MS = 60_000;

/** The evidence that none does, if there is any. `pollMs` is `Infinity` for an object that need not be polled. */
export function neglectOf({ metadata, status }: ScaledJob, pollMs: number, now: number): string | undefined {
  const ageOf = (time = ""): number => now - Date.parse(time);
  const age = ageOf(metadata.creationTimestamp);
  if (!status?.conditions?.length && age > FIRST_STATUS_MS)
    return `no controller runs it: it was created ${span(age)} ago, and has no status`;
  // A failing trigger keeps the time of its last value.
  const sincePoll = ageOf(status?.triggers?.find(({ error }) => !error)?.time);
  if (sincePoll > STATUS_REFRESH_MS + LONGEST_REST_MS + FIRST_STATUS_MS + 2 * pollMs)
    return `no controller runs it: it was last polled ${span(sincePoll)} ago`;
  return undefined;
}
