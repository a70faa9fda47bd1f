// The only replica is killed and started again at once, with 300 ScaledObjects to list.
import { startCluster } from "../../lab/cluster.js";
import { deployment, prometheusTrigger, scaledObject } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure, repeat, secondsSince } from "../figures.js";
import { populate, queryFor } from "../populate.js";
import { startStandIn } from "../stand-in.js";

export default async function () {
  const cluster = await startCluster({ controllers: [] });
  const backend = await startStandIn({ value: () => 7 });
  await populate(cluster, 300, (name) => [
    deployment(name),
    scaledObject(name, [prometheusTrigger(backend, queryFor(name))], { pollingInterval: 30 }),
  ]);
  const plimsoll = await cluster.startPlimsoll();
  await until("each has an HPA", async () => (await cluster.list("hpa", "default")).length === 300, {
    interval: 500,
  });

  const ask = () => cluster.metric("default", "s0-prometheus", "scaledobject.keda.sh/name=app99");
  const times = await repeat(5, async () => {
    const killedAt = performance.now();
    await plimsoll.restart({ ready: false });
    await until("the aggregator gets a value", async () => (await ask()).value === 7, { interval: 25 });
    return secondsSince(killedAt);
  });
  return [
    figure("kill -9 until an answer, worst of 5", Math.max(...times), {
      unit: "s",
      digits: 1,
      atMost: 3,
      keda: "24 s",
    }),
  ];
}
