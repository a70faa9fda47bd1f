// ScaledObjects on the real control plane, with the real HPA and a real Postgres.
import { beforeAll, describe, expect, test } from "vitest";
import { conditionOf, startCluster } from "../lab/cluster.js";
import { startLoads } from "../lab/loads.js";
import {
  credentials,
  deployment,
  externalMetric,
  hpa,
  postgresTrigger,
  scaledObject,
  secret,
  statefulSet,
} from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";
import { targetWaitTests } from "./target-wait.js";

const PAUSE = "autoscaling.keda.sh/";
const SELECTOR = "scaledobject.keda.sh/name=app";
const cpu = { type: "cpu", metricType: "Utilization", metadata: { value: "60" } };

let cluster, loads, plimsoll;

const open = (prefix) => loads.openNamespace(cluster, prefix);
const untilCondition = (space, type, wanted) => space.untilCondition("ScaledObject", "app", type, wanted);
const untilHpa = (space, name = "keda-hpa-app") =>
  until(`the HPA ${name} exists`, () => space.get("hpa", name));
const eventReasons = async (space) =>
  (await space.list("Event"))
    .filter(
      ({ source, involvedObject }) => source.component === "plimsoll" && involvedObject.name !== "probe",
    )
    .map(({ reason }) => reason);

async function afterMorePolls() {
  await untilRuns(plimsoll, "ScaledObject", 3, (await cluster.list("ScaledObject")).length);
}

function scalableKind(group, name, kind) {
  const plural = `${kind.toLowerCase()}s`;
  const scale = {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".status.selector",
  };
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const versions = [
    { name, served: true, storage: true, subresources: { scale }, schema: { openAPIV3Schema } },
  ];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  };
}

beforeAll(async () => {
  [cluster, loads] = await Promise.all([startCluster(), startLoads()]);
  await cluster.apply([
    scalableKind("example.com", "v1", "Herd"),
    scalableKind("argoproj.io", "v1alpha1", "Rollout"),
  ]);
  plimsoll = await cluster.startPlimsoll();
});

describe.concurrent("scaling", () => {
  test.for([
    ["Deployment", deployment],
    ["StatefulSet", statefulSet],
  ])("a %s goes from 0 to 4 and back", async ([kind, workload]) => {
    const space = await open("zero");
    await space.set(0);
    // The watch on ScaledObjects can run ahead of the one on their credentials, which would add an Event.
    await space.apply(externalMetric("probe", space.trigger()));
    await until("Plimsoll has seen the credentials", async () => (await space.metric("probe")).value === 0);
    await space.apply(
      workload("app", 0),
      scaledObject("app", [space.trigger("5")], { scaleTargetRef: { kind, name: "app" } }),
    );
    await untilCondition(space, "Active", { reason: "ScalerNotActive" });
    await space.set(20);
    await space.untilReplicas("app", 4, kind);
    await untilCondition(space, "HPAActive", { reason: "HPAActive" });
    const { stdout } = await cluster.kubectl("get", "so", "-n", space.namespace);
    expect(stdout).toMatch(
      new RegExp(`app +apps/v1.${kind} +app +10 +True +True +False +False +postgresql +db`),
    );
    expect((await space.get("ScaledObject", "app")).status.triggers).toEqual([
      { metric: "s0-postgresql", value: "20", time: expect.any(String) },
    ]);

    await space.set(0);
    await space.untilReplicas("app", 0, kind);
    await until("the Events are there", async () =>
      (await eventReasons(space)).includes("KEDAScaleTargetDeactivated"),
    );
    // The HPA's own step from 4 to 1 can land just after the one to 0, which is then made again.
    expect([...new Set(await eventReasons(space))].sort()).toEqual([
      "KEDAScaleTargetActivated",
      "KEDAScaleTargetDeactivated",
      "ScaledObjectReady",
    ]);
    expect((await space.get("ScaledObject", "app")).metadata.finalizers).toBeUndefined();
  });

  test("a custom resource with /scale wakes to its minimum, and idles below it", async () => {
    const space = await open("custom");
    const herd = { apiVersion: "example.com/v1", kind: "Herd" };
    await space.set(1);
    await space.apply(
      { ...herd, metadata: { name: "app" }, spec: { replicas: 0 } },
      scaledObject("app", [space.trigger()], {
        scaleTargetRef: { ...herd, name: "app" },
        minReplicaCount: 3,
        idleReplicaCount: 0,
      }),
    );
    await space.untilReplicas("app", 3, "Herd");
    await space.set(0);
    await space.untilReplicas("app", 0, "Herd");
  });

  test.for([
    ["its own template", (template) => ({ template })],
    ["a workloadRef", () => ({ workloadRef: { apiVersion: "apps/v1", kind: "Deployment", name: "pods" } })],
  ])("a Rollout gives its variables from %s, under the shipped roles", async ([, podsFrom]) => {
    const space = await open("rollout");
    const pods = deployment("pods", 0, { env: [{ name: "DB", value: loads.postgres.url }] });
    const rollout = { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout" };
    const metadata = { connectionFromEnv: "DB", query: "select 3", targetQueryValue: "1" };
    await space.apply(
      pods,
      {
        ...rollout,
        metadata: { name: "app" },
        spec: { replicas: 1, ...podsFrom(pods.spec.template) },
        status: { replicas: 1, selector: "app=rollout" },
      },
      scaledObject("app", [{ type: "postgresql", metadata }], {
        scaleTargetRef: { ...rollout, name: "app" },
      }),
    );
    await space.untilReplicas("app", 3, "Rollout");
  });

  test.for(["extensions/v1beta1", "apps/v1beta2"])(
    "a Deployment named with %s is found by its kind",
    async (apiVersion) => {
      const space = await open("retired");
      await space.apply(
        deployment("app", 0),
        scaledObject("app", [postgresTrigger("select 3")], { scaleTargetRef: { apiVersion, name: "app" } }),
      );
      await space.untilReplicas("app", 3);
      await untilCondition(space, "Ready", { status: "True" });
    },
  );

  test("a custom kind runs on cpu alone with a minimum of 1, also by a version that is no longer served", async () => {
    const space = await open("cpu");
    await space.apply(
      { apiVersion: "example.com/v1", kind: "Herd", metadata: { name: "app" }, spec: { replicas: 0 } },
      scaledObject("app", [cpu], {
        scaleTargetRef: { apiVersion: "example.com/v1beta1", kind: "Herd", name: "app" },
      }),
    );
    await space.untilReplicas("app", 1, "Herd");
    expect((await untilHpa(space)).spec.minReplicas).toBe(1);
  });

  test("a failing backend never scales down, and status says why", async () => {
    const space = await open("failing");
    await space.set(3);
    await space.apply(deployment("app"), scaledObject("app", [space.trigger()]));
    await space.untilReplicas("app", 3);
    await space.fail();
    await untilCondition(space, "Ready", { reason: "TriggerError", message: /COALESCE/ });
    await untilCondition(space, "HPAActive", { status: "False", reason: "FailedGetExternalMetric" });
    await afterMorePolls();
    expect(await space.replicas("app")).toBe(3);
    expect((await space.get("ScaledObject", "app")).status.triggers).toMatchObject([
      { value: "3", error: expect.stringContaining("COALESCE") },
    ]);
  });

  test("parameters come from the workload's environment, and follow it", async () => {
    const space = await open("env");
    const trigger = {
      type: "postgresql",
      metadata: { connectionFromEnv: "APP_DB", query: "select 2", targetQueryValue: 1 },
    };
    const container = {
      envFrom: [
        { prefix: "APP_", secretRef: { name: "env" } },
        { prefix: "OTHER_", secretRef: { name: "unrelated-and-missing" } },
      ],
    };
    await space.apply(
      deployment("app", 0),
      secret("env", { DB: loads.postgres.url }),
      scaledObject("app", [trigger]),
    );
    await untilCondition(space, "Ready", {
      status: "False",
      message: /APP_DB, which the workload's container does not set/,
    });
    await space.apply(deployment("app", 0, container));
    await space.untilReplicas("app", 2);
  });

  test("a formula combines triggers, and a failing formula is an error and not idle", async () => {
    const space = await open("formula");
    await Promise.all([space.set(9, "a"), space.set(2, "b")]);
    const triggers = ["a", "b"].map((name) => ({ ...space.trigger("", name), name }));
    await space.apply(
      deployment("app", 0),
      scaledObject("app", triggers, { advanced: { scalingModifiers: { formula: "a / b", target: "1.5" } } }),
    );
    await space.untilReplicas("app", 3);
    expect((await space.metric("composite-metric", SELECTOR)).value).toBe(4.5);
    await space.set(0, "b");
    await untilCondition(space, "Ready", { status: "False", message: /formula.*zero/ });
    await afterMorePolls();
    expect(await space.replicas("app")).toBe(3);
  });
});

targetWaitTests(() => ({ cluster, loads, plimsoll }));

describe.concurrent("fallback", () => {
  async function withDeadBackend(replicas, fallback, more = []) {
    const space = await open("fallback");
    const dead = { ...postgresTrigger("select 1", "2.5"), authenticationRef: { name: "dead" } };
    await space.apply(
      credentials("dead", { connection: `postgres://u:p@127.0.0.1:${await freePort()}/db` }),
      deployment("app", replicas),
      scaledObject("app", [dead, ...more.map((make) => make(space))], {
        fallback: { failureThreshold: 2, ...fallback },
      }),
    );
    await untilCondition(space, "Fallback", { status: "True" });
    return space;
  }

  test.for([
    ["static", 0, 3],
    ["static", 6, 3],
    ["currentReplicas", 5, 5],
    ["currentReplicasIfHigher", 5, 5],
    ["currentReplicasIfHigher", 1, 3],
    ["currentReplicasIfLower", 5, 3],
  ])("%s 3 takes %i replicas to %i when the backend cannot be connected", async ([behavior, from, to]) => {
    const space = await withDeadBackend(from, { behavior, replicas: 3 });
    await until(
      "the fallback is served",
      async () => (await space.metric("s0-postgresql", SELECTOR)).value === to * 2.5,
    );
    await untilCondition(space, "HPAActive", { reason: "HPAActive" });
    await space.untilReplicas("app", to);
  });

  test("a bad query beside a fallback is a Warning Event with the cause", async () => {
    const space = await open("typo");
    const fallback = { failureThreshold: 2, replicas: 3 };
    await space.apply(
      deployment("app"),
      scaledObject("app", [postgresTrigger("select n from jbos")], { fallback }),
    );
    await until("the Event is there", async () =>
      (await space.list("Event")).some(
        ({ type, reason, message }) =>
          type === "Warning" && reason === "KEDAScalerFailed" && /jbos/.test(message),
      ),
    );
    await untilCondition(space, "Ready", { status: "True" });
  });

  test("a healthy trigger that wants 9 wins over a fallback of 3", async () => {
    const space = await withDeadBackend(1, { replicas: 3 }, [() => postgresTrigger("select 9")]);
    await space.untilReplicas("app", 9);
  });
});

describe.concurrent("the HPA", () => {
  test("is built from the manifest while the backend is down and its Secret is missing, and is repaired", async () => {
    const space = await open("drift");
    const behavior = { scaleDown: { stabilizationWindowSeconds: 60 } };
    const trigger = { ...postgresTrigger("select 1", "0.25"), authenticationRef: { name: "missing" } };
    const object = scaledObject("app", [cpu, trigger], {
      minReplicaCount: 2,
      advanced: { horizontalPodAutoscalerConfig: { behavior } },
    });
    object.metadata.labels = { team: "shop" };
    await space.apply(deployment("app", 2, { resources: { requests: { cpu: "100m" } } }), object);
    const built = await untilHpa(space);
    expect(built.metadata.labels).toMatchObject({
      team: "shop",
      "app.kubernetes.io/part-of": "app",
      "app.kubernetes.io/managed-by": "keda-operator",
    });
    expect(built.spec).toMatchObject({ minReplicas: 2, maxReplicas: 10, behavior });
    expect(built.spec.metrics).toEqual([
      {
        type: "External",
        external: {
          metric: {
            name: "s1-postgresql",
            selector: { matchLabels: { "scaledobject.keda.sh/name": "app" } },
          },
          target: { type: "AverageValue", averageValue: "250m" },
        },
      },
      {
        type: "Resource",
        resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 60 } },
      },
    ]);

    await space.patch("hpa", "keda-hpa-app", { spec: { maxReplicas: 99 } });
    await until(
      "it is repaired",
      async () => (await space.get("hpa", "keda-hpa-app")).spec.maxReplicas === 10,
    );
    await space.remove("hpa", "keda-hpa-app");
    expect((await untilHpa(space)).spec).toEqual(built.spec);
    await space.patch("ScaledObject", "app", {
      spec: { advanced: { horizontalPodAutoscalerConfig: { name: "renamed" } } },
    });
    await untilHpa(space, "renamed");
    await space.untilGone("hpa", "keda-hpa-app");
  });

  test("that the API server refuses is named, and is not sent on every poll", async () => {
    const space = await open("refused");
    const behavior = { scaleDown: { selectPolicy: "Sometimes" } };
    await space.apply(
      deployment("app", 0),
      scaledObject("app", [postgresTrigger("select 1")], {
        advanced: { horizontalPodAutoscalerConfig: { behavior } },
      }),
    );
    await untilCondition(space, "Ready", { status: "False", message: /selectPolicy/ });
    const attempts = await until(
      "it has tried three times",
      async () => {
        const writes = await space.writes("horizontalpodautoscalers");
        return writes.length >= 3 && writes;
      },
      { interval: 1_000 },
    );
    // Polls are a second apart, and the first two waits are at least 1.5 s and 3 s.
    expect(attempts[2].time - attempts[0].time).toBeGreaterThan(4_000);
    expect(await space.replicas("app")).toBe(0);
  });

  test("of someone else is left alone until the transfer annotation says otherwise", async () => {
    const space = await open("foreign");
    await space.set(2);
    const [, foreign] = await space.apply(
      deployment("app"),
      hpa("app", "other", "1"),
      scaledObject("app", [space.trigger()]),
    );
    await untilCondition(space, "Ready", {
      status: "False",
      message: /HPA app already scales this workload/,
    });
    await space.patch("ScaledObject", "app", {
      spec: { advanced: { horizontalPodAutoscalerConfig: { name: "app" } } },
    });
    await untilCondition(space, "Ready", {
      status: "False",
      message: /already exists.*transfer-hpa-ownership/,
    });
    expect(await space.writes("horizontalpodautoscalers")).toEqual([]);

    await space.annotate("ScaledObject", "app", { "scaledobject.keda.sh/transfer-hpa-ownership": "true" });
    await space.untilReplicas("app", 2);
    expect((await space.get("hpa", "app")).metadata.uid).toBe(foreign.metadata.uid);
  });
});

describe.concurrent("pause", () => {
  test("paused-replicas sets the count, paused leaves it, and a bad count touches nothing", async () => {
    const space = await open("pause");
    await space.set(2);
    await space.apply(deployment("app"), scaledObject("app", [space.trigger()]));
    await space.untilReplicas("app", 2);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused-replicas`]: "three" });
    await untilCondition(space, "Ready", {
      status: "False",
      message: /paused-replicas must be a whole number/,
    });
    expect(await space.get("hpa", "keda-hpa-app")).toBeDefined();

    await space.annotate("ScaledObject", "app", {
      [`${PAUSE}paused-replicas`]: "5",
      [`${PAUSE}paused`]: "false",
    });
    await space.untilReplicas("app", 5);
    expect(await space.get("hpa", "keda-hpa-app")).toBeUndefined();
    await space.annotate("ScaledObject", "app", {
      [`${PAUSE}paused-replicas`]: null,
      [`${PAUSE}paused`]: "true",
    });
    await untilCondition(space, "Paused", { message: /paused$/ });
    expect(await space.replicas("app")).toBe(5);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused`]: null });
    await space.untilReplicas("app", 2);
  });

  test("its end raises the workload to its minimum while the backend is down", async () => {
    const space = await open("resume");
    await space.fail();
    const atZero = { [`${PAUSE}paused-replicas`]: "0" };
    await space.apply(
      deployment("app", 3),
      scaledObject("app", [space.trigger()], { minReplicaCount: 2 }, atZero),
    );
    await space.untilReplicas("app", 0);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused-replicas`]: null });
    await space.untilReplicas("app", 2);
  });

  test("paused-scale-out blocks a forced wake, and paused-scale-in blocks sleep", async () => {
    const space = await open("half");
    await space.set(0);
    await space.apply(
      deployment("app", 0),
      scaledObject(
        "app",
        [space.trigger()],
        {},
        { [`${PAUSE}force-activation`]: "true", [`${PAUSE}paused-scale-out`]: "true" },
      ),
    );
    await untilCondition(space, "Active", { status: "True" });
    await afterMorePolls();
    expect(await space.replicas("app")).toBe(0);
    expect((await untilHpa(space)).spec.behavior.scaleUp.selectPolicy).toBe("Disabled");

    await space.annotate("ScaledObject", "app", {
      [`${PAUSE}paused-scale-out`]: null,
      [`${PAUSE}paused-scale-in`]: "true",
    });
    await space.untilReplicas("app", 1);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}force-activation`]: null });
    await untilCondition(space, "Active", { reason: "ScalerNotActive" });
    expect(await space.replicas("app")).toBe(1);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused-scale-in`]: null });
    await space.untilReplicas("app", 0);
    expect((await untilHpa(space)).spec.behavior).toBeUndefined();
  });
});

describe.concurrent("validation", () => {
  const trigger = postgresTrigger("select 1");

  test.for([
    ["minReplicaCount must not exceed", scaledObject("app", [trigger], { minReplicaCount: 11 })],
    [
      "idleReplicaCount must be less",
      scaledObject("app", [trigger], { minReplicaCount: 2, idleReplicaCount: 2 }),
    ],
    [
      "trigger names must differ",
      scaledObject("app", [
        { ...trigger, name: "a" },
        { ...trigger, name: "a" },
      ]),
    ],
    ["useCachedMetrics does not apply", scaledObject("app", [trigger, { ...cpu, useCachedMetrics: true }])],
    ["minReplicaCount must be at least 1", scaledObject("app", [cpu])],
    [
      "fallback needs a trigger",
      scaledObject("app", [cpu], { minReplicaCount: 1, fallback: { failureThreshold: 1, replicas: 1 } }),
    ],
    [
      "needs advanced.scalingModifiers",
      scaledObject("app", [trigger], {
        fallback: { failureThreshold: 1, replicas: 1, behavior: "scalingModifiers" },
      }),
    ],
    ["at least 1 items", scaledObject("app", [])],
    ["limit of 63 characters", scaledObject(`${"a".repeat(53)}-bbbbbb`, [trigger])],
    [
      "externalID needs roleArn",
      { ...credentials("a", {})[1], spec: { podIdentity: { provider: "aws", externalID: "x" } } },
    ],
  ])("the CRD refuses: %s", async ([message, object]) => {
    await expect(cluster.apply(object)).rejects.toThrow(message);
  });

  test.for([
    [/"promethues" is not supported; did you mean "prometheus"/, [{ type: "promethues", metadata: {} }]],
    [/targetQueryValue must be at least 0.001/, [postgresTrigger("select 1", "0.0001")]],
    [/needs resources.requests.cpu on the container main/, [trigger, cpu]],
  ])("Ready=False says %s, and nothing is scaled", async ([message, triggers]) => {
    const space = await open("invalid");
    await space.apply(deployment("app", 0), scaledObject("app", triggers));
    await untilCondition(space, "Ready", { status: "False", reason: "ScaledObjectCheckFailed", message });
    expect([await space.list("hpa"), await space.replicas("app")]).toEqual([[], 0]);
  });

  test("an unsupported trigger fails alone: the others wake and scale up, and nothing scales down", async () => {
    const space = await open("mixed");
    await space.set(3);
    const fallback = { failureThreshold: 0, replicas: 1 };
    await space.apply(
      deployment("app", 0),
      scaledObject("app", [space.trigger(), { type: "carrier-pigeon" }], { fallback }),
    );
    await space.untilReplicas("app", 3);
    await space.set(0);
    await untilCondition(space, "HPAActive", {
      status: "False",
      message: /"carrier-pigeon" is not supported/,
    });
    await untilCondition(space, "Ready", { status: "False" });
    expect(await space.replicas("app")).toBe(3);
  });

  test("an object that is wrong can still be paused", async () => {
    const space = await open("brake");
    const advanced = { scalingModifiers: { formula: "a +", target: "1" } };
    await space.apply(
      deployment("app", 4),
      scaledObject("app", [{ ...trigger, name: "a" }], { advanced }, { [`${PAUSE}paused-replicas`]: "2" }),
    );
    await space.untilReplicas("app", 2);
    await untilCondition(space, "Ready", { status: "False", message: /formula/ });
  });

  test("a sidecar and an HPA that came later stop neither a pause nor its end", async () => {
    const space = await open("incumbent");
    await space.apply(
      deployment("app", 1, { resources: { requests: { cpu: "100m" } } }),
      scaledObject("app", [trigger, cpu]),
    );
    await untilHpa(space);
    await untilCondition(space, "Ready", { status: "True" });
    const sidecar = { name: "sidecar", image: "proxy:1" };
    await space.patch("Deployment", "app", [
      { op: "add", path: "/spec/template/spec/containers/-", value: sidecar },
    ]);
    await space.apply(hpa("app", "other", "1"));
    await afterMorePolls();

    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused-replicas`]: "0" });
    await space.untilReplicas("app", 0);
    await space.annotate("ScaledObject", "app", { [`${PAUSE}paused-replicas`]: null });
    await space.untilReplicas("app", 1);
    await untilHpa(space);
  });

  test("a missing target and a second ScaledObject on one target are named, and clear by themselves", async () => {
    const space = await open("rival");
    await space.apply(scaledObject("app", [trigger]));
    await untilCondition(space, "Ready", { status: "False", message: /Deployment \S+\/app does not exist/ });
    await space.apply(
      deployment("app"),
      scaledObject("second", [trigger], { scaleTargetRef: { name: "app" } }),
    );
    await untilCondition(space, "Ready", { status: "True" });
    await space.untilCondition("ScaledObject", "second", "Ready", {
      status: "False",
      message: /ScaledObject app already scales/,
    });
    expect(conditionOf(await space.get("ScaledObject", "app"), "Ready").status).toBe("True");
  });
});

describe.concurrent("deletion", () => {
  async function restoring(prefix) {
    const space = await open(prefix);
    await space.apply(
      deployment("app", 2),
      scaledObject("app", [postgresTrigger("select 4")], {
        advanced: { restoreToOriginalReplicaCount: true },
      }),
    );
    await space.untilReplicas("app", 4);
    return space;
  }

  test("restores the original count when asked", async () => {
    const space = await restoring("restore");
    await space.remove("ScaledObject", "app");
    await space.untilGone("ScaledObject", "app");
    expect([await space.replicas("app"), await space.list("hpa")]).toEqual([2, []]);
  });

  test("finishes for a namespace whose Deployment and Secret go first", async () => {
    const space = await restoring("doomed");
    await Promise.all([space.remove("Deployment", "app"), space.remove("Secret", "db")]);
    await cluster.remove("Namespace", undefined, space.namespace);
    await until(
      "the namespace is gone",
      async () => !(await cluster.get("Namespace", undefined, space.namespace)),
    );
  });
});

test("shards with a Lease each control only their namespaces, beside a replica that only serves", async () => {
  await plimsoll.stop();
  const [one, two, unowned] = await Promise.all(["one", "two", "unowned"].map(open));
  const front = await cluster.startPlimsoll({ args: ["--no-controllers"] });
  for (const { namespace } of [one, two]) {
    await cluster.startPlimsoll({ args: [`--watch-namespace=${namespace}`], ready: false });
    // The Service does not select a shard's pods.
    cluster.replicas.pop();
  }
  for (const space of [unowned, one, two])
    await space.apply(deployment("app", 0), scaledObject("app", [postgresTrigger("select 2")]));
  await Promise.all([one.untilReplicas("app", 2), two.untilReplicas("app", 2)]);

  const held = (await cluster.list("Lease", "plimsoll")).filter(({ spec }) => spec.holderIdentity);
  expect(held.map(({ metadata }) => metadata.name)).toEqual(
    [1, 2].map(() => expect.stringMatching(/^plimsoll-\w{8}$/)),
  );
  expect(await unowned.writes()).toEqual([]);
  expect(await front.sample("plimsoll_controller_writes_total")).toBeUndefined();
});
