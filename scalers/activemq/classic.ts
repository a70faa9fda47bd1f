import { defineHttpScaler, integer, text } from "../kit/index.js";
import {
  jolokiaRead,
  keyIn,
  readAttribute,
  tlsParameters,
  type UrlTemplate,
  workInProgressIn,
} from "./jolokia.js";

const SPELT_OUT: Record<string, string> = { "?": "&qe;", "=": "&amp;", "*": "&ast;" };

const TEMPLATE: UrlTemplate = {
  parameter: "restAPITemplate",
  standard:
    "{{.ManagementEndpoint}}/api/jolokia/read/org.apache.activemq:type=Broker,brokerName={{.BrokerName}}," +
    "destinationType=Queue,destinationName={{.DestinationName}}/QueueSize",
  attributes: { all: "QueueSize", taken: "InFlightCount" },
  placeholder: /\{\{ ?\.(\w+) ?\}\}/g,
  inMBean: (name) => name.replace(/[:,'"?=*]/g, (character) => SPELT_OUT[character] ?? "_"),
};

const from = ["auth", "env", "metadata"] as const;

export const activemq = defineHttpScaler({
  type: "activemq",
  service: "ActiveMQ's Jolokia",
  parameters: {
    managementEndpoint: { schema: text().optional(), doc: "The web console, as `host:port`." },
    brokerName: { schema: text().optional(), doc: "The broker's name." },
    destinationName: { schema: text().optional(), doc: "The queue." },
    restAPITemplate: { schema: text().optional(), doc: "The whole URL to read, in place of those three." },
    targetQueueSize: { schema: integer().default(10), role: "target", doc: "The target length." },
    activationTargetQueueSize: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this length.",
    },
    username: { schema: text(), from, doc: "A user of the web console." },
    password: { schema: text(), from, secret: true, doc: "That user's password." },
    corsHeader: { schema: text().optional(), doc: "The `Origin` header. The default is `http://host:port`." },
    ...tlsParameters,
  },
  metricName: ({ restAPITemplate, destinationName }) =>
    `activemq-${keyIn(restAPITemplate, "destinationName") ?? destinationName ?? ""}`,
  workInProgress: (values, { wantsWorkInProgress }) =>
    workInProgressIn(TEMPLATE, values.restAPITemplate, wantsWorkInProgress),
  differences: [
    {
      text: "ca and cert are used and require HTTPS, where KEDA ignores them",
      when: ({ has }) => has("ca") || has("cert"),
    },
    { text: "restAPITemplate must be a Jolokia read, where KEDA also runs an operation" },
    { text: "the placeholders in restAPITemplate are filled in from the other parameters, where KEDA fails" },
    { text: "a queue's name may hold characters such as / and :, where KEDA needs them escaped" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { managementEndpoint: `127.0.0.1:${port}`, brokerName: "localhost", destinationName: "jobs" },
      auth: { username: "admin", password: secret },
    },
  ],

  prepare(values, trigger) {
    const { managementEndpoint, brokerName, destinationName } = values;
    return jolokiaRead(
      TEMPLATE,
      values.restAPITemplate,
      { managementEndpoint, brokerName, destinationName },
      values,
      trigger,
    );
  },

  read: (api, query) => readAttribute(api, query, "brokerName and destinationName"),
});
