// The pod template of a ScaledObject's target, where variables and a ServiceAccount's role come from.
import type { ScaleTargetRef } from "../resources/hpa.js";
import { withCurrentVersion } from "../resources/scale-target.js";
import type { PodSpec, Workload } from "../resources/workload.js";
import { type Fetch, referenceTo } from "../sources/source.js";
import { fetchRequired } from "./stored-values.js";

export const fetchWorkload = (fetch: Fetch, namespace: string, target: ScaleTargetRef): Promise<Workload> =>
  fetchRequired(fetch, referenceTo(withCurrentVersion(target), namespace, target.name));

/** An Argo Rollout may have no template of its own, and name the workload that holds it. */
export async function targetPodSpec(
  fetch: Fetch,
  namespace: string,
  target: ScaleTargetRef,
): Promise<PodSpec> {
  const { template, workloadRef } = (await fetchWorkload(fetch, namespace, target)).spec ?? {};
  if (!workloadRef?.name || template?.spec?.containers?.length) return template?.spec ?? {};
  const holder = await fetchWorkload(fetch, namespace, {
    apiVersion: "apps/v1",
    kind: "Deployment",
    ...workloadRef,
    name: workloadRef.name,
  });
  return (holder.spec?.template ?? holder.template)?.spec ?? {};
}
