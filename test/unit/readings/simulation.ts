// The real cache and clients, with a clock and a backend that run in simulated time.
import { setImmediate as settle } from "node:timers/promises";
import { MetricError } from "../../../scalers/contract/index.js";
import { ByteBudget } from "../../../src/base/byte-budget.js";
import { sleep } from "../../../src/base/clock.js";
import { Backends } from "../../../src/readings/backend.js";
import { DEFAULT_MAX_AGE_MS, ReadingCache } from "../../../src/readings/cache.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";

export function fakeClock() {
  let time = 0;
  /** The next one due is last. */
  const timers = [];
  const clock = {
    now: () => time,
    monotonic: () => time,
    after(ms, callback) {
      const timer = { at: time + Math.max(ms, 0), callback };
      let [low, high] = [0, timers.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (timers[middle].at > timer.at) low = middle + 1;
        else high = middle;
      }
      timers.splice(low, 0, timer);
      return () => (timer.callback = undefined);
    },
    sleep: (ms) => new Promise((resolve) => clock.after(ms, resolve)),
    async advance(ms) {
      const end = time + ms;
      await settle();
      while (timers.at(-1)?.at <= end) {
        const { at, callback } = timers.pop();
        time = at;
        if (!callback) continue;
        callback();
        await settle();
      }
      time = end;
    },
    /** Lets time pass until the promise settles. */
    async finish(promise) {
      let settled = false;
      const end = () => (settled = true);
      promise.then(end, end);
      for (await settle(); !settled;) await clock.advance(timers.at(-1).at - time);
      return promise;
    },
  };
  return clock;
}

/**
 * Each read gives the number of reads so far. With more than `capacity` in flight, a read is slower in proportion.
 * `latencyMs`, `capacity` and `down` may be changed at any time.
 */
export function fakeBackend(clock, { latencyMs = 500, concurrency, capacity = Infinity } = {}) {
  const backend = {
    latencyMs,
    capacity,
    inFlight: 0,
    down: false,
    reads: [],
    openClients: 0,
    readsSince: (time) => backend.reads.filter(({ at }) => at >= time).length,
    binding: (key, changes) => ({
      scaler,
      key,
      clientKey: "shared",
      series: "one",
      timeoutMs: 3_000,
      secrets: [],
      ...changes,
    }),
  };
  const scaler = {
    type: "fake",
    concurrency,
    connect: () => backend.openClients++,
    close: () => backend.openClients--,
    async read(_client, _query, { signal }) {
      const value = backend.reads.push({ at: clock.now(), inFlight: ++backend.inFlight });
      const tookMs = backend.latencyMs * Math.max(1, backend.inFlight / backend.capacity);
      // A server drops the work of a client that has gone.
      await (backend.capacity < Infinity ? sleep(clock, tookMs, signal) : clock.sleep(tookMs));
      backend.inFlight--;
      if (backend.down) throw new MetricError("UNAVAILABLE", "the backend is down");
      return { samples: [{ value }] };
    },
  };
  return backend;
}

/** One replica's cache. Keys added to `retired` are no longer any definition's. */
export function startReplica(clock, { memoryBudgetBytes, ...settings } = {}) {
  const telemetry = createTelemetry("silent", clock);
  const retired = new Set();
  const backends = new Backends(telemetry, undefined, {
    ...settings,
    budget: new ByteBudget(memoryBudgetBytes),
  });
  const cache = new ReadingCache(backends, telemetry, (key) => !retired.has(key));
  /** Never rejects. */
  async function query(binding, freshness) {
    const askedAt = clock.now();
    const outcome = await cache
      .query(binding, { caller: "hpa", maxAgeMs: DEFAULT_MAX_AGE_MS, staleOnErrorMs: 0, ...freshness })
      .then(
        ({ series, arrivedAt }) => ({ value: series[0].value, ageMs: clock.now() - arrivedAt }),
        (error) => ({ error }),
      );
    return { ...outcome, askedAt, waitedMs: clock.now() - askedAt };
  }
  return { backends, cache, telemetry, retired, query };
}
