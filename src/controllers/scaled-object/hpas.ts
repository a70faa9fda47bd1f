// Watches the cluster's HPAs, and starts a run of a ScaledObject when its HPA changes. Anyone may give an HPA a megabyte
// of metrics. So past the memory budget, the namespace that holds the most has its large HPAs kept without them.
import { type Holding, sizeOf } from "../../base/byte-budget.js";
import { withoutManagedFields } from "../../kube/cluster.js";
import type { Informer } from "../../kube/informer.js";
import { conditionOf, SCALING_ACTIVE, SCALING_LIMITED } from "../../plans/conditions.js";
import { hasJustScaled, replicasOf } from "../../plans/hpa-status.js";
import { abridge } from "../../plans/scaled-object/abridge.js";
import { shapeOf } from "../../plans/scaled-object/hpa-drift.js";
import { wantsMore } from "../../plans/scaled-object/quota.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import { controllerOf, keyOf, objectKey } from "../../resources/object.js";
import type { Context } from "../context.js";

/** About six metrics. A smaller HPA costs less than its metadata may, so it is not counted. */
const UNCOUNTED_BYTES = 4_096;

export interface KeptHpa extends Hpa {
  /** It lacks its metrics and its behavior, so its ScaledObject reads it at each poll. */
  isPartial?: boolean;
}

function strip(hpa: KeptHpa): void {
  const { scaleTargetRef, minReplicas, maxReplicas } = hpa.spec;
  hpa.spec = { scaleTargetRef, minReplicas, maxReplicas };
  hpa.status = { ...hpa.status, currentMetrics: undefined };
  hpa.isPartial = true;
}

/** The whole status is kept only while it tells of a change, for the history. */
function trimmed(hpa: Hpa): Hpa {
  const conditions = [conditionOf(hpa.status, SCALING_ACTIVE) ?? []].flat();
  if (wantsMore(hpa)) conditions.push({ type: SCALING_LIMITED, status: "True", reason: "TooManyReplicas" });
  const { metadata } = withoutManagedFields(hpa);
  return {
    // An update replaces both whole, so what is abridged is never written back.
    metadata: { ...metadata, labels: abridge(metadata.labels), annotations: abridge(metadata.annotations) },
    spec: hpa.spec,
    status: hasJustScaled(hpa) ? hpa.status : { conditions, currentReplicas: replicasOf(hpa) },
  };
}

/** Changes when it is edited, and when it starts or stops working. */
const stateOf = (hpa: Hpa | undefined): string | undefined =>
  hpa && shapeOf(hpa) + conditionOf(hpa.status, SCALING_ACTIVE)?.reason;

export function watchHpas({ cluster, namespaces, source, quotas, manager }: Context): Informer<KeptHpa> {
  const holdings = new Map<string, Holding>();
  function release(hpa: Hpa): void {
    const holding = holdings.get(keyOf(hpa));
    if (holding) source.budget.release(holding);
    holdings.delete(keyOf(hpa));
  }

  /** Counts it in place of its last version. It may be stripped, now or later. */
  function hold(hpa: Hpa): KeptHpa {
    // The store keeps its copy of one that a new list shows unchanged, so that copy must stay the one that counts.
    const kept = hpas.byKey(keyOf(hpa));
    if (kept && kept.metadata.resourceVersion === hpa.metadata.resourceVersion) return kept;
    release(hpa);
    const bytes = sizeOf([hpa.spec, hpa.status?.currentMetrics]);
    if (bytes <= UNCOUNTED_BYTES) return hpa;
    const holding = { namespace: hpa.metadata.namespace ?? "", revoke: () => strip(hpa) };
    holdings.set(keyOf(hpa), holding);
    try {
      source.budget.keep(holding, bytes);
    } catch {
      strip(hpa);
    }
    return hpa;
  }

  const hpas: Informer<KeptHpa> = cluster.inform<KeptHpa>({
    kind: HPA,
    namespaces,
    project: (hpa) => hold(trimmed(hpa)),
  });
  hpas.onChange((before, after) => {
    if (before && !after) release(before);
    const owned = [before, after].find((each) => each && controllerOf(each)?.kind === SCALED_OBJECT.kind);
    if (!owned) return;
    const key = objectKey(owned.metadata.namespace, controllerOf(owned)?.name ?? "");
    // Under a quota the maximum is a share, which only a poll can ask to have raised.
    const needsShare = wantsMore(after) && !wantsMore(before) && quotas.hasMember(SCALED_OBJECT, key);
    if (needsShare || stateOf(before) !== stateOf(after)) manager.enqueue(SCALED_OBJECT, key);
  });
  return hpas;
}
