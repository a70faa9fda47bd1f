import { expect, test } from "vitest";
import { bounded, changeOfHpa, changeOfScale, isNewRescale } from "../../../src/plans/history.js";
import { metricsSeenBy } from "../../../src/plans/hpa-status.js";
import { historyNameOf } from "../../../src/resources/scaling-history.js";
import { hpa } from "../../lab/objects.js";
import { holding, syncedHpa } from "./hpa-fixtures.js";
import { FAILS, NOW, see, step } from "./scaled-object-fixtures.js";

const owner = (status) => ({
  spec: { maxReplicaCount: 10, triggers: [{ name: "orders" }, { name: "mail" }] },
  status,
});
const twoMetrics = ["s0-prometheus", "s1-redis"].flatMap((name) => hpa("app", name, "100").spec.metrics);

test.for([
  ["the trigger's own name", { to: 4, average: "200" }, {}, "followed orders"],
  [
    "the trigger that asks for most",
    { to: 6, average: ["200", "300"], spec: { metrics: twoMetrics } },
    {},
    "followed mail",
  ],
  ["the maximum", { to: 10, limit: "TooManyReplicas" }, {}, "followed orders, limited by the maximum"],
  ["a policy", { to: 6, limit: "ScaleUpLimit" }, {}, "followed orders, limited by the scale-up policy"],
  [
    "its bounds, and not a stale condition",
    { from: 12, to: 10, limit: "ScaleUpLimit" },
    {},
    "lowered by the maximum",
  ],
  [
    "the fallback",
    { to: 5 },
    { conditions: [holding("Fallback")], health: { "s0-prometheus": { numberOfFailures: 4 } } },
    "followed the fallback of orders",
  ],
  [
    "busy pods, and not the minimum that stands for them",
    { from: 5, to: 2, limit: "TooFewReplicas", spec: { minReplicas: 2 } },
    { range: { min: 2, max: 10, minBy: "its busy pods" } },
    "followed orders, limited by its busy pods",
  ],
  [
    "only the number, where KEDA's CRDs have dropped the range",
    { from: 5, to: 2, limit: "TooFewReplicas", spec: { minReplicas: 2 } },
    {},
    "followed orders, limited by a minimum of 2",
  ],
])("an HPA's change names %s", ([, given, status, message]) => {
  const scaled = syncedHpa(given);
  const change = changeOfHpa(scaled, metricsSeenBy(scaled, owner(status)), owner(status));
  expect(change).toMatchObject({ by: "HPA", from: given.from ?? 2, to: given.to, message });
  // What the HPA was served in a fallback is no value of the trigger's.
  expect(change.values[0].value === undefined).toBe(change.reason === "Fallback");
});

test.for([
  ["Plimsoll's reading, if the HPA saw that", { from: 3, to: 4, average: "123667m" }, 371, { value: 371 }],
  ["the same while pods are missing", { from: 8, to: 9, average: "425" }, 850, { value: 850 }],
  [
    "an estimate, if the reading is an older one",
    { from: 2, to: 4, average: "200" },
    200,
    { value: 400, estimated: true },
  ],
  [
    "an estimate, with no reading",
    { from: 3, to: 4, average: "123667m" },
    undefined,
    { value: 371, estimated: true },
  ],
  [
    "the reading, if the HPA had no pod to divide by",
    { to: 4, average: "9223372036854775807m" },
    371,
    { value: 371 },
  ],
])("the value is %s", ([, given, read, expected]) => {
  const [{ shown }] = metricsSeenBy(syncedHpa(given), undefined, () => read);
  expect(shown).toEqual({ name: "s0-prometheus", target: 100, per: "pod", ...expected });
});

test.for([
  ["a rescale", syncedHpa(), syncedHpa({ to: 4 }), true],
  ["a second one in the same second", syncedHpa({ to: 4 }), syncedHpa({ from: 4, to: 8 }), true],
  ["the list at start-up", undefined, syncedHpa({ to: 4 }), false],
  [
    "an edit just after a rescale",
    syncedHpa({ to: 4 }),
    syncedHpa({ to: 4, spec: { maxReplicas: 9 } }),
    false,
  ],
  ["the sync after a rescale", syncedHpa({ to: 4 }), syncedHpa({ from: 4 }), false],
])("whether %s is news", ([, before, after, expected]) => expect(isNewRescale(before, after)).toBe(expected));

test("a wake has every trigger's value, and names the active one", async () => {
  const seen = await see({ values: [0, 25, FAILS], replicas: 0 });
  expect(changeOfScale(step(seen).scale, seen.outcomes, NOW)).toMatchObject({
    ...{ from: 0, to: 1, by: "Plimsoll", reason: "TriggerActive", message: "woken by b" },
    values: [
      { name: "a", value: 0, target: 10 },
      { name: "b", value: 25, target: 10 },
      { name: "c", value: undefined },
    ],
  });
});

test("an entry and a history's name have a bounded size", () => {
  const long = "x".repeat(250);
  const change = bounded({ message: long.repeat(9), values: Array(500).fill({ name: long }) });
  expect(JSON.stringify(change).length).toBeLessThan(8_192);
  const names = ["a", "b"].map((end) => historyNameOf("HorizontalPodAutoscaler", long + end));
  expect(names[0].length).toBeLessThanOrEqual(253);
  expect(names[0]).not.toBe(names[1]);
});

const active = (reason) => ({ type: "Active", status: "False", reason });

test.for([
  ["a cooldown", [active("ScalerCooldown")], "CooldownEnded"],
  ["a window", [active("ScalerNotActive"), holding("Scheduled")], "WindowClosed"],
  ["nothing", [active("ScalerNotActive")], "NotActive"],
])("a sleep after %s says so", async ([, conditions, code]) => {
  const status = { conditions, lastActiveTime: new Date(NOW - 301_000).toISOString() };
  const { reason } = step(await see({ status })).scale;
  expect([reason.code, reason.message.includes("cooldown")]).toEqual([code, code === "CooldownEnded"]);
});
