// What ScaledObjects and ScaledJobs share: a status that the controller's polls keep, and a pause.
import type { Trigger } from "../../catalog/trigger.js";
import { conditionOf, SCHEDULED } from "../../plans/conditions.js";
import type { Pause } from "../../plans/pauses.js";
import type { Status } from "../../plans/step.js";
import { failureMessages } from "../../plans/trigger-status.js";
import { whyNotReady } from "../../plans/trouble.js";
import type { Outcome } from "../../readings/outcome.js";
import type { KubeObject } from "../../resources/object.js";
import type { ScaledJob } from "../../resources/scaled-job.js";
import { isCurrent } from "./definition.js";
import { failedReading, FROM_STATUS, reportReading, storedOutcomes } from "./reading.js";
import type { Chain } from "./chain.js";

export const describePause = ({ kind, metadata }: KubeObject, { annotation, text }: Pause): string[] => [
  text,
  `to resume: kubectl annotate ${kind?.toLowerCase()} ${metadata.name} -n ${metadata.namespace} ${annotation}-`,
];

/** What Ready says against the object, if that is, or is not, about its triggers. */
function notReady(object: ScaledJob, byTriggers: boolean): string | undefined {
  const isOfTriggers = conditionOf(object.status, "Ready")?.reason?.endsWith("TriggerError");
  return isCurrent(object) && isOfTriggers === byTriggers ? whyNotReady(object.status) : undefined;
}

/** Why the controller will not act, whatever the triggers say. */
export const refusalOf = (object: ScaledJob): string | undefined => notReady(object, false);

export function storedFailures(object: ScaledJob, triggers: readonly Trigger[]): string[] {
  const failures = failureMessages((isCurrent(object) && storedOutcomes(triggers, object.status)) || []);
  const summary = notReady(object, true);
  return failures.length > 0 || summary === undefined ? failures : [summary];
}

/** Takes the reading link from status, and returns its outcomes if status has them. */
export function checkStoredReading(
  chain: Chain,
  object: ScaledJob,
  triggers: readonly Trigger[],
  work: (outcomes: Outcome[]) => string[],
  { consequence, because }: { consequence: string; because: string },
): Outcome[] | undefined {
  const failures = storedFailures(object, triggers);
  if (failures.length > 0) throw failedReading([...failures, consequence], object.status);
  const outcomes = isCurrent(object) ? storedOutcomes(triggers, object.status) : undefined;
  if (!outcomes) {
    chain.unchecked(
      "reading",
      `${because}, and status holds no value`,
      "it has not been polled since its last edit, or KEDA's own CRDs drop the values",
    );
    return undefined;
  }
  const oldest = object.status?.triggers?.map(({ time }) => time).sort()[0];
  reportReading(
    chain,
    [...work(outcomes), `read ${chain.ago(oldest)}; ${FROM_STATUS}, as ${because}`],
    outcomes.some(({ reading }) => reading?.note),
  );
  return outcomes;
}

/** What the controller says of schedules, if one selects the object. */
export const describeSchedule = ({ status }: { status?: Status }): string[] =>
  [conditionOf(status, SCHEDULED)?.message].filter((message) => message !== undefined);

export const isInWindow = ({ status }: { status?: Status }): boolean =>
  conditionOf(status, SCHEDULED)?.status === "True";
