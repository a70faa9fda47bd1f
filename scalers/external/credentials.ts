// The library's own credentials never close a socket whose handshake hangs, so these own each socket instead.
import { once } from "node:events";
import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { type ConnectionOptions, connect } from "node:tls";
import { CallCredentials, ChannelCredentials, type experimental } from "@grpc/grpc-js";

const PROBE_AFTER_MS = 30_000;

export class SocketOwningCredentials extends ChannelCredentials {
  constructor(
    private readonly tls: ConnectionOptions | undefined,
    private readonly signal: AbortSignal,
  ) {
    super();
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

  async #adopt(plain: Socket): Promise<Socket> {
    // Finds a vanished server behind a quiet stream. gRPC servers disconnect a client that sends pings for that.
    plain.setKeepAlive(true, PROBE_AFTER_MS);
    const socket = this.tls ? connect({ ...this.tls, socket: plain, ALPNProtocols: ["h2"] }) : plain;
    addAbortSignal(this.signal, socket).on("error", () => {});
    if (this.tls) await once(socket, "secureConnect");
    return socket;
  }
}
