import { once } from "node:events";
import { createServer } from "node:net";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { apacheKafka, kafka } from "../../../scalers/kafka/index.js";
import { lagSamples } from "../../../scalers/kafka/lag.js";
import { API } from "../../lab/kafka-front.js";
import { startKafkaStandIn } from "../../lab/kafka-stand-in.js";
import { metricNameOf, open, valuesOf } from "../../lab/triggers.js";

const BASE = { bootstrapServers: "a:9092,b", consumerGroup: "billing", topic: "orders" };
const prepare = (metadata, auth = {}) =>
  prepareTestTrigger(kafka, { metadata: { ...BASE, ...metadata }, auth });
const withLags = (lags) =>
  lags.map((lag, partition) => ({ topic: "orders", partition, committed: 100, end: 100 + lag, unread: lag }));

test.each([
  ["adds up the partitions", [3, 4, 0], {}, 7],
  ["asks for no more consumers than partitions", [500, 0, 0], {}, 30],
  ["is capped between two multiples of the threshold too", [50, 50, 50, 50], { lagThreshold: "41" }, 164],
  ["lets consumers idle", [500, 0, 0], { allowIdleConsumers: "true" }, 500],
  ["counts only the partitions with lag", [500, 1, 0], { limitToPartitionsWithLag: "true" }, 20],
  [
    "rounds up to a count that divides the partitions",
    [31, 0, 0, 0, 0, 0],
    { ensureEvenDistributionOfPartitions: "true" },
    60,
  ],
  [
    "keeps a count that divides them",
    [30, 0, 0, 0, 0, 0],
    { ensureEvenDistributionOfPartitions: "true" },
    30,
  ],
])("the value %s", (_, lags, metadata, value) => {
  const [sample] = lagSamples(withLags(lags), prepare(metadata).query.rules, new Map(), 0);
  expect(sample.value).toBe(value);
});

test("no lag asks for more consumers than could work", () => {
  const caps = fc.subarray(["limitToPartitionsWithLag", "ensureEvenDistributionOfPartitions"]);
  const lags = fc.array(fc.nat(200), { minLength: 1 });
  const holds = fc.property(lags, fc.integer({ min: 1, max: 60 }), caps, (lags, threshold, caps) => {
    const metadata = {
      lagThreshold: `${threshold}`,
      ...Object.fromEntries(caps.map((cap) => [cap, "true"])),
    };
    const [{ value }] = lagSamples(withLags(lags), prepare(metadata).query.rules, new Map(), 0);
    const most = caps.includes("limitToPartitionsWithLag") ? lags.filter(Boolean).length : lags.length;
    expect(Math.ceil(value / threshold)).toBeLessThanOrEqual(most);
  });
  fc.assert(holds, { seed: 7 });
});

test("activation sees the lag, and not the capped value", () => {
  const { rules } = prepare({ ensureEvenDistributionOfPartitions: "true" }).query;
  expect(lagSamples(withLags([0, 0]), rules, new Map(), 0)).toEqual([
    { value: 10, activity: 0, completed: 200, backlog: 0, consumers: { most: 2, divides: 2 } },
  ]);
});

test("a partition is stuck after 15 s without a commit, however often it is read", () => {
  const [{ rules }, commits] = [prepare({ excludePersistentLag: "true" }).query, new Map()];
  const at = (seconds, committed) =>
    lagSamples(
      [{ topic: "orders", partition: 0, committed, end: 9, unread: 9 - committed }],
      rules,
      commits,
      seconds * 1000,
    )[0].value;
  expect([at(0, 1), at(5, 1), at(14, 1), at(15, 1), at(20, 2)]).toEqual([8, 8, 8, 0, 7]);
});

test.each([
  [kafka, {}, "kafka-orders"],
  [kafka, { topic: "" }, "kafka-billing-topics"],
  [apacheKafka, { topic: "a, b" }, "kafka-a,b"],
])("the metric has KEDA's name (%#)", (scaler, metadata, name) => {
  expect(metricNameOf(scaler, { ...BASE, ...metadata })).toBe(name);
});

test.each([
  [{ sasl: "gssapi" }, {}, /Kerberos/],
  [{ sasl: "plaintext" }, { username: "u" }, /needs username and password/],
  [{ sasl: "oauthbearer" }, { username: "u", password: "p" }, /oauthTokenEndpointUri/],
  [{ sasl: "aws_msk_iam", awsRegion: "eu-west-1" }, {}, /needs tls/],
  [{ limitToPartitionsWithLag: "true", allowIdleConsumers: "true" }, {}, /exclude each other/],
  [{ limitToPartitionsWithLag: "true", topic: "" }, {}, /needs topic/],
  [{ partitionLimitation: "3-1" }, {}, /ranges such as/],
  [{ bootstrapServers: "169.254.0.1:9092" }, {}, /link-local/],
])("%j is refused", (metadata, auth, message) => {
  expect(() => prepare(metadata, auth)).toThrow(message);
});

test("fullMetadata is read", () =>
  expect(valuesOf(kafka, { fullMetadata: "false" }).fullMetadata).toBe(false));

test("a huge range of partitions costs nothing", () => {
  expect(prepare({ partitionLimitation: "1, 5 - 999999999" }).query.selection.partitions).toEqual([
    [1, 1],
    [5, 999_999_999],
  ]);
});

describe("against a stand-in cluster", () => {
  const EARLIEST = { offsetResetPolicy: "earliest" };
  async function against(partitions, metadata, options) {
    const cluster = await startKafkaStandIn(partitions, options);
    const trigger = await open(kafka, {
      metadata: { ...BASE, bootstrapServers: cluster.bootstrap, lagThreshold: "20", ...metadata },
      auth: { username: "u", password: "p" },
    });
    return { cluster, read: trigger.read, sample: async () => (await trigger.read()).samples[0] };
  }
  const emptied = (committed) => Array(6).fill({ start: 5_000_000, end: 5_000_000, committed });
  const behind = (...tail) => Array(4).fill({ end: 100, committed: 100 - tail.length, tail });

  test.each([
    ["a log that retention has emptied since the last commit", emptied(100), {}, 0],
    ["an emptied log with no commit", emptied(undefined), EARLIEST, 0],
    ["a log from 50 to 63 with no commit", [{ start: 50, end: 63 }], EARLIEST, 13],
    ["a log that starts after the commit", [{ start: 50, end: 63, committed: 7 }], {}, 13],
    [
      "a commit past the end",
      [
        { end: 5, committed: 9 },
        { end: 5, committed: 3 },
      ],
      {},
      2,
    ],
    ["a transaction marker in each partition", behind("marker"), {}, 0],
    ["several markers", behind("marker", "marker", "marker"), {}, 0],
    ["a marker and then a message", behind("marker", "message"), {}, 4],
    ["a message and its marker", behind("message", "marker"), {}, 8],
    ["a message outside any transaction", behind("plain"), {}, 4],
  ])("%s", async (_, partitions, metadata, lag) => {
    expect(await (await against(partitions, metadata)).sample()).toMatchObject({ value: lag, activity: lag });
  });

  test.each([
    ["markers that it has seen", behind("marker"), {}, 0],
    [
      "a topic that it may only describe, where markers count as lag",
      behind("marker"),
      { mayRead: false },
      4,
    ],
  ])("does not fetch again from %s", async (_, partitions, options, value) => {
    const { cluster, sample } = await against(partitions, {}, options);
    await sample();
    cluster.requests.length = 0;
    expect(await sample()).toMatchObject({ value });
    expect(cluster.requests).not.toContain(API.Fetch);
  });

  test.each([
    [5, undefined],
    [9, "the group has committed past the end of partition 0 of orders, so its lag is unknown"],
  ])("a commit at %d in a log that ends at 5 is a lower bound: %s", async (committed, lowerBound) =>
    expect((await (await against([{ end: 5, committed }])).read()).lowerBound).toBe(lowerBound),
  );

  test("counts the finished messages", async () => {
    const partitions = [
      { end: 500, committed: 100 },
      { end: 40, committed: 20 },
    ];
    const { sample } = await against(partitions);
    expect(await sample()).toEqual({
      value: 40,
      activity: 420,
      completed: 120,
      backlog: 420,
      consumers: { most: 2 },
    });
    partitions[0].committed = 130;
    expect((await sample()).completed).toBe(150);
  });

  test("logs in to the coordinator and all the leaders at once", async () => {
    const arrived = new Set();
    // No broker finishes its login until all six have begun theirs. The seventh is the bootstrap address.
    const beforeLogin = async (id) =>
      id < 6 && arrived.add(id) && vi.waitUntil(() => arrived.size === 6, 10_000);
    const { sample } = await against(
      Array(6).fill({ end: 30, committed: 20 }),
      { sasl: "plaintext" },
      { beforeLogin },
    );
    expect((await sample()).value).toBe(60);
  });

  test("passes over a bootstrap server that never answers", async () => {
    const silent = createServer((socket) => socket.on("error", () => {}).resume());
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void silent.close());
    const { bootstrap } = await startKafkaStandIn([{ end: 30, committed: 20 }]);
    const bootstrapServers = `127.0.0.1:${silent.address().port},${bootstrap}`;
    expect(await (await open(kafka, { metadata: { ...BASE, bootstrapServers } })).value()).toBe(10);
  });
});
