// Turns the writes that a ScaledObject's step asks for into requests.
import type { ScaleTarget } from "../../kube/workloads.js";
import type { Scale, Write } from "../../plans/scaled-object/types.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, pathOf } from "../../resources/kinds.js";
import type { ScaledObjectStatus } from "../../resources/scaled-object.js";
import { deletion, type ObjectWriter } from "../runtime/object-writer.js";
import { markPods } from "./busy-pods.js";

export type Writer = ObjectWriter<ScaledObjectStatus>;

export interface Run {
  writer: Writer;
  scale?: ScaleTarget;
  /** When the last of the readings arrived, by the monotonic clock. */
  polledAt: number;
}

/** A write can wait its turn, and work may arrive meanwhile. After this long, the triggers are read again. */
const SLEEP_WITHIN_MS = 5_000;

/** The write carries the version that was read, so it fails if anyone has changed the target since. */
async function scaleTo(
  { writer, polledAt }: Run,
  { kind, path, scale }: ScaleTarget,
  { from, to, reason, isSleep }: Scale,
): Promise<void> {
  const sendBy = isSleep ? polledAt + SLEEP_WITHIN_MS : undefined;
  const change = `${kind.kind} ${scale.metadata.name} from ${from} to ${to}`;
  const [done, failed] =
    to > from ? ["Activated", "ActivationFailed"] : ["Deactivated", "DeactivationFailed"];
  await writer.write(`scale ${change}`, {
    method: "PUT",
    path,
    body: { ...scale, spec: { replicas: to } },
    sendBy,
    failureReason: `KEDAScaleTarget${failed}`,
  });
  writer.event("Normal", `KEDAScaleTarget${done}`, `Scaled ${change}: ${reason.message}`);
}

function applyHpa(writer: Writer, desired: Hpa, existing: Hpa | undefined): Promise<Hpa | undefined> {
  const { namespace, name } = desired.metadata;
  if (!existing)
    return writer.write(`create the HPA ${name}`, {
      method: "POST",
      path: pathOf(HPA, namespace),
      body: desired,
    });
  const others = existing.metadata.ownerReferences?.filter(({ controller }) => !controller) ?? [];
  const ownerReferences = [...others, ...(desired.metadata.ownerReferences ?? [])];
  const body = { ...desired, metadata: { ...existing.metadata, ...desired.metadata, ownerReferences } };
  return writer.write(`update the HPA ${name}`, { method: "PUT", path: pathOf(HPA, namespace, name), body });
}

/** Resolves to the HPA as the API server stored it, if the write was of one. */
export async function makeWrite(run: Run, write: Write): Promise<Hpa | undefined> {
  const { writer, scale } = run;
  switch (write.action) {
    case "applyHpa":
      return applyHpa(writer, write.desired, write.existing);
    case "deleteHpa":
      await writer.write(`delete the HPA ${write.hpa.metadata.name}`, deletion(HPA, write.hpa));
      break;
    case "scale":
      if (scale) await scaleTo(run, scale, write);
      break;
    case "markPods":
      await markPods(writer, write.marks);
      break;
    case "setStatus":
      await writer.setStatus(write.status);
      break;
    case "setFinalizer":
      await writer.setFinalizer(write.wanted);
      break;
    case "recordEvent":
      writer.event(write.event.type, write.event.reason, write.event.message);
  }
  return undefined;
}
