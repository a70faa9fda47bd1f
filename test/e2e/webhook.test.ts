// The validating webhook, called by the real kube-apiserver.
import { beforeAll, describe, expect, test } from "vitest";
import { hpaProblems } from "../../src/rules/hpa.js";
import { shippedManifests, startCluster, WEBHOOK } from "../lab/cluster.js";
import { GENERATED_HPAS, WRITTEN_HPAS } from "../lab/hpa-cases.js";
import { openNamespace } from "../lab/namespace.js";
import {
  clusterScalingSchedule,
  credentials,
  deployment,
  externalMetric,
  hpa,
  jobTemplate,
  scaledJob,
  scaledObject,
  scalingSchedule,
} from "../lab/objects.js";
import { checked, inNamespace } from "../unit/cli/fixtures.js";
import { until } from "../lab/wait.js";

const LEFT = "left-to-keda";
let cluster, replicas;

// Nothing listens on this port, and the webhook reads no backend.
const prometheus = (metadata = {}) => ({
  type: "prometheus",
  metadata: {
    serverAddress: "http://127.0.0.1:1",
    query: "up",
    threshold: "5",
    ignoreNullValues: "false",
    ...metadata,
  },
});
const unknown = { type: "promethus", metadata: {} };
const authentication = (spec, kind = "TriggerAuthentication") => ({
  ...credentials("auth", {})[1],
  kind,
  spec,
});
const clientConfig = async () => (await cluster.get(WEBHOOK, undefined, "plimsoll")).webhooks[0].clientConfig;

/** Server-side apply, with the warnings that kubectl would print. */
async function submit(namespace, object, query = "") {
  const scope = object.kind.startsWith("Cluster") ? "" : `/namespaces/${namespace}`;
  const path = `/apis/${object.apiVersion}${scope}/${object.kind.toLowerCase()}s/${object.metadata.name}`;
  const { status, headers, body } = await cluster.request(
    "PATCH",
    `${path}?fieldManager=lab${query}`,
    object,
    {
      contentType: "application/apply-patch+yaml",
    },
  );
  return { accepted: status < 300, message: body.message, warnings: headers.warning ?? "" };
}

const untilRefusing = () =>
  until("the webhook refuses", async () => {
    const { accepted } = await submit("default", scaledObject("probe", [unknown]), "&dryRun=All");
    return !accepted;
  });

beforeAll(async () => {
  cluster = await startCluster({ controllers: [], webhook: true });
  await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: LEFT } });
  // Nothing answers yet, so this also shows that the webhook fails open.
  await cluster.apply([deployment("old"), scaledObject("old", [unknown])]);
  replicas = await Promise.all([1, 2].map(() => cluster.startPlimsoll({ args: ["--leave-to-keda", LEFT] })));
  for (const replica of replicas)
    await until(
      "each replica refuses",
      async () => (await ask(replica, scaledObject("probe", [unknown]))).body.response?.allowed === false,
    );
  await untilRefusing();
});

/** Straight to one replica, as kube-apiserver would. */
async function ask(replica, object, path) {
  const body = {
    request: { uid: "1", object: { ...object, metadata: { ...object.metadata, namespace: "default" } } },
  };
  const headers = { "content-type": "application/json" };
  return replica.request(path ?? (await clientConfig()).service.path ?? "/", {
    method: "POST",
    headers,
    body,
  });
}

test.for([
  ["ScalingSchedule", scalingSchedule],
  ["ClusterScalingSchedule", clusterScalingSchedule],
])("an invalid %s is refused, also in a namespace that is left to KEDA", async ([, make]) => {
  const day = { name: "day", start: "0 8 * * *", end: "0 18 * * *", minReplicas: 1 };
  const submitIn = (timezone) => submit(LEFT, make("hours", [{ ...day, timezone }]), "&dryRun=All");
  expect(await submitIn("Europe/Olso")).toMatchObject({
    accepted: false,
    message: expect.stringContaining("must be an IANA zone"),
  });
  expect(await submitIn("Europe/Oslo")).toMatchObject({ accepted: true, warnings: "" });
});

describe.concurrent("on apply", () => {
  const formula = { advanced: { scalingModifiers: { formula: "a + b", target: "1" } } };
  const numberInEnv = { jobTargetRef: jobTemplate({ env: [{ name: "PORT", value: 8080 }] }) };

  test.for([
    ["an unknown type", scaledObject("app", [unknown]), /did you mean "prometheus".*--leave-to-keda/],
    ["a missing parameter", scaledObject("app", [prometheus({ query: undefined })]), /query is required/],
    ["a missing target", scaledObject("app", [prometheus({ threshold: "" })]), /threshold is required/],
    ["a bad formula", scaledObject("app", [{ ...prometheus(), name: "a" }], formula), /formula/],
    [
      "a ScaledJob's bad address",
      scaledJob("app", [prometheus({ serverAddress: "a:1" })]),
      /serverAddress must be/,
    ],
    ["a number in a Job's env", scaledJob("app", [prometheus()], numberInEnv), /env\[0\].value must be text/],
    ["an ExternalMetric's unknown type", externalMetric("app", unknown), /spec.type: .*not supported/],
    [
      "an ExternalMetric's long timeout",
      externalMetric("app", { ...prometheus(), timeout: "2h" }),
      /spec.timeout/,
    ],
    ["a Vault without an address", authentication({ hashiCorpVault: {} }), /hashiCorpVault/],
    [
      "the same, cluster-wide",
      authentication({ hashiCorpVault: {} }, "ClusterTriggerAuthentication"),
      /hashiCorpVault/,
    ],
  ])("it refuses %s", async ([, object, message], { expect }) => {
    expect(await submit("default", object)).toMatchObject({
      accepted: false,
      message: expect.stringMatching(message),
    });
  });

  test.for(GENERATED_HPAS)(
    "it agrees with Kubernetes on an HPA with %s",
    async ([, isValid, object, generated], { expect }) => {
      const verdicts = await Promise.all(
        [object, generated].map((each) => submit("default", each, "&dryRun=All")),
      );
      expect(verdicts).toMatchObject([{ accepted: isValid }, { accepted: isValid }]);
    },
  );

  test.for(WRITTEN_HPAS)(
    "check agrees with Kubernetes on an HPA with %s",
    async ([, isValid, object], { expect }) => {
      const { accepted } = await submit("default", object, "&dryRun=All");
      expect([accepted, hpaProblems(object).length === 0]).toEqual([isValid, isValid]);
    },
  );

  test("it refuses a second autoscaler on a workload, and takes it once the first is gone", async ({
    expect,
  }) => {
    const space = await openNamespace(cluster, "second");
    await space.apply(
      deployment("app"),
      deployment("web"),
      scaledObject("app", [prometheus()]),
      hpa("web", "m", "5"),
    );
    await space.untilCondition("ScaledObject", "app", "Ready", { status: "False" });
    const rival = scaledObject("another", [prometheus()], { scaleTargetRef: { name: "app" } });
    expect((await submit(space.namespace, rival)).message).toMatch(/ScaledObject app already scales/);
    const web = scaledObject("web", [prometheus()]);
    expect((await submit(space.namespace, web)).message).toMatch(/the HPA web already scales/);
    await space.remove("hpa", "web");
    expect(await submit(space.namespace, web)).toMatchObject({ accepted: true, warnings: "" });
  });

  const on = (name, target, hpaName, annotations) =>
    scaledObject(
      name,
      [prometheus()],
      { scaleTargetRef: { name: target }, advanced: { horizontalPodAutoscalerConfig: { name: hpaName } } },
      annotations,
    );
  const ownHpa = (name, annotations) => ({ ...hpa("x", "m", "5"), metadata: { name, annotations } });
  const transfer = { "scaledobject.keda.sh/transfer-hpa-ownership": "true" };

  test.for([
    ["two that choose one HPA name", on("a", "x", "depot"), on("b", "y", "depot"), /HPA depot/],
    ["one that chooses the other's default name", on("a", "x"), on("b", "y", "keda-hpa-a"), /HPA keda-hpa-a/],
    ["one whose default name the other chose", on("a", "x", "keda-hpa-b"), on("b", "y"), /HPA keda-hpa-b/],
    [
      "a transfer from another ScaledObject",
      on("a", "x", "depot"),
      on("b", "y", "depot", transfer),
      /HPA depot/,
    ],
    ["two on one workload", on("a", "x"), on("b", "x"), /ScaledObject a already scales/],
    ["an HPA on its workload", ownHpa("own"), on("b", "x"), /HPA own already scales/],
    ["an HPA of its name on another workload", ownHpa("own"), on("b", "y", "own"), /HPA own already exists/],
    ["an HPA that it takes over", ownHpa("own"), on("b", "x", "own", transfer), undefined],
    [
      "an HPA that waives its claim",
      ownHpa("own", { "validations.keda.sh/hpa-ownership": "false" }),
      on("b", "x"),
      undefined,
    ],
    ["two that share nothing", on("a", "x"), on("b", "y"), undefined],
  ])("it agrees with check on %s", async ([, first, second, conflict], { expect }) => {
    const space = await openNamespace(cluster, "both");
    const workloads = [deployment("x"), deployment("y")];
    await space.apply(workloads, first);
    if (first.kind === "ScaledObject")
      await space.untilCondition("ScaledObject", "a", "Ready", { status: "False" });
    const { accepted, message } = await submit(space.namespace, second);
    const { lines } = await checked(inNamespace("shop", workloads, first, second));
    const expected = conflict ? [expect.stringMatching(conflict)] : [];
    expect(accepted ? [] : [message]).toEqual(expected);
    expect(lines.filter((line) => /error conflict/.test(line))).toEqual(expected);
  });

  test("it warns about a misspelt key and about what may arrive later", async ({ expect }) => {
    const { namespace } = await openNamespace(cluster, "later");
    const trigger = { ...prometheus({ activationTreshold: "1" }), authenticationRef: { name: "auth" } };
    const { accepted, warnings } = await submit(namespace, scaledObject("app", [trigger]));
    expect(accepted).toBe(true);
    for (const text of [
      /Deployment \S+app does not exist/,
      /TriggerAuthentication \S+auth does not exist/,
      /activationTreshold/,
    ])
      expect(warnings).toMatch(text);
  });

  test("its answer is the same whether a Secret is right, wrong or missing", async ({ expect }) => {
    const space = await openNamespace(cluster, "secrets");
    const [secret, auth] = credentials("db", { connection: "hunter2 'unclosed" });
    const [sound] = credentials("db", { connection: "postgres://127.0.0.1:1/shop" });
    const metric = externalMetric("m", {
      type: "postgresql",
      metadata: { query: "select 1" },
      authenticationRef: { name: "db" },
    });
    const answer = () => submit(space.namespace, metric, "&dryRun=All");
    expect(await submit(space.namespace, auth)).toMatchObject({ accepted: true, warnings: "" });
    await until("the TriggerAuthentication is seen", async () => (await answer()).warnings === "");
    for (const version of [secret, sound]) {
      await space.apply(version);
      expect(await answer()).toMatchObject({ accepted: true, warnings: "" });
    }
  });

  test("an empty authenticationRef name passes the CRD too", async ({ expect }) => {
    const metric = externalMetric("empty", { ...prometheus(), authenticationRef: { name: "" }, maxAge: "" });
    expect(await submit("default", metric)).toMatchObject({ accepted: true, warnings: "" });
  });

  test("a broken object can be paused and deleted, but its spec cannot be changed and stay broken", async ({
    expect,
  }) => {
    const patch = (change) => cluster.patch("ScaledObject", "default", "old", change);
    await patch({ metadata: { annotations: { "autoscaling.keda.sh/paused": "true" } } });
    await expect(patch({ spec: { maxReplicaCount: 3 } })).rejects.toThrow("not supported");
    await cluster.remove("ScaledObject", "default", "old");
  });

  test("a namespace left to KEDA keeps KEDA's types, and its ExternalMetrics are still reviewed", async ({
    expect,
  }) => {
    expect(await submit(LEFT, scaledObject("app", [unknown]))).toMatchObject({
      accepted: true,
      warnings: "",
    });
    expect((await submit(LEFT, externalMetric("m", unknown))).accepted).toBe(false);
  });
});

test("a caller without the configuration's path gets no review", async () => {
  const { status, body } = await ask(
    replicas[0],
    scaledObject("app", [unknown]),
    `/validate/${"0".repeat(32)}`,
  );
  expect([status, body.response]).toEqual([403, undefined]);
});

test("a second apply of the manifest and a restart leave the path and the caBundle alone", async () => {
  const before = await clientConfig();
  const writes = () =>
    cluster.writes().filter(({ resource }) => resource === "validatingwebhookconfigurations");
  const written = writes().length;
  const shipped = (await shippedManifests()).find(({ kind }) => kind === WEBHOOK);
  shipped.webhooks[0].clientConfig.service.port = cluster.service.port;
  await cluster.apply(shipped);
  await replicas[0].restart();
  await until(
    "it reviews again",
    async () => (await ask(replicas[0], externalMetric("m", unknown))).status === 200,
  );
  expect(await clientConfig()).toEqual(before);
  expect(writes()).toHaveLength(written);
});

test("the caBundle follows a new CA, and a removed path is replaced", async () => {
  const before = await clientConfig();
  await cluster.patch(WEBHOOK, undefined, "plimsoll", [
    { op: "remove", path: "/webhooks/0/clientConfig/service/path" },
  ]);
  await cluster.remove("Secret", "plimsoll", "plimsoll-ca");
  await until("both are filled in", async () => {
    const [{ caBundle, service }, secret] = [
      await clientConfig(),
      await cluster.get("Secret", "plimsoll", "plimsoll-ca"),
    ];
    return secret && service.path && atob(caBundle).includes(atob(secret.data["tls.crt"]));
  });
  const after = await clientConfig();
  expect(after.service.path).not.toBe(before.service.path);
  expect(atob(after.caBundle)).toContain(atob(before.caBundle));
  await untilRefusing();
});
