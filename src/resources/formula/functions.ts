// The functions whose arguments are plain values. Those that take a predicate are in predicates.ts.
import { elementAt } from "./operators.js";
import {
  areEqual,
  asWhole,
  checked,
  flatten,
  formulaError,
  isMap,
  type Steps,
  type Type,
  type Value,
} from "./values.js";

export interface Call {
  /** The function's name, for messages. */
  user: string;
  steps: Steps;
  /** Gives the element itself if the call has no predicate. */
  predicate: (element: Value, index: number, accumulated?: Value) => Value;
}

export interface Builtin {
  /** The types of its arguments. It has exactly that many, unless `least` or `most` says otherwise. */
  takes: readonly Type[];
  least?: number;
  most?: number;
  /** Its second argument is a predicate, which is not among the `values`. */
  hasPredicate?: boolean;
  /** Completes "NAME() takes …". */
  usage: string;
  gives: Type;
  compute(values: readonly [Value, ...Value[]], call: Call): Value;
}

const ofOne = (compute: (value: number) => number): Builtin => ({
  takes: ["number"],
  usage: "one number",
  gives: "number",
  compute: ([value], { user }) => compute(checked("number", value, user)),
});

const ofMany = (compute: (numbers: number[]) => number): Builtin => ({
  takes: ["any"],
  most: Infinity,
  usage: "numbers, or a list of them",
  gives: "number",
  compute: (values, { user, steps }) =>
    compute(flatten(values, steps).map((value) => checked("number", value, user))),
});

const ofList = (gives: Type, compute: (list: readonly Value[], call: Call) => Value): Builtin => ({
  takes: ["list"],
  usage: "one list",
  gives,
  compute: ([list], call) => compute(checked("list", list, call.user), call),
});

const ofMap = (compute: (map: ReadonlyMap<Value, Value>) => Iterable<Value>): Builtin => ({
  takes: ["map"],
  usage: "one map",
  gives: "list",
  compute: ([map], { user }) => [...compute(checked("map", map, user))],
});

/** On 64-bit integers, as in Go. */
const ofBits = (count: 1 | 2, compute: (a: bigint, b: bigint) => bigint): Builtin => ({
  takes: Array<Type>(count).fill("number"),
  usage: count === 1 ? "one whole number" : "two whole numbers",
  gives: "number",
  compute(values, { user }) {
    const [a = 0n, b = 0n] = values.map((value) => BigInt(asWhole(value, user)));
    return Number(BigInt.asIntN(64, compute(a, b)));
  },
});

function shift(bits: bigint): bigint {
  if (bits < 0n) throw formulaError("bits cannot be shifted by a negative number");
  return bits > 64n ? 64n : bits;
}

export const total = (numbers: readonly number[]): number => numbers.reduce((sum, value) => sum + value, 0);
const mean = (numbers: readonly number[]): number => total(numbers) / numbers.length;

function median(numbers: number[]): number {
  const middle = (numbers.length - 1) / 2;
  return mean(numbers.toSorted((a, b) => a - b).slice(Math.floor(middle), Math.ceil(middle) + 1));
}

export function sortedBy(
  list: readonly Value[],
  keys: readonly Value[],
  order: Value,
  user: string,
): Value[] {
  if (order !== "asc" && order !== "desc") throw formulaError(`${user} takes the order "asc" or "desc"`);
  return list
    .map((element, position) => ({ element, key: checked("number", keys[position] ?? null, user) }))
    .sort((a, b) => (order === "asc" ? a.key - b.key : b.key - a.key))
    .map(({ element }) => element);
}

export const PLAIN_FUNCTIONS = new Map<string, Builtin>(
  Object.entries<Builtin>({
    abs: ofOne(Math.abs),
    ceil: ofOne(Math.ceil),
    floor: ofOne(Math.floor),
    // Halves go away from zero, as in Go.
    round: ofOne((value) => Math.sign(value) * Math.round(Math.abs(value))),
    int: ofOne(Math.trunc),
    float: ofOne((value) => value),

    min: ofMany((numbers) => Math.min(...numbers)),
    max: ofMany((numbers) => Math.max(...numbers)),
    sum: ofMany(total),
    mean: ofMany(mean),
    median: ofMany(median),

    first: ofList("any", (list) => list[0] ?? null),
    last: ofList("any", (list) => list.at(-1) ?? null),
    reverse: ofList("list", (list) => list.toReversed()),
    flatten: ofList("list", (list, { steps }) => flatten(list, steps)),
    uniq: ofList("list", (list, { steps }) =>
      list.filter(
        (element, position) => list.findIndex((other) => areEqual(element, other, steps)) === position,
      ),
    ),
    len: {
      takes: ["any"],
      usage: "one list",
      gives: "number",
      compute: ([list], { user }) => (isMap(list) ? list.size : checked("list", list, user).length),
    },
    get: {
      takes: ["any", "any"],
      usage: "a list and an index",
      gives: "any",
      compute: ([list, key = null]) => elementAt(list, key) ?? null,
    },
    take: {
      takes: ["list", "number"],
      usage: "a list and a count",
      gives: "list",
      compute: ([list, count = null], { user }) =>
        checked("list", list, user).slice(0, Math.max(asWhole(count, user), 0)),
    },
    concat: {
      takes: ["list"],
      most: Infinity,
      usage: "lists",
      gives: "list",
      compute: (lists, { user }) => lists.flatMap((list) => checked("list", list, user)),
    },
    sort: {
      takes: ["list"],
      most: 2,
      usage: 'a list, and "asc" or "desc"',
      gives: "list",
      compute: ([list, order = "asc"], { user }) =>
        sortedBy(checked("list", list, user), checked("list", list, user), order, user),
    },

    keys: ofMap((map) => map.keys()),
    values: ofMap((map) => map.values()),
    toPairs: ofMap((map) => map.entries()),
    fromPairs: ofList(
      "map",
      (pairs, { user }) =>
        new Map(
          pairs.map((pair) => checked("list", pair, user)).map(([key = null, value = null]) => [key, value]),
        ),
    ),

    bitnot: ofBits(1, (a) => ~a),
    bitand: ofBits(2, (a, b) => a & b),
    bitor: ofBits(2, (a, b) => a | b),
    bitxor: ofBits(2, (a, b) => a ^ b),
    bitnand: ofBits(2, (a, b) => a & ~b),
    bitshl: ofBits(2, (a, b) => a << shift(b)),
    bitshr: ofBits(2, (a, b) => a >> shift(b)),
    bitushr: ofBits(2, (a, b) => BigInt.asUintN(64, a) >> shift(b)),
  }),
);
