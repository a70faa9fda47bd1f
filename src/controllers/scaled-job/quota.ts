// What a ScaledJob's quotas need to know of its Jobs.
import type { Resolved } from "../../catalog/definition.js";
import { largestOf, type Requests, requestsOf } from "../../plans/quota/cost.js";
import { type JobFacts, jobFacts, type JobSnapshot } from "../../plans/scaled-job/jobs.js";
import { countRunning } from "../../plans/scaled-job/quota.js";
import { templateHash } from "../../plans/scaled-job/template.js";
import { JOB } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import type { ScaledJobSpec } from "../../resources/scaled-job.js";
import type { Workload } from "../quota/membership.js";
import { findLive, listLive, type ObjectWriter } from "../runtime/object-writer.js";

type JobSpec = ScaledJobSpec["jobTargetRef"];

/** By the hash of the template. KEDA's Jobs have none, and count as one. */
export type EarlierRequests = Map<string | undefined, Requests>;

function requestsOfJob({ template, parallelism, completions }: JobSpec): Requests {
  const pods = Math.min(Number(parallelism) || 1, Number(completions) || Infinity);
  return requestsOf(template.spec ?? {}, Math.max(pods, 1));
}

/** Jobs outlive an edit, so a Job costs as much as the dearest template that is in use. `earlier` is a cache. */
async function readRequests(
  writer: ObjectWriter,
  current: JobSpec,
  jobs: readonly JobFacts[],
  earlier: EarlierRequests,
): Promise<Requests> {
  const samples = new Map(jobs.filter(({ finished }) => !finished).map((job) => [job.templateHash, job]));
  samples.delete(templateHash(current));
  for (const hash of earlier.keys()) if (!samples.has(hash)) earlier.delete(hash);
  for (const [hash, { metadata }] of samples) {
    if (earlier.has(hash)) continue;
    const job = await findLive<{ spec: JobSpec }>(writer, JOB, metadata.name);
    if (!job) throw new Error(`the Job ${metadata.name} has just been deleted`);
    earlier.set(hash, requestsOfJob(job.spec));
  }
  return largestOf([requestsOfJob(current), ...earlier.values()]);
}

export function workloadOf(
  writer: ObjectWriter,
  definition: Resolved<ScaledJobSpec>,
  { jobs }: JobSnapshot,
  earlier: EarlierRequests,
): Workload {
  const has = countRunning(jobs);
  return {
    has,
    holds: has,
    requests() {
      if (definition.problem !== undefined) throw new Error("the ScaledJob is invalid");
      return readRequests(writer, definition.spec.jobTargetRef, jobs, earlier);
    },
  };
}

/** The watch may not show the latest Jobs yet. */
export async function measure(writer: ObjectWriter): Promise<number> {
  const query = { labelSelector: `${SCALED_JOB_LABEL}=${writer.name}` };
  return countRunning(await listLive(writer, JOB, { query, project: jobFacts }));
}
