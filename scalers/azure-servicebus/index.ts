import {
  aggregate,
  conflictingParameters,
  countInTime,
  defineHttpScaler,
  flag,
  type HttpApi,
  integer,
  invalidParameter,
  type Measurement,
  misconfigured,
  missingParameter,
  oneOf,
  type Operation,
  type ReadContext,
  SLOW_API_TIMEOUT_MS,
  text,
  type Values,
} from "../kit/index.js";
import { patternCompiler, requirePattern } from "../kit/pattern.js";
import { getEntity, listEntities, sharedKeySigner } from "./administration.js";
import { endpointOf } from "./endpoint.js";

const SCOPE = "https://servicebus.azure.net//.default";

const parameters = {
  queueName: { schema: text().optional(), doc: "The queue, or a pattern with `useRegex`." },
  topicName: { schema: text().optional(), doc: "With `subscriptionName`, in place of `queueName`." },
  subscriptionName: { schema: text().optional(), doc: "The subscription, or a pattern with `useRegex`." },
  messageCount: { schema: integer().default(5), role: "target", doc: "Active messages per replica." },
  activationMessageCount: {
    schema: integer().default(0),
    role: "activation",
    doc: "Active above this count.",
  },
  useRegex: { schema: flag().default(false), doc: "Combine the entities whose whole name matches." },
  operation: { schema: oneOf(["sum", "max", "avg"]).default("sum"), doc: "How matching entities combine." },
  ignoreNullValues: {
    schema: flag().default(false),
    doc: "Read a pattern that matches nothing as 0. KEDA has no such parameter.",
  },
  connection: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "A connection string with Manage rights.",
  },
  namespace: {
    schema: text().optional(),
    doc: "The Service Bus namespace, for podIdentity `azure-workload`.",
  },
  cloud: {
    schema: text().default("AzurePublicCloud"),
    doc: "Or `AzureUSGovernmentCloud`, `AzureChinaCloud`, `AzureGermanCloud`, `Private`.",
  },
  endpointSuffix: { schema: text().optional(), doc: "The namespace's domain when `cloud` is `Private`." },
} as const;

interface Query {
  topic?: string;
  /** Of the queue, or of the subscription if there is a topic. */
  name: string;
  /** Set when `name` is a pattern. */
  operation?: Operation;
  ignoreNullValues?: boolean;
}

// A name may hold slashes, so it goes into the URL unescaped, where "?" or ".." would address something else.
function entityName(parameter: string, name: string): string {
  if (/^[\w./~$-]+$/.test(name) && !name.split("/").some((part) => /^\.{0,2}$/.test(part))) return name;
  throw invalidParameter(
    parameter,
    `${parameter} is not a Service Bus name; a queue or subscription pattern needs useRegex`,
  );
}

function queryOf({
  queueName,
  topicName,
  subscriptionName,
  useRegex,
  operation,
  ignoreNullValues,
}: Values<typeof parameters>): Query {
  const name = queueName ?? subscriptionName;
  const forQueue = queueName !== undefined;
  if (name === undefined || forQueue === (topicName !== undefined) || (forQueue && subscriptionName)) {
    const refuse = name === undefined || !forQueue ? missingParameter : conflictingParameters;
    throw refuse(
      ["queueName", "topicName", "subscriptionName"],
      "set either queueName, or topicName and subscriptionName",
    );
  }
  const topic = topicName && entityName("topicName", topicName);
  const parameter = forQueue ? "queueName" : "subscriptionName";
  if (!useRegex) return { topic, name: entityName(parameter, name) };
  requirePattern(parameter, name);
  return { topic, name, operation, ignoreNullValues };
}

async function measure(
  api: HttpApi,
  { topic, name, operation, ignoreNullValues }: Query,
  context: ReadContext,
): Promise<Measurement | number> {
  if (!operation)
    return (await getEntity(api, topic ? `/${topic}/Subscriptions/${name}` : `/${name}`)).activeMessages;
  const path = topic ? `/${topic}/Subscriptions/` : "/$Resources/Queues";
  const matches = (await patternCompiler(topic ? "subscriptionName" : "queueName", context.account))(name);
  const counts: number[] = [];
  const { lowerBound } = await countInTime(context, async (reader, add) => {
    for await (const entity of listEntities(api.within(reader), path)) {
      if (!matches(entity.name)) continue;
      counts.push(entity.activeMessages);
      add(entity.activeMessages);
    }
  });
  if (counts.length > 0)
    return { samples: [{ value: Math.floor(aggregate(operation, counts)) }], lowerBound };
  if (ignoreNullValues) return { samples: [{ value: 0 }], noData: true };
  throw misconfigured("the pattern matches no entity; correct it, or set ignoreNullValues to read this as 0");
}

export const azureServiceBus = defineHttpScaler({
  type: "azure-servicebus",
  service: "Service Bus",
  parameters,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // A message stays active while a receiver has it locked.
  workInProgress: () => "included",

  metricName({ queueName, topicName, useRegex }) {
    const name = queueName ?? topicName;
    return name && `azure-servicebus-${useRegex ? `${queueName ? "queue" : "topic"}-regex` : name}`;
  },
  differences: [
    {
      text: "a pattern that matches nothing is an error that holds the count, where KEDA reads 0",
      remedy: 'set ignoreNullValues: "true" if the entities come and go',
      parameter: "useRegex",
      when: ({ values, has }) => values.useRegex && !has("ignoreNullValues"),
    },
    { text: "identityAuthorityHost must be one of Microsoft's, because it receives the pod's token" },
    { text: "a name or pattern that can never match is refused, where KEDA fails on each read" },
    { text: "UseDevelopmentEmulator is refused, where KEDA accepts it and still reads over HTTPS" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { queueName: "orders" },
      auth: {
        connection: `Endpoint=sb://127.0.0.1:${port}/;SharedAccessKeyName=n;SharedAccessKey=${secret}`,
      },
    },
  ],

  prepare(values, trigger) {
    const query = queryOf(values);
    const { host, credential } = endpointOf(values, trigger);
    const url = `https://${host}`;
    if ("key" in credential) return { server: { url }, identity: credential, query };
    if ("signature" in credential)
      return { server: { url, headers: { authorization: credential.signature } }, query };
    return { server: { url, signing: { azure: { identity: credential.identity, scope: SCOPE } } }, query };
  },
  signer: sharedKeySigner,
  read: measure,
});
