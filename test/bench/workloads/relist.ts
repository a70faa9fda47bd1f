// The adapter chart's default rules over a real Prometheus with a million series, of 5,000 metrics.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { bundle } from "../../lab/bundle.js";
import { folderWith } from "../../lab/command.js";
import { freePort } from "../../lab/ports.js";
import { startProcess } from "../../lab/processes.js";
import { startPrometheus } from "../../lab/prometheus.js";
import { until } from "../../lab/wait.js";
import { figure } from "../figures.js";
import { peakRssMiB } from "../usage.js";

const [METRICS, PODS, TARGETS] = [5_000, 200, 10];
const RELISTS = 5;

/** Each target has a tenth of the metrics, and gives them once, with a time so that they do not go stale. */
async function startExporter() {
  const scraped = new Set();
  const server = createServer(({ url }, response) => {
    const lines = [];
    for (let metric = Number(url.slice(1)); metric < METRICS && !scraped.has(url); metric += TARGETS)
      for (let pod = 0; pod < PODS; pod++)
        lines.push(`metric_${metric}{namespace="shop",pod="p${pod}"} 1 ${Date.now()}\n`);
    scraped.add(url);
    response.setHeader("content-type", "text/plain; version=0.0.4").end(lines.join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Array.from({ length: TARGETS }, (_, index) => ({
    job_name: `part${index}`,
    metrics_path: `/${index}`,
    scrape_interval: "20s",
    scrape_timeout: "20s",
    static_configs: [{ targets: [`127.0.0.1:${server.address().port}`] }],
  }));
}

export default async function () {
  const prometheus = await startPrometheus({ scrapeConfigs: await startExporter() });
  const statusOf = async () => await (await fetch(`${prometheus.url}/metrics`)).text();
  const seriesCount = async () => Number(/^prometheus_tsdb_head_series (.*)/m.exec(await statusOf())[1]);
  await until("Prometheus has the series", async () => (await seriesCount()) >= METRICS * PODS, {
    timeout: 180_000,
    interval: 1_000,
  });

  const folder = folderWith({ "values.yaml": "rules: {default: true}", "objects/none.yaml": "" });
  const port = await freePort();
  const plimsoll = startProcess(process.execPath, [
    ...[bundle(), "serve", "-f", join(folder, "objects"), "--port", `${port}`],
    ...["--adapter-config", join(folder, "values.yaml"), "--prometheus-url", prometheus.url],
    ...["--metrics-relist-interval=2s", "--metrics-max-age=10m"],
  ]);
  const root = `http://127.0.0.1:${port}/apis/custom.metrics.k8s.io/v1beta2`;
  await plimsoll.ready(async () => (await fetch(root)).ok);
  const took = [];
  async function query() {
    const startedAt = performance.now();
    const answer = await (await fetch(`${root}/namespaces/shop/pods/*/metric_7`)).json();
    if (answer.items?.length !== PODS) throw new Error(JSON.stringify(answer));
    took.push(performance.now() - startedAt);
  }
  await query();
  const lists = async () =>
    Number(
      /^prometheus_http_requests_total\{code="200",handler="\/api\/v1\/label\/:name\/values"\} (.*)/m.exec(
        await statusOf(),
      )[1],
    );
  await until("the lists were read again", async () => (await query(), (await lists()) >= 2 * RELISTS), {
    interval: 250,
  });
  return [
    figure("first answer", took[0] / 1000, { unit: "s", digits: 1 }),
    figure("slowest answer during relists", Math.max(...took.slice(1)), { unit: "ms" }),
    figure("peak RSS", peakRssMiB(plimsoll), { unit: "MiB", atMost: 200 }),
  ];
}
