import { describe, expect, test } from "vitest";
import { admit, mayTake } from "../../../src/rules/admission.js";
import { decideCount } from "../../../src/plans/count.js";
import { limitsOf } from "../../../src/plans/scaled-object/limits.js";
import { desiredHpa } from "../../../src/plans/scaled-object/desired-hpa.js";
import { hasDrifted } from "../../../src/plans/scaled-object/hpa-drift.js";
import { scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { AWS_KEYS, credentials, deployment, prometheusTrigger, scaledObject } from "../../lab/objects.js";
import { servedFrom } from "../catalog/served-from.js";

const web = prometheusTrigger({ url: "http://127.0.0.1:1" }, "up", "2000");
const owner = { kind: "ScaledObject", name: "app", uid: "u1", controller: true };

async function build(object, { others = [], existing, paused } = {}) {
  const definition = await servedFrom([object, ...others]).catalog.find(
    scaledObjectKind,
    "default",
    object.metadata.name,
  );
  return desiredHpa({
    object: { ...object, metadata: { ...object.metadata, uid: owner.uid } },
    definition,
    target: { kind: { kind: "Deployment" }, name: "app" },
    outcomes: [],
    range: {
      ...decideCount(
        1,
        { activity: "active", replicas: 1 },
        limitsOf({ object, spec: definition.spec, current: 1 }),
      ).hpa,
      ...paused,
    },
    existing,
  });
}

const namesIn = ({ spec }) => spec.metrics.map(({ type, external }) => external?.metric.name ?? type);

describe("the generated HPA", () => {
  const fromEnv = {
    type: "aws-sqs-queue",
    metadata: { queueURLFromEnv: "APP_Q", awsRegion: "eu-west-1" },
    authenticationRef: { name: "aws" },
  };

  test("keeps the case of a name, replaces its dots, and counts every trigger", async () => {
    const memory = {
      type: "memory",
      metricType: "AverageValue",
      metadata: { value: "1Gi", containerName: "main" },
    };
    const others = [
      ...credentials("aws", AWS_KEYS),
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "env" },
        data: { Q: "https://sqs.eu-west-1.amazonaws.com/1/OrderEvents.fifo" },
      },
      deployment("app", 1, { envFrom: [{ prefix: "APP_", configMapRef: { name: "env" } }] }),
    ];
    expect(namesIn(await build(scaledObject("app", [memory, fromEnv]), { others }))).toEqual([
      "ContainerResource",
      "s1-aws-sqs-OrderEvents-fifo",
    ]);
  });

  test("holds a place for a trigger whose name is unknown, or keeps the one it had", async () => {
    const object = scaledObject("app", [web, fromEnv]);
    expect(namesIn(await build(object))).toEqual(["s0-prometheus", "s1-unresolved"]);
    const existing = {
      spec: { metrics: [{ type: "External", external: { metric: { name: "s1-aws-sqs-orders" } } }] },
    };
    expect(namesIn(await build(object, { existing }))).toEqual(["s0-prometheus", "s1-aws-sqs-orders"]);
  });

  test("never takes the target of a trigger that is invalid", async () => {
    const tiny = { ...web, metadata: { ...web.metadata, threshold: "0.0001" } };
    expect(namesIn(await build(scaledObject("app", [web, tiny, { type: "kafka" }])))).toEqual([
      "s0-prometheus",
      "s1-unresolved",
      "s2-unresolved",
    ]);
  });

  test("under a formula has one external metric, and keeps container metrics", async () => {
    const cpu = { type: "cpu", metricType: "Utilization", metadata: { value: "50", containerName: "main" } };
    const advanced = { scalingModifiers: { formula: "a * 2", target: "0.5", metricType: "Value" } };
    const hpa = await build(scaledObject("app", [{ ...web, name: "a" }, cpu], { advanced }));
    expect(namesIn(hpa)).toEqual(["ContainerResource", "composite-metric"]);
    expect(hpa.spec.metrics[1].external.target).toEqual({ type: "Value", value: "500m" });
  });

  test("has a valid label when the cut name would end in a dash, and leaves out excluded labels", async () => {
    const object = scaledObject(
      `${"a".repeat(53)}-bbbbbb`,
      [web],
      {},
      { "scaledobject.keda.sh/hpa-excluded-labels": "x, y" },
    );
    object.metadata.labels = { x: "1", y: "2", z: "3" };
    const { labels } = (await build(object)).metadata;
    expect(labels["app.kubernetes.io/name"]).toBe(`keda-hpa-${"a".repeat(53)}`);
    expect([labels.x, labels.y, labels.z]).toEqual([undefined, undefined, "3"]);
  });
});

describe("drift", () => {
  const policies = [{ type: "Percent", value: 100, periodSeconds: 15 }];
  const defaults = {
    scaleUp: {
      stabilizationWindowSeconds: 0,
      selectPolicy: "Max",
      policies: [{ type: "Pods", value: 4, periodSeconds: 15 }, ...policies],
    },
    scaleDown: { stabilizationWindowSeconds: 60, selectPolicy: "Max", policies },
  };

  test.for([
    ["is not the API server's defaults", (hpa) => (hpa.spec.behavior = defaults), false],
    [
      "is not another spelling of a quantity",
      (hpa) => (hpa.spec.metrics[0].external.target.averageValue = "2k"),
      false,
    ],
    ["is not another order of metrics", (hpa) => hpa.spec.metrics.reverse(), false],
    [
      "is not another version label",
      (hpa) => (hpa.metadata.labels["app.kubernetes.io/version"] = "2.20.2"),
      false,
    ],
    ["is not someone else's label", (hpa) => (hpa.metadata.labels.extra = "1"), false],
    ["is another target", (hpa) => (hpa.spec.metrics[0].external.target.averageValue = "2"), true],
    [
      "is a direction left disabled",
      (hpa) => (hpa.spec.behavior.scaleUp = { selectPolicy: "Disabled" }),
      true,
    ],
    ["is a lost label", (hpa) => delete hpa.metadata.labels["scaledobject.keda.sh/name"], true],
    ["is a lost owner", (hpa) => (hpa.metadata.ownerReferences = []), true],
  ])("%s", async ([, change, expected]) => {
    const advanced = {
      horizontalPodAutoscalerConfig: { behavior: { scaleDown: { stabilizationWindowSeconds: 60 } } },
    };
    const desired = await build(scaledObject("app", [web, web], { advanced }));
    const actual = structuredClone(desired);
    change(actual);
    expect(hasDrifted(actual, desired)).toBe(expected);
  });
});

describe("admission", () => {
  const object = (annotations) => ({
    metadata: { name: "app", uid: "u1", creationTimestamp: "2026-01-02T00:00:00Z", annotations },
  });
  const transfer = { "scaledobject.keda.sh/transfer-hpa-ownership": "true" };
  const kedaLabels = { "scaledobject.keda.sh/name": "app", "app.kubernetes.io/managed-by": "Helm" };

  test.for([
    ["takes its own HPA", { ownerReferences: [owner] }, undefined, true],
    [
      "takes its own after a restore changed the UIDs",
      { ownerReferences: [{ ...owner, uid: "old" }] },
      undefined,
      true,
    ],
    ["takes one that it left as an orphan", { labels: kedaLabels }, undefined, true],
    ["leaves a stranger's", {}, undefined, false],
    ["takes a stranger's when told to", {}, transfer, true],
    [
      "never takes another ScaledObject's",
      { ownerReferences: [{ ...owner, name: "other" }] },
      transfer,
      false,
    ],
  ])("%s", ([, metadata, annotations, expected]) =>
    expect(mayTake({ metadata }, object(annotations))).toBe(expected),
  );

  const spec = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "app" }, triggers: [] };
  async function conflict(subject, { hpaName, hpas = [], rivals = [], triggers = [], requests }) {
    const advanced = { horizontalPodAutoscalerConfig: { name: hpaName } };
    const onTarget = (others) => others.map((other) => ({ spec: subject.spec, ...other }));
    const others = {
      hpas: onTarget(hpas),
      scaledObjects: onTarget(rivals),
      limitRanges: async () => requests.limitRanges,
    };
    return (
      await admit(subject, { ...spec, advanced, triggers }, others, async () => ({
        spec: { template: { spec: requests.pod } },
      }))
    )[0]?.message;
  }
  const rival = (creationTimestamp, more) => ({
    rivals: [{ metadata: { name: "rival", creationTimestamp, ...more } }],
  });
  test.for([
    ["yields to an older ScaledObject", rival("2026-01-01T00:00:00Z"), true],
    ["does not yield to a younger one", rival("2026-01-03T00:00:00Z"), false],
    [
      "does not yield to one that is being deleted",
      rival("2026-01-01T00:00:00Z", { deletionTimestamp: "now" }),
      false,
    ],
    ["yields to another HPA", { hpas: [{ metadata: { name: "own" } }] }, true],
    [
      "ignores an HPA that opts out",
      { hpas: [{ metadata: { annotations: { "validations.keda.sh/hpa-ownership": "false" } } }] },
      false,
    ],
    ["refuses a long HPA name", { hpaName: "x".repeat(64) }, true],
  ])("%s", async ([, change, refused]) =>
    expect((await conflict(object(), change)) !== undefined).toBe(refused),
  );

  test("one that is admitted for its workload yields to no HPA and no older rival, until its target changes", async () => {
    const on = (name, { metadata }, admittedFor) => ({
      metadata: { ...metadata, namespace: "shop" },
      spec: { scaleTargetRef: { name } },
      status: { admittedFor },
    });
    const [older] = rival("2026-01-01T00:00:00Z").rivals;
    const admitted = on("app", object(), "shop/apps/deployment/app");
    const hpas = [{ metadata: { name: "own" } }];

    expect(await conflict(admitted, { hpas, rivals: [on("app", older)] })).toBeUndefined();
    expect(await conflict(on("app", older), { rivals: [admitted] })).toMatch(/ScaledObject app already/);
    expect(await conflict(on("other", object(), "shop/apps/deployment/app"), { hpas })).toMatch(
      /HPA own already/,
    );
  });

  const limitRange = { spec: { limits: [{ type: "Container", default: { cpu: "1" } }] } };
  test.for([
    ["needs a request on every container", {}, [], "sidecar"],
    ["looks only at the named container", { containerName: "main" }, [], undefined],
    ["accepts a LimitRange's default", {}, [limitRange], undefined],
  ])("a cpu percentage %s", async ([, metadata, limitRanges, lacking]) => {
    const pod = { containers: [{ name: "main", resources: { limits: { cpu: "1" } } }, { name: "sidecar" }] };
    const triggers = [{ type: "cpu", metricType: "Utilization", metadata }];
    const message = await conflict(object(), { triggers, requests: { pod, limitRanges } });
    expect(message?.split(" ").at(-1)).toBe(lacking);
  });
});
