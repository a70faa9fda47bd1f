// A list from etcd reads every pod of the namespace, so one for each workload keeps the API server from its HPAs.
import { expect, test, vi } from "vitest";
import { listPods } from "../../../src/controllers/scaled-object/workers.js";
import { Workloads } from "../../../src/kube/workloads.js";

const target = { scale: { status: { selector: "app=mail" } } };

test.each([
  [
    "a target wait",
    (client) => {
      const writer = { namespace: "shop", read: (call) => call(client, {}) };
      return listPods(writer, undefined, { replicas: 1, now: 0 }, target);
    },
  ],
  ["a Value target", (client) => new Workloads(client).readyPods("shop", target)],
])("the pods for %s are counted from the API server's cache", async (_, count) => {
  const list = vi.fn(async () => []);
  await count({ list });
  expect(list).toHaveBeenCalledExactlyOnceWith(
    "/api/v1/namespaces/shop/pods",
    expect.objectContaining({ query: { labelSelector: "app=mail", resourceVersion: "0" } }),
  );
});
