import { describe, expect, test } from "vitest";
import { checkFailed } from "../../../src/plans/conditions.js";
import { isAdmitted, targetKey } from "../../../src/resources/scale-target.js";
import { after, FAILS, NOW, PAUSE, queue, read, see, series, step } from "./scaled-object-fixtures.js";

const FINALIZER = ["finalizer.keda.sh"];
const restores = { advanced: { restoreToOriginalReplicaCount: true } };
const formula = { advanced: { scalingModifiers: { formula: "a + b", target: "10" } } };
const fallback = { fallback: { failureThreshold: 1, replicas: 3 } };
const cpu = { type: "cpu", metricType: "Utilization", metadata: { value: "60" } };
const anHpa = { metadata: { name: "keda-hpa-app", uid: "h1" }, spec: { maxReplicas: 10 } };

describe("a poll scales", () => {
  const herd = { scaleTargetRef: { apiVersion: "example.com/v1", kind: "Herd", name: "app" } };
  test.for([
    [
      "a custom kind with only cpu and no minimum to 1",
      { replicas: 0, spec: { ...herd, triggers: [cpu] } },
      1,
      { code: "BelowMinimum" },
    ],
    [
      "to 1 on activity",
      { values: [0, 5], replicas: 0 },
      1,
      { code: "TriggerActive", message: "woken by b" },
    ],
    ["to 1 by a formula", { values: [0, 5], replicas: 0, spec: formula }, 1, { code: "FormulaActive" }],
    ["to 1 on a push", { replicas: 0, streamedActive: true }, 1, { code: "Pushed" }],
    [
      "to 1 on a push under a formula",
      { values: [0, 0], replicas: 0, spec: formula, streamedActive: true },
      1,
      { code: "Pushed" },
    ],
    [
      "to 1 when forced",
      { replicas: 0, annotations: { [`${PAUSE}force-activation`]: "true" } },
      1,
      { code: "ForceActivation" },
    ],
    [
      "to 1 for a fallback",
      { values: [FAILS], replicas: 0, spec: { fallback: { failureThreshold: 0, replicas: 3 } } },
      1,
      { code: "Fallback" },
    ],
    ["to 0 at once with an initialCooldownPeriod of 0", {}, 0, { code: "NotActive" }],
    [
      "to the minimum while the backend is down",
      { values: [FAILS], replicas: 0, spec: { minReplicaCount: 2 } },
      2,
      { code: "BelowMinimum" },
    ],
  ])("%s", async ([, change, to, reason]) => {
    const { actions, scale } = step(await see(change));
    expect(actions.filter((action) => action !== "recordEvent")).toEqual(["applyHpa", "setStatus", "scale"]);
    expect(scale).toMatchObject({ to, reason });
  });

  test.for([
    ["while a trigger fails", { values: [FAILS] }],
    [
      "from an idle count of 0 while a trigger fails",
      { values: [FAILS], replicas: 0, spec: { minReplicaCount: 2, idleReplicaCount: 0 } },
    ],
    ["in the cooldown", { status: { lastActiveTime: new Date(NOW - 299_000).toISOString() } }],
    ["when it could not create the HPA", { values: [5], replicas: 0, hpaFailure: "denied" }],
    [
      "when no trigger is valid",
      { replicas: 0, spec: { minReplicaCount: 2, triggers: [{ type: "nonesuch" }] } },
    ],
    ["a workload that a rival has", { refusal: checkFailed("ScaledObject", "taken") }],
    ["for a count that is not one", { annotations: { [`${PAUSE}paused-replicas`]: "three" } }],
  ])("not %s", async ([, change]) => expect(step(await see(change)).scale).toBeUndefined());

  test("to 0 a whole cooldown after the first idle poll", async () => {
    const steps = await series({ replicas: 0, spec: { cooldownPeriod: 60 } }, [[5], [0], [0], [0]]);
    expect(steps.map(({ replicas }) => replicas)).toEqual([1, 1, 1, 0]);
  });

  test.for([
    ["a running workload to 0 a whole cooldown after its first poll", 2, [2, 2, 0]],
    ["a sleeping one not at all", 0, [0, 0, 0]],
  ])("%s", async ([, replicas, counts]) => {
    const spec = { cooldownPeriod: 60, initialCooldownPeriod: undefined };
    expect((await series({ replicas, spec }, [[0], [0], [0]])).map((each) => each.replicas)).toEqual(counts);
  });

  test("a running workload that becomes the target to 0 only after a whole cooldown", async () => {
    const spec = { cooldownPeriod: 60, initialCooldownPeriod: undefined };
    const [{ status }] = await series({ replicas: 0, spec }, [[0]]);
    const moved = { replicas: 5, status, spec: { ...spec, scaleTargetRef: { name: "green" } } };
    expect((await series(moved, [[0], [0], [0]])).map((each) => each.replicas)).toEqual([5, 5, 0]);
  });

  test.for(
    ["paused", "paused-scale-in", "paused-scale-out", "force-activation"].flatMap((flag) =>
      ["no", "yes", ""].map((text) => [flag, text]),
    ),
  )("nothing and leaves the HPA alone with %s: %j, and Ready says why", async ([flag, text]) => {
    const { actions, conditions } = step(await see({ annotations: { [PAUSE + flag]: text }, hpa: anHpa }));
    expect([actions, conditions.Ready.status]).toEqual([["setStatus"], "False"]);
    expect(conditions.Ready.message).toContain(`${flag} must be "true" or "false"`);
  });

  test("no sooner after a restart", async () => {
    const seen = await see({ values: [5] });
    const idle = { ...after(seen, step(seen)), outcomes: await read(seen.definition.triggers, [0]) };
    expect(step(idle, {}, 3_600_000).conditions.Active.reason).toBe("ScalerCooldown");
  });
});

describe("the HPA", () => {
  test("is written once", async () => {
    const steps = await series({}, [[5], [50]]);
    expect(steps.map(({ actions }) => actions)).toEqual([["applyHpa", "setStatus"], ["setStatus"]]);
  });

  test("goes after its successor has come", async () => {
    const spec = { advanced: { horizontalPodAutoscalerConfig: { name: "new" } } };
    const { actions } = step(await see({ values: [5], spec, ownedHpas: [anHpa] }));
    expect(actions).toEqual(["applyHpa", "deleteHpa", "setStatus"]);
  });

  test("that cannot be updated is named in Ready, and does not stop a wake", async () => {
    const taken = step(await see({ values: [5], replicas: 0, hpa: anHpa, hpaFailure: "denied" }));
    expect(taken.actions).toEqual(["setStatus", "scale"]);
    expect(taken.conditions.Ready).toMatchObject({
      status: "False",
      message: expect.stringContaining("denied"),
    });
  });
});

describe("beside a fallback", () => {
  test("a bad query is a Warning Event with the cause, each time that it begins to fail", async () => {
    const steps = await series({ spec: fallback }, [[5], [FAILS], [FAILS], [FAILS], [5], [FAILS]]);
    expect(steps.map(({ recordEvent }) => recordEvent?.event.type)).toEqual([
      undefined,
      "Warning",
      undefined,
      undefined,
      undefined,
      "Warning",
    ]);
    expect(steps[1].recordEvent.event).toMatchObject({
      reason: "KEDAScalerFailed",
      message: expect.stringContaining('"jbos"'),
    });
    expect(steps[2].conditions).toMatchObject({
      Ready: { status: "True" },
      Fallback: { status: "True", message: expect.stringContaining('"jbos"') },
    });
  });

  test("an edit that still fails is told again", async () => {
    const status = { observedGeneration: 1, health: { "s0-prometheus": { numberOfFailures: 2 } } };
    const seen = await see({ values: [FAILS], spec: fallback, status, metadata: { generation: 2 } });
    expect(step(seen).actions).toContain("recordEvent");
  });

  test("polls speed up until it applies", async () => {
    const steps = await series({ spec: fallback }, [[FAILS], [FAILS]]);
    expect(steps.map(({ nextMs }) => Math.round(nextMs))).toEqual([10_000, 30_000]);
  });
});

describe("a pause", () => {
  const atFive = { [`${PAUSE}paused-replicas`]: "5" };

  test("sets the count only once the HPA has been gone for a moment", async () => {
    const seen = await see({ annotations: atFive, hpa: anHpa });
    const first = step(seen);
    const second = step(after(seen, first), first.state, 10_000);
    const third = step(after(seen, first), second.state, 10_000 + second.nextMs);
    expect([first.actions, second.actions]).toEqual([["setStatus", "deleteHpa"], ["setStatus"]]);
    expect(third.scale).toMatchObject({ from: 2, to: 5, reason: { code: "PausedReplicas" } });
  });

  test("works beside a mistyped flag, which Ready names", async () => {
    const { scale, conditions } = step(
      await see({ annotations: { ...atFive, [`${PAUSE}force-activation`]: "" } }),
    );
    expect([scale?.to, conditions.Ready.message]).toEqual([5, expect.stringContaining("force-activation")]);
  });

  test.for([
    ["without a count leaves the workload alone", { annotations: { [`${PAUSE}paused`]: "true" } }, undefined],
    ["works on an object that is wrong", { annotations: atFive, spec: formula }, 5],
    [
      "does not work on another autoscaler's workload",
      { annotations: atFive, refusal: checkFailed("ScaledObject", "taken") },
      undefined,
    ],
  ])("%s", async ([, change, to]) => expect(step(await see(change)).scale?.to).toBe(to));
});

describe("restoring", () => {
  test("records the count and adds the finalizer before anything else", async () => {
    const { writes } = step(await see({ spec: restores }));
    expect(writes.slice(0, 2)).toEqual([
      { action: "setStatus", status: { originalReplicaCount: 2 } },
      { action: "setFinalizer", wanted: true },
    ]);
  });

  const ofFormerTarget = { originalReplicaCount: 7, admittedFor: "default/apps/deployment/blue" };

  test("records the count again for a new target", async () => {
    const { status } = step(await see({ spec: restores, status: ofFormerTarget }));
    expect(status.originalReplicaCount).toBe(2);
  });

  const deleted = {
    metadata: { deletionTimestamp: "2027-01-05T12:00:00Z", finalizers: FINALIZER },
    spec: restores,
    status: { originalReplicaCount: 7 },
  };
  test.for([
    ["deletes the HPA first", { hpa: anHpa }, ["deleteHpa"]],
    ["scales before it lets go", {}, ["scale", "setFinalizer"]],
    ["lets go if the workload is gone", { target: undefined }, ["setFinalizer"]],
    ["gives no workload the count of its former target", { status: ofFormerTarget }, ["setFinalizer"]],
    ["only clears KEDA's finalizer if it was not asked for", { spec: {} }, ["setFinalizer"]],
    ["does nothing without the finalizer", { metadata: { ...deleted.metadata, finalizers: [] } }, []],
  ])("%s", async ([, change, actions]) =>
    expect(step(await see({ ...deleted, ...change })).actions).toEqual(actions),
  );
});

describe("status holds what KEDA would write", () => {
  const external = { type: "external", name: "a", metadata: { scalerAddress: "127.0.0.1:1" } };
  const inMain = { ...cpu, type: "memory", metadata: { value: "60", containerName: "main" } };
  const controller = { apiVersion: "v1", kind: "ReplicationController", plural: "replicationcontrollers" };
  const paused = { [`${PAUSE}paused`]: "true" };

  test.for([
    [
      "the triggers' names under a formula",
      { values: [1, 0], spec: formula, status: { externalMetricNames: ["composite-metric"] } },
      { externalMetricNames: ["s0-prometheus", "s1-prometheus"], compositeScalerName: "composite-metric" },
    ],
    [
      "the last names of a backend that is down",
      {
        values: [FAILS],
        spec: { ...fallback, triggers: [external] },
        status: { externalMetricNames: ["s0-farm"] },
      },
      {
        externalMetricNames: ["s0-farm"],
        health: { "s0-farm": { numberOfFailures: 1, status: "Failing" } },
        triggersActivity: { "s0-farm": { isActive: false } },
      },
    ],
    [
      "no name that stands in for one",
      { values: [FAILS], spec: { triggers: [external] } },
      { externalMetricNames: undefined },
    ],
    [
      "no resource of a single container",
      { spec: { triggers: [queue(), cpu, inMain] } },
      { resourceMetricNames: ["cpu"] },
    ],
    [
      "the empty group of a core kind",
      { target: { kind: controller, name: "app", replicas: 1 } },
      { scaleTargetKind: "/v1.ReplicationController", scaleTargetGVKR: { group: "", version: "v1" } },
    ],
    [
      "the HPA's name through a pause",
      { annotations: paused, status: { hpaName: "mine" } },
      { hpaName: "mine" },
    ],
  ])("%s", async ([, change, expected]) => expect(step(await see(change)).status).toMatchObject(expected));

  test("its four conditions, also when paused from the start", async () => {
    const { conditions } = step(await see({ annotations: paused }));
    expect(Object.keys(conditions)).toEqual(
      expect.arrayContaining(["Ready", "Active", "Fallback", "Paused"]),
    );
  });
});

describe("admission", () => {
  test.for([
    ["polled", undefined],
    ["paused", { [`${PAUSE}paused`]: "true" }],
  ])("of a %s object survives KEDA's CRDs, until the target changes", async ([, annotations]) => {
    const seen = await see({ annotations });
    const pruned = { ...seen.object, status: { conditions: step(seen).status.conditions } };
    const moved = { ...pruned, spec: { scaleTargetRef: { name: "other" } } };
    expect([seen.object, pruned, moved].map(isAdmitted)).toEqual([false, true, false]);
  });

  test.for(["extensions/v1beta1", "apps/v1beta2", "v1"])("sees one workload behind %s", (apiVersion) =>
    expect(targetKey("shop", { apiVersion, kind: "Deployment", name: "a" })).toBe(
      targetKey("shop", { name: "a" }),
    ),
  );
});
