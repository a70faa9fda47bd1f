// 1,000 ScaledObjects with a target wait and a counter each, under the real HPA controller. Each is read every 5 s.
import { setTimeout as delay } from "node:timers/promises";
import { learnedRate, statedRate, worker } from "../../lab/closed-loop.js";
import { startCluster } from "../../lab/cluster.js";
import { deployment, externalMetric, prometheusTrigger } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { markReady } from "../../lab/workers.js";
import { figure } from "../figures.js";
import { populate, queryFor } from "../populate.js";
import { startStandIn } from "../stand-in.js";
import { meterCpu, peakRssMiB } from "../usage.js";

const COUNT = 1_000;
/** Whole periods of the HPAs, the polls and the writes of status. */
const MEASURE_SECONDS = 60;

export default async function () {
  const cluster = await startCluster({ controllers: [] });
  // An item arrives and is finished every two seconds, which one pod keeps up with.
  const backlog = await startStandIn();
  const counter = await startStandIn({ value: () => Math.floor(performance.now() / 2_000) });
  await populate(cluster, COUNT, (name) => [
    deployment(name),
    externalMetric(name, prometheusTrigger(counter, queryFor(name))),
    worker(
      [prometheusTrigger(backlog, queryFor(name), "30")],
      { ...statedRate(30), ...learnedRate(30, name) },
      {},
      name,
    ),
  ]);
  cluster.startControllers(["horizontalpodautoscaling", "deployment", "replicaset"], "15s", "5m");
  const slowly = { timeout: 240_000, interval: 3_000 };
  const pods = await until(
    "every pod exists",
    async () => {
      const found = await cluster.list("Pod", "default");
      return found.length === COUNT && found;
    },
    slowly,
  );
  for (const { metadata } of pods) await markReady(cluster, metadata);

  const plimsoll = await cluster.startPlimsoll();
  const sized = async () =>
    (await plimsoll.metrics()).filter(({ name }) => name === "plimsoll_object_pod_rate").length;
  await until("every object is sized", async () => (await sized()) === COUNT, {
    ...slowly,
    interval: 10_000,
  });
  await delay(30_000);

  const counts = async () => ({
    queries: await plimsoll.sample("plimsoll_queries_total", { code: "200" }),
    at: performance.now(),
  });
  const [before, from, cores] = [await counts(), Date.now(), meterCpu(plimsoll.process)];
  await delay(MEASURE_SECONDS * 1000);
  const [after, millicores] = [await counts(), cores() * 1000];
  const seconds = (after.at - before.at) / 1000;
  const writes = cluster
    .writes()
    .filter(({ time, resource }) => time >= from && resource === "scaledobjects");
  const every = (times) => (seconds * COUNT) / times;
  return [
    figure("mean sync period", every(after.queries - before.queries), { unit: "s", digits: 1, atMost: 16.5 }),
    figure("mean time between polls", every(counter.readsBetween(before.at, after.at).length), {
      unit: "s",
      digits: 1,
    }),
    figure("mean time between an object's writes", every(writes.length), { unit: "s" }),
    figure("CPU", millicores, { unit: "millicores" }),
    figure("peak RSS", peakRssMiB(plimsoll.process), { unit: "MiB", atMost: 200 }),
  ];
}
