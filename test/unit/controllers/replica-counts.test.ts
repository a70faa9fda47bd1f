// With the real list-and-watch loop, on a paused clock. The API server is a stand-in.
import { expect, test } from "vitest";
import { named, scriptedCluster } from "../kube/scripted-client.js";
import { ReplicaCounts } from "../../../src/controllers/scaled-object/replica-counts.js";
import { DEPLOYMENT } from "../../../src/resources/kinds.js";
import { targetKey } from "../../../src/resources/scale-target.js";

const keyOf = (name, namespace = "shop") => targetKey(namespace, { name });
const scale = (replicas, namespace = "shop") => ({
  kind: DEPLOYMENT,
  replicas,
  scale: { metadata: { namespace, name: "app" } },
});
const workload = (generation, name = "app", uid = "u1") => ({
  metadata: { ...named(name).metadata, uid, generation },
});

function start({ perNamespace = false } = {}) {
  const world = scriptedCluster();
  const counts = new ReplicaCounts(world.cluster, perNamespace);
  return Object.assign(world, {
    counts,
    read: (replicas) => counts.read(keyOf("app"), async () => scale(replicas)),
    recall: (name = "app") => counts.recall(keyOf(name))?.replicas,
  });
}

/** The watch is open, and a count of 3 was read after that. */
async function watching() {
  const world = start();
  await world.read(3);
  await world.api.sync([]);
  await world.read(3);
  return world;
}

test("no watch starts until a workload has been found, and one serves every namespace", async () => {
  const { api, counts } = start();
  await expect(counts.read(keyOf("app"), () => Promise.reject(new Error("absent")))).rejects.toThrow();
  expect(api.calls).toEqual([]);
  for (const namespace of ["shop", "mail"])
    await counts.read(keyOf("app", namespace), async () => scale(1, namespace));
  expect(api.calls).toMatchObject([{ verb: "list", query: { limit: "1" } }]);
});

test("with --watch-namespace, each namespace has a watch", async () => {
  const { api, counts } = start({ perNamespace: true });
  for (const namespace of ["shop", "mail", "shop"])
    await counts.read(keyOf("app", namespace), async () => scale(1, namespace));
  expect(api.calls).toHaveLength(2);
});

test("a count that was read before the watch began is not trusted", async () => {
  const world = start();
  await world.read(3);
  expect(world.recall()).toBeUndefined();
  await world.api.sync([]);
  expect(world.recall()).toBeUndefined();
  await world.read(3);
  expect([world.recall(), world.recall("other")]).toEqual([3, undefined]);
});

test.for([
  ["a change of status", "MODIFIED", workload(1), 3],
  ["a change to another workload", "MODIFIED", workload(2, "other"), 3],
  ["a change of spec", "MODIFIED", workload(2), undefined],
  ["a deletion", "DELETED", workload(1), undefined],
  ["a successor of the same name", "ADDED", workload(1, "app", "u2"), undefined],
])("after %s", async ([, type, object, remembered]) => {
  const world = await watching();
  await world.api.last().send("MODIFIED", workload(1));
  await world.read(3);
  await world.api.last().send(type, object);
  expect(world.recall()).toBe(remembered);
});

test("a second ScaledObject's read does not hide a change from the first", async () => {
  const { api, counts } = await watching();
  const read = (reader) => counts.read(keyOf("app"), async () => scale(3), reader);
  const recall = () => ["owner", "rival"].map((reader) => counts.recall(keyOf("app"), reader)?.replicas);
  await read("owner");
  await api.last().send("MODIFIED", workload(2));
  await read("rival");
  expect(recall()).toEqual([undefined, 3]);
  await read("owner");
  expect(recall()).toEqual([3, 3]);
});

test("a read that a change overtakes is not remembered", async () => {
  const world = await watching();
  await world.counts.read(keyOf("app"), async () => {
    await world.api.last().send("MODIFIED", workload(2));
    return scale(3);
  });
  expect(world.recall()).toBeUndefined();
});

test("nothing is recalled while the watch is down, or from before a compaction", async () => {
  const world = await watching();
  await world.api.last().fail(410);
  expect(world.recall()).toBeUndefined();
  await world.clock.advance(1_000);
  await world.api.sync([]);
  expect(world.recall()).toBeUndefined();
});

test.for([403, 405])(
  "a watch that gets %i is said once, is rarely retried, and is no alarm",
  async (status) => {
    const { api, clock, telemetry, read, recall } = start();
    await clock.advance(0);
    await read(3);
    for (let second = 0; second < 600; second++) {
      await api.last().fail(status);
      await clock.advance(1_000);
    }
    await read(3);
    expect(recall()).toBeUndefined();
    expect(api.calls.length).toBeLessThan(25);
    expect(JSON.stringify(telemetry.lines).match(/so each poll reads/g)).toHaveLength(1);
    expect(await telemetry.registry.metrics()).not.toContain("deployments");
  },
);
