// A first-in, first-out queue and its pods, on a simulated clock. Times are in seconds from the start.
// A pod takes one item at a time and finishes it before it stops. It is paid for from its creation.

export interface Workers {
  /** Items a second that one pod finishes. An item takes between half and one and a half times the mean. */
  podRate: number;
  startSeconds: number;
}

export interface Waits {
  items: number;
  /** The share of items that waited longer than the target before a pod took them. */
  late: number;
  p50: number;
  p99: number;
}

/** Waits are counted in buckets that are 1% wide, so that memory does not grow with the items. */
const bucketOf = (seconds: number): number => Math.round(Math.log1p(seconds * 10) * 100);
const secondsIn = (bucket: number): number => Math.expm1(bucket / 100) / 10;

/** The same numbers on every run, so that two settings meet the same work. This is the MINSTD generator. */
export function seededRandom(seed = 1): () => number {
  let state = (seed * 1_103_515) % 2_147_483_647;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

interface Pod {
  createdAt: number;
  readyAt: number;
  freeAt: number;
}

export class Queue {
  /** What the pods have cost so far, and the part of it that they worked. */
  podSeconds = 0;
  workSeconds = 0;
  /** Oldest first. */
  readonly pods: Pod[] = [];
  /** The same pods as a heap, with the next to be free on top. */
  #byFreeAt: Pod[] = [];
  /** When each pod that was removed will have finished its last item. */
  #stopping: number[] = [];
  #now = 0;
  #arrived = 0;
  #taken = 0;
  /** The next item to take: the second in which it arrives, and its place among that second's items. */
  #second = 0;
  #place = 0;
  #late = 0;
  readonly #waits = new Float64Array(bucketOf(1e9));
  readonly #random = seededRandom();

  constructor(
    /** The items that arrive in each second. */
    private readonly arrivals: Uint32Array,
    private readonly workers: Workers,
    private readonly targetSeconds: number,
    replicas: number,
  ) {
    this.#resize(replicas, -workers.startSeconds);
  }

  get waiting(): number {
    return this.#arrived - this.#taken;
  }

  get inProgress(): number {
    const now = this.#now;
    const working = this.pods.filter(({ readyAt, freeAt }) => readyAt <= now && freeAt > now);
    return working.length + this.#stopping.filter((at) => at > now).length;
  }

  get completed(): number {
    return this.#taken - this.inProgress;
  }

  /** The newest pods go first, as in a ReplicaSet. */
  scale(replicas: number): void {
    if (replicas !== this.pods.length) this.#resize(replicas, this.#now);
  }

  #resize(replicas: number, createdAt: number): void {
    const now = this.#now;
    this.#stopping = this.#stopping.filter((at) => at > now);
    for (const { readyAt, freeAt } of this.pods.splice(replicas)) {
      if (readyAt > now || freeAt <= now) continue;
      this.#stopping.push(freeAt);
      this.podSeconds += freeAt - now;
    }
    const readyAt = createdAt + this.workers.startSeconds;
    while (this.pods.length < replicas) this.pods.push({ createdAt, readyAt, freeAt: readyAt });
    this.#byFreeAt = this.pods.toSorted((a, b) => a.freeAt - b.freeAt);
  }

  /** Runs to a whole second. */
  runUntil(end: number): void {
    this.podSeconds += this.pods.length * (end - this.#now);
    for (; this.#now < end; this.#now++) this.#arrived += this.arrivals[this.#now] ?? 0;
    for (let pod; this.waiting > 0 && (pod = this.#byFreeAt[0]) && pod.freeAt < end; this.#taken++) {
      const arrivedAt = this.#nextArrival();
      const takenAt = Math.max(arrivedAt, pod.freeAt);
      const seconds = (0.5 + this.#random()) / this.workers.podRate;
      this.#count(takenAt - arrivedAt);
      this.workSeconds += seconds;
      pod.freeAt = takenAt + seconds;
      this.#sink(pod);
    }
  }

  /** Ends the run. Items that still wait are counted with their wait so far. */
  finish(): Waits {
    for (; this.waiting > 0; this.#taken++) this.#count(this.#now - this.#nextArrival());
    const items = this.#taken;
    const percentile = (share: number): number => {
      let left = share * items;
      return secondsIn(this.#waits.findIndex((count) => (left -= count) <= 0));
    };
    return { items, late: this.#late / (items || 1), p50: percentile(0.5), p99: percentile(0.99) };
  }

  #nextArrival(): number {
    while (this.#place === this.arrivals[this.#second]) [this.#second, this.#place] = [this.#second + 1, 0];
    return this.#second + (this.#place++ + 0.5) / (this.arrivals[this.#second] as number);
  }

  #count(wait: number): void {
    if (wait > this.targetSeconds) this.#late++;
    (this.#waits[wait && bucketOf(wait)] as number)++;
  }

  /** Moves the top of the heap down to its place. */
  #sink(pod: Pod): void {
    const heap = this.#byFreeAt;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && (heap[child + 1] as Pod).freeAt < (heap[child] as Pod).freeAt) child++;
      if ((heap[child] as Pod).freeAt >= pod.freeAt) break;
      heap[at] = heap[child] as Pod;
      at = child;
    }
    heap[at] = pod;
  }
}
