// An upgrade finds what an earlier release stored, and changes none of it.
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { startBackend } from "../faults/backend.js";
import { parseManifests, startCluster } from "../lab/cluster.js";
import { openNamespace } from "../lab/namespace.js";
import { secret } from "../lab/objects.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { recordingServer } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

let cluster;

beforeAll(async () => {
  cluster = await startCluster({ controllers: [] });
});

const changesIn = async (space) =>
  (await space.writes()).filter(
    ({ resource, subresource }) => subresource !== "status" && resource !== "events",
  );

/** Owners get new uids here, so their dependents' references follow. */
async function restore(format, backendUrl) {
  const space = await openNamespace(cluster, format);
  const text = readFileSync(new URL(`../formats/${format}/objects.yaml`, import.meta.url), "utf8");
  const objects = parseManifests(
    text.replaceAll("http://backend.invalid:9090", backendUrl).replaceAll("NAMESPACE", space.namespace),
  );
  const uids = new Map();
  for (const { status, ...object } of objects) {
    const { uid, ownerReferences, ...metadata } = object.metadata;
    metadata.ownerReferences = ownerReferences?.map((owner) => ({ ...owner, uid: uids.get(owner.uid) }));
    const [stored] = await space.apply({ ...object, metadata });
    uids.set(uid, stored.metadata.uid);
    expect(stored).toMatchObject({ ...object, metadata: { name: metadata.name } });
    if (!status) continue;
    const kept = await space.patch(object.kind, metadata.name, { status }, "status");
    expect(kept.status).toEqual(status);
  }
  return { space, objects };
}

test("objects of format v1 open whole, and keep their counts, HPAs and Jobs", async () => {
  const backend = await startBackend("example-token");
  backend.set("busy", 3);
  backend.set("work", 2);
  backend.misbehave("down", "resetting");
  const { space } = await restore("v1", backend.url);

  const plimsoll = await untilLeader([await cluster.startPlimsoll()]);
  await Promise.all([untilRuns(plimsoll, "ScaledObject", 3, 6), untilRuns(plimsoll, "ScaledJob", 3)]);

  const metricOf = async (name, metric = "s0-prometheus") =>
    (await space.metric(metric, `scaledobject.keda.sh/name=${name}`)).value;
  expect(await metricOf("busy")).toBe(3);
  expect(await metricOf("formula", "composite-metric")).toBe(5);
  expect(await metricOf("fallback")).toBe(4);
  expect((await space.metric("busy")).value).toBe(3);
  expect(await changesIn(space)).toEqual([]);

  await space.remove("ScaledObject", "restored");
  await space.untilReplicas("restored", 2);
  await space.untilGone("ScaledObject", "restored");
  await plimsoll.stop();
});

test("objects of format v2 open whole, and their schedules, marks, numbers and histories go on", async () => {
  const values = { spared: 3, floor: 1, night: 5, frozen: 2, numbered: 0, running: 1, shared: 7 };
  let busy = [];
  const backend = await recordingServer(({ url }) => {
    const query = url.searchParams.get("query");
    const result =
      query === "working"
        ? busy.map((pod) => ({ metric: { pod }, value: [0, "1"] }))
        : [{ metric: {}, value: [0, `${values[query]}`] }];
    return { body: { status: "success", data: { resultType: "vector", result } } };
  });
  await cluster.apply(secret("shared", { bearerToken: "example-token" }), { namespace: "plimsoll" });
  const { space, objects } = await restore("v2", backend.url);
  const marked = objects.filter(({ metadata }) => metadata.annotations?.["plimsoll.dev/busy"] !== undefined);
  busy = marked.map(({ metadata }) => metadata.name);

  const plimsoll = await untilLeader([await cluster.startPlimsoll()]);
  await untilRuns(plimsoll, "ScaledObject", 3, (await cluster.list("ScaledObject")).length);
  expect((await space.metric("shared")).value).toBe(7);
  expect(await changesIn(space)).toEqual([]);

  values.numbered = 1;
  await until("the next Job has the next number", async () =>
    (await space.list("Job")).some(({ metadata }) => /^numbered-.*-3$/.test(metadata.name)),
  );
  const { spec } = objects.find(({ metadata }) => metadata.name === "scaledjob-numbered");
  await until("its history has grown", async () => {
    const { changes } = (await space.get("ScalingHistory", "scaledjob-numbered")).spec;
    expect(changes).toEqual([...spec.changes, expect.objectContaining({ from: 0, to: 1 })]);
    return true;
  });

  busy = [];
  await until("each pod has the cost that it had before its mark", async () => {
    const pods = await Promise.all(marked.map(({ metadata }) => space.get("Pod", metadata.name)));
    expect(pods.map(({ metadata }) => metadata.annotations)).toEqual([
      { "controller.kubernetes.io/pod-deletion-cost": "5" },
      undefined,
    ]);
    return true;
  });

  await space.remove("ClusterScalingSchedule", "night");
  await space.untilReplicas("night", 1);
});
