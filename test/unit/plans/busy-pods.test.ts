import { describe, expect, test } from "vitest";
import { podFacts } from "../../../src/plans/scaled-object/busy-pods.js";
import { after, PAUSE, see, step } from "./scaled-object-fixtures.js";

const annotations = { "plimsoll.dev/busy-pods": "working" };
const COST = "controller.kubernetes.io/pod-deletion-cost";
const MARK = "plimsoll.dev/busy";
const marked = { annotations: { [COST]: "2147483647", [MARK]: "" } };
const READY = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };

/** Five ready pods, app-0 to app-4, of which these are busy. `changes` are by ordinal. */
function busy(ordinals, changes = {}, more = {}) {
  const pods = [0, 1, 2, 3, 4].map((ordinal) => {
    const { status = READY, ...metadata } = changes[ordinal] ?? {};
    return podFacts({ metadata: { name: `app-${ordinal}`, ...metadata }, spec: { nodeName: "n" }, status });
  });
  return {
    pods,
    series: ordinals.map((ordinal) => ({ labels: { pod: `app-${ordinal}` }, value: 1 })),
    ...more,
  };
}

const take = async (busyPods, change) => step(await see({ annotations, replicas: 5, busyPods, ...change }));
const of = (...names) =>
  names.map((name) => ({ ownerReferences: [{ kind: "ReplicaSet", name, controller: true }] }));
const closed = { schedule: { maxReplicas: 0, windows: ["night"] } };
const unreadable = { error: "the database is down" };
const series = (labels, value = 1) => busy([], {}, { series: [{ labels, value }] });

describe("with idle triggers and no cooldown left", () => {
  test.for([
    ["it sleeps when no pod is busy", busy([]), {}, [0, 1, 10]],
    ["the HPA stops at the busy pods", busy([1, 3]), {}, [5, 2, 10]],
    ["a value of 0 is not busy", series({ pod: "app-1" }, 0), {}, [0, 1, 10]],
    ["work that no pod has taken is not a pod", series({}), {}, [0, 1, 10]],
    ["another workload's pod does not count", series({ pod: "other-1" }), {}, [0, 1, 10]],
    [
      "a pod that is leaving does not count",
      busy([1, 3], { 3: { deletionTimestamp: "now" } }),
      {},
      [5, 1, 10],
    ],
    [
      "a busy pod that is not ready keeps the ready ones",
      busy([1], { 1: { status: { phase: "Running" } }, 2: { status: {} } }),
      {},
      [5, 4, 10],
    ],
    [
      "a StatefulSet stops at its highest busy ordinal",
      busy([0, 3], {}, { firstOrdinal: 0 }),
      {},
      [5, 4, 10],
    ],
    ["ordinals may start above 0", busy([3], {}, { firstOrdinal: 2 }), {}, [5, 2, 10]],
    ["a rollout keeps every pod", busy([0], of("a-7d", "a-7d", "a-7d", "a-5f", "a-5f")), {}, [5, 5, 10]],
    ["unless none is busy", busy([], of("a-7d", "a-7d", "a-7d", "a-5f", "a-5f")), {}, [0, 1, 10]],
    ["another Deployment's pod is no rollout", busy([0], of("a-7d", "a-7d", "a-web-5f")), {}, [5, 1, 10]],
    ["busy pods never scale it out", busy([0, 1, 2]), { replicas: 2 }, [2, 2, 10]],
    ["a ceiling goes as far as the busy pods", busy([1, 3]), closed, [2, 2, 2]],
    ["a ceiling closes it when they are done", busy([]), closed, [0, 1, 1]],
    ["a lower maximum waits for them too", busy([1, 3]), { spec: { maxReplicaCount: 1 } }, [2, 2, 2]],
    ["it does not sleep while the metric cannot be read", unreadable, {}, [5, 1, 10]],
    ["nor does a ceiling apply then", unreadable, closed, [5, 1, 5]],
    ["it still wakes then", unreadable, { replicas: 0, values: [5] }, [1, 1, 10]],
  ])("%s", async ([, busyPods, change, expected]) => {
    const { scale, applyHpa } = await take(busyPods, change);
    const { minReplicas, maxReplicas } = applyHpa.desired.spec;
    expect([scale?.to ?? change.replicas ?? 5, minReplicas, maxReplicas]).toEqual(expected);
  });
});

test.for([
  [unreadable, "the database is down"],
  [series({ worker: "app-1" }), "has the label pod"],
])("the HPA may not scale in while the metric is unusable, and status says why", async ([busyPods, why]) => {
  const { applyHpa, conditions } = await take(busyPods);
  expect(applyHpa.desired.spec.behavior).toEqual({ scaleDown: { selectPolicy: "Disabled" } });
  expect(conditions.BusyPods).toMatchObject({ status: "Unknown", message: expect.stringContaining(why) });
});

test("while a mistyped annotation stops the polls, the HPA is held from scaling in", async () => {
  const seen = await see({ annotations, replicas: 5, busyPods: busy([1]) });
  const polled = after(seen, step(seen));
  const mistyped = { annotations: { ...annotations, [`${PAUSE}paused`]: "no" } };
  const { conditions, status } = await take(undefined, { ...mistyped, status: polled.object.status });
  expect([conditions.HPAHeld?.reason, conditions.BusyPods.status]).toEqual(["ScaleInHeld", "Unknown"]);
  const edited = await take(undefined, { ...mistyped, status, metadata: { generation: 2 } });
  expect(edited.conditions.HPAHeld.reason).toBe("ScalingHeld");
  expect((await take(busy([1]), { status, hpa: polled.hpa })).conditions.HPAHeld).toBeUndefined();
});

describe("marks", () => {
  test("change only with a pod's state, come before the HPA, and give a pod's own cost back", async () => {
    const changes = {
      0: { annotations: { ...marked.annotations, [MARK]: "-5" } },
      1: marked,
      2: { annotations: { [COST]: "7" } },
    };
    const { actions, markPods } = await take(busy([1, 2], changes));
    expect(actions).toEqual(["setFinalizer", "markPods", "applyHpa", "setStatus"]);
    expect(markPods.marks).toEqual([
      { pod: "app-2", isBusy: true, annotations: { [COST]: "2147483647", [MARK]: "7" } },
      { pod: "app-0", isBusy: false, annotations: { [COST]: "-5", [MARK]: null } },
    ]);
  });

  test.for([
    ["after a higher minimum", busy([1]), ["applyHpa", "markPods"]],
    ["before a lower minimum", busy([0, 1, 2, 3]), ["markPods", "applyHpa"]],
    ["before a higher minimum that also lets it scale in again", unreadable, ["markPods", "applyHpa"]],
  ])("come %s", async ([, before, order]) => {
    const hpa = (await take(before)).applyHpa.desired;
    const { actions } = await take(busy([1, 2]), { hpa });
    expect(actions.filter((action) => order.includes(action))).toEqual(order);
  });

  test("are put back if another program sets the cost, and its cost is then the one to keep", async () => {
    const overwritten = { annotations: { [COST]: "3", [MARK]: "-5" } };
    expect((await take(busy([1], { 0: overwritten, 1: overwritten }))).markPods.marks).toEqual([
      { pod: "app-1", isBusy: true, annotations: { [COST]: "2147483647", [MARK]: "3" } },
      { pod: "app-0", isBusy: false, annotations: { [COST]: "3", [MARK]: null } },
    ]);
  });

  test("are not put on a StatefulSet's pods", async () =>
    expect((await take(busy([1], {}, { firstOrdinal: 0 }))).markPods).toBeUndefined());

  const status = { conditions: [{ type: "BusyPods", status: "True" }] };
  test.for([
    ["the annotation", { annotations: undefined }],
    ["the annotation, in a pause", { annotations: { [`${PAUSE}paused`]: "true" } }],
    [
      "the object",
      { metadata: { deletionTimestamp: "2027-01-05T12:00:00Z", finalizers: ["finalizer.keda.sh"] } },
    ],
  ])("go with %s", async ([, change]) => {
    const { actions, markPods, conditions } = await take(busy([], { 1: marked }), { status, ...change });
    expect(markPods.marks).toEqual([
      { pod: "app-1", isBusy: false, annotations: { [COST]: null, [MARK]: null } },
    ]);
    expect([actions[0], conditions.BusyPods]).toEqual(["markPods", undefined]);
  });

  test("that could not be taken off are remembered, and hold nothing", async () => {
    const { scale, conditions } = await take({ error: "denied" }, { status, annotations: undefined });
    expect([scale.to, conditions.BusyPods.status]).toEqual([0, "Unknown"]);
  });
});
