// `npm run demo:cluster`: a real control plane scales a Deployment on a backlog in Postgres. Then a threshold and
// a target wait meet the same surge in Redis. With `--keep`, the cluster stays up afterwards, for kubectl.
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { listTrigger, statedRate, worker } from "./closed-loop.js";
import { startCluster } from "./cluster.js";
import { openNamespace } from "./namespace.js";
import { credentials, deployment, postgresTrigger, scaledObject } from "./objects.js";
import { startPostgres } from "./postgres.js";
import { stopEverything } from "./processes.js";
import { installPrograms, programFolder } from "./programs.js";
import { startRedis } from "./redis.js";
import { until } from "./wait.js";
import { startWorkers } from "./workers.js";

const PER_REPLICA = 100;
const TARGET_SECONDS = 15;
const BACKLOGS = [0, 120, 371, 780, 250, 0];

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));

installPrograms();
console.log("Starting etcd, kube-apiserver, the HPA controller, Postgres, Redis and Plimsoll on loopback...");
const [cluster, postgres, redis] = await Promise.all([startCluster(), startPostgres(), startRedis()]);
await cluster.startPlimsoll();
const space = await openNamespace(cluster, "demo");
// Their first pods start while the first part runs.
const NAMES = ["threshold", "wait"];
const LOAD = { namespace: space.namespace, podRate: 1, startSeconds: 12 };
const fleets = await Promise.all(NAMES.map((name) => startWorkers(cluster, redis, { ...LOAD, name })));
await space.apply(NAMES.map((name) => deployment(name, 5)));

await postgres.sql("create table tasks (id int)");
await space.apply(
  credentials("db", { connection: postgres.url }),
  deployment("worker", 0),
  scaledObject("worker", [postgresTrigger("select count(*) from tasks", `${PER_REPLICA}`)]),
);

console.log(`\nThe ScaledObject wants one replica per ${PER_REPLICA} tasks.\n\nbacklog  replicas`);
let shown;
for (const backlog of BACKLOGS) {
  await postgres.sql(
    `begin; delete from tasks; insert into tasks select generate_series(1, ${backlog}); commit`,
  );
  for (let looks = 0, replicas; replicas !== Math.ceil(backlog / PER_REPLICA); looks++) {
    if (looks === 300) throw new Error(`the Deployment stayed at ${replicas} replicas`);
    replicas = await space.replicas("worker");
    const row = `${`${backlog}`.padStart(7)}  ${`${replicas}`.padStart(8)}  ${"#".repeat(replicas)}`;
    if (row !== shown) console.log((shown = row));
    await delay(200);
  }
}
console.log(`\n${(await cluster.kubectl("get", "scaledobject,hpa", "-n", space.namespace)).stdout}`);

console.log(
  `Now items should wait ${TARGET_SECONDS} s at most. A pod finishes one a second, and takes ${LOAD.startSeconds} s to start.`,
);
console.log("One workload has the textbook threshold, and the other plimsoll.dev/target-wait.\n");
await until("the first pods are ready", () => fleets.every((each) => each.ready() === 5));
// Kubernetes' default, which the lab has shortened.
const patient = {
  advanced: {
    horizontalPodAutoscalerConfig: { behavior: { scaleDown: { stabilizationWindowSeconds: 300 } } },
  },
};
const triggerOf = (name) => [listTrigger(TARGET_SECONDS, redis.address, name)];
await space.apply(
  worker(triggerOf("threshold"), undefined, patient, "threshold"),
  worker(triggerOf("wait"), statedRate(TARGET_SECONDS), {}, "wait"),
);
const rates = Array.from({ length: 75 }, (_, second) => (second < 10 ? 4 : 12));
const cells = (...texts) => texts.map((text) => `${text}`.padStart(12)).join("");
console.log(`${" ".repeat(24)}${"threshold".padStart(24)}${"target wait".padStart(24)}`);
console.log(cells("second", "arrivals/s", "pods", "wait", "pods", "wait"));
let second = 0;
const ticking = setInterval(() => {
  const states = fleets.flatMap((each) => [`${each.ready()}/${each.pods()}`, `${each.wait().toFixed(0)} s`]);
  console.log(cells((second += 5), rates[second - 1] ?? 0, ...states));
}, 5_000);
const results = await Promise.all(fleets.map((each) => each.run(rates, TARGET_SECONDS)));
clearInterval(ticking);
console.log(cells("late", "", ...results.flatMap(({ late }) => ["", `${(100 * late).toFixed(0)}%`])));
console.log(`\n${(await space.untilCondition("ScaledObject", "wait", "TargetWait", {})).message}\n`);

if (process.argv.includes("--keep")) {
  console.log(`export KUBECONFIG=${cluster.kubeconfig} PATH="$PATH:${programFolder}"`);
  console.log(`npx plimsoll explain wait -n ${space.namespace}\n\nPress Ctrl-C to stop the cluster.`);
  await once(process, "SIGINT");
}
await Promise.all(fleets.map((each) => each.stop()));
await stopEverything();
process.exit(0);
