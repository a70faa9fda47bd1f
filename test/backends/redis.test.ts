import { beforeAll, expect, test } from "vitest";
import { redis } from "../../scalers/redis/index.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { startRedis } from "../lab/redis.js";
import { open, readValue } from "../lab/triggers.js";
import { until } from "../lab/wait.js";

const password = "a b'c\\d@#%";
let server, authority;
beforeAll(async () => {
  authority = await createAuthority("test");
  server = await startRedis({
    password,
    tls: { ...(await serverCertificate(authority)), ca: authority.cert },
  });
});

const trigger = (metadata, auth) => ({
  metadata: { address: server.address, listName: "jobs", ...metadata },
  auth: { password, ...auth },
});
const read = (metadata, auth) => readValue(redis, trigger(metadata, auth));
const connections = async () => (await server.run(["CLIENT", "LIST"])).trim().split("\n").length - 1;

test("follows a list's length on one connection, and closes it", async () => {
  const { value, close } = await open(redis, trigger());
  for (const length of [3, 40, 0]) {
    await server.setLength("jobs", length);
    expect(await Promise.all([value(), value()])).toEqual([length, length]);
  }
  await until("one connection is left", async () => (await connections()) === 1);
  await close();
  await until("none is left", async () => (await connections()) === 0);
});

test.each([
  [["SADD", "set", "a", "b"], 2],
  [["ZADD", "sorted", "1", "a"], 1],
  [["HSET", "hash", "a", "1", "b", "2", "c", "3"], 3],
  [["RPUSH", "odd\r\nFLUSHALL é", "a"], 1],
])("after %j the size is %d", async (command, expected) => {
  await server.run(command);
  expect(await read({ listName: command[1] })).toBe(expected);
});

test("reads another database as a user who may only look", async () => {
  await server.run(
    ["ACL", "SETUSER", "looker", "on", ">pw", "~mail", "+select", "+type", "+llen"],
    ["SELECT", "2"],
    ["RPUSH", "mail", "a", "b"],
  );
  const login = { username: "looker", password: "pw" };
  expect(await read({ listName: "mail", databaseIndex: "2" }, login)).toBe(2);
  await expect(read({ listName: "jobs" }, login)).rejects.toThrow("denies this user");
});

test.each([
  [{ listName: "text" }, {}, "is not a list, set, sorted set or hash"],
  [{ databaseIndex: "99" }, {}, "check databaseIndex"],
  [{}, { password: "wrong" }, "refused the login"],
  [{}, { password: "" }, "refused the login"],
])("%o with %o is an error", async (metadata, auth, message) => {
  await server.run(["SET", "text", "5"]);
  await expect(read(metadata, auth)).rejects.toMatchObject({
    code: "FAILED_PRECONDITION",
    message: expect.stringContaining(message),
  });
});

test("verifies the server and presents a client certificate", async () => {
  await server.setLength("jobs", 6);
  const { cert, key } = await clientCertificate(authority, "plimsoll");
  const address = `localhost:${server.tlsPort}`;
  expect(await read({ address }, { tls: "enable", ca: authority.cert, cert, key })).toBe(6);
  expect(await read({ address, enableTLS: "true", unsafeSsl: "true" }, { cert, key })).toBe(6);
  await expect(read({ address, enableTLS: "true" }, { cert, key })).rejects.toThrow(/CERT|VERIFY/);
});

test("TLS on one side only is named, with its parameter", async () => {
  await expect(readValue(redis, trigger({ enableTLS: "true" }), { timeoutMs: 3_000 })).rejects.toThrow(
    /opened, and the TLS handshake did not finish; .* enableTLS/,
  );
  await expect(read({ address: `127.0.0.1:${server.tlsPort}` })).rejects.toThrow(
    /if it requires TLS, .* enableTLS/,
  );
});

test("fails while the server is down, and reads again once it is back", async () => {
  const { value } = await open(redis, trigger());
  await value();
  await server.stop();
  await expect(value()).rejects.toMatchObject({ code: "UNAVAILABLE" });
  await server.start();
  await server.setLength("jobs", 2);
  expect(await value()).toBe(2);
});

test("a password is no error to a server that needs none", async () => {
  const unguarded = await startRedis();
  await unguarded.setLength("jobs", 3);
  expect(await read({ address: unguarded.address })).toBe(3);
  await unguarded.stop();
});
