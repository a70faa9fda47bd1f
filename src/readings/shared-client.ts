// The reads on one endpoint with one set of credentials, shared fairly between the namespaces that use it.
import { type Cancel, meterBusy } from "../base/clock.js";
import { FairQueue } from "../base/fair-queue.js";
import type { Binding } from "../catalog/trigger.js";
import { ConcurrencyLimit, PREFETCH_SHARE } from "./concurrency.js";
import { Connection, type ConnectionTools } from "./connection.js";
import type { ReadAttempt } from "./read-attempt.js";
import { LOOKS_PER_STALL, StallWatch } from "./stall.js";

/** When the queue has not moved for this long, a namespace stops waiting for the others' reads. */
const STALLED_MS = 1_000;
const BETWEEN_SPARES_MS = 250;
const SPARE_IDLE_MS = 60_000;

/** A client of the scaler, with the queue that keeps to its `concurrency`. */
interface Lane {
  queue: FairQueue;
  connection: Connection;
  cancelClose?: Cancel;
}

/** For two bindings with the same keys. A poll that began before a renewal may still bring the older one. */
export const isRenewalOf = (present: Binding, { renewedAt = 0 }: Binding): boolean =>
  renewedAt > (present.renewedAt ?? 0);

export class SharedClient {
  readonly #concurrency: ConcurrencyLimit;
  readonly #shared: Lane;
  /**
   * A read that has started cannot be taken back, and the scaler's `concurrency` is a promise. So a namespace
   * that is stuck behind other namespaces' slow reads gets a small client of its own.
   */
  readonly #spares = new Map<string, Lane>();
  /** When a read on the shared lane last began, or its client was last seen connecting. */
  #movedAt = -Infinity;
  #spareOpenedAt = -Infinity;
  #spareAnsweredAt = -Infinity;

  constructor(
    /** The one with the newest credentials. */
    public binding: Binding,
    private readonly tools: ConnectionTools,
  ) {
    this.#concurrency = new ConcurrencyLimit(binding.scaler.concurrency, meterBusy(tools.clock));
    this.#shared = this.#newLane(this.#concurrency.limit);
  }

  /** For a push stream, which stays open and so takes no place in a queue. */
  get connection(): Connection {
    return this.#shared.connection;
  }

  /** Whether a read that nobody waits for may start. A quarter of the limit is kept for those that someone does. */
  get hasRoomToSpare(): boolean {
    const { running, waiting } = this.#shared.queue;
    return running + waiting < this.#concurrency.limit * PREFETCH_SHARE;
  }

  /** How long this client's reads have lately taken. */
  get typicalMs(): number {
    return this.#concurrency.typicalMs;
  }

  /** Takes up the binding's credentials if they are a renewal of the present ones. */
  adopt(binding: Binding): void {
    if (!isRenewalOf(this.binding, binding)) return;
    this.binding = binding;
    for (const lane of [this.#shared, ...this.#spares.values()]) {
      if (lane.connection.renew(binding)) continue;
      lane.connection.retire();
      lane.connection = new Connection(binding, this.tools);
    }
  }

  /** Calls `read` when it is the attempt's turn, or rejects when its signal fires. */
  run<T>(attempt: ReadAttempt, read: (connection: Connection) => Promise<T>): Promise<T> {
    const { queue } = this.#shared;
    if (!queue.hasRoom(attempt.namespace)) return this.#waitAndRun(attempt, read);
    return queue.run(attempt.namespace, () => this.#readShared(read));
  }

  async close(): Promise<void> {
    const lanes = [this.#shared, ...this.#spares.values()];
    this.#spares.clear();
    for (const { cancelClose } of lanes) cancelClose?.();
    await Promise.all(lanes.map(({ connection }) => connection.close()));
  }

  /** Times the read, and adjusts the limit. */
  async #readShared<T>(read: (connection: Connection) => Promise<T>): Promise<T> {
    const { clock } = this.tools;
    const { queue, connection } = this.#shared;
    const begunAt = (this.#movedAt = clock.monotonic());
    const end = this.#concurrency.begin();
    let failed = true;
    try {
      const value = await read(connection);
      failed = false;
      return value;
    } finally {
      end(clock.monotonic() - begunAt, failed);
      queue.resize(this.#concurrency.limit, this.#concurrency.limit);
    }
  }

  /** Stands in the shared queue, and in the namespace's own if that stalls. The first turn wins. */
  #waitAndRun<T>(attempt: ReadAttempt, read: (connection: Connection) => Promise<T>): Promise<T> {
    const { namespace, signal } = attempt;
    const { clock } = this.tools;
    const shared = this.#shared;
    const lookEveryMs = Math.min(STALLED_MS, attempt.remainingMs / 3) / LOOKS_PER_STALL;
    const watch = new StallWatch();
    return new Promise((resolve, reject) => {
      let isWaiting = true;
      const places: Cancel[] = [];
      let cancelCheck: Cancel | undefined;
      const stopWaiting = (): void => {
        cancelCheck?.();
        signal.removeEventListener("abort", giveUp);
        isWaiting = false;
        for (const leave of places) leave();
      };
      const giveUp = (): void => {
        stopWaiting();
        reject(signal.reason as Error);
      };
      const standIn = (lane: Lane): void => {
        const turn = async (): Promise<void> => {
          if (!isWaiting) return;
          stopWaiting();
          await (lane === shared ? this.#readShared(read) : read(lane.connection)).then((value) => {
            if (lane !== shared) this.#spareAnsweredAt = clock.monotonic();
            resolve(value);
          }, reject);
        };
        // It rejects only on leaving the queue.
        lane.queue.run(namespace, turn, { onWait: (leave) => places.push(leave) }).catch(() => undefined);
      };
      const check = (): void => {
        const { others } = shared.queue.backlog(namespace);
        const whose = others > 0 ? "this and other namespaces' reads" : "this namespace's other reads";
        const { usual, ceiling } = this.#concurrency;
        // A wait that comes only of a lowered limit is the slow backend's doing, and a timeout should say so.
        if (shared.queue.running + shared.queue.waiting > usual)
          attempt.waitFor(
            `${whose} with the same endpoint and credentials, of which at most ${ceiling} run at once`,
          );
        if (shared.connection.isSettingUp) this.#movedAt = clock.monotonic();
        const quietLooks = watch.look(this.#movedAt);
        if (others > 0 && this.#mayUseSpare(namespace, quietLooks)) standIn(this.#spareOf(namespace));
        else cancelCheck = clock.after(lookEveryMs, check);
      };
      signal.addEventListener("abort", giveUp);
      standIn(shared);
      check();
    });
  }

  /** A backend that is slow for everyone would only get slower with more clients. */
  #mayUseSpare(namespace: string, quietLooks: number): boolean {
    const isSpareQuicker = this.#spareAnsweredAt > this.#movedAt;
    // Not while the shared queue moves, or a spare that one stall opened would never close.
    if (this.#spares.has(namespace)) return isSpareQuicker || quietLooks > 0;
    if (quietLooks < LOOKS_PER_STALL) return false;
    // One at a time, until a spare has shown that the backend does answer.
    return isSpareQuicker || this.tools.clock.monotonic() - this.#spareOpenedAt >= BETWEEN_SPARES_MS;
  }

  #spareOf(namespace: string): Lane {
    if (!this.#spares.has(namespace)) this.#spareOpenedAt = this.tools.clock.monotonic();
    const lane = this.#spares.get(namespace) ?? this.#newLane(Math.ceil(this.#concurrency.usual / 4));
    this.#spares.set(namespace, lane);
    lane.cancelClose?.();
    // Longer than any read's timeout, so nothing waits in its queue by then.
    lane.cancelClose = this.tools.clock.after(SPARE_IDLE_MS, () => {
      this.#spares.delete(namespace);
      lane.connection.retire();
    });
    return lane;
  }

  #newLane(slots: number): Lane {
    return {
      queue: new FairQueue({ slots, perNamespace: slots, guaranteed: 0 }),
      connection: new Connection(this.binding, this.tools),
    };
  }
}
