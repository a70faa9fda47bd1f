// A term is a part of a formula, made into a closure as soon as it is read. No text is ever run as code.
import {
  checked,
  formulaError,
  requireType,
  type Steps,
  type Type,
  type Value,
  type ValueOf,
} from "./values.js";

const MAX_OPERATOR_DEPTH = 256;

export type Constant = number | boolean | string | null;

export interface Scope {
  triggers: Readonly<Record<string, number | null>>;
  /** What the names of `let` and of predicates stand for. */
  locals: Map<string, Value | undefined>;
  steps: Steps;
}

export interface Term {
  /** It is mostly known before any value is, so most mistakes show at once. */
  type: Type;
  evaluate: (scope: Scope) => Value;
  /** How many operations deep it is. */
  depth: number;
  /** The names in it that a `let` or a predicate further out must give a value. */
  needs: readonly string[];
  /** Only if it is written as a value. */
  constant?: Constant;
}

/** Reading and evaluating both recurse. This keeps them well within Node's stack. */
export function limitDepth(depth: number): number {
  if (depth <= MAX_OPERATOR_DEPTH) return depth;
  throw formulaError(`it chains more than ${MAX_OPERATOR_DEPTH} operations; use sum([...]) for long sums`);
}

export const needsOf = (parts: readonly Term[]): string[] => [
  ...new Set(parts.flatMap(({ needs }) => needs)),
];

/** One operation on `parts`. */
export const term = (type: Type, parts: readonly Term[], evaluate: Term["evaluate"]): Term => ({
  type,
  depth: limitDepth(1 + Math.max(0, ...parts.map(({ depth }) => depth))),
  needs: needsOf(parts),
  evaluate(scope) {
    scope.steps.take();
    return evaluate(scope);
  },
});

/** Checks the term's type now, as far as it is known, and its value on each use. */
export function operand<T extends Type>(wanted: T, of: Term, user: string): (scope: Scope) => ValueOf[T] {
  requireType(wanted, of.type, user);
  return (scope) => checked(wanted, of.evaluate(scope), user);
}

/** Declares `names` for `body`. `run` evaluates it with their values. */
export function binding(
  names: readonly string[],
  body: Term,
): Term & { run: (scope: Scope, values: Value[]) => Value } {
  return {
    ...body,
    needs: body.needs.filter((name) => !names.includes(name)),
    run(scope, values) {
      const outer = names.map((name) => scope.locals.get(name));
      names.forEach((name, at) => scope.locals.set(name, values[at]));
      const result = body.evaluate(scope);
      names.forEach((name, at) => scope.locals.set(name, outer[at]));
      return result;
    },
  };
}
