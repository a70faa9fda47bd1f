// Loopback servers that misbehave, for the conformance suite.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { Readable } from "node:stream";

export interface FaultyBackend {
  port: number;
  accepted: number;
  sockets: Set<Socket>;
  stop(): void;
}

const httpHead = (status: string): string => `HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`;

function* hundredMegabytes(): Generator<string | Buffer> {
  yield httpHead("200 OK");
  const megabyte = Buffer.alloc(1024 * 1024, "7");
  for (let sent = 0; sent < 100; sent++) yield megabyte;
}

export const FAULTS = {
  hangs: () => {},
  "resets the connection": (socket) => socket.resetAndDestroy(),
  "sends garbage": (socket) => socket.end(Buffer.from("\u0000\u00ffnot a protocol\r\n".repeat(20))),
  "answers with an empty body": (socket) => socket.once("data", () => socket.end(httpHead("200 OK"))),
  "quotes the secret in an error": (socket, secret) =>
    socket.once("data", () => socket.end(httpHead("400 Bad Request") + JSON.stringify({ message: secret }))),
  "quotes the secret in a success": (socket, secret) =>
    socket.once("data", () => socket.end(httpHead("200 OK") + secret)),
  "stalls in mid-answer": (socket) => socket.once("data", () => socket.write(`${httpHead("200 OK")}{`)),
  "sends 100 MB": (socket) => socket.once("data", () => Readable.from(hundredMegabytes()).pipe(socket)),
} satisfies Record<string, (socket: Socket, secret: string) => unknown>;

export type Fault = keyof typeof FAULTS;

export async function startFaultyBackend(fault: Fault, secret: string): Promise<FaultyBackend> {
  const server = createServer((socket) => {
    backend.accepted++;
    backend.sockets.add(socket);
    socket.on("close", () => backend.sockets.delete(socket)).on("error", () => socket.destroy());
    FAULTS[fault](socket, secret);
    socket.resume();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const backend: FaultyBackend = {
    port: (server.address() as AddressInfo).port,
    accepted: 0,
    sockets: new Set(),
    stop() {
      server.close();
      for (const socket of backend.sockets) socket.destroy();
    },
  };
  return backend;
}
