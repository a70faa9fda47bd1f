import { scaledJobKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import { conditionOf, SCALING_LIMITED } from "../../plans/conditions.js";
import { isAtMaximum } from "../../plans/hpa-status.js";
import { fullPauseOf } from "../../plans/pauses.js";
import { type JobSnapshot, jobFacts, podFacts } from "../../plans/scaled-job/jobs.js";
import { planCreation } from "../../plans/scaled-job/plan.js";
import type { Outcome } from "../../readings/outcome.js";
import { JOB, POD, SCALED_JOB } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import type { KubeObject } from "../../resources/object.js";
import { ownBoundsOf } from "../../resources/own-bounds.js";
import type { ScaledJob, ScaledJobSpec } from "../../resources/scaled-job.js";
import { describeDemand, describeValues, metricsIn } from "../arithmetic.js";
import { counted } from "../../base/counted.js";
import { checkDefinition } from "./definition.js";
import { checkPods } from "./pods.js";
import { checkStoredReading, describePause, describeSchedule, isInWindow, refusalOf } from "./polled.js";
import { checkController } from "./server.js";
import { BrokenLink, type Chain } from "./chain.js";
import { checkStatusWrites, checkWrites } from "./writes.js";

async function listJobs(
  { cluster, namespace }: Chain,
  name: string,
): Promise<Pick<JobSnapshot, "jobs" | "podsOf"> | undefined> {
  const query = { labelSelector: `${SCALED_JOB_LABEL}=${name}` };
  const [jobs, pods] = await Promise.all(
    [JOB, POD].map((kind) => cluster.list<KubeObject>(kind, namespace, query)),
  );
  if (!jobs) return undefined;
  const facts = pods?.map(podFacts);
  return {
    jobs: jobs.map(jobFacts),
    podsOf: facts && ((job) => facts.filter(({ ownerUid }) => ownerUid === job.metadata.uid)),
  };
}

async function checkJobs(
  chain: Chain,
  { name, spec }: Definition<ScaledJobSpec>,
  outcomes: Outcome[] | undefined,
  object: ScaledJob,
): Promise<void> {
  const snapshot = await listJobs(chain, name);
  if (!snapshot) return chain.unchecked("Jobs", "you may not list Jobs");
  const ended = (as: string | undefined): number =>
    snapshot.jobs.filter(({ finished }) => finished?.as === as).length;
  const tally = `${counted(ended(undefined), "Job")} running, ${ended("Complete")} complete, ${ended("Failed")} failed`;
  const metrics = outcomes && metricsIn(outcomes);
  // Status does not hold a target that the backend names.
  const shortfall = conditionOf(object.status, SCALING_LIMITED)?.message;
  const canWork = !isInWindow(object) && !shortfall && metrics?.every(({ target }) => target !== undefined);
  const demand =
    metrics && canWork ? describeDemand(planCreation(spec, snapshot, { metrics, someFailed: false })) : [];
  const details = [tally, ...demand, ...describeSchedule(object)];
  const { min, max } = ownBoundsOf(SCALED_JOB.kind, object);
  const wanted = Math.max(
    0,
    ...(metrics ?? []).map(({ value, target = Infinity }) => Math.ceil(value / target)),
  );
  if (shortfall)
    chain.warning(
      "Jobs",
      [...details, shortfall],
      "Work may pile up. Raise the quota's limit, or this priority.",
    );
  else if (isAtMaximum(ended(undefined), min, max) && wanted > max)
    chain.warning(
      "Jobs",
      [...details, `it wants ${wanted}, has ${max}: limited by the maximum`],
      "Work may pile up. Raise maxReplicaCount.",
    );
  else chain.ok("Jobs", ...details);
  const pods = await chain.pods.ofJobs(chain.namespace, name, ended(undefined));
  if (pods.trouble) checkPods(chain, { kind: SCALED_JOB.kind, name }, pods);
}

/** A ScaledJob has no HPA, so the APIService is not in its chain. */
export async function explainScaledJob(chain: Chain, object: ScaledJob): Promise<void> {
  const pause = fullPauseOf(object, SCALED_JOB.kind);
  chain.subject.isAsleep = async () =>
    !pause && Boolean((await listJobs(chain, object.metadata.name))?.jobs.every(({ finished }) => finished));
  const definition = await checkDefinition(chain, scaledJobKind, object);
  await checkStatusWrites(chain, object);
  const { byKeda } = await checkController(
    chain,
    object,
    pause ? undefined : definition.spec.pollingInterval * 1000,
  );
  if (pause) return chain.ok("state", ...describePause(object, pause));
  const outcomes = checkStoredReading(chain, object, definition.triggers, describeValues, {
    consequence: "a failing trigger starts no Job, and those that run go on",
    because: "the API does not serve ScaledJobs",
  });
  const refusal = refusalOf(object);
  if (refusal !== undefined)
    throw new BrokenLink(
      "Jobs",
      ["no Job can be started", refusal],
      "Correct jobTargetRef, or lift the quota or policy that the message names.",
    );
  if (!byKeda) checkWrites(object);
  await checkJobs(chain, definition, outcomes, object);
}
