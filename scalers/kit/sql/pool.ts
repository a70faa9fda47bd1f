// The connections to one database, which all its triggers share.
import pLimit from "p-limit";
import { abortable, MetricError, type ReadContext } from "../../contract/index.js";
import type { SqlConnection, SqlDriver, Statement, Table } from "./driver.js";

export const MAX_CONNECTIONS = 4;

// Longer than a usual polling interval, and shorter than the time after which cloud gateways drop a flow.
const IDLE_MS = 120_000;
// The server gives up before the caller does, so that the caller learns why.
const SHARE_OF_TIMEOUT = 0.9;
// Past its own timeout by this much, a server is taken for gone.
const GRACE_MS = 1_000;

// An answer of one row needs little room, even with a server's notices around it.
const MOST_BYTES_FOR_ONE_ROW = 1024 * 1024;

type Request<Options> = Omit<Statement<Options>, "timeoutMs">;

export class Pool<Options> {
  readonly #idle: { connection: SqlConnection<Options>; timer: NodeJS.Timeout }[] = [];
  readonly #busy = new Set<SqlConnection<Options>>();
  // A server does not notice a dropped connection in mid-query. So an abandoned read keeps its connection, and
  // its place here, until the server has ended it; otherwise a struggling database would get ever more of them.
  readonly #limit = pLimit(MAX_CONNECTIONS);
  #closed = false;

  constructor(readonly driver: SqlDriver<Options>) {}

  run(statement: Request<Options>, context: ReadContext): Promise<Table> {
    const deadline = performance.now() + context.timeoutMs * SHARE_OF_TIMEOUT;
    return abortable(
      this.#limit(() => this.#runOnAny(statement, context, deadline)),
      context.signal,
    );
  }

  close(): void {
    this.#closed = true;
    this.#closeIdle();
    for (const connection of this.#busy) connection.socket.destroy();
    this.driver.close?.();
  }

  async #runOnAny(
    statement: Request<Options>,
    { signal, account, now }: ReadContext,
    deadline: number,
  ): Promise<Table> {
    for (;;) {
      signal.throwIfAborted();
      if (this.#closed) throw new MetricError("CANCELLED", "the client has been closed");
      const kept = this.#takeIdle();
      const connection = kept ?? (await this.driver.open(signal, deadline));
      try {
        connection.socket.expectAnswer(
          account,
          statement.maxRows === 1
            ? Math.min(MOST_BYTES_FOR_ONE_ROW, connection.socket.usualBytes)
            : undefined,
        );
        return await this.#runOn(connection, statement, deadline, now);
      } catch (error) {
        // A kept connection may have died unnoticed, which says nothing of the server's health now.
        if (!kept || !this.driver.isLost(error)) throw this.driver.explain(error);
      }
    }
  }

  async #runOn(
    connection: SqlConnection<Options>,
    statement: Request<Options>,
    deadline: number,
    now: () => number,
  ): Promise<Table> {
    // To a server, a timeout of 0 means none.
    const timeLeft = (): number => Math.max(1, Math.floor(deadline - performance.now()));
    const silence = setTimeout(() => {
      connection.socket.destroy(new MetricError("UNAVAILABLE", "the server has stopped answering"));
      this.#closeIdle();
    }, timeLeft() + GRACE_MS);
    this.#busy.add(connection);
    try {
      const stale = await connection.replication?.whyStale(now());
      const table = await connection.run({ ...statement, timeoutMs: timeLeft() });
      return stale ? { ...table, lowerBound: stale } : table;
    } finally {
      clearTimeout(silence);
      connection.socket.expectAnswer();
      this.#busy.delete(connection);
      this.#keep(connection);
    }
  }

  // The most recently used first, so that the spare ones from a burst grow idle and close.
  #takeIdle(): SqlConnection<Options> | undefined {
    for (let entry; (entry = this.#idle.pop());) {
      clearTimeout(entry.timer);
      if (!entry.connection.socket.destroyed) return entry.connection;
    }
    return undefined;
  }

  #closeIdle(): void {
    for (let connection; (connection = this.#takeIdle());) connection.close();
  }

  #keep(connection: SqlConnection<Options>): void {
    if (this.#closed || connection.socket.destroyed) return connection.close();
    const timer = setTimeout(() => this.#idle.shift()?.connection.close(), IDLE_MS).unref();
    this.#idle.push({ connection, timer });
  }
}
