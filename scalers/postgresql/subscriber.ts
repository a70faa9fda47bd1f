// Which of a logical subscriber's tables are old. Any user may ask all of this.
import type { Table } from "../kit/index.js";
import { MOST_LAG_SECONDS, type Replication } from "../kit/replication.js";

export type Rows = (sql: string) => Promise<Table["rows"]>;

export interface Subscriber extends Replication {
  /** Why each is old, by OID. A query that reads none of them is exact. */
  staleTables?: ReadonlyMap<string, string>;
}

// A worker that is still connecting has a time of receipt, but no position. One with a relid only copies a table.
const SUBSCRIPTIONS = `SELECT subname, subenabled, srsubstate IN ('s', 'r'),
  (SELECT extract(epoch FROM max(last_msg_receipt_time)) FROM pg_stat_subscription
    WHERE subid = srsubid AND relid IS NULL AND received_lsn IS NOT NULL),
  extract(epoch FROM current_setting('wal_receiver_timeout')::interval),
  string_agg(srrelid::text, ',')
  FROM pg_subscription_rel JOIN pg_subscription ON pg_subscription.oid = srsubid
  GROUP BY srsubid, 1, 2, 3`;

/**
 * A transaction keeps a lock on each table that it has read, even through a view or a function. A partition may be
 * subscribed to through its parent.
 */
export const TABLES_READ = `SELECT DISTINCT coalesce(relid::oid, relation)
  FROM pg_locks LEFT JOIN pg_partition_ancestors(relation) ON true WHERE pid = pg_backend_pid()`;

function faultOf(
  [, enabled, copied, heardAt, timeout]: Table["rows"][number],
  now: number,
): string | undefined {
  if (enabled !== "t") return "is disabled; enable it, or drop it if this database now takes the writes";
  if (!heardAt)
    return "is not receiving changes; see the server's log, or drop it if its publisher is retired";
  // An idle publisher speaks only when the worker pings it, after half its timeout. With no timeout it never does.
  const pingSeconds = Number(timeout) / 2 || Infinity;
  if (now / 1000 - Number(heardAt) > pingSeconds + MOST_LAG_SECONDS)
    return "has stalled; check its link to the publisher, and whether its worker waits for a lock";
  return copied === "t" ? undefined : "has not finished copying a table that the query reads";
}

export async function subscriberOf(rows: Rows, now: number): Promise<Subscriber> {
  const subscriptions = await rows(SUBSCRIPTIONS);
  const staleTables = new Map<string, string>();
  for (const row of subscriptions) {
    const fault = faultOf(row, now);
    if (!fault) continue;
    for (const table of row.at(-1)?.split(",") ?? [])
      staleTables.set(table, `the subscription ${row[0]} ${fault}`);
  }
  // A server that refuses this must do so here, where it fails no read.
  if (staleTables.size > 0) await rows(TABLES_READ);
  return { role: subscriptions.length > 0 ? "replica" : "primary", staleTables };
}
