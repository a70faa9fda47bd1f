import { defineScaler, invalidParameter } from "../contract/index.js";
import { connectAmqp } from "./amqp.js";
import { endpointOf } from "./endpoint.js";
import { connectManagement } from "./management.js";
import { parameters, type RabbitValues } from "./parameters.js";
import { type Broker, queryOf } from "./query.js";

/** As Go's url.QueryEscape spells it, which KEDA's metric name holds. */
const queryEscaped = (text: string): string =>
  new URLSearchParams({ "": text }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~");

function refuseHttpOnly({ mode = "QueueLength", ...values }: RabbitValues): void {
  const names = ["excludeUnacknowledged", "useRegex", "workloadIdentityResource", "oauthTokenURI"] as const;
  const used = [...names.filter((name) => values[name]), ...(mode === "QueueLength" ? [] : [`mode ${mode}`])];
  if (used.length === 0) return;
  throw invalidParameter(
    ["host", "mode", ...names],
    `AMQP cannot serve ${used.join(" or ")}`,
    "set host to the management API's http(s) URL",
  );
}

export const rabbitmq = defineScaler({
  type: "rabbitmq",
  parameters,
  defaultTarget: 20,
  metricName: ({ queueName }) => queueName && `rabbitmq-${queryEscaped(queueName)}`,

  cautions: [
    {
      text: "AMQP omits unacknowledged messages, so busy consumers can be scaled to zero",
      remedy: "the management API counts them",
      when: ({ values: { protocol, host = "" } }) => protocol === "amqp" || /^amqp/i.test(host),
    },
  ],
  differences: [
    {
      text: "a pattern that matches no queue is an error unless the workload sleeps, where KEDA reads 0",
      remedy: 'if queues come and go, set ignoreNullValues: "true"',
      parameter: "queueName",
      when: ({ values, has }) => values.useRegex && !has("ignoreNullValues"),
    },
    {
      text: "a broker that measures no rates is an error, where KEDA reads 0",
      parameter: "mode",
      when: ({ values: { mode = "QueueLength" } }) => mode !== "QueueLength",
    },
    {
      text: "while nothing is delivered the two ratio modes follow the backlog, where KEDA reports the activation value",
      parameter: "mode",
      when: ({ values: { mode = "" } }) => /Ratio|Time/.test(mode),
    },
    {
      text: "a queue with no count is an error, where KEDA reads 0. If it is new and another match has messages, the count is a lower bound",
    },
    {
      text: "DeliverGetRate is also active while messages wait, where KEDA cannot wake a workload with it",
      parameter: "mode",
      when: ({ values }) => values.mode === "DeliverGetRate",
    },
    {
      text: "ExpectedQueueConsumptionTime of an empty queue is 0, and inactive when idle, as in KEDA after 2.20.2",
    },
    { text: "a pattern may match more than one page, where KEDA fails" },
    {
      text: "tls enable, ca or cert with an amqp:// or http:// host is refused, where KEDA connects without TLS",
    },
    { text: "timeout applies to AMQP too" },
  ],
  examples: ({ port, secret }) =>
    ["amqp", "amqps", "http"].map((scheme) => ({
      metadata: { host: `${scheme}://app:${secret}@127.0.0.1:${port}`, queueName: "q" },
    })),

  workInProgress({ mode = "QueueLength", excludeUnacknowledged, protocol, host }, { wantsWorkInProgress }) {
    if (mode !== "QueueLength") return "unknown";
    if (protocol === "amqp" || /^amqp/i.test(host ?? "")) return "omitted";
    if (excludeUnacknowledged ?? !wantsWorkInProgress) return "omitted";
    return protocol === "http" || host !== undefined ? "included" : "unknown";
  },

  countsFinished: ({ mode = "QueueLength", protocol, host = "", useRegex, operation }) =>
    mode === "QueueLength" &&
    protocol !== "amqp" &&
    !/^amqp/i.test(host) &&
    (!useRegex || operation === "sum"),

  prepare(values, trigger) {
    const endpoint = endpointOf(values, trigger);
    if (endpoint.protocol === "amqp") refuseHttpOnly(values);
    return { endpoint, query: queryOf(values, trigger), timeoutMs: values.timeout };
  },

  connect: (endpoint, { lookup }): Broker | Promise<Broker> =>
    endpoint.protocol === "amqp" ? connectAmqp(endpoint, lookup) : connectManagement(endpoint, lookup),
  read: (broker, query, context) => broker.read(query, context),
  close: (broker) => broker.close(),
});
