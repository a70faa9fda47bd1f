// Passes the queries of the namespaces that are left to KEDA straight to its operator, as KEDA's own adapter would.
// KEDA's chart installs that adapter only together with the APIService, so this lets the chart give up both.
import { Client, credentials, type MethodDefinition, type ServiceError, status } from "@grpc/grpc-js";
import { fromJSON } from "@grpc/proto-loader";
import { rfc3339 } from "../base/clock.js";
import type { KubeClient } from "../kube/client.js";
import type { GetMetricRequest } from "../readings/service.js";
import { pathOf, SECRET } from "../resources/kinds.js";
import { SCALED_OBJECT_LABEL } from "../resources/names.js";
import { requiredValue } from "../resources/selector.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { ForwardLimits } from "./forward-limits.js";
import type { StatusError } from "./status.js";

export interface KedaForwardFlags {
  /** `HOST:PORT` of the operator's Service. */
  kedaOperator?: string;
  /** `NAMESPACE/NAME` of the Secret with the certificate that KEDA's parts show each other, and its CA. */
  kedaOperatorSecret: string;
  forwardTimeout: number;
}

interface Request {
  name: string;
  namespace: string;
  metricName: string;
}

interface Reply {
  items?: {
    metricName?: string;
    metricLabels?: Record<string, string>;
    timestamp?: { seconds?: number };
    value?: { text?: string };
  }[];
}

/** KEDA renews its certificate long before it expires. A failure to connect reads the Secret sooner. */
const READ_SECRET_EVERY_MS = 60_000;
const READ_SECRET_AFTER_FAILURE_MS = 2_000;

const field = (id: number, type: string, more = {}): object => ({ id, type, ...more });

// The fields of the operator's protocol that an HPA needs. Only their numbers and types go over the wire.
const MESSAGES = {
  MetricsService: { methods: { GetMetrics: { requestType: "Request", responseType: "Reply" } } },
  Request: {
    fields: { name: field(1, "string"), namespace: field(2, "string"), metricName: field(3, "string") },
  },
  Reply: { fields: { items: field(2, "Item", { rule: "repeated" }) } },
  Item: {
    fields: {
      metricName: field(1, "string"),
      metricLabels: field(2, "string", { keyType: "string" }),
      timestamp: field(3, "Time"),
      value: field(5, "Quantity"),
    },
  },
  Time: { fields: { seconds: field(1, "int64") } },
  Quantity: { fields: { text: field(1, "string") } },
};

const descriptor: object = { nested: { api: { nested: MESSAGES } } };
const { GetMetrics } = fromJSON(descriptor, { longs: Number })["api.MetricsService"] as unknown as {
  GetMetrics: MethodDefinition<Request, Reply>;
};

export class KedaForwarder {
  readonly #limits: ForwardLimits;
  #channel: { client: Client; pems: string } | undefined;
  #reading: Promise<void> | undefined;
  #readAt = -Infinity;
  #failing = false;

  constructor(
    private readonly flags: KedaForwardFlags,
    private readonly kube: Pick<KubeClient, "request">,
    private readonly telemetry: Telemetry,
  ) {
    const subject = `the namespace is left to KEDA, whose operator at ${flags.kedaOperator}`;
    this.#limits = new ForwardLimits(subject, flags.forwardTimeout, telemetry);
  }

  forward({ namespace, name: metricName, selector }: GetMetricRequest): Promise<object> {
    const name = requiredValue(selector, SCALED_OBJECT_LABEL) ?? "";
    return this.#limits.run(namespace, async (signal) => {
      const { items = [] } = await this.#call(await this.#client(), { name, namespace, metricName }, signal);
      return {
        kind: EXTERNAL_API.listKind,
        apiVersion: EXTERNAL_API.apiVersion,
        metadata: {},
        items: items.map(({ metricName, metricLabels = {}, timestamp, value }) => {
          if (!value?.text) throw this.#limits.error(500, "sent a metric with no value");
          const time = rfc3339((timestamp?.seconds ?? 0) * 1000);
          return { metricName, metricLabels, timestamp: time, value: value.text };
        }),
      };
    });
  }

  close(): void {
    this.#channel?.client.close();
  }

  #call(client: Client, request: Request, signal: AbortSignal): Promise<Reply> {
    const { path, requestSerialize, responseDeserialize } = GetMetrics;
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const call = client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        (error, reply) => {
          this.#failing = error?.code === status.UNAVAILABLE;
          if (error) reject(this.#failure(error));
          else resolve(reply ?? {});
        },
      );
      signal.addEventListener("abort", () => call.cancel());
    });
  }

  #failure({ code, details }: ServiceError): StatusError {
    return code === status.UNAVAILABLE
      ? this.#limits.error(503, `cannot be reached: ${details}`)
      : this.#limits.error(500, `answered: ${details}`);
  }

  /** Once there is a channel, queries do not wait for the Secret, so they go on while the API server is away. */
  async #client(): Promise<Client> {
    const ageMs = this.telemetry.clock.monotonic() - this.#readAt;
    const isWell = this.#channel && !this.#failing;
    if (ageMs >= (isWell ? READ_SECRET_EVERY_MS : READ_SECRET_AFTER_FAILURE_MS)) {
      this.#readAt = this.telemetry.clock.monotonic();
      this.#reading = this.#readSecret();
      this.#reading.catch(() => {});
    }
    if (!this.#channel) await this.#reading;
    return (this.#channel as { client: Client }).client;
  }

  async #readSecret(): Promise<void> {
    const { kedaOperator: address = "", kedaOperatorSecret: secret } = this.flags;
    const { data = {} } = await this.kube.request<{ data?: Record<string, string> }>(
      "GET",
      pathOf(SECRET, ...secret.split("/")),
    );
    const pems = ["ca.crt", "tls.key", "tls.crt"].map((key) => {
      if (data[key]) return Buffer.from(data[key], "base64");
      throw this.#limits.error(500, `needs ${key} in the Secret ${secret}`);
    });
    if (this.#channel?.pems === pems.join()) return;
    const client = new Client(address, credentials.createSsl(pems[0], pems[1], pems[2]), {
      // Of KEDA's replicas only the leader listens, so a refused connection is soon tried again.
      "grpc.initial_reconnect_backoff_ms": 200,
      "grpc.max_reconnect_backoff_ms": 1_000,
      "grpc.service_config_disable_resolution": 1,
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
    });
    this.close();
    this.#channel = { client, pems: pems.join() };
  }
}
