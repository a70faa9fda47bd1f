import { expect, test } from "vitest";
import { Backlog } from "../../../src/readings/backlog.js";

const OVERLOADED = { quick: false, callers: 10_000 };

/** The allowance after each 10 s, while ten late queries come a second and each leaves `unusedPerQuery` behind. */
function allowances(unusedPerQuery) {
  const backlog = new Backlog();
  for (let caller = 0; caller < OVERLOADED.callers; caller++) backlog.observe(0, "first", OVERLOADED);
  const seen = [];
  for (let now = 100; now <= 60_000; now += 100) {
    backlog.observe(now, "late", OVERLOADED);
    if (now % 10_000 === 0) seen.push(backlog.allowance(500, 5_000));
    for (let unused = 0; unused < unusedPerQuery; unused++) backlog.noteUnused();
  }
  return seen;
}

test("a push that wastes little goes on while its savings last", () => {
  expect(Math.min(...allowances(1))).toBeGreaterThan(256);
});

test("a push that goes on wasting most of its reads is given up, though savings are left", () => {
  const seen = allowances(8);
  expect(seen[3]).toBeGreaterThan(256);
  expect(seen.at(-1)).toBeLessThan(64);
});
