// What a ScaledJob's quotas need to know of its Jobs.
import type { Resolved } from "../../catalog/definition.js";
import { requestsOf } from "../../plans/quota/cost.js";
import { jobFacts, type JobSnapshot } from "../../plans/scaled-job/jobs.js";
import { countRunning } from "../../plans/scaled-job/quota.js";
import { JOB } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import type { ScaledJobSpec } from "../../resources/scaled-job.js";
import type { Workload } from "../quota/membership.js";
import { listLive, type ObjectWriter } from "../runtime/object-writer.js";

export function workloadOf(definition: Resolved<ScaledJobSpec>, { jobs }: JobSnapshot): Workload {
  const has = countRunning(jobs);
  return {
    has,
    holds: has,
    requests() {
      if (definition.problem !== undefined) throw new Error("the ScaledJob is invalid");
      const { template, parallelism, completions } = definition.spec.jobTargetRef;
      const pods = Math.min(Number(parallelism) || 1, Number(completions) || Infinity);
      return requestsOf(template.spec ?? {}, Math.max(pods, 1));
    },
  };
}

/** The watch may not show the latest Jobs yet. */
export async function measure(writer: ObjectWriter): Promise<number> {
  const query = { labelSelector: `${SCALED_JOB_LABEL}=${writer.name}` };
  return countRunning(await listLive(writer, JOB, { query, project: jobFacts }));
}
