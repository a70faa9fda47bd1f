// 1,000 HPAs on a Pods metric, by an adapter rule, from a real Prometheus and with the real HPA controller.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { projectRoot } from "../../lab/bundle.js";
import { startCluster } from "../../lab/cluster.js";
import { installCustomMetrics, podsHpa, untilCustomMetricsAvailable } from "../../lab/custom-metrics.js";
import { deployment } from "../../lab/objects.js";
import { startPrometheus } from "../../lab/prometheus.js";
import { until } from "../../lab/wait.js";
import { figure, mean } from "../figures.js";
import { populate } from "../populate.js";
import { meterCpu, peakRssMiB } from "../usage.js";

const COUNT = 1_000;
const METRIC = "http_open_connections";
const MEASURE_MS = 45_000;

/** Each pod's value is the time, so that every sync changes the HPA's status. */
async function startExporter() {
  const server = createServer((_, response) => {
    const value = Math.floor(performance.now() / 1000);
    const line = (_, index) => `${METRIC}{namespace="default",pod="app${index}"} ${value}\n`;
    response
      .setHeader("content-type", "text/plain; version=0.0.4")
      .end(Array.from({ length: COUNT }, line).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    job_name: "pods",
    scrape_interval: "5s",
    static_configs: [{ targets: [`127.0.0.1:${server.address().port}`] }],
  };
}

export default async function () {
  const cluster = await startCluster({ hpaSyncPeriod: "15s", controllers: ["horizontalpodautoscaling"] });
  const prometheus = await startPrometheus({ scrapeConfigs: [await startExporter()] });
  await installCustomMetrics(cluster);
  await cluster.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
  await populate(cluster, COUNT, (name) => {
    const { metadata, spec } = deployment(name).spec.template;
    return [deployment(name), { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name }, spec }];
  });
  // The HPA leaves a Pending pod's value out.
  for (let index = 0; index < COUNT; index++)
    await cluster.patch("pods", "default", `app${index}`, { status: { phase: "Running" } }, "status");
  const config = `${projectRoot}/examples/prometheus-adapter/config.yaml`;
  const plimsoll = await cluster.startPlimsoll({
    args: ["--adapter-config", config, "--prometheus-url", prometheus.url],
  });
  await untilCustomMetricsAvailable(cluster);

  const syncs = [];
  const latest = new Map();
  await cluster.watch("hpa", "default", ({ object: { metadata, status } }) => {
    const value = status.currentMetrics?.[0]?.pods?.current.averageValue;
    const previous = latest.get(metadata.name);
    if (!value || value === previous?.value) return;
    const sync = { value, at: performance.now(), gapMs: performance.now() - previous?.at };
    latest.set(metadata.name, sync);
    syncs.push(sync);
  });
  // The target keeps every Deployment at one replica.
  await populate(cluster, COUNT, (name) => podsHpa(name, METRIC, "1000000"));
  const allSynced = () => latest.size === COUNT && [...latest.values()].every(({ gapMs }) => gapMs > 0);
  await until("every HPA has synced twice", allSynced, { timeout: 300_000, interval: 500 });

  const [from, cores] = [performance.now(), meterCpu(plimsoll.process)];
  await delay(MEASURE_MS);
  const periods = syncs.filter(({ at }) => at >= from).map(({ gapMs }) => gapMs / 1000);
  return [
    figure("mean sync period", mean(periods), { unit: "s", digits: 1, atMost: 16.5 }),
    figure("longest sync period", Math.max(...periods), { unit: "s", digits: 1 }),
    figure("CPU", cores() * 1000, { unit: "millicores" }),
    figure("peak RSS", peakRssMiB(plimsoll.process), { unit: "MiB" }),
  ];
}
