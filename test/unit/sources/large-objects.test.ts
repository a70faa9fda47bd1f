import { describe, expect, test } from "vitest";
import { ByteBudget, defaultBudgetBytes } from "../../../src/base/byte-budget.js";
import { resolveDefinition } from "../../../src/catalog/definition.js";
import { Store } from "../../../src/kube/store.js";
import { scaledJobKind } from "../../../src/rules/definition-kinds.js";
import { withinBudget } from "../../../src/sources/large-objects.js";

/** There is room for four objects of 700 KiB. */
function watching() {
  const store = new Store();
  const { project, follow } = withinBudget(new ByteBudget(4.5 * 2 ** 20));
  follow(store);
  let resourceVersion = 0;
  function put(namespace, name, { kib = 700, ...more } = {}) {
    const metadata = { namespace, name, generation: 1, resourceVersion: `${++resourceVersion}`, ...more };
    store.put(project({ metadata, spec: { text: "x".repeat(kib * 1024) } }));
    return store.get(namespace, name);
  }
  const kept = () =>
    store.values().flatMap(({ metadata, spec }) => (spec ? metadata.namespace + metadata.name : []));
  for (const name of "12345") put("a", name);
  return { store, put, kept };
}

test("past the limit an object is invalid, and says why", async () => {
  const { store, kept } = watching();
  expect(kept()).toEqual(["a1", "a2", "a3", "a4"]);
  const { problem } = await resolveDefinition(scaledJobKind, store.get("a", "5"));
  expect(problem).toMatch(/no room for more objects.*namespace a holds the most.*--memory-budget/);
});

test("the namespace that holds the most makes room for another, and large objects displace no small one", () => {
  const { put, kept } = watching();
  put("b", "1");
  put("a", "6", { kib: 60 });
  expect(kept()).toEqual(["a2", "a3", "a4", "b1", "a6"]);
});

test("a change of status keeps the verdict and the one copy of the spec", () => {
  const { store, put } = watching();
  const { spec } = store.get("a", "1");
  expect(put("a", "1").spec).toBe(spec);
  expect(put("a", "5").spec).toBeUndefined();
});

test("after a deletion, an annotation brings an object back", () => {
  const { store, put } = watching();
  store.remove(store.get("a", "1"));
  expect(put("a", "5", { annotations: { again: "1" } }).spec).toBeDefined();
});

describe("with the default budget", () => {
  function keptOf(...groups) {
    const store = new Store();
    const { project, follow } = withinBudget(new ByteBudget(defaultBudgetBytes(0)));
    follow(store);
    for (const [namespace, count, spec, labels] of groups) {
      for (let n = 0; n < count; n++)
        store.put(project({ metadata: { namespace, name: `${n}`, generation: 1, labels }, spec }));
    }
    const kept = store.values().filter(({ spec }) => spec);
    return groups.map(
      ([namespace]) => kept.filter(({ metadata }) => metadata.namespace === namespace).length,
    );
  }
  const ordinary = { triggers: [{}, {}], template: "x".repeat(8 * 1024) };

  test("one namespace has 5,000 objects of 8 KiB", () =>
    expect(keptOf(["a", 5_000, ordinary])).toEqual([5_000]));

  test.for([
    ["objects just under 64 KiB", { text: "x".repeat(60 * 1024) }],
    ["many short triggers", { triggers: Array(100).fill({}) }],
    ["labels", {}, { text: "x".repeat(60 * 1024) }],
  ])("a flood of %s costs only its own namespace", ([, spec, labels]) => {
    const [before, flood, after] = keptOf(
      ["a", 100, ordinary],
      ["b", 1_200, spec, labels],
      ["c", 100, ordinary],
    );
    expect([before, after]).toEqual([100, 100]);
    expect(flood).toBeLessThan(1_100);
  });
});
