// Readings by binding key. It holds no more entries than there are triggers, whatever callers ask for.
import { Counter } from "prom-client";
import { MetricError } from "../../scalers/contract/index.js";
import { DEFAULT_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { QueryMemory } from "../../scalers/contract/memory.js";
import type { Binding } from "../catalog/trigger.js";
import { type Cancel, waitAtMost } from "../base/clock.js";
import { registerScraped } from "../telemetry/scraped.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Backends } from "./backend.js";
import { type Client, isRenewalOf } from "./clients.js";
import { CLOSE_TIMEOUT_MS } from "./connection.js";
import { Prefetcher } from "./prefetch.js";
import type { Reading } from "./reading.js";
import { Slot } from "./slot.js";

export const DEFAULT_MAX_AGE_MS = 5_000;

export interface QueryFreshness {
  /** Tells this HPA from others that share the reading. */
  caller: string;
  maxAgeMs: number;
  staleOnErrorMs: number;
  /** The user has set `maxAge`, so the query waits for a slow backend and takes no older reading. */
  isStrict?: boolean;
}

/** Times on the monotonic clock. */
export interface PollFreshness {
  arrivedAfter: number;
  /** With it, a poll waits out the scaler's shortest interval, where it would otherwise take the last reading. */
  begunAfter?: number;
  /**
   * Only the HPA acts on the value for now. While its controller is behind, the HPA's last reading then does for
   * the poll too, or the polls between two syncs would multiply the load in an overload.
   */
  followsHpa?: boolean;
}

interface Entry {
  binding: Binding;
  slot: Slot;
  client: Client;
  memory: QueryMemory;
}

/** How long a query waits for a backend whose last read failed. */
const PATIENCE_WHILE_FAILING_MS = 50;
/** A failure that took less than this was no hang, so trying again is unlikely to hold up the caller. */
const QUICK_MS = 1_000;
const SWEEP_MS = 2_000;
const UNUSED_MS = 600_000;

/** How long a query waits for a new read of a backend whose last read failed `ageMs` ago. */
function patienceMs({ failure, latencyMs }: Slot, ageMs: number): number {
  if (!failure || ageMs < DEFAULT_MAX_AGE_MS) return PATIENCE_WHILE_FAILING_MS;
  // An old failure says little about the backend now.
  if (failure.tookMs < QUICK_MS) return Infinity;
  return failure.count > 1 ? PATIENCE_WHILE_FAILING_MS : Math.min(2 * latencyMs + 250, QUICK_MS);
}

export class ReadingCache {
  readonly #entries = new Map<string, Entry>();
  readonly #lookups = { hit: 0, miss: 0, failing: 0 };
  readonly #prefetcher: Prefetcher;
  readonly #countUnused: () => void;
  #cancelSweep: Cancel;

  constructor(
    private readonly backends: Backends,
    private readonly telemetry: Telemetry,
    /** Whether a definition still has a binding with this key. */
    private readonly isRead: (key: string) => boolean,
    /** A read that takes longer than this goes on in the background. */
    private readonly slowMs = DEFAULT_TIMEOUT_MS,
  ) {
    const registers = [telemetry.registry];
    // Counted in plain numbers, since a labelled counter hashes its labels on every query.
    registerScraped(telemetry.registry, {
      name: "plimsoll_cache_lookups_total",
      help: "Queries and polls, by whether a fresh reading was waiting.",
      type: "counter",
      points: () => Object.entries(this.#lookups).map(([result, value]) => ({ labels: { result }, value })),
    });
    const prefetches = new Counter({
      name: "plimsoll_prefetches_total",
      help: "Reads made ahead of a query.",
      registers,
    });
    const unused = new Counter({
      name: "plimsoll_prefetches_unused_total",
      help: "Prefetched readings that were replaced or dropped before any query or poll used them.",
      registers,
    });
    this.#countUnused = () => unused.inc();
    this.#prefetcher = new Prefetcher(telemetry.clock, backends, () => prefetches.inc());
    this.#cancelSweep = telemetry.clock.after(SWEEP_MS, this.#sweep);
  }

  /** For an HPA, which must never wait long. */
  async query(binding: Binding, freshness: QueryFreshness): Promise<Reading> {
    const { caller, maxAgeMs, staleOnErrorMs, isStrict } = freshness;
    const { clock } = this.telemetry;
    const entry = this.#use(binding);
    const { slot } = entry;
    const within = (ms: number): Reading | undefined =>
      slot.reading && clock.monotonic() - slot.reading.arrivedAt < ms ? slot.reading : undefined;

    const fresh = within(maxAgeMs);
    this.#prefetcher.observe({ slot, queue: entry.client.queue }, caller, maxAgeMs);
    this.#count(slot, fresh);
    if (fresh) return slot.take();

    if (slot.mayRead) {
      const patience = slot.failure ? patienceMs(slot, clock.monotonic() - slot.settledAt) : Infinity;
      if (patience < Infinity) {
        if (!slot.busy) await waitAtMost(clock, patience, slot.refresh());
      } else if (isStrict || binding.timeoutMs <= this.slowMs) {
        await slot.refresh();
      } else {
        await this.#readInBackground(entry, () => !!within(maxAgeMs + binding.timeoutMs));
      }
    }
    const reading = slot.failure ? within(maxAgeMs + staleOnErrorMs) : slot.reading;
    return reading ? slot.take() : Promise.reject(slot.failure?.error as Error);
  }

  /** For a controller, which waits as long as the read takes. */
  async poll(binding: Binding, freshness: PollFreshness): Promise<Reading> {
    const { begunAfter = -Infinity, followsHpa } = freshness;
    const { slot } = this.#use(binding);
    const arrivedAfter = followsHpa && this.#prefetcher.isAwaited(slot) ? -Infinity : freshness.arrivedAfter;
    const usable = ({ reading, failure }: Slot): Reading | undefined =>
      !failure && reading && reading.arrivedAt > arrivedAfter && reading.begunAt >= begunAfter
        ? reading
        : undefined;

    this.#count(slot, usable(slot));
    // The first read may be one that was already in flight, and so began too early.
    for (let reads = 0; reads < 2 && !usable(slot); reads++) {
      if (!slot.mayRead) {
        if (slot.failure || freshness.begunAfter === undefined) break;
        await slot.untilMayRead();
        if (usable(slot) || !slot.mayRead) continue;
      }
      await slot.refresh();
    }
    if (slot.failure) throw slot.failure.error;
    return slot.take();
  }

  peek({ key }: Binding): Pick<Slot, "reading" | "failure"> | undefined {
    return this.#entries.get(key)?.slot;
  }

  async close(): Promise<void> {
    this.#cancelSweep();
    await Promise.all([...this.#entries.values()].map((entry) => this.#evict(entry)));
  }

  /** Resolves when the read has ended, or sooner if it is slow and the last reading will do meanwhile. */
  async #readInBackground({ slot, binding: { scaler } }: Entry, lastWillDo: () => boolean): Promise<void> {
    const { clock } = this.telemetry;
    const read = slot.refresh();
    const mayAnswer = (): boolean => !slot.failure && lastWillDo();
    if (slot.latencyMs > this.slowMs && mayAnswer()) return;
    await waitAtMost(clock, slot.begunAt + this.slowMs - clock.monotonic(), read);
    if (!slot.busy || mayAnswer()) return;
    // This scaler is normally quick, so the user raised its `timeout`, and the query waits that long.
    if ((scaler.defaultTimeoutMs ?? 0) <= this.slowMs) return read;
    throw new MetricError(
      "UNAVAILABLE",
      `the ${scaler.type} backend is slow, so it is being read in the background; a later query gets the value`,
    );
  }

  #count({ failure }: Slot, found: Reading | undefined): void {
    this.#lookups[found ? "hit" : failure ? "failing" : "miss"]++;
  }

  #use(binding: Binding): Entry {
    const entry = this.#entries.get(binding.key) ?? this.#create(binding);
    // A renewed credential keeps the reading, the query's memory and, if the scaler can, the client.
    if (isRenewalOf(entry.binding, binding)) {
      entry.binding = binding;
      this.backends.clients.renew(entry.client, binding);
    }
    entry.slot.usedAt = this.telemetry.clock.monotonic();
    return entry;
  }

  #create(binding: Binding): Entry {
    const { clock, log } = this.telemetry;
    const client = this.backends.clients.acquire(binding);
    const { namespace, owner, scaler } = binding;
    const memory = new QueryMemory();
    const slot = new Slot({
      namespace,
      minIntervalMs: binding.minIntervalMs ?? 0,
      clock,
      budget: this.backends.limits.budget,
      readBackend: () => this.backends.read(entry.binding, client, memory),
      onUnused: this.#countUnused,
      onHealthChange(error) {
        const subject = { namespace, name: owner, type: scaler.type };
        if (error) log.warn({ ...subject, cause: error.message }, "a metric has started to fail");
        else log.info(subject, "a metric has recovered");
      },
    });
    const entry: Entry = { binding, slot, client, memory };
    this.#entries.set(binding.key, entry);
    return entry;
  }

  async #evict({ binding, slot, memory }: Entry): Promise<void> {
    const { clock, log } = this.telemetry;
    this.#entries.delete(binding.key);
    this.#prefetcher.forget(slot);
    slot.close();
    await waitAtMost(clock, CLOSE_TIMEOUT_MS, memory.release(log));
    await this.backends.clients.release(binding);
  }

  readonly #sweep = (): void => {
    const { clock } = this.telemetry;
    const unusedSince = clock.monotonic() - UNUSED_MS;
    for (const [key, entry] of this.#entries) {
      this.#prefetcher.forget(entry.slot, unusedSince);
      const { busy, usedAt, nextReadAt } = entry.slot;
      // Forgetting a slot would also forget that its backend must be left alone.
      const unused = Math.max(usedAt, nextReadAt) < unusedSince;
      if (!busy && (unused || !this.isRead(key))) void this.#evict(entry);
    }
    this.#cancelSweep = clock.after(SWEEP_MS, this.#sweep);
  };
}
