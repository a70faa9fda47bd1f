import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { ByteBudget, defaultBudgetBytes, sizeOf } from "../../../src/base/byte-budget.js";

const MIB = 2 ** 20;

function holding(budget, namespace, bytes) {
  const made = { namespace, revoke: vi.fn() };
  budget.charge(made, bytes);
  return made;
}

test.for([
  [0, 96],
  [2 ** 64, 96],
  [1024 * MIB, 192],
  [128 * MIB, 48],
])("a memory limit of %d gives a budget of %d MiB", ([limit, budget]) =>
  expect(defaultBudgetBytes(limit)).toBe(budget * MIB),
);

test("the largest user is refused, and keeps what it had", () => {
  const budget = new ByteBudget(10 * MIB);
  const kept = holding(budget, "greedy", 8 * MIB);
  expect(() => holding(budget, "greedy", 3 * MIB)).toThrow(
    /10 MiB .* greedy holds the most.*--memory-budget/,
  );
  expect(kept.revoke).not.toHaveBeenCalled();
  expect(budget.usage()).toEqual([["greedy", 8 * MIB]]);
});

test("a smaller user is served, at the cost of the largest user's largest holding", () => {
  const budget = new ByteBudget(10 * MIB);
  const [lesser, greater] = [3, 6].map((size) => holding(budget, "greedy", size * MIB));
  holding(budget, "modest", 4 * MIB);
  expect(greater.revoke.mock.calls).toMatchObject([[{ code: "RESOURCE_EXHAUSTED" }]]);
  expect(lesser.revoke).not.toHaveBeenCalled();
  budget.release(greater);
  budget.release(lesser);
  expect(budget.usage()).toEqual([["modest", 4 * MIB]]);
});

test("the largest user's own small answers are still served", () => {
  const budget = new ByteBudget(MIB);
  const large = holding(budget, "greedy", MIB);
  holding(budget, "greedy", 200);
  expect(large.revoke).toHaveBeenCalledOnce();
});

test("an answer on its way out displaces its namespace's readings, but not another such answer", () => {
  const budget = new ByteBudget(10 * MIB);
  const kept = holding(budget, "greedy", 8 * MIB);
  const send = () => budget.charge({ namespace: "greedy", outgoing: true, revoke() {} }, 6 * MIB);
  send();
  expect(kept.revoke).toHaveBeenCalledOnce();
  expect(send).toThrow("holds the most");
});

test("an object displaces answers, and no answer displaces an object", () => {
  const budget = new ByteBudget(9 * MIB);
  const answer = holding(budget, "shop", 8 * MIB);
  const object = { namespace: "bank", revoke: vi.fn() };
  budget.keep(object, 6 * MIB);
  expect(answer.revoke).toHaveBeenCalledOnce();
  expect(() => holding(budget, "shop", 4 * MIB)).toThrow("no room for more answers");
  expect(object.revoke).not.toHaveBeenCalled();
});

test("whatever comes and goes, all holdings together fit the budget, and objects leave a third", () => {
  const step = fc.record({ id: fc.nat(11), bytes: fc.nat(5 * MIB), releases: fc.boolean() });
  const fits = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const budget = new ByteBudget(9 * MIB);
    const all = Array.from({ length: 12 }, (_, id) => ({
      ...{ namespace: `team-${id % 3}`, isObject: id < 6, bytes: 0 },
      revoke: () => (all[id].bytes = 0),
    }));
    const sum = (holdings) => holdings.reduce((total, { bytes }) => total + bytes, 0);
    for (const { id, bytes, releases } of steps) {
      const one = all[id];
      one.bytes = releases ? 0 : bytes + (one.isObject ? 0 : one.bytes);
      try {
        budget[releases ? "release" : one.isObject ? "keep" : "charge"](one, bytes);
      } catch (error) {
        expect(error.code).toBe("RESOURCE_EXHAUSTED");
        one.bytes = 0;
      }
      expect(sum(budget.usage().map(([, bytes]) => ({ bytes })))).toBe(sum(all));
      expect(sum(all)).toBeLessThanOrEqual(9 * MIB);
      expect(sum(all.filter(({ isObject }) => isObject))).toBeLessThanOrEqual(6 * MIB);
    }
  });
  fc.assert(fits, { seed: 1 });
});

test("many small objects count for more than their text", () =>
  expect(sizeOf(Array(1_000).fill({}))).toBeGreaterThan(64_000));
