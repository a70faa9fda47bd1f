import { Gauge } from "prom-client";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { startProbeServer } from "../../../src/telemetry/probes.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";
import { version } from "../../../src/version.js";

async function start(notReady = () => [], port = 0) {
  const telemetry = createTelemetry("silent");
  const server = await startProbeServer({ host: "127.0.0.1", port, telemetry, notReady });
  onTestFinished(() => server.close());
  return { ...server, telemetry, probes: request(`http://127.0.0.1:${server.port}`) };
}

test("a replica is live while it says why it is not ready", async () => {
  const reasons = ["no certificate", "draining"];
  const { probes } = await start(() => reasons);
  await probes.get("/readyz").expect(503, "no certificate\ndraining\n");
  await probes.get("/livez").expect(200);
  await probes.get("/healthz?verbose").expect(200);
  reasons.length = 0;
  await probes.get("/readyz").expect(200, "ok\n");
  await probes.get("/other").expect(404);
});

test("metrics show the process and the version, without watching the event loop", async () => {
  const { text } = await (
    await start()
  ).probes
    .get("/metrics")
    .expect(200)
    .expect("content-type", /version=0.0.4/);
  for (const name of [
    "process_cpu_seconds_total",
    "process_resident_memory_bytes",
    "nodejs_heap_size_used_bytes",
    "nodejs_active_handles_total",
    'nodejs_active_resources{type="TCPSocketWrap"}',
    `plimsoll_build_info{version="${version}"}`,
  ]) {
    expect(text).toContain(`\n${name} `);
  }
  expect(text).not.toContain("eventloop");
});

test("a collector that throws fails the scrape alone", async () => {
  const { probes, telemetry } = await start();
  const collect = () => Promise.reject(new Error("broken"));
  new Gauge({ name: "broken", help: "Fails.", registers: [telemetry.registry], collect });
  await probes.get("/metrics").expect(500);
  await probes.get("/livez").expect(200);
});

test("a port in use rejects", async () => {
  await expect(start(undefined, (await start()).port)).rejects.toThrow(/EADDRINUSE/);
});
