// When a store is called, and what is served meanwhile, in simulated time.
import { expect, onTestFinished, test } from "vitest";
import { MetricError, misconfigured } from "../../../scalers/contract/index.js";
import { ByteBudget } from "../../../src/base/byte-budget.js";
import { keptKey, KeptSecrets } from "../../../src/credentials/kept-secrets.js";
import { fakeClock } from "../readings/simulation.js";

const MINUTE = 60_000;
const down = new MetricError("UNAVAILABLE", "the store is down");

function simulate(grant = {}) {
  const clock = fakeClock();
  const kept = new KeptSecrets({ clock, patienceMs: 3_000, budget: new ByteBudget(48 * 2 ** 20) });
  onTestFinished(() => kept.close());
  const store = { value: "one", calls: 0, latencyMs: 0, failure: undefined };
  const secret = {
    name: "the secret",
    id: "secret",
    async read() {
      store.calls++;
      if (store.latencyMs) await clock.sleep(store.latencyMs);
      if (store.failure) throw store.failure;
      const issued = "expiresInMs" in grant;
      return { value: { keys: { key: issued ? `token ${store.calls}` : store.value }, issued }, ...grant };
    },
  };
  const changes = [];
  kept.onChange((key) => changes.push(key));
  return { clock, kept, store, secret, changes, get: (namespace = "shop") => kept.get(namespace, secret) };
}

test("a thousand triggers in thirty namespaces make one call, and one more every 30 s", async () => {
  const { clock, store, get, changes } = simulate();
  await Promise.all(Array.from({ length: 1_000 }, (_, index) => get(`team-${index % 30}`)));
  expect(store.calls).toBe(1);
  await clock.advance(5 * MINUTE);
  expect([store.calls, changes]).toEqual([11, []]);
});

test("a changed value is reported within a minute, and is no renewal of the old one", async () => {
  const { clock, store, secret, get, changes } = simulate();
  await get();
  Object.assign(store, { value: "two", latencyMs: 9_000 });
  await clock.advance(MINUTE);
  expect(changes).toEqual([keptKey(secret)]);
  expect(await get()).toEqual({ keys: { key: "two" }, issued: false });
});

test("the last value serves through an outage with a warning, which ends with it", async () => {
  const { clock, store, get, changes } = simulate();
  await get();
  store.failure = down;
  await clock.advance(60 * MINUTE);
  const warning = "the secret cannot be read, so its last value is in use: the store is down";
  expect(await get()).toMatchObject({ keys: { key: "one" }, warning });
  expect(store.calls).toBeLessThan(170);
  store.failure = undefined;
  await clock.advance(30_000);
  expect((await get()).warning).toBeUndefined();
  expect(changes).toHaveLength(2);
});

test("a secret that the store refuses stops serving", async () => {
  const { clock, store, get } = simulate();
  await get();
  store.failure = misconfigured("it was deleted");
  await clock.advance(30_000);
  await expect(get()).rejects.toThrow("cannot get the secret: it was deleted");
});

test("an issued value is renewed before it expires, and remembers its first", async () => {
  const { clock, get } = simulate({ expiresInMs: 60 * MINUTE, renewInMs: 20 * MINUTE });
  await get();
  await clock.advance(41 * MINUTE);
  expect(await get()).toMatchObject({
    keys: { key: "token 3" },
    renewal: { first: { key: "token 1" }, at: 40 * MINUTE },
  });
});

test("an issued value serves through an outage only until it expires", async () => {
  const { clock, store, get } = simulate({ expiresInMs: 60 * MINUTE, renewInMs: 20 * MINUTE });
  await get();
  store.failure = down;
  await clock.advance(59 * MINUTE);
  expect((await get()).keys.key).toBe("token 1");
  await clock.advance(MINUTE);
  await expect(get()).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("a slow store holds a definition up only briefly, and its answer is then reported", async () => {
  const { clock, store, get, changes } = simulate();
  store.latencyMs = 8_000;
  const first = get().catch((error) => error.message);
  await clock.advance(3_000);
  expect(await first).toMatch("has not answered yet");
  await clock.advance(5_000);
  expect([changes.length, (await get()).keys.key]).toEqual([1, "one"]);
});

test("one namespace's hanging store delays no other's", async () => {
  const { clock, kept, get } = simulate();
  for (let id = 0; id < 200; id++)
    kept.get("greedy", { name: "slow", id, read: () => clock.sleep(9_000) }).catch(() => {});
  expect((await get()).keys.key).toBe("one");
});

test("the namespace that keeps the most is refused, and another is served", async () => {
  const { kept, get } = simulate();
  const keys = { key: "x".repeat(2 ** 22) };
  const outcomes = await Promise.allSettled(
    Array.from({ length: 100 }, (_, id) =>
      kept.get("greedy", { name: "large", id, read: async () => ({ value: { keys } }) }),
    ),
  );
  expect(outcomes.at(-1).reason.message).toMatch("namespace greedy holds the most");
  expect((await get()).keys.key).toBe("one");
});

test("a secret that nothing uses is read no more", async () => {
  const { clock, kept, store, secret, get } = simulate();
  await get();
  kept.forget(keptKey(secret));
  await clock.advance(5 * MINUTE);
  expect(store.calls).toBe(1);
});
