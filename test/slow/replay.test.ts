// Replay's model of the HPA beside the real controller, on the same series, compared after every sync.
// The test stands in for the metrics API, so that it knows each sync and chooses its time and its value.
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { HpaModel } from "../../src/diagnosis/replay/hpa-model.js";
import { createAuthority, serverCertificate } from "../lab/certificates.js";
import { API_SERVICE, conditionOf, LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { apiService, deployment } from "../lab/objects.js";
import { startProcess } from "../lab/processes.js";
import { program } from "../lab/programs.js";
import { recordingServer } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

// Syncs are answered on even seconds and every window is odd, so a delay of under a second moves none across an edge.
const SLOT_MS = 2_000;
const DOWNSCALE_SECONDS = 5;
const policy = (type, value, periodSeconds) => ({ type, value, periodSeconds });
const unlimited = { stabilizationWindowSeconds: 0, policies: [policy("Pods", 100, 1)] };
const limited = (selectPolicy) => ({
  stabilizationWindowSeconds: 0,
  selectPolicy,
  policies: [policy("Pods", 3, 3), policy("Percent", 40, 5)],
});

// One for each of the controller's five workers. The target is 10, and `null` is a failed read.
const CASES = {
  defaults: { start: 1, values: [10, 200, 200, 200, 200, 215, 40, 40, 40, null, 30, 900, 10, 10] },
  tolerance: {
    start: 10,
    behavior: { scaleUp: unlimited, scaleDown: unlimited },
    values: [100, 109, 110, 111, 109, 107, 99, 98, 0, 11, 12, 900, 280, 260],
  },
  stabilization: {
    start: 5,
    behavior: { scaleUp: { stabilizationWindowSeconds: 3 }, scaleDown: { stabilizationWindowSeconds: 7 } },
    values: [50, 90, 50, 70, 300, 300, 300, 20, 80, 20, 20, 20, 20, 20],
  },
  most: {
    start: 4,
    behavior: { scaleUp: limited("Max"), scaleDown: limited("Max") },
    values: [40, 300, 300, 300, 300, 300, 300, 300, 10, 10, 10, 10, 10, 10],
  },
  least: {
    start: 4,
    behavior: { scaleUp: limited("Min"), scaleDown: limited("Min") },
    values: [40, 300, 300, 300, 300, 300, 300, 300, 10, 10, 10, 10, 10, 10],
  },
};

const specOf = (name) => ({
  scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
  minReplicas: 1,
  maxReplicas: 30,
  behavior: CASES[name].behavior,
  metrics: [
    {
      type: "External",
      external: { metric: { name }, target: { type: "AverageValue", averageValue: "10" } },
    },
  ],
});

const json = (body) => ({ headers: { "content-type": "application/json" }, body });
const GROUP_VERSION = "external.metrics.k8s.io/v1beta1";

test("the model and the real HPA controller choose the same counts", async () => {
  const cluster = await startCluster({ install: false, controllers: [] });
  const namespace = await cluster.createNamespace("replay");
  const syncs = Object.fromEntries(Object.keys(CASES).map((name) => [name, []]));
  const finished = new Set();

  async function answer(name) {
    const { spec, status } = await cluster.get("Deployment", namespace, name);
    const seen = syncs[name];
    if (seen.length > 0) seen.at(-1).count ??= spec.replicas;
    // In place of the Deployment controller. The sync that saw the old status fails, and so decides nothing.
    if (status.replicas !== spec.replicas) {
      await cluster.patch("Deployment", namespace, name, { status: { replicas: spec.replicas } }, "status");
      return { status: 500 };
    }
    const value = CASES[name].values[seen.length];
    if (value === undefined) finished.add(name);
    else {
      const first = seen[0]?.at ?? performance.now();
      const slots = seen.length === 0 ? 0 : Math.floor((performance.now() - first + 50) / SLOT_MS) + 1;
      const at = first + slots * SLOT_MS;
      seen.push({ at, value });
      await delay(at - performance.now());
    }
    if (typeof value !== "number") return { status: 500 };
    const items = [{ metricName: name, timestamp: new Date().toISOString(), value: String(value) }];
    return json({ apiVersion: GROUP_VERSION, kind: "ExternalMetricValueList", items });
  }

  const { cert, key } = await serverCertificate(await createAuthority("metrics"));
  const api = await recordingServer(
    ({ url }) => {
      const name = /\/namespaces\/[^/]+\/(\w+)$/.exec(url.pathname)?.[1];
      if (name) return answer(name).catch(() => ({ status: 500 }));
      return url.pathname === `/apis/${GROUP_VERSION}`
        ? json({ apiVersion: "v1", kind: "APIResourceList", groupVersion: GROUP_VERSION, resources: [] })
        : { status: 404 };
    },
    { cert, key },
  );
  const service = { namespace, name: "metrics", port: Number(new URL(api.url).port) };
  await cluster.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace, name: "metrics" },
    spec: LOOPBACK_SERVICE,
  });
  await cluster.apply(apiService(service, { insecureSkipTLSVerify: true }));
  await until(
    "the APIService is Available",
    async () =>
      conditionOf(await cluster.get("APIService", undefined, API_SERVICE), "Available")?.status === "True",
  );
  for (const [name, { start }] of Object.entries(CASES)) {
    const hpa = {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name },
      spec: specOf(name),
    };
    await cluster.apply([deployment(name, start), hpa], { namespace });
    await cluster.patch("Deployment", namespace, name, { status: { replicas: start } }, "status");
  }
  const controller = startProcess(program("kube-controller-manager"), [
    `--kubeconfig=${cluster.kubeconfig}`,
    "--controllers=horizontalpodautoscaling",
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=200",
    "--horizontal-pod-autoscaler-sync-period=200ms",
    `--horizontal-pod-autoscaler-downscale-stabilization=${DOWNSCALE_SECONDS}s`,
  ]);
  await until("every series has been served", () => finished.size === Object.keys(CASES).length, {
    timeout: 150_000,
  });
  await Promise.all([controller.stop("SIGKILL"), cluster.stop()]);

  for (const [name, { start }] of Object.entries(CASES)) {
    const model = new HpaModel(DOWNSCALE_SECONDS);
    let count = start;
    const modelled = syncs[name].map(
      ({ at, value }) => (count = model.sync(specOf(name), count, () => value ?? undefined, at)),
    );
    const real = syncs[name].map((sync) => sync.count);
    expect.soft(modelled, name).toEqual(real);
    expect.soft(new Set(real).size, `${name} scales several times`).toBeGreaterThanOrEqual(3);
  }
});
