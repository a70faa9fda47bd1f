// Only an object's current annotations decide whether it is paused: never its status, never memory.
import { fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import { parseFlag } from "../../scalers/contract/values.js";
import { SCALED_JOB } from "./kinds.js";
import type { KubeObject } from "./object.js";

export const CONTROL_PREFIX = "autoscaling.keda.sh/";
export const PAUSED_REPLICAS = `${CONTROL_PREFIX}paused-replicas`;
export const TRANSFER_HPA = "scaledobject.keda.sh/transfer-hpa-ownership";
export const HPA_OWNERSHIP = "validations.keda.sh/hpa-ownership";
export const HPA_EXCLUDED_LABELS = "scaledobject.keda.sh/hpa-excluded-labels";
export const JOB_EXCLUDED_LABELS = "scaledjob.keda.sh/job-excluded-labels";
export const WAKE = "plimsoll.dev/wake";
export const BUSY_PODS = "plimsoll.dev/busy-pods";
export const PRIORITY = "plimsoll.dev/priority";
export const REPLICA_COST = "plimsoll.dev/replica-cost";
/** On a pod that is marked as busy. It holds the deletion cost that the pod had before. */
export const BUSY_MARK = "plimsoll.dev/busy";
export const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const CONTROL_FLAGS = ["paused", "paused-scale-in", "paused-scale-out", "force-activation"] as const;

export const isOn = ({ metadata }: KubeObject, flag: (typeof CONTROL_FLAGS)[number]): boolean =>
  parseFlag(metadata.annotations?.[CONTROL_PREFIX + flag]?.trim() ?? "") === true;

export function pausedReplicas({ metadata }: KubeObject): number | "invalid" | undefined {
  const text = metadata.annotations?.[PAUSED_REPLICAS]?.trim();
  if (text === undefined) return undefined;
  return /^\+?\d{1,9}$/.test(text) ? Number(text) : "invalid";
}

/**
 * KEDA takes `paused: "no"` for a pause, and its author meant none, so neither guess is safe. This is no part of a
 * spec's validation: annotations change without the spec, and a bad one must not stop queries.
 */
export function annotationProblem(object: KubeObject, kind = object.kind): Problem | undefined {
  const invalid = (name: string, predicate: string): Problem =>
    fieldProblem("invalid", ["metadata", "annotations", name], predicate);
  const isJob = kind === SCALED_JOB.kind;
  if (!isJob && pausedReplicas(object) === "invalid")
    return invalid(PAUSED_REPLICAS, "must be a whole number, such as 0");
  for (const flag of isJob ? ["paused"] : CONTROL_FLAGS) {
    const text = object.metadata.annotations?.[CONTROL_PREFIX + flag];
    if (text !== undefined && parseFlag(text.trim()) === undefined)
      return invalid(
        CONTROL_PREFIX + flag,
        `must be "true" or "false", not ${JSON.stringify(text.slice(0, 20))}`,
      );
  }
  return undefined;
}

export const wakesToDemand = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[WAKE]?.trim() === "demand";

/** The ExternalMetric that says which pods are busy. Helm renders an unset value as an empty one. */
export const busyPodsMetric = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[BUSY_PODS]?.trim() || undefined;
