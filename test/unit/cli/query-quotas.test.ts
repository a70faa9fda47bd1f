import { expect, test } from "vitest";
import { queryFiles } from "../../../src/diagnosis/query.js";
import { folderWith } from "../../lab/command.js";

const cron = { timezone: "UTC", start: "0 8 * * *", end: "0 18 * * *", desiredReplicas: "20" };
const worker = {
  apiVersion: "keda.sh/v1alpha1",
  kind: "ScaledObject",
  metadata: { name: "worker", namespace: "shop", labels: { pool: "gpu" } },
  spec: { scaleTargetRef: { name: "worker" }, triggers: [{ type: "cron", metadata: cron }] },
};
const shop = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { stage: "test" } } };
const quota = (namespace, spec) => ({
  apiVersion: "plimsoll.dev/v1alpha1",
  kind: namespace ? "ScalingQuota" : "ClusterScalingQuota",
  metadata: { name: "gpus", namespace },
  spec: { selector: { matchLabels: { pool: "gpu" } }, limit: 8, ...spec },
});
const stage = (name) => ({ namespaceSelector: { matchLabels: { stage: name } } });

test.each([
  ["selects the object", quota("shop"), [/^ScalingQuota gpus is left out/]],
  ["selects its namespace", quota(undefined, stage("test")), [/^ClusterScalingQuota gpus is left out/]],
  ["is invalid", quota("shop", { limit: "lots" }), [/gpus is invalid: spec.limit must be a quantity/]],
  ["selects other objects", quota("shop", { selector: { matchLabels: { pool: "cpu" } } }), []],
  ["selects other namespaces", quota(undefined, stage("live")), []],
  ["is in another namespace", quota("bank"), []],
])("what query says of a quota that %s", async (_, object, notes) => {
  const filename = [folderWith({ "app.yaml": [shop, worker, object] })];
  const { pauses } = await queryFiles("worker", { filename, running: 0, pending: 0 }, expect.unreachable);
  expect(pauses).toEqual(notes.map((note) => expect.stringMatching(note)));
});
