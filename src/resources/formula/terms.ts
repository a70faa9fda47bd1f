// A compiled part of a formula. Its type is known before any value is, so most mistakes show at once.
import { type MetricError, misconfigured } from "../../../scalers/contract/index.js";

export interface Scope {
  values: Readonly<Record<string, number | null>>;
  /** What `#` stands for. */
  element?: number | null;
}

export type Evaluate<T> = (scope: Scope) => T;

interface Results {
  number: number | null;
  condition: boolean;
  list: (number | null)[];
}

export type Term = {
  [Type in keyof Results]: { type: Type; evaluate: Evaluate<Results[Type]> };
}[keyof Results];

export const formulaError = (message: string): MetricError => misconfigured(`formula: ${message}`);

export const condition = (evaluate: Evaluate<boolean>): Term => ({ type: "condition", evaluate });

/** Checked at each step, because `min` or a comparison would hide an infinity. */
export const finite = (user: string, evaluate: Evaluate<number>): Term => ({
  type: "number",
  evaluate(scope) {
    const result = evaluate(scope);
    if (!Number.isFinite(result)) throw formulaError(`${user} gave ${result}, which is not a finite number`);
    // Adding 0 turns -0 into 0.
    return result + 0;
  },
});

/** `user` is the operator or function that needs the term. */
export function expect<Type extends keyof Results>(
  type: Type,
  term: Term,
  user: string,
): Evaluate<Results[Type]> {
  if (term.type !== type) throw formulaError(`${user} needs a ${type}, not a ${term.type}`);
  return term.evaluate as Evaluate<Results[Type]>;
}

export function notNil(value: number | null, user: string): number {
  if (value === null)
    throw formulaError(`${user} got nil; give a failing trigger a default, as in (NAME ?? 0)`);
  return value;
}

export function operand(term: Term, user: string): Evaluate<number> {
  const evaluate = expect("number", term, user);
  return (scope) => notNil(evaluate(scope), user);
}
