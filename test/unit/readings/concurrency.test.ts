import { expect, test } from "vitest";
import { ConcurrencyLimit } from "../../../src/readings/concurrency.js";
import { seededRandom } from "../../lab/seeded-random.js";
import { simulateStep } from "./hpa-simulation.js";

/** Runs rounds of as many reads as are wanted and allowed, and returns the limit after each. */
function run(concurrency, { wanted = Infinity, tookMs = () => 1_000, served = Infinity, rounds = 12 }) {
  return Array.from({ length: rounds }, () => {
    const count = Math.min(wanted, concurrency.limit);
    const ends = Array.from({ length: count }, () => concurrency.begin());
    ends.forEach((end, index) => end(tookMs(count), index >= served));
    return concurrency.limit;
  });
}

test.for([
  ["grows to the ceiling for a backend that keeps its speed", undefined, {}, 1_024],
  ["stays within a scaler's own ceiling", 4, {}, 4],
  ["grows to a scaler's own ceiling", 100, {}, 100],
  ["grows no further than demand", undefined, { wanted: 150 }, 256],
  ["does not grow for a quick backend", undefined, { tookMs: () => 5 }, 64],
  ["does not grow for a backend that fails", undefined, { served: 0 }, 64],
])("the limit %s", ([, ceiling, load, highest]) => {
  const limits = run(new ConcurrencyLimit(ceiling), load);
  expect([Math.max(...limits), limits.at(-1)]).toEqual([highest, highest]);
});

test("the limit returns to 64 when demand falls", () => {
  const concurrency = new ConcurrencyLimit();
  run(concurrency, {});
  expect(run(concurrency, { wanted: 10 }).at(-1)).toBe(64);
});

test.for([
  ["queues them", { tookMs: (count) => 1_000 * Math.max(1, count / 20) }],
  ["refuses them", { served: 20 }],
])(
  "a backend that can no longer take more than 20 reads, and %s, gets fewer until it recovers",
  ([, load]) => {
    const concurrency = new ConcurrencyLimit();
    run(concurrency, {});
    const settled = run(concurrency, { ...load, rounds: 40 }).slice(10);
    expect(Math.max(...settled)).toBeLessThan(36);
    expect(Math.min(...settled)).toBeGreaterThan(12);
    expect(run(concurrency, { rounds: 20 }).at(-1)).toBe(1_024);
  },
);

test("a backend that turns slow whatever its load gets its limit back after one round", () => {
  const concurrency = new ConcurrencyLimit();
  run(concurrency, {});
  expect(run(concurrency, { tookMs: () => 2_500, rounds: 4 })).toEqual([512, 1_024, 1_024, 1_024]);
});

test("a halving that makes reads quicker stands, although earlier reads still make some time out", () => {
  const concurrency = new ConcurrencyLimit(64);
  run(concurrency, { tookMs: () => 500, rounds: 1 });
  run(concurrency, { tookMs: () => 2_400, rounds: 1 });
  expect(run(concurrency, { tookMs: () => 1_500, served: 20, rounds: 1 })).toEqual([16]);
});

// The jitter of the back-off decides which reads meet, so one course is not enough.
test.for([1, 8, 13, 16, 24])(
  "HPAs that want more than their backend can serve do not push it into timeouts (seed %i)",
  async (seed) => {
    Math.random = seededRandom(seed * 7_919);
    const { slow } = await simulateStep({ count: 300, capacity: 6, seconds: 45 });
    expect(slow.mostInFlight).toBeLessThan(20);
    expect(slow.failed).toBe(0);
  },
);

test.each([
  ["halves the limit", 0, 32],
  ["leaves it alone when this process is the busy one", 1, 64],
])("a round that takes ten times as long %s", (_, busyShare, limit) => {
  let busy = 0;
  const concurrency = new ConcurrencyLimit(64, () => busy);
  const round = (tookMs) =>
    Array.from({ length: 64 }, () => concurrency.begin()).forEach((end) => end(tookMs, false));
  round(50);
  busy = busyShare;
  round(500);
  expect(concurrency.limit).toBe(limit);
});

test("a limit that was lowered does not stay low while this process is the busy one", () => {
  let busy = 0;
  const concurrency = new ConcurrencyLimit(1_024, () => busy);
  const round = (tookMs) =>
    Array.from({ length: concurrency.limit }, () => concurrency.begin()).forEach((end) => end(tookMs, false));
  for (const tookMs of [5, 500, 200, 5]) round(tookMs);
  expect(concurrency.limit).toBeLessThan(32);
  busy = 1;
  round(300);
  expect(concurrency.limit).toBe(64);
});
