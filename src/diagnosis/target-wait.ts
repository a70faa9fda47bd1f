// What `status` and `explain` say of a target wait. The controller has worked it out, and keeps it in a condition.
import { conditionOf } from "../plans/conditions.js";
import type { Status } from "../plans/step.js";
import type { Manifest } from "../resources/object.js";
import { hasTargetWait, TARGET_WAIT_CONDITION } from "../resources/target-wait.js";

export interface WaitReport {
  message: string;
  /** Only where the target is missed, or cannot be followed. */
  remedy?: string;
}

const MEND = "Mend what the message names.";
const REMEDIES: Record<string, string> = {
  CatchingUp:
    "Pods are on their way. If surges do this often, raise minReplicaCount or make pods start sooner.",
  Limited: "Raise the limit that the message names, or the target wait.",
  TooFewPartitions: "Add partitions, or make each consumer faster.",
  PodsNotReady: "Find out why the pods do not start.",
  Saturated: "Find what the pods share and have used up.",
  NoPodRate: MEND,
  CounterUnknown: MEND,
  Invalid: MEND,
};

export function waitReportOf(object: Manifest<Status>): WaitReport | undefined {
  const { reason = "", message } = conditionOf(object.status, TARGET_WAIT_CONDITION) ?? {};
  return message && hasTargetWait(object) ? { message, remedy: REMEDIES[reason] } : undefined;
}
