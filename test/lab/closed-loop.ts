// Replay's closed loop on arrivals that are made in memory, for the benchmarks and the tests of the target wait.
import { join } from "node:path";
import { loadFiles } from "../../src/diagnosis/from-files.js";
import { readArrivals } from "../../src/diagnosis/replay/arrivals.js";
import { runClosedLoop } from "../../src/diagnosis/replay/closed-loop.js";
import { seededRandom } from "../../src/diagnosis/replay/queue.js";
import { variantsOf } from "../../src/diagnosis/replay/variants.js";
import { projectRoot } from "./bundle.js";
import { folderWith } from "./command.js";
import { prometheusTrigger, scaledObject } from "./objects.js";

/** Poisson arrivals for each second, from the rate in each second. */
export function poisson(rates, seed = 7) {
  const random = seededRandom(seed);
  return Uint32Array.from(rates, (rate) => {
    let count = 0;
    for (let at = -Math.log(random()); at < rate; at -= Math.log(random())) count++;
    return count;
  });
}

/** The rate in each second of one of examples/traces, scaled to a `mean`. */
export async function traceRates(name, mean) {
  const buckets = await readArrivals(join(projectRoot, `examples/traces/${name}.csv`), console.error);
  const rates = buckets.flatMap(({ seconds, arrivals }) => Array(seconds).fill(arrivals / seconds));
  const factor = (mean * rates.length) / rates.reduce((sum, rate) => sum + rate);
  return rates.map((rate) => rate * factor);
}

/** Its value leaves out work in progress. */
export const listTrigger = (listLength, address = "redis:6379", listName = "jobs") => ({
  type: "redis",
  metadata: { address, listName, listLength: `${listLength}` },
});

/** With KEDA's defaults, between 1 and 400 replicas. */
export const worker = (triggers, annotations, spec = {}, name = "worker") => ({
  ...scaledObject(name, triggers, {}, annotations),
  spec: { scaleTargetRef: { name }, minReplicaCount: 1, maxReplicaCount: 400, triggers, ...spec },
});

export const statedRate = (seconds, podRate = 1) => ({
  "plimsoll.dev/target-wait": `${seconds}s`,
  "plimsoll.dev/pod-rate": `${podRate}/s`,
});
export const learnedRate = (seconds, counter = "finished") => ({
  "plimsoll.dev/target-wait": `${seconds}s`,
  "plimsoll.dev/completed": counter,
});

/** What an expert adds to the backlog's threshold: the last minute's arrivals, against 90% of a pod's rate. */
export const rateTrigger = (podRate, url = "http://prometheus:9090", query = "arrival_rate") =>
  prometheusTrigger({ url }, query, `${0.9 * podRate}`);

function lastMinuteOf(arrivals) {
  let sum = 0;
  return Array.from(arrivals, (_, second) => {
    sum += (arrivals[second - 1] ?? 0) - (arrivals[second - 61] ?? 0);
    return sum / Math.min(second || 1, 60);
  });
}

/** `load` is `{ arrivals, podRate, startSeconds, targetSeconds }`. A second trigger reads the last minute's arrivals. */
export async function replayQueue(object, load, replicas) {
  const options = { filename: [join(folderWith({ "app.yaml": object }), "app.yaml")] };
  const source = await loadFiles(options, console.error);
  const [variant] = (await variantsOf(source, object.metadata.name, options)).given;
  const scenario = {
    ...variant,
    recordings: [[], lastMinuteOf(load.arrivals)],
    scheduleAt: async () => undefined,
  };
  const range = { from: Date.parse("2027-01-04T00:00:00Z"), stepMs: 1_000, steps: load.arrivals.length };
  const { served, changes, status } = await runClosedLoop(scenario, load, range, () => {}, replicas);
  return {
    ...served,
    status,
    changes: changes.map((each) => ({ ...each, at: (each.at - range.from) / 1000 })),
  };
}
