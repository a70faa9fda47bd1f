// The values that a formula works with, and the checks that an operation makes on them.
import { type MetricError, misconfigured } from "../../../scalers/contract/index.js";

export type Value = number | boolean | string | null | readonly Value[] | ReadonlyMap<Value, Value>;

export interface ValueOf {
  number: number;
  condition: boolean;
  string: string;
  list: readonly Value[];
  map: ReadonlyMap<Value, Value>;
  /** A type that only the values can tell, such as that of a list's element. */
  any: Value;
}

export type Type = keyof ValueOf;

export const formulaError = (message: string): MetricError => misconfigured(`formula: ${message}`);

const MAX_STEPS = 10_000;

/**
 * A formula runs on the thread that answers every namespace, so its work is counted and limited. One step is one
 * operation, or one element of a list that is made or read.
 */
export class Steps {
  left = MAX_STEPS;

  take(count = 1): void {
    this.left -= count;
    if (this.left < 0)
      throw formulaError(`it takes more than the limit of ${MAX_STEPS} steps; use shorter lists`);
  }
}

export const isList = (value: Value): value is readonly Value[] => Array.isArray(value);
export const isMap = (value: Value): value is ReadonlyMap<Value, Value> => value instanceof Map;

export function typeOf(value: Value): Type {
  if (value === null) return "any";
  if (typeof value === "object") return isList(value) ? "list" : "map";
  return typeof value === "boolean" ? "condition" : (typeof value as "number" | "string");
}

/** `user` is the operator or function that needs the type. */
export function requireType(wanted: Type, found: Type, user: string): void {
  if (wanted !== found && wanted !== "any" && found !== "any")
    throw formulaError(`${user} needs a ${wanted}, not a ${found}`);
}

export function checked<T extends Type>(wanted: T, value: Value, user: string): ValueOf[T] {
  if (value === null)
    throw formulaError(`${user} got nil; give a failing trigger a default, as in (NAME ?? 0)`);
  requireType(wanted, typeOf(value), user);
  return value as ValueOf[T];
}

export function asWhole(value: Value, user: string): number {
  const number = checked("number", value, user);
  if (!Number.isInteger(number)) throw formulaError(`${user} needs whole numbers, not ${number}; use int()`);
  return number;
}

/** Checked at each step, because `min` or a comparison would hide an infinity. */
export function finite(result: number, user: string): number {
  if (!Number.isFinite(result)) throw formulaError(`${user} gave ${result}, which is not a finite number`);
  // Adding 0 turns -0 into 0.
  return result + 0;
}

// The two functions below keep their own stack, because reduce() can nest lists deeper than Node's allows.

export function flatten(list: readonly Value[], steps: Steps): Value[] {
  const flat: Value[] = [];
  for (const pending: Value[] = [list]; pending.length > 0;) {
    const next = pending.pop() as Value;
    if (isList(next)) {
      steps.take(next.length);
      pending.push(...next.toReversed());
    } else flat.push(next);
  }
  return flat;
}

export function areEqual(first: Value, second: Value, steps: Steps): boolean {
  const pairs: [Value | undefined, Value | undefined][] = [[first, second]];
  for (const [a, b] of pairs) {
    steps.take();
    if (a === b) continue;
    if (a === undefined || b === undefined) return false;
    if (isList(a) && isList(b) && a.length === b.length) {
      steps.take(a.length);
      a.forEach((element, index) => pairs.push([element, b[index]]));
    } else if (isMap(a) && isMap(b) && a.size === b.size) {
      steps.take(a.size);
      a.forEach((element, key) => pairs.push([element, b.get(key)]));
    } else return false;
  }
  return true;
}
