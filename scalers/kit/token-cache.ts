// Keeps one credential that goes out of date: a cloud's token, a role's keys, a value from a secret store.
import { asMetricError } from "../contract/errors.js";
import { abortable, MetricError } from "../contract/index.js";

/** Both times count from the moment that it was asked for, so the issuer's clock does not matter. */
export interface Grant<T> {
  value: T;
  /** The default is that it never does. */
  expiresInMs?: number;
  /** The default is five minutes before it expires, or after two thirds of a short life. */
  renewInMs?: number;
}

const RENEW_AHEAD_MS = 5 * 60_000;
const RENEWAL_TIMEOUT_MS = 10_000;
const RETRY_MS = 10_000;
const LONGEST_PAUSE_MS = 3_600_000;
const REFUSALS_APART_MS = 30_000;

export class TokenCache<T> {
  /** Why the latest renewal failed, until one succeeds. */
  failure: MetricError | undefined;
  renewAt = -Infinity;
  expiresAt = -Infinity;
  #value: T | undefined;
  #refusedAt = -Infinity;
  /** The issuer has asked to be left alone until then. */
  #pausedUntil = -Infinity;
  #renewal: Promise<T> | undefined;
  #cancel: AbortController | undefined;

  /** `issuer` completes "… gave no answer". Building it contacts nobody. */
  constructor(
    private readonly issuer: string,
    private readonly obtain: (signal: AbortSignal) => Promise<Grant<T>>,
    private readonly now: () => number = () => Date.now(),
  ) {}

  /** The latest value, unless it has expired. */
  get current(): T | undefined {
    return this.now() < this.expiresAt ? this.#value : undefined;
  }

  /** Waits only when there is no value that still works, so a slow or failing issuer fails no read until then. */
  async get(signal?: AbortSignal): Promise<T> {
    const { current } = this;
    if (current === undefined) return signal ? abortable(this.renew(), signal) : this.renew();
    if (this.now() >= this.renewAt) this.renew().catch(() => {});
    return current;
  }

  /** Callers share a renewal, so it has a deadline of its own. Rejects with a MetricError. */
  renew(): Promise<T> {
    if (this.failure && this.now() < this.#pausedUntil) return Promise.reject(this.failure);
    return (this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined)));
  }

  /** For a value that its receiver has refused before its time. */
  discard(): void {
    this.#value = undefined;
    this.expiresAt = -Infinity;
  }

  /**
   * Drops a value that a backend has refused, and says whether another is worth a try. A backend that refuses every
   * value, for want of a permission, costs the issuer only one more call in each half minute.
   */
  refused(value: T): boolean {
    if (value !== this.#value) return true;
    if (this.now() - this.#refusedAt < REFUSALS_APART_MS) return false;
    this.#refusedAt = this.now();
    this.discard();
    return true;
  }

  /** Ends a renewal that is under way, and with it the connection to the issuer. */
  close(): void {
    this.#cancel?.abort();
  }

  async #renew(): Promise<T> {
    const askedAt = this.now();
    const cancel = (this.#cancel = new AbortController());
    const deadline = AbortSignal.timeout(RENEWAL_TIMEOUT_MS);
    deadline.addEventListener("abort", () => cancel.abort(deadline.reason));
    const { signal } = cancel;
    try {
      const { value, expiresInMs = Infinity, renewInMs } = await abortable(this.obtain(signal), signal);
      this.#value = value;
      // A value must not run out on its way to the backend.
      this.expiresAt = askedAt + expiresInMs - Math.min(expiresInMs / 10, RENEWAL_TIMEOUT_MS);
      this.renewAt = askedAt + (renewInMs ?? expiresInMs - Math.min(expiresInMs / 3, RENEW_AHEAD_MS));
      this.failure = undefined;
      return value;
    } catch (error) {
      this.renewAt = this.now() + RETRY_MS;
      this.failure = deadline.aborted
        ? new MetricError(
            "UNAVAILABLE",
            `${this.issuer} gave no answer within ${RENEWAL_TIMEOUT_MS / 1000} s`,
          )
        : asMetricError(error);
      this.#pausedUntil = this.now() + Math.min(this.failure.retryAfterMs ?? 0, LONGEST_PAUSE_MS);
      throw this.failure;
    }
  }
}
