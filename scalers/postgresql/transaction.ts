import type { Connection, Submittable } from "pg";
import type { Statement, Table } from "../kit/index.js";
import { isFull } from "../kit/sql/driver.js";
import { type Subscriber, TABLES_READ } from "./subscriber.js";
import type { Settings } from "./target.js";

/** BEGIN, the settings and the user's statement. */
const STATEMENTS_BEFORE_TABLES_READ = 3;

/**
 * One statement in a read-only transaction that is rolled back, all in one round trip. The extended protocol
 * refuses a second statement, which could otherwise commit and then write. Nothing is named or set for the
 * session, so a pooler may give each transaction another server connection.
 */
export class ReadOnlyTransaction implements Submittable {
  #table: Table = { columns: [], rows: [] };
  #ended = 0;

  constructor(
    private readonly statement: Statement<Settings>,
    private readonly staleTables: Subscriber["staleTables"],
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
    if (this.staleTables?.size) run(TABLES_READ);
    run("ROLLBACK");
    connection.sync();
    connection.stream.uncork();
  }

  // Only the user's statement is described, so the rows before this one are not its own.
  handleRowDescription({ fields }: { fields: { name: string }[] }): void {
    this.#table = { columns: fields.map(({ name }) => name), rows: [] };
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    if (this.#ended >= STATEMENTS_BEFORE_TABLES_READ)
      this.#table.lowerBound ??= this.staleTables?.get(fields[0] ?? "");
    else if (!isFull(this.#table, this.statement)) this.#table.rows.push(fields);
  }

  handleReadyForQuery(): void {
    this.resolve(this.#table);
  }

  // Each statement ends in one of these three ways.
  readonly handleCommandComplete = (): void => void this.#ended++;
  readonly handlePortalSuspended = this.handleCommandComplete;
  readonly handleEmptyQuery = this.handleCommandComplete;

  handleCopyData(): void {}
}
