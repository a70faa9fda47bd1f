// Kubernetes' own HPA scales on prometheus-adapter's rules, from a real Prometheus through the real aggregator.
import { beforeAll, describe, expect, test } from "vitest";
import { startCluster } from "../lab/cluster.js";
import {
  installCustomMetrics,
  objectHpa,
  podsHpa,
  runFirstPod,
  untilCustomMetricsAvailable,
} from "../lab/custom-metrics.js";
import { projectRoot } from "../lab/bundle.js";
import { plimsoll } from "../lab/command.js";
import { openNamespace } from "../lab/namespace.js";
import { deployment, externalMetric, hpa, prometheusTrigger } from "../lab/objects.js";
import { startPrometheus } from "../lab/prometheus.js";
import { parseMetrics } from "../lab/replica.js";
import { recordingServer } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const CONFIG = `${projectRoot}/examples/prometheus-adapter/config.yaml`;
const CONNECTIONS = "http_open_connections";
const ROOT = "/apis/custom.metrics.k8s.io";

let cluster, prometheus;

beforeAll(async () => {
  [cluster, prometheus] = await Promise.all([startCluster(), startPrometheus()]);
  await installCustomMetrics(cluster);
  const lists = ["--metrics-relist-interval=1s", "--metrics-max-age=10m"];
  await cluster.startPlimsoll({
    args: ["--adapter-config", CONFIG, "--prometheus-url", prometheus.url, ...lists],
  });
  await untilCustomMetricsAvailable(cluster);
});

async function withPod(prefix, value) {
  const space = await openNamespace(cluster, prefix);
  await space.apply(deployment("app"));
  const pod = await runFirstPod(space, "app");
  await prometheus.set(CONNECTIONS, value, { namespace: space.namespace, pod });
  return {
    space,
    pod,
    path: `namespaces/${space.namespace}/pods/%2A/${CONNECTIONS}?labelSelector=app%3Dapp`,
  };
}

describe.concurrent("the HPA scales on", () => {
  test("a rule's Pods metric", async () => {
    const { space } = await withPod("pods", 30);
    await space.apply(podsHpa("app", CONNECTIONS, "10"));
    await space.untilReplicas("app", 3);
  });

  test.for([
    [{ apiVersion: "networking.k8s.io/v1", kind: "Ingress", name: "front" }, { ingress: "front" }],
    // Only the cluster's discovery knows this kind.
    [{ apiVersion: "plimsoll.dev/v1alpha1", kind: "ScalingHistory", name: "any" }, { scalinghistory: "any" }],
    [{ apiVersion: "v1", kind: "Namespace", name: "own" }, {}],
  ])("a rule's Object metric of %j", async ([object, labels]) => {
    const space = await openNamespace(cluster, "object");
    await prometheus.set(CONNECTIONS, 40, { namespace: space.namespace, ...labels });
    await space.apply(deployment("app"), objectHpa("app", object, CONNECTIONS, "10"));
    await space.untilReplicas("app", 4);
  });

  test("a rule's External metric", async () => {
    const space = await openNamespace(cluster, "external");
    await Promise.all([
      prometheus.set("queue_depth", 20, { namespace: space.namespace, queue: "mail" }),
      prometheus.set("queue_depth", 900, { namespace: space.namespace, queue: "video" }),
      prometheus.set("queue_depth", 900, { namespace: "other", queue: "mail" }),
    ]);
    await space.apply(deployment("app"), hpa("app", "queue_depth", "10", { queue: "mail" }));
    await space.untilReplicas("app", 2);
  });

  test("an ExternalMetric as a Pods metric, in place of the rule of its name", async () => {
    const { space } = await withPod("defined", 10);
    const query = `4 * ${CONNECTIONS}{namespace="${space.namespace}"}`;
    await space.apply(
      externalMetric("connections", { ...prometheusTrigger(prometheus, query), metricName: CONNECTIONS }),
    );
    await space.untilCondition("ExternalMetric", "connections", "Ready", { status: "True" });
    await space.apply(podsHpa("app", CONNECTIONS, "10"));
    await space.untilReplicas("app", 4);

    await space.apply(
      externalMetric("second", { ...prometheusTrigger(prometheus, "vector(1)"), metricName: CONNECTIONS }),
    );
    await space.untilCondition("ExternalMetric", "second", "Ready", {
      status: "False",
      message: /connections is served as/,
    });
  });
});

test("a Pods metric that is a lower bound scales out, and not in", async () => {
  const { space, pod } = await withPod("partial", 1);
  let value = "1";
  // A stand-in for a VictoriaMetrics cluster that has lost a storage node.
  const partial = await recordingServer(() => ({
    body: {
      status: "success",
      isPartial: true,
      data: { resultType: "vector", result: [{ metric: { pod }, value: [0, value] }] },
    },
  }));
  await space.apply(externalMetric("load", { ...prometheusTrigger(partial, "load"), maxAge: "1s" }));
  await space.patch("deployment", "app", { spec: { replicas: 3 } });
  await space.apply(podsHpa("app", "load", "10"));
  await space.untilCondition("hpa", "app", "ScalingActive", {
    status: "False",
    message: /a lower bound.*would make the HPA app scale in/,
  });
  value = "1000";
  await space.untilReplicas("app", 10);
});

test("both versions answer, and a query lists no pods", async () => {
  const { path, pod } = await withPod("versions", 7);
  const lists = async () =>
    parseMetrics((await cluster.kubectl("get", "--raw", "/metrics")).stdout)
      .filter(
        ({ name, labels }) =>
          name === "apiserver_request_total" && labels.verb === "LIST" && labels.resource === "pods",
      )
      .reduce((sum, { value }) => sum + value, 0);
  await until(
    "it is served",
    async () => (await cluster.request("GET", `${ROOT}/v1beta2/${path}`)).body.items?.length,
  );
  const before = await lists();
  expect(before).toBeGreaterThan(0);
  for (const version of ["v1beta1", "v1beta2"]) {
    const { body } = await cluster.request("GET", `${ROOT}/${version}/${path}`);
    expect(body.items).toMatchObject([{ describedObject: { kind: "Pod", name: pod }, value: "7" }]);
  }
  expect(await lists()).toBe(before);
});

test("a caller needs the right to the metric, also when it asks a replica itself", async () => {
  const { space, path } = await withPod("rights", 7);
  const rbac = (kind, rest) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind,
    metadata: { name: "reader" },
    ...rest,
  });
  await space.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "reader" } },
    rbac("Role", {
      rules: [{ apiGroups: ["custom.metrics.k8s.io"], resources: [`pods/${CONNECTIONS}`], verbs: ["get"] }],
    }),
    rbac("RoleBinding", {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "reader" }],
    }),
  );
  const token = await cluster.serviceAccountToken(space.namespace, "reader");
  const statusOf = async (asked, headers = { authorization: `Bearer ${token}` }) =>
    (await cluster.replicas[0].request(`${ROOT}/v1beta2/${asked}`, { headers })).status;
  await until("the reader is served", async () => (await statusOf(path)) === 200);
  expect(await statusOf(path, {})).toBe(403);
  expect(await statusOf(path.replace(CONNECTIONS, "other"))).toBe(403);
  expect(await statusOf(path.replace(space.namespace, "default"))).toBe(403);
  expect(await statusOf(`namespaces/${space.namespace}/metrics/${CONNECTIONS}`)).toBe(403);
});

test("status, explain and check agree on which Pods and Object metrics have a value", async () => {
  const { space } = await withPod("diagnosis", 7);
  const service = { apiVersion: "v1", kind: "Service", name: "gone" };
  await space.apply(
    podsHpa("app", CONNECTIONS, "10"),
    deployment("lost"),
    objectHpa("lost", service, "typo", "10"),
  );
  await space.untilCondition("hpa", "app", "ScalingActive", { status: "True" });
  await space.untilCondition("hpa", "lost", "ScalingActive", { status: "False" });
  const run = (...args) => plimsoll([...args, "-n", space.namespace, "--kubeconfig", cluster.kubeconfig]);

  expect((await run("explain", "hpa/app")).stdout).toContain(
    `${CONNECTIONS} of 1 pod: 7 / 10 per pod = 1 replica`,
  );
  expect(await run("explain", "hpa/lost")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("there is no metric typo for services"),
  });
  const check = await run("check", "--cluster");
  expect(check.code).toBe(1);
  expect(check.stdout).toContain(`${CONNECTIONS} is served, and has a value`);
  expect(check.stdout).toContain("typo has no value: there is no metric typo for services");
  const { items } = JSON.parse((await run("status", "-o", "json")).stdout);
  expect(items.find(({ name }) => name === "app").metrics).toMatchObject([
    { name: CONNECTIONS, value: 7, target: 10 },
  ]);
  expect(items.find(({ name }) => name === "lost")).toMatchObject({
    state: "Failing",
    cause: expect.stringContaining("no metric typo"),
  });
});

test("discovery names no metric, and kubectl reads it without a warning", async () => {
  await until("kubectl lists the group", async () => {
    const { stdout, stderr } = await cluster.kubectl(
      "api-resources",
      "--api-group=custom.metrics.k8s.io",
      "-o",
      "name",
    );
    expect([stdout, stderr]).toEqual(["plimsoll-placeholder.custom.metrics.k8s.io\n", ""]);
    return true;
  });
  expect((await cluster.request("GET", "/openapi/v2")).status).toBe(200);
});
