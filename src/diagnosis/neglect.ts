// A Lease does not say which namespaces its holder watches, so only status shows that a controller runs an object.
import { STATUS_REFRESH_MS } from "../controllers/runtime/status-pace.js";
import { LONGEST_SKIP_MS } from "../controllers/scaled-object/last-step.js";
import type { KubeObject } from "../resources/object.js";
import type { ScaledJob } from "../resources/scaled-job.js";

/** Time for a first poll, whose backend may hang. */
const FIRST_STATUS_MS = 60_000;

/** The evidence that none does, if there is any. `pollMs` is `Infinity` for an object that need not be polled. */
export function neglectOf(
  { metadata, status }: ScaledJob,
  pollMs: number,
  now: number,
): { cause: string; since?: string } | undefined {
  const ageOf = (time = ""): number => now - Date.parse(time);
  const age = ageOf(metadata.creationTimestamp);
  if (!status?.conditions?.length && age > FIRST_STATUS_MS)
    return { cause: "no controller runs it: it has never had a status", since: metadata.creationTimestamp };
  // A failing trigger keeps the time of its last value.
  const since = status?.triggers?.find(({ error }) => !error)?.time;
  if (ageOf(since) > STATUS_REFRESH_MS + LONGEST_SKIP_MS + FIRST_STATUS_MS + 2 * pollMs)
    return { cause: "no controller runs it: it is no longer polled", since };
  return undefined;
}

/** For a user who may not read KEDA's Lease. The API server notes who wrote to status, and when. */
export function kedaWroteLast({ metadata: { managedFields = [] } }: KubeObject): boolean {
  const lastBy = (name: string): number =>
    Math.max(
      ...managedFields
        .filter(({ manager, subresource }) => subresource === "status" && manager?.startsWith(name))
        .map(({ time = "" }) => Date.parse(time)),
    );
  return lastBy("keda") > lastBy("plimsoll");
}
