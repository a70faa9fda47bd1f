// Node has one thread, so work such as parsing a large answer stops everything else while it runs.
// Here such work takes turns between namespaces, with a rest after each turn for probes and small queries.
import { setImmediate as nextLoop } from "node:timers/promises";
import type { Clock } from "./clock.js";
import { FairQueue } from "./fair-queue.js";

const LONGEST_REST_MS = 750;
/** How long one piece of work, with its rests, may keep the others waiting. */
const LONGEST_RUN_MS = 1_500;

type Begin = () => void;

export class CpuTurns {
  readonly #queue = new FairQueue({ slots: 1, guaranteed: 0 });
  /** The turn under way, while it may still be followed by another for the same signal. */
  #current: { signal: AbortSignal | undefined; next?: Begin } | undefined;

  constructor(private readonly clock: Clock) {}

  /**
   * The turn lasts until the caller next waits for I/O or a timer. Rejects if the signal fires first.
   * Work that asks again during its turn goes on after the rest, ahead of the queue. Otherwise many answers would be
   * half parsed at once, fill the memory, and all run out of time.
   */
  take(namespace: string, signal?: AbortSignal): Promise<void> {
    return new Promise((begin, reject) => {
      const current = this.#current;
      if (signal && current?.signal === signal && !current.next)
        current.next = () => (signal.aborted ? reject(signal.reason as Error) : begin());
      else this.#queue.run(namespace, () => this.#hold(begin, signal), { signal }).catch(reject);
    });
  }

  async #hold(first: Begin, signal: AbortSignal | undefined): Promise<void> {
    const runEndsAt = this.clock.monotonic() + LONGEST_RUN_MS;
    for (let begin: Begin | undefined = first; begin;) {
      const begunAt = this.clock.monotonic();
      this.#current = begunAt < runEndsAt ? { signal } : undefined;
      begin();
      await nextLoop();
      begin = this.#current?.next;
      this.#current = undefined;
      // Longer than the turn, because waking a workload takes several calls to the API server, one after another.
      const restMs = Math.min((this.clock.monotonic() - begunAt) * 1.5, LONGEST_REST_MS);
      if (restMs >= 1) await new Promise<void>((rested) => this.clock.after(restMs, rested));
    }
  }
}
