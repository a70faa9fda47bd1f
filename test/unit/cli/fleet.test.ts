// The rows of `status` and `history`, from objects as the cluster stores them.
import { expect, test } from "vitest";
import { historyTable, statusTable } from "../../../src/cli/fleet-tables.js";
import { findAutoscalers } from "../../../src/diagnosis/autoscalers.js";
import { fleetHistory } from "../../../src/diagnosis/fleet/history.js";
import { fleetStatus } from "../../../src/diagnosis/fleet/status.js";
import { Scope } from "../../../src/diagnosis/scope.js";
import { scaledJob, scaledObject } from "../../lab/objects.js";
import { holding, syncedHpa } from "../plans/hpa-fixtures.js";
import { NOW, queue } from "../plans/scaled-object-fixtures.js";

const squeezed = (lines) => lines.slice(1).map((line) => line.replace(/ +/g, " "));
const [READY, ACTIVE] = [holding("Ready", "ScaledObjectReady"), holding("Active")];
const unready = (reason, message) => ({ type: "Ready", status: "False", reason, message });
const report = (more) => [
  { metric: "s0-prometheus", value: "200", time: new Date(NOW).toISOString(), ...more },
];
const wrote = (...managers) =>
  managers.map((manager, index) => ({
    manager,
    subresource: "status",
    time: new Date(index * 1000).toISOString(),
  }));

const DISCOVERY = { registered: true, isPlimsoll: true };

/** The workload `app` has the count of the last HPA, or 3. The READY column is left out. */
async function rows(stored, { leases } = {}) {
  const replicas = stored.HorizontalPodAutoscaler?.at(-1)?.status.desiredReplicas ?? 3;
  const workload = (name) => ({
    metadata: { namespace: "shop", name },
    spec: { replicas },
    status: { readyReplicas: replicas },
  });
  const lists = { Lease: leases, Deployment: ["app", "a"].map(workload), ...stored };
  const list = async ({ kind }) => (kind in lists ? lists[kind] : []);
  const cluster = {
    now: () => NOW,
    list,
    get: async () => undefined,
    isHeld: () => true,
    provider: async () => DISCOVERY,
  };
  const found = await fleetStatus(new Scope(cluster));
  return squeezed(statusTable(found.rows, false, NOW)).map((line) => line.replace(/^(\S+ \S+) \S+/, "$1"));
}

function autoscaler({ name = "app", conditions = [], status, metadata, spec, hpa = {} }) {
  const object = scaledObject(name, [queue()], spec);
  Object.assign(
    object.metadata,
    { namespace: "shop", uid: name, creationTimestamp: "2027-01-01T00:00:00Z" },
    metadata,
  );
  const usual = [READY, ACTIVE].filter(({ type }) => !conditions.some((each) => each.type === type));
  object.status = { conditions: [...usual, ...conditions], triggers: report(), ...status };
  const ownerReferences = [{ kind: "ScaledObject", uid: name, controller: true }];
  return {
    ScaledObject: [object],
    HorizontalPodAutoscaler: hpa ? [{ ...syncedHpa(hpa), metadata: { ownerReferences } }] : [],
  };
}

test.for([
  ["is well", {}, "2 0 10 200 100/pod active"],
  [
    "has just scaled, and has an old value in status",
    { hpa: { to: 6, average: "300" } },
    "6 0 10 ~600 100/pod active",
  ],
  ["is under KEDA's CRDs", { status: { triggers: undefined } }, "2 0 10 ~200 100/pod active"],
  ["is at its maximum", { hpa: { from: 10, average: "20" } }, "10 0 10 200 100/pod at its maximum"],
  [
    "is pinned to it",
    { spec: { minReplicaCount: 10 }, hpa: { from: 10, average: "20" } },
    "10 10 10 200 100/pod active",
  ],
  [
    "has a failing trigger",
    {
      conditions: [unready("TriggerError", "refused")],
      status: { triggers: report({ error: "refused" }) },
      hpa: { average: [] },
    },
    "2 0 10 - 100/pod failing: refused (last good value 200)",
  ],
  [
    "is on its fallback",
    {
      conditions: [holding("Fallback", "", "refused")],
      status: {
        triggers: report({ error: "refused" }),
        health: { "s0-prometheus": { numberOfFailures: 4 } },
      },
    },
    "2 0 10 - 100/pod on fallback: refused (last good value 200)",
  ],
  [
    "has no data",
    { status: { triggers: report({ value: "0", note: "no data" }) }, hpa: { average: "0" } },
    "2 0 10 0 100/pod warning: s0-prometheus: no data",
  ],
  [
    "is paused",
    {
      metadata: { annotations: { "autoscaling.keda.sh/paused": "true" } },
      conditions: [holding("Paused")],
      status: { triggers: report({ time: "2027-01-01T00:00:00Z" }) },
      hpa: null,
    },
    "3 0 10 - 10/pod paused: autoscaling.keda.sh/paused",
  ],
  [
    "is held by a schedule",
    { conditions: [holding("Scheduled", "", "At most 2")], status: { schedule: { maxReplicas: 2 } } },
    "2 0 2 200 100/pod held by a schedule: At most 2",
  ],
  [
    "has a range that the controller recorded",
    {
      conditions: [holding("ScalingLimited", "Quota", "wants 6, has 2")],
      status: { range: { min: 1, max: 2 } },
    },
    "2 1 2 200 100/pod held back: wants 6, has 2",
  ],
  [
    "went back to KEDA",
    { metadata: { managedFields: wrote("plimsoll", "keda") } },
    "2 0 10 200 100/pod left to KEDA",
  ],
  [
    "was taken from KEDA",
    { metadata: { managedFields: wrote("keda", "plimsoll") } },
    "2 0 10 200 100/pod active",
  ],
  [
    "is run by nothing",
    { status: { conditions: [] } },
    "2 0 10 200 100/pod failing: no controller runs it: it has never had a status (since 2027-01-01T00:00:00Z, 108 h ago)",
  ],
  [
    "has a spec that is not valid",
    { spec: { triggers: "none" }, conditions: [unready("ScaledObjectCheckFailed", "bad")], hpa: null },
    "- 0 10 - - failing: bad",
  ],
])("a ScaledObject that %s", async ([, given, expected]) => {
  expect(await rows(autoscaler(given))).toEqual([`so/app ${expected}`]);
});

test("the Lease says what is left to KEDA, to a user who may read it", async () => {
  const leases = [{ metadata: { name: "plimsoll", annotations: { "plimsoll.dev/leave-to-keda": "shop" } } }];
  expect(await rows(autoscaler({}), { leases })).toEqual([expect.stringMatching(/left to KEDA$/)]);
});

test("every kind has a row, and trouble comes first", async () => {
  const metadata = (name) => ({ namespace: "shop", name });
  const { ScaledObject, HorizontalPodAutoscaler } = autoscaler({ name: "a" });
  const job = (status) => ({
    metadata: { ...metadata("b-1"), labels: { "scaledjob.keda.sh/name": "b" } },
    status,
  });
  const found = await rows({
    ScaledObject,
    HorizontalPodAutoscaler: [...HorizontalPodAutoscaler, syncedHpa({ average: [] })],
    ExternalMetric: [
      { metadata: metadata("s0-prometheus"), status: { conditions: [unready("TriggerError", "refused")] } },
    ],
    ScaledJob: [
      {
        ...scaledJob("b", [queue()], { maxReplicaCount: 2 }),
        metadata: metadata("b"),
        status: { conditions: [READY, ACTIVE], triggers: report() },
      },
    ],
    Job: [job({}), job({}), job({ conditions: [holding("Complete")] })],
  });
  expect(found).toEqual([
    "hpa/app 2 1 10 - 100/pod failing: s0-prometheus: refused",
    "em/s0-prometheus - - - - - failing: refused",
    "sj/b 2 0 2 200 10/Job at its maximum",
    "so/a 2 0 10 200 100/pod active",
  ]);
});

test("a workload that cannot wake comes before one that is held, and says since when", async () => {
  const given = {
    conditions: [unready("TriggerError", "refused")],
    hpa: null,
    status: { troubleSince: "2027-01-05T11:40:00Z" },
  };
  const ScaledObject = ["a", "b"].flatMap((name) => autoscaler({ ...given, name }).ScaledObject);
  const Deployment = Object.entries({ a: 2, b: 0 }).map(([name, replicas]) => ({
    metadata: { namespace: "shop", name },
    spec: { replicas },
  }));
  expect(await rows({ ScaledObject, Deployment })).toEqual([
    expect.stringMatching(
      /^so\/b 0 .* DOWN, cannot wake: refused \(since 2027-01-05T11:40:00Z, 20 min ago\)$/,
    ),
    expect.stringMatching(/^so\/a 2 .* failing: refused/),
  ]);
});

test.for([
  ["is idle", { type: "ScalingActive", status: "True" }, / idle$/],
  [
    "cannot wake while its metric fails",
    { type: "ScalingActive", status: "False", reason: "FailedGetExternalMetric", message: "gone" },
    /DOWN, cannot wake/,
  ],
])("an HPA that has scaled to zero %s", async ([, active, expected]) => {
  const status = { desiredReplicas: 0, conditions: [active, holding("ScaledToZero")] };
  const hpa = { ...syncedHpa({ spec: { minReplicas: 0 } }), status };
  expect(await rows({ HorizontalPodAutoscaler: [hpa] })).toEqual([expect.stringMatching(expected)]);
});

test("paused-replicas does not pause a ScaledJob", async () => {
  const annotations = { "autoscaling.keda.sh/paused-replicas": "0" };
  const job = {
    ...scaledJob("b", [queue()]),
    metadata: { namespace: "shop", name: "b", annotations },
    status: { conditions: [READY, ACTIVE, holding("Paused")], triggers: report() },
  };
  expect(await rows({ ScaledJob: [job] })).toEqual([expect.stringMatching(/ active$/)]);
});

test("a history shows a change of replicas that it lacks as a gap, and none for Jobs that ended", () => {
  const change = (from, to) => ({
    time: "2027-01-05T03:12:00.500Z",
    from,
    to,
    by: "HPA",
    message: "why",
    values: [{ name: "a", value: 5, target: 2, per: "pod" }],
  });
  const changes = [change(1, 3), change(7, 3)];
  expect(squeezed(historyTable([{ kind: "ScaledObject", changes }], false))).toEqual([
    "2027-01-05T03:12:00Z 1 3 HPA a=5 (2/pod) why",
    "- 3 7 - - changed by something else, or while no replica of Plimsoll watched",
    "2027-01-05T03:12:00Z 7 3 HPA a=5 (2/pod) why",
  ]);
  expect(historyTable([{ kind: "ScaledJob", changes }], false)).toHaveLength(3);
});

test("a name is found for a user who may get the object, and not list its kind", async () => {
  const cluster = {
    list: async () => undefined,
    get: async ({ kind }, _, name) => (kind === "ScaledJob" && name === "app" ? [scaledJob("app", [])] : []),
  };
  const scope = new Scope(cluster, "shop");
  expect(await findAutoscalers(scope, "app")).toMatchObject([{ kind: "ScaledJob", name: "app" }]);
  await expect(findAutoscalers(scope, "web")).rejects.toThrow(
    /you can see no autoscaler named web; you may not list/,
  );
});

test("a generated HPA leads to its ScaledObject for a user who may get both, and list neither", async () => {
  const ownerReferences = [{ kind: "ScaledObject", name: "app", uid: "1", controller: true }];
  const stored = {
    "ScaledObject app": [{ metadata: { namespace: "shop", name: "app", uid: "1" } }],
    "HorizontalPodAutoscaler keda-hpa-app": [
      { metadata: { namespace: "shop", name: "keda-hpa-app", uid: "2", ownerReferences } },
    ],
  };
  const cluster = {
    list: async () => undefined,
    get: async ({ kind }, _, name) => stored[`${kind} ${name}`] ?? [],
  };
  expect(await findAutoscalers(new Scope(cluster, "shop"), "hpa/keda-hpa-app")).toMatchObject([
    { kind: "ScaledObject", name: "app" },
  ]);
});

function withExternalMetrics(metrics) {
  const list = async ({ kind }) => (kind === "ExternalMetric" ? metrics : []);
  return new Scope({ list, client: { find: async () => ({}) } }, "shop");
}

test("an ExternalMetric has no history, and is not shown as having had no change", async () => {
  const scope = withExternalMetrics([{ metadata: { namespace: "shop", name: "orders" } }]);
  await expect(fleetHistory(scope, "orders", {})).rejects.toThrow("there is no autoscaler named orders");
  await expect(fleetHistory(scope, "externalmetric/orders", {})).rejects.toThrow(
    /is not one of scaledobject/,
  );
});

test("history needs no right to ExternalMetrics", async () => {
  const scope = withExternalMetrics(undefined);
  expect(await fleetHistory(scope, undefined, {})).toEqual([]);
  expect(scope.warning).toBeUndefined();
});
