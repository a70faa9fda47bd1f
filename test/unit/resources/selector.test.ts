import fc from "fast-check";
import { expect, test } from "vitest";
import {
  matches,
  MAX_SELECTOR_LENGTH,
  parseSelector,
  requiredValue,
} from "../../../src/resources/selector.js";

const SEEDED = { seed: 20_260_102, numRuns: 1_000 };
const LABELS = { queue: "mail", size: "5", blank: "", in: "notin", "x.io/q": "a" };

test.each([
  ["", true],
  [" \t", true],
  ["queue==mail, size", true],
  ["queue in (video, mail),x.io/q=a", true],
  ["queue notin (mail)", false],
  ["absent!=x,absent notin (x),!absent", true],
  ["blank=,blank in (),blank in (a,)", true],
  ["absent=", false],
  ["in in (notin)", true],
  ["size>4,size<6", true],
  ["size>5", false],
  ["queue>0", false],
  ["size<9223372036854775807", true],
  ["queue=mail,queue=video", false],
  ["constructor", false],
])("%j matches: %s", (text, expected) => {
  expect(matches(parseSelector(text), LABELS)).toBe(expected);
});

test.each([
  "a,",
  ",a",
  "a b",
  "!a=b",
  "a=b=c",
  "a in b",
  "a in (b",
  "a in (b c)",
  "a>",
  "a>1.5",
  "a>-1",
  "a>9223372036854775808",
  "a='b'",
  "a=-b",
  "X.io/a",
  "/a",
  "a/b/c",
  `a=${"b".repeat(64)}`,
  `${"a".repeat(254)}/b`,
  " ".repeat(MAX_SELECTOR_LENGTH + 1),
])("a malformed selector is refused: %#", (text) => {
  expect(() => parseSelector(text)).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
});

test("a required value is one that the selector pins", () => {
  const selector = parseSelector("a=1,b in (2),c in (3,4),d!=5");
  expect([..."abcde"].map((key) => requiredValue(selector, key))).toEqual([
    "1",
    "2",
    undefined,
    undefined,
    undefined,
  ]);
});

const key = fc.constantFrom("a", "in", "notin", "x.io/a", "A_b-c.9");
const value = fc.constantFrom("", "in", "mail", "1", "10");
const set = fc.array(value, { minLength: 1, maxLength: 3 });
const listOf = (values) => ["(", ...values.flatMap((item) => [",", item]).slice(1), ")"];

// Each term is its tokens and its meaning.
const term = fc
  .tuple(key, value, set, fc.nat(11))
  .chain(([k, v, values, bound]) =>
    fc.constantFrom(
      [[k], (labels) => k in labels],
      [["!", k], (labels) => !(k in labels)],
      [[k, "=", v], (labels) => labels[k] === v],
      [[k, "==", v], (labels) => labels[k] === v],
      [[k, "!=", v], (labels) => labels[k] !== v],
      [[k, " in", ...listOf(values)], (labels) => values.includes(labels[k])],
      [[k, " notin", ...listOf(values)], (labels) => !values.includes(labels[k])],
      [[k, ">", bound], (labels) => parseInt(labels[k]) > bound],
      [[k, "<", bound], (labels) => parseInt(labels[k]) < bound],
    ),
  );

test("a selector means all of its terms, however it is spaced", () => {
  const gap = fc.constantFrom("", " ", "\t ", "\r\n");
  const property = fc.property(
    fc.array(term, { maxLength: 3 }),
    gap,
    fc.dictionary(key, value),
    (terms, space, labels) => {
      const text = terms.map(([tokens]) => space + tokens.join(space) + space).join(",");
      expect(matches(parseSelector(text), labels)).toBe(terms.every(([, holds]) => holds(labels)));
    },
  );
  fc.assert(property, SEEDED);
});

test("any text is a selector or a short INVALID_ARGUMENT", () => {
  const piece = fc.oneof(
    key,
    value,
    fc.constantFrom(..."=!(),<> /", " in "),
    fc.string({ unit: "binary", maxLength: 2 }),
  );
  const property = fc.property(fc.string({ unit: piece }), (text) => {
    let selector;
    try {
      selector = parseSelector(text);
    } catch ({ code, message }) {
      return code === "INVALID_ARGUMENT" && message.length < 700 && !message.includes("\n");
    }
    return typeof matches(selector, LABELS) === "boolean";
  });
  fc.assert(property, { ...SEEDED, numRuns: 3_000 });
});
