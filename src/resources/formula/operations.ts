// What the operators and functions compute.
import { didYouMean } from "../../../scalers/contract/spelling.js";
import {
  condition,
  type Evaluate,
  expect,
  finite,
  formulaError,
  notNil,
  operand,
  type Term,
} from "./terms.js";

function divisor(value: number): number {
  if (value === 0) throw formulaError("division by zero; guard it, as in b > 0 ? a / b : 0");
  return value;
}

function whole(value: number): number {
  if (!Number.isInteger(value)) throw formulaError(`% needs whole numbers, not ${value}; use int()`);
  return value;
}

const total = (numbers: number[]): number => numbers.reduce((sum, value) => sum + value, 0);

const ARITHMETIC = new Map<string, (a: number, b: number) => number>([
  ["+", (a, b) => a + b],
  ["-", (a, b) => a - b],
  ["*", (a, b) => a * b],
  ["/", (a, b) => a / divisor(b)],
  ["%", (a, b) => whole(a) % divisor(whole(b))],
  ["**", Math.pow],
  ["^", Math.pow],
]);

export const ORDERINGS = new Map<string, (a: number, b: number) => boolean>([
  ["<", (a, b) => a < b],
  [">", (a, b) => a > b],
  ["<=", (a, b) => a <= b],
  [">=", (a, b) => a >= b],
]);

const OF_ONE = new Map<string, (value: number) => number>([
  ["abs", Math.abs],
  ["ceil", Math.ceil],
  ["floor", Math.floor],
  // Halves go away from zero, as in Go.
  ["round", (value) => Math.sign(value) * Math.round(Math.abs(value))],
  ["int", Math.trunc],
  ["float", (value) => value],
]);

const OF_MANY = new Map<string, (numbers: number[]) => number>([
  ["min", (numbers) => Math.min(...numbers)],
  ["max", (numbers) => Math.max(...numbers)],
  ["sum", total],
  ["mean", (numbers) => total(numbers) / numbers.length],
]);

export function unary(operator: string, argument: Term): Term {
  if (operator === "not" || operator === "!") {
    const holds = expect("condition", argument, operator);
    return condition((scope) => !holds(scope));
  }
  const value = operand(argument, operator);
  return finite(operator, operator === "-" ? (scope) => -value(scope) : value);
}

export function binary(operator: string, left: Term, right: Term): Term {
  const calculate = ARITHMETIC.get(operator);
  if (calculate) {
    const [a, b] = [operand(left, operator), operand(right, operator)];
    return finite(operator, (scope) => calculate(a(scope), b(scope)));
  }
  if (operator === "??") {
    const [a, b] = [expect("number", left, operator), expect("number", right, operator)];
    return { type: "number", evaluate: (scope) => a(scope) ?? b(scope) };
  }
  if (operator === "==" || operator === "!=") {
    const type = left.type === "condition" ? "condition" : "number";
    const [a, b] = [expect(type, left, operator), expect(type, right, operator)];
    return condition((scope) => (a(scope) === b(scope)) === (operator === "=="));
  }
  const [a, b] = [expect("condition", left, operator), expect("condition", right, operator)];
  return operator === "and" || operator === "&&"
    ? condition((scope) => a(scope) && b(scope))
    : condition((scope) => a(scope) || b(scope));
}

export function choice(test: Term, consequent: Term, alternate: Term): Term {
  const holds = expect("condition", test, "?");
  const otherwise = expect(consequent.type, alternate, "the branch after :");
  const evaluate: Evaluate<unknown> = (scope) => (holds(scope) ? consequent.evaluate : otherwise)(scope);
  return { type: consequent.type, evaluate } as Term;
}

export function count(list: Term, predicate: Term): Term {
  const elements = expect("list", list, "count()");
  const holds = expect("condition", predicate, "count()");
  return finite(
    "count()",
    (scope) => elements(scope).filter((element) => holds({ ...scope, element })).length,
  );
}

export function call(name: string, terms: Term[]): Term {
  const user = `${name}()`;
  const [first] = terms;
  const ofOne = OF_ONE.get(name);
  if (ofOne) {
    if (!first || terms.length > 1) throw formulaError(`${user} takes one number`);
    const value = operand(first, user);
    return finite(user, (scope) => ofOne(value(scope)));
  }
  const ofMany = OF_MANY.get(name);
  if (!ofMany) {
    const known = [...OF_ONE.keys(), ...OF_MANY.keys(), "count"];
    throw formulaError(
      `unknown function "${name}"${didYouMean(name, known) || `; there are ${known.join(", ")}`}`,
    );
  }
  if (!first) throw formulaError(`${user} takes numbers, or a list of them`);
  const parts = terms.map((term) => (term.type === "list" ? term.evaluate : expect("number", term, user)));
  return finite(user, (scope) =>
    ofMany(parts.flatMap((part) => part(scope)).map((value) => notNil(value, user))),
  );
}
