import type { Connection, Submittable } from "pg";
import type { Statement, Table } from "../kit/index.js";
import { isFull } from "../kit/sql/driver.js";
import type { Settings } from "./target.js";

/**
 * One statement in a read-only transaction that is rolled back, all in one round trip. The extended protocol
 * refuses a second statement, which could otherwise commit and then write. Nothing is named or set for the
 * session, so a pooler may give each transaction another server connection.
 */
export class ReadOnlyTransaction implements Submittable {
  #table: Table = { columns: [], rows: [] };

  constructor(
    private readonly statement: Statement<Settings>,
    private readonly resolve: (table: Table) => void,
    /** The transaction is then still open. */
    readonly handleError: (error: Error) => void,
  ) {}

  submit(connection: Connection): void {
    const { text, maxRows, timeoutMs, options } = this.statement;
    const settings = [...options, ["statement_timeout", String(timeoutMs)]];
    const bind = (text: string, values: string[] = []): void => {
      connection.parse({ name: "", text, types: [] }, true);
      connection.bind({ values }, true);
    };
    const run = (text: string, values?: string[]): void => {
      bind(text, values);
      connection.execute({}, true);
    };
    const calls = settings.map((_setting, index) => `set_config($${2 * index + 1}, $${2 * index + 2}, true)`);

    connection.stream.cork();
    run("BEGIN READ ONLY");
    // As a query it also takes the snapshot, after which the transaction cannot be made writable.
    run(`SELECT ${calls.join(", ")}`, settings.flat());
    bind(text);
    connection.describe({ type: "P" }, true);
    connection.execute({ rows: String(maxRows) }, true);
    // CockroachDB takes no other statement while a portal that stopped at its row limit is open.
    connection.close({ type: "P", name: "" }, true);
    run("ROLLBACK");
    connection.sync();
    connection.stream.uncork();
  }

  // Only the user's statement is described, so the rows before this one are not its own.
  handleRowDescription({ fields }: { fields: { name: string }[] }): void {
    this.#table = { columns: fields.map(({ name }) => name), rows: [] };
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    if (!isFull(this.#table, this.statement)) this.#table.rows.push(fields);
  }

  handleReadyForQuery(): void {
    this.resolve(this.#table);
  }

  handleCommandComplete(): void {}
  handlePortalSuspended(): void {}
  handleEmptyQuery(): void {}
  handleCopyData(): void {}
}
