// KEDA's `advanced.scalingModifiers.formula`. docs/formulas.md describes the language.
import { Compiler } from "./formula/compile.js";
import { parse } from "./formula/parse.js";
import { formulaError } from "./formula/terms.js";

/** `null` is the language's nil. Throws FAILED_PRECONDITION, and never returns NaN or an infinity. */
export type Formula = (values: Readonly<Record<string, number | null>>) => number | null;

/** Throws FAILED_PRECONDITION for every mistake that does not depend on the values. */
export function compileFormula(text: string, variables: readonly string[]): Formula {
  const term = new Compiler(text, variables).compile(parse(text));
  if (term.type === "number") return (values) => term.evaluate({ values });
  const remedy = term.type === "condition" ? "CONDITION ? 1 : 0" : "sum(LIST) or max(LIST)";
  throw formulaError(`the result must be a number, not a ${term.type}; write ${remedy}`);
}
