// A real gRPC server for KEDA's external scaler protocol.
import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { freePort } from "./ports.js";

const service = loadSync(join(import.meta.dirname, "external-scaler.proto"), { defaults: true })[
  "externalscaler.ExternalScaler"
];

const amount = (name, number) =>
  Number.isInteger(number) ? { name, whole: number } : { name, fractional: number };

/** `tls` is `{ cert, key }`, with `ca` to demand a client certificate. Most servers lack `streamsSpecs`. */
export async function startExternalScaler({ tls, host = "127.0.0.1", port, streamsSpecs = false } = {}) {
  port ??= await freePort();
  const scaler = {
    port,
    address: `${host}:${port}`,
    /** By name: `{ target, value }`. A value may be a list. */
    metrics: { jobs: { target: 5, value: 0 } },
    /** What IsActive says. Left undefined, it is whether any value is above 0. */
    active: undefined,
    /** By method: a handler `(call, respond)` to use instead. */
    overrides: {},
    calls: [],
    streams: new Set(),
    specStreams: new Set(),
    pushSpecs() {
      for (const stream of scaler.specStreams) stream.write(replies.GetMetricSpec());
    },
    push(active = true) {
      for (const stream of scaler.streams) stream.write({ active });
    },
    stop: () => server.forceShutdown(),
  };
  const valuesOf = (name) => [scaler.metrics[name].value].flat();
  const replies = {
    GetMetricSpec: () => ({
      specs: Object.entries(scaler.metrics).map(([name, { target }]) => amount(name, target)),
    }),
    GetMetrics: ({ metric }) => ({ values: valuesOf(metric).map((value) => amount(metric, value)) }),
    IsActive: () => ({
      active:
        scaler.active ??
        Object.keys(scaler.metrics)
          .flatMap(valuesOf)
          .some((value) => value > 0),
    }),
  };
  const handle = (method) => (call, respond) => {
    scaler.calls.push({ method, request: call.request, deadline: call.getDeadline() });
    if (scaler.overrides[method]) return scaler.overrides[method](call, respond);
    if (respond) return respond(null, replies[method](call.request));
    const open = method === "StreamMetricSpec" ? scaler.specStreams : scaler.streams;
    open.add(call);
    for (const event of ["cancelled", "finish"]) call.on(event, () => open.delete(call));
    if (open === scaler.specStreams) call.write(replies.GetMetricSpec());
  };

  const server = new Server();
  server.addService(
    service,
    Object.fromEntries(
      Object.keys(service)
        .filter((method) => streamsSpecs || method !== "StreamMetricSpec")
        .map((method) => [method, handle(method)]),
    ),
  );
  const credentials = tls
    ? ServerCredentials.createSsl(
        tls.ca ? Buffer.from(tls.ca) : null,
        [{ cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) }],
        Boolean(tls.ca),
      )
    : ServerCredentials.createInsecure();
  await promisify(server.bindAsync).call(server, scaler.address, credentials);
  return scaler;
}
