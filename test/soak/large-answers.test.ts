// The largest answer of each shape that a scaler takes, read in this process. The backends are stand-ins.
import { lookup } from "node:dns";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { builtInScaler } from "../../scalers/built-in.js";
import { prepareTestTrigger } from "../../scalers/contract/harness.js";
import { ByteBudget } from "../../src/base/byte-budget.js";
import { systemClock as clock } from "../../src/base/clock.js";
import { CpuTurns } from "../../src/base/cpu-turns.js";
import { ReadAttempt } from "../../src/readings/read-attempt.js";
import { toValues } from "../../src/readings/reading.js";

const NOW = Date.UTC(2026, 0);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const minutesAgo = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
const labels = (count, n) =>
  Object.fromEntries(times(count, (at) => [`label_${at}`, at ? `value-of-label-${n % 7}` : `pod-${n}`]));
const bytesOf = (answer) => Buffer.from(typeof answer === "string" ? answer : JSON.stringify(answer));
const cpuMs = () => parseInt(readFileSync("/proc/thread-self/schedstat", "utf8")) / 1e6;

const datadog = (series, points, tags) => ({
  status: "ok",
  series: times(series, (n) => ({
    tag_set: Object.entries(labels(tags, n)).map((tag) => tag.join(":")),
    pointlist: times(points, (at) => [NOW + at * 20_000, 0.5]),
  })),
});
const google = (series, points, count) => ({
  timeSeries: times(series, (n) => ({
    metric: { labels: labels(count, n) },
    points: times(points, (at) => ({ interval: { endTime: minutesAgo(at) }, value: { int64Value: "3" } })),
  })),
});
const exposition = (lines) =>
  `${times(lines, (n) => `jobs{namespace="shop",queue="q-${n}",state="ready",le="0.5"} 3\n`).join("")}jobs{queue="last"} 1`;
const dynatrace = (series, points, count) => ({
  result: [
    {
      metricId: "orders",
      data: times(series, (n) => ({
        dimensionMap: labels(count, n),
        timestamps: times(points, (at) => NOW - (points - at) * 60_000),
        values: times(points, () => 3),
      })),
    },
  ],
});
function flux(rows, count) {
  const line = (first, cells) => `${first},${cells.join()}\n`;
  const head =
    line(
      "#group,false",
      times(count + 1, (at) => at > 0),
    ) + line(",result,_value", Object.keys(labels(count, 0)));
  return head + times(rows, (n) => line(",,3", Object.values(labels(count, n % 10_000)))).join("");
}
const SELECTOR = { format: "prometheus", valueLocation: 'jobs{queue="last"}' };

test.for([
  ["datadog", "many points", () => datadog(950, 300, 2)],
  ["datadog", "many tags", () => datadog(9_500, 5, 25)],
  ["gcp-stackdriver", "many points", () => google(9_000, 10, 2)],
  ["gcp-stackdriver", "many labels", () => google(9_500, 2, 20)],
  [
    "azure-monitor",
    "three hours of points",
    () => ({
      value: [
        {
          timeseries: times(850, () => ({
            data: times(180, (at) => ({ timeStamp: minutesAgo(at), total: 3 })),
          })),
        },
      ],
    }),
  ],
  [
    "azure-log-analytics",
    "wide rows",
    () => {
      const columns = times(36, (at) => ({ name: `label_${at}`, type: at ? "string" : "long" }));
      return { tables: [{ columns, rows: times(10_000, (n) => [1, ...Object.values(labels(35, n))]) }] };
    },
  ],
  [
    "metrics-api",
    "a NaN at the end",
    () =>
      `{"queues":${JSON.stringify(times(90_000, (n) => ({ name: `orders-queue-${n}`, depth: n, idle: 3, state: "running" })))},"jobs":1,"mean":NaN}`,
  ],
  ["dynatrace", "many points", () => dynatrace(4_000, 120, 2)],
  ["dynatrace", "many dimensions", () => dynatrace(9_500, 2, 25)],
  [
    "dynatrace",
    "wide records",
    () => ({ state: "SUCCEEDED", result: { records: times(10_000, (n) => ({ r: 1, ...labels(25, n) })) } }),
    { metricSelector: "", query: "fetch logs" },
  ],
  ["influxdb", "many rows", () => flux(49_000, 1)],
  ["influxdb", "many tags", () => flux(9_900, 17)],
  ["metrics-api", "many series of one name", () => exposition(120_000), SELECTOR],
  ["metrics-api", "100 small answers at once", () => exposition(1_900), SELECTOR, 100],
  [
    "metrics-api",
    "8 of YAML at once",
    () => `jobs: 1\nlist:\n${"- 1\n".repeat(16_000)}`,
    { format: "yaml" },
    8,
  ],
])("%s with %s does not hold the thread", async ([type, , answer, metadata, atOnce = 1], { annotate }) => {
  const body = bytesOf(answer());
  const server = createServer((_request, response) => response.end(body));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const scaler = await builtInScaler(type);
  const [example] = scaler.examples({ port, secret: "secret" });
  const trigger = { ...example, series: "many", metadata: { ...example.metadata, ...metadata } };
  const { query } = prepareTestTrigger(scaler, trigger);
  // Without the example's login, which would need a token service.
  const client = await scaler.connect({ server: { url: `http://127.0.0.1:${port}` } }, { lookup });
  onTestFinished(() => scaler.close(client));
  const limits = { clock, budget: new ByteBudget(), turns: new CpuTurns(clock) };

  async function read() {
    const binding = { scaler, namespace: "shop", series: "many", timeoutMs: 50_000 };
    const account = new ReadAttempt(binding, limits);
    const context = { account, signal: account.signal, now: () => NOW };
    toValues(await scaler.read(client, query, context).finally(() => account.end()), binding);
  }
  let [last, heldMs] = [cpuMs(), 0];
  const note = () => ([last, heldMs] = [cpuMs(), Math.max(heldMs, Math.round(cpuMs() - last))]);
  const meter = setInterval(note, 1);
  await Promise.all(times(atOnce, read)).finally(() => clearInterval(meter));
  note();
  await annotate(JSON.stringify({ bytes: body.length, heldMs }));
  expect(heldMs).toBeLessThan(200);
});
