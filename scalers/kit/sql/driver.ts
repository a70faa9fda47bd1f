// What a SQL scaler supplies: how to log in, and how to run one statement. The kit does the rest.
import type { ListenContext, MetricError } from "../../contract/index.js";
import type { BoundedSocket } from "../net/socket.js";
import type { ReplicationWatch } from "../replication.js";

export interface Statement<Options> {
  text: string;
  /** Rows past this many are not needed. */
  maxRows: number;
  /** The server should give up after this long, so that the caller learns why. At least 1. */
  timeoutMs: number;
  /** From the scaler's `prepare`. */
  options: Options;
}

/** Cells are the server's own text. */
export interface Table {
  columns: string[];
  rows: (string | null)[][];
  /** As in a Measurement. */
  lowerBound?: boolean | string;
}

/** 10,000 series of 19 labels. A cell may take one byte to send, and takes far more to hold. */
export const MAX_CELLS = 200_000;

/** Whether a driver should take no more rows. */
export const isFull = ({ columns, rows }: Table, { maxRows }: Pick<Statement<unknown>, "maxRows">): boolean =>
  rows.length >= maxRows || rows.length * columns.length > MAX_CELLS;

/** One logged-in connection. It is given one statement at a time. */
export interface SqlConnection<Options> {
  readonly socket: BoundedSocket;
  /** For a database whose replicas answer queries. */
  readonly replication?: Pick<ReplicationWatch, "whyStale">;
  /** Runs it read-only. If it fails, the connection must be left ready for the next, or its socket destroyed. */
  run(statement: Statement<Options>): Promise<Table>;
  /** Says goodbye, and waits for no answer. */
  close(): void;
}

export interface SqlDriver<Options> {
  /** Rejects with a MetricError, and leaves no socket open. `deadline` is a time on `performance.now()`. */
  open(signal: AbortSignal, deadline: number): Promise<SqlConnection<Options>>;
  /** Whether an error from `run` means that the connection had ended. On a kept one, the statement runs again. */
  isLost(error: unknown): boolean;
  /** An error from `run`, in words for the user and without the password. */
  explain(error: unknown): MetricError;
  /** The scaler's `listen`, for a database that sends notifications. */
  listen?(channel: string, context: ListenContext): Promise<void>;
  close?(): void;
}
