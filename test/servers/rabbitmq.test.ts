import { beforeAll, expect, test } from "vitest";
import { rabbitmq } from "../../scalers/rabbitmq/index.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { startRabbitMq } from "../lab/rabbitmq.js";
import { open, readValue } from "../lab/triggers.js";
import { until } from "../lab/wait.js";

let broker, authority;
beforeAll(async () => {
  authority = await createAuthority("test");
  broker = await startRabbitMq({ tls: { ...(await serverCertificate(authority)), ca: authority.cert } });
});

const trigger = (protocol, metadata, auth = {}) => ({
  metadata: { host: protocol === "amqp" ? broker.amqpUrl : broker.managementUrl, ...metadata },
  auth,
});
const read = (...args) => readValue(rabbitmq, trigger(...args));

// The management API's figures lag behind the queue.
async function comesTo(expected, ...args) {
  const { value } = await open(rabbitmq, trigger(...args));
  await until(`it reads ${expected}`, async () => expect(await value()).toBe(expected) ?? true, {
    timeout: 30_000,
  });
}

async function addUser(name, password, vhost = "/") {
  await broker.api("PUT", `users/${name}`, { password, tags: "management" });
  await broker.api("PUT", `permissions/${encodeURIComponent(vhost)}/${name}`, {
    configure: "",
    write: "",
    read: ".*",
  });
}

const ownConnections = async () =>
  (await broker.api("GET", "connections")).filter((entry) => entry.user_provided_name === "plimsoll");

test.each(["amqp", "http"])("follows a queue's length over %s", async (protocol) => {
  for (const length of [7, 0]) {
    await broker.setLength(protocol, length);
    await comesTo(length, protocol, { queueName: protocol });
  }
});

test("reads a quorum queue", async () => {
  await broker.withChannel(async (channel) => {
    await channel.assertQueue("quorum", { arguments: { "x-queue-type": "quorum" } });
    channel.sendToQueue("quorum", Buffer.from("work"));
    await channel.waitForConfirms();
  });
  await comesTo(1, "amqp", { queueName: "quorum" });
});

test("only the management API counts unacknowledged messages", async () => {
  const metadata = { queueName: "busy" };
  await broker.setLength("busy", 5);
  await broker.withChannel(async (channel) => {
    await channel.get("busy");
    await channel.get("busy");
    await comesTo(3, "amqp", metadata);
    await comesTo(3, "http", { ...metadata, excludeUnacknowledged: "true" });
    await comesTo(5, "http", metadata);
  });
});

test("the management API counts finished messages, with or without acknowledgements", async () => {
  await broker.setLength("finished", 6);
  const { read } = await open(rabbitmq, trigger("http", { queueName: "finished" }));
  await broker.withChannel(async (channel) => {
    channel.ack(await channel.get("finished"));
    await channel.get("finished", { noAck: true });
    await channel.get("finished");
    await expect.poll(read, { timeout: 30_000 }).toMatchObject({ samples: [{ value: 4, completed: 2 }] });
  });
});

test("odd names and passwords reach the broker as written", async () => {
  const [vhost, queueName, password] = ["a/b %41 é", "q/?#%20 é", "a b'c\\d@#%é"];
  await broker.api("PUT", `vhosts/${encodeURIComponent(vhost)}`, {});
  await addUser("odd", password, vhost);
  await broker.setLength(queueName, 2, vhost);
  await comesTo(2, "amqp", { queueName, vhostName: vhost }, { username: "odd", password });
  const host = `http://odd:${encodeURIComponent(password)}@127.0.0.1:${broker.managementPort}/${encodeURIComponent(vhost)}`;
  await comesTo(2, "http", { queueName, host });
});

test("a pattern combines queues across pages", async () => {
  await Promise.all([1, 4, 9].map((length) => broker.setLength(`shard.${length}`, length)));
  const pattern = { queueName: "^shard\\.\\d+$", useRegex: "true", pageSize: "2" };
  for (const [operation, expected] of Object.entries({ sum: 14, max: 9, avg: 4 })) {
    await comesTo(expected, "http", { ...pattern, operation });
  }
  const nothing = await open(rabbitmq, trigger("http", { ...pattern, queueName: "^absent" }));
  expect((await nothing.read()).doubt).toMatch(/no queue .* matches queueName/);
  const allowed = await open(
    rabbitmq,
    trigger("http", { ...pattern, queueName: "^absent", ignoreNullValues: "true" }),
  );
  expect(await allowed.read()).toEqual({ samples: [{ value: 0 }], noData: true });
});

test("an unused queue has rates of 0, and traffic raises them", async () => {
  await broker.setLength("flow", 0);
  const inMode = (mode) => ({ queueName: "flow", mode, value: "1" });
  await comesTo(0, "http", inMode("ExpectedQueueConsumptionTime"));
  await broker.withChannel(async (channel) => {
    await channel.consume("flow", () => {}, { noAck: true });
    for (const mode of ["MessageRate", "DeliverGetRate", "PublishedToDeliveredRatio"]) {
      const { value } = await open(rabbitmq, trigger("http", inMode(mode)));
      await until(`${mode} rises`, async () => {
        channel.sendToQueue("flow", Buffer.from("work"));
        return (await value()) > 0;
      });
    }
  });
});

test.each([
  ["amqp", { queueName: "absent" }, {}, 'the queue "absent" in vhost "/" does not exist'],
  ["http", { queueName: "absent" }, {}, 'has the queue "absent"'],
  ["amqp", { vhostName: "absent" }, {}, 'refused the vhost "absent"'],
  ["http", { vhostName: "absent", useRegex: "true" }, {}, 'vhost "absent"'],
  ["http", { queueName: "(", useRegex: "true" }, {}, "valid regular expression"],
  ["amqp", {}, { username: "lab", password: "wrong" }, "refused the PLAIN login"],
  ["http", {}, { username: "lab", password: "wrong" }, "check the credentials"],
])("over %s, %o with %o is an error", async (protocol, metadata, auth, message) => {
  await expect(read(protocol, { queueName: "q", ...metadata }, auth)).rejects.toMatchObject({
    code: "FAILED_PRECONDITION",
    message: expect.stringContaining(message),
  });
});

test("one connection serves every queue, outlives a missing one, and is dialled again when cut", async () => {
  await broker.setLength("steady", 3);
  await until("earlier connections are gone", async () => (await ownConnections()).length === 0);
  const { client, prepared, value, close } = await open(rabbitmq, trigger("amqp", { queueName: "steady" }));
  const missing = rabbitmq.read(
    client,
    { ...prepared.query, queueName: "absent" },
    { signal: AbortSignal.timeout(20_000) },
  );
  expect(await Promise.all([value(), missing.catch(() => "failed"), value()])).toEqual([3, "failed", 3]);

  const connections = await until("it is listed", async () => {
    const found = await ownConnections();
    return found.length > 0 && found;
  });
  expect(connections).toHaveLength(1);
  await broker.api("DELETE", `connections/${encodeURIComponent(connections[0].name)}`);
  await until("it is cut", async () => (await ownConnections()).length === 0);
  expect(await value()).toBe(3);
  await close();
  await until("it is closed", async () => (await ownConnections()).length === 0);
});

test("verifies the broker, and logs in with a client certificate alone", async () => {
  await Promise.all([broker.setLength("secure", 4), addUser("certified", "unused")]);
  const { cert, key } = await clientCertificate(authority, "certified");
  const metadata = { host: `amqps://localhost:${broker.tlsPort}`, queueName: "secure" };
  const login = { username: broker.username, password: broker.password };
  expect(await read("amqp", metadata, { tls: "enable", ca: authority.cert, cert, key })).toBe(4);
  expect(await read("amqp", { ...metadata, unsafeSsl: "true" }, login)).toBe(4);
  await expect(read("amqp", metadata, login)).rejects.toThrow(/CERT|VERIFY/);
  const inClear = { ...metadata, host: metadata.host.replace("amqps", "amqp") };
  await expect(read("amqp", inClear, login)).rejects.toThrow(/if it requires TLS/);
  const toClear = { ...metadata, host: `amqps://localhost:${broker.port}` };
  await expect(read("amqp", toClear, login)).rejects.toThrow(/TLS handshake did not finish/);
});
