// Reads just before the next query is due, so that the HPA's few workers never wait for a slow backend.
import type { Cancel, Clock } from "../telemetry/clock.js";
import { firstUncovered, LONGEST_GAP_MS, Rhythm } from "./rhythm.js";
import type { Slot } from "./slot.js";

interface Caller {
  rhythm: Rhythm;
  maxAgeMs: number;
  cancel?: Cancel;
}

/** Beyond this, callers share one rhythm, which keeps the reading fresh all the time. */
const MAX_CALLERS = 64;
const OVERFLOW = "";
/** A quicker backend is better read on demand: the value is newer, and replicas read nothing twice. */
const WORTHWHILE_LATENCY_MS = 10;
const SHORTEST_MAX_AGE_MS = 500;
const LONGEST_SLACK_MS = 1_500;

export class Prefetcher {
  readonly #callers = new Map<string, Caller>();
  #stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly slot: Slot,
    private readonly onPrefetch: () => void,
  ) {}

  /** `name` tells one HPA from the others that share this reading. */
  observe(name: string, maxAgeMs: number, hit: boolean): void {
    if (maxAgeMs < SHORTEST_MAX_AGE_MS) return;
    const key = this.#callers.has(name) || this.#callers.size < MAX_CALLERS ? name : OVERFLOW;
    let caller = this.#callers.get(key);
    if (!caller) this.#callers.set(key, (caller = { rhythm: new Rhythm(), maxAgeMs }));
    caller.maxAgeMs = maxAgeMs;
    if (caller.rhythm.observe(this.clock.monotonic(), hit)) this.#plan(caller);
  }

  forgetQuietCallers(): void {
    for (const [key, caller] of this.#callers) {
      if (this.clock.monotonic() - caller.rhythm.lastAt <= LONGEST_GAP_MS) continue;
      caller.cancel?.();
      this.#callers.delete(key);
    }
  }

  stop(): void {
    this.#stopped = true;
    for (const { cancel } of this.#callers.values()) cancel?.();
  }

  #plan(caller: Caller): void {
    caller.cancel?.();
    const startAt = this.#stopped ? undefined : this.#nextReadAt(caller);
    if (startAt === undefined) return;
    const waitMs = startAt - this.clock.monotonic();
    // Planned afresh on waking, as a poll or another caller may have read in the meantime.
    if (waitMs > 1) return void (caller.cancel = this.clock.after(waitMs, () => this.#plan(caller)));
    if (!this.slot.busy) this.onPrefetch();
    void this.slot.refresh().then(() => this.#plan(caller));
  }

  #nextReadAt({ rhythm, maxAgeMs }: Caller): number | undefined {
    const { reading, failure, latencyMs, settledAt } = this.slot;
    if (!failure && latencyMs < WORTHWHILE_LATENCY_MS) return undefined;
    const windows = rhythm.windows(Math.min(maxAgeMs * 0.3, LONGEST_SLACK_MS));
    const freshUntil = (failure ? settledAt : (reading?.arrivedAt ?? -Infinity)) + maxAgeMs;
    const neededAt = firstUncovered(windows, this.clock.monotonic(), freshUntil);
    if (neededAt === undefined) return undefined;
    return Math.max(neededAt - latencyMs * 1.2 - 50, settledAt + maxAgeMs / 2, failure?.retryAt ?? -Infinity);
  }
}
