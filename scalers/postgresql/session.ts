// One logged-in connection.
import type pg from "pg";
import { misconfigured, type SqlConnection, type Statement, type Table } from "../kit/index.js";
import { ReplicationWatch } from "../kit/replication.js";
import { isServerError } from "./errors.js";
import { replicationOf } from "./standby.js";
import type { Subscriber } from "./subscriber.js";
import type { Settings, Target } from "./target.js";
import { ReadOnlyTransaction } from "./transaction.js";
import type { Wire } from "./wire.js";

const OWN_QUERY_MS = 5_000;
const OWN_QUERY_ROWS = 10_000;

export class Session implements SqlConnection<Settings> {
  readonly replication = new ReplicationWatch(async (now) => {
    const found = await replicationOf((text) => this.#rows(text), now);
    this.#staleTables = found.staleTables;
    return found;
  });
  readonly #client: pg.Client;
  #staleTables: Subscriber["staleTables"];
  #bindingOffered = false;
  #bound = false;

  /** pg fills every gap in its options from the PG* variables and .pgpass, so it is left none. */
  constructor(
    Client: typeof pg.Client,
    readonly socket: Wire,
    private readonly target: Target,
    password: string | undefined,
  ) {
    this.#client = new Client({
      ...target.startup,
      host: "dialled-already",
      stream: () => socket,
      ssl: false,
      sslnegotiation: "postgres",
      enableChannelBinding: socket.encrypted && target.channelBinding !== "disable",
      password: () => {
        this.#requireChannelBinding(this.#bindingOffered);
        if (password !== undefined) return password;
        throw misconfigured("the server asks for a password, and the trigger has none");
      },
    });
    Object.assign(this.#client, { getStartupConf: () => target.startup });
    this.#client.on("error", () => socket.destroy());
    this.#client.connection
      .on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
        this.#bindingOffered = socket.encrypted && mechanisms.includes("SCRAM-SHA-256-PLUS");
      })
      .on("authenticationSASLFinal", () => (this.#bound = this.#bindingOffered));
  }

  async logIn(): Promise<void> {
    await this.#client.connect();
    this.#requireChannelBinding(this.#bound);
  }

  run(statement: Statement<Settings>): Promise<Table> {
    return this.#transact(statement, this.#staleTables);
  }

  async #transact(statement: Statement<Settings>, staleTables?: Subscriber["staleTables"]): Promise<Table> {
    try {
      return await new Promise((resolve, reject) => {
        this.#client.query(new ReadOnlyTransaction(statement, staleTables, resolve, reject));
      });
    } catch (error) {
      // A connection that cannot be made ready again is ended.
      if (isServerError(error)) await this.#client.query("ROLLBACK").catch(() => this.socket.destroy());
      else this.socket.destroy();
      throw error;
    }
  }

  /** For Plimsoll's own questions about the server. */
  async firstRow(text: string): Promise<Table["rows"][number]> {
    return (await this.#rows(text, 1))[0] ?? [];
  }

  async #rows(text: string, maxRows = OWN_QUERY_ROWS): Promise<Table["rows"]> {
    return (await this.#transact({ text, maxRows, timeoutMs: OWN_QUERY_MS, options: [] })).rows;
  }

  async subscription(command: "LISTEN" | "UNLISTEN", channel: string): Promise<void> {
    await this.#client.query(`${command} ${this.#client.escapeIdentifier(channel)}`);
  }

  onNotification(notify: (channel: string) => void): void {
    this.#client.on("notification", ({ channel }) => {
      // The limit is on each message, since the connection lasts.
      this.socket.expectAnswer();
      notify(channel);
    });
  }

  /** Says goodbye, so that the server logs no lost connection, but waits for no answer. */
  close(): void {
    if (!this.socket.destroyed) void this.#client.end();
  }

  #requireChannelBinding(available: boolean): void {
    if (this.target.channelBinding === "require" && !available) {
      throw misconfigured(
        "channel_binding=require needs TLS and a SCRAM login, which the server does not offer",
      );
    }
  }
}
