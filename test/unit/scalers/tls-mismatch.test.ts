// TLS on one side only. Redis, MySQL, PostgreSQL and RabbitMQ are tested against their own servers.
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtInScaler } from "../../../scalers/built-in.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { startExternalScaler } from "../../lab/external-scaler.js";
import { failureOf, opened } from "../../lab/trigger-reads.js";

const authority = await createAuthority("lab");
const serving = await serverCertificate(authority);

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

async function grpcServer(options) {
  const server = await startExternalScaler(options);
  onTestFinished(server.stop);
  return server.address;
}

// Kafka and MongoDB hang up on a message that they cannot read.
const framed = {
  clear: () => listening(net.createServer((socket) => socket.once("data", () => socket.destroy()))),
  secure: () => listening(tls.createServer(serving)),
};
const grpc = { clear: () => grpcServer(), secure: () => grpcServer({ tls: serving }) };

describe.each([
  ["kafka", "tls", framed, (at) => ({ bootstrapServers: at, consumerGroup: "g" })],
  [
    "mongodb",
    "tls",
    framed,
    (at) => ({ connectionString: `mongodb://${at}`, dbName: "d", collection: "c", query: "{}" }),
  ],
  ["etcd", "tls", grpc, (at) => ({ endpoints: at, watchKey: "k" })],
  ["temporal", "enableTLS", grpc, (at) => ({ endpoint: at, taskQueue: "q" })],
  ["external", "enableTLS", grpc, (at) => ({ scalerAddress: at })],
])("%s names %s", (type, parameter, servers, metadataFor) => {
  const failure = async (address, auth) =>
    failureOf((await opened(await builtInScaler(type), { metadata: metadataFor(address), auth })).read());

  test("when only the client has TLS", async () => {
    const auth = { ca: authority.cert, caCert: authority.cert };
    expect(await failure(await servers.clear(), auth)).toMatch(
      new RegExp(`TLS handshake did not finish; .* in ${parameter}`),
    );
  });

  test("when only the server has", async () => {
    expect(await failure(await servers.secure(), {})).toMatch(
      new RegExp(`if it requires TLS, .* in ${parameter}`),
    );
  });
});
