// 500 ScaledJobs, each with a query of its own, polling one real PostgreSQL database every 5 s.
import { startCluster } from "../../lab/cluster.js";
import { credentials, postgresTrigger, scaledJob } from "../../lab/objects.js";
import { startPostgres } from "../../lab/postgres.js";
import { until } from "../../lab/wait.js";
import { figure } from "../figures.js";
import { populate } from "../populate.js";
import { peakRssMiB } from "../usage.js";

const COUNT = 500;
const ROUNDS = 3;

export default async function () {
  const [cluster, postgres] = await Promise.all([startCluster({ controllers: [] }), startPostgres()]);
  await postgres.sql("create table tasks (app text)");
  await cluster.apply(credentials("db", { connection: postgres.url }));
  await populate(cluster, COUNT, (name) =>
    scaledJob(name, [postgresTrigger(`select count(*) from tasks where app = '${name}'`)], {
      pollingInterval: 5,
    }),
  );
  const plimsoll = await cluster.startPlimsoll({ ready: false });

  let most = 0;
  await until(`each was polled ${ROUNDS} times`, async () => {
    most = Math.max(most, await postgres.connections());
    return (await plimsoll.sample("plimsoll_backend_read_duration_seconds_count")) >= COUNT * ROUNDS;
  });
  return [
    figure("most connections at once", most, { atMost: 4, keda: "a pool per trigger" }),
    figure("failed reads", (await plimsoll.sample("plimsoll_backend_errors_total")) ?? 0, { atMost: 0 }),
    figure("peak RSS", peakRssMiB(plimsoll.process), { unit: "MiB" }),
  ];
}
