// The limit on connections. A new connection is a stranger's until its handshake or a request shows who it is.
// Refusing new ones at the limit would let strangers shut out the API server, so an old stranger's is closed instead.
import type { Socket } from "node:net";

/** A TLS socket and the TCP socket under it have the same ends. */
const endsOf = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;

interface Connection {
  ends: string;
  address: string;
  tcp: Socket;
  tls?: Socket;
}

export class Connections {
  readonly #open = new Map<string, Connection>();
  /** By address, oldest first. Whether one has authenticated since is checked only at the limit. */
  readonly #strangers = new Map<string, Set<Connection>>();

  constructor(
    private readonly limit: number,
    private readonly isKnown: (tls: Socket | undefined) => boolean,
    private readonly onFull: () => void,
  ) {}

  add(tcp: Socket): void {
    if (this.#open.size >= this.limit) {
      this.onFull();
      if (!this.#closeStranger()) return void tcp.destroy();
    }
    const connection = { ends: endsOf(tcp), address: tcp.remoteAddress ?? "", tcp };
    const { ends, address } = connection;
    this.#open.set(ends, connection);
    this.#strangers.set(address, (this.#strangers.get(address) ?? new Set<Connection>()).add(connection));
    tcp.once("close", () => this.#remove(connection));
  }

  secured(tls: Socket): void {
    const connection = this.#open.get(endsOf(tls));
    if (connection) connection.tls = tls;
  }

  /** The address with the most strangers loses its oldest, so a flood from one pod displaces only itself. */
  #closeStranger(): boolean {
    for (;;) {
      let most = new Set<Connection>();
      for (const each of this.#strangers.values()) if (each.size > most.size) most = each;
      const [oldest] = most;
      if (!oldest) return false;
      if (!this.isKnown(oldest.tls)) {
        this.#remove(oldest);
        oldest.tcp.destroy();
        return true;
      }
      this.#dropFromStrangers(oldest);
    }
  }

  #dropFromStrangers(connection: Connection): void {
    const others = this.#strangers.get(connection.address);
    others?.delete(connection);
    if (others?.size === 0) this.#strangers.delete(connection.address);
  }

  #remove(connection: Connection): void {
    if (this.#open.get(connection.ends) === connection) this.#open.delete(connection.ends);
    this.#dropFromStrangers(connection);
  }
}
