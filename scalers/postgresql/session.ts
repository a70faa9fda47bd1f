// One logged-in connection.
import type pg from "pg";
import { misconfigured } from "../contract/index.js";
import type { Target } from "./target.js";
import { ReadOnlyTransaction, type Statement, type Table } from "./transaction.js";
import type { Wire } from "./wire.js";

export class Session {
  readonly #client: pg.Client;
  #bindingOffered = false;
  #bound = false;

  /** pg fills every gap in its options from the PG* variables and .pgpass, so it is left none. */
  constructor(
    Client: typeof pg.Client,
    readonly wire: Wire,
    private readonly target: Target,
    password: string | undefined,
  ) {
    this.#client = new Client({
      ...target.startup,
      host: "dialled-already",
      stream: () => wire,
      ssl: false,
      sslnegotiation: "postgres",
      enableChannelBinding: wire.encrypted && target.channelBinding !== "disable",
      password: () => {
        this.#requireChannelBinding(this.#bindingOffered);
        if (password !== undefined) return password;
        throw misconfigured("the server asks for a password, and the trigger has none");
      },
    });
    Object.assign(this.#client, { getStartupConf: () => target.startup });
    this.#client.on("error", () => wire.destroy());
    this.#client.connection
      .on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
        this.#bindingOffered = wire.encrypted && mechanisms.includes("SCRAM-SHA-256-PLUS");
      })
      .on("authenticationSASLFinal", () => (this.#bound = this.#bindingOffered));
  }

  async logIn(): Promise<void> {
    await this.#client.connect();
    this.#requireChannelBinding(this.#bound);
  }

  run(statement: Statement): Promise<Table> {
    this.wire.expectAnswer();
    return new Promise((resolve, reject) => {
      this.#client.query(new ReadOnlyTransaction(statement, resolve, reject));
    });
  }

  /** After a statement has failed. A connection that cannot be made ready again is ended. */
  async rollBack(): Promise<void> {
    await this.#client.query("ROLLBACK").catch(() => this.wire.destroy());
  }

  /** Says goodbye, so that the server logs no lost connection, but waits for no answer. */
  close(): void {
    if (!this.wire.destroyed) void this.#client.end();
  }

  #requireChannelBinding(available: boolean): void {
    if (this.target.channelBinding === "require" && !available) {
      throw misconfigured(
        "channel_binding=require needs TLS and a SCRAM login, which the server does not offer",
      );
    }
  }
}
