import { describe, expect, test } from "vitest";
import { READS } from "../../../src/readings/backend.js";
import { simulate, simulateStep } from "./hpa-simulation.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

/** A controller whose queue keeps its order. */
const IN_ORDER = { resyncs: false, syncMs: 15 };

describe("HPAs on five workers", () => {
  test("with no prefetch, 300 over a 500 ms backend sync every 31 s", async () => {
    const { observe } = simulate({ ...IN_ORDER, maxAgeMs: 0 });
    expect((await observe(90)).period).toBeCloseTo(31, 0);
  });

  test.each([
    ["300 over a 500 ms backend", {}, 60, 15],
    ["1,000, whose first round takes 103 s", { count: 1_000 }, 135, 15],
    ["100 over a backend that takes 2 s of its 3 s timeout", { count: 100, latencyMs: 2_000 }, 120, 15],
    ["300 with a maxAge of 1 s", { maxAgeMs: 1_000 }, 90, 15],
    ["100 with a 5 s period", { count: 100, periodMs: 5_000 }, 100, 5],
    ["100 with a 40 s period", { count: 100, periodMs: 40_000 }, 120, 40],
  ])("%s settle at one read per sync and no waiting", async (_, options, settleSeconds, period) => {
    const { observe, failures, oldestMs } = simulate({ ...IN_ORDER, ...options });
    await observe(settleSeconds);
    const steady = await observe(2 * period);
    expect(steady.period).toBeCloseTo(period, 0);
    expect(steady.readsPerSync).toBeLessThan(1.1);
    expect(steady.waited).toBeLessThan(0.01);
    expect(failures()).toEqual([]);
    expect(oldestMs()).toBeLessThan(options.maxAgeMs ?? 5_000);
  });

  test("300 catch up after a cold start, though resyncs shuffle the queue", async () => {
    const { observe } = simulate({ pollMs: 30_000 });
    await observe(75);
    const steady = await observe(15);
    expect(steady.period).toBeCloseTo(15, 0);
    expect(steady.readsPerSync).toBeLessThan(1.1);
  });

  test("they recover when a quick backend turns slow", async () => {
    const { observe, backend } = simulate({ latencyMs: 2 });
    await observe(45);
    backend.latencyMs = 500;
    await observe(60);
    expect((await observe(30)).period).toBeLessThan(15.5);
  });

  test.for([500, 2_000])(
    "they keep their period when an instant backend turns to %i ms",
    async (latencyMs) => {
      const { floor, slow, oldestMs, failures } = await simulateStep({ count: 400, latencyMs, seconds: 15 });
      expect(slow.period).toBeLessThan(floor.period * 1.1);
      expect(slow.readsPerSync).toBeLessThan(1.2);
      expect(failures()).toEqual([]);
      expect(oldestMs()).toBeLessThan(5_000);
    },
  );

  test("a controller that cannot keep up wastes few reads, and its period returns when it can", async () => {
    const { observe, controller, slow } = await simulateStep({ count: 200, syncMs: 700, latencyMs: 1_000 });
    expect(slow.readsPerSync).toBeLessThan(1.5);
    controller.syncMs = 25;
    await observe(270);
    expect(await observe(30)).toMatchObject({ period: expect.closeTo(15, 0), waited: 0 });
  });

  test("two replicas behind a Service end up with one read per sync", async () => {
    const { observe } = simulate({ replicaCount: 2, split: "connection", pollMs: 30_000 });
    await observe(90);
    const steady = await observe(30);
    expect(steady.period).toBeLessThan(16.5);
    expect(steady.readsPerSync).toBeLessThan(1.2);
  });

  test("two replicas that share the queries at random keep the period, and each reads at most once per sync", async () => {
    const { observe, oldestMs } = simulate({ ...IN_ORDER, replicaCount: 2 });
    await observe(90);
    const steady = await observe(60);
    expect(steady.period).toBeLessThan(16.5);
    expect(steady.readsPerSync).toBeLessThan(2);
    expect(oldestMs()).toBeLessThan(5_000);
  });

  test.each([50, 200])("prefetch causes no timeout on four connections and %i ms", async (latencyMs) => {
    const { observe, failures } = simulate({ count: 500, latencyMs, concurrency: 4 });
    expect((await observe(90)).readsPerSync).toBeLessThan(1.2);
    expect(failures()).toEqual([]);
  });

  test("polls share the readings", async () => {
    const { clock, backend, replicas, observe } = simulate({ count: 50 });
    await observe(45);
    for (let round = 0; round < 3; round++) {
      const arrivedAfter = clock.now();
      expect((await observe(30)).readsPerSync).toBeLessThan(1.1);
      const reads = backend.reads.length;
      for (let index = 0; index < 50; index++)
        await clock.finish(replicas[0].cache.poll(backend.binding(`q${index}`), { arrivedAfter }));
      expect(backend.reads).toHaveLength(reads);
    }
  });

  test.each([true, false])(
    "reads stop within three periods of the last query (backend down: %s)",
    async (down) => {
      const { clock, backend, controller } = simulate({ count: 50 });
      await clock.advance(90_000);
      backend.down = down;
      controller.stopped = true;
      await clock.advance(900_000);
      expect(backend.readsSince(90_000 + 47_000)).toBe(0);
      expect(backend.openClients).toBe(0);
    },
  );
});

describe("one reading", () => {
  /** Queries after each gap in turn, and returns how long each waited. */
  async function askAfter(gapsMs, backendOptions) {
    const clock = fakeClock();
    const backend = fakeBackend(clock, backendOptions);
    const replica = startReplica(clock);
    const answers = [];
    for (const gap of gapsMs) {
      await clock.advance(gap);
      answers.push(replica.query(backend.binding("q")));
    }
    const waits = (await clock.finish(Promise.all(answers))).map(({ waitedMs }) => waitedMs);
    return { clock, backend, replica, waits };
  }
  const steady = Array(4).fill(15_000);

  test("a single query causes a single read", async () => {
    const { clock, backend } = await askAfter([0]);
    await clock.advance(300_000);
    expect(backend.reads).toHaveLength(1);
  });

  test("a backend quicker than 10 ms is read on demand", async () => {
    const { backend, waits } = await askAfter(steady, { latencyMs: 5 });
    expect(waits).toEqual([5, 5, 5, 5]);
    expect(backend.reads).toHaveLength(4);
  });

  test("someone else's query in between does not upset the rhythm for long", async () => {
    const { waits } = await askAfter([...steady, 7_000, 8_000, ...steady]);
    expect(waits.slice(-4)).toEqual([0, 0, 0, 0]);
  });

  test("two HPAs with the same query both find it waiting", async () => {
    const { waits } = await askAfter(Array(6).fill([2_000, 13_000]).flat());
    expect(waits.slice(-4)).toEqual([0, 0, 0, 0]);
  });

  test("nothing is read for a definition that is gone, not even for its place in the queue", async () => {
    const clock = fakeClock();
    const backend = fakeBackend(clock);
    const { query, retired } = startReplica(clock);
    const round = (keys) => clock.finish(Promise.all(keys.map((key) => query(backend.binding(key)))));
    await round(["a", "b", "gone"]);
    retired.add("gone");
    await clock.advance(20_000);
    await round(["a", "b"]);
    expect(backend.reads).toHaveLength(5);
  });

  test.for([
    ["a query takes them", false, 3],
    ["a query or a poll takes them", true, 2],
  ])("prefetched readings count as unused unless %s", async ([, polls, unused]) => {
    const { clock, backend, replica } = await askAfter(steady);
    await clock.advance(25_000);
    if (polls) await replica.cache.poll(backend.binding("q"), { arrivedAfter: 0 });
    await clock.advance(60_000);
    await replica.cache.close();
    const metrics = await replica.telemetry.registry.metrics();
    expect(metrics).toContain("plimsoll_prefetches_total 5\n");
    expect(metrics).toContain(`plimsoll_prefetches_unused_total ${unused}\n`);
  });

  test("a namespace's prefetches leave room for its queries", async () => {
    const clock = fakeClock();
    const backend = fakeBackend(clock, { latencyMs: 2_000 });
    const { query } = startReplica(clock);
    const own = (key) => backend.binding(key, { clientKey: key, namespace: "shop" });
    for (let round = 0; round < 2; round++) {
      for (let index = 0; index < READS.perNamespace; index++) void query(own(`q${index}`));
      await clock.advance(round === 0 ? 15_000 : 12_000);
    }
    expect(backend.inFlight).toBe(READS.perNamespace * 0.75);
    expect((await clock.finish(query(own("new")))).waitedMs).toBe(2_000);
  });

  test("closing the cache during a prefetch ends the reads", async () => {
    const { clock, backend, replica } = await askAfter(steady);
    await clock.advance(13_000);
    expect(backend.readsSince(clock.now() - 500)).toBe(1);
    await replica.cache.close();
    const closedAt = clock.now();
    await clock.advance(120_000);
    expect(backend.readsSince(closedAt)).toBe(0);
  });
});
