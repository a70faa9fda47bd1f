import { expect, test } from "vitest";
import { ControllerLag } from "../../../src/readings/controller-lag.js";

const OVERLOADED = { quick: false, hpas: 10_000 };

/** The allowance after each 10 s, while ten late queries come a second and each leaves `unusedPerQuery` behind. */
function allowances(unusedPerQuery) {
  const lag = new ControllerLag();
  for (let hpa = 0; hpa < OVERLOADED.hpas; hpa++) lag.observe(0, "first", OVERLOADED);
  const seen = [];
  for (let now = 100; now <= 60_000; now += 100) {
    lag.observe(now, "late", OVERLOADED);
    if (now % 10_000 === 0) seen.push(lag.allowance(500, 5_000));
    for (let unused = 0; unused < unusedPerQuery; unused++) lag.noteUnused();
  }
  return seen;
}

test("catching up goes on while it wastes little and the reserve lasts", () => {
  expect(Math.min(...allowances(1))).toBeGreaterThan(256);
});

test("catching up is given up if it goes on wasting most of its reads, though some reserve is left", () => {
  const seen = allowances(8);
  expect(seen[3]).toBeGreaterThan(256);
  expect(seen.at(-1)).toBeLessThan(64);
});
