// Whether a replica's data is old. Asking takes REPLICATION CLIENT, or in MariaDB REPLICA MONITOR.
import type { Table } from "../kit/index.js";
import { MOST_LAG_SECONDS, type Replication } from "../kit/replication.js";

/** Gives nothing if the server refuses the statement. */
export type Ask = (sql: string) => Promise<Table | undefined>;
type Channel = Record<string, string | null | undefined>;

/** MariaDB's, whose other forms leave out named sources. Then MySQL's since 8.0.22, and before. */
const STATUS = ["SHOW ALL SLAVES STATUS", "SHOW REPLICA STATUS", "SHOW SLAVE STATUS"];

function channelsIn({ columns, rows }: Table): Channel[] {
  const names = columns.map((name) => name.replace("Slave", "Replica").replace("Master", "Source"));
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
}

const errorOf = (channel: Channel): number => Number(channel.Last_SQL_Errno) || Number(channel.Last_IO_Errno);

const wasStopped = (channel: Channel): boolean =>
  channel.Replica_IO_Running === "No" && channel.Replica_SQL_Running === "No" && !errorOf(channel);

function whyStale(channel: Channel): string | undefined {
  const { Replica_IO_Running: receives, Replica_SQL_Running: applies, Seconds_Behind_Source: lag } = channel;
  const error = errorOf(channel) ? ` (error ${errorOf(channel)})` : "";
  if (applies === "No") return `the replica has stopped applying its source's changes${error}`;
  if (receives === "No" || receives === "Connecting")
    return `the replica is not connected to its source${error}`;
  // It is 0 while the source is idle.
  if (Number(lag) > MOST_LAG_SECONDS) return `the replica is over ${MOST_LAG_SECONDS} s behind its source`;
  return undefined;
}

/** Returns the question for one connection. It keeps to the statement that the server has taken. */
export function replicationAsker(ask: Ask): () => Promise<Replication> {
  let statements = STATUS;
  return async () => {
    for (const statement of statements) {
      const status = await ask(statement);
      if (!status) continue;
      statements = [statement];
      let channels = channelsIn(status);
      // A failover often leaves a stopped channel on the new primary, which takes writes.
      if (
        channels.some(wasStopped) &&
        /^(0|OFF)$/.test((await ask("SELECT @@read_only"))?.rows[0]?.[0] ?? "")
      )
        channels = channels.filter((channel) => !wasStopped(channel));
      return {
        role: channels.length > 0 ? "replica" : "primary",
        stale: channels.map(whyStale).find(Boolean),
      };
    }
    return { role: "unknown" };
  };
}
