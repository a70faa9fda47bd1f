import { defineHttpScaler, integer, text } from "../kit/index.js";
import {
  jolokiaRead,
  keyIn,
  readAttribute,
  tlsParameters,
  type UrlTemplate,
  workInProgressIn,
} from "./jolokia.js";

const TEMPLATE: UrlTemplate = {
  parameter: "restApiTemplate",
  standard:
    '<<managementEndpoint>>/console/jolokia/read/org.apache.activemq.artemis:broker="<<brokerName>>",' +
    'component=addresses,address="<<brokerAddress>>",subcomponent=queues,routing-type="anycast",' +
    'queue="<<queueName>>"/MessageCount',
  attributes: { all: "MessageCount", taken: "DeliveringCount" },
  placeholder: /<<(\w+)>>/g,
  // JMX's rule for a quoted value.
  inMBean: (name) => name.replace(/[\\"*?]/g, "\\$&"),
};

const from = ["auth", "metadata", "env"] as const;

export const artemisQueue = defineHttpScaler({
  type: "artemis-queue",
  service: "Artemis's Jolokia",
  parameters: {
    managementEndpoint: { schema: text().optional(), doc: "The web console, as `host:port`." },
    brokerName: { schema: text().optional(), doc: "The broker's name." },
    brokerAddress: { schema: text().optional(), doc: "The address that the queue is bound to." },
    queueName: { schema: text().optional(), doc: "The anycast queue." },
    restApiTemplate: { schema: text().optional(), doc: "The whole URL to read, in place of those four." },
    queueLength: { schema: integer().default(10), role: "target", doc: "The target length." },
    activationQueueLength: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this length.",
    },
    username: { schema: text(), from, doc: "A user of the web console." },
    password: { schema: text(), from, secret: true, doc: "That user's password." },
    corsHeader: { schema: text().optional(), doc: "The `Origin` header. The default is `http://host:port`." },
    ...tlsParameters,
  },
  // KEDA keeps the quotes around a name that it takes from the template.
  metricName: ({ restApiTemplate, queueName }) =>
    `artemis-${keyIn(restApiTemplate, "queue") ?? queueName ?? ""}`,
  workInProgress: (values, { wantsWorkInProgress }) =>
    workInProgressIn(TEMPLATE, values.restApiTemplate, wantsWorkInProgress),
  differences: [
    {
      text: "one message wakes the workload, where KEDA waits for more than ten",
      remedy: 'for that, set activationQueueLength: "10"',
      parameter: "activationQueueLength",
      when: ({ has }) => !has("activationQueueLength"),
    },
    { text: "restApiTemplate must be a Jolokia read, where KEDA also runs an operation" },
    { text: "the placeholders in restApiTemplate are filled in from the other parameters, where KEDA fails" },
    {
      text: "ca and cert require HTTPS, where KEDA may send the login in clear text, and ignores ca without cert",
      when: ({ has }) => has("ca") || has("cert"),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        managementEndpoint: `127.0.0.1:${port}`,
        brokerName: "b",
        brokerAddress: "a",
        queueName: "q",
      },
      auth: { username: "admin", password: secret },
    },
  ],

  prepare(values, trigger) {
    const { managementEndpoint, brokerName, brokerAddress, queueName } = values;
    const names = { managementEndpoint, brokerName, brokerAddress, queueName };
    return jolokiaRead(TEMPLATE, values.restApiTemplate, names, values, trigger);
  },

  read: (api, query) => readAttribute(api, query, "brokerName, brokerAddress and queueName"),
});
