// The functions that work out their second argument once for each element of a list, as `#`.
import { type Builtin, type Call, sortedBy, total } from "./functions.js";
import { checked, formulaError, type Type, type Value } from "./values.js";

/** What a predicate can use: the element, its position, and what `reduce` has so far. */
export const PREDICATE_NAMES = ["#", "#index", "#acc"];

type Compute = (list: readonly Value[], call: Call, third?: Value) => Value;
type Holds = (element: Value, index: number) => boolean;

const withPredicate = (predicateGives: Type, gives: Type, compute: Compute): Builtin => ({
  takes: ["list", predicateGives],
  hasPredicate: true,
  usage: "a list and a predicate, as in count([a, b], {# > 1})",
  gives,
  compute: ([list, third], call) => compute(checked("list", list, call.user), call, third),
});

const testing = (gives: Type, compute: (list: readonly Value[], holds: Holds) => Value): Builtin =>
  withPredicate("condition", gives, (list, { predicate, user }) =>
    compute(list, (element, index) => checked("condition", predicate(element, index), user)),
  );

const resultsOf = (list: readonly Value[], { predicate }: Call): Value[] =>
  list.map((element, index) => predicate(element, index));

const foundAt = (index: number): Value => (index < 0 ? null : index);

const reduce: Compute = (list, { predicate, user }, start) => {
  const step = (accumulated: Value, element: Value, index: number): Value =>
    predicate(element, index, accumulated);
  if (start !== undefined) return list.reduce(step, start);
  if (list.length === 0) throw formulaError(`${user} needs a third argument to start an empty list from`);
  return list.reduce(step);
};

const groupBy: Compute = (list, call) => {
  const groups = new Map<Value, Value[]>();
  resultsOf(list, call).forEach((key, index) => {
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(list[index] ?? null);
  });
  return groups;
};

const sum: Compute = (list, call) =>
  total(resultsOf(list, call).map((value) => checked("number", value, call.user)));

const sortBy: Compute = (list, call, order = "asc") =>
  sortedBy(list, resultsOf(list, call), order, call.user);

export const PREDICATE_FUNCTIONS = new Map<string, Builtin>(
  Object.entries<Builtin>({
    all: testing("condition", (list, holds) => list.every(holds)),
    any: testing("condition", (list, holds) => list.some(holds)),
    none: testing("condition", (list, holds) => !list.some(holds)),
    one: testing("condition", (list, holds) => list.filter(holds).length === 1),
    count: { ...testing("number", (list, holds) => list.filter(holds).length), least: 1 },
    filter: testing("list", (list, holds) => list.filter(holds)),
    find: testing("any", (list, holds) => list.find(holds) ?? null),
    findLast: testing("any", (list, holds) => list.findLast(holds) ?? null),
    findIndex: testing("number", (list, holds) => foundAt(list.findIndex(holds))),
    findLastIndex: testing("number", (list, holds) => foundAt(list.findLastIndex(holds))),
    map: withPredicate("any", "list", resultsOf),
    groupBy: withPredicate("any", "map", groupBy),
    reduce: { ...withPredicate("any", "any", reduce), most: 3 },
    sum: withPredicate("number", "number", sum),
    sortBy: { ...withPredicate("number", "list", sortBy), most: 3 },
  }),
);
