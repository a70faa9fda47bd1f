import fc from "fast-check";
import { expect, test } from "vitest";
import { compileFormula } from "../../../src/resources/formula.js";
import { PLAIN_FUNCTIONS } from "../../../src/resources/formula/functions.js";
import { PREDICATE_FUNCTIONS } from "../../../src/resources/formula/predicates.js";
import { endsWithinBounds } from "../../lab/bounds.js";

const SEEDED = { seed: 20_260_102, numRuns: 1_000 };
const VALUES = { a: 3, b: 2_000, zero: 0, down: null, "my-queue": 7, order: 1, notes: 2, count: 4, this: 5 };

const compile = (text) => compileFormula(text, Object.keys(VALUES));
const refusal = (message) =>
  expect.objectContaining({ code: "FAILED_PRECONDITION", message: expect.stringMatching(message) });

test.each([
  ["(a + b)/2", 1001.5],
  ["a > 2 ? a + b : 1", 2003],
  ["a > 5 ? 1 : b > 5 ? (zero > 0 ? 2 : 3) : 4", 3],
  ["max(a, b/1000)", 3],
  ["min([a, b], 5) + sum([a, 1]) + mean(a, 5)", 11],
  ["count([a,b,zero], {# > 1}) > 1 ? 5 : 0", 5],
  ["count([a, down], # != nil)", 1],
  ["sum([])", 0],
  ["down ?? a ?? 8", 3],
  ["zero ?? 8", 0],
  ["down ?? down", null],
  ["(down ?? 1) + 2 * down ?? 4", 9],
  ["down == nil ? 1 : down", 1],
  ["-down ?? down ?? 2 + 5", 3],
  ["2 ** down ?? 3", 8],
  ["1 + 2 * 3 - 4 - 1", 2],
  ["7 / 2", 3.5],
  ["-7 % a", -1],
  ["2 ** 3 ^ 2", 512],
  ["-a ** 2", -9],
  ["(-a) ** 2", 9],
  ["2 ** -1 ** 2", 0.5],
  ["-zero", 0],
  ["true or true and false ? 1 : 0", 1],
  ["not true || !false && a == 3 ? 1 : 0", 1],
  ["not (a > 1) ? 1 : 0", 0],
  ["1 < a <= 3 ? 1 : 0", 1],
  ["1 < b < 3 ? 1 : 0", 0],
  ["zero > 0 and a / zero > 1 ? a / zero : 9", 9],
  ["round(2.5) - round(-2.5)", 6],
  ["int(-1.7) + floor(1.7) + ceil(1.2) + abs(-1) + float(a)", 6],
  ["1_000 + 1e3 + .5", 2000.5],
  ["order + notes + count + this", 12],
  ['$env["my-queue"] * 2', 14],
  // As in expr-lang, where a variable hides `$env`.
  ["let $env = {a: 40}; $env.a", 40],
  ["if (max([zero, zero]) > 0) {\n  max([zero, zero])\n} else {\n  a * 4\n}\n", 12],
  ["if a > 5 { 1 } else if a > 2 { 2 } else { 3 }", 2],
  ["let half = b / 2; let both = half + a; both * 2", 2006],
  ["let x = (let y = 2; y * y); let z = 1; x + z;", 5],
  ["a // the queue\n + /* and */ 1", 4],
  ["0x10 + 0b11 + 0o7 + 1. + 1_0.5", 37.5],
  ["a>1?.5:1", 0.5],
  ["(a > 5 ?: b > 5) ? 1 : 0", 1],
  ["a in [1, 3] and b not in 1..5 ? 1 : 0", 1],
  ["sum(1..a + 1)", 10],
  ["[a, b, zero][1] + [a, b, 1,][-1]", 2001],
  ["sum([1, 2, 4, 8][1:3]) + sum([16, 32][:1]) + sum([64, 128][-1:])", 150],
  ["[a, b, zero] | filter(# > 0) | map(# * 2) | sum()", 4006],
  ["sum([a, b], # * #index) + sum([a], 1)", 2004],
  ["sum(map([1, 2], {let x = #; sum([10, 20], # * x)}))", 90],
  ["sum(map([5], sum(1, #, 2))) + sum([1], {#; 10})", 18],
  ["sum([1, 2], sum([10], #) + #) + (let x = 1; (let x = 100; x) + x)", 124],
  ["count([a, b], {count([1, 2], {# > 1}) > 0}) + count([a > 1, b < 1])", 3],
  ["reduce([1, 2, 3], #acc * 10 + #) + reduce([1], #acc + #, 1000)", 1124],
  ["all([a, b], # > 1) && any([a], # == 3) && one([a, b], # > 5) && none([a], # > 5) ? 1 : 0", 1],
  ["find([zero, a, b], # > 0) + findLast([a, b, zero], # > 0) + (find([a], # > 5) ?? 1)", 2004],
  ["findIndex([zero, a, b], # > 0) * 10 + findLastIndex([zero, a, b], # > 0)", 12],
  ["median(a, b, 1) + median([1, 2, 4, 100])", 6],
  ["first(sort([b, a])) + first(sort([a, b], 'desc')) + last(sortBy([1, 5], -#))", 2004],
  ["len(uniq([1, 1, [2], [2]])) + len(concat([1], [2, 3])) + len(flatten([1, [2, [3, 4]]]))", 9],
  ["sum(take(reverse([1, 2, 4]), 2)) + (get([1], 5) ?? 10) + (first([]) ?? 100)", 116],
  ["max([[1, 9], [a]])", 9],
  ["let weights = {a: 2, 'my-queue': 10}; weights.a * a + weights['my-queue'] + (weights.c?.d.e ?? 1)", 17],
  ["sum([{size: a}, {size: 4}], .size)", 7],
  ["len(groupBy([1, 2, 3], # > 1)[true]) + sum(values(fromPairs(toPairs({x: 5})))) + len(keys({}))", 7],
  ["$env.a + sum(['a', 'my-queue'], $env[#]) + ('a' in $env ? 1 : 0)", 14],
  ["[1, [2]] == [1, [2]] and {x: 1} != {x: 2} ? 1 : 0", 1],
  ["bitand(6, 3) + bitor(4, 1) + bitxor(3, 1) + bitnand(7, 1) + bitnot(0)", 14],
  ["bitshl(1, 40) + bitshr(-8, 1) + bitushr(-1, 60) + bitshl(1, 1e15)", 2 ** 40 + 11],
  ["\uFEFFa\u00A0+\r\n\t1\n", 4],
])("%j is %s", (text, expected) => {
  expect(compile(text)(VALUES)).toBe(expected);
});

test.each([
  [" ", /empty/],
  ["ordre + 1", /unknown name "ordre"/],
  ["oder", /did you mean "order"/],
  ["constructor", /unknown name "constructor"; the triggers are a, b/],
  ["my-queue + 1", /\$env\["my-queue"\]/],
  ["mix(a, b)", /unknown function "mix"; did you mean/],
  ["toString(a)", /unknown function/],
  ["a > 1", /must be a number, not a condition/],
  ["[a]", /not a list/],
  ["a ? 1 : 0", /\? needs a condition/],
  ["a > 1 ? 1 : false", /needs a number, not a condition/],
  ["not a > 1 ? 1 : 0", /not needs a condition/],
  ["down ?? a + 1", /add parentheses/],
  ["down ?? a > 1 ? 1 : 0", /add parentheses/],
  ["max(a b)", /unexpected "b" at character 6/],
  ["a, b", /unexpected "," at character 1/],
  ["a = 1", /unexpected "="/],
  ["(a + 1", /expected \)/],
  ["a +", /expected a value after \+/],
  ["a.constructor", /an index needs a list, not a number/],
  ["'1'", /without quotes/],
  ["1e999", /too large/],
  ["# + 1", /only in the condition/],
  ["sum([a,,b])", /unexpected "," at character 7/],
  ["if a > 1 { 1 }", /expected else/],
  ["if a { 1 } else { 2 }", /if needs a condition/],
  ["let a = 1; a", /a trigger's name/],
  ["(let x = 1; x) + x", /unknown name "x"/],
  ["$env['ordr'] ?? 1", /did you mean "order"/],
  ["now().Hour", /none for text or dates/],
  ["0b12", /not a number/],
  ["abs(a, b)", /takes one number/],
  ["filter([a])", /a list and a predicate/],
  ["count([a], # + 1)", /needs a condition, not a number/],
])("%j does not compile", (text, message) => {
  expect(() => compile(text)).toThrow(refusal(message));
});

test.each([
  ["length", "1".padEnd(4_097), /limit of 4096/],
  ["brackets", "(".repeat(4_096), /limit of 64/],
  ["prefixes", `${"-".repeat(4_095)}1`, /more than 256/],
  ["sums", `${"1+".repeat(2_047)}1`, /more than 256/],
  ["powers", `${"1^".repeat(2_047)}1`, /more than 256/],
  ["defaults", `${"1??".repeat(1_365)}1`, /more than 256/],
  ["ifs", `${"if ".repeat(1_300)}1`, /more than 256/],
  ["pipes", `1${"|abs()".repeat(600)}`, /more than 256/],
  ["steps, by a range", "len(1..1e15)", /limit of 10000 steps/],
  ["steps, by nesting", "sum(1..99, # + sum(1..99, # + sum(1..99, # * a)))", /limit of 10000 steps/],
  ["steps, by doubling a list", "len(reduce(1..60, concat(#acc, #acc), [1]))", /limit of 10000 steps/],
  ["steps, by sharing a list", "max(reduce(1..60, [#acc, #acc], [1]))", /limit of 10000 steps/],
  ["steps, by comparing", "len(uniq(1..2000))", /limit of 10000 steps/],
  ["choices", `${"true?1:".repeat(585)}1`, /more than 256/],
])("a formula past the limit on %s is refused", (_, text, message) => {
  expect(() => compile(text)).toThrow(refusal(message));
});

test.each([
  ["a / zero", /division by zero/],
  ["a % zero", /division by zero/],
  ["1.5 % 2", /whole numbers/],
  ["down + 1", /\+ got nil/],
  ["down > 1 ? 1 : 0", /> got nil/],
  ["max([a, down])", /max\(\) got nil/],
  ["min(b ** b, 1)", /Infinity, which is not a finite number/],
  ["(-a) ** 0.5", /NaN/],
  ["sum(1..b * 10)", /limit of 10000 steps/],
  ["[a][1]", /past the end of a list of 1/],
  ["[a > 1][0]", /must be a number, not a condition/],
  ["count([a])", /needs a condition, not a number/],
  ["reduce([], #acc + #)", /third argument/],
  ["mean([])", /not a finite number/],
])("%j compiles, and fails on these values", (text, message) => {
  const formula = compile(text);
  expect(() => formula(VALUES)).toThrow(refusal(message));
});

test("a trigger may have the name of a keyword", () => {
  const values = { in: 1, if: 2, let: 4, else: 8 };
  expect(compileFormula("in + if + let + else", Object.keys(values))(values)).toBe(15);
});

test("a list nested thousands deep does not overflow the stack", () => {
  expect(compile("max(reduce(1..200, [[[[[[[[[[[[[[[[[[[[#acc]]]]]]]]]]]]]]]]]]]], a))")(VALUES)).toBe(3);
});

test("a value that is missing is nil", () => {
  expect(compileFormula("toString ?? 1", ["toString"])({})).toBe(1);
});

// An expression is its value, how tightly it binds, and its text with no more parentheses than it needs.
const atLeast = (level, { text, binds }) => (binds < level ? `(${text})` : text);
const infix = (symbol, binds, apply) => (x, y) => {
  const [left, right] = symbol === "**" ? [binds + 1, binds] : [binds, binds + 1];
  return {
    text: `${atLeast(left, x)} ${symbol} ${atLeast(right, y)}`,
    binds,
    value: apply(x.value, y.value),
  };
};
const COMBINATIONS = [
  (x, y) => ({
    text: `${atLeast(1, x)} < ${atLeast(1, y)} ? ${x.text} : ${y.text}`,
    binds: 0,
    value: Math.min(x.value, y.value),
  }),
  infix("+", 1, (x, y) => x + y),
  infix("-", 1, (x, y) => x - y),
  infix("*", 2, (x, y) => x * y),
  infix("/", 2, (x, y) => x / y),
  (x) => ({ text: `-${atLeast(3, x)}`, binds: 3, value: -x.value }),
  infix("**", 4, (x, y) => x ** y),
  (x, y) => ({
    text: `(if (${x.text}) > (${y.text}) { ${x.text} } else { ${y.text} })`,
    binds: 5,
    value: Math.max(x.value, y.value),
  }),
  (x, y) => ({ text: `(let x = ${x.text}; x - (${y.text}))`, binds: 5, value: x.value - y.value }),
  (x, y) => ({ text: `([${x.text}] | map(# * (${y.text})))[0]`, binds: 5, value: x.value * y.value }),
  (x, y) => ({ text: `max(${x.text}, ${y.text})`, binds: 5, value: Math.max(x.value, y.value) }),
];
const { expression } = fc.letrec((tie) => ({
  expression: fc.oneof(
    { maxDepth: 4 },
    fc
      .constantFrom("a", "zero", "2", "0.5")
      .map((text) => ({ text, binds: 5, value: VALUES[text] ?? Number(text) })),
    {
      weight: 4,
      arbitrary: fc
        .tuple(fc.constantFrom(...COMBINATIONS), tie("expression"), tie("expression"))
        .map(([combine, x, y]) => {
          const made = combine(x, y);
          return {
            ...made,
            value: made.value + 0,
            fails: !Number.isFinite(made.value) || x.fails || y.fails,
          };
        }),
    },
  ),
}));

test("precedence agrees with the tree that a formula was printed from", () => {
  const sound = expression.filter(({ fails }) => !fails);
  fc.assert(
    fc.property(sound, ({ text, value }) => compile(text)(VALUES) === value),
    SEEDED,
  );
});

test("any text gives a finite number, nil or FAILED_PRECONDITION", () => {
  const words =
    "a down zero nil true 1 .5 1_0 # ?? ** ?. && not max count $env this if else let in .. #acc reduce".split(
      " ",
    );
  const piece = fc.oneof(
    fc.constantFrom(...words, ..."+-*/%^()[]{},?:<>!.;|='\" "),
    fc.string({ unit: "binary", maxLength: 1 }),
  );
  const damaged = fc
    .tuple(expression, fc.nat(), piece)
    .map(([{ text }, at, inserted]) => [...text].toSpliced(at % text.length, 1, inserted).join(""));
  const property = fc.property(fc.oneof(fc.string({ unit: piece }), damaged), (text) => {
    try {
      const result = compile(text)(VALUES);
      return result === null || Number.isFinite(result);
    } catch (error) {
      return error.code === "FAILED_PRECONDITION";
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 4_000 });
});

test("any nesting of lists and functions ends in a number, nil or FAILED_PRECONDITION, within bounds", () => {
  const shapes = [
    ...[...PLAIN_FUNCTIONS].map(
      ([name, { takes }]) =>
        (...parts) =>
          `${name}(${parts.slice(0, takes.length)})`,
    ),
    ...[...PREDICATE_FUNCTIONS.keys()].flatMap((name) => [
      (x, y) => `${name}(${x}, [#, ${y}])`,
      (x, y) => `${name}(${x}, # in ${y})`,
    ]),
    (x) => `reduce(${x}, [#acc, #acc], 0)`,
    (x) => `reduce(${x}, concat(#acc, #acc), [1])`,
    (x, y) => `(let twice = [${x}, ${x}]; [twice, twice] == ${y})`,
    (x, y) => `{k: ${x}, l: ${y}}`,
    (x, y) => `${x}[1:][len(${y})]`,
    (x, y) => `(0..len(${x}) ** len(${y}))`,
  ];
  const { term } = fc.letrec((tie) => ({
    term: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("(1..a)", "(1..b)", "(1..b*b*b)", "[a, down]", "$env", "b"),
      {
        weight: 3,
        arbitrary: fc
          .tuple(fc.constantFrom(...shapes), tie("term"), tie("term"))
          .map(([shape, x, y]) => shape(x, y)),
      },
    ),
  }));
  const outcomes = { number: 0, refused: 0 };
  const property = fc.property(term, (text) => {
    const outcome = endsWithinBounds(
      () => compile(`len(flatten([${text}]))`)(VALUES),
      ["FAILED_PRECONDITION"],
    );
    outcomes[Number.isFinite(outcome) ? "number" : "refused"]++;
    return Number.isFinite(outcome) || outcome === "FAILED_PRECONDITION";
  });
  fc.assert(property, SEEDED);
  expect(Math.min(outcomes.number, outcomes.refused)).toBeGreaterThan(100);
});
