// Streams, sentinels and clusters, against real servers.
import { once } from "node:events";
import { createServer } from "node:net";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import * as scalers from "../../scalers/redis/index.js";
import { freePort } from "../lab/ports.js";
import { startRedis } from "../lab/redis.js";
import { startRelay } from "../lab/relay.js";
import { metricNameOf, open, readValue, valuesOf } from "../lab/triggers.js";
import { until } from "../lab/wait.js";

const password = "s3cret";
const DOWN = "127.0.0.1:1";
const entries = (key, count) =>
  Array.from({ length: count }, (_, n) => ["XADD", key, `${n + 1}-0`, "a", "b"]);

/** The address of a server that accepts connections and never answers. */
async function silent() {
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

describe("a stream", () => {
  let server;
  const trigger = (metadata) => ({ metadata: { address: server.address, stream: "orders", ...metadata } });
  const withGroup = (key, count) =>
    server.run(
      ...entries(key, count),
      ["XGROUP", "CREATE", key, "billing", "0"],
      ["XREADGROUP", "GROUP", "billing", "c", "COUNT", "3", "STREAMS", key, ">"],
    );
  const LAG = { consumerGroup: "billing", lagCount: "20" };

  beforeAll(async () => {
    server = await startRedis();
    await Promise.all([withGroup("orders", 10), withGroup("gapped", 10), withGroup("long", 200)]);
    await server.run(["XDEL", "gapped", "8-0"], ["XDEL", "long", "8-0"], ["RPUSH", "list", "a"]);
  });

  test.each([
    ["its length", { streamLength: "7" }, 10, 7],
    ["a group's pending entries", { consumerGroup: "billing", pendingEntriesCount: "2" }, 3, 2],
    ["a group's lag", LAG, 7, 20],
    ["its length as the lag of a group that is not there yet", { ...LAG, consumerGroup: "new" }, 10, 20],
    ["a counted lag where Redis cannot tell it", { ...LAG, stream: "gapped" }, 6, 20],
    ["a lag that is counted over several pages", { ...LAG, stream: "long" }, 196, 20],
  ])("gives %s", async (_, metadata, value, target) => {
    expect(await readValue(scalers.redisStreams, trigger(metadata))).toBe(value);
    expect(scalers.redisStreams.target(valuesOf(scalers.redisStreams, trigger(metadata).metadata))).toBe(
      target,
    );
  });

  test("that does not exist is no data, and a missing group or another type is an error", async () => {
    const { read } = await open(scalers.redisStreams, trigger({ ...LAG, stream: "none" }));
    expect(await read()).toEqual({ samples: [{ value: 0 }], noData: true });
    await expect(readValue(scalers.redisStreams, trigger({ consumerGroup: "typo" }))).rejects.toThrow(
      "no consumer group typo",
    );
    await expect(readValue(scalers.redisStreams, trigger({ ...LAG, stream: "list" }))).rejects.toThrow(
      "WRONGTYPE",
    );
  });

  const add = (key, count, bytes = 1) => [
    "EVAL",
    "for n = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'a', string.rep('x', ARGV[2])) end",
    ...["1", key, `${count}`, `${bytes}`],
  ];
  const measure = async (metadata, rest) =>
    (await open(scalers.redisStreams, { ...trigger(metadata), ...rest })).read();

  test.each([
    ["100 entries behind 50,000 finished ones", 50_000, 100, 1],
    ["5,000 entries", 10, 5_000, 1],
    ["90 entries of 100 kB", 10, 90, 100_000],
  ])("whose group was made at its end counts %s", async (stream, before, waiting, bytes) => {
    await server.run(
      add(stream, before),
      ["XGROUP", "CREATE", stream, "billing", "$"],
      add(stream, waiting, bytes),
    );
    expect(await measure({ ...LAG, stream })).toEqual({ samples: [{ value: waiting, activity: waiting }] });
  });

  test.each([
    ["too many entries", [[100_000, 1]], 50_000],
    [
      "entries that outgrow a page",
      [
        [10, 1],
        [10, 1_000_000],
      ],
      10,
    ],
  ])("with %s gives what was counted as a lower bound", async (stream, batches, least) => {
    const waiting = batches.map((batch) => add(stream, ...batch));
    await server.run(add(stream, 10), ["XGROUP", "CREATE", stream, "billing", "$"], ...waiting);
    const { samples, lowerBound } = await measure({ ...LAG, stream });
    expect(lowerBound).toBe(true);
    expect(samples[0].value).toBeGreaterThanOrEqual(least);
    expect(samples[0].value).toBeLessThan(batches.reduce((sum, [count]) => sum + count, 0));
  });

  test("is active from an entry's arrival until it is acknowledged, whichever is read", async () => {
    const [stream, group] = ["life", "billing"];
    const both = () =>
      Promise.all(
        [{ consumerGroup: group }, LAG].map(async (mode) => (await measure({ ...mode, stream })).samples[0]),
      );
    await server.run(["XGROUP", "CREATE", stream, group, "0", "MKSTREAM"], ...entries(stream, 3));
    expect(await both()).toMatchObject([
      { value: 1, activity: 3 },
      { value: 3, activity: 3 },
    ]);
    expect((await measure({ consumerGroup: group, stream }, { series: "many" })).samples[0].value).toBe(0);
    expect(
      (await measure({ consumerGroup: group, stream }, { wantsWorkInProgress: false })).samples[0].value,
    ).toBe(3);
    await server.run(
      ["XREADGROUP", "GROUP", group, "c", "STREAMS", stream, ">"],
      ["XACK", stream, group, "1-0"],
    );
    expect(await both()).toEqual([
      { value: 2, activity: 2, completed: 1, backlog: 2 },
      { value: 0, activity: 2, completed: 1 },
    ]);
    await server.run(["XACK", stream, group, "2-0", "3-0"]);
    expect(await both()).toEqual([
      { value: 0, activity: 0, completed: 3, backlog: 0 },
      { value: 0, activity: 0, completed: 3 },
    ]);
  });

  test("that is scaled on pending entries wakes where Redis cannot tell the lag", async () => {
    await server.run(add("late", 5), ["XGROUP", "CREATE", "late", "billing", "$"], add("late", 500));
    const { samples, lowerBound } = await measure({
      stream: "late",
      consumerGroup: "billing",
      activationLagCount: "20",
    });
    expect([samples[0].activity > 20, lowerBound]).toEqual([true, undefined]);
  });

  test("has no lag in entries that have been trimmed away", async () => {
    await withGroup("trimmed", 50);
    await server.run(["XTRIM", "trimmed", "MAXLEN", "4"]);
    expect(await readValue(scalers.redisStreams, trigger({ ...LAG, stream: "trimmed" }))).toBe(4);
  });

  test("has KEDA's metric name", () => {
    expect(metricNameOf(scalers.redisClusterStreams, { stream: "orders" })).toBe("redis-streams-orders");
    expect(metricNameOf(scalers.redisSentinel, { listName: "jobs" })).toBe("redis-jobs");
  });
});

test("sentinels lead to the master, and to its successor", async () => {
  const [first, second] = await Promise.all([startRedis({ password }), startRedis({ password })]);
  const config = `sentinel monitor main 127.0.0.1 ${first.port} 1\n`;
  const sentinel = await startRedis({ password: "watcher", config, flags: ["--sentinel"] });
  await Promise.all([
    first.setLength("jobs", 3),
    second.setLength("jobs", 8),
    first.run(...entries("orders", 2)),
  ]);
  const trigger = (metadata, sentinelPassword = "watcher") => ({
    metadata: {
      addresses: `${DOWN},${sentinel.address}`,
      sentinelMaster: "main",
      listName: "jobs",
      ...metadata,
    },
    auth: { password, sentinelPassword },
  });

  const { value } = await open(scalers.redisSentinel, trigger());
  expect(await value()).toBe(3);
  expect(await readValue(scalers.redisSentinelStreams, trigger({ stream: "orders" }))).toBe(2);
  await expect(readValue(scalers.redisSentinel, trigger({ sentinelMaster: "other" }))).rejects.toThrow(
    "check sentinelMaster",
  );
  for (const wrong of ["wrong", ""])
    await expect(readValue(scalers.redisSentinel, trigger({}, wrong))).rejects.toThrow(
      "check sentinelUsername and sentinelPassword",
    );
  const wrongForMaster = { ...trigger(), auth: { password: "wrong", sentinelPassword: "watcher" } };
  await expect(readValue(scalers.redisSentinel, wrongForMaster)).rejects.toThrow(
    "check username and password",
  );
  const addresses = `${await silent()},${sentinel.address}`;
  expect(await readValue(scalers.redisSentinel, trigger({ addresses }))).toBe(3);

  // The former master stays up with its old data, as it does after a partition.
  await sentinel.run(
    ["SENTINEL", "REMOVE", "main"],
    ["SENTINEL", "MONITOR", "main", "127.0.0.1", `${second.port}`, "1"],
  );
  expect(await value()).toBe(8);
});

test("a cluster's key is followed to its node, also while its slot moves", async () => {
  const startNode = async () => {
    const bus = `${await freePort()}`;
    const node = await startRedis({ password, config: `cluster-enabled yes\ncluster-port ${bus}\n` });
    return { ...node, bus, id: await node.run(["CLUSTER", "MYID"]) };
  };
  const [empty, owner] = await Promise.all([startNode(), startNode()]);
  await owner.run(
    ["CLUSTER", "ADDSLOTSRANGE", "0", "16383"],
    ["CLUSTER", "MEET", "127.0.0.1", `${empty.port}`, empty.bus],
  );
  for (const node of [empty, owner])
    await until("the cluster is up", async () =>
      /cluster_state:ok[^]*known_nodes:2/.test(await node.run(["CLUSTER", "INFO"])),
    );
  await owner.run(["RPUSH", "jobs", "a", "b", "c"], ...entries("orders", 2));
  const trigger = (metadata) => ({
    metadata: { addresses: `${DOWN},${empty.address}`, listName: "jobs", ...metadata },
    auth: { password },
  });

  const { value } = await open(scalers.redisCluster, trigger());
  expect(await value()).toBe(3);
  expect(
    await readValue(
      scalers.redisClusterStreams,
      trigger({ stream: "orders", consumerGroup: "new", lagCount: "1" }),
    ),
  ).toBe(2);

  const addresses = `${await silent()},${empty.address}`;
  expect(await readValue(scalers.redisCluster, trigger({ addresses }))).toBe(3);

  const slot = `${await owner.run(["CLUSTER", "KEYSLOT", "jobs"])}`;
  await empty.run(["CLUSTER", "SETSLOT", slot, "IMPORTING", owner.id]);
  await owner.run(
    ["CLUSTER", "SETSLOT", slot, "MIGRATING", empty.id],
    ["MIGRATE", "127.0.0.1", `${empty.port}`, "jobs", "0", "20000", "AUTH", password],
  );
  expect(await value()).toBe(3);
  for (const node of [empty, owner]) await node.run(["CLUSTER", "SETSLOT", slot, "NODE", empty.id]);
  await owner.stop();
  expect(await value()).toBe(3);
});

describe("a replica", () => {
  let master, replica, link;
  let minutes = 0;
  // By this clock every verdict has expired.
  const later = { now: () => 60_000 * ++minutes };
  const list = (address, auth = {}) => open(scalers.redis, { metadata: { address, listName: "jobs" }, auth });
  const linkIs = (state) =>
    until(`the link is ${state}`, async () =>
      (await replica.run(["INFO", "replication"])).includes(`master_link_status:${state}`),
    );

  beforeAll(async () => {
    master = await startRedis({ config: "repl-diskless-sync-delay 0\n" });
    await master.run(["RPUSH", "jobs", "a"], ...entries("orders", 1));
    link = await startRelay(() => master.port);
    replica = await startRedis({ config: `replicaof 127.0.0.1 ${link.port}\n` });
    await linkIs("up");
    return link.refuse;
  });

  test("gives a lower bound while it is cut off, unless the user may not ask", async () => {
    await replica.run(["ACL", "SETUSER", "looker", "on", ">pw", "~*", "+type", "+llen"]);
    const triggers = [
      await list(replica.address),
      await open(scalers.redisStreams, { metadata: { address: replica.address, stream: "orders" } }),
      await list(replica.address, { username: "looker", password: "pw" }),
    ];
    const readAll = () => Promise.all(triggers.map(({ read }) => read(later)));
    const exact = { samples: [{ value: 1 }] };
    expect(await readAll()).toEqual([exact, exact, exact]);

    link.refuse();
    await linkIs("down");
    const lowerBound = `${replica.address} is a replica that is not connected to its master`;
    expect(await readAll()).toEqual([{ ...exact, lowerBound }, { ...exact, lowerBound }, exact]);

    await link.recover();
    await linkIs("up");
    expect(await readAll()).toEqual([exact, exact, exact]);
    expect(await replica.run(["INFO", "errorstats"])).toContain("errorstat_NOPERM:count=1\r");
  });

  test("a master is asked once a minute whether it has become one", async () => {
    const { read } = await list(master.address);
    await read({ now: () => 0 });
    await master.run(["CONFIG", "RESETSTAT"]);
    for (let at = 5_000; at <= 60_000; at += 5_000)
      await Promise.all([1, 2].map(() => read({ now: () => at })));
    expect(await master.run(["INFO", "commandstats"])).toContain("cmdstat_info:calls=1,");
  });
});
