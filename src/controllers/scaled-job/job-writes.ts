// The writes to a ScaledJob's Jobs.
import { METADATA_ONLY } from "../../kube/client.js";
import { hasStatus, isOverQuota } from "../../kube/errors.js";
import { JOB, pathOf, POD } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import type { KubeObject } from "../../resources/object.js";
import { replacedByRollout, type ScaledJobSpec } from "../../resources/scaled-job.js";
import { TooLate, type Write } from "../runtime/gateway.js";
import { deletion, findLive, isReportable, listLive, type ObjectWriter } from "../runtime/object-writer.js";
import { CREATE_FAILED } from "../../plans/scaled-job/status.js";
import { type JobFacts, neverRan, podFacts } from "../../plans/scaled-job/jobs.js";
import type { Creation, Results } from "../../plans/scaled-job/step.js";
import type { Upkeep } from "../../plans/scaled-job/plan.js";
import { buildJob, GENERATION_ANNOTATION, jobNamePrefix } from "../../plans/scaled-job/template.js";

/** Housekeeping takes turns with polls, so that a long backlog of it holds up no new Job. */
const CHORES_PER_RUN = 50;
const UPDATE_FAILED = "ScaledJobUpdateFailed";

function creation(writer: ObjectWriter, { jobTargetRef }: ScaledJobSpec, name: string): Write {
  const body = buildJob(writer.object, jobTargetRef, name);
  return { method: "POST", path: pathOf(JOB, writer.namespace), body, accept: METADATA_ONLY };
}

/** For a dry run. No real Job has the number 0. */
export const trialCreation = (writer: ObjectWriter, spec: ScaledJobSpec): Write =>
  creation(writer, spec, `${jobNamePrefix(writer.object)}0`);

/** A Job whose label was taken off keeps its name but is no longer counted, and would block that name for good. */
async function isUnlabelled(writer: ObjectWriter, name: string): Promise<boolean> {
  const job = await findLive<KubeObject>(writer, JOB, name, METADATA_ONLY);
  return job !== undefined && job.metadata.labels?.[SCALED_JOB_LABEL] !== writer.name;
}

/** One at a time, and no further after a failure: every number below the highest must be known to exist. */
export async function createJobs(
  writer: ObjectWriter,
  spec: ScaledJobSpec,
  { after, count, sendBy, stopAt }: Creation,
  onCreated: () => void,
): Promise<Pick<Results, "created" | "isUnfinished">> {
  let created = 0;
  try {
    for (let sequence = after + 1, left = count; left > 0; sequence++) {
      const name = jobNamePrefix(writer.object) + sequence;
      try {
        await writer.write(`create the Job ${name}`, {
          ...creation(writer, spec, name),
          sendBy: left === count ? sendBy : stopAt,
          failureReason: CREATE_FAILED,
        });
        created++;
        onCreated();
      } catch (error) {
        if (error instanceof TooLate) return { created, isUnfinished: true };
        if (!hasStatus(error, 409) || error.reason !== "AlreadyExists") throw error;
        if (await isUnlabelled(writer, name)) continue;
      }
      left--;
    }
    return { created };
  } finally {
    if (created > 0)
      writer.event("Normal", "KEDAJobsCreated", `Created ${created} ${created === 1 ? "Job" : "Jobs"}`);
  }
}

const propagationOf = ({ rollout }: ScaledJobSpec): string =>
  rollout?.propagationPolicy === "foreground" ? "Foreground" : "Background";

/** The plan saw the pods before the triggers were read, and through a watch that may lag. */
async function isStillUnstarted(writer: ObjectWriter, job: JobFacts, now: number): Promise<boolean> {
  const query = { labelSelector: `job-name=${job.metadata.name}` };
  return neverRan(job, await listLive(writer, POD, { query, project: podFacts }), now);
}

/** Resolves to the number of Jobs that were deleted. */
export async function rollOut(
  writer: ObjectWriter,
  spec: ScaledJobSpec,
  jobs: readonly JobFacts[],
  now: number,
): Promise<number> {
  // A typing mistake in the template must not cost the Jobs that are running. A full quota is no such mistake.
  const trial = { ...trialCreation(writer, spec), query: { dryRun: "All" }, expects: isOverQuota };
  await writer.write("try the new template", trial).catch((error: unknown) => {
    if (!hasStatus(error, 409) && !isOverQuota(error)) throw error;
  });

  const sparesStarted = replacedByRollout(spec) === "unstarted";
  const which = sparesStarted ? "unstarted" : "running";
  const why = "as jobTargetRef has changed";
  writer.event("Normal", "ScaledJobRolloutCleanupStarted", `Deleting ${jobs.length} ${which} Jobs, ${why}`);
  let deleted = 0;
  for (const job of jobs) {
    if (sparesStarted && !(await isStillUnstarted(writer, job, now))) continue;
    const write = {
      ...deletion(JOB, job, propagationOf(spec)),
      failureReason: "ScaledJobRolloutCleanupFailed",
    };
    await writer.write(`delete the ${which} Job ${job.metadata.name}, ${why}`, write);
    deleted++;
  }
  writer.event("Normal", "ScaledJobRolloutCleanupCompleted", `Deleted ${deleted} ${which} Jobs`);
  return deleted;
}

function restamp(writer: ObjectWriter, { metadata }: JobFacts): Promise<unknown> {
  const annotations = { [GENERATION_ANNOTATION]: String(writer.object.metadata.generation) };
  return writer.write(`update the generation on the Job ${metadata.name}`, {
    method: "PATCH",
    path: pathOf(JOB, metadata.namespace, metadata.name),
    body: { metadata: { uid: metadata.uid, annotations } },
    accept: METADATA_ONLY,
    failureReason: UPDATE_FAILED,
  });
}

const prune = (writer: ObjectWriter, job: JobFacts): Promise<unknown> =>
  writer.write(`delete the finished Job ${job.metadata.name}`, {
    ...deletion(JOB, job),
    failureReason: UPDATE_FAILED,
  });

/** Says whether more is left that could be done at once. A chore that is refused waits for the next poll. */
export async function tidyUp(
  writer: ObjectWriter,
  upkeep: Pick<Upkeep, "restamp" | "prune">,
): Promise<boolean> {
  let more = false;
  for (const [jobs, chore] of [
    [upkeep.restamp, restamp],
    [upkeep.prune, prune],
  ] as const) {
    try {
      for (const job of jobs.slice(0, CHORES_PER_RUN)) await chore(writer, job);
      more ||= jobs.length > CHORES_PER_RUN;
    } catch (error) {
      if (!isReportable(error)) throw error;
    }
  }
  return more;
}
