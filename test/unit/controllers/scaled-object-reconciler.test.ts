// The reconciler on a paused clock. The cluster, the readings and the writer are stand-ins.
import { describe, expect, test } from "vitest";
import { Quotas } from "../../../src/controllers/quota/quotas.js";
import { watchHpas } from "../../../src/controllers/scaled-object/hpas.js";
import { ScaledObjectReconciler } from "../../../src/controllers/scaled-object/reconciler.js";
import { Targets } from "../../../src/controllers/scaled-object/targets.js";
import { changesState, saysTheSame } from "../../../src/controllers/runtime/status-pace.js";
import { ApiError } from "../../../src/kube/errors.js";
import { Informer } from "../../../src/kube/informer.js";
import { Store } from "../../../src/kube/store.js";
import { DEPLOYMENT, SCALED_OBJECT } from "../../../src/resources/kinds.js";
import { NOW, PAUSE, see } from "../plans/scaled-object-fixtures.js";
import { fakeClock } from "../readings/simulation.js";

const BUSY = { owner: "working", key: "busy" };
const forbidden = new ApiError(403, "Forbidden", "denied by policy");

/** `world.value`, `world.replicas` and `world.failing` (errors by the start of a write's name) may be changed. */
async function start({ value = 0, replicas = 0, failing = {}, quota, ...change } = {}) {
  const { object, definition } = await see(change);
  const clock = fakeClock();
  const [objects, hpas] = [new Store(), new Store()];
  const world = {
    value,
    replicas,
    failing,
    clock,
    hpas,
    sent: [],
    polls: [],
    changes: [],
    enqueued: [],
    streams: new Set(),
    scaleReads: 0,
    steps: 0,
    statuses: [],
  };
  const attempt = (what) => {
    const error = Object.entries(world.failing).find(([start]) => what.startsWith(start))?.[1];
    if (error) throw error;
    if (what !== "read") world.sent.push(what);
  };
  const writer = {
    kind: SCALED_OBJECT,
    object,
    namespace: "default",
    name: "app",
    read: async (call) => (
      attempt("read"),
      call({ find: async () => world.liveHpa, list: async () => [] }, {})
    ),
    async write(what, { method, path, body }) {
      attempt(what);
      if (method === "DELETE") return hpas.remove(hpas.get("default", path.split("/").at(-1)));
      const stored = structuredClone(body);
      if (what.startsWith("scale")) world.replicas = body.spec.replicas;
      else hpas.put(stored);
      return stored;
    },
    get status() {
      return writer.object.status;
    },
    async setStatus(status) {
      world.steps++;
      if (changesState(writer.status, status)) world.statuses.push(status);
      if (!saysTheSame(writer.status, status)) objects.put((writer.object = { ...writer.object, status }));
    },
    setFinalizer: async (wanted) => attempt(`finalizer ${wanted}`),
    event() {},
  };
  async function scaleOf() {
    world.scaleReads++;
    return {
      kind: DEPLOYMENT,
      scale: { metadata: { name: "app" }, status: { selector: "app=app" } },
      replicas: world.replicas,
    };
  }
  const quotas = new Quotas({ store: () => new Informer() }, () => {});
  Object.assign(quotas, { over: () => (quota ? [quota] : []), whyUnseen() {} });
  const context = {
    manager: { enqueue: (_, key) => world.enqueued.push(key) },
    clock,
    clusterTime: () => NOW + clock.now(),
    // The workloads' watch is open and never shows a change, which is the worst that it can do.
    history: { record: (_, __, change) => world.changes.push(change) },
    cluster: { inform: () => hpas, watch: () => ({ current: true }), stopped: new AbortController().signal },
    quotas,
    source: { store: () => objects, workloads: { scaleOf } },
    readings: {
      schedules: { effectOn: async () => world.schedule, whyUnseen: () => world.whyUnseen },
      catalog: {
        find: async (_, __, name) => (name === "working" ? { triggers: [{ binding: BUSY }] } : definition),
      },
      cache: {
        async poll({ owner }, { arrivedAfter, followsHpa }) {
          if (owner === BUSY.owner)
            return clock.sleep(world.busyMs).then(() => ({ series: [], ...world.busy }));
          world.followsHpa = followsHpa;
          if (world.latencyMs) await clock.sleep(world.latencyMs);
          world.polls.push(clock.monotonic() - arrivedAfter);
          return { series: [{ labels: {}, value: world.value, activity: world.value }], timestamp: NOW };
        },
      },
      backends: {
        streams: {
          subscribe: (_, push) => (world.streams.add(push), () => world.streams.delete(push)),
          listen: () => () => {},
        },
      },
    },
  };
  const reconciler = new ScaledObjectReconciler(context, new Targets(context, watchHpas(context)));
  return Object.assign(world, {
    quotas,
    ready: () => writer.object.status.conditions.find(({ type }) => type === "Ready"),
    annotate: (annotations) =>
      objects.put(
        (writer.object = { ...writer.object, metadata: { ...writer.object.metadata, annotations } }),
      ),
    /** One run, and then the wait that it asks for. */
    async run() {
      await clock.advance((await clock.finish(reconciler.reconcile(writer))) ?? 0);
      return world.sent.splice(0);
    },
  });
}

test("wakes, and sleeps when the cooldown is over", async () => {
  const world = await start({ value: 5, spec: { cooldownPeriod: 60 } });
  expect(await world.run()).toEqual(["create the HPA keda-hpa-app", "scale Deployment app from 0 to 1"]);
  world.value = 0;
  expect([await world.run(), await world.run()]).toEqual([[], []]);
  expect(await world.run()).toEqual(["scale Deployment app from 1 to 0"]);
  // A reading that could stop the workload is at most 5 s old; any other may be as old as the last poll.
  expect(world.polls).toEqual([5_000, 30_000, 5_000, 5_000]);
});

test("after a long gap, a poll takes no reading that is older than one interval and maxAge", async () => {
  const world = await start();
  await world.run();
  await world.run();
  await world.clock.advance(300_000);
  await world.run();
  expect(world.polls).toEqual([5_000, 30_000, 35_000]);
});

test("a refused HPA reaches Ready, holds the workload, and clears by itself", async () => {
  const world = await start({ value: 5, failing: { "create the HPA": forbidden } });
  expect(await world.run()).toEqual([]);
  expect(world.ready()).toMatchObject({
    status: "False",
    message: expect.stringContaining("denied by policy"),
  });
  world.failing = {};
  expect(await world.run()).toHaveLength(2);
  expect(world.ready().status).toBe("True");
});

test("a sleeping workload's refused HPA is tried at every poll, so its failure is not forgotten", async () => {
  const world = await start();
  await world.run();
  let attempts = 0;
  world.failing = {
    get "update the HPA"() {
      return (attempts++, forbidden);
    },
  };
  world.annotate({ team: "shop" });
  for (let poll = 0; poll < 5; poll++) {
    const before = attempts;
    await world.run();
    expect([attempts > before, world.ready().status]).toEqual([true, "False"]);
  }
});

test("an HPA that a webhook changes is not written again", async () => {
  const world = await start({ value: 5, replicas: 1 });
  const put = world.hpas.put.bind(world.hpas);
  world.hpas.put = (hpa) => put(Object.assign(hpa, { spec: { ...hpa.spec, maxReplicas: 3 } }));
  expect([await world.run(), await world.run()]).toEqual([["create the HPA keda-hpa-app"], []]);
});

test("a floor that a webhook takes out of the HPA is held from the write on, and sets no count", async () => {
  const world = await start({ value: 5, replicas: 2 });
  const put = world.hpas.put.bind(world.hpas);
  world.hpas.put = (hpa) => put(Object.assign(hpa, { spec: { ...hpa.spec, minReplicas: 1 } }));
  await world.run();
  world.statuses.length = 0;
  for (const minReplicas of [4, 5]) {
    world.schedule = { minReplicas, windows: ["day"] };
    expect(await world.run()).toEqual(["update the HPA keda-hpa-app"]);
  }
  expect(world.statuses).not.toEqual([]);
  for (const { conditions } of world.statuses)
    expect(conditions).toContainEqual(expect.objectContaining({ reason: "ScaleInHeld" }));
});

test("an HPA that is kept without its metrics is read whole, and is not taken for one that has drifted", async () => {
  const world = await start({ value: 5, replicas: 1 });
  await world.run();
  [world.liveHpa] = world.hpas.values();
  world.hpas.put({ ...world.liveHpa, spec: { ...world.liveHpa.spec, metrics: undefined }, isPartial: true });
  expect(await world.run()).toEqual([]);
  world.annotate({ [`${PAUSE}paused`]: "true" });
  expect(await world.run()).toEqual(["delete the HPA keda-hpa-app"]);
});

test("a push under a formula wakes it, even if the first attempt fails, and a pause closes the stream", async () => {
  const triggers = [{ type: "external-push", name: "web", metadata: { scalerAddress: "127.0.0.1:1" } }];
  const advanced = { scalingModifiers: { formula: "web * 2", target: "10" } };
  const world = await start({ spec: { triggers, advanced } });
  await world.run();
  world.enqueued.length = 0;
  world.streams.forEach((push) => push());
  expect(world.enqueued).toEqual(["default/app"]);

  world.failing = { scale: new ApiError(409, "Conflict", "changed") };
  await expect(world.run()).rejects.toThrow("changed");
  world.failing = {};
  expect(await world.run()).toEqual(["scale Deployment app from 0 to 1"]);

  world.annotate({ [`${PAUSE}paused`]: "true" });
  expect(await world.run()).toEqual(["delete the HPA keda-hpa-app"]);
  expect(world.streams.size).toBe(0);
});

test("a target that may not be read is named, and no backend is asked", async () => {
  const world = await start({ failing: { read: forbidden } });
  await world.run();
  expect([world.ready().reason, world.polls]).toEqual(["ErrorGettingCurrentReplicas", []]);
});

const deleted = {
  metadata: { deletionTimestamp: "2027-01-05T12:00:00Z", finalizers: ["finalizer.keda.sh"] },
  spec: { advanced: { restoreToOriginalReplicaCount: true } },
  status: { originalReplicaCount: 7 },
};

test.for(["read", "scale"])(
  "a deletion goes on when the restore's %s is refused, and not when it fails",
  async (what) => {
    const world = await start({ ...deleted, failing: { [what]: new ApiError(500, "", "try again") } });
    await expect(world.run()).rejects.toThrow("try again");
    world.failing = { [what]: forbidden };
    expect(await world.run()).toEqual(["finalizer false"]);
  },
);

test("a schedule's edge does not wait for a slow backend", async () => {
  const world = await start();
  await world.run();
  world.latencyMs = 20_000;
  const edge = world.clock.now() + 3_000;
  world.clock.after(3_000, () => (world.schedule = { minReplicas: 4, windows: ["day"] }));
  expect(await world.run()).toEqual(["update the HPA keda-hpa-app", "scale Deployment app from 0 to 4"]);
  expect(world.clock.now() - edge).toBeLessThanOrEqual(500);
  expect(await world.run()).toEqual([]);
});

test("when a floor ends, a late write by the HPA is undone without waiting for the next poll", async () => {
  const world = await start({ spec: { pollingInterval: 3_600 } });
  world.schedule = { minReplicas: 4, windows: ["day"] };
  await world.run();
  world.schedule = undefined;
  const endedAt = world.clock.now();
  expect(await world.run()).toContain("scale Deployment app from 4 to 0");
  expect(world.clock.now() - endedAt).toBeLessThan(6_000);
  world.replicas = 1;
  expect(await world.run()).toEqual(["scale Deployment app from 1 to 0"]);
});

test("while schedules cannot be seen, an object in a window is left alone, and any other goes on", async () => {
  const whyUnseen = { kind: "forbidden", message: "no right" };
  const [held, free] = [await start(), await start({ value: 5 })];
  held.schedule = { minReplicas: 4, windows: ["day"] };
  await held.run();
  Object.assign(held, { whyUnseen, schedule: undefined });
  Object.assign(free, { whyUnseen });
  expect([await held.run(), held.replicas]).toEqual([[], 4]);
  expect(await free.run()).toContain("scale Deployment app from 0 to 1");
});

test("a pause by annotation while schedules cannot be seen does not make it forget its window", async () => {
  const world = await start();
  world.schedule = { minReplicas: 4, windows: ["day"] };
  await world.run();
  Object.assign(world, { whyUnseen: { kind: "failing", message: "still listing" }, schedule: undefined });
  world.annotate({ [`${PAUSE}paused`]: "true" });
  expect(await world.run()).toEqual(["delete the HPA keda-hpa-app"]);
  world.annotate({});
  expect([await world.run(), world.replicas]).toEqual([[], 4]);
});

test.for([
  ["an active workload", { value: 5, replicas: 3 }, true],
  ["an idle one that cannot sleep", { replicas: 3, spec: { minReplicaCount: 1 } }, true],
  ["one in its cooldown", { replicas: 3, status: { lastActiveTime: new Date(NOW).toISOString() } }, false],
  ["an active one with no cooldown", { value: 5, replicas: 3, spec: { cooldownPeriod: 0 } }, false],
  ["a sleeping one", { replicas: 0 }, false],
  ["one at its idle count", { replicas: 1, spec: { idleReplicaCount: 1, minReplicaCount: 2 } }, false],
])("whether the poll of %s may take a late HPA's reading", async ([, given, mayTake]) => {
  const world = await start(given);
  await world.run();
  await world.run();
  expect(world.followsHpa).toBe(mayTake);
});

test.for([
  ["sleeping", { replicas: 0 }],
  ["working", { replicas: 3, value: 30 }],
  ["paused", { replicas: 2, annotations: { [`${PAUSE}paused-replicas`]: "2" } }],
])("a %s workload's polls read nothing from the API server", async ([, given]) => {
  const world = await start(given);
  await world.run();
  world.scaleReads = 0;
  for (let poll = 0; poll < 5; poll++) {
    if (world.value) world.value++;
    expect(await world.run()).toEqual([]);
  }
  expect(world.scaleReads).toBe(0);
});

async function resting(given) {
  const world = await start({ ...given, spec: { pollingInterval: 5, ...given?.spec } });
  for (let poll = 0; poll < 4; poll++) await world.run();
  expect(world.steps).toBeLessThan(4);
  return world;
}

test("a sleeping workload's step is taken once a minute while nothing changes", async () => {
  const world = await resting();
  world.steps = 0;
  for (let poll = 0; poll < 24; poll++) await world.run();
  expect(world.steps).toBe(2);
});

test.for([
  ["work", (world) => (world.value = 1), "scale Deployment app from 0 to 1"],
  [
    "a window",
    (world) => (world.schedule = { minReplicas: 1, windows: ["day"] }),
    "scale Deployment app from 0 to 1",
  ],
  ["an annotation", (world) => world.annotate({ [`${PAUSE}paused`]: "true" }), "delete the HPA keda-hpa-app"],
  ["the loss of its HPA", ({ hpas }) => hpas.remove(hpas.values()[0]), "create the HPA keda-hpa-app"],
])("%s is acted on at a sleeping workload's next poll", async ([, change, write]) => {
  const world = await resting();
  change(world);
  expect(await world.run()).toEqual([write]);
});

test("a stale count causes no write: a workload that someone else woke is not set back to 1", async () => {
  const world = await start();
  await world.run();
  Object.assign(world, { replicas: 7, value: 70, statuses: [] });
  await expect(world.run()).rejects.toThrow("the workload has changed");
  expect([world.sent, world.statuses]).toEqual([[], []]);
  expect([await world.run(), world.replicas]).toEqual([[], 7]);
});

test("a stale count causes no write: a workload that someone else stopped is not stopped again", async () => {
  const world = await start({ value: 5, replicas: 3, spec: { cooldownPeriod: 60 } });
  await world.run();
  world.value = 0;
  await world.run();
  await world.run();
  world.replicas = 0;
  await expect(world.run()).rejects.toThrow("the workload has changed");
  expect(await world.run()).toEqual([]);
});

test("a workload that can no longer be read is named, although its count was remembered", async () => {
  const world = await start();
  await world.run();
  Object.assign(world, { value: 5, failing: { read: forbidden } });
  await expect(world.run()).rejects.toThrow("the workload has changed");
  expect([await world.run(), world.ready().reason]).toEqual([[], "ErrorGettingCurrentReplicas"]);
});

test("it wakes and sleeps over and over without a word from the watch", async () => {
  const world = await start({ spec: { cooldownPeriod: 0 } });
  for (const value of [0, 5, 0, 5, 5, 0, 0, 5]) {
    world.value = value;
    await world.run();
    expect(world.replicas).toBe(value / 5);
  }
});

const sparing = { annotations: { "plimsoll.dev/busy-pods": "working" } };

test("work that arrives while a busy metric takes 12 s keeps the workload, which still sleeps without work", async () => {
  const world = await start({ ...sparing, replicas: 2, spec: { cooldownPeriod: 0 } });
  world.busyMs = 12_000;
  world.clock.after(6_000, () => (world.value = 5));
  await world.run();
  expect(world.replicas).toBe(2);
  world.value = 0;
  await world.run();
  expect(world.replicas).toBe(0);
});

test("a busy metric that is empty because its exporter is down stops no pod", async () => {
  const world = await start({ ...sparing, replicas: 2, spec: { cooldownPeriod: 0 } });
  world.busyMs = 10;
  world.busy = { series: [{ labels: {}, value: 0 }], doubt: "its targets are down" };
  await world.run();
  expect(world.replicas).toBe(2);
  expect(world.statuses.at(-1).conditions).toContainEqual(
    expect.objectContaining({
      reason: "BusyPodsUnknown",
      message: expect.stringContaining("targets are down"),
    }),
  );
});

test.for([
  ["zero", { replicas: 0 }],
  ["an idle count", { replicas: 1, spec: { idleReplicaCount: 1, minReplicaCount: 2 } }],
])("a busy metric that hangs does not delay a wake from %s", async ([, given]) => {
  const world = await start({ ...sparing, ...given, value: 5 });
  world.busyMs = 3_600_000;
  await world.run();
  expect([world.changes.length, Date.parse(world.changes[0].time) - NOW]).toEqual([1, 0]);
});

describe("with a share of 3 under a quota", () => {
  const name = "ScaledObject default/app";
  async function member(change) {
    const quota = {
      metadata: { namespace: "default", name: "gpus" },
      spec: { selector: {}, limit: "8" },
      status: { members: [{ name, wants: 3, has: 3, share: 3 }] },
    };
    const world = await start({ replicas: 3, value: 90, quota, ...change });
    world.quotas.confirmed.add("default/gpus");
    return world;
  }

  test.for([
    ["turns invalid", (world) => world.annotate({ [`${PAUSE}paused`]: "no" })],
    ["cannot read its workload", (world) => (world.failing.read = forbidden)],
  ])("one that is paused, and so has no HPA, keeps its room when it %s", async ([, change]) => {
    const annotations = { [`${PAUSE}paused`]: "true", "plimsoll.dev/busy-pods": "working" };
    const world = await member({ annotations });
    await world.run();
    change(world);
    await world.run();
    expect(world.quotas.claims.get(name).needs).toMatchObject({ has: 3, pinned: 3 });
  });

  test("a new leader does not take the maximum of an HPA that cannot be updated for the share", async () => {
    const world = await member({ failing: { "update the HPA": forbidden } });
    await world.run();
    const [hpa] = world.hpas.values();
    world.hpas.put({ ...hpa, spec: { ...hpa.spec, maxReplicas: 10 } });
    await world.run();
    world.quotas.confirmed.clear();
    expect(await world.run()).toEqual([]);
    expect(world.statuses.at(-1).conditions).toContainEqual(
      expect.objectContaining({ reason: "ScaleOutHeld" }),
    );
  });
});
