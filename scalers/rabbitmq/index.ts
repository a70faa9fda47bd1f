import { defineScaler, misconfigured } from "../contract/index.js";
import { connectAmqp } from "./amqp.js";
import { endpointOf } from "./endpoint.js";
import { ManagementApi } from "./management.js";
import { parameters, type RabbitValues } from "./parameters.js";
import { type Broker, queryOf } from "./query.js";

/** As Go's url.QueryEscape spells it, which KEDA's metric name holds. */
const queryEscaped = (text: string): string =>
  new URLSearchParams({ "": text }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~");

function refuseHttpOnly({ mode = "QueueLength", ...values }: RabbitValues): void {
  const names = ["excludeUnacknowledged", "useRegex", "workloadIdentityResource"] as const;
  const used = [...names.filter((name) => values[name]), ...(mode === "QueueLength" ? [] : [`mode ${mode}`])];
  if (used.length === 0) return;
  throw misconfigured(`AMQP cannot serve ${used.join(" or ")}; set host to the management API's http(s) URL`);
}

export const rabbitmq = defineScaler({
  type: "rabbitmq",
  parameters,
  defaultTarget: 20,
  metricName: ({ queueName }) => queueName && `rabbitmq-${queryEscaped(queueName)}`,

  cautions({ host = "", protocol, mode, useRegex }) {
    const cautions = {
      "AMQP omits unacknowledged messages, so busy consumers can be scaled to zero; the management API counts them":
        protocol === "amqp" || /^amqp/i.test(host),
      "a queueName pattern that is mistyped matches no queue and reads 0": useRegex,
      "DeliverGetRate is 0 while nothing consumes, so it cannot wake a workload from zero":
        mode === "DeliverGetRate",
    };
    return Object.entries(cautions).flatMap(([caution, applies]) => (applies ? [caution] : []));
  },

  prepare(values, trigger) {
    const endpoint = endpointOf(values, trigger);
    if (endpoint.protocol === "amqp") refuseHttpOnly(values);
    return { endpoint, query: queryOf(values, trigger), timeoutMs: values.timeout };
  },

  connect: (endpoint, { lookup }): Broker | Promise<Broker> =>
    endpoint.protocol === "amqp" ? connectAmqp(endpoint, lookup) : new ManagementApi(endpoint, lookup),
  read: (broker, query, { signal }) => broker.read(query, signal),
  close: (broker) => broker.close(),
});
