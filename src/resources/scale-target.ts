// Which workload a scaleTargetRef means, and the record that a ScaledObject was admitted for it.
import type { ScaleTargetRef } from "./hpa.js";
import { groupOf } from "./kinds.js";
import type { Condition, Manifest } from "./object.js";

const APPS_KINDS = ["Deployment", "StatefulSet", "ReplicaSet"];
/** Old manifests say `extensions/v1beta1` or `apps/v1beta2`, and some say only `v1`. */
const APPS_GROUPS = ["apps", "extensions", ""];

/** Kubernetes' own workloads are found by their kind, whichever of their apiVersions was written. */
export function withCurrentVersion<T extends Pick<ScaleTargetRef, "apiVersion" | "kind">>(reference: T): T {
  const kind = APPS_KINDS.find((name) => name.toLowerCase() === reference.kind.toLowerCase());
  if (!kind || (kind === reference.kind && reference.apiVersion === "apps/v1")) return reference;
  return APPS_GROUPS.includes(groupOf(reference.apiVersion))
    ? { ...reference, apiVersion: "apps/v1", kind }
    : reference;
}

/** A Deployment or a StatefulSet. KEDA refuses some mistakes only on these, so others must go on running. */
export function isBuiltInWorkload(reference: Pick<ScaleTargetRef, "apiVersion" | "kind">): boolean {
  const { apiVersion, kind } = withCurrentVersion(reference);
  return apiVersion === "apps/v1" && (kind === "Deployment" || kind === "StatefulSet");
}

/** Equal for references to one workload. */
export function targetKey(namespace: string | undefined, written: Partial<ScaleTargetRef>): string {
  const { apiVersion, kind } = withCurrentVersion({
    apiVersion: String(written.apiVersion || "apps/v1"),
    kind: String(written.kind || "Deployment"),
  });
  return `${namespace}/${groupOf(apiVersion)}/${kind.toLowerCase()}/${written.name}`;
}

export const targetKeyOf = ({ metadata, spec }: Manifest): string =>
  targetKey(metadata.namespace, (spec as { scaleTargetRef?: ScaleTargetRef })?.scaleTargetRef ?? {});

/** A condition, because KEDA's CRDs prune `status.admittedFor`. Its message is the workload's key and no more. */
export const admittedCondition = (object: Manifest): Condition => ({
  type: "Admitted",
  status: "True",
  reason: "WorkloadAdmitted",
  message: targetKeyOf(object),
});

/** Its HPA would show that too, but a pause deletes the HPA. Version 0.1 wrote only `admittedFor`. */
function admittedKeyOf(object: Manifest): string | undefined {
  const status = object.status as { admittedFor?: string; conditions?: Condition[] } | undefined;
  return status?.admittedFor ?? status?.conditions?.find(({ type }) => type === "Admitted")?.message;
}

export const isAdmitted = (object: Manifest): boolean => admittedKeyOf(object) === targetKeyOf(object);

/** The workload that it scaled until scaleTargetRef was changed. Discovery finds the version that is served. */
export function formerTargetOf(object: Manifest): ScaleTargetRef | undefined {
  const [, group, kind, name] = admittedKeyOf(object)?.split("/") ?? [];
  if (!kind || !name) return undefined;
  const former = { apiVersion: group ? `${group}/v1` : "v1", kind, name };
  // An object that was restored into another namespace still has the same target.
  return targetKey(object.metadata.namespace, former) === targetKeyOf(object) ? undefined : former;
}
