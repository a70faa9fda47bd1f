// Part of tls.test.ts, whose cluster and replicas it borrows.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { startStandIn } from "../bench/stand-in.js";
import { statedRate } from "../lab/closed-loop.js";
import { constantMetric } from "../lab/constant-metric.js";
import { deployment, prometheusTrigger, scaledJob, scaledObject, scalingQuota } from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { startPrometheus } from "../lab/prometheus.js";
import { until } from "../lab/wait.js";
import { markReady } from "../lab/workers.js";

const RULE_FILE = resolve("apiservice/monitoring/alerts.yaml");
const alerts = parse(readFileSync(RULE_FILE, "utf8")).groups.flatMap(({ rules }) => rules);
const dashboard = JSON.parse(readFileSync("apiservice/monitoring/dashboard.json", "utf8"));
const targets = dashboard.panels.flatMap((panel) => panel.targets);

/** One value per replica. */
const healthy = {
  build_info: [1, 1],
  leader: [1, 0],
  standby: [0, 0],
  keda_namespaces: [0, 0],
  api_server_reachable: [1, 1],
  watch_up: [1, 1],
  metric_failing: [0, 0],
  metric_age_seconds: [3, 500],
  object_ready: [1],
  object_fallback: [0],
  object_at_maximum: [0],
  quota_missing_replicas: [],
  object_expected_wait_seconds: [12],
  object_target_wait_seconds: [30],
  certificate_expiry_timestamp_seconds: [Date.now() / 1000 + 9 * 86_400],
};
const situations = [
  ["a healthy pair", {}, []],
  ["no replica", { build_info: [] }, ["Down"]],
  [
    "a dead backend",
    { object_ready: [0], metric_failing: [1, 0], metric_age_seconds: [400, 500] },
    ["MetricFailing", "MetricStale"],
  ],
  ["an old failure on the replica that is not asked", { metric_failing: [0, 1] }, []],
  ["a mistyped target", { object_ready: [0] }, ["ObjectNotReady"]],
  [
    "a mistyped target beside an old failure",
    { object_ready: [0], metric_failing: [0, 1] },
    ["ObjectNotReady"],
  ],
  ["a fallback", { object_fallback: [1] }, ["ObjectOnFallback"]],
  ["a workload at its maximum", { object_at_maximum: [1] }, ["ObjectAtMaximum"]],
  ["a starved member of a quota", { quota_missing_replicas: [4] }, ["QuotaMemberStarved"]],
  ["late items", { object_expected_wait_seconds: [31] }, ["TargetWaitMissed"]],
  ["no leader", { leader: [0, 0] }, ["NoLeader"]],
  ["standing by for KEDA", { leader: [0, 0], standby: [1, 1] }, []],
  ["a namespace that nobody runs", { keda_namespaces: [1, 1] }, ["NamespaceUnattended"]],
  ["an outage", { api_server_reachable: [1, 0], watch_up: [1, 0] }, ["ApiServerUnreachable"]],
  ["a missing CRD", { watch_up: [0, 0] }, ["WatchDown"]],
  [
    "an old certificate",
    { certificate_expiry_timestamp_seconds: [Date.now() / 1000 + 60] },
    ["CertificateExpiring"],
  ],
];

export function monitoringTests(borrow) {
  let prometheus, replicas;

  async function ask(path, parameters) {
    const answer = await (
      await fetch(`${prometheus.url}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    if (answer.status !== "success") throw new Error(answer.error);
    return answer.data;
  }

  const untilSeries = (query) =>
    until(`${query} has a result`, async () => (await ask("query", { query })).result[0]?.metric, {
      timeout: 30_000,
    });

  beforeAll(async () => {
    const { cluster, ...rest } = borrow();
    replicas = rest.replicas;
    await cluster.apply({
      apiVersion: "plimsoll.dev/v1alpha1",
      kind: "ExternalMetric",
      metadata: { name: "broken" },
      spec: {
        type: "prometheus",
        metadata: { serverAddress: `http://127.0.0.1:${await freePort()}`, query: "up" },
      },
    });
    // No controller makes pods here either.
    const { metadata, spec } = deployment("queue").spec.template;
    await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "queue" }, spec });
    await markReady(cluster, { namespace: "default", name: "queue" });
    const backlog = await startStandIn();
    const trigger = constantMetric("", "", 3).spec;
    await cluster.apply([
      deployment("app", 3),
      scaledObject("app", [trigger]),
      scaledObject("mistyped", [trigger]),
      scalingQuota("none", 0, { selector: { matchLabels: { pool: "none" } } }),
      { ...scaledJob("starved", [trigger]), metadata: { name: "starved", labels: { pool: "none" } } },
      deployment("queue", 1),
      scaledObject("queue", [prometheusTrigger(backlog, "backlog")], { minReplicaCount: 1 }, statedRate(30)),
    ]);
    // No HPA controller runs in this cluster.
    const status = { currentReplicas: 3, desiredReplicas: 3 };
    await until("it has an HPA", () => cluster.patch("hpa", "default", "keda-hpa-app", { status }, "status"));
    const addresses = replicas.map(({ healthPort }) => `127.0.0.1:${healthPort}`);
    prometheus = await startPrometheus({
      scrapeConfigs: [{ job_name: "plimsoll", static_configs: [{ targets: addresses }] }],
      ruleFiles: [RULE_FILE],
    });
    await until(
      "the broken metric fails",
      async () => (await replicas[0].query("default", "broken")).status === 503,
    );
    await replicas[0].query("default", "backlog");
    return async () => {
      await prometheus.stop();
      await cluster.remove("ScaledJob", "default", "starved");
      for (const name of ["app", "mistyped", "queue"]) await cluster.remove("ScaledObject", "default", name);
    };
  });

  test("every dashboard query has a result, with the labels that its legend uses", async () => {
    for (const { expr, legendFormat = "" } of targets) {
      const labels = await untilSeries(
        expr
          .replaceAll("$__rate_interval", "1m")
          .replaceAll("$namespace", ".*")
          .replaceAll("$name", "app|queue"),
      );
      for (const [, label] of legendFormat.matchAll(/\{\{(\w+)\}\}/g))
        expect(labels, expr).toHaveProperty(label);
    }
  });

  test("every series that the dashboard or an alert names exists", async () => {
    const named = JSON.stringify([dashboard, alerts]).match(/\b(plimsoll|process|nodejs)_\w+/g);
    expect(await ask("label/__name__/values")).toEqual(expect.arrayContaining([...new Set(named)]));
  });

  test("every alert is evaluated, and only what is broken, mistyped or starved raises one", async () => {
    await until("the alerts have settled", async () => {
      const rules = (await ask("rules")).groups.flatMap((group) => group.rules);
      expect(rules.map(({ name, health }) => [name, health])).toEqual(
        alerts.map(({ alert }) => [alert, "ok"]),
      );
      expect(rules.flatMap((rule) => rule.alerts).map(({ annotations }) => annotations.summary)).toEqual([
        "ExternalMetric default/broken cannot read broken.",
        "ScaledObject default/mistyped is not Ready.",
        "ScaledJob default/starved lacks 3 replicas under the quota none.",
      ]);
      return true;
    });
  });

  test.for(situations)("made-up series of %s raise the right alerts", async ([title, change, expected]) => {
    const prefix = `${title.replaceAll(" ", "_")}_`;
    const series = Object.entries({ ...healthy, ...change });
    await Promise.all(
      series.flatMap(([name, values]) =>
        values.map((value, pod) => prometheus.set(prefix + name, value, { pod, state: "unattended" })),
      ),
    );
    const raised = [];
    for (const { alert, expr } of alerts) {
      const { result } = await ask("query", { query: expr.replaceAll("plimsoll_", prefix) });
      if (result.length > 0) raised.push(alert.replace("Plimsoll", ""));
    }
    expect(raised).toEqual(expected);
  });

  test("the manual lists every metric and alert", async () => {
    const manual = readFileSync("docs/monitoring.md", "utf8");
    const exposed = await (await replicas[0].health("/metrics")).text();
    const names = [...exposed.match(/(?<=^# TYPE )\w+/gm), ...alerts.map(({ alert }) => alert)];
    expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  });
}
