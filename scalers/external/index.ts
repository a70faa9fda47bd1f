// Scalers in any language, through KEDA's gRPC protocol.
import {
  abortable,
  defineScaler,
  flag,
  type Measurement,
  MetricError,
  misconfigured,
  missingParameter,
  parsed,
  type ReadContext,
  type Sample,
  text,
  toMetricValue,
} from "../contract/index.js";
import { parseDuration } from "../contract/values.js";
import { parseAddress } from "../kit/net/address.js";
import { aggregate } from "../kit/values/aggregate.js";
import { deadlineDifference } from "../kit/timeout.js";
import type { GrpcServer } from "../kit/net/grpc.js";
import type { ExternalScaler } from "./client.js";
import type { ScaledObjectRef } from "./protocol.js";

const MAX_METRICS = 32;

// Older servers fill only the whole number. NaN must fail, and not fall back to that field's default of 0.
const preferFloat = (float: number, whole: number): number => (float <= 0 ? whole : float);

async function read(
  { client, methods }: ExternalScaler,
  object: ScaledObjectRef,
  { signal, account, timeoutMs }: ReadContext,
): Promise<Measurement> {
  const limits = { signal, account, deadline: Date.now() + timeoutMs };
  const { metricSpecs } = await client.call(methods.GetMetricSpec, object, limits);
  const names = new Set(metricSpecs.map(({ metricName }) => metricName));
  if (names.size === 0 || names.size < metricSpecs.length || names.has("")) {
    throw misconfigured(
      `GetMetricSpec at ${client.address} must return one or more metrics with distinct names`,
    );
  }
  if (names.size > MAX_METRICS) {
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `${client.address} has more than the limit of ${MAX_METRICS} metrics`,
    );
  }

  const samples: Sample[] = [];
  for (const { metricName: name, targetSize, targetSizeFloat } of metricSpecs) {
    const { metricValues } = await client.call(
      methods.GetMetrics,
      { scaledObjectRef: object, metricName: name },
      limits,
    );
    if (metricValues.length === 0) throw misconfigured(`GetMetrics at ${client.address} returned no value`);
    const values = metricValues.map((entry) => preferFloat(entry.metricValueFloat, entry.metricValue));
    const target = toMetricValue(preferFloat(targetSizeFloat, targetSize), `a target from ${client.address}`);
    samples.push({
      value: toMetricValue(aggregate("sum", values), `a value from ${client.address}`),
      labels: { metric: name },
      metric: { name, target },
    });
  }
  const { result } = await client.call(methods.IsActive, object, limits);
  return { samples: samples.map((sample) => ({ ...sample, activity: result ? 1 : 0 })) };
}

export const external = defineScaler({
  type: "external",
  parameters: {
    scalerAddress: {
      schema: parsed("host:port", (address) => parseAddress(address.replace(/^dns:\/\/\//, ""))),
      doc: "The gRPC server. Calls go to each of the name's addresses in turn.",
    },
    enableTLS: {
      schema: flag().default(false),
      doc: "Use TLS. `caCert` or a client certificate also turns it on.",
    },
    unsafeSsl: { schema: flag().default(false), doc: "Do not verify the server's certificate." },
    caCert: {
      schema: text().optional(),
      from: ["auth"],
      doc: "PEM certificates to trust beside the system's.",
    },
    tlsClientCert: { schema: text().optional(), from: ["auth"], doc: "A PEM client certificate." },
    tlsClientKey: {
      schema: text().optional(),
      from: ["auth"],
      secret: true,
      doc: "That certificate's PEM key.",
    },
    timeout: {
      // The key also goes to the server, which may mean something else by it.
      schema: text().optional(),
      doc: "How long a read's calls may take together, such as `20s`. Without a unit it is only passed on.",
    },
  },
  passesMetadataOn: true,
  backendNamesMetrics: true,
  workInProgress: () => "unknown",
  differences: [
    deadlineDifference,
    { text: "no value or NaN from GetMetrics is an error, where KEDA reports nothing or 0" },
    { text: "no metric from GetMetricSpec, or one name twice, is an error" },
    { text: "scalerAddress is host:port, with or without dns:///, where KEDA takes any gRPC target" },
  ],
  // Ignoring it would send in the clear what its author meant to protect.
  unsupported: { tlsCertFile: 'use the TriggerAuthentication parameter "caCert"' },
  examples: ({ port, secret }) =>
    ["false", "true"].map((enableTLS) => ({
      metadata: { scalerAddress: `127.0.0.1:${port}`, enableTLS, tokenFromEnv: "TOKEN" },
      env: { TOKEN: secret },
    })),

  prepare(
    { scalerAddress, enableTLS, unsafeSsl, caCert: ca, tlsClientCert: cert, tlsClientKey: key, timeout = "" },
    trigger,
  ) {
    trigger.requireHost(scalerAddress.host);
    if ((cert === undefined) !== (key === undefined)) {
      throw missingParameter(
        ["tlsClientCert", "tlsClientKey"],
        "tlsClientCert and tlsClientKey must be set together",
      );
    }
    const secure = enableTLS || ca !== undefined || cert !== undefined;
    const endpoint: GrpcServer = { ...scalerAddress, tls: secure ? { ca, cert, key, unsafeSsl } : undefined };
    const query: ScaledObjectRef = {
      name: trigger.owner,
      namespace: trigger.namespace,
      scalerMetadata: trigger.metadata,
    };
    return { endpoint, query, timeoutMs: /\D$/.test(timeout) ? parseDuration(timeout) : undefined };
  },

  async connect(endpoint, { lookup }) {
    const { connectExternal } = await import("./client.js");
    return connectExternal(endpoint, lookup);
  },
  read,
  close: ({ client }) => client.close(),
});

export const externalPush: typeof external = {
  ...external,
  type: "external-push",
  prepare(values, trigger) {
    const prepared = external.prepare(values, trigger);
    return { ...prepared, channel: JSON.stringify(prepared.query) };
  },
  // Every read asks for the targets, and the protocol has GetMetricSpec agree with the stream, so a read is enough.
  async listen({ client, methods }, channel, context) {
    const { signal } = context;
    try {
      await client.stream(methods.StreamMetricSpec, JSON.parse(channel) as ScaledObjectRef, signal, () =>
        context.onChange(),
      );
    } catch (error) {
      if ((error as Error).cause !== "UNIMPLEMENTED") throw error;
      // The call is optional, and the host would try it again as soon as this settled.
      await abortable(new Promise(() => {}), signal);
    }
  },
  subscribe: ({ client, methods }, object, context) =>
    client.stream(
      methods.StreamIsActive,
      object,
      context.signal,
      ({ result }) => result && context.onActive(),
    ),
};
