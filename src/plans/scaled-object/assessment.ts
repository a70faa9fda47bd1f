// What a poll's outcomes add up to, fallback and formula included.
import type { Definition } from "../../catalog/definition.js";
import { reportName } from "../../catalog/trigger.js";
import { compositeTarget, evaluateComposite } from "../../readings/composite.js";
import type { Outcome } from "../../readings/outcome.js";
import { failuresOf, fallbackReplicas, isFallingBack } from "../../resources/fallback.js";
import { replicasFor } from "../../resources/hpa-formula.js";
import type { ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import { backlogIndexOf } from "../../resources/target-wait.js";
import type { Activity } from "../count.js";
import { failureMessages, isAnyActive, metricNamesOf, nonEmpty } from "../trigger-status.js";

type Health = ScaledObjectStatus["health"];

export interface Assessment {
  activity: Exclude<Activity, "cooling">;
  failures: string[];
  fallingBack: boolean;
  /** A fallback will answer for these failures, now or once they reach its threshold. */
  covered: boolean;
  health: Health;
  /** The most replicas that a trigger, the formula or the fallback asks for. */
  demand: number;
  /** What the fallback asks for, while it applies. */
  fallback?: number;
}

interface PollFacts extends Pick<ScaledObjectStatus, "health" | "externalMetricNames"> {
  replicas: number;
  forced: boolean;
  /** False for a run that follows close on the last, as after an edit, and so is not another poll. */
  isNewPoll: boolean;
  /** What a target wait asks for, in place of the backlog's threshold. */
  forBacklog?: number;
  /** A target wait cannot tell whether items are flowing. */
  isUncertain?: boolean;
}

/** The count stops just past the threshold, so that a lasting failure causes no more writes. */
function countFailures(
  { fallback }: ScaledObjectSpec,
  outcomes: readonly Outcome[],
  seen: PollFacts,
): Health {
  if (!fallback) return undefined;
  return Object.fromEntries(
    outcomes.flatMap((outcome) => {
      const { trigger, error } = outcome;
      const count = failuresOf(seen.health, trigger.index) + Number(seen.isNewPoll);
      const numberOfFailures = error && trigger.binding ? Math.min(count, fallback.failureThreshold + 1) : 0;
      const names = nonEmpty(metricNamesOf(outcome, seen)) ?? [reportName(trigger)];
      return names.map((name) => [name, { numberOfFailures, status: error ? "Failing" : "Happy" }]);
    }),
  );
}

export function assess(
  { spec, formula }: Pick<Definition<ScaledObjectSpec>, "spec" | "formula">,
  outcomes: readonly Outcome[],
  seen: PollFacts,
): Assessment {
  const { fallback } = spec;
  const health = countFailures(spec, outcomes, seen);
  const failures = failureMessages(outcomes);
  const fallingBack = outcomes.some(({ trigger }) => isFallingBack(fallback, health, trigger));
  const fallbackCount = fallback ? fallbackReplicas(fallback, seen.replicas) : 0;
  const fallbackWantsPods = fallbackCount > 0;
  let covered = fallbackWantsPods && failures.length > 0 && outcomes.every(({ trigger }) => trigger.binding);

  // A `Value` target asks for a multiple of the pods. From zero that is of one pod.
  const pods = Math.max(seen.replicas, 1);
  let usesFallback = fallingBack;
  let active: boolean;
  let demand = 0;
  if (formula) {
    const composite = evaluateComposite(spec, formula, outcomes, health);
    active =
      composite.state === "value" ? composite.active : composite.state === "fallback" && fallbackWantsPods;
    usesFallback = composite.state === "fallback";
    if (composite.state === "value")
      demand = seen.forBacklog ?? replicasFor(composite.value, compositeTarget(spec), pods);
    if (usesFallback) demand = fallbackCount;
    if (composite.state === "failed" && !failures.some((failure) => failure === composite.error.message)) {
      failures.unshift(composite.error.message);
      covered = false;
    }
  } else {
    // With only cpu and memory there is nothing to read, and nothing could wake the target again.
    active = outcomes.length === 0 || isAnyActive(outcomes) || (fallingBack && fallbackWantsPods);
    const backlogIndex = seen.forBacklog === undefined ? -1 : backlogIndexOf(spec.triggers);
    const counts = outcomes.flatMap(({ trigger, metrics = [] }) =>
      metrics.map(
        ({ value, target }, at) =>
          (trigger.index === backlogIndex && at === 0 ? seen.forBacklog : undefined) ??
          (target ? replicasFor(value, { ...trigger.spec, target }, pods) : 0),
      ),
    );
    demand = Math.max(fallingBack ? fallbackCount : 0, ...counts);
  }
  // A count that was cut short may hide any amount of work.
  const isLowerBound = seen.isUncertain || outcomes.some(({ reading }) => reading?.lowerBound);
  if (isLowerBound) demand = Math.max(demand, seen.replicas);
  const activity =
    active || seen.forced ? "active" : failures.length > 0 || isLowerBound ? "unknown" : "idle";
  return {
    activity,
    failures,
    fallingBack,
    covered,
    health,
    demand,
    fallback: usesFallback ? fallbackCount : undefined,
  };
}
