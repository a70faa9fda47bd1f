// Tells which kind a resource's name means, in a URL or in a rule.
import { LRUCache } from "lru-cache";
import { MetricError } from "../../scalers/contract/index.js";
import type { KubeClient } from "../kube/client.js";
import { kindsIn, versionsOf } from "../kube/discovery.js";
import { DEPLOYMENT, groupOf, JOB, type Kind, NAMESPACE, POD, STATEFUL_SET } from "../resources/kinds.js";

const builtIn = (apiVersion: string, kind: string, plural: string, namespaced = true): Kind => ({
  apiVersion,
  kind,
  plural,
  namespaced,
});

/** These need no cluster, so that `check` and `query` know them too. */
const BUILT_IN = [
  ...[POD, NAMESPACE, DEPLOYMENT, STATEFUL_SET, JOB],
  builtIn("v1", "Service", "services"),
  builtIn("v1", "Node", "nodes", false),
  builtIn("v1", "PersistentVolume", "persistentvolumes", false),
  builtIn("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
  builtIn("apps/v1", "ReplicaSet", "replicasets"),
  builtIn("apps/v1", "DaemonSet", "daemonsets"),
  builtIn("batch/v1", "CronJob", "cronjobs"),
  builtIn("networking.k8s.io/v1", "Ingress", "ingresses"),
];

interface ResourceName {
  /** As in Kubernetes, its beginning is enough, so an empty one stands for any. */
  group: string;
  /** Singular or plural. */
  resource: string;
}

export const isNameOf = ({ apiVersion, kind, plural }: Kind, { group, resource }: ResourceName): boolean =>
  [kind.toLowerCase(), plural].includes(resource.toLowerCase()) &&
  // Rules from before Kubernetes 1.22 have Ingresses and Deployments in `extensions`.
  (group === "extensions" || groupOf(apiVersion).startsWith(group));

function parseName(text: string): ResourceName {
  const [resource = "", ...group] = text.split(".");
  return { resource, group: group.join(".") };
}

/** `text` is as in `ingresses.networking.k8s.io`. */
export const builtInKind = (text: string): Kind | undefined =>
  BUILT_IN.find((kind) => isNameOf(kind, parseName(text)));

const REMEMBER_MS = 60_000;

export class ResourceNames {
  readonly #groups = new LRUCache<string, Kind[]>({
    max: 200,
    ttl: REMEMBER_MS,
    // An outage of the API server must not end what worked before it.
    allowStale: true,
    noDeleteOnFetchRejection: true,
    fetchMethod: (group) => this.#discover(group),
  });

  constructor(private readonly client?: KubeClient) {}

  /** Throws NOT_FOUND. */
  async kindOf(text: string): Promise<Kind> {
    const name = parseName(text);
    const kind =
      builtInKind(text) ?? (await this.#groups.fetch(name.group))?.find((it) => isNameOf(it, name));
    if (kind) return kind;
    const reason = this.client ? "the cluster has no resource" : "without a cluster, nothing is known of";
    throw new MetricError(
      "NOT_FOUND",
      `${reason} ${text}; a resource is plural with its group, as in deployments.apps`,
    );
  }

  async #discover(group: string): Promise<Kind[]> {
    if (!this.client || !/^([a-z0-9][a-z0-9.-]*)?$/.test(group)) return [];
    const kinds: Kind[] = [];
    for (const apiVersion of await versionsOf(this.client, group))
      kinds.push(...(await kindsIn(this.client, apiVersion)));
    return kinds;
  }
}
