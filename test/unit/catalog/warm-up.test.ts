import { expect, test, vi } from "vitest";
import { systemClock } from "../../../src/base/clock.js";
import { WarmUp } from "../../../src/catalog/warm-up.js";
import { Store } from "../../../src/kube/store.js";

/** A catalog of ScaledObjects whose definitions resolve as `resolve` says. */
function start(names, resolve = async () => {}) {
  const stores = { ScaledObject: new Store(), ExternalMetric: new Store() };
  const found = [];
  const catalog = {
    source: { store: ({ kind }) => stores[kind] },
    find(_kind, _namespace, name) {
      found.push(name);
      return resolve(name);
    },
  };
  const warmUp = new WarmUp(catalog, systemClock);
  for (const name of names) stores.ScaledObject.put({ metadata: { namespace: "shop", name } });
  return { warmUp, found };
}

const names = Array.from({ length: 100 }, (_, index) => `app-${index}`);

test("a long list is resolved over many turns, so that queries are served in between", async () => {
  const { warmUp, found } = start(names);
  await new Promise(setImmediate);
  expect([found.length, warmUp.isDone]).toEqual([8, false]);
  await vi.waitUntil(() => warmUp.isDone, { timeout: 20_000 });
  expect(found).toEqual(names);
});

test("credentials that never come, or a failure, do not stop the objects after them", async () => {
  const troubles = { "app-0": () => new Promise(() => {}), "app-9": () => Promise.reject(new Error("no")) };
  const { warmUp, found } = start(names, (name) => troubles[name]?.() ?? Promise.resolve());
  await vi.waitUntil(() => warmUp.isDone, { timeout: 20_000 });
  expect(found).toEqual(names);
});
