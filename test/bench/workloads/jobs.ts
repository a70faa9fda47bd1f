// ScaledJobs that Plimsoll has never seen, each polling an idle queue every 5 s.
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "../../lab/cluster.js";
import { prometheusTrigger, scaledJob } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure } from "../figures.js";
import { populate, queryFor } from "../populate.js";
import { startStandIn } from "../stand-in.js";
import { meterCpu, peakRssMiB } from "../usage.js";

const POLL_SECONDS = 5;
/** For the JIT compiler. Peak RSS counts from the start. */
const WARM_UP_SECONDS = 20;
const MEASURE_SECONDS = 30;

async function measurePolls(count) {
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

  await delay(WARM_UP_SECONDS * 1000);
  const from = performance.now();
  const cores = meterCpu(plimsoll.process);
  await delay(MEASURE_SECONDS * 1000);
  const polls = backend.readsBetween(from, from + MEASURE_SECONDS * 1000).length;
  const result = {
    firstRoundSeconds: (Math.max(...firstReads.values()) - startedAt) / 1000,
    millicores: cores() * 1000,
    keptPercent: (100 * polls) / ((count * MEASURE_SECONDS) / POLL_SECONDS),
    failedReads: (await plimsoll.sample("plimsoll_backend_errors_total")) ?? 0,
    peakMiB: peakRssMiB(plimsoll.process),
  };
  await cluster.stop();
  return result;
}

export default async function () {
  const few = await measurePolls(500);
  const many = await measurePolls(5_000);
  const [seconds, percent] = [
    { unit: "s", digits: 1 },
    { unit: "%", digits: 1 },
  ];
  const tenfold = { unit: "times", digits: 1, atMost: 10 };
  return [
    figure("500: peak RSS", few.peakMiB, { unit: "MiB", atMost: 160, keda: "250 MiB" }),
    figure("500: CPU", few.millicores, { unit: "millicores", atMost: 70, keda: "70 millicores" }),
    figure("500: start until each was polled", few.firstRoundSeconds, {
      ...seconds,
      atMost: 15,
      keda: "215 s",
    }),
    figure("500: polls kept", few.keptPercent, percent),
    figure("5,000: peak RSS", many.peakMiB, { unit: "MiB", atMost: 400 }),
    figure("5,000: CPU", many.millicores, { unit: "millicores" }),
    figure("5,000: start until each was polled", many.firstRoundSeconds, seconds),
    figure("5,000: polls kept", many.keptPercent, { ...percent, atLeast: 95 }),
    figure("failed reads, at either size", few.failedReads + many.failedReads),
    figure("RSS, 5,000 against 500", many.peakMiB / few.peakMiB, tenfold),
    figure("CPU, 5,000 against 500", many.millicores / few.millicores, tenfold),
  ];
}
