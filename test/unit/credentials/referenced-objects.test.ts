// How Secrets and workloads are fetched and kept, against a scripted API server in simulated time.
import { expect, onTestFinished, test } from "vitest";
import { ApiError } from "../../../src/kube/errors.js";
import { SECRET } from "../../../src/resources/kinds.js";
import { ByteBudget } from "../../../src/base/byte-budget.js";
import { ReferencedObjects } from "../../../src/sources/referenced-objects.js";
import { referenceTo } from "../../../src/sources/source.js";
import { fakeClock } from "../readings/simulation.js";

const MIB = 2 ** 20;

function simulate({ watching = true } = {}) {
  const clock = fakeClock();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const api = { version: 1, gets: 0, changes: 0, answer: () => ({}) };
  const object = (namespace, name) => ({ metadata: { namespace, name, resourceVersion: `${api.version}` } });
  const cluster = {
    stopped: stop.signal,
    reachable: true,
    client: {
      async find(path) {
        const [, namespace, name] = /namespaces\/(.*)\/secrets\/(.*)/.exec(path);
        api.gets++;
        return { ...object(namespace, name), ...(await api.answer(namespace)) };
      },
    },
    watch(_, { onEvent }) {
      api.announce = (namespace, name) => onEvent(object(namespace, name), false);
      return { current: watching };
    },
  };
  const discovery = { kindOf: async () => SECRET };
  const objects = new ReferencedObjects(
    cluster,
    discovery,
    clock,
    () => false,
    () => api.changes++,
    new ByteBudget(12 * MIB),
  );
  return {
    clock,
    api,
    fetch: (namespace, name = "db") => objects.fetch(referenceTo(SECRET, namespace, name)),
  };
}

test("with no right to watch, a change is seen within a minute", async () => {
  const { clock, api, fetch } = simulate({ watching: false });
  await fetch("shop");
  api.version++;
  await clock.advance(60_000);
  expect([(await fetch("shop")).metadata.resourceVersion, api.changes]).toEqual(["2", 1]);
});

test("an object that is watched is not polled", async () => {
  const { clock, api, fetch } = simulate();
  await fetch("shop");
  await clock.advance(600_000);
  expect(api.gets).toBe(1);
});

test("one namespace's slow fetches delay no other's", async () => {
  const { clock, api, fetch } = simulate();
  api.answer = (namespace) => namespace === "greedy" && clock.sleep(10_000);
  for (let index = 0; index < 500; index++) void fetch("greedy", `secret-${index}`);
  expect((await fetch("shop")).metadata.name).toBe("db");
});

test("a Secret's first few changes are fetched at once, a hundred a second four times, and the last is kept", async () => {
  const { clock, api, fetch } = simulate();
  await fetch("shop");
  async function fetchesFor(changes) {
    const before = api.gets;
    for (let step = 0; step < changes; step++) {
      api.version++;
      api.announce("shop", "db");
      await clock.advance(10);
    }
    return api.gets - before;
  }
  expect(await fetchesFor(8)).toBe(8);
  expect([await fetchesFor(100), await fetchesFor(100)]).toEqual([4, 4]);
  await clock.advance(250);
  expect((await fetch("shop")).metadata.resourceVersion).toBe("209");
});

test("past the budget, the namespace that holds the most gives way", async () => {
  const { api, fetch } = simulate();
  api.answer = () => ({ data: { key: "x".repeat(0.99 * MIB) } });
  const fetchMany = () =>
    Promise.allSettled(Array.from({ length: 50 }, (_, index) => fetch("greedy", `${index}`)));
  const held = async () => (await fetchMany()).filter(({ status }) => status === "fulfilled").length;
  expect(await held()).toBe(8);
  await expect(fetch("greedy", "49")).rejects.toThrow("namespace greedy holds the most");
  expect((await fetch("shop")).data.key).toMatch(/^x/);
  expect(await held()).toBe(7);
});

test("the last copy outlasts an outage, but not a withdrawn right", async () => {
  const { clock, api, fetch } = simulate({ watching: false });
  await fetch("shop");
  api.answer = () => Promise.reject(new ApiError(503, "", "unavailable"));
  await clock.advance(120_000);
  expect((await fetch("shop")).metadata.name).toBe("db");
  api.answer = () => Promise.reject(new ApiError(403, "", "forbidden"));
  await clock.advance(10_000);
  await expect(fetch("shop")).rejects.toThrow("cannot get Secret shop/db: forbidden");
});
