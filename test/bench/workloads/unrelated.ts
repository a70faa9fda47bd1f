// What a crowded cluster costs: objects that no definition refers to, seen as they are made and at a start.
import { startCluster } from "../../lab/cluster.js";
import { credentials, jobTemplate, prometheusTrigger, scaledJob, secret } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure } from "../figures.js";
import { populate } from "../populate.js";
import { startStandIn } from "../stand-in.js";
import { HEAP_PROBE, retainedHeapMiB } from "../usage.js";

const EACH = 10_000;

export default async function () {
  const cluster = await startCluster({ controllers: [] });
  const backend = await startStandIn();
  // With this ScaledJob, Plimsoll has a reason to watch all three kinds.
  const trigger = prometheusTrigger(backend, "backlog", "1", { authModes: "bearer" });
  await cluster.apply([
    ...credentials("login", { bearerToken: "first" }),
    scaledJob("app", [{ ...trigger, authenticationRef: { name: "login" } }]),
  ]);
  const plimsoll = await cluster.startPlimsoll({ nodeArgs: HEAP_PROBE });

  // Once a new token is in use, the watch has delivered every Secret that came before it.
  async function heapOnceCaughtUp(bearerToken) {
    await cluster.apply(secret("login", { bearerToken }));
    await until("the token is in use", () => backend.reads.at(-1)?.authorization === `Bearer ${bearerToken}`);
    return retainedHeapMiB(plimsoll.process);
  }

  const empty = await heapOnceCaughtUp("empty");
  await populate(cluster, EACH, (name) => [
    secret(name, { value: name.padEnd(1024, "x") }),
    { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec: jobTemplate() },
    { apiVersion: "v1", kind: "Pod", metadata: { name }, ...jobTemplate().template },
  ]);
  const watched = await heapOnceCaughtUp("watched");
  await plimsoll.restart({ signal: "SIGTERM" });
  const restarted = await heapOnceCaughtUp("restarted");
  const limit = { unit: "MiB", digits: 1, atMost: 10 };
  return [
    figure("more retained heap, as they are made", watched - empty, limit),
    figure("more retained heap, after a restart", restarted - empty, limit),
  ];
}
