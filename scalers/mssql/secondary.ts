// Whether a readable secondary's data is old. Asking takes VIEW SERVER STATE, or in Azure SQL VIEW DATABASE STATE.
import type { Table } from "../kit/index.js";
import { MOST_LAG_SECONDS, type Replication } from "../kit/replication.js";

/** An availability group's, and then Azure SQL Database's. */
const SOURCES = [
  "sys.dm_hadr_database_replica_states WHERE is_local = 1 AND database_id = DB_ID()",
  "sys.dm_database_replica_states WHERE is_local = 1",
];

/** A primary runs no SELECT, and so needs no rights. */
const statusFrom = (source: string): string =>
  `IF DATABASEPROPERTYEX(DB_NAME(), 'Updateability') = 'READ_ONLY'
  SELECT synchronization_state, redo_queue_size, redo_rate FROM ${source}`;

const [SYNCHRONIZING, SYNCHRONIZED] = [1, 2];

function whyStale(row: Table["rows"][number]): string | undefined {
  const [state, kilobytes = 0, kilobytesPerSecond = 0] = row.map((cell) => Number(cell ?? NaN));
  if (row[0] !== null && state !== SYNCHRONIZING && state !== SYNCHRONIZED)
    return "the secondary is not synchronizing with its primary";
  // The time of the last commit would not do, since it is old too while the primary is idle.
  if (kilobytesPerSecond > 0 && kilobytes > kilobytesPerSecond * MOST_LAG_SECONDS)
    return `the secondary has over ${MOST_LAG_SECONDS} s of log to redo`;
  return undefined;
}

/** `ask` gives nothing if the server refuses the statement. */
export async function replicationOf(ask: (sql: string) => Promise<Table | undefined>): Promise<Replication> {
  for (const source of SOURCES) {
    const status = await ask(statusFrom(source));
    if (status?.rows[0]) return { role: "replica", stale: whyStale(status.rows[0]) };
    if (status?.columns.length === 0) return { role: "primary" };
  }
  return { role: "unknown" };
}
