// What the webhook may see of the cluster: the object's workload, its TriggerAuthentications and the other
// autoscalers of its namespace. It never looks at a Secret, not even to see whether it exists.
import type { Schedules } from "../../catalog/schedules.js";
import type { KubeClient } from "../../kube/client.js";
import type { Store } from "../../kube/store.js";
import type { Hpa, ScaleTargetRef } from "../../resources/hpa.js";
import {
  CLUSTER_TRIGGER_AUTHENTICATION,
  groupOf,
  HPA,
  type Kind,
  LIMIT_RANGE,
  pathOf,
  SCALED_OBJECT,
  TRIGGER_AUTHENTICATION,
} from "../../resources/kinds.js";
import type { KubeObject, Manifest } from "../../resources/object.js";
import { scaledObjects } from "../../resources/scaled-object.js";
import type { Workload } from "../../resources/workload.js";
import type { LimitRange, Others } from "../../rules/admission.js";
import type { Neighbours } from "../../rules/review.js";
import type { Policy } from "../../rules/scope.js";
import { Unseen } from "../../rules/unseen.js";
import type { ClusterSource } from "../../sources/cluster-source.js";
import type { Reference } from "../../sources/source.js";

export interface Surroundings {
  client: KubeClient;
  source: ClusterSource;
  policy: Policy;
  schedules?: Schedules;
  /** Absent where no controllers run. */
  hpas?: Store<Hpa>;
}

// Short, so that an answer without the workload still arrives before kube-apiserver stops waiting.
const READ = { timeoutMs: 1_000 };

const outOfSight = (): Promise<never> => Promise.reject(new Unseen("it is not read on admission", true));

async function readWorkload(
  { client, source }: Surroundings,
  namespace: string,
  target: ScaleTargetRef,
): Promise<Workload | undefined> {
  const kind = await source.workloads.discovery.kindOf(target);
  // In the core group a "workload" could be a Secret.
  if (groupOf(kind.apiVersion) === "") return outOfSight();
  return client.find<Workload>(pathOf(kind, namespace, target.name), READ);
}

/** `from` says how the other autoscalers are found: watches cost nothing, and lists are up to date. */
export async function neighboursOf(
  object: Manifest,
  around: Surroundings,
  from: "watches" | "lists",
): Promise<Neighbours> {
  const { client, source, policy } = around;
  const { namespace = "" } = object.metadata;
  const target =
    object.kind === SCALED_OBJECT.kind
      ? scaledObjects.spec.safeParse(object.spec).data?.scaleTargetRef
      : undefined;
  let read: Promise<Workload | undefined> | undefined;
  const workload = (): Promise<Workload | undefined> =>
    (read ??= target ? readWorkload(around, namespace, target).catch(outOfSight) : outOfSight());

  function fetch<T extends KubeObject>(reference: Reference): Promise<T | undefined> {
    const kind = [TRIGGER_AUTHENTICATION, CLUSTER_TRIGGER_AUTHENTICATION].find(
      (it) => it.kind === reference.kind,
    );
    if (kind && source.store(kind).synced(reference.namespace))
      return Promise.resolve(source.store(kind).get(reference.namespace, reference.name) as T | undefined);
    const isTarget =
      reference.kind === target?.kind && reference.name === target.name && reference.namespace === namespace;
    return isTarget ? (workload() as Promise<T | undefined>) : outOfSight();
  }
  if (!target) return { policy, fetch };

  // A list that fails gives no reason to refuse.
  const inNamespace = async <T extends KubeObject>(kind: Kind, store: Store<T> | undefined): Promise<T[]> =>
    from === "lists"
      ? client.list<T>(pathOf(kind, namespace), READ).catch(() => [])
      : (store?.values() ?? []).filter(({ metadata }) => metadata.namespace === namespace);
  const limitRanges: Others["limitRanges"] = () =>
    client.list<LimitRange>(pathOf(LIMIT_RANGE, namespace), READ).catch(() => undefined);
  const [hpas, rivals] = await Promise.all([
    inNamespace(HPA, around.hpas),
    inNamespace(SCALED_OBJECT, source.store(SCALED_OBJECT)),
  ]);
  return { policy, fetch, others: { hpas, scaledObjects: rivals, limitRanges } };
}
