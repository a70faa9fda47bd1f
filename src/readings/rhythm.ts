// Predicts when one caller's next query will come.
import { HPA_PERIOD_MS } from "../resources/hpa-formula.js";

/** Closer queries count as one. */
const SHORTEST_GAP_MS = 400;
/** Callers slower than this are not worth a timer. */
const LONGEST_GAP_MS = 120_000;
const GAPS_KEPT = 8;
/** Gaps that differ by less than this share are the same gap. */
const TOLERANCE = 0.05;
/** Other replicas get some of an HPA's queries, so a missed beat does not mean that it has stopped. */
const BEATS = [1, 2, 3];
/** A query that is this close to its period is on time. */
const ON_TIME_MS = 1_500;

export type Arrival = "first" | "on time" | "late";

export class Rhythm {
  lastAt = -Infinity;
  /** When queries are likely, earliest first. A single query sets no expectation. */
  expected: number[] = [];
  /** How long after its period the last query came. */
  #lateMs = 0;
  #periodMs = HPA_PERIOD_MS;
  #gaps: number[] = [];

  /** From when the caller may be standing in its controller's queue. */
  get queuedFrom(): number {
    // The controller's resync restarts the period of an HPA that is waiting, so a late one may next be early.
    return this.lastAt + Math.max(Math.min(this.#periodMs, HPA_PERIOD_MS) - this.#lateMs, 0);
  }

  /** Returns nothing if the query tells nothing new. */
  observe(now: number): Arrival | undefined {
    const gap = now - this.lastAt;
    if (gap < SHORTEST_GAP_MS) return undefined;
    const arrival = this.#arrivalAfter(gap);
    this.#lateMs = arrival === "first" ? 0 : Math.max(gap - this.#periodMs, 0);
    this.lastAt = now;
    const gaps = gap > LONGEST_GAP_MS ? [] : [...this.#gaps.slice(1 - GAPS_KEPT), gap];
    this.#gaps = gaps;
    // A gap seen only once may be an HPA that was held up, or a person with kubectl, unless it is the default.
    const repeated = gaps.filter(
      (one) =>
        [...gaps, HPA_PERIOD_MS].filter((other) => Math.abs(one - other) <= one * TOLERANCE).length > 1,
    );
    const period = (this.#periodMs = repeated.length > 0 ? Math.min(...repeated) : HPA_PERIOD_MS);
    // Two HPAs that send the same query look like one caller with two gaps.
    const offsets = gaps.length > 0 ? [...BEATS.map((beat) => beat * period), ...repeated] : [];
    this.expected = offsets.sort((a, b) => a - b).map((offset) => now + offset);
    return arrival;
  }

  /** An early query counts as late, since it shows that the caller stood in the queue during a resync. */
  #arrivalAfter(gap: number): Arrival {
    if (gap === Infinity) return "first";
    return Math.abs(gap - this.#periodMs) > ON_TIME_MS ? "late" : "on time";
  }
}
