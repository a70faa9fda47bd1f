// Faults of the processes themselves, and of their installation.
import { expect } from "vitest";
import { shippedManifests } from "../../lab/cluster.js";
import { externalMetric } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { failuresIn, startLoad } from "../load.js";

/** Stops the process as the first Job of a batch leaves it. The answer, and the rest of the batch, wait for it. */
export function freezeInMidBatch(world, leader) {
  return new Promise((resolve) => {
    const end = leader.proxy.inject(({ verb, resource }) => {
      if (verb !== "POST" || resource !== "jobs") return;
      leader.process.signal("SIGSTOP");
      resolve(end());
    });
    world.changeDemand(3);
  });
}

export async function frozenLeader(world) {
  const frozen = await world.leader();
  const successor = world.replicas.find((replica) => replica !== frozen);
  const from = Date.now();
  await freezeInMidBatch(world, frozen);
  try {
    await until("the other replica leads", () => successor.isLeader());
    await world.untilDemandMet();
  } finally {
    frozen.process.signal("SIGCONT");
  }
  await frozen.untilServing();
  await world.afterPolls("batch", 2);

  expect(await frozen.isLeader()).toBe(false);
  expect(await world.runningJobs()).toHaveLength(world.backend.value("batch"));
  expect(await world.failuresSince(from, [successor])).toEqual([]);
  // Neither replica's own clock shows in what it records.
  const { status } = await world.space.get("ScaledObject", "steady");
  expect(Math.abs(Date.now() - Date.parse(status.lastActiveTime))).toBeLessThan(5 * 60_000);
}

export async function rollingRestart(world) {
  const { cluster, space, replicas } = world;
  await cluster.untilAvailable();
  const loads = [1, 2, 3].map(() => startLoad(() => space.metric("clock"), { pauseMs: 30 }));
  const exits = [];
  for (const replica of replicas) {
    exits.push(await replica.retire("SIGTERM"));
    await replica.revive();
  }
  const answers = (await Promise.all(loads.map((load) => load.stop()))).flat();
  expect(failuresIn(answers)).toEqual([]);
  expect(exits).toEqual(replicas.map(() => ({ code: 0, signal: null })));
  return { answered: answers.length };
}

/** One replica loses them while it runs, and the other starts without them. */
export async function missingCrdAndRule(world) {
  const { cluster, space, replicas, backend } = world;
  const manifests = await shippedManifests();
  const [crd, role] = ["clustertriggerauthentications.keda.sh", "plimsoll-workloads"].map((name) =>
    manifests.find(({ metadata }) => metadata.name === name),
  );
  const leader = await world.leader();
  const follower = replicas.find((replica) => replica !== leader);
  const from = Date.now();
  const shared = { kind: "ClusterTriggerAuthentication", name: "shared" };

  await cluster.remove(crd.kind, undefined, crd.metadata.name);
  await cluster.apply({ ...role, rules: role.rules.filter(({ resources }) => !resources.includes("jobs")) });
  await follower.retire("SIGKILL");
  await follower.revive();
  // Permission for a watch is checked only when it opens.
  leader.proxy.expire("jobs");
  for (const complaint of [
    `does not serve ${crd.metadata.name}; install its CRD`,
    "RBAC does not let Plimsoll list and watch jobs.batch",
  ])
    await until(`both replicas log "${complaint}"`, () =>
      replicas.every((replica) => replica.logs().includes(complaint)),
    );

  const jobs = await world.runningJobs();
  world.changeDemand();
  await space.apply(externalMetric("needy", { ...world.trigger("needy"), authenticationRef: shared }));
  await until("a query names the CRD", async () =>
    (await follower.query(space.namespace, "needy")).body.message.includes("install its CRD"),
  );
  await until("an Event on the ScaledJob names the rule", async () =>
    (await space.list("Event")).some(
      ({ involvedObject, message }) => involvedObject.name === "batch" && message.includes("RBAC"),
    ),
  );
  await space.untilReplicas("waking", backend.value("waking"));
  expect(await world.runningJobs()).toHaveLength(jobs.length);

  await cluster.apply([crd, role]);
  await cluster.apply(
    [
      { apiVersion: "v1", kind: "Secret", metadata: { name: "shared" }, stringData: { token: world.token } },
      {
        apiVersion: "keda.sh/v1alpha1",
        kind: shared.kind,
        metadata: { name: "shared", annotations: { "plimsoll.dev/allowed-namespaces": space.namespace } },
        spec: { secretTargetRef: [{ parameter: "bearerToken", name: "shared", key: "token" }] },
      },
    ],
    { namespace: "plimsoll" },
  );
  for (const replica of replicas)
    await until(
      `${replica.name} serves the metric`,
      async () => (await replica.query(space.namespace, "needy")).status === 200,
    );
  await Promise.all([world.untilDemandMet(), space.remove("ExternalMetric", "needy")]);
  expect(await world.failuresSince(from)).toEqual([]);
}
