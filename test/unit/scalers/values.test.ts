import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDecimal, parseDuration } from "../../../scalers/contract/values.js";

const SEEDED = { seed: 1024, numRuns: 2000 };
const UNIT_MS = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };

const finite = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => !Object.is(value, -0));
/** Quarters, which add up exactly. */
const parts = fc.array(
  fc.tuple(
    fc.nat(4_000).map((count) => count / 4),
    fc.constantFrom(...Object.keys(UNIT_MS)),
  ),
  { minLength: 1, maxLength: 5 },
);
const spelt = (list) => list.flat().join("");
const withStray = (texts, strays) =>
  fc
    .tuple(texts, fc.constantFrom(...strays), fc.nat())
    .map(([text, stray, at]) => [...text].toSpliced(at % (text.length + 1), 0, stray).join(""));

test("every finite number is read back, with or without an exponent", () => {
  fc.assert(
    fc.property(finite, (value) => {
      expect([String(value), value.toExponential()].map(parseDecimal)).toEqual([value, value]);
    }),
    SEEDED,
  );
});

test("a number with a stray character is refused", () => {
  fc.assert(
    fc.property(withStray(finite.map(String), " \n_,xob"), (text) => {
      expect(parseDecimal(text)).toBeUndefined();
    }),
    SEEDED,
  );
});

test("a duration is the sum of its parts, and a bare number is milliseconds", () => {
  fc.assert(
    fc.property(parts, fc.nat(), (list, bare) => {
      const sum = list.reduce((total, [amount, unit]) => total + amount * UNIT_MS[unit], 0);
      expect([spelt(list), String(bare)].map(parseDuration)).toEqual([Math.round(sum), bare]);
    }),
    SEEDED,
  );
});

test("a duration with a stray character, or a last part without a unit, is refused", () => {
  const unfinished = parts.map((list) => `${spelt(list)}5`);
  fc.assert(
    fc.property(fc.oneof(withStray(parts.map(spelt), " \n-,dS"), unfinished), (text) => {
      expect(parseDuration(text)).toBeUndefined();
    }),
    SEEDED,
  );
});

test("any text is refused, or is a finite number with a digit in it", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."0199.+-emsh ", "Infinity") }), (text) => {
      for (const value of [parseDecimal(text), parseDuration(text)])
        expect(value === undefined || (Number.isFinite(value) && /\d/.test(text))).toBe(true);
    }),
    SEEDED,
  );
});
