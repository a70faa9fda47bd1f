// Everything that one poll does to a ScaledJob's Jobs, as a pure function.
import type { KubeObject } from "../../resources/object.js";
import { replacedByRollout, type ScaledJobSpec, strategyOf } from "../../resources/scaled-job.js";
import { type JobFacts, type JobSnapshot, neverRan, type PodFacts } from "./jobs.js";
import { countsPending, type Demand, demandFor, type Load } from "./demand.js";
import { HASH_VERSION, templateHash } from "./template.js";

export interface Upkeep {
  /** Unfinished Jobs that were made from another template, and that the rollout strategy lets go. */
  replace: JobFacts[];
  /** Finished Jobs past the history limits. */
  prune: JobFacts[];
  /** Kept Jobs that KEDA would delete, were it to come back and see their generation. */
  restamp: JobFacts[];
}

function beyondHistory(jobs: readonly JobFacts[], as: "Complete" | "Failed", limit: number): JobFacts[] {
  const oldestFirst = jobs
    .filter(({ finished }) => finished?.as === as)
    .sort(
      (a, b) =>
        (a.finished?.at ?? 0) - (b.finished?.at ?? 0) ||
        a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }),
    );
  return oldestFirst.slice(0, Math.max(oldestFirst.length - limit, 0));
}

/** Running Jobs first. It needs no spec, so it also follows an edit that is invalid. */
export function planRestamp({ metadata }: KubeObject, jobs: readonly JobFacts[]): JobFacts[] {
  return jobs
    .filter((job) => !job.metadata.deletionTimestamp && job.generation !== String(metadata.generation))
    .sort((a, b) => Number(Boolean(a.finished)) - Number(Boolean(b.finished)));
}

/** While a reading or the pending count is unknown, or a schedule leaves no room, nothing might replace a deleted Job. */
export function canReplace(
  spec: ScaledJobSpec,
  { podsOf, jobs }: Pick<JobSnapshot, "podsOf" | "jobs">,
  { someFailed, schedule }: Pick<Load, "someFailed" | "schedule">,
): boolean {
  const ceiling = schedule?.maxReplicas;
  if (schedule?.pause || (ceiling !== undefined && jobs.filter(({ finished }) => !finished).length > ceiling))
    return false;
  return !someFailed && (podsOf !== undefined || !countsPending(spec));
}

export function planUpkeep(
  object: KubeObject,
  spec: ScaledJobSpec,
  { jobs: all, podsOf }: Pick<JobSnapshot, "jobs" | "podsOf">,
  now: number,
): Upkeep {
  const jobs = all.filter((job) => !job.metadata.deletionTimestamp);
  // No hash, or one of another format, proves nothing about the template, and so the Job stays.
  const isOutdated = (job: JobFacts): boolean =>
    job.ownerUid === object.metadata.uid &&
    job.templateHash?.startsWith(HASH_VERSION) === true &&
    job.templateHash !== templateHash(spec.jobTargetRef);
  const replaced = replacedByRollout(spec);
  const mayGo = (job: JobFacts): boolean =>
    replaced === "unstarted" ? podsOf !== undefined && neverRan(job, podsOf(job), now) : replaced === "all";
  const replace = jobs.filter((job) => !job.finished && isOutdated(job) && mayGo(job));
  const prune = [
    ...beyondHistory(jobs, "Complete", spec.successfulJobsHistoryLimit),
    ...beyondHistory(jobs, "Failed", spec.failedJobsHistoryLimit),
  ];
  const leaving = new Set([...replace, ...prune]);
  const restamp = planRestamp(object, jobs).filter((job) => !leaving.has(job));
  return { replace, prune, restamp };
}

/** Jobs that are about to be replaced still count, so their successors start only once they are gone. */
export function countJobs(
  spec: ScaledJobSpec,
  { jobs, podsOf }: Pick<JobSnapshot, "jobs" | "podsOf">,
): Pick<Load, "running" | "pending"> {
  const conditions = spec.scalingStrategy?.pendingPodConditions ?? [];
  // A pod in a crash loop is Running, but has yet to take its item, and each poll would start another Job for that.
  // A strategy that is written out counts as KEDA does.
  const hasCrashed = (job: JobFacts, pod: PodFacts): boolean =>
    !strategyOf(spec.scalingStrategy ?? {}) && pod.down.some((name) => job.containers.includes(name));
  const isAtWork = (job: JobFacts, pod: PodFacts): boolean =>
    conditions.length > 0
      ? conditions.every((type) => pod.trueConditions.includes(type))
      : pod.started && !hasCrashed(job, pod);
  const running = jobs.filter(({ finished }) => !finished);
  const pending = podsOf && running.filter((job) => !podsOf(job).some((pod) => isAtWork(job, pod))).length;
  return { running: running.length, pending };
}

export const planCreation = (
  spec: ScaledJobSpec,
  snapshot: Pick<JobSnapshot, "jobs" | "podsOf">,
  readings: Pick<Load, "metrics" | "someFailed" | "schedule" | "quota">,
): Demand => demandFor(spec, { ...countJobs(spec, snapshot), ...readings });

/** `eager` and `custom` can start more Jobs for the same work on every poll. */
export const addsEveryPoll = ({ scalingStrategy }: ScaledJobSpec): boolean =>
  scalingStrategy?.strategy === "eager" || scalingStrategy?.strategy === "custom";

/** A run that is not a poll, as after a restart, an edit or a retry, must not add a round of its own. */
export function isTooSoon(spec: ScaledJobSpec, jobs: readonly JobFacts[], now: number): boolean {
  return (
    addsEveryPoll(spec) && jobs.some(({ createdAt }) => now - createdAt < (spec.pollingInterval * 1000) / 2)
  );
}
