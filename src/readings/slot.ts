// The cache's state for one binding: its last reading, its last failure, and at most one read in flight.
import { MetricError } from "../../scalers/contract/index.js";
import type { ByteBudget, Holding } from "../base/byte-budget.js";
import { backoffMs, type Clock, sleep } from "../base/clock.js";
import type { Reading } from "./reading.js";

export interface Failure {
  error: MetricError;
  count: number;
  /** How long the read took to fail. */
  tookMs: number;
}

export interface SlotOptions {
  namespace: string;
  /** The shortest time from the start of one read to the start of the next. */
  minIntervalMs: number;
  clock: Clock;
  budget: ByteBudget;
  readBackend(): Promise<Reading>;
  onHealthChange(error: MetricError | undefined): void;
  /** A prefetched reading has been replaced or dropped, and no query or poll had used it. */
  onUnused(): void;
}

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 8_000;
/** A backend's Retry-After is believed up to this, so that one wrong header cannot stop scaling for a day. */
const LONGEST_RETRY_AFTER_MS = 300_000;
/** A smaller reading costs less than its definition does, so it is neither counted nor ever dropped. */
const UNCOUNTED_BYTES = 1_024;

export class Slot implements Holding {
  readonly namespace: string;
  reading: Reading | undefined;
  /** Set while the latest read has failed. */
  failure: Failure | undefined;
  /** Until then the backend is left alone, and callers get the latest outcome. */
  nextReadAt = -Infinity;
  /** A peak that decays, because starting too early costs less than starting too late. */
  latencyMs = 0;
  /** When the latest read began, and when one last ended. */
  begunAt = -Infinity;
  settledAt = -Infinity;
  usedAt = -Infinity;
  #inFlight: Promise<void> | undefined;
  /** Whether the read in flight, and the reading, are prefetches that nobody has asked for yet. */
  #readIsUnused = false;
  #readingIsUnused = false;
  #closed = false;
  #waiting: AbortController | undefined;

  constructor(private readonly options: SlotOptions) {
    this.namespace = options.namespace;
  }

  get busy(): boolean {
    return this.#inFlight !== undefined;
  }

  /** Whether `refresh` may be called now. */
  get mayRead(): boolean {
    return this.options.clock.monotonic() >= this.nextReadAt;
  }

  /** Starts a read or joins the one in flight. It never rejects: the outcome is in the slot. */
  refresh(): Promise<void> {
    this.#readIsUnused = false;
    return (this.#inFlight ??= this.#read());
  }

  /** Starts a read that nobody waits for. There must be none in flight. */
  prefetch(): Promise<void> {
    const read = this.refresh();
    this.#readIsUnused = true;
    return read;
  }

  /** The reading, for a query or a poll. */
  take(): Reading {
    this.#readingIsUnused = false;
    return this.reading as Reading;
  }

  /** Rejects if the slot is closed meanwhile, since its client may be gone. */
  async untilMayRead(): Promise<void> {
    const { clock } = this.options;
    const { signal } = (this.#waiting ??= new AbortController());
    // Fixed, since another caller's read moves `nextReadAt`. The loop is for a timer that fires early.
    const until = this.nextReadAt;
    while (clock.monotonic() < until && !this.#closed) await sleep(clock, until - clock.monotonic(), signal);
    if (this.#closed) throw new MetricError("CANCELLED", "the trigger is no longer read");
  }

  /** The budget needs the reading's memory. */
  revoke(error: MetricError): void {
    this.#fail(error, 0);
  }

  close(): void {
    this.#closed = true;
    this.#waiting?.abort();
    if (this.#readingIsUnused) this.options.onUnused();
    this.#dropCountedReading();
  }

  async #read(): Promise<void> {
    const { clock, minIntervalMs } = this.options;
    const begunAt = (this.begunAt = clock.monotonic());
    try {
      this.#keep(await this.options.readBackend());
    } catch (error) {
      this.#fail(error as MetricError, clock.monotonic() - begunAt);
    }
    if (minIntervalMs > 0) this.nextReadAt = Math.max(this.nextReadAt, begunAt + minIntervalMs);
    this.settledAt = clock.monotonic();
    this.#inFlight = undefined;
  }

  #keep(reading: Reading): void {
    this.#dropCountedReading();
    if (reading.bytes > UNCOUNTED_BYTES && !this.#closed) this.options.budget.charge(this, reading.bytes);
    const wasFailing = this.failure !== undefined;
    this.latencyMs = Math.max(reading.arrivedAt - reading.begunAt, this.latencyMs * 0.7);
    if (this.#readingIsUnused) this.options.onUnused();
    this.#readingIsUnused = this.#readIsUnused;
    this.reading = reading;
    this.failure = undefined;
    this.nextReadAt = -Infinity;
    if (wasFailing) this.options.onHealthChange(undefined);
  }

  #fail(error: MetricError, tookMs: number): void {
    // Otherwise old readings could fill the budget, and leave no room to read their successors.
    if (error.code === "RESOURCE_EXHAUSTED") this.#dropCountedReading();
    const count = (this.failure?.count ?? 0) + 1;
    const askedMs = Math.min(error.retryAfterMs || 0, LONGEST_RETRY_AFTER_MS);
    const pauseMs = Math.max(backoffMs(count, FIRST_RETRY_MS, LONGEST_RETRY_MS), askedMs);
    this.failure = { error, count, tookMs };
    this.nextReadAt = Math.max(this.nextReadAt, this.options.clock.monotonic() + pauseMs);
    if (count === 1) this.options.onHealthChange(error);
  }

  #dropCountedReading(): void {
    if (!this.reading || this.reading.bytes <= UNCOUNTED_BYTES) return;
    this.reading = undefined;
    this.options.budget.release(this);
  }
}
