// `npm run demo:cluster`: a real control plane scales a Deployment on a backlog in Postgres. With `--keep`, the
// cluster stays up afterwards, for kubectl.
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { startCluster } from "./cluster.js";
import { openNamespace } from "./namespace.js";
import { credentials, deployment, postgresTrigger, scaledObject } from "./objects.js";
import { startPostgres } from "./postgres.js";
import { stopEverything } from "./processes.js";
import { installPrograms, programFolder } from "./programs.js";

const PER_REPLICA = 100;
const BACKLOGS = [0, 120, 371, 780, 250, 0];

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));

installPrograms();
console.log("Starting etcd, kube-apiserver, the HPA controller, Postgres and Plimsoll on loopback...");
const [cluster, postgres] = await Promise.all([startCluster(), startPostgres()]);
await cluster.startPlimsoll();
const space = await openNamespace(cluster, "demo");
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

if (process.argv.includes("--keep")) {
  console.log(`export KUBECONFIG=${cluster.kubeconfig} PATH="$PATH:${programFolder}"`);
  console.log(`npx plimsoll explain worker -n ${space.namespace}\n\nPress Ctrl-C to stop the cluster.`);
  await once(process, "SIGINT");
}
await stopEverything();
process.exit(0);
