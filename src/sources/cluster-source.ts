import { MetricError } from "../../scalers/contract/index.js";
import { type Cluster, withoutManagedFields } from "../kube/cluster.js";
import type { Informer } from "../kube/informer.js";
import { Workloads } from "../kube/workloads.js";
import { LAST_APPLIED } from "../resources/annotations.js";
import { customResources } from "../resources/custom-resources.js";
import {
  CLUSTER_TRIGGER_AUTHENTICATION,
  type Kind,
  NAMESPACE,
  resourceName,
  SCALED_JOB,
  SCALED_OBJECT,
  SECRET,
  TRIGGER_AUTHENTICATION,
} from "../resources/kinds.js";
import { type KubeObject, type Manifest, sameSpec } from "../resources/object.js";
import { ALLOWED_NAMESPACES } from "../resources/trigger-authentication.js";
import { QUOTA_KINDS } from "../resources/scaling-quota.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import { ByteBudget } from "../base/byte-budget.js";
import type { Clock } from "../base/clock.js";
import { withinBudget } from "./large-objects.js";
import { liveCluster } from "./live-cluster.js";
import { ReferencedObjects } from "./referenced-objects.js";
import {
  describeReference,
  type LiveCluster,
  type ObjectSource,
  type Reference,
  referenceKey,
  referenceTo,
} from "./source.js";

const AUTHENTICATION_KINDS = [TRIGGER_AUTHENTICATION, CLUSTER_TRIGGER_AUTHENTICATION];

const isScaled = ({ kind }: Kind): boolean => kind === SCALED_OBJECT.kind || kind === SCALED_JOB.kind;

/** An annotation, so a change to it leaves the generation alone. */
const confinement = ({ metadata }: Manifest): string | undefined =>
  metadata.annotations?.[ALLOWED_NAMESPACES];

function trimmed(object: Manifest): Manifest {
  delete object.metadata.annotations?.[LAST_APPLIED];
  return withoutManagedFields(object);
}

export class ClusterSource implements ObjectSource {
  readonly workloads: Workloads;
  readonly live: LiveCluster;
  readonly budget: ByteBudget;
  readonly #informers = new Map<string, Informer<Manifest>>();
  readonly #referenced: ReferencedObjects;
  /** TriggerAuthentications that were wanted before their list had arrived. */
  readonly #askedTooEarly = new Set<string>();
  readonly #listeners: ((key: string) => void)[] = [];

  constructor(
    private readonly cluster: Cluster,
    clock: Clock,
    private readonly namespaces: readonly string[] | undefined,
    private readonly leftToKeda: readonly string[] = [],
    restrictSecretAccess = false,
    memoryBudgetBytes?: number,
  ) {
    const notify = (key: string): void => this.#listeners.forEach((listener) => listener(key));
    this.budget = new ByteBudget(memoryBudgetBytes);
    this.workloads = new Workloads(cluster.client);
    this.live = liveCluster(cluster.client, this.workloads, restrictSecretAccess);
    this.#referenced = new ReferencedObjects(
      cluster,
      this.workloads.discovery,
      clock,
      (kind) => namespaces !== undefined || (restrictSecretAccess && kind.kind === SECRET.kind),
      notify,
      this.budget,
    );
    // What KEDA runs is never received, so it is not resolved, polled, served or alerted on here.
    const notKedas = leftToKeda.map((namespace) => `metadata.namespace!=${namespace}`).join();
    for (const kind of customResources) {
      const fieldSelector = isScaled(kind) ? notKedas : undefined;
      const { project, follow } = withinBudget(this.budget);
      const informer = cluster.inform<Manifest>({
        kind,
        namespaces,
        // A cluster that was upgraded without the CRDs of schedules or quotas goes on working.
        optional: [...SCHEDULE_KINDS, ...QUOTA_KINDS].some((each) => each === kind),
        fieldSelector,
        project: (object) => project(trimmed(object)),
      });
      follow(informer);
      this.#informers.set(kind.kind, informer);
    }
    for (const kind of AUTHENTICATION_KINDS) {
      this.store(kind).onListed = () => {
        const keys = [...this.#askedTooEarly];
        this.#askedTooEarly.clear();
        keys.forEach(notify);
      };
      this.store(kind).onChange((before, after) => {
        const { namespace, name } = ((after ?? before) as Manifest).metadata;
        if (!before || !after || !sameSpec(before, after) || confinement(before) !== confinement(after))
          notify(referenceKey(referenceTo(kind, namespace, name)));
      });
    }
  }

  /** The resources that have neither been listed nor refused yet. */
  get awaited(): string[] {
    const kinds = [...customResources, NAMESPACE];
    return kinds.filter(({ kind }) => this.#informers.get(kind)?.settled === false).map(resourceName);
  }

  /** Namespaces are watched from the first time that they are asked for. */
  store({ kind }: Kind): Informer<Manifest> {
    if (kind === NAMESPACE.kind && !this.#informers.has(kind)) {
      const project = ({ metadata: { name, labels } }: Manifest): Manifest => ({
        metadata: { name, labels },
      });
      this.#informers.set(kind, this.cluster.inform({ kind: NAMESPACE, project }));
    }
    const informer = this.#informers.get(kind);
    if (!informer) throw new Error(`${kind} is not watched`);
    return informer;
  }

  explainAbsence(kind: Kind, namespace: string, name: string): MetricError {
    const absent = `${describeReference(referenceTo(kind, kind.namespaced ? namespace : undefined, name))} does not exist`;
    if (kind.namespaced && this.namespaces?.includes(namespace) === false) {
      return new MetricError(
        "NOT_FOUND",
        `namespace ${namespace} is not among those given to --watch-namespace`,
      );
    }
    if (isScaled(kind) && this.leftToKeda.includes(namespace)) {
      return new MetricError(
        "NOT_FOUND",
        `namespace ${namespace} is left to KEDA, and its queries reach KEDA only with --keda-operator or --forward-to`,
      );
    }
    const informer = this.store(kind);
    const problem = informer.problem(namespace);
    if (problem?.kind === "absent") return new MetricError("NOT_FOUND", `${absent}: ${problem.message}`);
    if (informer.synced(namespace) && problem?.kind !== "forbidden")
      return new MetricError("NOT_FOUND", absent);
    return new MetricError("UNAVAILABLE", problem?.message ?? `still listing ${resourceName(kind)}`);
  }

  async fetch<T extends KubeObject>(reference: Reference): Promise<T | undefined> {
    const { namespace, name } = reference;
    const kind = AUTHENTICATION_KINDS.find((it) => it.kind === reference.kind);
    if (!kind) return (await this.#referenced.fetch(reference)) as T | undefined;
    const object = this.store(kind).get(namespace, name);
    if (!object && !this.store(kind).synced(namespace)) {
      this.#askedTooEarly.add(referenceKey(reference));
      throw this.explainAbsence(kind, namespace ?? "", name);
    }
    return object as T | undefined;
  }

  forget(key: string): void {
    this.#askedTooEarly.delete(key);
    this.#referenced.forget(key);
  }

  onReferenceChange(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }
}
