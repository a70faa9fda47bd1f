// Predicts when one caller's next query will come.

/** An HPA's default period. Overload only ever stretches it. */
const HPA_PERIOD_MS = 15_000;
/** Callers slower than this are not worth reading ahead for. */
export const LONGEST_GAP_MS = 120_000;
/** Closer queries count as one. */
const SHORTEST_GAP_MS = 400;
const GAPS_KEPT = 8;
/** Other replicas get some of an HPA's queries, so a missed beat does not mean that it has stopped. */
const BEATS = [1, 2, 3];

export interface Window {
  from: number;
  to: number;
}

export class Rhythm {
  lastAt = -Infinity;
  #gaps: number[] = [];
  #hitsInARow = 0;

  /** `hit` says that the query found a fresh reading. Returns false if it tells nothing new. */
  observe(now: number, hit: boolean): boolean {
    const gap = now - this.lastAt;
    if (gap < SHORTEST_GAP_MS) return false;
    this.#gaps = gap > LONGEST_GAP_MS ? [] : [...this.#gaps.slice(1 - GAPS_KEPT), gap];
    this.#hitsInARow = hit ? this.#hitsInARow + 1 : 0;
    this.lastAt = now;
    return true;
  }

  /** The stretches of time in which a fresh reading should be waiting. `slackMs` is how early a query may be. */
  windows(slackMs: number): Window[] {
    if (this.#gaps.length === 0) return [];
    const period = Math.min(...this.#gaps);
    const recent = this.#gaps.slice(-2);
    const onTheBeat = recent.every((gap) => Math.abs(gap - Math.round(gap / period) * period) <= slackMs);
    if (onTheBeat && this.#hitsInARow >= 2) {
      return BEATS.map((beat) => this.lastAt + beat * period).map((due) => ({
        from: due - slackMs,
        to: due + slackMs / 3,
      }));
    }
    // Waiting for slow answers stretches the caller's rhythm, and it snaps back once they are quick. A read
    // timed for the stretched rhythm would then come too late, so stay fresh throughout until it settles.
    const from = this.lastAt + Math.min(period / 2, HPA_PERIOD_MS - slackMs);
    return [{ from, to: this.lastAt + Math.max(...recent) * 1.25 + slackMs }];
  }
}

/** The first moment inside a window, from `now` on, at which a reading good until `freshUntil` is too old. */
export function firstUncovered(
  windows: readonly Window[],
  now: number,
  freshUntil: number,
): number | undefined {
  const uncoveredFrom = Math.max(now, freshUntil);
  const window = windows.find(({ to }) => to > uncoveredFrom);
  return window && Math.max(window.from, uncoveredFrom);
}
