// A stand-in on loopback for an Arrow Flight server. Apache Arrow's own library encodes its tables, and it serves
// them as Flight.proto describes.
import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import * as arrow from "apache-arrow";
import { onTestFinished } from "vitest";

/** A FlightData holds one message of an IPC stream, without its framing. */
export function messagesOf(table) {
  const stream = Buffer.from(
    arrow.tableToIPC(table instanceof arrow.Table ? table : new arrow.Table(table), "stream"),
  );
  const messages = [];
  for (let at = 0, length; (length = stream.readInt32LE(at + 4)) > 0;) {
    const header = stream.subarray(at + 8, (at += 8 + length));
    messages.push({ header, body: stream.subarray(at, (at += arrow.Message.decode(header).bodyLength)) });
  }
  return messages;
}

const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);
const field = (id, bytes) =>
  Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);

/** Answers each DoGet with the messages, and then with the gRPC status `failure` if there is one. */
export async function startFlight(messages, failure) {
  const calls = [];
  const server = new Server();
  const same = (bytes) => bytes;
  function doGet(call) {
    const ticket = JSON.parse(call.request.subarray(call.request.indexOf('{"')));
    calls.push({ ticket, authorization: call.metadata.get("authorization")[0] });
    for (const { header, body } of messages) call.write(Buffer.concat([field(2, header), field(1000, body)]));
    const metadata = new Metadata();
    metadata.set("grpc-retry-pushback-ms", "60000");
    if (failure) call.emit("error", { code: failure, details: "the server's own words", metadata });
    else call.end();
  }
  server.register("/arrow.flight.protocol.FlightService/DoGet", doGet, same, same, "serverStream");
  const port = await promisify(server.bindAsync).call(
    server,
    "127.0.0.1:0",
    ServerCredentials.createInsecure(),
  );
  onTestFinished(() => server.forceShutdown());
  return { url: `http://127.0.0.1:${port}`, calls };
}
