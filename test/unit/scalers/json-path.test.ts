// GJSON paths come from tenants and run on the thread that serves everyone. metrics-api.test.ts has their meanings.
import fc from "fast-check";
import { expect, test } from "vitest";
import { follow } from "../../../scalers/kit/values/follow-path.js";
import { parseJsonPath } from "../../../scalers/kit/values/json-path.js";
import { endsWithinBounds } from "../../lab/bounds.js";

const DOUBLE = "[@this,@this].@flatten";
const KEYS = ["a", "text", "numbers", "rows", "wide", "json", "deep", "0", "*", "?*x"];
const MODIFIERS = "this reverse keys values flatten join group fromstr".split(" ").map((name) => `@${name}`);
const TESTS = ["", "==1", '!="x"', "<9", '%"*a*"', '!%""', "==~true", "==~false", "==~null"];

const { path: paths } = fc.letrec((tie) => ({
  path: fc
    .array(fc.tuple(fc.constantFrom(".", ".", "|"), tie("step")), { minLength: 1, maxLength: 5 })
    .map((steps) => steps.flat().slice(1).join("")),
  step: fc.oneof(
    { maxDepth: 3 },
    { weight: 5, arbitrary: fc.constantFrom(...KEYS, ...MODIFIERS, "#", '@flatten:{"deep":true}', "!1") },
    fc.integer({ min: 1, max: 30 }).map((times) => Array(times).fill(DOUBLE).join(".")),
    fc
      .tuple(
        fc.option(tie("path"), { nil: "", freq: 2 }),
        fc.constantFrom(...TESTS),
        fc.constantFrom("", "#"),
      )
      .map(([path, test, every]) => `#(${path}${test})${every}`),
    fc.tuple(tie("path"), tie("path")).chain((two) => fc.constantFrom(`[${two}]`, `{${two}}`)),
    tie("path").map((path) => `@dig:${path}`),
  ),
}));

const numbers = Array(50_000).fill(1);
const LARGE = {
  a: { a: [{ a: 1 }] },
  text: "Ab".repeat(500_000),
  numbers,
  rows: Array.from({ length: 5_000 }, (_, a) => ({ a, text: `queue-${a}` })),
  wide: Object.fromEntries(Array.from({ length: 5_000 }, (_, index) => [`key${index}`, index])),
  json: JSON.stringify(numbers.map(() => ({}))),
  deep: JSON.parse("[".repeat(3_000) + "]".repeat(3_000)),
};

const ends = (path, document) =>
  endsWithinBounds(
    () => follow(parseJsonPath(path).path, document),
    ["FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"],
  );

test("any text and any document end in a value or a coded error", () => {
  const piece = fc.constantFrom(...'.|#()[]{}"\\,:=!<>%~*?@ ', ...KEYS, ...MODIFIERS, "@dig:");
  const texts = fc.oneof(paths, fc.string({ unit: piece }), fc.string({ unit: "binary" }));
  const property = fc.property(
    texts,
    fc.jsonValue(),
    (path, document) => void ends(path.slice(0, 1_024), document),
  );
  fc.assert(property, { seed: 22, numRuns: 1_000 });
});

test("no path takes much time or memory on a large document", { timeout: 60_000 }, () => {
  const starts = fc.constantFrom("", ...Object.keys(LARGE).flatMap((key) => [`${key}.`, `[${key}].`]));
  const property = fc.property(
    starts,
    paths,
    (start, path) => void ends((start + path).slice(0, 1_024), LARGE),
  );
  fc.assert(property, { seed: 22, numRuns: 80 });
});

test.for(["(", "[", "{", "#(", "#.", "a.", "@dig:", '"', "\\"])("1,024 characters of %s end too", (piece) => {
  const closing = { "[": "]", "{": "}", "#(": ")" }[piece] ?? "";
  const times = Math.floor(1_023 / (piece + closing).length);
  ends(`${piece.repeat(times)}a${closing.repeat(times)}`, LARGE);
});

const copiesOf = (key) => `[${key}].${Array(12).fill(DOUBLE).join(".")}`;

test.for([
  ["an empty pattern", `${copiesOf("text")}.#(%"")#`, "RESOURCE_EXHAUSTED"],
  ["a test for true", `${copiesOf("text")}.#(==~true)#|#`, 0],
  ["JSON in a string", `${copiesOf("json")}.#.@fromstr`, "RESOURCE_EXHAUSTED"],
])("%s is bounded on thousands of copies of a long string", ([, path, expected]) => {
  expect(ends(path, LARGE)).toBe(expected);
});
