import { describe, expect, test } from "vitest";
import { CpuTurns } from "../../../src/base/cpu-turns.js";
import { Schedules } from "../../../src/catalog/schedules.js";
import { followEdges } from "../../../src/controllers/schedules.js";
import { Informer } from "../../../src/kube/informer.js";
import { demandFor } from "../../../src/plans/scaled-job/demand.js";
import { canReplace } from "../../../src/plans/scaled-job/plan.js";
import { scheduleStatus } from "../../../src/plans/schedule-status.js";
import { EXTERNAL_METRIC, NAMESPACE, SCALED_OBJECT, SCALING_SCHEDULE } from "../../../src/resources/kinds.js";
import { clusterScalingSchedule, scalingSchedule } from "../../lab/objects.js";
import { fakeClock } from "../readings/simulation.js";
import { FAILS, NOW, PAUSE, queue, see, series, step } from "./scaled-object-fixtures.js";

const open = (limits) => ({ windows: ["w of ScalingSchedule s"], ...limits });
const [floor, ceiling] = ["minReplicas", "maxReplicas"].map((field) => (count) => open({ [field]: count }));
const pause = open({ pause: true });

/** The count after the step, and the HPA's range. */
async function outcome(change) {
  const seen = await see(change);
  const { scale, applyHpa } = step(seen);
  const { minReplicas, maxReplicas } = applyHpa.desired.spec;
  return [scale?.to ?? seen.target.replicas, minReplicas, maxReplicas];
}

describe("a ScaledObject", () => {
  const idles = (idleReplicaCount) => ({ minReplicaCount: 3, idleReplicaCount });
  const flag = (name) => ({ [PAUSE + name]: "true" });

  test.for([
    ["wakes to a floor while idle", { schedule: floor(4), replicas: 0 }, [4, 4, 10]],
    [
      "goes to a floor that is within the HPA's tolerance",
      { schedule: floor(10), values: [95], replicas: 9 },
      [10, 10, 10],
    ],
    ["goes to a floor while its backend is down", { schedule: floor(4), values: [FAILS] }, [4, 4, 10]],
    ["stays above a floor", { schedule: floor(4), replicas: 6 }, [6, 4, 10]],
    ["keeps its own higher minimum", { schedule: floor(1), spec: { minReplicaCount: 2 } }, [2, 2, 10]],
    ["keeps its own maximum under a higher floor", { schedule: floor(50) }, [10, 10, 10]],
    ["keeps its own lower maximum", { schedule: ceiling(50), values: [5] }, [2, 1, 10]],
    ["comes down to a ceiling", { schedule: ceiling(3), values: [90], replicas: 9 }, [3, 1, 3]],
    [
      "goes below its own minimum for a ceiling",
      { schedule: ceiling(1), spec: { minReplicaCount: 2 } },
      [1, 1, 1],
    ],
    ["closes although work waits", { schedule: ceiling(0), values: [90] }, [0, 1, 1]],
    [
      "stays closed when forced",
      { schedule: ceiling(0), replicas: 0, annotations: flag("force-activation") },
      [0, 1, 1],
    ],
    ["idles at a floor", { schedule: floor(2), spec: idles(0), replicas: 5 }, [2, 2, 2]],
    ["does not wake in a pause", { schedule: pause, values: [90], replicas: 0 }, [0, 1, 10]],
    ["does not sleep in a pause", { schedule: pause }, [2, 1, 10]],
    [
      "keeps a count outside its bounds in a pause",
      { schedule: pause, spec: { minReplicaCount: 5 } },
      [2, 2, 10],
    ],
    [
      "obeys paused-scale-in before a ceiling",
      { schedule: ceiling(0), annotations: flag("paused-scale-in") },
      [2, 1, 2],
    ],
    [
      "obeys paused-scale-out before a floor",
      { schedule: floor(4), annotations: flag("paused-scale-out") },
      [2, 2, 10],
    ],
    ["is pinned at an idle count", { spec: idles(1), replicas: 3 }, [1, 1, 1]],
    ["is raised to an idle count", { spec: idles(1), replicas: 0 }, [1, 1, 1]],
    [
      "stays at an idle count while its backend is down",
      { spec: idles(1), replicas: 1, values: [FAILS] },
      [1, 1, 1],
    ],
    ["leaves an idle count on activity", { spec: idles(1), replicas: 1, values: [5] }, [3, 3, 10]],
  ])("%s", async ([, change, expected]) => expect(await outcome(change)).toEqual(expected));

  test("holds an idle count from poll to poll", async () => {
    const steps = await series({ spec: idles(1), replicas: 3 }, [[0], [0], [0]]);
    expect(steps.slice(1).map(({ actions }) => actions)).toEqual([["setStatus"], ["setStatus"]]);
  });

  test("keeps its HPA in a pause, with both directions disabled", async () => {
    const disabled = { selectPolicy: "Disabled" };
    const { applyHpa } = step(await see({ schedule: pause }));
    expect(applyHpa.desired.spec.behavior).toEqual({ scaleUp: disabled, scaleDown: disabled });
  });

  test("names the window in its status and as the reason, until no schedule selects it", async () => {
    const { status, conditions, scale } = step(
      await see({ schedule: { ...floor(4), nextChange: NOW + 60_000 } }),
    );
    expect(scale.reason).toEqual({
      code: "ScheduleFloor",
      message: "raised by the window w of ScalingSchedule s",
    });
    expect(status.schedule).toMatchObject({ minReplicas: 4, nextChange: "2027-01-05T12:01:00Z" });
    expect(conditions.Scheduled.message).toBe(
      "At least 4 by the window w of ScalingSchedule s; the next change is at 2027-01-05T12:01:00Z",
    );
    const later = step(await see({ status }));
    expect([later.status.schedule, later.conditions.Scheduled]).toEqual([undefined, undefined]);
  });
});

describe("with plimsoll.dev/wake: demand, it wakes", () => {
  const formula = { advanced: { scalingModifiers: { formula: "a + b", target: "5" } } };
  const byValue = { triggers: [queue({ metricType: "Value" })] };
  test.for([
    ["to what the reading asks for", { values: [61] }, 7],
    ["to the most that a trigger asks for", { values: [20, 50] }, 5],
    ["to what the formula asks for", { values: [20, 10], spec: formula }, 6],
    ["to its fallback", { values: [FAILS], spec: { fallback: { failureThreshold: 0, replicas: 4 } } }, 4],
    ["to no more than its maximum", { values: [1e6] }, 10],
    ["to no more than a ceiling", { values: [90], schedule: ceiling(3) }, 3],
    ["to no less than its minimum", { values: [1], spec: { minReplicaCount: 3, idleReplicaCount: 0 } }, 3],
    ["to a Value target's multiple of one pod", { values: [81], spec: byValue }, 9],
    [
      "to its multiple of the idle count",
      { values: [31], replicas: 2, spec: { ...byValue, minReplicaCount: 3, idleReplicaCount: 2 } },
      7,
    ],
    ["and then leaves the count to the HPA", { values: [90], replicas: 2 }, 2],
  ])("%s", async ([, change, count]) =>
    expect(
      (await outcome({ replicas: 0, annotations: { "plimsoll.dev/wake": "demand" }, ...change }))[0],
    ).toBe(count),
  );
});

describe("a ScaledJob", () => {
  test.for([
    ["starts Jobs up to a floor with no work", floor(3), 0, 1, 2],
    ["starts more than a floor for work", floor(3), 6, 1, 5],
    ["keeps its own maximum under a higher floor", floor(50), 0, 0, 10],
    ["starts Jobs up to a ceiling", ceiling(3), 9, 1, 2],
    ["starts none above a ceiling", ceiling(3), 9, 5, 0],
    ["starts none in a pause", pause, 9, 0, 0],
  ])("%s", ([, schedule, value, running, create]) => {
    const metrics = [{ value, target: 1, active: value > 0 }];
    expect(demandFor({ maxReplicaCount: 10 }, { metrics, running, schedule }).create).toBe(create);
  });

  test("deletes no Job for a rollout that a schedule would not let it replace", () => {
    const replaces = (schedule) => canReplace({}, { jobs: [{}, {}] }, { schedule });
    expect([pause, ceiling(1), ceiling(2), undefined].map(replaces)).toEqual([false, false, true, true]);
  });
});

describe("schedules", () => {
  const iso = (ms) => new Date(ms).toISOString();
  const four = { name: "w", from: iso(30_000), until: iso(90_000), minReplicas: 4 };
  const app = { metadata: { name: "app", namespace: "shop", labels: { tier: "batch" } } };
  let generation = 0;

  function start() {
    const stores = {};
    const source = { store: ({ kind }) => (stores[kind] ??= new Informer()) };
    const schedules = new Schedules(source);
    function put(object, namespace = object.kind === SCALING_SCHEDULE.kind ? "shop" : undefined) {
      const stored = { ...object, metadata: { ...object.metadata, namespace, generation: ++generation } };
      source.store(object).put(stored);
      return stored;
    }
    return { source, schedules, put };
  }

  const team = (name) => ({ namespaceSelector: { matchLabels: { team: name } } });
  test.for([
    ["everything with {}", scalingSchedule("s", [four]), true],
    ["by label", scalingSchedule("s", [four], { selector: { matchLabels: { tier: "batch" } } }), true],
    [
      "not against an expression",
      scalingSchedule("s", [four], {
        selector: { matchExpressions: [{ key: "tier", operator: "DoesNotExist" }] },
      }),
      false,
    ],
    ["not in another namespace", scalingSchedule("s", [four]), false, "other"],
    ["in every namespace", clusterScalingSchedule("s", [four]), true],
    ["by a namespace's label", clusterScalingSchedule("s", [four], team("a")), true],
    ["not by another's", clusterScalingSchedule("s", [four], team("b")), false],
    ["nothing while never valid", scalingSchedule("s", [four, { name: "broken" }]), false],
  ])("select %s", async ([, schedule, isSelected, namespace]) => {
    const { source, schedules, put } = start();
    source.store(NAMESPACE).put({ metadata: { name: "shop", labels: { team: "a" } } });
    put(schedule, namespace);
    expect((await schedules.effectOn(SCALED_OBJECT, app, 40_000))?.minReplicas).toBe(
      isSelected ? 4 : undefined,
    );
    expect(await schedules.effectOn(EXTERNAL_METRIC, app, 40_000)).toBeUndefined();
  });

  test("after an invalid edit, the open window runs to its end on the same objects, and no other opens", async () => {
    const { schedules, put } = start();
    const later = { name: "later", from: iso(100_000), until: iso(200_000), maxReplicas: 0 };
    const valid = put(scalingSchedule("s", [four, later]));
    const resolved = schedules.resolve(valid);
    const status = scheduleStatus(valid.kind, valid, resolved, await resolved.windowsAt(40_000));
    put({
      ...scalingSchedule("s", [{ ...four, until: "soon" }, later], { selector: { matchLabels: { a: "b" } } }),
      status,
    });
    expect(await schedules.effectOn(SCALED_OBJECT, app, 50_000)).toMatchObject({
      minReplicas: 4,
      nextChange: 90_000,
    });
    expect(await schedules.effectOn(SCALED_OBJECT, app, 150_000)).toEqual({ windows: [] });
  });

  test.for([
    [{ synced: true }, undefined],
    [{ problem: { kind: "absent" } }, undefined],
    [{ problem: { kind: "forbidden" } }, "forbidden"],
    [{ synced: true, problem: { kind: "failing" } }, "failing"],
    [{ synced: false }, "failing"],
  ])("with the watch %j are unseen: %s", ([watch, why]) => {
    const { source, schedules } = start();
    source.store(SCALING_SCHEDULE).watches.push({ target: {}, ...watch });
    expect(schedules.whyUnseen("shop")?.kind).toBe(why);
  });

  test("of one namespace take turns with those of another, however many they are", async () => {
    const { source, put } = start();
    const schedules = new Schedules(source, new CpuTurns(fakeClock()));
    for (let index = 0; index < 100; index++) put(scalingSchedule(`s${index}`, [four]), "crowded");
    put(scalingSchedule("s", [four]));
    const finished = [];
    const ask = (namespace) =>
      schedules.effectOn(SCALED_OBJECT, { metadata: { namespace } }, 0).then(() => finished.push(namespace));
    await Promise.all([ask("crowded"), ask("shop")]);
    expect(finished).toEqual(["shop", "crowded"]);
  });

  test("past 100 in a namespace, the newest wait until one is deleted, in whichever order they are listed", async () => {
    const { source, schedules, put } = start();
    const created = (name, seconds, window) => {
      const schedule = scalingSchedule(name, [window]);
      return put({ ...schedule, metadata: { name, creationTimestamp: iso(seconds * 1000) } });
    };
    const late = created("a-late", 500, { ...four, minReplicas: 9 });
    const early = Array.from({ length: 100 }, (_, index) => created(`s${index}`, 100 - index, four));
    const later = created("a-later", 600, { ...four, minReplicas: 10 });
    const floorNow = async () => (await schedules.effectOn(SCALED_OBJECT, app, 40_000)).minReplicas;
    const problemsOf = (schedule) => schedules.resolve(schedule).problems.map(({ message }) => message);
    expect([await floorNow(), problemsOf(late)]).toEqual([4, [expect.stringContaining("limit of 100")]]);
    expect(early.flatMap(problemsOf)).toEqual([]);

    const woken = [];
    schedules.onRoomMade((key) => woken.push(key));
    source.store(SCALING_SCHEDULE).remove(early[7]);
    expect([await floorNow(), woken, problemsOf(later).length]).toEqual([9, ["shop/a-late"], 1]);
  });

  test("start a run of what they select at each edge and at their deletion, and at no other time", async () => {
    const { source, schedules, put } = start();
    const clock = fakeClock();
    const runs = [];
    source.store(SCALED_OBJECT).put(app);
    source.store(SCALED_OBJECT).put({ metadata: { name: "other", namespace: "shop" } });
    const context = {
      source,
      clock,
      clusterTime: clock.now,
      readings: { schedules },
      cluster: { stopped: new AbortController().signal },
    };
    const refresh = ({ kind }, key) => kind === SCALED_OBJECT.kind && runs.push([key, clock.now()]);
    followEdges({ ...context, manager: { refresh } });
    const stored = put(scalingSchedule("s", [four], { selector: { matchLabels: { tier: "batch" } } }));
    await clock.advance(200_000);
    source.store(SCALING_SCHEDULE).remove(stored);
    expect(runs).toEqual([0, 30_000, 90_000, 200_000].map((time) => ["shop/app", time]));
  });
});
