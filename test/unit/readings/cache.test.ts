import { beforeEach, describe, expect, test } from "vitest";
import { abortable } from "../../../scalers/contract/index.js";
import { seededRandom } from "../../lab/seeded-random.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

let clock, backend, replica, binding;

beforeEach(() => {
  clock = fakeClock();
  backend = fakeBackend(clock);
  replica = startReplica(clock);
  binding = backend.binding("q");
});

const ask = (freshness) => clock.finish(replica.query(binding, freshness));
const poll = async (freshness) =>
  (await clock.finish(replica.cache.poll(binding, freshness))).series[0].value;

test.for([
  [41, 41],
  [NaN, undefined],
  [-1, undefined],
])(
  "a reading says that it is a lower bound, and keeps a count of %d finished items as %s",
  async ([given, kept]) => {
    binding.scaler.read = async () => ({ samples: [{ value: 7, completed: given }], lowerBound: true });
    expect(await replica.cache.poll(binding, { arrivedAfter: -Infinity })).toMatchObject({
      series: [{ value: 7, completed: kept }],
      lowerBound: true,
      note: expect.stringContaining("a lower bound"),
    });
  },
);

describe("queries", () => {
  test("a reading is served until maxAge after it arrived, and no longer", async () => {
    expect(await ask()).toMatchObject({ value: 1, waitedMs: 500 });
    await clock.advance(4_999);
    expect(await ask()).toMatchObject({ value: 1, waitedMs: 0 });
    await clock.advance(1);
    expect(await ask()).toMatchObject({ value: 2, waitedMs: 500 });
  });

  test("whatever the timing and the failures, each caller's own maxAge holds", async () => {
    const random = seededRandom();
    const answers = [];
    for (let turn = 0; turn < 1_000; turn++) {
      const maxAgeMs = [500, 5_000, 30_000][turn % 3];
      Object.assign(backend, { latencyMs: random() * 3_500, down: random() < 0.2 });
      const answer = replica.query(binding, { caller: `${maxAgeMs}`, maxAgeMs });
      answers.push(
        answer.then(({ error, ageMs }) => (error ? "failed" : ageMs < maxAgeMs ? "fresh" : "old")),
      );
      await clock.advance(random() * 4_000);
    }
    expect(new Set(await clock.finish(Promise.all(answers)))).toEqual(new Set(["fresh", "failed"]));
  });

  test("concurrent misses share one read", async () => {
    const answers = await clock.finish(Promise.all(Array.from({ length: 50 }, () => replica.query(binding))));
    expect(answers.map(({ value }) => value)).toEqual(Array(50).fill(1));
    expect(backend.reads).toHaveLength(1);
  });

  test("the read goes on when the caller that started it leaves", async () => {
    const leaving = new AbortController();
    const first = abortable(replica.query(binding), leaving.signal);
    await clock.advance(100);
    leaving.abort(new Error("left"));
    await expect(first).rejects.toThrow("left");
    expect(await ask()).toMatchObject({ value: 1, waitedMs: 400 });
  });

  test("a read in flight never answers for a successor", async () => {
    const before = replica.query(binding);
    await clock.advance(400);
    replica.retired.add(binding.key);
    binding = backend.binding("edited");
    expect(await ask()).toMatchObject({ value: 2, waitedMs: 500 });
    expect((await before).value).toBe(1);
  });
});

describe("a failing backend", () => {
  test("a hung one costs one timeout, and then at most 50 ms a query", async () => {
    backend.latencyMs = 3_600_000;
    expect(await ask()).toMatchObject({ error: { code: "DEADLINE_EXCEEDED" }, waitedMs: 3_000 });
    for (let turn = 0; turn < 30; turn++) {
      await clock.advance(2_000);
      const { error, waitedMs } = await ask();
      expect(error.code).toBe("DEADLINE_EXCEEDED");
      expect(waitedMs).toBeLessThan(51);
    }
  });

  test("reads back off from 0.5 s to 8 s however often it is asked, and it recovers", async () => {
    Object.assign(backend, { down: true, latencyMs: 0 });
    while (clock.now() < 40_000) await Promise.all([replica.query(binding), clock.advance(20)]);
    const gaps = backend.reads.slice(1).map(({ at }, index) => at - backend.reads[index].at);
    [500, 1_000, 2_000, 4_000, 8_000, 8_000].forEach((longest, index) => {
      expect(gaps[index]).toBeGreaterThanOrEqual(longest * 0.75);
      expect(gaps[index]).toBeLessThanOrEqual(longest + 20);
    });
    backend.down = false;
    await clock.advance(8_000);
    expect((await ask()).error).toBeUndefined();
  });

  test("the last good value is served only within staleOnError, with its true age", async () => {
    await ask();
    backend.down = true;
    await clock.advance(6_000);
    expect(await ask({ staleOnErrorMs: 10_000 })).toMatchObject({ value: 1, ageMs: 6_500 });
    expect((await ask()).error.code).toBe("UNAVAILABLE");
    await clock.advance(8_500);
    expect((await ask({ staleOnErrorMs: 10_000 })).error.code).toBe("UNAVAILABLE");
  });

  test("a poll gets the error, never the value from before it", async () => {
    await ask();
    backend.down = true;
    await clock.advance(6_000);
    await ask();
    await expect(poll({ arrivedAfter: 0 })).rejects.toThrow("the backend is down");
  });
});

describe("polls", () => {
  test("a poll takes a reading that arrived since the last, and otherwise reads", async () => {
    await ask();
    await clock.advance(20_000);
    expect(await poll({ arrivedAfter: 499 })).toBe(1);
    expect(await poll({ arrivedAfter: 500 })).toBe(2);
  });

  test("a read that began before a Job was created does not count, even if it is still in flight", async () => {
    void replica.query(binding);
    await clock.advance(100);
    expect(await poll({ arrivedAfter: 0, begunAfter: 100 })).toBe(2);
  });
});

describe("clients", () => {
  test("one is shared, and closed when its last definition is gone", async () => {
    await ask();
    await clock.finish(replica.query(backend.binding("other")));
    replica.retired.add("q");
    await clock.advance(2_000);
    expect(backend.openClients).toBe(1);
    replica.retired.add("other");
    await clock.advance(2_000);
    expect(backend.openClients).toBe(0);
  });

  test("one is closed after ten minutes without use, and opened again when needed", async () => {
    await ask();
    await clock.advance(590_000);
    expect(backend.openClients).toBe(1);
    await clock.advance(15_000);
    expect(backend.openClients).toBe(0);
    expect((await ask()).value).toBe(2);
  });

  test("one is not closed under a read", async () => {
    backend.latencyMs = 2_900;
    const answer = replica.query(binding);
    replica.retired.add("q");
    await clock.advance(2_800);
    expect(backend.openClients).toBe(1);
    expect((await clock.finish(answer)).value).toBe(1);
  });
});
