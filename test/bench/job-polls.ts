// ScaledJobs that Plimsoll has never seen, each polling an idle queue every 5 s.
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "../lab/cluster.js";
import { prometheusTrigger, scaledJob } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { populate, queryFor } from "./populate.js";
import { startStandIn } from "./stand-in.js";
import { meterCpu, peakRssMiB } from "./usage.js";

const POLL_SECONDS = 5;
const MEASURE_SECONDS = 40;

export async function measurePolls(count) {
  const cluster = await startCluster({ controllers: [] });
  const backend = await startStandIn();
  await populate(cluster, count, (name) =>
    scaledJob(name, [prometheusTrigger(backend, queryFor(name))], { pollingInterval: POLL_SECONDS }),
  );

  const startedAt = performance.now();
  const plimsoll = await cluster.startPlimsoll();
  const patience = { timeout: 300_000, interval: 1_000 };
  await until("each was polled", () => backend.distinctQueries() === count, patience);
  const firstReads = new Map(backend.reads.toReversed().map(({ query, at }) => [query, at]));
  // The first poll of each writes its status and an Event.
  let writes;
  await until(
    "the writes have ended",
    async () => {
      const before = writes;
      writes = await plimsoll.sample("plimsoll_controller_writes_total");
      return writes >= count && writes === before;
    },
    patience,
  );

  const from = performance.now();
  const cores = meterCpu(plimsoll.process);
  await delay(MEASURE_SECONDS * 1000);
  const polls = backend.readsBetween(from, from + MEASURE_SECONDS * 1000).length;
  const result = {
    firstRoundSeconds: (Math.max(...firstReads.values()) - startedAt) / 1000,
    keptPercent: (100 * polls) / ((count * MEASURE_SECONDS) / POLL_SECONDS),
    millicores: cores() * 1000,
    peakMiB: peakRssMiB(plimsoll.process),
  };
  await cluster.stop();
  return result;
}
