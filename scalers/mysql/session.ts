// One logged-in connection. Many servers speak MySQL's protocol, and a proxy hides which, so each is asked what it can do.
import type { Connection, FieldPacket, QueryError } from "mysql2";
import {
  type BoundedSocket,
  misconfigured,
  type SqlConnection,
  type Statement,
  type Table,
} from "../kit/index.js";
import { ReplicationWatch } from "../kit/replication.js";
import { isFull } from "../kit/sql/driver.js";
import { membershipOf } from "./group.js";
import { type Ask, replicationAsker } from "./replica.js";

const [UNKNOWN_VARIABLE, WRONG_TYPE_FOR_VARIABLE, NOT_SUPPORTED] = [1193, 1232, 1235];

/** MySQL's, and then MariaDB's. */
const TIME_LIMITS = [
  (ms: number) => `max_execution_time = ${ms}`,
  (ms: number) => `max_statement_time = ${ms / 1000}`,
];

/** Only hanging up stops an answer. For a few rows more, keeping the connection is cheaper. */
const SPARE_ROWS = 100;
/** MySQL's own limit on a replica's sources. */
const MOST_CHANNELS = 256;

// A comment that starts with ! or T! is run, so it may not come first.
const IS_SELECT = /^(?:[\s(]|\/\*(?!T?!)(?:[^*]|\*(?!\/))*\*\/|(?:--\s|#)[^\n]*\n)*(?:select|with)\b/i;

export const isServerError = (error: unknown): error is QueryError & { errno: number } =>
  error instanceof Error && "sqlState" in error && typeof (error as QueryError).errno === "number";

/** The two questions take different rights, so one that is refused must not set the pace of the other. */
function watchReplication(ask: Ask): Pick<ReplicationWatch, "whyStale"> {
  const askSources = replicationAsker(ask);
  const sources = new ReplicationWatch(askSources);
  const group = new ReplicationWatch(() => membershipOf(ask, askSources));
  return { whyStale: async (now) => (await sources.whyStale(now)) ?? group.whyStale(now) };
}

export class Session implements SqlConnection<undefined> {
  readonly replication = watchReplication((sql) =>
    this.#query(sql, MOST_CHANNELS).catch((error: Error) =>
      isServerError(error) && !error.fatal ? undefined : Promise.reject(error),
    ),
  );
  /** Those that the server has not refused. */
  readonly #timeLimits = [...TIME_LIMITS];
  #isReadOnly = false;

  constructor(
    readonly socket: BoundedSocket,
    private readonly connection: Connection,
  ) {}

  async setUp(variables: readonly (readonly [string, string])[]): Promise<void> {
    for (const [name, value] of variables) await this.#query(`SET @@SESSION.${name} = ${value}`);
    // This also covers statements that end the transaction before they run, such as OPTIMIZE TABLE.
    this.#isReadOnly = await this.#tries("SET SESSION TRANSACTION READ ONLY", NOT_SUPPORTED);
  }

  async run({ text, maxRows, timeoutMs }: Statement<undefined>): Promise<Table> {
    for (const limit of [...this.#timeLimits]) {
      if (await this.#tries(`SET SESSION ${limit(timeoutMs)}`, UNKNOWN_VARIABLE, WRONG_TYPE_FOR_VARIABLE))
        break;
      this.#timeLimits.shift();
    }
    await this.#query(this.#isReadOnly ? "START TRANSACTION READ ONLY" : "START TRANSACTION");
    try {
      // A read-only transaction still permits SET GLOBAL, KILL, SELECT … INTO OUTFILE, and a procedure that commits.
      // None of them has columns. TiDB has no such transaction, but no stored functions either, so a SELECT only reads.
      if ((await this.#columnsOf(text)) === 0 || !(this.#isReadOnly || IS_SELECT.test(text)))
        throw misconfigured("the query must only read: write one SELECT, without INTO");
      return await this.#query(text, maxRows);
    } finally {
      if (!this.socket.destroyed) await this.#query("ROLLBACK").catch(() => this.socket.destroy());
    }
  }

  close(): void {
    // Without a goodbye the server logs an aborted connection.
    if (!this.socket.destroyed) this.connection.end(() => {});
    setImmediate(() => this.socket.destroy());
  }

  /** Returns false if the server answers with one of these errors. */
  #tries(sql: string, ...refusals: number[]): Promise<boolean> {
    return this.#query(sql).then(
      () => true,
      (error: Error) =>
        isServerError(error) && refusals.includes(error.errno) ? false : Promise.reject(error),
    );
  }

  // The server's own sql_select_limit would also cut short the cursors inside a stored function.
  #query(sql: string, maxRows = 0): Promise<Table> {
    const { socket } = this;
    const table: Table = { columns: [], rows: [] };
    let spare = SPARE_ROWS;
    return this.#answered<Table>((resolve, reject) => {
      this.connection
        .query({ sql, rowsAsArray: true, typeCast: false })
        .on(
          "fields",
          (fields: unknown) =>
            (table.columns = (fields as FieldPacket[] | undefined)?.map(({ name }) => name) ?? []),
        )
        .on("result", (row: unknown) => {
          if (!Array.isArray(row)) return;
          if (!isFull(table, { maxRows }))
            table.rows.push((row as (Buffer | null)[]).map((cell) => cell?.toString() ?? null));
          else if (spare-- === 0) {
            resolve(table);
            socket.destroy();
          }
        })
        .on("error", reject)
        .on("end", () => resolve(table));
    });
  }

  /** Preparing a statement has the server describe it without running it. */
  #columnsOf(sql: string): Promise<number> {
    return this.#answered<number>((resolve, reject) => {
      this.connection.prepare(sql, (error, statement) => {
        if (error) return reject(error);
        this.connection.unprepare(sql);
        resolve((statement as unknown as { columns: unknown[] }).columns.length);
      });
    });
  }

  /** Fails with the socket's own error if that ends first. */
  async #answered<T>(
    send: (resolve: (answer: T) => void, reject: (error: Error) => void) => void,
  ): Promise<T> {
    const { socket } = this;
    let onClose = (): void => {};
    try {
      return await new Promise<T>((resolve, reject) => {
        onClose = () => reject(new Error("the connection was closed"));
        if (socket.destroyed) return onClose();
        socket.once("close", onClose);
        send(resolve, reject);
      });
    } catch (error) {
      throw socket.errored ?? error;
    } finally {
      socket.off("close", onClose);
    }
  }
}
