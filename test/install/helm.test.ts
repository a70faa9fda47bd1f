import { beforeAll, expect, test } from "vitest";
import { API_SERVICE, conditionOf, LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { constantMetric } from "../lab/constant-metric.js";
import { until } from "../lab/wait.js";

let cluster;

beforeAll(async () => {
  cluster = await startCluster({ install: false });
});

const helm = (action, ...flags) =>
  cluster.helm(
    ...[action, "plimsoll", "apiservice/chart", "--namespace=plimsoll"],
    ...[`--set=service.port=${cluster.service.port}`, ...flags],
  );

/** Runs what the kubelet would: the Deployment's arguments, under its ServiceAccount. */
async function install(...flags) {
  await helm("install", "--create-namespace", ...flags);
  await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
  const { spec } = await cluster.get("Deployment", "plimsoll", "plimsoll");
  return cluster.startPlimsoll({ args: spec.template.spec.containers[0].args.slice(1) });
}

async function uninstall(replica) {
  // First, or it would be refused as its roles go, and the audit log is the whole file's.
  await replica.stop();
  await cluster.helm("uninstall", "plimsoll", "--namespace=plimsoll");
}

async function expectScaling(namespace) {
  const labels = { app: "worker" };
  const pod = { metadata: { labels }, spec: { containers: [{ name: "worker", image: "worker" }] } };
  await cluster.apply(constantMetric(namespace, "backlog", 30));
  await until("the metric is served", async () => (await cluster.metric(namespace, "backlog")).value === 30);
  await cluster.apply([
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { namespace, name: "worker" },
      spec: { selector: { matchLabels: labels }, template: pod },
    },
    {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { namespace, name: "worker" },
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "worker" },
        maxReplicas: 9,
        metrics: [
          {
            type: "External",
            external: { metric: { name: "backlog" }, target: { type: "AverageValue", averageValue: "10" } },
          },
        ],
      },
    },
  ]);
  const scaled = async () => (await cluster.get("Deployment", namespace, "worker")).spec.replicas === 3;
  await until("the HPA has scaled to 3", scaled);
  const ready = async () =>
    conditionOf(await cluster.get("em", namespace, "backlog"), "Ready")?.status === "True";
  await until("the leader has written the status", ready);
}

function expectEnoughRights(replica) {
  expect(replica.logs()).not.toMatch(/RBAC|forbidden/i);
  expect(cluster.writes().filter(({ code }) => code === 403)).toEqual([]);
}

test("kustomize installs in one pass, applies again without touching the caBundle, and uninstalls", async () => {
  const apply = () => cluster.kubectl("apply", "--server-side", "-k", "apiservice");
  const caBundle = async () => (await cluster.get("APIService", undefined, API_SERVICE)).spec.caBundle;
  expect((await apply()).stderr).toBe("");
  await until("both pods are admitted", async () => (await cluster.list("Pod", "plimsoll")).length === 2);
  const replica = await cluster.startPlimsoll();
  const before = await caBundle();
  expect(atob(before)).toContain("BEGIN CERTIFICATE");
  await replica.stop();
  await apply();
  expect(await caBundle()).toBe(before);

  await cluster.remove("APIService", undefined, API_SERVICE);
  await cluster.kubectl("delete", "-k", "apiservice", "--ignore-not-found", "--timeout=90s");
  expect(await cluster.get("Namespace", undefined, "plimsoll")).toBeUndefined();
});

test("cluster-wide: an HPA scales, an upgrade keeps the caBundle, and uninstalling keeps the CRDs", async () => {
  const replica = await install("--set=networkPolicy.enabled=true,commonLabels.team=platform");
  const namespace = await cluster.createNamespace("anywhere");
  await expectScaling(namespace);
  expectEnoughRights(replica);

  const crd = "externalmetrics.plimsoll.dev";
  const before = await cluster.get("APIService", undefined, API_SERVICE);
  // As an older release might have left it.
  const older = [{ op: "remove", path: "/spec/names/shortNames" }];
  await cluster.patch("CustomResourceDefinition", undefined, crd, older);
  const patches = () => cluster.writes().filter(({ resource }) => resource === "apiservices");
  const patchesBefore = patches();
  await helm("upgrade", "--set=replicas=3");
  const after = await cluster.get("APIService", undefined, API_SERVICE);
  expect(after.spec.caBundle).toBe(before.spec.caBundle);
  expect(patches()).toEqual(patchesBefore);
  expect((await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.replicas).toBe(3);
  expect((await cluster.get("CustomResourceDefinition", undefined, crd)).spec.names.shortNames).toEqual([
    "em",
  ]);
  expect((await cluster.metric(namespace, "backlog")).value).toBe(30);

  await uninstall(replica);
  expect(await cluster.get("APIService", undefined, API_SERVICE)).toBeUndefined();
  expect(await cluster.list("CustomResourceDefinition")).toHaveLength(10);
  expect(await cluster.get("ExternalMetric", namespace, "backlog")).toBeDefined();
});

test("limited to a namespace: an HPA scales there, and other namespaces are out of reach", async () => {
  const [inside, outside] = [
    await cluster.createNamespace("inside"),
    await cluster.createNamespace("outside"),
  ];

  const replica = await install(`--set=watchNamespaces={${inside}}`);
  await cluster.apply(constantMetric(outside, "backlog", 30));
  await expectScaling(inside);
  expectEnoughRights(replica);

  expect((await cluster.metric(outside, "backlog")).status).toBe(404);
  const token = await cluster.serviceAccountToken("plimsoll", "plimsoll");
  const secrets = await cluster.request("GET", `/api/v1/namespaces/${outside}/secrets`, undefined, { token });
  expect(secrets.status).toBe(403);
});
