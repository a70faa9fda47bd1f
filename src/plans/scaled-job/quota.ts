// What a ScaledJob asks of its quotas, and what its status says of them.
import type { Definition } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import type { ScaledJobSpec, ScaledJobStatus } from "../../resources/scaled-job.js";
import { condition, SCALING_LIMITED, withCondition } from "../conditions.js";
import { keeping, type Needs, QUOTA, withQuota } from "../quota/member.js";
import type { Time } from "../step.js";
import { freshReadings } from "./batch.js";
import type { Demand, Load } from "./demand.js";
import type { JobFacts, JobSnapshot } from "./jobs.js";
import { planCreation } from "./plan.js";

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
  const wants = running + demandOf(definition, { ...observed, quota: undefined }, time).create;
  const minimum = Math.max(definition.spec.minReplicaCount ?? 0, observed.schedule?.minReplicas ?? 0);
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
