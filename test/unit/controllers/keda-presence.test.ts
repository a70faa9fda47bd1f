import { expect, test } from "vitest";
import { KedaPresence } from "../../../src/controllers/runtime/keda-presence.js";
import { Ownership } from "../../../src/controllers/runtime/ownership.js";
import { CLUSTER_TRIGGER_AUTHENTICATION, EXTERNAL_METRIC, SCALED_JOB } from "../../../src/resources/kinds.js";
import { manualTelemetry } from "../api/fixtures.js";
import { clientOf, leaseIn, operatorPod } from "../kube/keda-fixtures.js";
import { apiError, scriptedCluster } from "../kube/scripted-client.js";

const KEY = "keda/operator.keda.sh";
const lease = (renewal, holder = "keda") => leaseIn("keda", holder, undefined, renewal);
const never = () => new Promise(() => {});

async function seeing(leases, world = {}) {
  const { cluster, api, clock, telemetry } = scriptedCluster();
  // The watch is scripted, and the other questions are answered from `world`.
  const answering = new Proxy(cluster, {
    get: (_, name) =>
      name === "client"
        ? clientOf(world, clock)
        : name === "inform"
          ? cluster.inform.bind(cluster)
          : cluster[name],
  });
  const keda = new KedaPresence(answering, telemetry, {
    ownLease: "keda/plimsoll",
    namespacesInUse: () => [],
  });
  expect(keda.known).toBe(false);
  await api.sync(leases);
  return { keda, api, clock, active: () => keda.operators[0]?.lease };
}

test("the nodes' Leases are left on the API server", async () => {
  const { api } = await seeing([]);
  expect(api.calls.map(({ query }) => query.fieldSelector)).toEqual(
    Array(2).fill("metadata.namespace!=kube-node-lease"),
  );
});

test("a Lease counts for its duration from each change that is seen", async () => {
  const { keda, api, clock, active } = await seeing([lease(1)]);
  await clock.advance(14_000);
  expect([keda.known, active()]).toEqual([true, KEY]);
  await api.last().send("MODIFIED", lease(2));
  await clock.advance(14_999);
  expect(active()).toBe(KEY);
  await clock.advance(1);
  expect(active()).toBeUndefined();
  await api.last().send("MODIFIED", lease(3));
  expect(active()).toBe(KEY);
});

test.for([
  ["released", "MODIFIED", lease(2, "")],
  ["deleted", "DELETED", lease(2)],
])("a Lease that is %s counts no longer", async ([, type, object]) => {
  const { api, active } = await seeing([lease(1)]);
  await api.last().send(type, object);
  expect(active()).toBeUndefined();
});

test("a Lease that was abandoned long ago counts only once it is renewed", async () => {
  const { keda, api, clock, active } = await seeing([]);
  const abandoned = lease(1);
  abandoned.spec.renewTime = new Date(clock.now() - 2 * 3_600_000).toISOString();
  await api.last().send("ADDED", abandoned);
  expect([keda.known, active()]).toEqual([true, undefined]);
  await api.last().send("MODIFIED", lease(2));
  expect(active()).toBe(KEY);
});

test("Plimsoll's own Lease does not count in KEDA's namespace", async () => {
  const { keda } = await seeing([leaseIn("keda", "laptop", "plimsoll")]);
  expect([keda.known, keda.operators]).toEqual([true, []]);
});

test("an outage does not pass for KEDA's departure", async () => {
  const { keda, api, clock, active } = await seeing([lease(1)]);
  expect(keda.known).toBe(true);
  api.reachable = false;
  for (let second = 0; second < 60; second++) {
    await clock.advance(1_000);
    expect(active()).toBe(KEY);
  }
  api.reachable = true;
  await clock.advance(3_000);
  await api.last().open();
  expect([keda.known, active()]).toEqual([true, KEY]);
  await clock.advance(15_000);
  expect(active()).toBeUndefined();
});

test("an outage does not bring a lapsed Lease back", async () => {
  const { keda, api, clock, active } = await seeing([lease(1)]);
  await clock.advance(15_000);
  api.reachable = false;
  await clock.advance(3_000);
  expect([keda.known, active()]).toEqual([false, undefined]);
});

test("nothing is known while a new holder in KEDA's namespace is looked into", async () => {
  const world = { pods: [operatorPod("keda", "old", { watch: "a" })] };
  const { keda, api, clock } = await seeing([lease(1, "old")], world);
  expect([keda.known, keda.operators[0].namespaces]).toEqual([true, ["a"]]);
  world.pods = [operatorPod("keda", "new", { watch: "b" })];
  world.before = () => Promise.reject(apiError(500));
  await api.last().send("MODIFIED", lease(2, "new"));
  await clock.advance(3_000);
  expect(keda.known).toBe(false);
  world.before = undefined;
  await api.last().send("MODIFIED", lease(3, "new"));
  expect([keda.known, keda.operators[0].namespaces]).toEqual([true, ["b"]]);
});

test("a rollout's next pod is seen before it could take the Lease", async () => {
  const world = { pods: [operatorPod("ops", "old", { watch: "a" })], rights: ["ops/operator"] };
  const { keda, api, clock } = await seeing([leaseIn("ops", "old")], world);
  world.pods.push(operatorPod("ops", "new", { watch: "a,b" }));
  await clock.advance(6_000);
  await api.last().send("MODIFIED", leaseIn("ops", "old", undefined, 2));
  expect(keda.operators[0].namespaces).toEqual(["a", "b"]);
});

test("a tenant that keeps changing its holders stops nothing, costs little, and hides no real operator", async () => {
  const world = { pods: [operatorPod("ops", "real")], rights: ["ops/operator"] };
  const { keda, api, clock, active } = await seeing([], world);
  for (let change = 0; change < 1_000; change++) {
    await api.last().send("MODIFIED", leaseIn("tenant", `keda-${change}`, `keda-${change % 200}`, change));
    expect([keda.known, active()]).toEqual([true, undefined]);
    await clock.advance(10);
  }
  // Four calls for a Lease, ten Leases a second, and one round that is paid for afterwards.
  expect(world.calls.length).toBeLessThanOrEqual(4 * (10 * 10 + 100));
  await api.last().send("ADDED", leaseIn("ops", "real"));
  expect(active()).toBe("ops/operator.keda.sh");
});

test("a Lease elsewhere that gets no answer delays the start by 5 s, and no more", async () => {
  const { keda, clock } = await seeing([leaseIn("tenant", "keda")], { before: never });
  expect(keda.known).toBe(false);
  await clock.advance(5_000);
  expect(keda.known).toBe(true);
});

test("a failure to look into a Lease with KEDA's name holds the start until there is an answer", async () => {
  const world = { pods: [operatorPod("ops", "real")], rights: ["ops/operator"] };
  world.before = () => Promise.reject(apiError(500));
  const { keda, api, clock, active } = await seeing([leaseIn("ops", "real")], world);
  await clock.advance(10_000);
  expect(keda.known).toBe(false);
  world.before = undefined;
  await api.last().send("MODIFIED", leaseIn("ops", "real", undefined, 2));
  expect([keda.known, active()]).toEqual([true, "ops/operator.keda.sh"]);
});

test("an operator is found at once among a thousand other Leases that get no answer", async () => {
  const world = { pods: [operatorPod("ops", "real")], rights: ["ops/operator"] };
  world.before = (path) => path.endsWith("/shard") && never();
  const shards = Array.from({ length: 1_000 }, (_, index) => leaseIn("ops", "shard", `shard-${index}`));
  const { active } = await seeing([...shards, leaseIn("ops", "real")], world);
  expect(active()).toBe("ops/operator.keda.sh");
});

const operator = (namespaces, home = "keda") => ({ lease: `${home}/lock`, namespaces });

/** The namespaces whose ScaledJobs Plimsoll runs, of a and b, and the counts of left, standby and unattended. */
test.for([
  ["without KEDA, all are Plimsoll's", [], [], "ab", [0, 0, 0]],
  ["when the lists agree, each has its own", ["a"], [operator(["a"])], "b", [1, 0, 0]],
  ["where only KEDA's names it, Plimsoll stands by", [], [operator(["a"])], "b", [0, 1, 0]],
  ["where only Plimsoll's names it, nobody runs it", ["a", "b"], [operator(["a"])], "", [1, 0, 1]],
  ["nor does Plimsoll take over when KEDA is down", ["a"], [], "b", [0, 0, 1]],
  ["a KEDA that watches everything wins over the flag", ["a"], [operator("all")], "", [1, 0, 0]],
  ["a KEDA that cannot be seen is taken to follow the flag", ["a"], [operator("unknown")], "b", [1, 0, 0]],
  ["and without the flag, to watch everything", [], [operator("unknown")], "", [0, 0, 0]],
  ["two operators each keep theirs", [], [operator(["a"]), operator(["b"], "other")], "", [0, 2, 0]],
])("%s", async ([, left, operators, expected, counts]) => {
  const telemetry = manualTelemetry();
  const ownership = new Ownership({ known: true, operators }, left, telemetry);
  expect([..."ab"].filter((name) => !ownership.whyNotWrite(SCALED_JOB, name)).join("")).toBe(expected);
  const { values } = await telemetry.registry.getSingleMetric("plimsoll_keda_namespaces").get();
  expect(values.map(({ value }) => value)).toEqual(counts);
});

test("KEDA keeps the cluster-wide kinds, unless it is a tenant's, and never has ExternalMetrics", () => {
  const beside = (one) => new Ownership({ known: true, operators: [one] }, ["a"], manualTelemetry());
  expect(beside(operator(["a"])).whyNotWrite(CLUSTER_TRIGGER_AUTHENTICATION)).toBe("KEDA is running");
  expect(beside(operator(["a"], "a")).whyNotWrite(CLUSTER_TRIGGER_AUTHENTICATION)).toBeUndefined();
  expect(beside(operator(["a"])).whyNotWrite(EXTERNAL_METRIC, "a")).toBeUndefined();
});
