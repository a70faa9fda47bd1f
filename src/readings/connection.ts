// One client of a scaler: connected on first use, within a deadline, and closed without waiting for ever.
import { abortable, type ConnectContext, MetricError, type Scaler } from "../../scalers/contract/index.js";
import { CONNECT_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { type Clock, waitAtMost } from "../base/clock.js";
import type { Binding } from "../catalog/trigger.js";

export interface ConnectionTools extends Pick<ConnectContext, "log" | "lookup" | "records"> {
  clock: Clock;
}

/** How long a scaler's `close` or release hook may hold up a shutdown. */
export const CLOSE_TIMEOUT_MS = 2_000;

const whileLoggingIn = <T>(login: Promise<T>): Promise<T> => login;

export class Connection {
  /** The names that DNS has not answered for yet. */
  readonly #resolving: string[] = [];
  readonly #scaler: Scaler;
  #connected: { client: unknown } | undefined;
  #attempt: { client: Promise<unknown>; deadline: AbortController } | undefined;
  #uses = 0;
  #retired = false;

  constructor(
    /** The one with the newest credentials. */
    public binding: Binding,
    private readonly tools: ConnectionTools,
  ) {
    this.#scaler = binding.scaler;
  }

  /** Why a read has not reached the backend, if that is known. */
  get obstacle(): string | undefined {
    const [host] = this.#resolving;
    if (host !== undefined) return `DNS gave no answer for the name ${host}`;
    return this.#attempt && `the ${this.#scaler.type} scaler did not finish connecting`;
  }

  /** Ends when the signal fires, even if the scaler ignores it. */
  async use<T>(signal: AbortSignal, work: (client: unknown) => Promise<T>): Promise<T> {
    this.#uses++;
    try {
      const { client } = this.#connected ?? { client: await abortable(this.#connect(), signal) };
      return await abortable(Promise.resolve(work(client)), signal);
    } finally {
      if (--this.#uses === 0 && this.#retired) void this.close();
    }
  }

  /** This connection, if its scaler takes the renewed credential. Otherwise a new one, and this closes after its reads. */
  renewed(binding: Binding): Connection {
    this.binding = binding;
    try {
      const connected = this.#connected;
      if (connected ? this.#scaler.renew?.(connected.client, binding.endpoint) : !this.#attempt) return this;
    } catch {
      // A new client does the same job.
    }
    this.#retired = true;
    if (this.#uses === 0) void this.close();
    return new Connection(binding, this.tools);
  }

  async close(): Promise<void> {
    const connected = this.#connected;
    this.#retired = true;
    this.#connected = undefined;
    this.#attempt?.deadline.abort(new MetricError("CANCELLED", "the client has been closed"));
    if (connected) await waitAtMost(this.tools.clock, CLOSE_TIMEOUT_MS, this.#close(connected.client));
  }

  /** A failed attempt is not remembered, so the next read tries again. */
  #connect(): Promise<unknown> {
    if (this.#attempt) return this.#attempt.client;
    const { clock, log, records } = this.tools;
    const timeoutMs = Math.max(CONNECT_TIMEOUT_MS, this.binding.timeoutMs);
    const deadline = new AbortController();
    const { signal } = deadline;
    const cancel = clock.after(timeoutMs, () => {
      const message = `the ${this.#scaler.type} scaler did not finish connecting within ${timeoutMs / 1000} s`;
      deadline.abort(new MetricError("DEADLINE_EXCEEDED", message));
    });
    const connecting = async (): Promise<unknown> => {
      const context = { log, lookup: this.#lookup, records, whileLoggingIn, signal, timeoutMs };
      const client = await this.#scaler.connect(this.binding.endpoint, context);
      if (signal.aborted) void this.#close(client);
      else this.#connected = { client };
      return client;
    };
    const client = abortable(connecting(), signal).finally(() => {
      cancel();
      this.#attempt = undefined;
    });
    this.#attempt = { client, deadline };
    return client;
  }

  readonly #lookup: ConnectContext["lookup"] = (host, options, answer) => {
    this.#resolving.push(host);
    this.tools.lookup(host, options, (...result) => {
      this.#resolving.splice(this.#resolving.indexOf(host), 1);
      answer(...result);
    });
  };

  async #close(client: unknown): Promise<void> {
    try {
      await this.#scaler.close(client);
    } catch {
      // The error is left out, since it may quote a secret.
      this.tools.log.debug({ type: this.#scaler.type }, "a client did not close cleanly");
    }
  }
}
