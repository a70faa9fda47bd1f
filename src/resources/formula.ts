// KEDA's `advanced.scalingModifiers.formula`. docs/formulas.md describes the language.
import { Parser } from "./formula/parse.js";
import { formulaError, Steps, typeOf, type Type } from "./formula/values.js";

/** `null` is the language's nil. Throws FAILED_PRECONDITION, and never returns NaN or an infinity. */
export type Formula = (values: Readonly<Record<string, number | null>>) => number | null;

function requireNumberResult(type: Type): void {
  if (type === "number" || type === "any") return;
  const remedies: Partial<Record<Type, string>> = {
    condition: "; write CONDITION ? 1 : 0",
    list: "; write sum(LIST) or max(LIST)",
    string: "; write numbers and names without quotes",
  };
  throw formulaError(`the result must be a number, not a ${type}${remedies[type] ?? ""}`);
}

/** Throws FAILED_PRECONDITION for every mistake that does not depend on the values. */
export function compileFormula(text: string, names: readonly string[]): Formula {
  const { type, evaluate } = new Parser(text, names).formula();
  requireNumberResult(type);

  // A formula that runs out of steps on the smallest values is refused at once, and not at its first poll.
  const overruns = [0, 1].flatMap((value) => {
    const steps = new Steps();
    try {
      evaluate({
        triggers: Object.fromEntries(names.map((name) => [name, value])),
        locals: new Map(),
        steps,
      });
    } catch (error) {
      if (steps.left < 0) return [error];
    }
    return [];
  });
  if (overruns.length === 2) throw overruns[0];

  return (triggers) => {
    const result = evaluate({ triggers, locals: new Map(), steps: new Steps() });
    requireNumberResult(typeOf(result));
    return result as number | null;
  };
}
