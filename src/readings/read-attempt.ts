// One read's deadline, its bytes, and what it has waited for, so that a timeout blames the right party.
import { type Account, withAccount } from "../../scalers/contract/account.js";
import { MetricError } from "../../scalers/contract/index.js";
import type { ByteBudget, Holding } from "../base/byte-budget.js";
import type { Cancel, Clock } from "../base/clock.js";
import type { CpuTurns } from "../base/cpu-turns.js";
import type { Binding } from "../catalog/trigger.js";
import type { Connection } from "./connection.js";

export interface SharedLimits {
  clock: Clock;
  budget: ByteBudget;
  turns: CpuTurns;
}

export class ReadAttempt implements Account, Holding {
  readonly namespace: string;
  readonly signal: AbortSignal;
  readonly begunAt: number;
  readonly #abort = new AbortController();
  readonly #cancelDeadline: Cancel;
  #connection: Connection | undefined;
  /** The last thing that it stood behind, and since when if it still does. */
  #wait: { behind: string; since?: number } | undefined;
  #waitedMs = 0;
  #ended = false;

  constructor(
    private readonly binding: Binding,
    private readonly limits: SharedLimits,
  ) {
    this.namespace = binding.namespace;
    this.begunAt = limits.clock.monotonic();
    this.signal = withAccount(this.#abort.signal, this);
    this.#cancelDeadline = limits.clock.after(binding.timeoutMs, this.#expire);
  }

  /** Time in a queue counts. */
  get remainingMs(): number {
    return this.begunAt + this.binding.timeoutMs - this.limits.clock.monotonic();
  }

  /** `behind` completes "waited behind …". */
  waitFor(behind: string): void {
    this.#wait = { behind, since: this.#wait?.since ?? this.limits.clock.monotonic() };
  }

  proceed(connection = this.#connection): void {
    this.#connection = connection;
    if (this.#wait?.since === undefined) return;
    this.#waitedMs += this.limits.clock.monotonic() - this.#wait.since;
    this.#wait.since = undefined;
  }

  /** A process that was frozen may see the answer before the timer, and would take an old value for new. */
  throwIfLate(): void {
    if (this.remainingMs < 0) this.#expire();
    this.signal.throwIfAborted();
  }

  /** The wait, if that is why the read ran out of time. A scaler may give up a little before the deadline. */
  get queueError(): MetricError | undefined {
    const { timeoutMs } = this.binding;
    if (!this.#wait || this.remainingMs > timeoutMs * 0.1) return undefined;
    if (this.#wait.since === undefined && this.#waitedMs < timeoutMs / 2) return undefined;
    // No figure that varies, since each new message is a write to status.
    return new MetricError(
      "RESOURCE_EXHAUSTED",
      `the read ran out of its ${timeoutMs / 1000} s while it waited inside Plimsoll, behind ${this.#wait.behind}; ` +
        "make those reads quicker or fewer, or raise the timeout",
    );
  }

  revoke(error: MetricError): void {
    this.#abort.abort(error);
  }

  end(): void {
    this.#ended = true;
    this.#cancelDeadline();
    this.limits.budget.release(this);
  }

  readonly #expire = (): void => {
    const { scaler, timeoutMs } = this.binding;
    const within = `within ${timeoutMs / 1000} s`;
    const obstacle = this.#connection?.obstacle;
    const message = obstacle
      ? `${obstacle} ${within}, so the backend was not reached`
      : `the ${scaler.type} backend gave no answer ${within}; check it, or raise the timeout`;
    this.revoke(this.queueError ?? new MetricError("DEADLINE_EXCEEDED", message));
  };

  charge(bytes: number): void {
    this.signal.throwIfAborted();
    // Work that outlives its read, such as a shared token request, has nobody left to release its bytes.
    if (this.#ended) return;
    try {
      this.limits.budget.charge(this, bytes);
    } catch (error) {
      // So that this is the read's error, whatever the scaler makes of it.
      this.revoke(error as MetricError);
      throw error;
    }
  }

  async takeTurn(): Promise<void> {
    this.waitFor("other large answers, which are parsed one at a time");
    await this.limits.turns.take(this.namespace, this.signal);
    this.proceed();
  }
}
