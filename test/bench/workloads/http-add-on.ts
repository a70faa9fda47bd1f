// A first request reaches a stand-in for KEDA's HTTP add-on, which keeps the add-on's own intervals. The clock stops
// when a replica is asked for.
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "../../lab/cluster.js";
import { startHttpAddOn } from "../../lab/http-add-on.js";
import { openNamespace } from "../../lab/namespace.js";
import { deployment } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure, mean } from "../figures.js";

const WORKLOADS = 10;

export default async function () {
  const cluster = await startCluster({ controllers: [] });
  const space = await openNamespace(cluster, "http");
  await cluster.startPlimsoll();
  const wokeAt = new Map();
  await cluster.watch("Deployment", space.namespace, ({ object: { metadata, spec } }) => {
    if (spec.replicas > 0 && !wokeAt.has(metadata.name)) wokeAt.set(metadata.name, performance.now());
  });

  const seconds = [];
  for (let index = 0; index < WORKLOADS; index++) {
    const name = `web${index}`;
    const addOn = await startHttpAddOn(space.namespace, name);
    await space.apply(deployment(name, 0), addOn.scaledObject({ minReplicaCount: 0 }));
    await space.untilCondition("ScaledObject", name, "Active", { status: "False" });
    await until("the stream is open", () => addOn.scaler.streams.size === 1);
    // The requests fall all over the add-on's intervals.
    await delay(1_000 + index * 70);
    const sentAt = performance.now();
    const request = addOn.request();
    seconds.push(((await until(`${name} wakes`, () => wokeAt.get(name))) - sentAt) / 1000);
    addOn.answerAll();
    await request;
    addOn.stop();
  }
  return [
    figure("until a replica is asked for", mean(seconds), { unit: "s", digits: 2 }),
    figure("the slowest", Math.max(...seconds), { unit: "s", digits: 2, atMost: 1 }),
  ];
}
