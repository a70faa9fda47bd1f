// No restart or change of leader rescales anything. The Lease has its shipped timing here.
import { beforeAll, expect, test } from "vitest";
import { startCluster } from "../lab/cluster.js";
import { startLoads } from "../lab/loads.js";
import { deployment, externalMetric, postgresTrigger, scaledObject } from "../lab/objects.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";

const PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas";
const SELECTOR = "scaledobject.keda.sh/name=app";
const PAUSED_LONG_AGO = {
  pausedReplicaCount: 0,
  conditions: [{ type: "Paused", status: "True", reason: "ScaledObjectPaused" }],
};

let cluster, loads, replicas, steady, steadySince;

const open = (prefix) => loads.openNamespace(cluster, prefix);
const follower = (leader) => replicas.find((replica) => replica !== leader);

/** Two replicas from a load of 2, with a cooldown that ends only when the test lets it. */
async function busy(prefix, spec) {
  const space = await open(prefix);
  await space.set(2);
  await space.apply(deployment("app"), scaledObject("app", [space.trigger()], spec));
  await space.untilReplicas("app", 2);
  return space;
}

async function sleptAt(space) {
  await space.untilReplicas("app", 0);
  const write = await until("the write is in the audit log", async () =>
    (await space.writes("deployments")).at(-1),
  );
  return new Date(write.time).getTime();
}

beforeAll(async () => {
  [cluster, loads] = await Promise.all([startCluster(), startLoads()]);
  replicas = await Promise.all([cluster.startPlimsoll(), cluster.startPlimsoll()]);

  // Its value moves with every read, but it stays active and at one replica.
  steady = await open("steady");
  const wobbling = postgresTrigger("select 1 + random()", "5");
  await steady.apply(deployment("app"), scaledObject("app", [wobbling]), externalMetric("app", wobbling));
  await steady.untilCondition("ScaledObject", "app", "HPAActive", { reason: "HPAActive" });
  steadySince = Date.now();
});

test("both replicas answer, fallback included, and only the leader writes", async () => {
  const space = await busy("pair", { fallback: { failureThreshold: 1, replicas: 3 } });
  const served = (value) => async () => {
    const answers = await Promise.all(
      replicas.map((replica) => replica.query(space.namespace, "s0-postgresql", SELECTOR)),
    );
    return answers.every((answer) => answer.value === value);
  };
  expect(await served(2)()).toBe(true);
  await space.fail();
  await until("both serve the fallback", served(3));
  await space.remove("ScaledObject", "app");

  const leader = await untilLeader(replicas);
  expect(await leader.sample("plimsoll_controller_writes_total")).toBeGreaterThan(0);
  expect(await follower(leader).sample("plimsoll_controller_writes_total")).toBeUndefined();
});

test("the other replica leads within 5 s of a SIGTERM, and a cooldown runs on through it", async () => {
  const space = await busy("term", { cooldownPeriod: 8 });
  const leader = await untilLeader(replicas);
  const idleAt = Date.now();
  await space.set(0);
  await space.untilCondition("ScaledObject", "app", "Active", { reason: "ScalerCooldown" });

  const exit = leader.stop("SIGTERM");
  await untilLeader([follower(leader)], { timeout: 5_000 });
  expect(await exit).toEqual({ code: 0, signal: null });
  await leader.start();
  expect((await sleptAt(space)) - idleAt).toBeGreaterThanOrEqual(8_000);
});

test("the other replica leads within 20 s of a kill -9; an old pause and an old lastActiveTime change nothing", async () => {
  const [resumed, stale, cooling] = await Promise.all([
    busy("resumed"),
    busy("stale"),
    busy("cooling", { cooldownPeriod: 6 }),
  ]);
  await resumed.annotate("ScaledObject", "app", { [PAUSED_REPLICAS]: "0" });
  await resumed.untilReplicas("app", 0);
  await resumed.annotate("ScaledObject", "app", { [PAUSED_REPLICAS]: null });
  await resumed.untilReplicas("app", 2);
  const writesBefore = await resumed.writes("deployments");

  const leader = await untilLeader(replicas);
  await leader.stop("SIGKILL");
  const led = untilLeader([follower(leader)], { timeout: 20_000 });
  await stale.patch("ScaledObject", "app", { status: PAUSED_LONG_AGO }, "status");
  // The work goes on until shortly before the takeover, with nobody there to record it.
  await cooling.patch(
    "ScaledObject",
    "app",
    { status: { lastActiveTime: "2020-01-01T00:00:00Z" } },
    "status",
  );
  await cooling.set(0);
  const idleAt = Date.now();
  const successor = await led;
  const ledAt = Date.now();
  await leader.start();
  await untilRuns(successor, "ScaledObject", 3, (await cluster.list("ScaledObject")).length);

  expect(await resumed.writes("deployments")).toEqual(writesBefore);
  expect(await stale.writes("deployments")).toEqual([]);
  expect([await resumed.replicas("app"), await stale.replicas("app")]).toEqual([2, 2]);
  expect((await stale.get("ScaledObject", "app")).status.pausedReplicaCount).toBeUndefined();
  expect(await sleptAt(cooling)).toBeGreaterThan(Math.max(idleAt + 6_000, ledAt + 4_000));
});

test("a process that leads straight from its start takes no old pause for a new one", async () => {
  const space = await busy("cold");
  await space.annotate("ScaledObject", "app", { [PAUSED_REPLICAS]: "0" });
  await space.untilReplicas("app", 0);
  await space.annotate("ScaledObject", "app", { [PAUSED_REPLICAS]: null });
  await space.untilReplicas("app", 2);
  const writesBefore = await space.writes("deployments");

  await Promise.all(replicas.map((replica) => replica.stop("SIGKILL")));
  await space.patch("ScaledObject", "app", { status: PAUSED_LONG_AGO }, "status");
  await cluster.dropLease();
  await Promise.all(replicas.map((replica) => replica.start()));
  await untilRuns(
    await untilLeader(replicas),
    "ScaledObject",
    3,
    (await cluster.list("ScaledObject")).length,
  );

  await space.untilCondition("ScaledObject", "app", "Paused", { status: "False" });
  expect(await space.writes("deployments")).toEqual(writesBefore);
  expect(await space.replicas("app")).toBe(2);
});

test("a cooldown starts when a run of errors ends, not when it began", async () => {
  const space = await busy("errors", { cooldownPeriod: 3 });
  await space.fail();
  await space.untilCondition("ScaledObject", "app", "Active", { status: "Unknown" });
  await untilRuns(
    await untilLeader(replicas),
    "ScaledObject",
    5,
    (await cluster.list("ScaledObject")).length,
  );
  const recoveredAt = Date.now();
  await space.set(0);
  expect((await sleptAt(space)) - recoveredAt).toBeGreaterThanOrEqual(3_000);
});

test("through all of that, a steady object has had at most one status write a minute", async () => {
  await until("a minute has passed", () => Date.now() - steadySince > 61_000, {
    timeout: 62_000,
    interval: 500,
  });
  const writes = (await steady.writes()).filter(
    ({ time, resource }) => resource !== "events" && new Date(time).getTime() > steadySince,
  );
  expect(writes.filter(({ subresource }) => subresource !== "status")).toEqual([]);
  for (const kind of ["scaledobjects", "externalmetrics"]) {
    const count = writes.filter(({ resource }) => resource === kind).length;
    expect(count).toBeLessThanOrEqual(Math.ceil((Date.now() - steadySince) / 60_000));
  }
  expect(await steady.replicas("app")).toBe(1);
});
