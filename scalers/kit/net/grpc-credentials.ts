// The library's own credentials never close a socket whose handshake hangs, so these own each socket instead.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { type ConnectionOptions, connect } from "node:tls";
import { CallCredentials, ChannelCredentials, type experimental } from "@grpc/grpc-js";
import { serverNameOf } from "./address.js";
import type { Proxy } from "./proxy.js";
import { NOT_TLS } from "./tls-mismatch.js";

const PROBE_AFTER_MS = 30_000;
const TLS_ALERT_BYTES = 7;

/** The socket leads to this proxy, which is to connect it `to` a host:port. */
export interface Tunnel {
  proxy: Proxy;
  to: string;
}

// The library's own tunnel has no deadline either, and reads the variables in another way than HTTP calls do.
async function openTunnel(plain: Socket, { proxy, to }: Tunnel, signal: AbortSignal): Promise<Socket> {
  const { host, origin, authorization } = proxy;
  const toProxy = origin.startsWith("https:")
    ? connect({ socket: plain, host, servername: serverNameOf(host) })
    : plain;
  const headers = { host: to, ...(authorization && { "proxy-authorization": authorization }) };
  const asking = request({
    method: "CONNECT",
    path: to,
    headers,
    signal,
    createConnection: () => toProxy,
  }).end();
  const [{ statusCode }, socket, early] = (await once(asking, "connect")) as [
    IncomingMessage,
    Socket,
    Buffer,
  ];
  if (statusCode !== 200) throw new Error(`the proxy answered ${statusCode}`);
  if (early.length > 0) socket.unshift(early);
  return socket;
}

export class SocketOwningCredentials extends ChannelCredentials {
  #clearSocket: Socket | undefined;
  #wasAnsweredInClear = false;

  constructor(
    private readonly tls: ConnectionOptions | undefined,
    private readonly signal: AbortSignal,
    private readonly tunnel?: Tunnel,
  ) {
    super();
  }

  /** After a failure to connect: whether the latest attempt looked as if only one side has TLS. */
  get isMismatched(): boolean {
    return this.#wasAnsweredInClear || (this.#clearSocket?.bytesRead ?? Infinity) <= TLS_ALERT_BYTES;
  }

  _isSecure(): boolean {
    return this.tls !== undefined;
  }

  _equals(other: ChannelCredentials): boolean {
    return this === other;
  }

  _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: async (socket) => ({ socket: await this.#adopt(socket), secure: this._isSecure() }),
      waitForReady: () => Promise.resolve(),
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy() {},
    };
  }

  async #adopt(dialled: Socket): Promise<Socket> {
    // Finds a vanished server behind a quiet stream. gRPC servers disconnect a client that sends pings for that.
    dialled.setKeepAlive(true, PROBE_AFTER_MS);
    const plain = this.tunnel ? await openTunnel(dialled, this.tunnel, this.signal) : dialled;
    const socket = this.tls ? connect({ ...this.tls, socket: plain, ALPNProtocols: ["h2"] }) : plain;
    addAbortSignal(this.signal, socket).on(
      "error",
      ({ message }: Error) => (this.#wasAnsweredInClear = NOT_TLS.test(message)),
    );
    if (this.tls) await once(socket, "secureConnect");
    else this.#clearSocket = socket;
    return socket;
  }
}
