// At most one run per key. Runs are not limited in number, since most of their time goes to waiting for a backend,
// and a few hung ones would hold up the rest.
import { backoffMs, type Cancel, type Clock, endOfTurn } from "../../base/clock.js";
import { FairQueue } from "../../base/fair-queue.js";

/** Resolves to the time from its own start until the next run, or to `undefined` for none. */
export type Work = (key: string) => Promise<number | undefined>;

interface Item {
  /** `Infinity` while no run has been asked for. */
  dueAt: number;
  cancel?: Cancel;
  running?: Promise<void>;
  failures: number;
}

interface Batch {
  starts: Set<() => void>;
  cancel: Cancel;
}

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 8_000;
/** Keeps a key whose runs trigger themselves from spinning. */
const SHORTEST_GAP_MS = 100;
const JITTER = 0.1;
/** Polls fall due together, because a process that wakes for only a few spends much of its CPU on waking. */
const TICK_MS = 200;
/** For intervals over ten times as long, while there are so few objects that a burst holds up no query. */
const LONG_TICK_MS = 400;
const MOST_OBJECTS_FOR_LONG_TICK = 1_000;
/**
 * A connection gives one answer per turn of the event loop. If a process that is short of CPU started more runs than
 * that, their reads would time out in a client's queue, and reporting the failures would take more CPU still.
 * Runs that wait here are merely late.
 */
const STARTS_PER_TURN = 32;
/** Fewer runs start in one turn of the event loop if they are slow, as with a hundred triggers each. */
const LONGEST_TURN_MS = 25;

export class WorkQueue {
  readonly #items = new Map<string, Item>();
  /** By the time at which they are due. */
  readonly #batches = new Map<number, Batch>();
  readonly #starts = new FairQueue({ slots: STARTS_PER_TURN, perNamespace: STARTS_PER_TURN, guaranteed: 0 });
  #turnBegunAt: number | undefined;
  #stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly work: Work,
    private readonly onError?: (key: string, error: unknown) => void,
  ) {}

  /** The earliest request wins. One made during a run is served after it. */
  add(key: string, delayMs = 0): void {
    this.#addAt(key, this.clock.monotonic() + delayMs);
  }

  #addAt(key: string, dueAt: number): void {
    if (this.#stopped) return;
    const item = this.#items.get(key) ?? { dueAt: Infinity, failures: 0 };
    this.#items.set(key, item);
    if (dueAt >= item.dueAt) return;
    item.dueAt = dueAt;
    if (item.running) return;
    item.cancel?.();
    item.cancel = this.#at(dueAt, () => void (item.running = this.#run(key, item)));
  }

  /**
   * Runs that are due together share a timer, so their requests leave together. With a timer each, every request
   * wakes its backend anew, and a poll takes a tenth more CPU.
   */
  #at(dueAt: number, start: () => void): Cancel {
    const batch: Batch = this.#batches.get(dueAt) ?? {
      starts: new Set<() => void>(),
      cancel: this.clock.after(dueAt - this.clock.monotonic(), () => {
        this.#batches.delete(dueAt);
        for (const each of batch.starts) each();
        batch.starts.clear();
      }),
    };
    this.#batches.set(dueAt, batch);
    batch.starts.add(start);
    return () => {
      if (!batch.starts.delete(start) || batch.starts.size > 0) return;
      batch.cancel();
      this.#batches.delete(dueAt);
    };
  }

  /** Resolves once the runs in progress have ended. Each key that waits or runs then gets `last`. Never rejects. */
  async stop(last?: Work): Promise<void> {
    this.#stopped = true;
    await Promise.allSettled(
      [...this.#items].map(async ([key, { cancel, running }]) => {
        cancel?.();
        await running;
        await last?.(key);
      }),
    );
  }

  /** Keys begin with their namespace, and namespaces take turns. */
  #untilStart(key: string): Promise<void> {
    return new Promise((start) => {
      void this.#starts.run(key.slice(0, key.indexOf("/") + 1), () => {
        start();
        return endOfTurn();
      });
    });
  }

  #isTurnOver(): boolean {
    const busyMs = this.clock.busy?.();
    if (busyMs === undefined) return false;
    if (this.#turnBegunAt === undefined) void endOfTurn().then(() => (this.#turnBegunAt = undefined));
    this.#turnBegunAt ??= busyMs;
    return busyMs - this.#turnBegunAt > LONGEST_TURN_MS;
  }

  async #run(key: string, item: Item): Promise<void> {
    // Counted from when it was due, so that timers firing late do not add up to missed polls.
    const startedAt = item.dueAt;
    await this.#untilStart(key);
    while (this.#isTurnOver()) await endOfTurn();
    if (this.#stopped) return;
    item.dueAt = Infinity;
    let nextAt = Infinity;
    try {
      const intervalMs = await this.work(key);
      item.failures = 0;
      if (intervalMs !== undefined) {
        const dueAt = startedAt + intervalMs * (1 + (Math.random() - 0.5) * JITTER);
        const isLong = intervalMs > 10 * LONG_TICK_MS && this.#items.size <= MOST_OBJECTS_FOR_LONG_TICK;
        const tickMs = isLong ? LONG_TICK_MS : TICK_MS;
        nextAt = Math.round(dueAt / tickMs) * tickMs;
      }
    } catch (error) {
      if (!this.#stopped) this.onError?.(key, error);
      nextAt = this.clock.monotonic() + backoffMs(++item.failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    }
    nextAt = Math.min(nextAt, item.dueAt);
    item.dueAt = Infinity;
    item.running = undefined;
    if (nextAt === Infinity) this.#items.delete(key);
    else this.#addAt(key, Math.max(nextAt, this.clock.monotonic() + SHORTEST_GAP_MS));
  }
}
