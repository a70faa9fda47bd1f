import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { registerKedaMetrics } from "../../../src/telemetry/exporters/keda.js";
import { kedaScalerName } from "../../../src/telemetry/exporters/keda-scaler-names.js";
import { SCALED_OBJECT } from "../../../src/resources/kinds.js";
import { credentials, externalMetric, scaledJob, scaledObject } from "../../lab/objects.js";
import { parseMetrics } from "../../lab/replica.js";
import { echoing, servedFrom } from "../catalog/served-from.js";
import { outcomeOf } from "../../../src/readings/outcome.js";
import { scaledJobKind, scaledObjectKind } from "../../../src/rules/definition-kinds.js";

/** Polls each object once. `scrape(name)` gives `[labels, value]` for each series. */
async function polled(objects, runs = () => true) {
  const served = servedFrom(objects);
  const registry = new Registry();
  registerKedaMetrics(served, runs, registry);
  for (const kind of [scaledObjectKind, scaledJobKind]) {
    for (const { metadata } of served.source.store(kind.resource).values()) {
      const { triggers } = await served.catalog.find(kind, "default", metadata.name);
      for (const trigger of triggers)
        await outcomeOf(trigger, (binding) => served.cache.poll(binding, { arrivedAfter: -Infinity }));
    }
  }
  const scrape = async (wanted) =>
    parseMetrics(await registry.metrics())
      .filter(({ name }) => !wanted || name === wanted)
      .map(({ labels, value }) => [labels, value]);
  return { ...served, registry, scrape };
}

const labels = (scaler, index, metric, scaledObject = "app", type = "scaledobject") => ({
  ...{ namespace: "default", scaledObject, scaler, metric, type },
  triggerIndex: `${index}`,
});
const cpu = { type: "cpu", metricType: "Utilization", metadata: { value: "50" } };
const failing = { type: "echo", metadata: {}, authenticationRef: { name: "auth" } };

test("triggers have KEDA's labels, and an ExternalMetric has no series", async () => {
  const { scrape } = await polled([
    scaledObject("app", [cpu, echoing(4), { ...echoing(0), name: "mail" }]),
    scaledJob("batch", [echoing(2)]),
    externalMetric("other", echoing(1)),
    credentials("auth", { password: "wrong" }),
  ]);
  const [unnamed, named] = [labels("echoScaler", 1, "s1-echo"), labels("mail", 2, "s2-echo")];
  const job = labels("echoScaler", 0, "s0-echo", "batch", "scaledjob");
  expect(await scrape("keda_scaler_metrics_value")).toEqual([
    [unnamed, 4],
    [named, 0],
    [job, 2],
  ]);
  expect(await scrape("keda_scaler_active")).toEqual([
    [unnamed, 1],
    [named, 0],
    [labels("cpuMemoryScaler", 0, "cpu"), 1],
    [job, 1],
  ]);
  expect(await scrape("keda_scaler_metrics_latency_seconds")).toEqual(
    [unnamed, named, job].map((each) => [each, expect.any(Number)]),
  );
  expect(await scrape("keda_trigger_registered_total")).toEqual([
    [{ type: "cpu" }, 1],
    [{ type: "echo" }, 3],
  ]);
  expect(await scrape("keda_resource_registered_total")).toEqual(
    ["scaled_object", "scaled_job", "trigger_authentication"].map((type) => [
      { type, namespace: "default" },
      1,
    ]),
  );
});

test("failed polls and queries are counted, and a healthy trigger starts at 0", async () => {
  const { scrape, ask, registry } = await polled([
    scaledObject("app", [failing, echoing(1)]),
    scaledJob("batch", [{ ...failing, authenticationRef: { name: "missing" } }]),
    credentials("auth", { password: "wrong" }),
  ]);
  await expect(ask("s0-echo", "scaledobject.keda.sh/name=app")).rejects.toThrow("refused");
  expect((await scrape("keda_scaler_detail_errors_total")).map(([, count]) => count)).toEqual([2, 0, 1]);
  expect(await scrape("keda_scaled_object_errors_total")).toEqual([
    [{ namespace: "default", scaledObject: "app" }, 2],
  ]);
  expect(await scrape("keda_scaled_job_errors_total")).toEqual([
    [{ namespace: "default", scaledJob: "batch" }, 1],
  ]);
  expect(await registry.metrics()).toContain("# TYPE keda_scaled_job_errors_total counter");
});

test("a formula's result and a pause are reported, and a deleted object leaves nothing", async () => {
  const advanced = { scalingModifiers: { formula: "a * 2", target: "1" } };
  const { scrape, source, load } = await polled([
    scaledObject("app", [{ ...echoing(4), name: "a" }], { advanced }),
  ]);
  source.store(SCALED_OBJECT).get("default", "app").status = {
    conditions: [{ type: "Paused", status: "True" }],
  };
  expect(await scrape("keda_scaler_metrics_value")).toContainEqual([
    labels("composite-metric", 0, "composite-metric"),
    8,
  ]);
  expect(await scrape("keda_scaler_active")).toEqual([
    [labels("composite-metric", 0, "composite-metric"), 1],
  ]);
  expect(await scrape("keda_scaled_object_paused")).toEqual([
    [{ namespace: "default", scaledObject: "app" }, 1],
  ]);
  load([]);
  expect(await scrape()).toEqual([]);
});

test("a replica that does not run the objects reports none", async () => {
  const { scrape } = await polled([scaledObject("app", [echoing(4)])], () => false);
  expect(await scrape()).toEqual([]);
});

test.for([
  ["prometheus", "prometheusScaler"],
  ["aws-sqs-queue", "awsSqsQueueScaler"],
  ["external-push", "externalPushScaler"],
  ["postgresql", "postgreSQLScaler"],
  ["redis-sentinel", "redisScaler"],
])("an unnamed %s trigger is labelled %s", ([type, label]) => expect(kedaScalerName(type)).toBe(label));
