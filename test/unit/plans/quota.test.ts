import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { allocate, costOf } from "../../../src/plans/quota/allocate.js";
import { requestsOf } from "../../../src/plans/quota/cost.js";
import { divide } from "../../../src/plans/quota/status.js";
import { learnedRate, statedRate } from "../../lab/closed-loop.js";
import { FAILS, PAUSE, queue, see, step } from "./scaled-object-fixtures.js";

const SEEDED = { seed: 26, numRuns: 1_000 };
const bidder = (wants, more) => ({
  cost: 1,
  priority: 0,
  has: 0,
  pinned: 0,
  minimum: 0,
  share: 0,
  hasWork: wants > 0,
  wants,
  ...more,
});
const urgent = { priority: 10 };

describe("allocation", () => {
  test.for([
    ["gives all what they want where it fits", 8, [bidder(3), bidder(2)], [3, 2]],
    [
      "is even among equals, and passes on what one does not need",
      8,
      [bidder(9), bidder(7), bidder(2)],
      [3, 3, 2],
    ],
    [
      "serves the higher priority first, but leaves each with work one",
      8,
      [bidder(6), bidder(9, urgent), bidder(2)],
      [1, 6, 1],
    ],
    [
      "gives the only replica to the higher priority",
      1,
      [bidder(1, { has: 1, share: 1 }), bidder(5, urgent)],
      [0, 1],
    ],
    [
      "puts busy pods and minimums before it",
      8,
      [bidder(5, { has: 5, pinned: 3 }), bidder(9, urgent), bidder(2, { minimum: 2 })],
      [3, 3, 2],
    ],
    ["leaves the odd replica where it is", 5, [bidder(9, { share: 2 }), bidder(9, { share: 3 })], [2, 3]],
    ["is even in cost", 12, [bidder(9, { cost: 3 }), bidder(9)], [2, 6]],
    [
      "gives what is too little for one to the next",
      7,
      [bidder(2, { cost: 4, ...urgent }), bidder(9)],
      [1, 3],
    ],
    ["lets a member keep what nobody wants", 8, [bidder(1, { has: 6 }), bidder(4)], [4, 4]],
    [
      "holds minimums that alone pass the limit",
      4,
      [bidder(9, { minimum: 3 }), bidder(9, { minimum: 3 })],
      [3, 3],
    ],
    [
      "lets a minimum that fits wait for running Jobs",
      4,
      [bidder(4, { has: 4, pinned: 4 }), bidder(1, { minimum: 1 })],
      [4, 0],
    ],
    ["does not limit what costs nothing", 0, [bidder(7, { cost: 0 })], [7]],
  ])("%s", ([, limit, bidders, counts]) => expect(allocate(limit, bidders)).toEqual(counts));

  const anyBidder = fc
    .record({
      cost: fc.constantFrom(1, 1, 2, 5),
      priority: fc.nat(2),
      has: fc.nat(6),
      pinned: fc.nat(2),
      minimum: fc.nat(2),
      wants: fc.nat(12),
      share: fc.nat(6),
      hasWork: fc.boolean(),
    })
    .map((each) => ({
      ...each,
      pinned: Math.min(each.pinned, each.has),
      minimum: Math.min(each.minimum, each.wants),
    }));
  const holds = (check) =>
    fc.assert(
      fc.property(
        fc.nat(60),
        fc.array(anyBidder, { maxLength: 7 }),
        (limit, bidders) => void check(limit, bidders, allocate(limit, bidders)),
      ),
      SEEDED,
    );
  const floorOf = ({ pinned, minimum }) => Math.max(pinned, minimum);

  test("passes the limit only for what is pinned or a minimum, and wastes no room", () =>
    holds((limit, bidders, counts) => {
      const total = costOf(bidders, (_, index) => counts[index]);
      const floors = costOf(bidders, floorOf);
      expect(total).toBeLessThanOrEqual(Math.max(limit, floors));
      bidders.forEach((each, index) => {
        expect(counts[index]).toBeGreaterThanOrEqual(floors <= limit ? floorOf(each) : each.pinned);
        expect(counts[index]).toBeLessThanOrEqual(Math.max(each.wants, each.has));
        if (counts[index] < each.wants) expect(total + each.cost).toBeGreaterThan(limit);
      });
    }));

  test("no member is short while one of the same cost has more than its due", () =>
    holds((_, bidders, counts) => {
      for (const [a, short] of bidders.entries())
        for (const [b, other] of bidders.entries()) {
          const isComparable =
            counts[a] < short.wants && short.cost === other.cost && counts[b] > Math.max(floorOf(other), 1);
          if (!isComparable) continue;
          expect(other.priority).toBeGreaterThanOrEqual(short.priority);
          if (other.priority === short.priority) expect(counts[b]).toBeLessThanOrEqual(counts[a] + 1);
        }
    }));

  test("once followed, it comes out the same, in any order", () =>
    holds((limit, bidders, counts) => {
      const followed = bidders.map((each, index) => ({ ...each, has: counts[index], share: counts[index] }));
      expect(allocate(limit, followed)).toEqual(counts);
      if (new Set(bidders.map(({ cost }) => cost)).size === 1)
        expect(allocate(limit, followed.toReversed()).toReversed()).toEqual(counts);
    }));
});

describe("the ledger", () => {
  const needs = (has, wants, more) => ({
    has,
    holds: has,
    pinned: 0,
    minimum: 0,
    wants,
    hasWork: true,
    ...more,
  });
  const member = (name, given, more) => ({ name, priority: 0, cost: 1, needs: given, ...more });
  const stored = (name, share) => ({ stored: { name, wants: share, has: share, share } });
  const sharesOf = ({ members }) => members.map(({ share }) => share);

  test.for([
    [
      "lowers a share before it raises another",
      [member("a", needs(8, 8), stored("a", 8)), member("b", needs(0, 6), urgent)],
      [2, 0],
    ],
    [
      "waits while an HPA could still use the old share",
      [member("a", needs(2, 8, { holds: 8 }), stored("a", 2)), member("b", needs(0, 6), urgent)],
      [2, 0],
    ],
    ["then raises it", [member("a", needs(2, 8), stored("a", 2)), member("b", needs(0, 6), urgent)], [2, 6]],
    [
      "lets none grow beside a member that was never seen",
      [member("a", needs(1, 4)), member("b", undefined)],
      [1],
    ],
    [
      "keeps the share of one that has not run since a restart",
      [member("a", undefined, stored("a", 5)), member("b", needs(0, 6), urgent)],
      [5, 3],
    ],
    [
      "does not let a member whose replicas became dearer fill its old share before the others have shrunk",
      [member("a", needs(6, 6), stored("a", 6)), member("b", needs(0, 2), { cost: 4, ...stored("b", 2) })],
      [4, 0],
    ],
    [
      "does not let Jobs be replaced that another waits for",
      [
        member("a", needs(8, 20, { pinned: 8 }), { drains: true, ...stored("a", 8) }),
        member("b", needs(0, 6), urgent),
      ],
      [2, 0],
    ],
  ])("%s", ([, members, shares]) => expect(sharesOf(divide(8, members))).toEqual(shares));

  test("says when the minimums alone pass the limit", () => {
    const status = divide(
      8,
      ["a", "b"].map((name) => member(name, needs(0, 9, { minimum: 5 }))),
    );
    expect([sharesOf(status), status.demand, status.conditions[0].reason]).toEqual([
      [5, 5],
      "18",
      "MinimumsAboveLimit",
    ]);
  });

  test("in any order of demands, runs and restarts, the counts stay within the limit and end at their allocation", () => {
    const index = fc.nat(2);
    const event = fc.oneof(
      fc.tuple(fc.constant("want"), index, fc.nat(9)),
      ...["take", "write", "measure", "divide", "divide"].map((name) => fc.tuple(fc.constant(name), index)),
      fc.tuple(fc.constantFrom("restart", "take"), index),
    );
    fc.assert(
      fc.property(fc.array(event, { maxLength: 80, size: "max" }), (events) => {
        const world = [0, 0, 1].map((priority, at) => ({
          name: `${at}`,
          priority,
          cost: at === 1 ? 2 : 1,
          count: 0,
          wants: 0,
        }));
        const act = {
          want: (one, wants) => (one.wants = wants),
          take(one) {
            one.taken = one.stored?.share ?? one.count;
            const holds = Math.max(one.needs?.holds ?? one.stored?.holds ?? 0, one.count, one.taken);
            one.needs = needs(one.count, one.wants, { holds });
          },
          // It takes all of its share, as an HPA may.
          write: (one) => (one.count = one.taken ?? one.count),
          measure: (one) => one.needs && (one.needs.holds = Math.max(one.count, one.taken)),
          divide() {
            const { members } = divide(8, world);
            for (const one of world) one.stored = members.find(({ name }) => name === one.name);
          },
          restart: () => world.forEach((one) => (one.needs = one.taken = undefined)),
        };
        const play = ([name, at, value]) => {
          act[name](world[at], value);
          expect(costOf(world, ({ count }) => count)).toBeLessThanOrEqual(8);
        };
        events.forEach(play);
        for (let round = 0; round < 8; round++)
          for (const name of ["take", "write", "measure", "divide"])
            for (const at of [0, 1, 2]) play([name, at]);
        const counts = world.map(({ count }) => count);
        expect(
          allocate(
            8,
            world.map((one) => bidder(one.wants, { ...one, has: one.count, share: one.count })),
          ),
        ).toEqual(counts);
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });
});

test("a pod's request counts limits, sidecars and the largest init container", () => {
  const sized = (cpu, more) => ({
    resources: { requests: { cpu }, limits: { cpu: "9", "nvidia.com/gpu": 1 } },
    ...more,
  });
  const pod = {
    containers: [sized("500m"), sized("1")],
    initContainers: [sized("250m", { restartPolicy: "Always" }), sized("2")],
  };
  expect(Object.fromEntries(requestsOf(pod, 2))).toEqual({ cpu: 4.5, "nvidia.com/gpu": 6 });
});

describe("a ScaledObject", () => {
  const under = async (replicas, change) =>
    step(await see({ values: [60], quota: { replicas, quota: "quota gpus" }, ...change }));

  test("is lowered to its share, with its HPA first, and says what it wants", async () => {
    const { actions, applyHpa, scale, conditions, needs } = await under(2, { replicas: 6 });
    expect([actions[0], applyHpa.desired.spec.maxReplicas, scale.to]).toEqual(["applyHpa", 2, 2]);
    expect([scale.reason.message, conditions.ScalingLimited.message]).toEqual(
      Array(2).fill("wants 6, has 2: quota gpus"),
    );
    expect(needs).toEqual({ has: 6, holds: 2, pinned: 0, minimum: 0, wants: 6, hasWork: true });
  });

  test("on cpu, asks for more only once its HPA does", async () => {
    const spec = {
      minReplicaCount: 1,
      triggers: [{ type: "cpu", metricType: "Utilization", metadata: { value: "50" } }],
    };
    const { applyHpa, needs } = await under(3, { replicas: 3, spec });
    const conditions = [{ type: "ScalingLimited", status: "True", reason: "TooManyReplicas" }];
    const limited = await under(3, {
      replicas: 3,
      spec,
      hpa: { ...applyHpa.desired, status: { conditions } },
    });
    expect([needs.wants, limited.needs.wants]).toEqual([3, 6]);
    expect(limited.conditions.ScalingLimited.message).toBe("wants 6, has 3: quota gpus");
  });

  const behavior = { scaleUp: { stabilizationWindowSeconds: 60 } };
  test.for([
    ["wakes straight to its share", 5, { replicas: 0 }, 5, { wants: 6 }],
    [
      "leaves the climb to a scale-up policy of its own",
      5,
      { replicas: 0, spec: { advanced: { horizontalPodAutoscalerConfig: { behavior } } } },
      1,
      { holds: 5 },
    ],
    ["stays asleep with no share", 0, { replicas: 0 }, undefined, { wants: 6, holds: 0 }],
    [
      "keeps what it has while a trigger fails",
      1,
      { replicas: 4, values: [FAILS] },
      undefined,
      { pinned: 4, wants: 4 },
    ],
    [
      "may have work behind a count that was cut short at 0",
      4,
      { replicas: 4, values: [{ value: 0, lowerBound: true }] },
      undefined,
      { wants: 4, hasWork: true },
    ],
    [
      "keeps it while scale-in is paused",
      1,
      { replicas: 4, annotations: { [`${PAUSE}paused-scale-in`]: "true" } },
      undefined,
      { pinned: 4 },
    ],
    [
      "asks for its minimum as one",
      4,
      { replicas: 4, values: [10], spec: { minReplicaCount: 2 } },
      undefined,
      { minimum: 2, wants: 2, has: 4 },
    ],
    [
      "with a Value target, gives up no pod before its HPA does, or one reading would halve it again and again",
      8,
      { replicas: 8, spec: { triggers: [queue({ metricType: "Value" })] }, values: [5] },
      undefined,
      { wants: 8 },
    ],
    [
      "takes its share in one step while a target wait is still learning",
      5,
      { replicas: 1, annotations: learnedRate(30) },
      5,
      { wants: 6 },
    ],
    [
      "goes to paused-replicas only as its share allows, and asks for them as a minimum",
      4,
      { annotations: { [`${PAUSE}paused-replicas`]: "6" } },
      4,
      { has: 2, pinned: 2, minimum: 6, wants: 6 },
    ],
    [
      "keeps paused-replicas that it has",
      1,
      { replicas: 6, annotations: { [`${PAUSE}paused-replicas`]: "4" } },
      4,
      { pinned: 4, minimum: 4, wants: 4 },
    ],
    [
      "asks for nothing while it sleeps",
      0,
      { replicas: 0, values: [0] },
      undefined,
      { wants: 0, hasWork: false },
    ],
  ])("%s", async ([, share, change, to, expected]) => {
    const { scale, needs } = await under(share, change);
    expect(scale?.to).toBe(to);
    expect(needs).toMatchObject(expected);
  });

  const during = (effect) => ({
    ...effect,
    windows: [{ kind: "ScalingSchedule", schedule: "hours", name: "day" }],
  });

  test("asks for a schedule's floor as a minimum, also where that is below its own", async () => {
    const spec = { idleReplicaCount: 0, minReplicaCount: 3 };
    const { needs } = await under(2, { values: [0], spec, schedule: during({ minReplicas: 2 }) });
    expect(needs).toMatchObject({ minimum: 2, wants: 2 });
  });

  test.for([
    ["its minimum", 0, { values: [0], spec: { minReplicaCount: 3 } }, "wants 3, has 0: quota gpus"],
    [
      "a schedule's floor",
      2,
      { values: [10], schedule: during({ minReplicas: 6 }) },
      "wants 6, has 2: quota gpus",
    ],
    [
      "nothing at its idle count",
      1,
      { values: [0], spec: { idleReplicaCount: 1, minReplicaCount: 3 } },
      undefined,
    ],
    [
      "what a pause holds back, and not the share that follows from it",
      0,
      { annotations: { [`${PAUSE}paused-scale-out`]: "true" } },
      `wants 6, has 0: limited by ${PAUSE}paused-scale-out`,
    ],
  ])("says that it lacks %s", async ([, replicas, change, message]) => {
    const { conditions } = await under(replicas, { replicas, ...change });
    expect(conditions.ScalingLimited?.message).toBe(message);
  });

  test("says what keeps it from its paused-replicas", async () => {
    const { conditions } = await under(4, { annotations: { [`${PAUSE}paused-replicas`]: "6" } });
    expect(conditions.ScalingLimited.message).toBe("wants 6, has 4: quota gpus");
  });

  test("under a target wait, does not ask for pods that only wait for its HPA to remove them", async () => {
    const seen = await see({
      values: [0, 10],
      replicas: 8,
      annotations: { ...statedRate(30), ...learnedRate(30) },
      workers: { completed: 0 },
      quota: { replicas: 8, quota: "quota gpus" },
    });
    let taken = { state: {} };
    for (let ms = 0; ms <= 180_000; ms += 30_000) {
      seen.outcomes[0].reading.arrivedAt = ms;
      taken = step(seen, taken.state, ms);
    }
    expect(taken.needs).toMatchObject({ has: 8, wants: 1 });
  });

  describe("whose HPA cannot be updated, and may go to 10,", () => {
    async function refused(share, { minReplicas = 1, ...change }) {
      const hpa = step(await see({ values: [60] })).applyHpa.desired;
      hpa.spec.minReplicas = minReplicas;
      const { scale, conditions } = await under(share, { hpa, hpaFailure: "denied", ...change });
      return [scale?.to, conditions.HPAHeld?.reason];
    }
    const slow = { advanced: { horizontalPodAutoscalerConfig: { behavior } } };

    test.for([
      ["wakes to its share, and is held there", { replicas: 0 }, 3],
      [
        "is held below its share too, since the HPA would leap past it",
        { replicas: 1, spec: slow },
        undefined,
      ],
      ["still takes a larger share", { replicas: 1 }, 3],
      ["stays asleep if the HPA's minimum is above its share", { replicas: 0, minReplicas: 4 }, undefined],
    ])("%s", async ([, change, to]) => expect(await refused(3, change)).toEqual([to, "ScaleOutHeld"]));
  });
});
