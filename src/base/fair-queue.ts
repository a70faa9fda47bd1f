// Limits how much work runs at once, and shares the limit between namespaces.

export interface FairQueueOptions {
  /** How much runs at once, apart from what `guaranteed` adds. */
  slots: number;
  /** The most that one namespace runs at once. The default is half of the slots. */
  perNamespace?: number;
  /**
   * A namespace may always run this much, even when every slot is taken. That is why namespaces whose work
   * hangs cannot stop another, however many they are. The default is 1; with 0, `slots` is a hard limit.
   */
  guaranteed?: number;
}

export interface TurnOptions {
  /** Leaves the queue, and rejects with the signal's reason. It has no effect once the work has started. */
  signal?: AbortSignal;
}

interface Lane {
  running: number;
  /** In order of arrival. */
  waiters: Set<() => void>;
}

export class FairQueue {
  /** Only namespaces with work, the one served longest ago first. */
  readonly #lanes = new Map<string, Lane>();
  #slots: number;
  readonly #perNamespace: number;
  readonly #guaranteed: number;
  #running = 0;
  #waiting = 0;

  constructor({ slots, perNamespace = Math.ceil(slots / 2), guaranteed = 1 }: FairQueueOptions) {
    this.#slots = slots;
    this.#perNamespace = perNamespace;
    this.#guaranteed = guaranteed;
  }

  get running(): number {
    return this.#running;
  }

  get waiting(): number {
    return this.#waiting;
  }

  /** Work in progress goes on, even if there is now too much of it. */
  resize(slots: number): void {
    this.#slots = slots;
    this.#startWaiters();
  }

  /** Whether the namespace's next piece of work would start at once. */
  hasRoom(namespace: string): boolean {
    return this.#mayStart(this.#lanes.get(namespace)?.running ?? 0);
  }

  /** How much of the namespace's own work is running, and how much has not started. */
  load(namespace: string): { running: number; waiting: number } {
    const lane = this.#lanes.get(namespace);
    return { running: lane?.running ?? 0, waiting: lane?.waiters.size ?? 0 };
  }

  /** Holds a slot until `work` settles. A namespace's work starts in the order in which it came. */
  async run<T>(namespace: string, work: () => T | Promise<T>, options: TurnOptions = {}): Promise<T> {
    options.signal?.throwIfAborted();
    let lane = this.#lanes.get(namespace);
    if (!lane) this.#lanes.set(namespace, (lane = { running: 0, waiters: new Set() }));
    if (this.#mayStart(lane.running)) this.#take(lane);
    else await this.#wait(namespace, lane, options);
    try {
      return await work();
    } finally {
      lane.running--;
      this.#running--;
      this.#dropIfIdle(namespace, lane);
      this.#startWaiters();
    }
  }

  #mayStart(running: number): boolean {
    return running < this.#guaranteed || (running < this.#perNamespace && this.#running < this.#slots);
  }

  #take(lane: Lane): void {
    lane.running++;
    this.#running++;
  }

  #dropIfIdle(namespace: string, lane: Lane): void {
    if (lane.running === 0 && lane.waiters.size === 0) this.#lanes.delete(namespace);
  }

  #wait(namespace: string, lane: Lane, { signal }: TurnOptions): Promise<void> {
    return new Promise<void>((resolve, reject) => {
      const dequeue = (): void => {
        lane.waiters.delete(start);
        this.#waiting--;
        signal?.removeEventListener("abort", leave);
      };
      const start = (): void => {
        dequeue();
        this.#take(lane);
        resolve();
      };
      const leave = (): void => {
        dequeue();
        this.#dropIfIdle(namespace, lane);
        reject(signal?.reason as Error);
      };
      lane.waiters.add(start);
      this.#waiting++;
      signal?.addEventListener("abort", leave);
    });
  }

  /** A free slot goes to the namespace that runs the least. Equals take turns. */
  #startWaiters(): void {
    while (this.#waiting > 0) {
      let next: [string, Lane] | undefined;
      for (const entry of this.#lanes) {
        const { running, waiters } = entry[1];
        if (waiters.size > 0 && running < (next?.[1].running ?? Infinity)) next = entry;
      }
      if (!next || !this.#mayStart(next[1].running)) return;
      const [namespace, lane] = next;
      this.#lanes.delete(namespace);
      this.#lanes.set(namespace, lane);
      const [start] = lane.waiters;
      start?.();
    }
  }
}
