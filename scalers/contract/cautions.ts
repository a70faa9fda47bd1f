// Turns the differences and cautions that a scaler declares into problems. Their paths start at the trigger.
import { type FieldPath, type Problem, problem } from "./problem.js";
import type { Difference, Scaler, TriggerFacts } from "./scaler.js";

const pathOf = (parameter: string | undefined): FieldPath =>
  parameter === undefined ? ["type"] : ["metadata", parameter];

export function cautionsOf(scaler: Scaler, facts: TriggerFacts): Problem[] {
  const { cautions = [] } = scaler;
  if (typeof cautions === "function")
    return cautions.call(scaler, facts.values).map((text) => problem("trap", ["type"], text));
  return cautions
    .filter((caution) => caution.when(facts))
    .map(({ text, parameter, severity, remedy, ignored }) =>
      problem(ignored ? "ignored" : "trap", pathOf(parameter), text, { severity, remedy }),
    );
}

export const differencesOf = ({ differences = [] }: Scaler, facts: TriggerFacts): Problem[] =>
  differences
    .filter((difference) => difference.when?.(facts))
    .map(({ text, parameter, remedy }) => problem("difference", pathOf(parameter), text, { remedy }));

/** For a scaler that follows `wantsWorkInProgress` unless `parameter` is set, where KEDA's always includes it. */
export const strategyDifference = (parameter?: string): Difference => ({
  text: "work in progress is left out under a ScaledJob's accurate or eager, where KEDA starts Jobs for it again",
  parameter,
  when: ({ has, wantsWorkInProgress }) => wantsWorkInProgress === false && !(parameter && has(parameter)),
});
