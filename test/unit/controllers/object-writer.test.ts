// The guards on every write. The API server is a stand-in that records requests.
import { expect, test, vi } from "vitest";
import { Gateway } from "../../../src/controllers/runtime/gateway.js";
import { GuardedWriter } from "../../../src/controllers/runtime/guarded-writer.js";
import { deletion } from "../../../src/controllers/runtime/object-writer.js";
import { ApiError } from "../../../src/kube/errors.js";
import { JOB, SCALED_JOB } from "../../../src/resources/kinds.js";
import { manualTelemetry } from "../api/fixtures.js";

const version = (resourceVersion, more) => ({
  metadata: { name: "work", namespace: "shop", uid: "u1", generation: 1, resourceVersion, ...more },
});
const job = { metadata: { name: "work-1", namespace: "shop", uid: "j1" } };

/** The run began with version 1. */
function deleteJob({ live = version("1"), watched = version("1"), whyClosed, find = async () => live } = {}) {
  const sent = [];
  const client = {
    find,
    async request(method, path, { body, beforeSend }) {
      beforeSend();
      sent.push({ method, path, body });
      return {};
    },
  };
  const telemetry = manualTelemetry();
  const term = { signal: new AbortController().signal, whyClosed: () => whyClosed };
  const tools = { gateway: new Gateway(client, false, telemetry), telemetry };
  const writer = new GuardedWriter(
    SCALED_JOB,
    version("1"),
    { byKey: () => watched },
    { statusWrittenAt: 0, failures: new Map() },
    term,
    tools,
  );
  const write = () => writer.write("delete a Job", deletion(JOB, job));
  return { sent, write, done: write() };
}

test("a delete names the UID that was seen", async () => {
  const { sent, done } = deleteJob();
  await done;
  expect(sent).toMatchObject([
    {
      method: "DELETE",
      path: "/apis/batch/v1/namespaces/shop/jobs/work-1",
      body: { preconditions: { uid: "j1" } },
    },
  ]);
});

test.for([
  ["the watch is behind", { live: version("2") }],
  ["the watch is behind", { live: null }],
  ["the object has changed", { watched: version("2", { generation: 2 }) }],
  ["the object has changed", { watched: version("2", { annotations: { paused: "true" } }) }],
  ["the Lease has lapsed", { whyClosed: "the Lease has lapsed" }],
])("nothing is sent when %s", async ([reason, state]) => {
  const { sent, done } = deleteJob(state);
  await expect(done).rejects.toThrow(reason);
  expect(sent).toEqual([]);
});

test("a version check that fails stops only its own write, and one that passes serves the rest", async () => {
  const find = vi.fn(async () => version("1"));
  find.mockRejectedValueOnce(new ApiError(500, "InternalError", "etcd is busy"));
  const { sent, write, done } = deleteJob({ find });
  await expect(done).rejects.toThrow("etcd is busy");
  await Promise.all([write(), write()]);
  await write();
  expect([sent.length, find.mock.calls.length]).toEqual([3, 2]);
});
