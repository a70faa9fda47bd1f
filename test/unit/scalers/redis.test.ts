import { once } from "node:events";
import { createServer } from "node:net";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { redis } from "../../../scalers/redis/index.js";
import { ReplyParser } from "../../../scalers/redis/protocol.js";
import { formatAddress, parseAddress } from "../../../scalers/kit/net/address.js";
import { metricNameOf, readValue } from "../../lab/triggers.js";

const prepare = (metadata, rest) =>
  prepareTestTrigger(redis, { metadata: { listName: "jobs", ...metadata }, ...rest });

test.each([
  [{ address: "a:1, b:2" }, {}, { host: "a", port: 1, database: 0, tls: undefined }],
  [{ hosts: "::1,b", ports: "1,2", databaseIndex: "3" }, {}, { host: "::1", port: 1, database: 3 }],
  [
    { addressFromEnv: "A", passwordFromEnv: "P" },
    { env: { A: "[::1]:7", P: "p\n" } },
    { port: 7, password: "p" },
  ],
  [{}, { auth: { host: "a", port: "1", tls: "enable" } }, { host: "a", tls: { unsafeSsl: false } }],
])("%j with %j is %j", (metadata, rest, endpoint) =>
  expect(prepare(metadata, rest).endpoint).toMatchObject(endpoint),
);

test.each([
  [{}, {}, "set address, or host and port"],
  [{ hosts: "a,b", ports: "1" }, {}, "one port for each host"],
  [
    { address: "redis://:hunter2@a:1" },
    {},
    /^the address must be host:port, such as \S+ with no redis:\/\/ before it$/,
  ],
  [{ address: "169.254.1.1:6379" }, {}, "link-local"],
  [{ address: "a:1", enableTLS: "true" }, { tls: "enable" }, "not both"],
  [{ address: "a:1", databaseIndex: "-1" }, {}, "must not be negative"],
])("refuses %j with %j", (metadata, auth, message) =>
  expect(() => prepare(metadata, { auth })).toThrow(message),
);

test("an address survives being written and read", () => {
  const addresses = fc.record({
    host: fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6()),
    port: fc.integer({ min: 1, max: 65_535 }),
  });
  fc.assert(
    fc.property(addresses, (address) => void expect(parseAddress(formatAddress(address))).toEqual(address)),
    { seed: 7 },
  );
});

test("has KEDA's metric name", () => expect(metricNameOf(redis, { listName: "jobs" })).toBe("redis-jobs"));

test.each([
  ["an endless reply", `$999999999\r\n${"x".repeat(9 * 2 ** 20)}`, "larger than the limit"],
  [
    "a reply of many small items",
    `*2000000\r\n${":1\r\n".repeat(2_000_000)}`,
    "more than the limit of 50000 items",
  ],
  ["an error that quotes the password", "-ERR hunter2\r\n", /^\S+ answered with an error$/],
  ["a cluster's redirect", "-MOVED 1 127.0.0.1:1\r\n", "Redis Cluster"],
])("fails on %s from a stand-in", async (_name, reply, message) => {
  const server = createServer((socket) => socket.on("error", () => {}).on("data", () => socket.write(reply)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const metadata = { address: `127.0.0.1:${server.address().port}`, listName: "jobs" };
  await expect(readValue(redis, { metadata })).rejects.toThrow(message);
});

test("replies parse the same however they are cut into chunks", () => {
  const reply = fc.letrec((tie) => ({
    reply: fc.oneof(
      { maxDepth: 3 },
      fc.integer(),
      fc.constant(null),
      fc.string({ unit: "grapheme" }),
      fc.constant("\r\n"),
      fc.array(tie("reply")),
    ),
  })).reply;
  function encode(value) {
    if (value === null) return "$-1\r\n";
    if (Array.isArray(value)) return `*${value.length}\r\n${value.map(encode).join("")}`;
    return typeof value === "number" ? `:${value}\r\n` : `$${Buffer.byteLength(value)}\r\n${value}\r\n`;
  }
  const parses = fc.property(fc.array(reply), fc.integer({ min: 1, max: 20 }), (replies, size) => {
    const [found, bytes] = [[], Buffer.from(replies.map(encode).join(""))];
    const parser = new ReplyParser((each) => found.push(each));
    for (let at = 0; at < bytes.length; at += size) parser.write(bytes.subarray(at, at + size));
    expect(found).toEqual(replies);
  });
  fc.assert(parses, { seed: 7 });
});
