// What a workload's pods tell a target wait: how many can work, how many are on their way, and how long that takes.
import type { Pod } from "../../resources/workload.js";

/** In milliseconds of the cluster's time. */
export interface PodTimes {
  createdAt: number;
  /** Absent while it is not ready. */
  readyAt?: number;
  hasRestarted?: boolean;
}

export interface Pods {
  ready: number;
  /** When each of the others was created. */
  starting: number[];
  /** Absent if no pod shows it. */
  startSeconds?: number;
}

const NEWEST = 9;
/** A pod that took longer was stuck, or has been ready before. */
const LONGEST_START_SECONDS = 1_800;

/** Nothing for a pod that has finished or is being deleted. */
export function podTimes({ metadata, status }: Pod): PodTimes | undefined {
  if (metadata.deletionTimestamp || status?.phase === "Succeeded" || status?.phase === "Failed") return;
  const createdAt = Date.parse(metadata.creationTimestamp ?? "");
  const ready = status?.conditions?.find((each) => each.type === "Ready" && each.status === "True");
  const readyAt = ready && Date.parse(ready.lastTransitionTime ?? "");
  const hasRestarted = status?.containerStatuses?.some(({ restartCount = 0 }) => restartCount > 0);
  return { createdAt, readyAt, hasRestarted };
}

/** The start-up time is the median of the newest pods that became ready, so one that never does teaches nothing. */
export function summarizePods(pods: readonly PodTimes[]): Pods {
  const starting = pods.filter(({ readyAt }) => readyAt === undefined).map(({ createdAt }) => createdAt);
  const seconds = pods
    .toSorted((a, b) => b.createdAt - a.createdAt)
    .map(({ createdAt, readyAt = NaN, hasRestarted }) => (hasRestarted ? NaN : (readyAt - createdAt) / 1000))
    .filter((each) => each <= LONGEST_START_SECONDS)
    .slice(0, NEWEST)
    .map((each) => Math.max(each, 0))
    .sort((a, b) => a - b);
  return { ready: pods.length - starting.length, starting, startSeconds: seconds[(seconds.length - 1) >> 1] };
}
