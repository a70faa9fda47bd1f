// How many reads one endpoint gets at once. The limit grows while it is in use and the backend keeps its speed.
// A backend that gets slower may be overloaded by those reads, or slow for a reason of its own. Only trying tells
// which: the limit is halved, and it goes back up if that did not help.

/** The ceiling for a scaler that states no `concurrency`. */
const DEFAULT_CEILING = 1_024;
/** Where the limit starts, and where it returns when demand falls. */
const USUAL = 64;
const FLOOR = 8;
/** The limit does not grow past what this rate needs, so a burst on a quick backend opens no more sockets. */
const MOST_READS_PER_MS = 2;
/** Reads that nobody waits for take at most this share of the limit. */
export const PREFETCH_SHARE = 0.75;

/** Against the backend's best time: up to `STEADY` the limit may grow, and past `SLOWED` it is halved. */
const STEADY = 1.15;
const SLOWED = 1.5;
/** Smaller differences are as likely to come from this process as from the backend. */
const NOISE_MS = 20;
/** Halving has helped if reads then take less than this share of their time. */
const HELPED = 0.8;
const MOST_FAILURES_TO_GROW = 0.1;
/** In a process that is busier than this, answers wait for the thread, so their times say nothing of the backend. */
const MOST_BUSY = 0.75;

/** The reads that began under one limit. */
interface Round {
  timesMs: number[];
  failures: number;
  mostRunning: number;
}

const newRound = (): Round => ({ timesMs: [], failures: 0, mostRunning: 0 });

export class ConcurrencyLimit {
  limit: number;
  /** The limit with a healthy backend and modest demand. */
  readonly usual: number;
  /** The median time of a read in the last round. */
  typicalMs = 0;
  #running = 0;
  #round = newRound();
  #bestMs = Infinity;
  /** Set for the round after a halving. */
  #trial: { costMs: number; typicalMs: number; limit: number } | undefined;
  /** The last limit at which halving helped. Growth towards it is slow. */
  #tooMany = Infinity;

  constructor(
    readonly ceiling = DEFAULT_CEILING,
    /** The share of the time since it was last called that the process was busy. */
    private readonly busyShare: () => number = () => 0,
  ) {
    this.limit = this.usual = Math.min(USUAL, ceiling);
  }

  /** Call it as a read begins, and call the result as the read ends. */
  begin(): (tookMs: number, failed: boolean) => void {
    const round = this.#round;
    round.mostRunning = Math.max(round.mostRunning, ++this.#running);
    return (tookMs, failed) => {
      this.#running--;
      if (round !== this.#round) return;
      if (failed) round.failures++;
      if (round.timesMs.push(tookMs) < Math.max(round.mostRunning, FLOOR)) return;
      this.#round = newRound();
      this.limit = Math.min(Math.max(Math.ceil(this.#nextLimit(round)), FLOOR), this.ceiling);
    };
  }

  #nextLimit({ timesMs, failures, mostRunning }: Round): number {
    const { limit } = this;
    this.typicalMs = timesMs.sort((a, b) => a - b)[timesMs.length >> 1] as number;
    // A lower limit would make the queue longer, and the failures that follow would make the process busier still.
    const isBusy = this.busyShare() > MOST_BUSY;
    if (isBusy && !this.#trial) return Math.max(limit, USUAL);
    const failedShare = failures / timesMs.length;
    // The time per good answer, so that a backend that sheds load with quick errors counts as slow.
    const costMs = (this.typicalMs + NOISE_MS) / Math.max(1 - failedShare, 0.01);
    const trial = this.#trial;
    this.#trial = undefined;
    if (trial && isBusy) return trial.limit;
    // Reads from before the halving may still be making others time out, so a shorter time alone is help too.
    if (trial && costMs > trial.costMs * HELPED && this.typicalMs >= trial.typicalMs * HELPED) {
      this.#bestMs = costMs;
      return trial.limit;
    }
    if (trial) this.#tooMany = trial.limit;
    // So few reads overload nothing, so this is the backend's own speed.
    this.#bestMs = mostRunning <= FLOOR ? costMs : Math.min(this.#bestMs, costMs);

    if (costMs > this.#bestMs * SLOWED) {
      this.#trial = { costMs, typicalMs: this.typicalMs, limit };
      // Timeouts hide how slow the backend is, so half might show no difference.
      return failedShare > 0.5 ? FLOOR : mostRunning / 2;
    }
    if (mostRunning < limit / 4)
      return limit > USUAL ? Math.max(limit / 2, USUAL) : Math.min(limit * 2, USUAL);
    const inUse = mostRunning >= limit * PREFETCH_SHARE;
    if (!inUse || costMs > this.#bestMs * STEADY || failedShare > MOST_FAILURES_TO_GROW) return limit;
    if (limit > this.#tooMany) this.#tooMany = Infinity;
    const grown = limit * (limit * 2 < this.#tooMany ? 2 : 1.125);
    return Math.min(grown, Math.max(limit, USUAL, this.typicalMs * MOST_READS_PER_MS));
  }
}
