// What reading a ScaledObject's or ScaledJob's trigger came to, in the HPA's terms.
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError } from "../../scalers/contract/index.js";
import { roundToMilli } from "../../scalers/kit/quantity.js";
import { type Binding, reportName, type Trigger } from "../catalog/trigger.js";
import { triggerPrefix } from "../resources/names.js";
import type { Reading } from "./reading.js";

export interface TriggerMetric {
  name: string;
  value: number;
  /** Absent under a formula, which has a target of its own. */
  target?: number;
  active: boolean;
  workInProgress?: Trigger["workInProgress"];
  /** Set when this value includes the work in progress that its trigger otherwise omits. */
  surelyWaiting?: number;
}

export type Outcome =
  | { trigger: Trigger; reading: Reading; metrics: TriggerMetric[]; error?: undefined }
  | { trigger: Trigger; reading?: undefined; metrics?: undefined; error: MetricError; ifAsleep?: Outcome };

// Beside the trigger and not in a metric, so that a count goes when its object is edited or deleted.
const failures = new WeakMap<Trigger, number>();

/** How many polls and queries of this trigger have failed. */
export const failuresOf = (trigger: Trigger): number => failures.get(trigger) ?? 0;

function failed(trigger: Trigger, error: MetricError): Outcome {
  failures.set(trigger, failuresOf(trigger) + 1);
  return { trigger, error };
}

export function outcomeOfReading(trigger: Trigger, reading: Reading): Outcome {
  const metrics = reading.series.map(({ value, activity, surelyWaiting, metric }) => ({
    name: metric ? triggerPrefix(trigger.index) + metric.name : reportName(trigger),
    value,
    target: metric ? roundToMilli(metric.target) : trigger.target,
    active: activity > trigger.activation,
    workInProgress: trigger.workInProgress,
    surelyWaiting,
  }));
  const outcome = { trigger, reading, metrics };
  if (reading.doubt === undefined) return outcome;
  return { trigger, error: new MetricError("UNAVAILABLE", reading.doubt), ifAsleep: outcome };
}

/** A workload with no pods reports nothing of itself, so a 0 that is in doubt stands while it sleeps. */
export const whileAsleep = (outcome: Outcome): Outcome => (outcome.error && outcome.ifAsleep) ?? outcome;

/** Never rejects. */
export async function outcomeOf(
  trigger: Trigger,
  read: (binding: Binding) => Promise<Reading>,
): Promise<Outcome> {
  if (!trigger.binding) return failed(trigger, trigger.error);
  try {
    return outcomeOfReading(trigger, await read(trigger.binding));
  } catch (error) {
    return failed(trigger, asMetricError(error));
  }
}

export const describeFailure = ({ trigger }: Outcome, { message }: MetricError): string =>
  `trigger ${trigger.spec.name || trigger.index} (${trigger.spec.type}): ${message}`;
