// What the operators compute.
import { operand, type Term, term } from "./term.js";
import {
  areEqual,
  asWhole,
  checked,
  finite,
  formulaError,
  isList,
  isMap,
  requireType,
  type Steps,
  type Type,
  type Value,
} from "./values.js";

function divisor(value: number): number {
  if (value === 0) throw formulaError("division by zero; guard it, as in b > 0 ? a / b : 0");
  return value;
}

const ARITHMETIC = new Map<string, (a: number, b: number) => number>([
  ["+", (a, b) => a + b],
  ["-", (a, b) => a - b],
  ["*", (a, b) => a * b],
  ["/", (a, b) => a / divisor(b)],
  ["%", (a, b) => asWhole(a, "%") % divisor(asWhole(b, "%"))],
  ["**", Math.pow],
  ["^", Math.pow],
]);

export const ORDERINGS = new Map<string, (a: number, b: number) => boolean>([
  ["<", (a, b) => a < b],
  [">", (a, b) => a > b],
  ["<=", (a, b) => a <= b],
  [">=", (a, b) => a >= b],
]);

/** The type of a value that comes from either of two terms. */
function commonType(first: Term, second: Term, user: string): Type {
  requireType(first.type, second.type, user);
  return first.type === second.type ? first.type : "any";
}

export function choice(user: string, test: Term, then: Term, otherwise: Term): Term {
  const holds = operand("condition", test, user);
  const type = commonType(then, otherwise, "the second branch");
  return term(type, [test, then, otherwise], (scope) => (holds(scope) ? then : otherwise).evaluate(scope));
}

export function unary(operator: string, of: Term): Term {
  if (operator === "not" || operator === "!") {
    const holds = operand("condition", of, operator);
    return term("condition", [of], (scope) => !holds(scope));
  }
  const value = operand("number", of, operator);
  return term("number", [of], operator === "-" ? (scope) => 0 - value(scope) : value);
}

/** `a < b < c` means `a < b and b < c`. */
export function ordering(first: Term, links: readonly { operator: string; right: Term }[]): Term {
  const start = operand("number", first, links[0]?.operator ?? "");
  const comparisons = links.map(({ operator, right }) => ({
    compare: ORDERINGS.get(operator),
    next: operand("number", right, operator),
  }));
  return term("condition", [first, ...links.map(({ right }) => right)], (scope) => {
    let value = start(scope);
    return comparisons.every(({ compare, next }) => compare?.(value, (value = next(scope))));
  });
}

function range(first: number, last: number, steps: Steps): number[] {
  const length = Math.max(asWhole(last, "..") - asWhole(first, "..") + 1, 0);
  steps.take(length);
  return Array.from({ length }, (_, index) => first + index);
}

function isAmong(wanted: Value, collection: Value, steps: Steps): boolean {
  if (isMap(collection)) return collection.has(wanted);
  return checked("list", collection, "in").some((element) => areEqual(element, wanted, steps));
}

export function binary(operator: string, left: Term, right: Term): Term {
  const giving = (type: Type, evaluate: Term["evaluate"]): Term => term(type, [left, right], evaluate);
  const calculate = ARITHMETIC.get(operator);
  if (calculate || operator === "..") {
    const [a, b] = [operand("number", left, operator), operand("number", right, operator)];
    return calculate
      ? giving("number", (scope) => finite(calculate(a(scope), b(scope)), operator))
      : giving("list", (scope) => range(a(scope), b(scope), scope.steps));
  }
  const [first, second] = [left.evaluate, right.evaluate];
  switch (operator) {
    case "??":
      return giving(commonType(left, right, operator), (scope) => first(scope) ?? second(scope));
    case "==":
    case "!=":
      commonType(left, right, operator);
      return giving(
        "condition",
        (scope) => areEqual(first(scope), second(scope), scope.steps) === (operator === "=="),
      );
    case "in":
    case "not in":
      if (right.type !== "map") requireType("list", right.type, operator);
      return giving(
        "condition",
        (scope) => isAmong(first(scope), second(scope), scope.steps) === (operator === "in"),
      );
  }
  const [a, b] = [operand("condition", left, operator), operand("condition", right, operator)];
  const isAnd = operator === "and" || operator === "&&";
  return giving("condition", (scope) => (isAnd ? a(scope) && b(scope) : a(scope) || b(scope)));
}

/** A negative index counts from the end. `undefined` if the list is too short; a missing key is nil. */
export function elementAt(collection: Value, key: Value): Value | undefined {
  if (isMap(collection)) return collection.get(key) ?? null;
  return checked("list", collection, "an index").at(asWhole(key, "an index"));
}

export function index(of: Term, key: Term, optional: boolean): Term {
  if (of.type !== "map") requireType("list", of.type, "an index");
  return term("any", [of, key], (scope) => {
    const collection = of.evaluate(scope);
    if (optional && collection === null) return null;
    const found = elementAt(collection, key.evaluate(scope));
    if (found !== undefined) return found;
    throw formulaError(`an index is past the end of a list of ${isList(collection) ? collection.length : 0}`);
  });
}

export function slice(of: Term, ...bounds: (Term | undefined)[]): Term {
  const user = "a slice";
  const whole = operand("list", of, user);
  const limits = bounds.map((bound) => bound && operand("number", bound, user));
  return term("list", [of, ...bounds.flatMap((bound) => bound ?? [])], (scope) => {
    const list = whole(scope);
    scope.steps.take(list.length);
    return list.slice(...limits.map((limit) => limit && asWhole(limit(scope), user)));
  });
}
