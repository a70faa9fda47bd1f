// The cluster's HPAs, by owner and by workload.
import { type Cluster, withoutManagedFields } from "../../kube/cluster.js";
import type { Informer } from "../../kube/informer.js";
import type { Index } from "../../kube/store.js";
import { conditionOf, SCALING_ACTIVE } from "../../plans/conditions.js";
import { hasJustScaled, replicasOf } from "../../plans/hpa-status.js";
import { abridge } from "../../plans/scaled-object/abridge.js";
import { shapeOf } from "../../plans/scaled-object/hpa-drift.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import { controllerOf, type KubeObject, objectKey } from "../../resources/object.js";
import { targetKey } from "../../resources/scale-target.js";
import { HpaBudget, type KeptHpa } from "./hpa-budget.js";

/** The whole status is kept only while it tells of a change, for the history. */
function trimmed(hpa: Hpa): Hpa {
  const conditions = [conditionOf(hpa.status, SCALING_ACTIVE) ?? []].flat();
  const { metadata } = withoutManagedFields(hpa);
  return {
    // An update replaces both whole, so what is abridged is never written back.
    metadata: { ...metadata, labels: abridge(metadata.labels), annotations: abridge(metadata.annotations) },
    spec: hpa.spec,
    status: hasJustScaled(hpa) ? hpa.status : { conditions, currentReplicas: replicasOf(hpa) },
  };
}

export class Hpas {
  readonly informer: Informer<KeptHpa>;
  readonly #byOwner: Index<Hpa>;
  readonly #byTarget: Index<Hpa>;

  constructor(cluster: Cluster, namespaces: readonly string[] | undefined, memoryBudgetBytes?: number) {
    const budget = new HpaBudget(memoryBudgetBytes);
    this.informer = cluster.inform<KeptHpa>({
      kind: HPA,
      namespaces,
      project: (hpa) => budget.hold(trimmed(hpa)),
    });
    this.informer.onChange((before, after) => before && !after && budget.release(before));
    this.#byOwner = this.informer.index((hpa) => controllerOf(hpa)?.uid);
    this.#byTarget = this.informer.index(({ metadata, spec }) =>
      targetKey(metadata.namespace, spec.scaleTargetRef),
    );
  }

  ownedBy({ metadata }: KubeObject): Hpa[] {
    return this.#byOwner.get(metadata.uid ?? "");
  }

  onTarget(key: string): Hpa[] {
    return this.#byTarget.get(key);
  }

  /** Calls back with the key of the ScaledObject whose HPA was edited, deleted, or started or stopped working. */
  onOwnedChange(listener: (key: string) => void): void {
    const state = (hpa: Hpa | undefined): string | undefined =>
      hpa && shapeOf(hpa) + conditionOf(hpa.status, SCALING_ACTIVE)?.reason;
    this.informer.onChange((before, after) => {
      const hpa = [before, after].find((each) => each && controllerOf(each)?.kind === SCALED_OBJECT.kind);
      if (hpa && state(before) !== state(after))
        listener(objectKey(hpa.metadata.namespace, controllerOf(hpa)?.name ?? ""));
    });
  }
}
