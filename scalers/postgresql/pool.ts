import { abortable, MetricError, type ReadContext } from "../contract/index.js";
import type { Dialer } from "./dialer.js";
import { explain, isServerError } from "./errors.js";
import type { Session } from "./session.js";
import type { Statement, Table } from "./transaction.js";

// Longer than a usual polling interval, and shorter than the time after which cloud gateways drop a flow.
const IDLE_MS = 120_000;
// The server gives up first: the connection then survives, and no query runs on unattended.
const SERVER_SHARE_OF_TIME = 0.9;

/** Keeps connections between reads. The host limits how many reads, and so connections, there are at once. */
export class Pool {
  readonly #idle: { session: Session; timer: NodeJS.Timeout }[] = [];
  #closed = false;

  constructor(
    private readonly dialer: Dialer,
    private readonly password: string | undefined,
  ) {}

  async run(statement: Statement, { signal, timeoutMs }: ReadContext): Promise<Table> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      signal.throwIfAborted();
      const kept = this.#takeIdle();
      const session = kept ?? (await this.dialer.open(signal, deadline));
      try {
        return await this.#runOn(session, statement, signal, deadline);
      } catch (error) {
        // A kept connection may have died unnoticed, which says nothing of the server's health now.
        const lost = isServerError(error) ? error.code.startsWith("57P") : !(error instanceof MetricError);
        if (!kept || !lost || signal.aborted) throw explain(error, "the query failed", this.password);
      }
    }
  }

  close(): void {
    this.#closed = true;
    for (let session; (session = this.#takeIdle());) session.close();
  }

  async #runOn(
    session: Session,
    statement: Statement,
    signal: AbortSignal,
    deadline: number,
  ): Promise<Table> {
    const serverTimeout = Math.max(1, Math.floor((deadline - performance.now()) * SERVER_SHARE_OF_TIME));
    const settings: Statement["settings"] = [
      ...statement.settings,
      ["statement_timeout", String(serverTimeout)],
    ];
    try {
      return await abortable(session.run({ ...statement, settings }), signal);
    } catch (error) {
      if (isServerError(error))
        await abortable(session.rollBack(), signal).catch(() => session.wire.destroy());
      else session.wire.destroy();
      throw error;
    } finally {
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

  #keep(session: Session): void {
    if (this.#closed || session.wire.destroyed) return session.close();
    const timer = setTimeout(() => this.#idle.shift()?.session.close(), IDLE_MS).unref();
    this.#idle.push({ session, timer });
  }
}
