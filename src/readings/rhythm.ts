// Predicts when one caller's next query will come.

/** An HPA's default period, assumed until a caller has shown its own. */
const HPA_PERIOD_MS = 15_000;
/** Closer queries count as one. */
const SHORTEST_GAP_MS = 400;
/** Callers slower than this are not worth a timer. */
const LONGEST_GAP_MS = 120_000;
const GAPS_KEPT = 8;
/** Gaps that differ by less than this share are the same gap. */
const TOLERANCE = 0.05;
/** Other replicas get some of an HPA's queries, so a missed beat does not mean that it has stopped. */
const BEATS = [1, 2, 3];

export class Rhythm {
  lastAt = -Infinity;
  /** When queries are likely, earliest first. A single query sets no expectation. */
  expected: number[] = [];
  #gaps: number[] = [];

  /** Returns false if the query tells nothing new. */
  observe(now: number): boolean {
    const gap = now - this.lastAt;
    if (gap < SHORTEST_GAP_MS) return false;
    this.lastAt = now;
    const gaps = gap > LONGEST_GAP_MS ? [] : [...this.#gaps.slice(1 - GAPS_KEPT), gap];
    this.#gaps = gaps;
    // A gap seen only once may be an HPA that was held up, or a person with kubectl.
    const repeated = gaps.filter(
      (one) => gaps.filter((other) => Math.abs(one - other) <= one * TOLERANCE).length > 1,
    );
    const period = repeated.length > 0 ? Math.min(...repeated) : HPA_PERIOD_MS;
    // Two HPAs that send the same query look like one caller with two gaps.
    const offsets = gaps.length > 0 ? [...BEATS.map((beat) => beat * period), ...repeated] : [];
    this.expected = offsets.sort((a, b) => a - b).map((offset) => now + offset);
    return true;
  }

  /** Whether the caller is due, and may be standing in its controller's queue. */
  mayBeWaiting(now: number): boolean {
    return this.lastAt > -Infinity && now >= Math.min(this.lastAt + HPA_PERIOD_MS, ...this.expected);
  }

  /** Expects nothing more. */
  reset(): void {
    this.lastAt = -Infinity;
    this.expected = [];
  }
}
