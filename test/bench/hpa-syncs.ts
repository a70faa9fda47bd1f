// 300 HPAs, made from ScaledObjects and run by the real HPA controller, over a backend that takes 500 ms.
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "../lab/cluster.js";
import { deployment, prometheusTrigger, scaledObject } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { figure, mean, repeat } from "./figures.js";
import { populate, queryFor } from "./populate.js";
import { startStandIn } from "./stand-in.js";
import { meterCpu, peakRssMiB } from "./usage.js";

const COUNT = 300;
/** Counted from the first sync. All HPAs fall due at once, against an empty cache. */
const SETTLE_MS = 90_000;
/** Whole periods of both the HPAs and the polls. */
const MEASURE_MS = 30_000;

/** The backend's value is the time of its answer, so every sync changes the HPA's status and shows its age. */
async function watchSyncs(cluster) {
  const syncs = [];
  const latest = new Map();
  await cluster.watch("hpa", "default", ({ object: { metadata, status } }) => {
    const quantity = status.currentMetrics?.[0]?.external?.current.averageValue;
    const previous = latest.get(metadata.name);
    if (!quantity || quantity === previous?.quantity) return;
    const at = performance.now();
    const answeredAt = parseInt(quantity) * (quantity.endsWith("k") ? 1000 : 1);
    const sync = { quantity, at, ageMs: at - answeredAt, gapMs: at - previous?.at };
    latest.set(metadata.name, sync);
    syncs.push(sync);
  });
  return { syncs, latest };
}

export async function measureHpas(replicas) {
  const controllers = ["horizontalpodautoscaling", "deployment", "replicaset"];
  const cluster = await startCluster({ hpaSyncPeriod: "15s", controllers });
  const backend = await startStandIn({ delayMs: 500, value: () => Math.floor(performance.now()) });
  await populate(cluster, COUNT, (name) => {
    // The threshold keeps every Deployment at one replica.
    const triggers = [prometheusTrigger(backend, queryFor(name), "10000000")];
    return [deployment(name), { ...scaledObject(name), spec: { scaleTargetRef: { name }, triggers } }];
  });
  const { syncs, latest } = await watchSyncs(cluster);
  await repeat(replicas, () => cluster.startPlimsoll());

  const { at: startedAt } = await until("an HPA has synced", () => syncs[0]);
  const [from, to] = [startedAt + SETTLE_MS, startedAt + SETTLE_MS + MEASURE_MS];
  await delay(from - performance.now());
  const meters = cluster.replicas.map((each) => meterCpu(each.process));
  await delay(to - performance.now());
  const millicores = Math.max(...meters.map((cores) => cores() * 1000));
  const steady = syncs.filter(({ at }) => at >= from);
  const silent = COUNT - [...latest.values()].filter(({ at }) => at >= from).length;
  if (silent > 0) throw new Error(`${silent} HPAs did not sync while they were measured`);

  const firstGaps = syncs.filter(({ gapMs }) => gapMs > 0).slice(0, COUNT / 10);
  const seconds = { unit: "s", digits: 1 };
  const gapOf = ({ gapMs }) => gapMs / 1000;
  const lastLate = syncs.findLast(({ gapMs }) => gapMs > 16_500);
  const readsPerSync = backend.readsBetween(from, to).length / steady.length;
  return [
    figure("mean sync period", mean(steady.map(gapOf)), { ...seconds, atMost: 16.5, keda: "30.8 s" }),
    figure("longest sync period", Math.max(...steady.map(gapOf)), seconds),
    figure("sync period at the overloaded start", mean(firstGaps.map(gapOf)), seconds),
    figure("first sync until the last late one", ((lastLate?.at ?? startedAt) - startedAt) / 1000, {
      unit: "s",
    }),
    figure("oldest value in an HPA's status", Math.max(...steady.map(({ ageMs }) => ageMs)) / 1000, {
      ...seconds,
      atMost: 5,
    }),
    figure("backend reads per sync", readsPerSync, { digits: 2, atMost: 1.2, keda: "1.94" }),
    figure("CPU", millicores, { unit: "millicores" }),
    figure("peak RSS", Math.max(...cluster.replicas.map((each) => peakRssMiB(each.process))), {
      unit: "MiB",
    }),
  ];
}
