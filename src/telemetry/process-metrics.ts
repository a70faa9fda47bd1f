// `collectDefaultMetrics` is all or nothing, and its event loop monitor and GC observer run all the time.
// These collectors of prom-client's work only during a scrape.
import { Gauge, type Registry } from "prom-client";
import heap from "prom-client/lib/metrics/heapSizeAndUsed.js";
import residentMemory from "prom-client/lib/metrics/osMemoryHeap.js";
import cpu from "prom-client/lib/metrics/processCpuTotal.js";
import handles from "prom-client/lib/metrics/processHandles.js";
import openFiles from "prom-client/lib/metrics/processOpenFileDescriptors.js";
import resources from "prom-client/lib/metrics/processResources.js";
import startTime from "prom-client/lib/metrics/processStartTime.js";
import nodeVersion from "prom-client/lib/metrics/version.js";
import { version } from "../version.js";

const COLLECTORS = [cpu, startTime, residentMemory, heap, openFiles, handles, resources, nodeVersion];

export function registerProcessMetrics(registry: Registry): void {
  for (const register of COLLECTORS) register(registry, {});
  new Gauge({
    name: "plimsoll_build_info",
    help: "Always 1, labelled with Plimsoll's version.",
    labelNames: ["version"],
    registers: [registry],
  }).set({ version }, 1);
}
