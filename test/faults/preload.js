// Loaded into a replica with `node --expose-gc --import`. It skews the wall clock, and reports usage on SIGUSR2.
import { readdirSync } from "node:fs";
import { getHeapCodeStatistics } from "node:v8";

const skewMs = Number(process.env.FAULT_CLOCK_SKEW_MS);
const TrueDate = Date;
const now = () => TrueDate.now() + skewMs;
globalThis.Date = new Proxy(TrueDate, {
  construct: (_, args, target) => Reflect.construct(TrueDate, args.length > 0 ? args : [now()], target),
  get: (_, name) => (name === "now" ? now : TrueDate[name]),
});

process.on("SIGUSR2", () => {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  const code = getHeapCodeStatistics();
  const usage = {
    heapMiB: heapUsed / 2 ** 20,
    // The part of the heap that grows as V8 compiles more, and so is no leak.
    codeMiB: (code.code_and_metadata_size + code.bytecode_and_metadata_size) / 2 ** 20,
    rssMiB: rss / 2 ** 20,
    peakRssMiB: process.resourceUsage().maxRSS / 2 ** 10,
    // Idle sockets are not among the active resources, but every socket has a descriptor.
    descriptors: readdirSync("/dev/fd").length,
    timers: process.getActiveResourcesInfo().filter((type) => type === "Timeout").length,
  };
  console.log(`usage ${JSON.stringify(usage)}`);
});
