// Finds the backlog among a poll's readings: the formula's value, or else the first trigger's.
import { evaluateComposite } from "../../readings/composite.js";
import type { Series } from "../../readings/reading.js";
import { backlogIndexOf } from "../../resources/target-wait.js";
import type { QueueReading } from "./flow.js";
import type { WaitInput } from "./input.js";

interface Backlog extends Pick<QueueReading, "at" | "backlog" | "workInProgress" | "completed"> {
  isActive: boolean;
  activation: number;
  isLowerBound: boolean;
  consumers?: Series["consumers"];
}

/** Nothing if it could not be read. */
export function backlogOf({
  object,
  definition: { spec, formula },
  outcomes,
}: WaitInput): Backlog | undefined {
  if (formula) {
    const composite = evaluateComposite(spec, formula, outcomes, object.status?.health);
    if (composite.state !== "value") return undefined;
    return {
      at: Math.max(0, ...outcomes.map(({ reading }) => reading?.arrivedAt ?? 0)) / 1000,
      backlog: composite.value,
      workInProgress: "unknown",
      isActive: composite.active,
      activation: Number(spec.advanced?.scalingModifiers?.activationTarget || 0),
      isLowerBound: outcomes.some(({ reading }) => !reading || reading.lowerBound),
    };
  }
  const index = backlogIndexOf(spec.triggers);
  const { trigger, reading, metrics } = outcomes.find((each) => each.trigger.index === index) ?? {};
  const series = reading?.series[0];
  if (!trigger || !reading || !series) return undefined;
  return {
    at: reading.arrivedAt / 1000,
    backlog: series.backlog ?? series.value,
    workInProgress: series.surelyWaiting === undefined ? trigger.workInProgress : "included",
    completed: series.completed,
    isActive: Boolean(metrics?.[0]?.active),
    activation: trigger.activation,
    isLowerBound: Boolean(reading.lowerBound),
    consumers: series.consumers,
  };
}
