import pLimit from "p-limit";
import { abortable, MetricError, type ReadContext } from "../contract/index.js";
import type { Dialer } from "./dialer.js";
import { explain, isServerError } from "./errors.js";
import type { Session } from "./session.js";
import type { Settings } from "./target.js";
import type { Statement, Table } from "./transaction.js";

export const MAX_CONNECTIONS = 4;

// Longer than a usual polling interval, and shorter than the time after which cloud gateways drop a flow.
const IDLE_MS = 120_000;
// The server gives up before the caller does, so that the caller learns why.
const SHARE_OF_TIMEOUT = 0.9;
// Past its own timeout by this much, a server is taken for gone.
const GRACE_MS = 1_000;

export class Pool {
  readonly #idle: { session: Session; timer: NodeJS.Timeout }[] = [];
  readonly #busy = new Set<Session>();
  // A server does not notice a dropped connection in mid-query. So an abandoned read keeps its connection, and
  // its place here, until the server has ended it; otherwise a struggling database would get ever more of them.
  readonly #limit = pLimit(MAX_CONNECTIONS);
  #closed = false;

  constructor(
    private readonly dialer: Dialer,
    private readonly password: string | undefined,
  ) {}

  run(statement: Statement, { signal, timeoutMs }: ReadContext): Promise<Table> {
    const deadline = performance.now() + timeoutMs * SHARE_OF_TIMEOUT;
    return abortable(
      this.#limit(() => this.#runOnAny(statement, signal, deadline)),
      signal,
    );
  }

  close(): void {
    this.#closed = true;
    this.#closeIdle();
    for (const session of this.#busy) session.wire.destroy();
  }

  async #runOnAny(statement: Statement, signal: AbortSignal, deadline: number): Promise<Table> {
    for (;;) {
      signal.throwIfAborted();
      if (this.#closed) throw new MetricError("CANCELLED", "the client has been closed");
      const kept = this.#takeIdle();
      const session = kept ?? (await this.dialer.open(signal, deadline));
      try {
        return await this.#runOn(session, statement, deadline);
      } catch (error) {
        // A kept connection may have died unnoticed, which says nothing of the server's health now.
        const lost = isServerError(error) ? error.code.startsWith("57P") : !(error instanceof MetricError);
        if (!kept || !lost) throw explain(error, "the query failed", this.password);
      }
    }
  }

  async #runOn(session: Session, statement: Statement, deadline: number): Promise<Table> {
    // A statement_timeout of 0 would mean none.
    const timeLeft = Math.max(1, Math.floor(deadline - performance.now()));
    const settings: Settings = [...statement.settings, ["statement_timeout", String(timeLeft)]];
    const silence = setTimeout(() => {
      session.wire.destroy(new MetricError("UNAVAILABLE", "the server has stopped answering"));
      this.#closeIdle();
    }, timeLeft + GRACE_MS);
    this.#busy.add(session);
    try {
      return await session.run({ ...statement, settings });
    } catch (error) {
      if (isServerError(error)) await session.rollBack();
      else session.wire.destroy();
      throw error;
    } finally {
      clearTimeout(silence);
      this.#busy.delete(session);
      this.#keep(session);
    }
  }

  // The most recently used first, so that the spare ones from a burst grow idle and close.
  #takeIdle(): Session | undefined {
    for (let entry; (entry = this.#idle.pop());) {
      clearTimeout(entry.timer);
      if (!entry.session.wire.destroyed) return entry.session;
    }
    return undefined;
  }

  #closeIdle(): void {
    for (let session; (session = this.#takeIdle());) session.close();
  }

  #keep(session: Session): void {
    if (this.#closed || session.wire.destroyed) return session.close();
    const timer = setTimeout(() => this.#idle.shift()?.session.close(), IDLE_MS).unref();
    this.#idle.push({ session, timer });
  }
}
