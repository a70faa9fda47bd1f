// What the leader costs at rest, while its objects poll idle queues.
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "../lab/cluster.js";
import { deployment, prometheusTrigger, scaledObject } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { populate, queryFor } from "./populate.js";
import { startStandIn } from "./stand-in.js";
import { meterCpu, peakRssMiB } from "./usage.js";

const PATIENCE = { timeout: 600_000, interval: 1_000 };

/** For `startFleet`: a Deployment at zero, and its ScaledObject. */
export const sleepingObject = (name, triggers, spec) => [
  deployment(name, 0),
  scaledObject(name, triggers, spec),
];

/** A cluster with `count` objects that Plimsoll has never seen. `make` is called as `scaledJob` is. */
export async function startFleet(make, count, pollingInterval, apiServerFlags) {
  const cluster = await startCluster({ controllers: [], apiServerFlags });
  const backend = await startStandIn();
  await populate(cluster, count, (name) =>
    make(name, [prometheusTrigger(backend, queryFor(name))], { pollingInterval }),
  );
  return { cluster, backend, count, pollingInterval };
}

/** Starts a replica, and waits until it has polled each object and written what a first poll writes. */
export async function startPolling(fleet) {
  const { cluster, backend, count } = fleet;
  backend.reads.length = 0;
  const startedAt = performance.now();
  const plimsoll = await cluster.startPlimsoll();
  await until("each was polled", () => backend.distinctQueries() === count, PATIENCE);
  const firstReads = new Map(backend.reads.toReversed().map(({ query, at }) => [query, at]));
  let writes;
  await until(
    "the writes have ended",
    async () => {
      const before = writes;
      writes = (await plimsoll.sample("plimsoll_controller_writes_total")) ?? 0;
      return (
        writes === before && (await plimsoll.sample("plimsoll_reconciles_total", { result: "done" })) >= count
      );
    },
    // Some writes are left for the next poll, so a shorter quiet does not show their end.
    { ...PATIENCE, interval: 5_000 },
  );
  return { ...fleet, plimsoll, firstRoundSeconds: (Math.max(...firstReads.values()) - startedAt) / 1000 };
}

/** The warm-up is for the JIT compiler. Peak RSS counts from the start. */
export async function measurePolls(polling, { warmUpSeconds, seconds }) {
  const { plimsoll, backend, count, pollingInterval, firstRoundSeconds } = polling;
  await delay(warmUpSeconds * 1000);
  const from = performance.now();
  const cores = meterCpu(plimsoll.process);
  await delay(seconds * 1000);
  const polls = backend.readsBetween(from, from + seconds * 1000).length;
  return {
    firstRoundSeconds,
    /** On the wall clock. */
    from: performance.timeOrigin + from,
    polls,
    millicores: cores() * 1000,
    keptPercent: (100 * polls) / ((count * seconds) / pollingInterval),
    failedReads: (await plimsoll.sample("plimsoll_backend_errors_total")) ?? 0,
    peakMiB: peakRssMiB(plimsoll.process),
  };
}
