// What a ScaledJob's decisions use of its Jobs and their pods.
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import { controllerOf, type KubeObject, objectKey } from "../../resources/object.js";
import type { Pod, PodTemplate } from "../../resources/workload.js";
import { GENERATION_ANNOTATION, HASH_ANNOTATION } from "./template.js";

export interface Member extends KubeObject {
  /** The key of the ScaledJob that its label names. */
  scaledJob: string;
  ownerUid?: string;
}

export interface JobFacts extends Member {
  createdAt: number;
  finished?: { as: "Complete" | "Failed"; at: number };
  templateHash?: string;
  generation?: string;
  /** By the Job's own status, which also remembers pods that are gone, or by an edit that deletes pods uncounted. */
  mayHaveRun: boolean;
  /** Set if its podFailurePolicy lets a pod end uncounted: the time by which it had its first pod. */
  firstPodBy?: number;
  activePods: number;
  /** The template's own. Any other was injected, as a service mesh does, and takes no work. */
  containers: string[];
}

export interface PodFacts extends Member {
  createdAt: number;
  started: boolean;
  /** The containers that have failed, or wait to be restarted. */
  down: string[];
  trueConditions: string[];
  /** While it is Pending, the containers that have run. In any later phase, all may have. */
  ran: string[] | "all";
  /** Since when a node has been starting it, with no error reported. */
  startingSince?: number;
}

interface Job extends KubeObject {
  spec?: { template?: PodTemplate; podFailurePolicy?: { rules?: { action: string }[] } };
  status?: {
    active?: number;
    ready?: number;
    succeeded?: number;
    failed?: number;
    uncountedTerminatedPods?: { succeeded?: string[]; failed?: string[] };
    startTime?: string;
    completionTime?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
  };
}

export interface JobSnapshot {
  jobs: JobFacts[];
  /** `undefined` while pods cannot be seen. */
  podsOf?: (job: JobFacts) => PodFacts[];
  /** The highest number of any Job in the same view, deleted ones included. */
  sequence: number;
  /** Whether only this process remembers that number, so that another would name the same Jobs differently. */
  isSequencePrivate: boolean;
  /** When a Job or pod was last seen to change. A reading from before then may count work twice. */
  changedAt: number;
}

function member(object: KubeObject): Member {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, labels } = object.metadata;
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
    scaledJob: objectKey(namespace, labels?.[SCALED_JOB_LABEL] ?? ""),
    ownerUid: controllerOf(object)?.uid,
  };
}

/** Suspending a Job or lowering its parallelism deletes pods. A queue such as Kueue starts a Job with one edit. */
function wasEdited({ metadata: { generation = 1 }, status }: Job): boolean {
  const isResumed = status?.conditions?.some((each) => each.type === "Suspended" && each.status === "False");
  return generation > (isResumed ? 2 : 1);
}

/** A Job gets its first pod as it starts, and the successor of a failed one at least 10 s later. */
const FIRST_POD_MS = 5_000;

export function jobFacts(job: Job): JobFacts {
  const { annotations, creationTimestamp } = job.metadata;
  const end = job.status?.conditions?.find(
    ({ type, status }) => status === "True" && (type === "Complete" || type === "Failed"),
  );
  // A failed Job has no completionTime.
  const at = Date.parse(job.status?.completionTime ?? end?.lastTransitionTime ?? creationTimestamp ?? "");
  const {
    active = 0,
    ready = 0,
    succeeded = 0,
    failed = 0,
    uncountedTerminatedPods,
    startTime,
  } = job.status ?? {};
  const uncounted = Object.values(uncountedTerminatedPods ?? {}).flat().length;
  const ignoresFailures = job.spec?.podFailurePolicy?.rules?.some(({ action }) => action === "Ignore");
  const { initContainers = [], containers = [] } = job.spec?.template?.spec ?? {};
  return {
    ...member(job),
    createdAt: Date.parse(creationTimestamp ?? ""),
    finished: end && { as: end.type === "Complete" ? "Complete" : "Failed", at },
    templateHash: annotations?.[HASH_ANNOTATION],
    generation: annotations?.[GENERATION_ANNOTATION],
    mayHaveRun: ready + succeeded + failed + uncounted > 0 || wasEdited(job),
    firstPodBy: ignoresFailures && startTime ? Date.parse(startTime) + FIRST_POD_MS : undefined,
    activePods: active,
    containers: [...initContainers, ...containers].map(({ name }) => name),
  };
}

/** The reasons for which a healthy container waits. */
const STARTING = ["ContainerCreating", "PodInitializing"];

export function podFacts(pod: Pod): PodFacts {
  const {
    phase = "Pending",
    conditions = [],
    initContainerStatuses = [],
    containerStatuses = [],
  } = pod.status ?? {};
  const containers = [...initContainerStatuses, ...containerStatuses];
  const ran = containers.filter(
    ({ state, lastState, restartCount }) =>
      state?.running || state?.terminated || lastState?.terminated || restartCount,
  );
  const isStuck = containers.some(
    ({ state }) => state?.waiting?.reason && !STARTING.includes(state.waiting.reason),
  );
  const scheduledAt = conditions.find(({ type }) => type === "PodScheduled")?.lastTransitionTime;
  return {
    ...member(pod),
    createdAt: Date.parse(pod.metadata.creationTimestamp ?? ""),
    started: phase === "Running" || phase === "Succeeded",
    down: containerStatuses
      .filter(({ state }) => state?.waiting || state?.terminated?.exitCode)
      .map(({ name }) => name),
    trueConditions: conditions.filter(({ status }) => status === "True").map(({ type }) => type),
    ran: phase === "Pending" ? ran.map(({ name }) => name) : "all",
    startingSince:
      pod.spec?.nodeName && !isStuck
        ? Date.parse(scheduledAt ?? pod.metadata.creationTimestamp ?? "")
        : undefined,
  };
}

/** A kubelet reports a container only after it has started it. A pod that takes longer than this is stuck. */
const LONGEST_START_MS = 5 * 60_000;

/** Whether it is certain that deleting the Job loses no work. */
export function neverRan(job: JobFacts, pods: readonly PodFacts[], now: number): boolean {
  const mayHaveRun = ({ ran, startingSince = -Infinity }: PodFacts): boolean =>
    ran === "all" ||
    ran.some((name) => job.containers.includes(name)) ||
    now - startingSince < LONGEST_START_MS;
  const { firstPodBy, activePods } = job;
  const hasFirstPod = firstPodBy === undefined || pods.some(({ createdAt }) => createdAt <= firstPodBy);
  return !job.mayHaveRun && hasFirstPod && pods.length >= activePods && !pods.some(mayHaveRun);
}
