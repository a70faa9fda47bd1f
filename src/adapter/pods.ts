// The pods that a Pods metric is asked for, from a watch, so that a query costs the API server nothing.
import { LRUCache } from "lru-cache";
import { MetricError } from "../../scalers/contract/index.js";
import { type Clock, waitAtMost } from "../base/clock.js";
import type { Cluster } from "../kube/cluster.js";
import type { Informer } from "../kube/informer.js";
import type { Index, Store } from "../kube/store.js";
import { POD } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { matches, type Selector } from "../resources/selector.js";

/** Gives the names in order, so that the same pods make the same query. `undefined` stands for any pod. */
export type FindPods = (namespace: string, selector: Selector) => Promise<string[] | undefined>;

/** Short, because one of the HPA controller's few workers waits meanwhile. */
const WAIT_FOR_LIST_MS = 3_000;

const byNamespace = (pods: Store<KubeObject>): Index<KubeObject> =>
  pods.index(({ metadata }) => metadata.namespace);

const namesOf = (pods: readonly KubeObject[], selector: Selector): string[] =>
  pods.flatMap(({ metadata: { name, labels = {} } }) => (matches(selector, labels) ? [name] : [])).sort();

/** Files seldom hold pods, so without a selector they do not narrow the answer. */
export function podsInFiles(pods: Store<KubeObject>): FindPods {
  const index = byNamespace(pods);
  return (namespace, selector) =>
    Promise.resolve(selector.requirements.length === 0 ? undefined : namesOf(index.get(namespace), selector));
}

/** The watch begins with the first query, so a cluster without Pods metrics pays nothing. */
export function podsInCluster(cluster: Cluster, clock: Clock, namespaces?: readonly string[]): FindPods {
  // The pods of a workload have equal labels, and one copy serves them all.
  const shared = new LRUCache<string, Record<string, string>>({ max: 1_000 });
  function project({ metadata: { name, namespace, labels = {} } }: KubeObject): KubeObject {
    const text = JSON.stringify(labels);
    if (!shared.has(text)) shared.set(text, labels);
    return { metadata: { name, namespace, labels: shared.get(text) } };
  }
  function start(): { pods: Informer<KubeObject>; index: Index<KubeObject>; listed: Promise<void> } {
    const pods = cluster.inform({ kind: POD, namespaces, metadataOnly: true, project });
    const listed = new Promise<void>((resolve) => (pods.onListed = () => pods.synced() && resolve()));
    return { pods, index: byNamespace(pods), listed };
  }
  let watch: ReturnType<typeof start> | undefined;

  return async (namespace, selector) => {
    const { pods, index, listed } = (watch ??= start());
    if (!pods.synced(namespace) && !pods.problem(namespace))
      await waitAtMost(clock, WAIT_FOR_LIST_MS, listed);
    const problem = pods.problem(namespace);
    if (!pods.synced(namespace) || problem?.kind === "forbidden")
      throw new MetricError("UNAVAILABLE", problem?.message ?? "still listing pods");
    return namesOf(index.get(namespace), selector);
  };
}
