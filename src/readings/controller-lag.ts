// Tells from the queries that reach this replica whether the HPA controller has fallen behind, and how many
// readings may then be fetched ahead for the HPAs in its queue.
//
// The controller's resync shuffles a long queue, so which HPA comes next is a guess, and a wrong guess wastes a
// read. To bound the load on backends, each query earns a fraction of a wasted read. A few guesses at a time never
// empty the queue, so part of that is saved in a reserve. Once the reserve is large enough, readings are fetched
// for most of the queued HPAs at once, the controller catches up, and the waste ends.
import type { Arrival } from "./rhythm.js";

/** Well over half, because a query also looks late when another replica got the one before it. */
const LATE_SHARE = 0.85;
const RECENT_QUERIES = 32;
/** What those queries showed holds for this long after the last of them. */
const KNOWN_FOR_MS = 5_000;
const RATE_WINDOW_MS = 3_000;

/**
 * While the controller is behind, each query earns this many wasted reads: to spend now, and to save in the reserve.
 */
const WASTE_PER_QUERY = { now: 0.15, reserved: 0.25 };
/** In reads per HPA: the reserve that catching up needs to start and to go on, and its cap. A new HPA adds the cap. */
const RESERVE = { toStart: 2.5, toGoOn: 0.5, most: 4 };

/** How many readings to fetch ahead: as many as queries come in `maxAges` times maxAge, plus `least`. */
const AHEAD = { usually: { least: 32, maxAges: 0.3 }, catchingUp: { least: 256, maxAges: 2 } };
/** Catching up is given up if it wastes this much for so many periods in a row: the queue is too long to cover. */
const HOPELESS = { unusedPerQuery: 2, periods: 3, periodMs: 15_000 };

export class ControllerLag {
  readonly #late: boolean[] = [];
  #lastAt = -Infinity;
  /** Recent queries, each of which counts for less as it ages. */
  #queries = 0;
  /** Wasted reads that later queries have yet to earn. */
  #excess = 0;
  #reserve = 0;
  #isCatchingUp = false;
  #period = { from: -Infinity, queries: 0, unused: 0 };
  #wastefulPeriods = 0;

  /** `quick` means that the query's backend cannot have held up the controller. */
  observe(now: number, arrival: Arrival, { quick, hpas }: { quick: boolean; hpas: number }): void {
    if (arrival !== "first" && this.#late.push(arrival === "late") > RECENT_QUERIES) this.#late.shift();
    this.#queries = this.#queries * Math.exp((this.#lastAt - now) / RATE_WINDOW_MS) + 1;
    this.#lastAt = now;
    this.#excess = Math.max(this.#excess - WASTE_PER_QUERY.now, 0);

    const isBehind = this.isBehind(now);
    if (arrival === "first") this.#reserve += RESERVE.most;
    // Reading ahead cannot help a controller that is late without waiting for a backend.
    else if (quick && isBehind) this.#reserve = Math.max(this.#reserve - RESERVE.most, 0);
    else this.#reserve += arrival === "on time" && !isBehind ? 1 : WASTE_PER_QUERY.reserved;
    this.#reserve = Math.min(this.#reserve, RESERVE.most * hpas);
    if (this.#isHopeless(now)) this.#reserve = 0;
    this.#isCatchingUp = this.#reserve > (this.#isCatchingUp ? RESERVE.toGoOn : RESERVE.toStart) * hpas;
  }

  /** A reading that was fetched for the queue has expired before its query came. */
  noteUnused(): void {
    if (!this.#isCatchingUp) return void this.#excess++;
    this.#reserve--;
    this.#period.unused++;
  }

  isBehind(now: number): boolean {
    const late = this.#late.filter(Boolean).length;
    return now - this.#lastAt < KNOWN_FOR_MS && late > RECENT_QUERIES * LATE_SHARE;
  }

  /** How many readings may be on their way or waiting for their query, if a read takes `latencyMs`. */
  allowance(latencyMs: number, maxAgeMs: number): number {
    const { least, maxAges } = this.#isCatchingUp ? AHEAD.catchingUp : AHEAD.usually;
    const wanted = least + (this.#queries / RATE_WINDOW_MS) * (latencyMs + maxAges * maxAgeMs);
    return this.#isCatchingUp ? Math.min(wanted, this.#reserve) : wanted - this.#excess;
  }

  /** Counts a query towards the present period. */
  #isHopeless(now: number): boolean {
    const { from, unused } = this.#period;
    const queries = ++this.#period.queries;
    if (now - from < HOPELESS.periodMs) return false;
    this.#period = { from: now, queries: 0, unused: 0 };
    this.#wastefulPeriods = unused > queries * HOPELESS.unusedPerQuery ? this.#wastefulPeriods + 1 : 0;
    return this.#wastefulPeriods >= HOPELESS.periods;
  }
}
