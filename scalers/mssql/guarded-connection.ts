// tedious' connection, with two of its steps made safe against a server that misbehaves.
import type { EventEmitter } from "node:events";
import { Connection, type ConnectionConfiguration } from "tedious";

type TokenParser = ReturnType<Connection["createTokenStreamParser"]>;

export interface Guards {
  /** Called before the login is sent, with whether the connection is encrypted. It throws to stop that. */
  beforeLogin(isEncrypted: boolean): void;
  /** The answer could not be parsed. Only closing the connection ends the request. */
  onUnreadable(): void;
}

export class GuardedConnection extends Connection {
  constructor(
    configuration: ConnectionConfiguration,
    private readonly guards: Guards,
  ) {
    super(configuration);
    // Each failure also reaches the login or the request. Without a listener it would end the process.
    this.on("error", () => {});
  }

  // Asked to encrypt, the library still logs in in clear text if the server says that it cannot.
  override sendLogin7Packet(): void {
    this.guards.beforeLogin(
      this.config.options.encrypt === "strict" || this.messageIo.tlsNegotiationComplete,
    );
    super.sendLogin7Packet();
  }

  // The library throws from these listeners at a token that it does not expect, and at the end of an answer whose
  // connection has closed. Either would end the process.
  override createTokenStreamParser(...given: Parameters<Connection["createTokenStreamParser"]>): TokenParser {
    const parser = super.createTokenStreamParser(...given);
    const tokens: EventEmitter = parser.parser;
    tokens.on("error", () => this.guards.onUnreadable());
    for (const event of ["data", "end"]) {
      const [handle] = tokens.listeners(event) as ((token?: unknown) => void)[];
      tokens.removeAllListeners(event).on(event, (token) => {
        try {
          if (!this.closed) handle?.(token);
        } catch {
          this.guards.onUnreadable();
        }
      });
    }
    return parser;
  }
}
