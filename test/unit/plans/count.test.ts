// The design's rules for the count, on random objects, and what happens when the HPA cannot be written.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decideCount } from "../../../src/plans/count.js";
import { limitsOf } from "../../../src/plans/scaled-object/limits.js";
import { after, FAILS, PAUSE, queue, read, see, step } from "./scaled-object-fixtures.js";

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const count = fc.nat(12);
const bounds = fc.tuple(count, count, maybe(count)).map(([min, more, idle]) => ({
  minReplicaCount: min,
  maxReplicaCount: Math.max(min + more, 1),
  idleReplicaCount: idle < min ? idle : undefined,
}));
const schedules = fc.record({
  minReplicas: maybe(count),
  maxReplicas: maybe(count),
  pause: fc.constantFrom(undefined, undefined, undefined, true),
  windows: fc.constant(["w"]),
});
const annotations = fc
  .subarray(["paused-scale-in", "paused-scale-out"])
  .map((flags) => Object.fromEntries(flags.map((flag) => [PAUSE + flag, "true"])));
const inputs = fc.record({
  object: annotations.map((annotations) => ({ metadata: { annotations } })),
  spec: bounds,
  current: fc.nat(20),
  schedule: maybe(schedules),
  spare: maybe(fc.oneof(count, fc.constant("unknown"))),
  fallback: maybe(count),
});
const demands = fc.record({
  activity: fc.constantFrom("active", "cooling", "idle", "unknown"),
  replicas: fc.nat(30),
  atOnce: fc.boolean(),
});

const always = (check) =>
  fc.assert(
    fc.property(inputs, demands, (given, demand) => {
      check(decideCount(given.current, demand, limitsOf(given)), given, demand);
    }),
    { seed: 24, numRuns: 2_000 },
  );

describe("whatever the object and the demand", () => {
  test("only a ceiling lowers a count that has work, or may have", () =>
    always(({ replicas, allowed }, { current, spec, schedule }, { activity }) => {
      const kept = Math.min(current, spec.maxReplicaCount, schedule?.maxReplicas ?? Infinity);
      if (activity !== "idle") expect(replicas).toBeGreaterThanOrEqual(kept);
      if (activity === "unknown") expect(allowed.replicas).toBeGreaterThanOrEqual(kept);
    }));

  test("neither the count nor the HPA goes below the busy pods", () =>
    always(({ replicas, hpa }, { current, spare = 0 }) => {
      const busy = spare === "unknown" ? current : Math.min(spare, current);
      expect(replicas).toBeGreaterThanOrEqual(busy);
      expect(hpa.scaleInPaused ? hpa.maxReplicas : hpa.minReplicas).toBeGreaterThanOrEqual(busy);
    }));

  test("the HPA's range is valid, and takes in the count that is set", () =>
    always(({ replicas, hpa: { minReplicas, maxReplicas } }) => {
      expect(minReplicas).toBeGreaterThanOrEqual(1);
      expect(maxReplicas).toBeGreaterThanOrEqual(minReplicas);
      if (replicas > 0) expect(Math.min(Math.max(replicas, minReplicas), maxReplicas)).toBe(replicas);
    }));

  test("nothing scales out past the maximum, and a schedule's pause changes nothing", () =>
    always(({ replicas }, { current, spec, schedule }) => {
      expect(replicas).toBeLessThanOrEqual(Math.max(current, spec.maxReplicaCount));
      if (schedule?.pause) expect(replicas).toBe(current);
    }));

  test("a count that was set is not changed again", () =>
    always(({ replicas }, given, demand) => {
      const again = decideCount(
        replicas,
        demand,
        limitsOf({ ...given, current: replicas, spare: undefined }),
      );
      if (!given.spare) expect(again.replicas).toBe(replicas);
    }));
});

test("after a restart, a poll with the same readings writes no count and no HPA", async () => {
  const polls = fc.array(fc.constantFrom(0, 0, 5, 90, FAILS), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(
    bounds,
    annotations,
    maybe(schedules),
    count,
    polls,
    async (spec, annotations, schedule, replicas, values) => {
      let observed = await see({ spec: { ...spec, cooldownPeriod: 60 }, annotations, schedule, replicas });
      let state = {};
      for (const [index, value] of values.entries()) {
        observed = { ...observed, outcomes: await read(observed.definition.triggers, [value]) };
        const taken = step(observed, state, index * 30_000);
        const restarted = step(observed, {}, index * 30_000);
        expect([restarted.scale, restarted.applyHpa]).toEqual([taken.scale, taken.applyHpa]);
        [observed, state] = [after(observed, taken), taken.state];
        expect(step(observed, {}, index * 30_000).scale).toBeUndefined();
      }
    },
  );
  await fc.assert(property, { seed: 24, numRuns: 100 });
});

describe("with an HPA from 1 to 10 that cannot be updated", () => {
  const window = (limits) => ({ schedule: { windows: ["w"], ...limits } });
  const halved = { triggers: [queue({ metadata: { ...queue().metadata, threshold: "5" } })] };
  const renamed = { hpa: undefined, spec: { advanced: { horizontalPodAutoscalerConfig: { name: "new" } } } };
  const busy = {
    annotations: { "plimsoll.dev/busy-pods": "working" },
    busyPods: {
      pods: ["a", "b"].map((name) => ({ name, isLive: true, rank: 0 })),
      series: ["a", "b"].map((pod) => ({ labels: { pod }, value: 1 })),
    },
  };

  test.for([
    [
      "a ceiling sets no count, and stops it from growing",
      { ...window({ maxReplicas: 2 }), replicas: 8 },
      undefined,
      "ScaleOutHeld",
    ],
    [
      "work below a ceiling still gets pods",
      { ...window({ maxReplicas: 5 }), replicas: 2 },
      undefined,
      undefined,
    ],
    ["a ceiling of 0 closes it", { ...window({ maxReplicas: 0 }), replicas: 8 }, 0, "ScaleOutHeld"],
    [
      "a floor sets no count, and stops it from shrinking",
      window({ minReplicas: 4 }),
      undefined,
      "ScaleInHeld",
    ],
    ["a floor wakes it", { ...window({ minReplicas: 4 }), replicas: 0 }, 4, "ScaleInHeld"],
    ["a schedule's pause holds it", window({ pause: true }), undefined, "ScalingHeld"],
    [
      "paused-replicas holds it, and sets no count",
      { annotations: { [`${PAUSE}paused-replicas`]: "5" } },
      undefined,
      "ScalingHeld",
    ],
    ["busy pods stop it from shrinking", busy, undefined, "ScaleInHeld"],
    [
      "a hold stops it altogether if it has an old threshold",
      { ...busy, spec: halved },
      undefined,
      "ScalingHeld",
    ],
    ["an old threshold alone holds nothing", { spec: halved }, undefined, undefined],
    ["under an old name, it is held too", { ...busy, ...renamed }, undefined, "ScaleInHeld"],
    ["under an old name, it still wakes", { ...renamed, replicas: 0 }, 1, undefined],
  ])("%s", async ([, change, to, held]) => {
    const hpa = step(await see({ values: [80] })).applyHpa.desired;
    const { scale, conditions } = step(
      await see({ values: [80], hpa, ownedHpas: [hpa], hpaFailure: "denied", ...change }),
    );
    expect([scale?.to, conditions.HPAHeld?.reason, conditions.Ready.status]).toEqual([to, held, "False"]);
  });
});

test.for([
  ["wakes a workload", 5, 0, 1],
  ["of 0 does not put one to sleep", 0, 2, undefined],
])("a lower bound %s", async ([, value, replicas, to]) =>
  expect(step(await see({ values: [{ value, lowerBound: true }], replicas })).scale?.to).toBe(to),
);
