// What a process costs, as Linux counts it.
import { readFileSync } from "node:fs";
import { until } from "../lab/wait.js";
import { secondsSince } from "./figures.js";

const TICKS_PER_SECOND = 100;

const statusMiB = ({ pid }, field) =>
  Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s+(\\d+) kB`)[1]) / 1024;

export const rssMiB = (started) => statusMiB(started, "VmRSS");

/** Since the process started. */
export const peakRssMiB = (started) => statusMiB(started, "VmHWM");

function cpuSeconds({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

/** Returns a function that gives the cores that all its threads have used since, on average. */
export function meterCpu(started) {
  const [from, before] = [performance.now(), cpuSeconds(started)];
  return () => (cpuSeconds(started) - before) / secondsSince(from);
}

/** The `nodeArgs` that `retainedHeapMiB` needs. */
export const HEAP_PROBE = [
  "--expose-gc",
  "--import",
  new URL("programs/heap-probe.js", import.meta.url).href,
];

export async function retainedHeapMiB(started) {
  const seen = started.output.length;
  started.signal("SIGUSR2");
  const [, bytes] = await until("it reports its heap", () =>
    started.output.slice(seen).match(/^heap (\d+)$/m),
  );
  return bytes / 2 ** 20;
}
