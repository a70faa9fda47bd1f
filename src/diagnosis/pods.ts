// Whether a workload has the ready pods that it wants, and Kubernetes' own reason if it has not.
import { hasStatus } from "../kube/errors.js";
import type { Hpa, ScaleTargetRef } from "../resources/hpa.js";
import { DEPLOYMENT, EVENT, type Kind, POD, STATEFUL_SET } from "../resources/kinds.js";
import { type LabelSelector, selectsLabels } from "../resources/label-selector.js";
import { SCALED_JOB_LABEL } from "../resources/names.js";
import { type Condition, keyOf, type KubeObject, objectKey } from "../resources/object.js";
import { withCurrentVersion } from "../resources/scale-target.js";
import { matches, parseSelector } from "../resources/selector.js";
import type { Pod } from "../resources/workload.js";
import type { UserCluster } from "./user-cluster.js";

export interface PodTrouble {
  cause: string;
  since?: string;
  remedy: string;
}

export interface Readiness {
  wanted: number;
  /** Absent if the user may not see it. */
  ready?: number;
  trouble?: PodTrouble;
}

interface AppsWorkload extends KubeObject {
  spec: { replicas?: number; selector?: LabelSelector };
  status?: { readyReplicas?: number; conditions?: Condition[] };
}

interface Found extends Readiness {
  uid?: string;
  conditions?: Condition[];
  selects(labels: Record<string, string>): boolean;
}

/** As a Deployment's default progressDeadlineSeconds. Until then a pod with no fault counts as starting. */
const LONGEST_START_MS = 600_000;
const STARTING = ["ContainerCreating", "PodInitializing"];
const NOT_CREATED = "Raise the ResourceQuota, or mend what the policy or webhook in the message refuses.";

const conditionIn = ({ status }: Pod, type: string): Condition | undefined =>
  status?.conditions?.find((each) => each.type === type) as Condition | undefined;

const isReady = (pod: Pod): boolean => conditionIn(pod, "Ready")?.status === "True";

const sentence = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(": ");

/** For a pod that is not ready. With `now`, one that takes too long to start is in trouble too. */
export function podTrouble(pod: Pod, now = NaN): PodTrouble | undefined {
  const { metadata, status } = pod;
  const since = conditionIn(pod, "Ready")?.lastTransitionTime ?? metadata.creationTimestamp;
  const which = `${metadata.name} -n ${metadata.namespace}`;
  const because = (remedy: string, ...cause: (string | undefined)[]): PodTrouble => ({
    cause: sentence(`pod ${metadata.name}`, ...cause),
    since,
    remedy,
  });
  const scheduled = conditionIn(pod, "PodScheduled");
  if (scheduled?.reason === "Unschedulable")
    return because(
      "Add nodes, or ask for less in the pod's requests, affinity or node selector.",
      scheduled.reason,
      scheduled.message,
    );
  for (const container of [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]) {
    const { name, ready, restartCount = 0, state, lastState } = container;
    const { reason, message } = state?.waiting ?? {};
    const ended = (state?.terminated ?? lastState?.terminated)?.reason;
    // Between two back-offs, a container that keeps crashing is not waiting.
    if (reason === "CrashLoopBackOff" || (!ready && restartCount > 1 && ended && ended !== "Completed"))
      return because(
        `Read why it ends: kubectl logs ${which} -c ${name} --previous`,
        "CrashLoopBackOff",
        `the container ${name} has restarted ${restartCount} times${ended ? `, last with ${ended}` : ""}`,
      );
    if (reason && !STARTING.includes(reason))
      return because(
        `Correct the image, its pull Secret or what else the message names: kubectl describe pod ${which}`,
        reason,
        message,
      );
  }
  if (!(now - Date.parse(since ?? "") > LONGEST_START_MS)) return undefined;
  const { reason = status?.phase, message } = conditionIn(pod, "Ready") ?? scheduled ?? {};
  return because(
    `See its Events and its readiness probe: kubectl describe pod ${which}`,
    reason,
    message ?? "it does not get ready",
  );
}

/** A `Value` target asks for a multiple of the ready pods. With none the HPA reports no fault, and never scales up. */
export function valueTargetFault(
  hpa: Hpa | undefined,
  pods: Partial<Readiness> | undefined,
): string | undefined {
  const metric = hpa?.spec.metrics?.find(({ external }) => external?.target.type === "Value")?.external
    ?.metric.name;
  if (!hpa || metric === undefined || pods?.ready !== 0 || !pods.wanted) return undefined;
  const { kind, name } = hpa.spec.scaleTargetRef;
  return `${kind} ${name} has no ready pod, and ${metric} has a Value target, so it asks for 0 replicas whatever its value`;
}

/** Lists each kind once, and pods only where a workload lacks some, so a whole fleet costs a few requests. */
export class PodSurvey {
  readonly #workloads = new Map<Kind, Promise<Map<string, AppsWorkload> | undefined>>();

  constructor(
    private readonly cluster: UserCluster,
    /** Absent for all of them. */
    private readonly scope: string | undefined,
  ) {}

  /** `undefined` if the workload is missing, or hidden from this user. */
  async readiness(namespace: string, target: ScaleTargetRef): Promise<Readiness | undefined> {
    const found = await this.#find(namespace, target);
    if (!found) return undefined;
    const { wanted } = found;
    if (wanted <= (found.ready ?? 0)) return { wanted, ready: found.ready ?? 0 };
    const pods = (await this.cluster.list<Pod>(POD, namespace))?.filter(
      ({ metadata, status }) =>
        !metadata.deletionTimestamp && status?.phase !== "Failed" && found.selects(metadata.labels ?? {}),
    );
    const ready = found.ready ?? pods?.filter(isReady).length;
    if (wanted <= (ready ?? 0)) return { wanted, ready };
    const troubles = pods?.flatMap((pod) =>
      isReady(pod) ? [] : (podTrouble(pod, this.cluster.now()) ?? []),
    );
    const lacksPods = (pods?.length ?? 0) < wanted;
    return {
      wanted,
      ready,
      trouble: troubles?.[0] ?? (lacksPods ? await this.#whyNotCreated(namespace, found) : undefined),
    };
  }

  /** A Job's pod need not ever be ready, so only a fault that Kubernetes names counts. */
  async ofJobs(namespace: string, scaledJob: string, running: number): Promise<Readiness> {
    const pods = (await this.cluster.list<Pod>(POD, namespace))?.filter(
      ({ metadata, status }) =>
        metadata.labels?.[SCALED_JOB_LABEL] === scaledJob &&
        ["Pending", "Running"].includes(status?.phase ?? ""),
    );
    const trouble = pods?.flatMap((pod) => (isReady(pod) ? [] : (podTrouble(pod) ?? [])))[0];
    return { wanted: running, ready: pods?.filter(isReady).length, trouble };
  }

  async #find(namespace: string, target: ScaleTargetRef): Promise<Found | undefined> {
    const { apiVersion, kind, name } = withCurrentVersion({ ...target, apiVersion: target.apiVersion ?? "" });
    const listed = [DEPLOYMENT, STATEFUL_SET].find(
      (each) => each.kind === kind && each.apiVersion === apiVersion,
    );
    if (listed && !this.#workloads.has(listed)) {
      const all = this.cluster.list<AppsWorkload>(listed, this.scope);
      this.#workloads.set(
        listed,
        all.then((items) => items && new Map(items.map((item) => [keyOf(item), item]))),
      );
    }
    const byKey = listed && (await this.#workloads.get(listed));
    if (!byKey) return this.#fromScale(namespace, { apiVersion, kind, name });
    const { metadata, spec, status } = byKey.get(objectKey(namespace, name)) ?? {};
    return (
      spec && {
        wanted: spec.replicas ?? 1,
        ready: status?.readyReplicas ?? 0,
        uid: metadata?.uid,
        conditions: status?.conditions,
        selects: (labels) => selectsLabels(spec.selector ?? {}, labels),
      }
    );
  }

  /** Only `/scale` knows where any other kind keeps its count and its selector. */
  async #fromScale(namespace: string, target: ScaleTargetRef): Promise<Found | undefined> {
    try {
      const { replicas, scale } = await this.cluster.workloads.scaleOf(namespace, target);
      const selector = scale.status?.selector ? parseSelector(scale.status.selector) : undefined;
      if (!selector) return { wanted: replicas, ready: scale.status?.replicas, selects: () => false };
      return { wanted: replicas, uid: scale.metadata.uid, selects: (labels) => matches(selector, labels) };
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
      return undefined;
    }
  }

  /** A Deployment has a condition for it. A StatefulSet has only an Event. */
  async #whyNotCreated(namespace: string, { uid, conditions = [] }: Found): Promise<PodTrouble | undefined> {
    const failure = conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
    if (failure)
      return {
        cause: sentence(failure.reason, failure.message),
        since: failure.lastTransitionTime,
        remedy: NOT_CREATED,
      };
    type Event = KubeObject & {
      involvedObject: { uid?: string };
      message: string;
      firstTimestamp?: string;
      lastTimestamp?: string;
    };
    const events = await this.cluster.list<Event>(EVENT, namespace, { fieldSelector: "reason=FailedCreate" });
    // Its controller tries again at least this often.
    const event = events?.findLast(
      ({ involvedObject, lastTimestamp = "" }) =>
        involvedObject.uid === uid && this.cluster.now() - Date.parse(lastTimestamp) < 1_020_000,
    );
    return (
      event && {
        cause: sentence("FailedCreate", event.message),
        since: event.firstTimestamp,
        remedy: NOT_CREATED,
      }
    );
  }
}
