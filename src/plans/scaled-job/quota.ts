// What a ScaledJob asks of its quotas, and what its status says of them.
import type { Definition } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import type { ScaledJobSpec, ScaledJobStatus } from "../../resources/scaled-job.js";
import { condition, SCALING_LIMITED, withCondition } from "../conditions.js";
import { keeping, type Needs, QUOTA, withQuota } from "../quota/member.js";
import type { Time } from "../step.js";
import { freshReadings } from "./batch.js";
import { type Demand, demandFor, type Load } from "./demand.js";
import type { JobFacts, JobSnapshot } from "./jobs.js";
import { countJobs, planCreation } from "./plan.js";

export const countRunning = (jobs: readonly JobFacts[]): number =>
  jobs.filter(({ finished }) => !finished).length;

interface Polled extends Pick<Load, "schedule" | "quota"> {
  snapshot: JobSnapshot;
  outcomes: readonly Outcome[];
}

export const demandOf = (
  { spec }: Definition<ScaledJobSpec>,
  { snapshot, outcomes, schedule, quota }: Polled,
  time: Time,
): Demand => planCreation(spec, snapshot, { ...freshReadings(outcomes, time), schedule, quota });

/** `definition` is absent while it is paused or invalid. */
export function needsOf(
  definition: Definition<ScaledJobSpec> | undefined,
  observed: Polled,
  time: Time,
): Needs {
  const running = countRunning(observed.snapshot.jobs);
  if (!definition) return keeping(running);
  const { spec } = definition;
  const { snapshot, outcomes, schedule } = observed;
  const load = { ...countJobs(spec, snapshot), ...freshReadings(outcomes, time), schedule };
  let wants = running + demandFor(spec, load).create;
  // A poll that refills the minimum leaves the work to the next, whose room must not be given away meanwhile.
  if (running < (spec.minReplicaCount ?? 0)) wants += demandFor(spec, { ...load, running: wants }).create;
  const minimum = Math.max(spec.minReplicaCount ?? 0, schedule?.minReplicas ?? 0);
  return { ...keeping(running), wants, minimum: Math.min(minimum, wants), hasWork: wants > 0 };
}

export function withShare(
  status: ScaledJobStatus,
  definition: Definition<ScaledJobSpec> | undefined,
  observed: Polled,
  time: Time,
): ScaledJobStatus {
  const shortfall = observed.quota && definition && demandOf(definition, observed, time).shortfall;
  return withCondition(
    withQuota(status, observed.quota),
    SCALING_LIMITED,
    shortfall ? condition(SCALING_LIMITED, true, QUOTA, shortfall) : undefined,
  );
}
