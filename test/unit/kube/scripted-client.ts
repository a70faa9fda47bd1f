// A KubeClient whose every call waits for the test to answer it, in simulated time.
import { onTestFinished, vi } from "vitest";
import { KubeClient } from "../../../src/kube/client.js";
import { Cluster } from "../../../src/kube/cluster.js";
import { ApiError } from "../../../src/kube/errors.js";
import { manualTelemetry } from "../api/fixtures.js";
import { fakeClock } from "../readings/simulation.js";

// It takes a second to load, and is needed only to read a kubeconfig.
vi.mock("@kubernetes/client-node", () => ({}));

export const apiError = (status) => new ApiError(status, "", `the API server answered ${status}`);

export const named = (name, resourceVersion = "1", rest = {}) => ({
  metadata: { namespace: "shop", name, resourceVersion },
  ...rest,
});

export const page = (items, metadata) => ({ items, metadata: { resourceVersion: "10", ...metadata } });

/** `api.calls` holds the lists and watches. Heartbeats are answered at once, by `api.reachable`. */
export function scriptedCluster() {
  const clock = fakeClock();
  const telemetry = { ...manualTelemetry(), clock };
  const api = { calls: [], reachable: true, last: () => api.calls.at(-1) };
  const pending = (verb, { query, signal }, stream) =>
    new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(apiError(0)));
      const settled =
        (action) =>
        async (...args) => {
          try {
            action(...args);
          } catch (error) {
            reject(error);
          }
          await clock.advance(0);
        };
      api.calls.push({
        verb,
        query,
        at: clock.now(),
        answer: settled(resolve),
        fail: settled((status, fields) => reject(Object.assign(apiError(status), fields))),
        open: settled(() => stream.onOpen()),
        send: settled((type, object) => stream.onLine({ type, object })),
      });
    });
  const client = Object.assign(
    new KubeClient({ getCurrentCluster: () => ({ server: "https://127.0.0.1" }) }),
    {
      request: (_, path, options) =>
        path !== "/version"
          ? pending("list", options)
          : api.reachable
            ? Promise.resolve({})
            : Promise.reject(apiError(0)),
      page: async function* (_, options) {
        yield await pending("list", options);
      },
      stream: (_, options, handlers) => pending("watch", options, handlers),
    },
  );
  const cluster = new Cluster(client, telemetry);
  onTestFinished(() => cluster.close());

  /** Answers the pending list, and opens the watch that follows. */
  api.sync = async (items) => {
    await api.last().answer(page(items));
    await api.last().open();
  };
  return { cluster, api, clock, telemetry };
}
