// KEDA puts a finalizer on its objects. With KEDA gone it would block their deletion for good, so it is taken off
// even where Plimsoll has nothing else to do: TriggerAuthentications, sources of CloudEvents, and ScaledJobs that are
// turned off.
import { checkFailed, refusedStatus } from "../plans/conditions.js";
import type { Manifest } from "../resources/object.js";
import type { Reconciler } from "./runtime/controller.js";

export const NO_SCALED_JOBS =
  "this installation runs no ScaledJobs; set the chart's scaledJobs to true, or remove --no-scaled-jobs";

/** `refusal` goes into the status of each object that is not being deleted. */
export const unserved = (refusal?: string): Reconciler => ({
  async reconcile(writer) {
    const { kind, object } = writer;
    if (object.metadata.deletionTimestamp) await writer.setFinalizer(false);
    else if (refusal) await writer.setStatus(refusedStatus(object, checkFailed(kind.kind, refusal)));
    return undefined;
  },
});

/** All that `unserved` needs of an object. */
export function deletionFacts({ metadata }: Manifest): Manifest {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, finalizers } = metadata;
  return { metadata: { name, namespace, uid, resourceVersion, deletionTimestamp, finalizers } };
}
