// Which quotas select which objects, and what the members have last asked of them.
import { describeProblems } from "../../../scalers/contract/problem.js";
import type { Requests } from "../../plans/quota/cost.js";
import type { Needs } from "../../plans/quota/member.js";
import { CLUSTER_SCALING_QUOTA, type Kind, NAMESPACE, SCALING_QUOTA } from "../../resources/kinds.js";
import { type LabelSelector, selectsAll, selectsLabels } from "../../resources/label-selector.js";
import { keyOf, type KubeObject } from "../../resources/object.js";
import {
  clusterScalingQuotas,
  type MemberStatus,
  type Quota,
  type QuotaSpec,
  replicaCostOf,
  scalingQuotas,
} from "../../resources/scaling-quota.js";
import { validate } from "../../resources/validation.js";
import type { ClusterSource } from "../../sources/cluster-source.js";

/** What a member needed at its last reconcile. A new leader starts without it, and goes by the quotas' status. */
export interface Claim {
  needs: Needs;
  /** Its quotas in the order of `over`, each with the share that the run saw. */
  quotas: { kind: Kind; key: string; share?: number }[];
  /** Only where a quota names a resource, and the pod template could be read. */
  requests?: Requests;
  /** They set its priority and its cost, so a change must reach its quotas. */
  tags: Pick<KubeObject["metadata"], "labels" | "annotations">;
}

type Resolved = { spec: QuotaSpec; problem?: undefined } | { spec?: undefined; problem: string };

export const memberName = (kind: Kind, key: string): string => `${kind.kind} ${key}`;

export const kindOfQuota = ({ metadata }: KubeObject): Kind =>
  metadata.namespace === undefined ? CLUSTER_SCALING_QUOTA : SCALING_QUOTA;

const specs = new WeakMap<Quota, Resolved>();
const ledgers = new WeakMap<Quota, Map<string, MemberStatus>>();

export function resolve(quota: Quota): Resolved {
  let resolved = specs.get(quota);
  if (!resolved) {
    const { spec, problems = [] } = validate(
      quota.metadata.namespace === undefined ? clusterScalingQuotas : scalingQuotas,
      quota,
    );
    specs.set(quota, (resolved = spec ? { spec } : { problem: describeProblems(problems) }));
  }
  return resolved;
}

export function ledgerOf(quota: Quota): ReadonlyMap<string, MemberStatus> {
  const ledger = ledgers.get(quota) ?? new Map(quota.status?.members?.map((member) => [member.name, member]));
  ledgers.set(quota, ledger);
  return ledger;
}

/** Of one replica, if that is known. */
export function costOf(quota: Quota, member: KubeObject, requests: Requests | undefined): number | undefined {
  const { spec } = resolve(quota);
  if (!spec) return undefined;
  if (spec.resource) return requests && (requests.get(spec.resource) ?? 0);
  const cost = replicaCostOf(member);
  // A tenant must not make itself cheaper.
  return cost !== undefined && quota.metadata.namespace === undefined ? Math.max(cost, 1) : cost;
}

export class Quotas {
  /** By `memberName`. */
  readonly claims = new Map<string, Claim>();
  /** The quotas whose status this leader has read from the API server. Until then the watch may show an old share. */
  readonly confirmed = new Set<string>();
  #watchesNamespaces = false;

  constructor(
    private readonly source: ClusterSource,
    /** Starts a run. */
    readonly run: (kind: Kind, key: string) => void,
  ) {}

  /** The namespace's own come first. An invalid quota keeps the members that it had. */
  over(kind: Kind, object: KubeObject): Quota[] {
    const clusterWide = this.source.store(CLUSTER_SCALING_QUOTA);
    const namespaced = this.source.store(SCALING_QUOTA);
    if (clusterWide.size + namespaced.size === 0) return [];
    return [namespaced.values(object.metadata.namespace ?? ""), clusterWide.values()].flatMap((quotas) =>
      (quotas as Quota[])
        .filter((quota) => {
          const { spec } = resolve(quota);
          // While its namespace's labels have not arrived, it must not grow unseen.
          return spec
            ? (this.selects(spec, object) ?? true)
            : ledgerOf(quota).has(memberName(kind, keyOf(object)));
        })
        .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
    );
  }

  /** `undefined` while that depends on a namespace that has not been seen. */
  selects(
    {
      selector = {},
      namespaceSelector = {},
    }: { selector?: LabelSelector; namespaceSelector?: LabelSelector },
    { metadata: { namespace = "", labels } }: KubeObject,
  ): boolean | undefined {
    if (!selectsLabels(selector, labels)) return false;
    if (selectsAll(namespaceSelector)) return true;
    const found = this.#namespaces().get(undefined, namespace);
    return found && selectsLabels(namespaceSelector, found.metadata.labels);
  }

  /** Why `over` may be out of date. A cluster without the CRDs has no quotas, and that is certain. */
  whyUnseen(namespace: string | undefined): string | undefined {
    for (const kind of [SCALING_QUOTA, CLUSTER_SCALING_QUOTA]) {
      const store = this.source.store(kind);
      const problem = store.problem(namespace);
      if (problem ? problem.kind !== "absent" : !store.synced(namespace))
        return problem?.message ?? "quotas are still being listed";
    }
    return undefined;
  }

  hasMember(kind: Kind, key: string): boolean {
    return this.claims.has(memberName(kind, key));
  }

  /** The most replicas that a member may have, by its quotas' status. */
  lastCountOf(kind: Kind, object: KubeObject): number {
    const entries = this.over(kind, object).flatMap(
      (quota) => ledgerOf(quota).get(memberName(kind, keyOf(object))) ?? [],
    );
    return Math.max(0, ...entries.flatMap(({ has, share }) => [has, share]));
  }

  /** As text that changes when a member's share does. */
  sharesOf(kind: Kind, object: KubeObject): string {
    return this.over(kind, object)
      .map((quota) => ledgerOf(quota).get(memberName(kind, keyOf(object)))?.share ?? "none")
      .join();
  }

  #namespaces(): ReturnType<ClusterSource["store"]> {
    const namespaces = this.source.store(NAMESPACE);
    if (!this.#watchesNamespaces)
      namespaces.onChange(() => {
        for (const quota of this.source.store(CLUSTER_SCALING_QUOTA).values())
          this.run(CLUSTER_SCALING_QUOTA, keyOf(quota));
      });
    this.#watchesNamespaces = true;
    return namespaces;
  }
}
