// What one replica can tell about the HPA controller's queue from the queries that reach it, and how many
// readings it may therefore fetch ahead for the HPAs that stand in that queue.
//
// The controller's resync shuffles a long queue, so its order can only be guessed, and a wrong guess is a wasted
// read. Queries pay for that waste. Part of what they pay is spent as it comes, and part is saved for a push:
// reading for so much of the queue at once that the controller catches up, after which nothing is wasted.
import type { Arrival } from "./rhythm.js";

/**
 * The controller is behind when this share of the recent queries is late. It is well over half, because a query
 * also looks late when another replica got the one before it.
 */
const LATE_SHARE = 0.85;
const RECENT_QUERIES = 32;
/** What those queries showed holds for this long after the last of them. */
const KNOWN_FOR_MS = 5_000;
const RATE_WINDOW_MS = 3_000;

/** Unused readings per query. Together they keep a lasting overload under 1.5 reads per sync. */
const SPENT_PER_QUERY = 0.15;
const SAVED_PER_QUERY = 0.25;
/** A controller that keeps up is ready for a push again within a few periods. */
const SAVED_ON_TIME = 1;
/** Savings per caller: what a push needs to start and to go on, and the most that can be held. A new caller brings the most. */
const SAVINGS = { forPush: 2.5, toGoOn: 0.5, most: 4 };

/** Readings ahead: the queries of so many `maxAges` at the present rate, plus `least` for a stalled controller. */
const THRIFTY = { least: 32, maxAges: 0.3 };
const PUSH = { least: 256, maxAges: 2 };
/** A push that wastes this much for so many rounds in a row faces a queue that it cannot cover, and is given up. */
const HOPELESS = { unusedPerQuery: 2, rounds: 3, roundMs: 15_000 };

export class Backlog {
  readonly #late: boolean[] = [];
  #lastAt = -Infinity;
  /** Recent queries, each of which counts for less as it ages. */
  #queries = 0;
  /** Unused readings, outside a push, that later queries have not yet paid for. */
  #debt = 0;
  #savings = 0;
  #pushing = false;
  #round = { from: -Infinity, queries: 0, unused: 0 };
  #wastefulRounds = 0;

  /** `quick` means that the query's backend cannot have held up the controller. */
  observe(now: number, arrival: Arrival, { quick, callers }: { quick: boolean; callers: number }): void {
    if (arrival !== "first" && this.#late.push(arrival === "late") > RECENT_QUERIES) this.#late.shift();
    this.#queries = this.#queries * Math.exp((this.#lastAt - now) / RATE_WINDOW_MS) + 1;
    this.#lastAt = now;
    this.#debt = Math.max(this.#debt - SPENT_PER_QUERY, 0);

    if (arrival === "first") this.#savings += SAVINGS.most;
    // No push can help a controller that is late without waiting for a backend.
    else if (quick && this.isBehind(now)) this.#savings = Math.max(this.#savings - SAVINGS.most, 0);
    else this.#savings += arrival === "on time" && !this.isBehind(now) ? SAVED_ON_TIME : SAVED_PER_QUERY;
    this.#savings = Math.min(this.#savings, SAVINGS.most * callers);
    if (this.#isPushHopeless(now)) this.#savings = 0;
    this.#pushing = this.#savings > (this.#pushing ? SAVINGS.toGoOn : SAVINGS.forPush) * callers;
  }

  /** A reading that was fetched for the queue has expired before its query came. */
  noteUnused(): void {
    if (!this.#pushing) return void this.#debt++;
    this.#savings--;
    this.#round.unused++;
  }

  isBehind(now: number): boolean {
    const late = this.#late.filter(Boolean).length;
    return now - this.#lastAt < KNOWN_FOR_MS && late > RECENT_QUERIES * LATE_SHARE;
  }

  /** How many readings may be on their way or waiting for their query, if a read takes `latencyMs`. */
  allowance(latencyMs: number, maxAgeMs: number): number {
    const { least, maxAges } = this.#pushing ? PUSH : THRIFTY;
    const wanted = least + (this.#queries / RATE_WINDOW_MS) * (latencyMs + maxAges * maxAgeMs);
    return this.#pushing ? Math.min(wanted, this.#savings) : wanted - this.#debt;
  }

  /** Counts a query towards the present round. */
  #isPushHopeless(now: number): boolean {
    const { from, unused } = this.#round;
    const queries = ++this.#round.queries;
    if (now - from < HOPELESS.roundMs) return false;
    this.#round = { from: now, queries: 0, unused: 0 };
    this.#wastefulRounds = unused > queries * HOPELESS.unusedPerQuery ? this.#wastefulRounds + 1 : 0;
    return this.#wastefulRounds >= HOPELESS.rounds;
  }
}
