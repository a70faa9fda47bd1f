import pLimit from "p-limit";
import { isForEmulator, namespaceHost, parseConnection } from "../azure-servicebus/endpoint.js";
import {
  accountEndpoint,
  exampleConnection,
  type SharedKey,
  sharedKeySigner,
} from "../azure-storage/account.js";
import { azureCloudParameter } from "../kit/azure/clouds.js";
import { connectionFields } from "../kit/azure/connection-string.js";
import { onlyAzureIdentityOf } from "../kit/azure/identity.js";
import type { HttpEndpoint } from "../kit/http/scaler.js";
import {
  countInTime,
  defineScaler,
  HttpApi,
  HttpConnection,
  integer,
  invalidParameter,
  missingParameter,
  parsed,
  SLOW_API_TIMEOUT_MS,
  text,
  type TriggerContext,
  type Values,
} from "../kit/index.js";
import { timeoutParameterFor } from "../kit/timeout.js";
import { checkpointOf, placesOf, STRATEGIES } from "./checkpoints.js";
import { Hub, type HubEndpoint, type Partition } from "./hub.js";

const PARTITIONS_AT_ONCE = 8;

const strategy = parsed(`one of ${STRATEGIES.join(", ")}`, (value) =>
  STRATEGIES.find((name) => name.toLowerCase() === value.toLowerCase()),
);

const parameters = {
  connection: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "The hub's or the namespace's connection string.",
  },
  eventHubName: {
    schema: text().optional(),
    from: ["metadata", "env"],
    doc: "The hub, unless `connection` has an `EntityPath`.",
  },
  eventHubNamespace: {
    schema: text().optional(),
    from: ["metadata", "env"],
    doc: "Its namespace, for podIdentity `azure-workload`.",
  },
  consumerGroup: { schema: text().default("$Default"), doc: "The consumer group." },
  unprocessedEventThreshold: { schema: integer().default(64), role: "target", doc: "Events per replica." },
  activationUnprocessedEventThreshold: {
    schema: integer().default(0),
    role: "activation",
    doc: "Active above this count.",
  },
  storageConnection: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "The connection string of the account that holds the checkpoints.",
  },
  storageAccountName: { schema: text().optional(), doc: "That account, to read it with podIdentity." },
  blobContainer: {
    schema: text().optional(),
    doc: "The checkpoints' container, with any folder after a slash. The default is that of Azure Functions.",
  },
  checkpointStrategy: { schema: strategy.optional(), doc: "Which library wrote the checkpoints." },
  stalePartitionInfoThreshold: {
    schema: integer().default(10_000),
    doc: "How far a checkpoint may be ahead of its partition, and still count as caught up.",
  },
  cloud: azureCloudParameter,
  endpointSuffix: { schema: text().optional(), doc: "The namespace's domain when `cloud` is `Private`." },
  storageEndpointSuffix: {
    schema: text().optional(),
    doc: "What follows `blob.` in the account's host name, when `cloud` is `Private`.",
  },
  timeout: timeoutParameterFor(SLOW_API_TIMEOUT_MS),
} as const;

type Given = Values<typeof parameters>;

function hubOf(
  { connection, eventHubName, eventHubNamespace, cloud, endpointSuffix }: Given,
  trigger: TriggerContext,
): HubEndpoint {
  const identity = onlyAzureIdentityOf(trigger);
  if (identity) {
    if (!eventHubName) throw missingParameter("eventHubName", "podIdentity needs eventHubName");
    const host = namespaceHost({ namespace: eventHubNamespace, cloud, endpointSuffix }, "eventHubNamespace");
    return { host, name: eventHubName, credential: { identity } };
  }
  if (!connection)
    throw missingParameter(
      "connection",
      'set the TriggerAuthentication parameter "connection", metadata.connectionFromEnv, or podIdentity azure-workload',
    );
  const name = connectionFields(connection).get("entitypath") || eventHubName;
  if (!name)
    throw missingParameter(
      ["eventHubName", "connection"],
      "connection has no EntityPath, so set eventHubName",
    );
  if (eventHubName && eventHubName.toLowerCase() !== name.toLowerCase())
    throw invalidParameter(
      ["eventHubName", "connection"],
      "eventHubName is not the hub that the EntityPath of connection names",
    );
  return { ...parseConnection(connection), name, isEmulator: isForEmulator(connection) };
}

function storageOf(
  { storageConnection, storageAccountName, cloud, storageEndpointSuffix }: Given,
  trigger: TriggerContext,
): HttpEndpoint<SharedKey> {
  const endpointSuffix = storageEndpointSuffix && `blob.${storageEndpointSuffix}`;
  // The hub may be read with the pod's identity, and the checkpoints with a connection string.
  const podIdentity = storageAccountName || !storageConnection ? trigger.podIdentity : undefined;
  return accountEndpoint(
    "blob",
    { connection: storageConnection, accountName: storageAccountName, cloud, endpointSuffix },
    { ...trigger, podIdentity },
    {
      connection: "storageConnection",
      accountName: "storageAccountName",
      endpointSuffix: "storageEndpointSuffix",
    },
  );
}

function unprocessedIn(
  { first, last, isEmpty }: Partition,
  checkpoint: number | undefined,
  staleWithin: number,
): number {
  if (isEmpty) return 0;
  // A checkpoint far ahead is from an earlier hub of this name. Events that retention has deleted are not waiting.
  const isOfThisHub = checkpoint !== undefined && checkpoint - last < Math.max(staleWithin, 1);
  return Math.max(last - Math.max(isOfThisHub ? checkpoint : -1, first - 1), 0);
}

export const azureEventHub = defineScaler({
  type: "azure-eventhub",
  parameters,
  minIntervalMs: 5_000,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // An event counts until a checkpoint passes it.
  workInProgress: () => "included",
  countsFinished: () => true,
  metricName: ({ consumerGroup }) => consumerGroup && `azure-eventhub-${consumerGroup}`,
  differences: [
    {
      text: "today's checkpoints are found with any checkpointStrategy but goSdk, where KEDA needs blobMetadata and otherwise scales to the maximum",
    },
    { text: "events that retention has deleted are not counted, and a lone event without a checkpoint is" },
    {
      text: "the value never asks for more replicas than there are partitions, where KEDA's may ask for one more",
    },
    { text: "an unknown checkpointStrategy is refused, where KEDA takes it as none" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { eventHubName: "orders" },
      auth: {
        connection: `Endpoint=sb://127.0.0.1:${port};SharedAccessKeyName=n;SharedAccessKey=${secret};UseDevelopmentEmulator=true`,
        storageConnection: exampleConnection(port, secret),
      },
    },
  ],

  prepare(values, trigger) {
    const { consumerGroup: group, blobContainer: container, checkpointStrategy: strategy } = values;
    if (strategy && strategy !== "azureFunction" && !container)
      throw missingParameter(
        ["blobContainer", "checkpointStrategy"],
        `checkpointStrategy ${strategy} needs blobContainer`,
      );
    const [hub, storage] = [hubOf(values, trigger), storageOf(values, trigger)];
    const hubUrl = URL.parse(`https://${hub.host}`);
    if (!hubUrl)
      throw invalidParameter(
        ["connection", "endpointSuffix"],
        "the Event Hubs host name or its port is not valid",
      );
    for (const { hostname } of [hubUrl, new URL(storage.server.url)]) trigger.requireHost(hostname);
    const query = {
      places: placesOf({ host: hub.host.replace(/:\d+$/, ""), hub: hub.name, group, container, strategy }),
      staleWithin: values.stalePartitionInfoThreshold,
      // An ExternalMetric's target is in an HPA that is out of sight.
      mostPerPartition: trigger.series === "one" ? values.unprocessedEventThreshold : undefined,
    };
    return { endpoint: { hub, storage }, query, timeoutMs: values.timeout };
  },

  connect: ({ hub, storage: { server, identity } }, { lookup }) => ({
    hub: new Hub(hub, lookup),
    storage: new HttpConnection(server, lookup, identity && sharedKeySigner(identity), identity),
  }),

  async read({ hub, storage }, { places, staleWithin, mostPerPartition = Infinity }, context) {
    let [partitions, completed] = [0, 0];
    const limit = pLimit(PARTITIONS_AT_ONCE);
    const { samples, lowerBound } = await countInTime(context, async (reader, add) => {
      const ids = await hub.partitionIds(reader.signal);
      partitions = ids.length;
      await limit
        .map(ids, async (id) => {
          // In this order, the checkpoint cannot pass the partition's end between the two.
          const checkpoint = await checkpointOf(
            new HttpApi(storage, "Azure Blob Storage", reader),
            places,
            id,
          );
          const partition = await hub.partition(id, reader.signal);
          const unprocessed = unprocessedIn(partition, checkpoint, staleWithin);
          completed += partition.last + 1 - unprocessed;
          add(unprocessed);
        })
        .finally(() => limit.clearQueue());
    });
    const waiting = samples[0]?.value ?? 0;
    // A partition has one consumer at a time, so more replicas than partitions would idle.
    const most = Math.max(partitions, 1);
    const value = Math.min(waiting, most * mostPerPartition);
    const sample = { value, activity: waiting, backlog: waiting, consumers: { most } };
    return { samples: [lowerBound ? sample : { ...sample, completed }], lowerBound };
  },

  async close({ hub, storage }) {
    storage.close();
    await hub.close();
  },
});
