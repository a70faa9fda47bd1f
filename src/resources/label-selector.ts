// A label selector as a field of an object. selector.ts has the form that a URL carries.
import type { V1LabelSelector } from "@kubernetes/client-node";
import { z } from "zod";
import { type FieldPath, fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import type { Requirement } from "../../scalers/kit/values/selector.js";
import { requiredText } from "./fields.js";
import { matches } from "./selector.js";

const MAX_EXPRESSIONS = 50;

export const labelSelector = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z.object({
        key: requiredText(),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
        values: z.array(z.string()).optional(),
      }),
    )
    .max(MAX_EXPRESSIONS)
    .optional(),
});

export type LabelSelector = z.output<typeof labelSelector>;

export const labelSelectorProblems = ({ matchExpressions = [] }: LabelSelector, at: FieldPath): Problem[] =>
  matchExpressions.flatMap(({ operator, values = [] }, index) => {
    const needsValues = operator === "In" || operator === "NotIn";
    if (needsValues === values.length > 0) return [];
    const predicate = `must ${needsValues ? "not " : ""}be empty with the operator ${operator}`;
    return fieldProblem("invalid", [...at, "matchExpressions", index, "values"], predicate);
  });

export const selectsAll = ({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): boolean =>
  Object.keys(matchLabels).length + matchExpressions.length === 0;

export function selectsLabels(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector,
  labels: Readonly<Record<string, string>> = {},
): boolean {
  const requirements = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] })),
    ...matchExpressions.map(({ values = [], ...expression }) => ({ ...expression, values })),
  ] as Requirement[];
  return matches({ text: "", requirements }, labels);
}
