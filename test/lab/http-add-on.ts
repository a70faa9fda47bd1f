// A stand-in for KEDA's HTTP add-on, from its source at v0.15: the ScaledObject that its operator writes, what its
// scaler answers and how often, and an interceptor that holds requests.
import { once } from "node:events";
import { createServer } from "node:http";
import { startExternalScaler } from "./external-scaler.js";

/** How often the scaler asks the interceptors for their counts, and how often it says whether a workload is active. */
const [COUNT_EVERY_MS, STREAM_EVERY_MS] = [500, 200];

/** For one workload, `name`. With `route` it is an InterceptorRoute's, and otherwise an HTTPScaledObject's. */
export async function startHttpAddOn(namespace, name, { route = false, target = 2 } = {}) {
  const scaler = await startExternalScaler();
  const held = new Set();
  const interceptor = createServer((_request, response) =>
    held.add(response.on("close", () => held.delete(response))),
  );
  await once(interceptor.listen(0, "127.0.0.1"), "listening");

  const metricNames = route
    ? [`http_${name}_concurrency`, `http_${name}_rate`]
    : [`http-${namespace}_002F${name}`];
  // A route's figures are floats alone, and an HTTPScaledObject's are whole numbers alone.
  const amount = (metric, number) => ({ name: metric, [route ? "fractional" : "whole"]: number });
  let concurrency = 0;
  const knows = (owner) =>
    owner.namespace === namespace && owner.metadata[route ? "interceptorRoute" : "httpScaledObject"] === name;
  const answering =
    (reply) =>
    ({ request }, respond) =>
      knows(request.owner ?? request) ? respond(null, reply(request)) : respond(new Error("no such object"));
  Object.assign(scaler.overrides, {
    GetMetricSpec: answering(() => ({ specs: metricNames.map((metric) => amount(metric, target)) })),
    GetMetrics: answering(({ metric }) => ({
      values: metricNames.includes(metric)
        ? [amount(metric, metric.endsWith("_rate") ? 0 : concurrency)]
        : [],
    })),
    IsActive: answering(() => ({ active: concurrency > 0 })),
  });
  const timers = [
    setInterval(() => (concurrency = held.size), COUNT_EVERY_MS),
    setInterval(() => scaler.push(concurrency > 0), STREAM_EVERY_MS),
  ];

  const metadata = { scalerAddress: scaler.address, [route ? "interceptorRoute" : "httpScaledObject"]: name };
  return {
    scaler,
    metricNames,
    /** As Go serializes it, with its empty fields. */
    scaledObject: (spec) => ({
      apiVersion: "keda.sh/v1alpha1",
      kind: "ScaledObject",
      metadata: { name, creationTimestamp: null },
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
        pollingInterval: 15,
        advanced: { restoreToOriginalReplicaCount: true, scalingModifiers: {} },
        triggers: [{ type: "external-push", metadata }],
        ...spec,
      },
      status: {},
    }),
    /** Resolves once `answerAll` has been called. */
    request: () => fetch(`http://127.0.0.1:${interceptor.address().port}`),
    answerAll: () => held.forEach((response) => response.end()),
    stop() {
      timers.forEach(clearInterval);
      scaler.stop();
      interceptor.close().closeAllConnections();
    },
  };
}
