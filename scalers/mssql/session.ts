// One logged-in connection to SQL Server.
import { type Connection, Request } from "tedious";
import type { BoundedSocket, SqlConnection, Statement, Table } from "../kit/index.js";
import { ReplicationWatch } from "../kit/replication.js";
import { replicationOf } from "./secondary.js";

const OWN_QUERY_MS = 5_000;

/** tedious parses cells, and the kit takes text. */
function textOf(cell: unknown): string | null {
  if (cell === null || typeof cell === "string") return cell;
  if (typeof cell === "number" || typeof cell === "boolean") return String(Number(cell));
  return cell instanceof Date ? (cell.toJSON() ?? "") : (cell as Buffer).toString("hex").replace(/^/, "0x");
}

export class Session implements SqlConnection<undefined> {
  readonly replication = new ReplicationWatch(() =>
    replicationOf((sql) => {
      // The last query may have changed the database.
      this.connection.resetConnectionOnNextRequest = true;
      return this.#batch(sql, 1, OWN_QUERY_MS).catch((error: Error & { code?: string }) =>
        error.code === "EREQUEST" || error instanceof AggregateError ? undefined : Promise.reject(error),
      );
    }),
  );

  constructor(
    readonly socket: BoundedSocket,
    private readonly connection: Connection,
  ) {}

  // SQL Server has no read-only transaction, so the nearest thing is one that is never committed.
  async run({ text, maxRows, timeoutMs }: Statement<undefined>): Promise<Table> {
    // Triggers share the connection, and one's USE or SET must not reach the next.
    this.connection.resetConnectionOnNextRequest = true;
    // That also undoes the library's own SET options. Without QUOTED_IDENTIFIER, "state" is a text and not a column.
    const begin = `${this.connection.getInitialSql()}\nBEGIN TRANSACTION`;
    await this.#batch(begin, 0, timeoutMs).catch((error: unknown) => {
      this.socket.destroy();
      throw error;
    });
    try {
      return await this.#batch(text, maxRows, timeoutMs);
    } finally {
      if (!this.socket.destroyed)
        await this.#batch("IF @@TRANCOUNT > 0 ROLLBACK", 0, timeoutMs).catch(() => this.socket.destroy());
    }
  }

  close(): void {
    this.connection.close();
    this.socket.destroy();
  }

  /** The batch's first result. */
  #batch(sql: string, maxRows: number, timeoutMs: number): Promise<Table> {
    const { socket } = this;
    return new Promise((resolve, reject) => {
      const table: Table = { columns: [], rows: [] };
      let results = 0;
      const onClose = (): void => reject(socket.errored ?? new Error("the connection was closed"));
      if (socket.destroyed) return onClose();
      socket.once("close", onClose);
      const request = new Request(sql, (error) => {
        socket.off("close", onClose);
        if (error) reject(socket.errored ?? error);
        else resolve(table);
      });
      request.on("columnMetadata", (columns) => {
        if (++results === 1) table.columns = Object.values(columns).map(({ colName }) => colName);
      });
      request.on("row", (cells: { value: unknown }[]) => {
        if (results > 1) return;
        if (table.rows.length < maxRows) return void table.rows.push(cells.map(({ value }) => textOf(value)));
        // The rest is not needed. Hanging up ends the query, and rolls it back.
        resolve(table);
        this.close();
      });
      request.setTimeout(timeoutMs);
      this.connection.execSqlBatch(request);
    });
  }
}
