// A certificate never goes with a connection in clear text. A listener that speaks no protocol hears the first bytes.
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtInScaler } from "../../../scalers/built-in.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { clientCertificate, createAuthority } from "../../lab/certificates.js";
import { failureOf, opened } from "../../lab/trigger-reads.js";

const authority = await createAuthority("lab");
const { cert, key } = await clientCertificate(authority, "reader");
const TLS_HANDSHAKE = 0x16;
const login = { username: "app", password: "hunter2" };

const triggers = (at) => ({
  redis: [{ address: at, listName: "jobs" }, login],
  "redis-sentinel-streams": [{ address: at, stream: "jobs", sentinelMaster: "main" }, login],
  kafka: [{ bootstrapServers: at, consumerGroup: "g", sasl: "plaintext" }, login],
  mongodb: [{ dbName: "d", collection: "c", query: "{}" }, { connectionString: `mongodb://${at}` }],
  etcd: [{ endpoints: at, watchKey: "k" }, login],
  temporal: [{ endpoint: at, taskQueue: "q" }, {}],
  activemq: [{ managementEndpoint: at, brokerName: "b", destinationName: "q" }, login],
  "artemis-queue": [{ managementEndpoint: at, brokerName: "b", brokerAddress: "a", queueName: "q" }, login],
  rabbitmq: [{ queueName: "q" }, { host: `amqp://${at}` }],
  mysql: [{ query: "SELECT 1" }, { connectionString: `app@tcp(${at})/` }],
  postgresql: [{ query: "SELECT 1" }, { connection: `postgres://app@${at}` }],
});

async function endpointOf(type, certificate, moreMetadata, moreAuth) {
  const [metadata, auth] = triggers("db:1")[type];
  const trigger = {
    metadata: { ...metadata, ...moreMetadata },
    auth: { ...auth, ...certificate, ...moreAuth },
  };
  return prepareTestTrigger(await builtInScaler(type), trigger).endpoint;
}

describe.each([
  ["ca", { ca: authority.cert }],
  ["cert", { cert, key }],
])("with %s", (name, certificate) => {
  test.each(Object.keys(triggers()).slice(0, 8))("%s starts with a TLS handshake", async (type) => {
    const heard = new Set();
    const server = createServer((socket) =>
      socket.once("data", (bytes) => (heard.add(bytes[0]), socket.destroy())),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const [metadata, auth] = triggers(`127.0.0.1:${server.address().port}`)[type];
    await failureOf(
      (await opened(await builtInScaler(type), { metadata, auth: { ...auth, ...certificate } })).read(),
    );
    expect([...heard]).toEqual([TLS_HANDSHAKE]);
  });

  test.each(["", "?tls=preferred", "?tls=true&allowFallbackToPlaintext=true"])(
    "mysql%s requires TLS",
    async (options) => {
      const { tls } = await endpointOf(
        "mysql",
        certificate,
        {},
        { connectionString: `app@tcp(db)/${options}` },
      );
      expect(tls[name]).toBe(certificate[name].trim());
      expect(tls.optional).toBeFalsy();
    },
  );

  test.each(["", "?sslmode=allow", "?sslmode=prefer"])("postgresql%s requires TLS", async (options) => {
    const { target } = await endpointOf(
      "postgresql",
      certificate,
      {},
      { connection: `postgres://app@db${options}` },
    );
    expect(target.sslMode).toBe(name === "ca" ? "verify-ca" : "require");
  });

  test.each([
    ["redis", { enableTLS: "false" }, {}],
    ["redis", {}, { tls: "disable" }],
    ["kafka", { tls: "disable" }, {}],
    ["etcd", {}, { tls: "disable" }],
    ["temporal", { enableTLS: "false" }, {}],
    ["mongodb", {}, { tls: "disable" }],
    ["mongodb", {}, { connectionString: "mongodb+srv://db/?tls=false" }],
    ["mysql", {}, { connectionString: "app@tcp(db)/?tls=false" }],
    ["postgresql", {}, { connection: "postgres://app@db?sslmode=disable" }],
    ["rabbitmq", {}, {}],
    ["rabbitmq", {}, { host: "http://db" }],
    ["activemq", { restAPITemplate: "http://db/api/jolokia/read/d:a=b/QueueSize" }, {}],
    ["artemis-queue", { restApiTemplate: "http://db/console/jolokia/read/d:a=b/MessageCount" }, {}],
  ])("%s refuses %j %j", (type, metadata, auth) =>
    expect(endpointOf(type, certificate, metadata, auth)).rejects.toThrow(
      new RegExp(`^${name} is set, but \\w+ asks for a connection without TLS`),
    ),
  );
});
