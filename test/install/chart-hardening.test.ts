// The values that a security review asks about.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { named, podOf, render, rightsOf } from "./render.js";

const without = (all, some) => all.filter((each) => !some.includes(each));
const argsOf = (objects) => podOf(objects).containers[0].args;

describe("rights follow features", () => {
  test("without the controllers, Plimsoll writes only its CA and where that is trusted", async () => {
    const rights = rightsOf(await render({ controllers: false }));
    expect(rights.filter((right) => !/^(get|list|watch) /.test(right))).toEqual([
      "create secrets",
      "patch apiservices.apiregistration.k8s.io",
      "patch secrets",
      "patch validatingwebhookconfigurations.admissionregistration.k8s.io",
    ]);
    expect(rights.join()).not.toMatch(/ (jobs|leases)\./);
  });

  test("scaledJobs: false takes away every right to Jobs", async () => {
    const objects = await render({ scaledJobs: false });
    expect(rightsOf(objects).join()).not.toMatch(/ jobs\.batch/);
    expect(rightsOf(objects)).toContain("update */scale.*");
    expect(argsOf(objects)).toEqual(["serve", "--no-scaled-jobs"]);
  });

  test("busyPods: false takes away the right to change pods", async () => {
    const objects = await render({ busyPods: false });
    expect(without(rightsOf(await render()), rightsOf(objects))).toEqual(["patch pods"]);
    expect(argsOf(objects)).toEqual(["serve", "--no-busy-pods"]);
  });

  test("a switch that an earlier release did not store is on", async () => {
    const absent = { scaledJobs: null, busyPods: null, serviceAccount: { create: null } };
    expect(await render(absent)).toEqual(await render());
  });
});

describe("the NetworkPolicy", () => {
  const specWith = async (networkPolicy) =>
    (await render({ networkPolicy: { enabled: true, ...networkPolicy }, ports: { https: 9443 } }))[
      "NetworkPolicy/plimsoll/plimsoll"
    ].spec;

  test("by default keeps the metrics to the monitoring namespace, and cuts nothing else off", async () => {
    const monitoring = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "monitoring" } },
    };
    expect(await specWith({})).toEqual({
      podSelector: { matchLabels: { "app.kubernetes.io/name": "plimsoll" } },
      policyTypes: ["Ingress"],
      ingress: [{ ports: [{ port: 9443 }] }, { ports: [{ port: 8080 }], from: [monitoring] }],
    });
  });

  test("admits the given peers, and allows DNS beside the given egress", async () => {
    const [apiServer, monitoring] = [[{ ipBlock: { cidr: "192.0.2.0/28" } }], [{ podSelector: {} }]];
    expect(await specWith({ apiServer, monitoring, egress: [{ to: apiServer }] })).toMatchObject({
      policyTypes: ["Ingress", "Egress"],
      ingress: [{ from: apiServer }, { from: monitoring }],
      egress: [{ ports: [{ port: 53 }, { port: 53 }] }, { to: apiServer }],
    });
  });
});

test("the PrometheusRule holds the shipped alerts", async () => {
  const objects = await render({ prometheusRule: { enabled: true, labels: { release: "prometheus" } } });
  const { metadata, spec } = objects["PrometheusRule/plimsoll/plimsoll"];
  expect(spec).toEqual(parse(readFileSync("apiservice/monitoring/alerts.yaml", "utf8")));
  expect(metadata.labels.release).toBe("prometheus");
});

test("common labels reach every object and the pods, and no selector", async () => {
  const on = { enabled: true };
  const objects = await render({
    commonLabels: { team: "platform", tier: "common" },
    podLabels: { tier: "pod" },
    ...{ networkPolicy: on, prometheusRule: on, serviceMonitor: on, tls: { certManager: on } },
  });
  expect(named(objects, /./).filter((name) => objects[name].metadata.labels?.team !== "platform")).toEqual(
    [],
  );
  const { labels } = objects["Deployment/plimsoll/plimsoll"].spec.template.metadata;
  expect(labels).toMatchObject({ team: "platform", tier: "pod" });
  expect(JSON.stringify(objects)).not.toMatch(/"(selector|matchLabels)":\{[^}]*"team"/);
});

test("an existing ServiceAccount runs the pods and gets every binding", async () => {
  const objects = await render({ serviceAccount: { create: false, name: "scaler" } });
  expect(named(objects, /^ServiceAccount/)).toEqual([]);
  expect(podOf(objects).serviceAccountName).toBe("scaler");
  const holders = Object.values(objects).flatMap(({ subjects = [] }) => subjects.map(({ name }) => name));
  expect(new Set(holders)).toEqual(new Set(["scaler"]));
});

test("securityContext changes only what it names", async () => {
  const objects = await render({ securityContext: { readOnlyRootFilesystem: false, runAsUser: 7 } });
  expect(podOf(objects).containers[0].securityContext).toEqual({
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: false,
    capabilities: { drop: ["ALL"] },
    runAsUser: 7,
  });
});

test("a topology spread replaces the default, and selects Plimsoll's pods", async () => {
  const given = { topologyKey: "rack", whenUnsatisfiable: "DoNotSchedule" };
  expect(podOf(await render({ topologySpreadConstraints: [given] })).topologySpreadConstraints).toEqual([
    { ...given, maxSkew: 1, labelSelector: { matchLabels: { "app.kubernetes.io/name": "plimsoll" } } },
  ]);
});

test("extra objects are rendered as templates", async () => {
  const metadata = { name: "a", namespace: "{{ .Release.Namespace }}" };
  const text = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Chart.Name }}-b";
  const objects = await render({ extraObjects: [{ apiVersion: "v1", kind: "ConfigMap", metadata }, text] });
  expect(named(objects, /^(ConfigMap|Secret)/)).toEqual(["ConfigMap/plimsoll/a", "Secret/plimsoll-b"]);
});
