// One shared connection that is dialled on demand, for the backends that do not speak HTTP.
import { setMaxListeners } from "node:events";
import { abortable, MetricError } from "../../contract/index.js";

const GOODBYE_MS = 1_000;

export interface Line {
  /** Fires when the connection is given up. Every socket must then be destroyed. */
  signal: AbortSignal;
  /** Call when the connection breaks. */
  lost(this: void, reason: MetricError): void;
  /** That of the read which dials, if it gave one. */
  deadline?: number;
}

export interface Dialer<Connection> {
  dial(line: Line): Promise<Connection>;
  /** The protocol's goodbye, if it has one. */
  hangUp?(connection: Connection): Promise<void>;
  /** After this long, later reads use a new connection. */
  maxAgeMs?: number;
}

interface Session<Connection> {
  connecting: Promise<Connection>;
  connection?: Connection;
  end: AbortController;
  dialledAt: number;
  users: number;
}

/** The server answered, and a person must change something. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof MetricError && error.code === "FAILED_PRECONDITION";

export class Redialer<Connection> {
  readonly #open = new Set<Session<Connection>>();
  #current: Session<Connection> | undefined;

  constructor(private readonly dialer: Dialer<Connection>) {}

  async use<T>(
    signal: AbortSignal,
    work: (connection: Connection) => Promise<T>,
    deadline?: number,
  ): Promise<T> {
    signal.throwIfAborted();
    const session = this.#session(deadline);
    session.users++;
    try {
      return await abortable(abortable(session.connecting.then(work), session.end.signal), signal);
    } catch (error) {
      // A refusal shows that the connection works. After anything else, such as a timeout, later reads get a
      // new one, but the reads still on this one may finish: one short timeout must not fail the others.
      if (!isRefusal(error) || session.connection === undefined) this.#retire(session);
      throw error;
    } finally {
      if (--session.users === 0 && session !== this.#current) void this.#hangUp(session);
    }
  }

  async close(): Promise<void> {
    this.#current = undefined;
    await Promise.all([...this.#open].map((session) => this.#hangUp(session)));
  }

  #session(deadline: number | undefined): Session<Connection> {
    const previous = this.#current;
    if (previous && performance.now() - previous.dialledAt < (this.dialer.maxAgeMs ?? Infinity))
      return previous;
    if (previous?.users === 0) void this.#hangUp(previous);

    const end = new AbortController();
    // Each read in flight listens to it.
    setMaxListeners(0, end.signal);
    const session: Session<Connection> = {
      end,
      dialledAt: performance.now(),
      users: 0,
      connecting: Promise.resolve()
        .then(() =>
          this.dialer.dial({
            signal: end.signal,
            lost: (reason) => this.#destroy(session, reason),
            deadline,
          }),
        )
        .then((connection) => (session.connection = connection)),
    };
    this.#open.add(session);
    return (this.#current = session);
  }

  #retire(session: Session<Connection>): void {
    if (this.#current === session) this.#current = undefined;
  }

  async #hangUp(session: Session<Connection>): Promise<void> {
    if (!this.#open.delete(session)) return;
    if (session.connection !== undefined && this.dialer.hangUp) {
      await abortable(this.dialer.hangUp(session.connection), AbortSignal.timeout(GOODBYE_MS)).catch(
        () => {},
      );
    }
    this.#destroy(session, new MetricError("UNAVAILABLE", "the connection was closed"));
  }

  #destroy(session: Session<Connection>, reason: MetricError): void {
    this.#retire(session);
    this.#open.delete(session);
    session.end.abort(reason);
  }
}

/** Names a socket or TLS failure by its code. A protocol library's own message may quote what the server sent. */
export function connectionError(address: string, protocol: string, error: unknown): MetricError {
  if (error instanceof MetricError) return error;
  const { code } = error as { code?: unknown };
  const cause = typeof code === "string" ? code : `it hung up or does not speak ${protocol}`;
  const remedy = /^(?!ERR_SSL).*(CERT|VERIFY)/.test(cause) ? "; check ca, and the host's name" : "";
  return new MetricError("UNAVAILABLE", `cannot read from ${address}: ${cause}${remedy}`);
}
