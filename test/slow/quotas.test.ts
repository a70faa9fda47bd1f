// Quotas with the real HPA and Job controllers and a real Postgres. Every case watches the sum throughout.
import { setTimeout as delay } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { startCluster } from "../lab/cluster.js";
import { plimsoll as runCommand } from "../lab/command.js";
import { finishJob, isFinished, watchJobs } from "../lab/jobs.js";
import { startLoads } from "../lab/loads.js";
import {
  deployment,
  externalMetric,
  postgresTrigger,
  scaledJob,
  scaledObject,
  scalingQuota,
} from "../lab/objects.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";

const URGENT = { "plimsoll.dev/priority": "10" };
let cluster, loads, plimsoll;

/** Replays all changes in the order in which the API server stored them. */
async function watchSum(spaces, costs = {}) {
  const events = [];
  for (const { namespace } of spaces)
    for (const kind of ["Deployment", "Job"])
      await cluster.watch(kind, namespace, ({ type, object }) => {
        const { uid, name, resourceVersion } = object.metadata;
        const count =
          kind === "Job" ? Number(!isFinished(object)) : object.spec.replicas * (costs[name] ?? 1);
        events.push({ uid, version: Number(resourceVersion), count: type === "DELETED" ? 0 : count });
      });
  return () => {
    const counts = new Map();
    const sums = events
      .toSorted((a, b) => a.version - b.version)
      .map(({ uid, count }) => [...counts.set(uid, count).values()].reduce((a, b) => a + b));
    return Math.max(...sums);
  };
}

async function addMember(space, name, load, { spec, annotations, container } = {}) {
  await space.set(load, name);
  await space.apply(
    deployment(name, 0, container),
    scaledObject(name, [space.trigger("1", name)], spec, annotations),
  );
}

async function open(prefix, limit, { costs, ...spec } = {}) {
  const space = await loads.openNamespace(cluster, prefix);
  await space.apply(scalingQuota("gpus", limit, spec));
  return { ...space, mostAtOnce: await watchSum([space], costs) };
}

const untilCounts = (space, counts) =>
  until(`the counts are ${JSON.stringify(counts)}`, async () => {
    const found = (await space.list("Deployment")).map(({ metadata, spec }) => [
      metadata.name,
      spec.replicas,
    ]);
    expect(Object.fromEntries(found)).toEqual(counts);
    return true;
  });

const afterMorePolls = async (replica = plimsoll) =>
  untilRuns(replica, "ScaledObject", 3, (await cluster.list("ScaledObject")).length);
const scaleWrites = async (space) =>
  (await space.writes()).filter(({ resource }) => /^(deployments|horizontalpod)/.test(resource));

beforeAll(async () => {
  [cluster, loads] = await Promise.all([startCluster(), startLoads()]);
  plimsoll = await cluster.startPlimsoll();
});

describe.concurrent("with one replica running", () => {
  test("equals share evenly, an urgent member wakes into their room, and all of it is explained", async ({
    annotate,
  }) => {
    const space = await open("urgent", 8);
    await addMember(space, "a", 6);
    await untilCounts(space, { a: 6 });
    await addMember(space, "b", 5);
    await addMember(space, "urgent", 0, { annotations: URGENT });
    await untilCounts(space, { a: 4, b: 4, urgent: 0 });

    await space.set(4, "urgent");
    const askedAt = performance.now();
    await untilCounts(space, { a: 2, b: 2, urgent: 4 });
    await annotate(
      `the urgent member had its replicas ${Math.round(performance.now() - askedAt)} ms after its work arrived`,
    );

    const shows = (args, expected) =>
      until(`${args[0]} shows it`, async () => {
        const { stdout } = await runCommand([
          ...args,
          "-n",
          space.namespace,
          "--kubeconfig",
          cluster.kubeconfig,
        ]);
        expect(stdout).toContain(expected);
        return true;
      });
    for (const args of [["status"], ["explain", "so/a"], ["history", "so/a"]])
      await shows(args, "wants 6, has 2: quota gpus");
    expect((await cluster.kubectl("get", "scalingquota", "-n", space.namespace)).stdout).toMatch(
      /LIMIT +USED +DEMAND.*\ngpus +8 +8 +15 /,
    );
    expect(
      await plimsoll.sample("plimsoll_quota_missing_replicas", {
        object_namespace: space.namespace,
        name: "a",
      }),
    ).toBe(4);

    await space.set(0, "urgent");
    await untilCounts(space, { a: 4, b: 4, urgent: 0 });
    expect(space.mostAtOnce()).toBe(8);
  });

  test("the odd replica stays put, and so does all else when the quota turns invalid", async () => {
    const space = await open("steady", 5);
    await addMember(space, "b", 9);
    await untilCounts(space, { b: 5 });
    await addMember(space, "a", 9);
    await untilCounts(space, { a: 2, b: 3 });
    await afterMorePolls();
    const before = await scaleWrites(space);
    await space.set(8, "b");
    await afterMorePolls();
    await space.patch("ScalingQuota", "gpus", { spec: { limit: "five" } });
    await space.untilCondition("ScalingQuota", "gpus", "Ready", { status: "False", message: /spec.limit/ });
    await afterMorePolls();
    expect([await scaleWrites(space), space.mostAtOnce()]).toEqual([before, 5]);
    await space.remove("ScalingQuota", "gpus");
    await untilCounts(space, { a: 9, b: 8 });
  });

  test("running Jobs are not deleted to make room, and not replaced either", async () => {
    const space = await open("jobs", 4);
    const record = await watchJobs(cluster, space);
    await space.set(9);
    await space.apply(scaledJob("work", [space.trigger()]));
    const jobs = await record.untilRunning(4);
    await space.untilCondition("ScaledJob", "work", "ScalingLimited", {
      message: "wants 9, has 4: quota gpus",
    });
    const explained = await runCommand([
      "explain",
      "sj/work",
      "-n",
      space.namespace,
      "--kubeconfig",
      cluster.kubeconfig,
    ]);
    expect(explained.stdout).toContain("wants 9, has 4: quota gpus");
    await addMember(space, "urgent", 3, { annotations: URGENT });
    await until("the Jobs' share has fallen", async () =>
      (await space.get("ScalingQuota", "gpus")).status.members.some(
        ({ name, share }) => name.startsWith("ScaledJob") && share === 1,
      ),
    );
    for (const job of jobs) await finishJob(space, job, "Succeeded");
    await untilCounts(space, { urgent: 3 });
    await record.untilRunning(1);
    expect([record.deleted, record.everSeen.size, space.mostAtOnce()]).toEqual([[], 5, 4]);
  });

  test("busy pods, a paused member and one that cannot be read keep their room", async () => {
    const space = await open("kept", 9);
    const pods = `select unnest(pods) as pod, 1 as value from busy`;
    await loads.postgres.sql("create table busy (pods text[])");
    await space.apply(externalMetric("working", postgresTrigger(pods)));
    await addMember(space, "busy", 3, { annotations: { "plimsoll.dev/busy-pods": "working" } });
    for (const name of ["paused", "broken"]) await addMember(space, name, 3);
    await untilCounts(space, { busy: 3, paused: 3, broken: 3 });
    const names = await until("it has pods", async () => {
      const found = await space.list("Pod", "app=busy");
      return found.length === 3 && found.slice(1).map(({ metadata }) => metadata.name);
    });
    await loads.postgres.sql("insert into busy values ($1)", [names]);
    await space.annotate("ScaledObject", "paused", { "autoscaling.keda.sh/paused": "true" });
    await space.fail("broken");
    await space.untilCondition("ScaledObject", "busy", "BusyPods", { message: /2 busy pods/ });
    await space.untilCondition("ScaledObject", "broken", "Ready", { status: "False" });

    await addMember(space, "urgent", 9, { annotations: URGENT });
    await untilCounts(space, { busy: 2, paused: 3, broken: 3, urgent: 1 });
    await afterMorePolls();
    expect((await space.list("Pod", "app=busy")).map(({ metadata }) => metadata.name)).toEqual(names);
    expect(space.mostAtOnce()).toBe(9);
  });

  test("a cluster quota goes by its owner's priorities and the pods' GPUs, beside a namespace's own", async () => {
    const [live, lab] = await Promise.all(
      ["live", "lab"].map((prefix) => loads.openNamespace(cluster, prefix)),
    );
    const named = (...spaces) => ({
      matchExpressions: [
        {
          key: "kubernetes.io/metadata.name",
          operator: "In",
          values: spaces.map(({ namespace }) => namespace),
        },
      ],
    });
    const spec = {
      resource: "nvidia.com/gpu",
      namespaceSelector: named(live, lab),
      priorities: [{ priority: 1, namespaceSelector: named(live) }],
    };
    await cluster.apply({ ...scalingQuota("shared", 8, spec), kind: "ClusterScalingQuota" });
    await live.apply(scalingQuota("connections", 10));
    const mostAtOnce = await watchSum([live, lab], { serve: 2 });
    const gpus = (count) => ({ resources: { limits: { "nvidia.com/gpu": count } } });

    await addMember(lab, "train", 9, { container: gpus(1), annotations: URGENT });
    await untilCounts(lab, { train: 8 });
    await addMember(live, "serve", 9, {
      container: gpus(2),
      annotations: { "plimsoll.dev/replica-cost": "5" },
    });
    await Promise.all([untilCounts(live, { serve: 2 }), untilCounts(lab, { train: 4 })]);
    await live.patch("ScalingQuota", "connections", { spec: { limit: 100 } });
    await Promise.all([untilCounts(live, { serve: 3 }), untilCounts(lab, { train: 2 })]);
    expect(mostAtOnce()).toBe(8);
    await cluster.remove("ClusterScalingQuota", undefined, "shared");
  });

  test("minimums that alone pass the limit hold, and the quota says so", async () => {
    const space = await open("minimums", 3);
    for (const name of ["a", "b"]) await addMember(space, name, 9, { spec: { minReplicaCount: 2 } });
    await untilCounts(space, { a: 2, b: 2 });
    await space.untilCondition("ScalingQuota", "gpus", "Exceeded", { reason: "MinimumsAboveLimit" });
    expect(space.mostAtOnce()).toBe(4);
  });
});

test("a quota that cannot be seen changes no count, and is followed again once it can", async () => {
  for (const kind of ["ScaledObject", "ScaledJob"])
    for (const { metadata } of await cluster.list(kind))
      await cluster.remove(kind, metadata.namespace, metadata.name);
  const space = await open("unseen", 4);
  await addMember(space, "low", 9);
  await addMember(space, "urgent", 0, { annotations: URGENT });
  await untilCounts(space, { low: 4, urgent: 0 });
  await space.untilCondition("ScaledObject", "urgent", "UnderQuota", { status: "True" });
  const { rules } = await cluster.get("ClusterRole", undefined, "plimsoll-workloads");
  const grant = (rules) => cluster.patch("ClusterRole", undefined, "plimsoll-workloads", { rules });
  await grant(
    rules
      .map((rule) => ({ ...rule, resources: rule.resources.filter((each) => each !== "scalingquotas") }))
      .filter(({ resources }) => resources.length > 0),
  );
  await plimsoll.restart({ signal: "SIGTERM" });
  await space.set(2, "urgent");
  await space.untilCondition("ScaledObject", "urgent", "UnderQuota", { reason: "Held" });
  await afterMorePolls();
  await untilCounts(space, { low: 4, urgent: 0 });
  await grant(rules);
  await untilCounts(space, { low: 2, urgent: 2 });
  expect(space.mostAtOnce()).toBe(4);
});

test(
  "the sum holds through kill -9 and changes of leader in the middle of hand-overs",
  { timeout: 180_000 },
  async () => {
    const space = await open("killed", 6);
    await addMember(space, "low", 6);
    await addMember(space, "urgent", 0, { annotations: URGENT });
    await untilCounts(space, { low: 6, urgent: 0 });
    const replicas = [plimsoll, await cluster.startPlimsoll()];
    const replaceLeader = async () => {
      const leader = await untilLeader(replicas);
      await leader.stop("SIGKILL");
      await cluster.dropLease();
      await leader.start();
    };
    const shareOfLow = async () => (await space.get("ScalingQuota", "gpus")).status.members[0].share;

    for (const afterMs of [0, 1_200]) {
      await space.set(5, "urgent");
      await until("the hand-over has begun", async () => (await shareOfLow()) === 1, { interval: 10 });
      await delay(afterMs);
      await replaceLeader();
      await untilCounts(space, { low: 1, urgent: 5 });
      await space.set(0, "urgent");
      await untilCounts(space, { low: 6, urgent: 0 });
    }
    await afterMorePolls(await untilLeader(replicas));
    const before = await scaleWrites(space);
    await replaceLeader();
    await afterMorePolls(await untilLeader(replicas));
    expect([await scaleWrites(space), space.mostAtOnce()]).toEqual([before, 6]);
  },
);
