// The hub and Blob Storage are stand-ins. test/servers/azure-storage.test.ts reads checkpoints from Azurite.
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { azureEventHub } from "../../../scalers/azure-eventhub/index.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { startEventHubs } from "../../lab/event-hubs.js";
import { labCertificates, startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";
import { until } from "../../lab/wait.js";

const FUNCTIONS = "/azure-webjobs-eventhub/127.0.0.1/orders";
const at = (number) => ({ headers: { "x-ms-meta-sequencenumber": number } });
const current = (...numbers) =>
  Object.fromEntries(
    numbers.map((number, id) => [
      `${FUNCTIONS}/$default/checkpoint/${id}`,
      number === undefined ? undefined : at(number),
    ]),
  );

async function against(partitions, blobs = {}, { metadata, hubs: options, auth, ...trigger } = {}) {
  const hubs = await startEventHubs(partitions, options);
  const storage = await recordingServer(
    ({ url }) =>
      blobs[decodeURIComponent(url.pathname.replaceAll("%2F", "!"))] ?? {
        status: 404,
        headers: { "x-ms-error-code": "BlobNotFound" },
      },
  );
  const storageConnection = `BlobEndpoint=${storage.url};SharedAccessSignature=sig=s`;
  const open = await opened(azureEventHub, {
    metadata: { eventHubName: "orders", ...(typeof metadata === "function" ? metadata(hubs) : metadata) },
    auth: { connection: hubs.connection, storageConnection, ...auth?.(hubs) },
    ...trigger,
  });
  return { hubs, ...open };
}

const named = { blobContainer: "c", consumerGroup: "Pack" };
const go = { body: { partitionId: "0", epoch: 1, checkpoint: { offset: "720", sequenceNumber: 6 } } };

test.each([
  [
    "Functions up to extension 4",
    {},
    `${FUNCTIONS}/$Default/0`,
    { body: { Offset: "720", SequenceNumber: 6, PartitionId: "0" } },
  ],
  ["Functions since", {}, `${FUNCTIONS}/$default/checkpoint/0`, at(6)],
  [
    "azureFunction beside a container",
    { ...named, checkpointStrategy: "azureFunction" },
    `${FUNCTIONS}/Pack/0`,
    { body: { SequenceNumber: 6 } },
  ],
  [
    "blobMetadata",
    { ...named, checkpointStrategy: "blobMetadata" },
    "/c/127.0.0.1/orders/pack/checkpoint/0",
    at(6),
  ],
  [
    "blobMetadata in the group's own case",
    { ...named, checkpointStrategy: "blobMetadata" },
    "/c/127.0.0.1/orders/Pack/checkpoint/0",
    at(6),
  ],
  ["today's libraries with no strategy", named, "/c/127.0.0.1/orders/pack/checkpoint/0", at(6)],
  ["the old .NET library", named, "/c/Pack/0", { body: '\uFEFF{"Offset":"720","SequenceNumber":6}' }],
  ["the old Java library", named, "/c/Pack/0", { body: { offset: "720", sequenceNumber: 6 } }],
  [
    "the old Python library",
    named,
    "/c/Pack/0",
    { body: { partition_id: "0", offset: "720", sequence_number: 6 } },
  ],
  ["a library with a prefix of its own", { ...named, blobContainer: "c/app/" }, "/c/app/Pack/0", go],
  ["goSdk", { ...named, checkpointStrategy: "goSdk" }, "/c/0", go],
  ["dapr", { ...named, checkpointStrategy: "dapr" }, "/c/dapr-orders-Pack-0", go],
])("reads the checkpoint of %s", async (_name, metadata, path, blob) =>
  expect(await (await against([[0, 10]], { [path]: blob }, { metadata })).value()).toBe(4),
);

test.each([
  ["nothing was ever sent", [-1, -1], undefined, 0],
  ["the first event has no checkpoint", [0, 0], undefined, 1],
  ["one event is left and has no checkpoint", [7, 7], undefined, 1],
  ["every event has expired", [7, 7, true], 2, 0],
  ["some events have expired", [50, 62], 10, 13],
  ["the checkpoint is at the first event", [0, 2], 0, 2],
  ["the partition's figures lag its checkpoint", [0, 10], 15, 0],
  ["the checkpoint is of an earlier hub", [0, 10], 200_000, 11],
])("where %s", async (_name, partition, checkpoint, count) =>
  expect(await (await against([partition], current(checkpoint))).value()).toBe(count),
);

test.each([
  { Offset: null, SequenceNumber: 0 },
  { checkpoint: { offset: "-1", sequenceNumber: 0 } },
  { offset: null, sequence_number: null },
  "",
])("the lease %j is no checkpoint", async (body) =>
  expect(await (await against([[0, 0]], { [`${FUNCTIONS}/$Default/0`]: { body } })).value()).toBe(1),
);

test("asks for at most a replica for each partition, also between two multiples of the target", async () => {
  const backlog = [Array(4).fill([0, 149]), current(99, 99, 99, 99)];
  const metadata = { unprocessedEventThreshold: "41" };
  const { read, hubs } = await against(...backlog, { metadata });
  await read();
  expect((await read()).samples).toEqual([
    { value: 164, activity: 200, backlog: 200, consumers: { most: 4 }, completed: 400 },
  ]);
  expect(hubs.sockets).toHaveLength(1);
  expect(await (await against(...backlog, { metadata, series: "many" })).value()).toBe(200);
});

test("partitions that do not answer in time leave a lower bound", async () => {
  const { hubs, read, value } = await against([
    [0, 4],
    [0, 9],
  ]);
  expect(await value()).toBe(15);
  hubs.tamper = (answer, { partition }) => (partition === "1" ? undefined : answer);
  expect(await read({ timeoutMs: 2_500, signal: AbortSignal.timeout(20_000) })).toEqual({
    samples: [{ value: 5, activity: 5, backlog: 5, consumers: { most: 2 } }],
    lowerBound: true,
  });
});

test.each([
  [{ status: 403 }, /403.*storageConnection/],
  [{ status: 404 }, /404.*storageConnection/],
  [{ status: 500 }, /^UNAVAILABLE/],
  [{ body: "" }, /sequence number is not/],
])("a checkpoint that answers %j is an error", async (blob, message) =>
  expect(
    await failureOf((await against([[0, 1]], { [`${FUNCTIONS}/$default/checkpoint/0`]: blob })).read()),
  ).toMatch(message),
);

const closing = (condition) => (_answer, _asked, link) =>
  void link.close({ condition, description: "private" });

test.each([
  ["its answer", () => [503]],
  ["closing the link", closing("com.microsoft:server-busy")],
])("a namespace that says by %s that it is busy is left alone by its other hubs too", async (_name, busy) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const { hubs, read, value } = await against([[0, 1]]);
  const auth = () => ({ connection: hubs.connection });
  const other = await against([], {}, { auth, metadata: { eventHubName: "other" } });
  hubs.tamper = busy;
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 4_000 });
  hubs.tamper = (answer) => answer;
  await expect(other.read()).rejects.toMatchObject({ retryAfterMs: 4_000 });
  expect(hubs.sockets).toHaveLength(1);
  vi.advanceTimersByTime(4_000);
  expect(await value()).toBe(2);
});

test("a token that is refused by closing the link is replaced within the read", async () => {
  const { hubs, value } = await against([[0, 1]]);
  hubs.tamper = (...request) => {
    hubs.tamper = (answer) => answer;
    return closing("amqp:unauthorized-access")(...request);
  };
  expect(await value()).toBe(2);
});

test("takes the other spelling of an answer's status", async () => {
  const { hubs, value } = await against([[0, 1]]);
  hubs.statusKey = "statusCode";
  expect(await value()).toBe(2);
});

test("a wrong key, a missing hub and a closed link each say so, and the next read works", async () => {
  const auth = ({ connection }) => ({ connection: connection.replace("Key=b", "Key=c") });
  expect(await failureOf((await against([[0, 1]], {}, { auth })).read())).toMatch(
    /refused the login; check the key/,
  );
  expect(
    await failureOf((await against([[0, 1]], {}, { metadata: { eventHubName: "other" } })).read()),
  ).toMatch(/no event hub other/);

  const { hubs, read, value } = await against([[0, 1]]);
  for (const [condition, message] of [
    ["amqp:unauthorized-access", /refused the login; .*network rules$/],
    ["amqp:not-found", /no event hub orders/],
    ["com.microsoft:entity-disabled", /not disabled/],
  ]) {
    hubs.tamper = closing(condition);
    expect(await failureOf(read())).toMatch(message);
  }
  hubs.tamper = (answer) => answer;
  expect(await value()).toBe(2);
  hubs.hangUp();
  await until("it has dialled again", async () => (await value()) === 2);
});

test("a few bytes that announce four billion items end only that connection", async () => {
  const header = Buffer.from("AMQP\x03\x01\0\0", "latin1");
  const frame = Buffer.from("00000018" + "02010000" + "005340c00b01" + "f000000005ffffffff40", "hex");
  const server = createServer((socket) =>
    socket
      .on("error", () => {})
      .resume()
      .write(Buffer.concat([header, frame])),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const auth = ({ connection, port }) => ({
    connection: connection.replace(`:${port}`, `:${server.address().port}`),
  });
  expect(await failureOf((await against([], {}, { auth })).read())).toMatch(/does not speak AMQP/);
});

test("logs in over TLS with the pod's identity, and replaces a token that is revoked", async () => {
  const [entra, distrust, tls] = await Promise.all([startEntra(), trustStandIns(), labCertificates()]);
  onTestFinished(() => void [entra.stop(), distrust(), vi.unstubAllEnvs()]);
  for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
  const { value } = await against([[0, 9]], current(2), {
    hubs: { tls, entra },
    metadata: ({ port }) => ({ cloud: "Private", eventHubNamespace: "127", endpointSuffix: `0.0.1:${port}` }),
    auth: () => ({ connection: "" }),
    podIdentity: { provider: "azure-workload" },
    permissions: { podIdentity: true },
  });
  expect(await value()).toBe(7);
  entra.issued.clear();
  expect([await value(), entra.exchanges]).toEqual([7, 2]);
});

describe("parameters", () => {
  const connection = "Endpoint=sb://Shop.servicebus.windows.net/;SharedAccessKeyName=n;SharedAccessKey=k;";
  const storageConnection = "AccountName=a;AccountKey=aw==";
  const auth = { connection: `${connection}EntityPath=Orders`, storageConnection };
  const pod = { auth: {}, podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };
  const located = { eventHubNamespace: "shop", eventHubName: "orders", storageAccountName: "a" };
  const prepare = (metadata, trigger) => prepareTestTrigger(azureEventHub, { metadata, auth, ...trigger });

  test.each([
    [{}, {}, "Shop.servicebus.windows.net", "https://a.blob.core.windows.net"],
    [{ eventHubName: "orders" }, {}, "Shop.servicebus.windows.net", "https://a.blob.core.windows.net"],
    [
      { ...located, cloud: "azureChinaCloud" },
      pod,
      "shop.servicebus.chinacloudapi.cn",
      "https://a.blob.core.chinacloudapi.cn",
    ],
    [
      { ...located, cloud: "private", endpointSuffix: "bus.test", storageEndpointSuffix: "store.test" },
      pod,
      "shop.bus.test",
      "https://a.blob.store.test",
    ],
  ])("find the hub and the account (%#)", (metadata, trigger, host, url) =>
    expect(prepare(metadata, trigger).endpoint).toMatchObject({
      hub: { host },
      storage: { server: { url } },
    }),
  );

  test("names are tried in lower case first", () =>
    expect(prepare({}).query.places[0].prefix).toBe(
      "/azure-webjobs-eventhub/shop.servicebus.windows.net/orders/%24default/checkpoint/",
    ));

  test.each([
    [{}, { auth: { storageConnection } }, /connectionFromEnv/],
    [{}, { auth: { connection: auth.connection } }, /storageConnectionFromEnv/],
    [{}, { auth: { connection, storageConnection } }, /set eventHubName/],
    [{ eventHubName: "other" }, {}, /not the hub/],
    [{ activationUnprocessedEventThreshold: "AA" }, {}, /whole number/],
    [{ checkpointStrategy: "blob" }, {}, /must be one of/],
    [{ checkpointStrategy: "blobMetadata" }, {}, /needs blobContainer/],
    [{ ...located, eventHubName: "" }, pod, /needs eventHubName/],
    [{ ...located, eventHubNamespace: "" }, pod, /needs eventHubNamespace/],
    [{ ...located, storageAccountName: "" }, pod, /needs storageAccountName/],
    [{ ...located, cloud: "private" }, pod, /needs endpointSuffix/],
    [{ ...located, cloud: "private", endpointSuffix: "bus.test" }, pod, /needs storageEndpointSuffix/],
    [located, { ...pod, permissions: {} }, /--allow-pod-identity/],
  ])("%j is refused (%#)", (metadata, trigger, message) =>
    expect(() => prepare(metadata, trigger)).toThrow(message),
  );

  test("give KEDA's metric name", () =>
    expect(metricNameOf(azureEventHub, { consumerGroup: "Pack" })).toBe("azure-eventhub-Pack"));
});
