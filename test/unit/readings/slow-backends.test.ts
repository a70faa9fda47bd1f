// A hosted API has 30 s for a read, and the HPA controller's workers must not wait for it. Time is simulated,
// except in the last test.
import { beforeEach, expect, test } from "vitest";
import { externalMetric } from "../../lab/objects.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { until } from "../../lab/wait.js";
import { servedFrom } from "../catalog/served-from.js";
import { seededRandom } from "../../lab/seeded-random.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

let clock, backend, replica, binding;

beforeEach(() => {
  clock = fakeClock();
  backend = fakeBackend(clock, { latencyMs: 10_000 });
  replica = startReplica(clock);
  binding = backend.binding("q", { timeoutMs: 30_000 });
  binding.scaler.defaultTimeoutMs = 30_000;
});

const ask = (freshness) => clock.finish(replica.query(binding, freshness));

/** As an HPA does, which asks again 15 s after each answer. */
async function sync(count, { before = () => {}, ...freshness } = {}) {
  const answers = [];
  while (answers.length < count) {
    before();
    answers.push(await ask(freshness));
    await clock.advance(15_000);
  }
  return answers;
}

test.for([4_000, 10_000, 16_000, 29_000])(
  "at about %i ms a read, every query after the first reading is answered at once",
  async (latencyMs) => {
    const random = seededRandom();
    const before = () => (backend.latencyMs = latencyMs * (0.8 + 0.2 * random()));
    const [first, , ...later] = await sync(60, { before });
    expect(first).toMatchObject({ waitedMs: 3_000, error: { code: "UNAVAILABLE" } });
    expect(first.error.message).toContain("in the background");
    expect(later.filter(({ error, waitedMs, ageMs }) => error || waitedMs > 0 || ageMs >= 35_000)).toEqual(
      [],
    );
    expect(backend.reads.length / 60).toBeLessThan(1.2);
  },
);

test("a query that joins a read which is already slow does not wait again", async () => {
  await ask();
  expect(await ask()).toMatchObject({ waitedMs: 0, error: { code: "UNAVAILABLE" } });
  expect(backend.reads).toHaveLength(1);
});

test("a quick API that hangs holds one query for 3 s, and its last value is served only until the read fails", async () => {
  backend.latencyMs = 1;
  await sync(1);
  backend.latencyMs = 3_600_000;
  const [held, ...later] = await sync(8);
  expect(held).toMatchObject({ value: 1, waitedMs: 3_000 });
  expect(later.filter(({ waitedMs, ageMs }) => waitedMs > 300 || ageMs >= 35_000)).toEqual([]);
  expect(later.at(-1).error.code).toBe("DEADLINE_EXCEEDED");
});

test("a value from before a failure is not served while the backend is read again", async () => {
  await sync(1);
  Object.assign(backend, { down: true, latencyMs: 1 });
  await ask();
  await clock.advance(6_000);
  backend.latencyMs = 10_000;
  expect((await ask()).error.code).toBe("UNAVAILABLE");
});

test("a maxAge that the user has set holds, even if the query must wait", async () => {
  const answers = await sync(16, { isStrict: true });
  expect(answers.filter(({ ageMs, error }) => error || ageMs >= 5_000)).toEqual([]);
});

test("with a maxAge of a minute, prefetch spares every query but the first that wait", async () => {
  const [, ...later] = await sync(16, { isStrict: true, maxAgeMs: 60_000 });
  expect(later.filter(({ waitedMs, error }) => error || waitedMs > 0)).toEqual([]);
});

test("another backend's first query waits out the user's timeout, and later ones do not", async () => {
  delete binding.scaler.defaultTimeoutMs;
  expect(await sync(3)).toMatchObject([{ waitedMs: 10_000, value: 1 }, { waitedMs: 0 }, { waitedMs: 0 }]);
});

test("a poll waits for the read", async () => {
  const reading = await clock.finish(replica.cache.poll(binding, { arrivedAfter: 0 }));
  expect(reading.arrivedAt).toBe(10_000);
});

test("a query leaves a scaler's slow read at --backend-timeout, and a later one gets its value", async () => {
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  const server = await recordingServer(() => answered);
  const metadata = { serverAddress: server.url, query: "vector(7)" };
  const served = servedFrom([externalMetric("logs", { type: "loki", metadata })], { defaultTimeoutMs: 50 });
  await expect(served.ask("logs")).rejects.toThrow("being read in the background");
  answer({
    body: { status: "success", data: { resultType: "vector", result: [{ metric: {}, value: [0, "7"] }] } },
  });
  expect(await until("it is served", () => served.ask("logs"))).toEqual([7]);
  expect(server.requests).toHaveLength(1);
});
