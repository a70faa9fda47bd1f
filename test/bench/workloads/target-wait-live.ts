// Ten minutes in real time, on the real HPA controller and a real Redis. Three workloads get the same arrivals: ten a
// second, and twenty in the middle third. Pods take 40 s to start. Plimsoll is killed while the surge's pods start.
import { setTimeout as delay } from "node:timers/promises";
import { learnedRate, listTrigger, poisson, replayQueue, statedRate, worker } from "../../lab/closed-loop.js";
import { startCluster } from "../../lab/cluster.js";
import { openNamespace } from "../../lab/namespace.js";
import { deployment, externalMetric } from "../../lab/objects.js";
import { startRedis } from "../../lab/redis.js";
import { until } from "../../lab/wait.js";
import { startWorkers } from "../../lab/workers.js";
import { figure } from "../figures.js";

const [SECONDS, RATE, KILL_AT, FIRST_COUNT] = [600, 10, 230, 11];
const LOAD = { podRate: 1, startSeconds: 40, targetSeconds: 30 };
const POLICIES = { threshold: undefined, stated: statedRate(30), learned: learnedRate(30) };

export default async function () {
  const [cluster, redis] = await Promise.all([startCluster({ controllers: [] }), startRedis()]);
  // Kubernetes' defaults, which the lab would shorten.
  cluster.startControllers(["horizontalpodautoscaling", "deployment", "replicaset"], "15s", "5m");
  const plimsoll = await cluster.startPlimsoll();
  const space = await openNamespace(cluster, "wait");
  const { namespace } = space;
  const names = Object.keys(POLICIES);
  const objects = names.map((name) =>
    worker([listTrigger(30, redis.address, name)], POLICIES[name], {}, name),
  );
  const fleets = await Promise.all(
    names.map((name) => startWorkers(cluster, redis, { namespace, name, ...LOAD })),
  );
  await space.apply(names.map((name) => deployment(name, FIRST_COUNT)));
  await until("the first pods are ready", () => fleets.every((each) => each.ready() === FIRST_COUNT), {
    timeout: 120_000,
  });
  await space.apply(externalMetric("finished", listTrigger(1, redis.address, "learned-finished")), objects);

  const arrivals = poisson(
    Array.from({ length: SECONDS }, (_, at) => (Math.floor((3 * at) / SECONDS) === 1 ? 2 * RATE : RATE)),
  );
  const from = performance.now();
  const log = setInterval(() => {
    const states = fleets.map(
      (each, index) => `${names[index]} ${each.ready()}/${each.pods()} pods, ${each.wait().toFixed(0)} s`,
    );
    console.error(`  ${((performance.now() - from) / 1000).toFixed(0)} s: ${states.join("; ")}`);
  }, 10_000);
  const [results] = await Promise.all([
    Promise.all(fleets.map((each) => each.run(arrivals, LOAD.targetSeconds))),
    delay(KILL_AT * 1000).then(() => plimsoll.restart({ signal: "SIGKILL" })),
  ]);
  clearInterval(log);

  const writes = await space.writes();
  const rows = [];
  for (const [index, name] of names.entries()) {
    const { cost, late, longest } = results[index];
    const model = await replayQueue(objects[index], { arrivals, ...LOAD }, FIRST_COUNT);
    const targets = POLICIES[name] ? { late: 2, cost: 1.6 } : {};
    const own = writes.filter((write) => write.resource === "scaledobjects" && write.name === name);
    rows.push(
      figure(`${name}: late`, 100 * late, { unit: "%", digits: 1, atMost: targets.late }),
      figure(`${name}: longest wait`, longest, { unit: "s" }),
      figure(`${name}: cost`, cost, { digits: 2, atMost: targets.cost }),
      figure(
        `${name}: late, off the simulated ${(100 * model.late).toFixed(1)}%`,
        100 * Math.abs(late - model.late),
        { unit: "points", digits: 1, atMost: 3 },
      ),
      figure(
        `${name}: cost, off the simulated ${model.cost.toFixed(2)}`,
        100 * Math.abs(model.cost / cost - 1),
        { unit: "%", digits: 1, atMost: 10 },
      ),
      figure(`${name}: writes of its status`, own.length),
    );
  }
  return rows;
}
