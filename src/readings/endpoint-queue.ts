// Limits the reads of one endpoint over all namespaces, so that together they do not overload it.
import { type Clock, meterBusy } from "../base/clock.js";
import { FairQueue } from "../base/fair-queue.js";
import { ConcurrencyLimit, PREFETCH_SHARE } from "./concurrency.js";
import type { ReadAttempt } from "./read-attempt.js";

export class EndpointQueue {
  readonly concurrency: ConcurrencyLimit;
  readonly #queue: FairQueue;

  constructor(
    ceiling: number | undefined,
    private readonly clock: Clock,
  ) {
    this.concurrency = new ConcurrencyLimit(ceiling, meterBusy(clock));
    const { usual } = this.concurrency;
    // However many of other namespaces' reads hang, each namespace can still run one.
    this.#queue = new FairQueue({ slots: usual, perNamespace: Infinity, guaranteed: 1 });
  }

  /** Whether a read that nobody waits for may start. A quarter of the limit is kept for those that someone does. */
  get hasRoomToSpare(): boolean {
    return this.#queue.running + this.#queue.waiting < this.concurrency.limit * PREFETCH_SHARE;
  }

  /** Calls `read` when it is the attempt's turn, or rejects when its signal fires. */
  run<T>(attempt: ReadAttempt, read: () => Promise<T>): Promise<T> {
    const { namespace, signal } = attempt;
    const queue = this.#queue;
    const { usual, ceiling } = this.concurrency;
    // Other reads are blamed only past the usual limit. Below it, a slow backend lowered the limit and is the cause.
    if (queue.running + queue.waiting >= usual && !queue.hasRoom(namespace)) {
      const isOwnDoing = queue.load(namespace).running >= Math.min(queue.running, this.concurrency.limit);
      const whose = isOwnDoing ? "this namespace's other reads" : "this and other namespaces' reads";
      attempt.waitFor(
        `${whose} with the same endpoint and credentials, of which at most ${ceiling} run at once`,
      );
    }
    return queue.run(namespace, () => this.#timed(read), { signal });
  }

  async #timed<T>(read: () => Promise<T>): Promise<T> {
    const begunAt = this.clock.monotonic();
    const end = this.concurrency.begin();
    let failed = true;
    try {
      const value = await read();
      failed = false;
      return value;
    } finally {
      end(this.clock.monotonic() - begunAt, failed);
      this.#queue.resize(this.concurrency.limit);
    }
  }
}
