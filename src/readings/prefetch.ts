// Reads ahead of queries, so that the HPA controller's five workers do not wait for slow backends.
// While the controller keeps up, each HPA asks on a rhythm, and its reading is fetched just before.
// Once it has fallen behind, times say little. Then the HPAs that have waited longest are read for, as many as
// the controller will reach before their readings expire.
import type { Cancel, Clock } from "../base/clock.js";
import { hashOf } from "../base/hash.js";
import type { Backends } from "./backend.js";
import { ControllerLag } from "./controller-lag.js";
import { Rhythm } from "./rhythm.js";
import type { EndpointQueue } from "./endpoint-queue.js";
import type { Slot } from "./slot.js";

interface Caller {
  slot: Slot;
  queue: EndpointQueue;
  rhythm: Rhythm;
  maxAgeMs: number;
  /** Reads made since its last query because it seemed to be next in the controller's queue. */
  guesses: number;
}

/** Beyond this, a reading's callers share one rhythm. */
const MAX_CALLERS = 64;
const OVERFLOW = "";
/** A quicker backend is better read on demand: the value is newer, and replicas read nothing twice. */
const WORTHWHILE_LATENCY_MS = 10;
/** A read this quick takes no longer than the controller's own calls to a busy API server. */
const QUICK_MS = 40;
const SHORTEST_MAX_AGE_MS = 500;
/** How early a query may be, and still find its reading. */
const LONGEST_SLACK_MS = 1_500;
const PLAN_EVERY_MS = 100;
/** A caller that has not come for so many readings, while later ones have, is gone or asking another replica. */
const MOST_GUESSES = 3;
/** How far out of turn a resync commonly puts an HPA: half of its period. */
const SHUFFLE_MS = 7_500;

/** A guess must not multiply the memory and CPU that a large answer takes. */
const LARGEST_READING_BYTES = 2 ** 20;
/** A caller's name holds its selector, which may be kilobytes long. */
const LONGEST_NAME = 512;

/** The endpoint's other reads show that a backend has turned slow, long before this query has its next turn. */
const latencyMs = ({ slot, queue }: Caller): number => Math.max(slot.latencyMs, queue.concurrency.typicalMs);

function isWorthwhile(caller: Caller): boolean {
  const { failure, reading } = caller.slot;
  if (failure) return failure.error.code !== "RESOURCE_EXHAUSTED";
  return latencyMs(caller) >= WORTHWHILE_LATENCY_MS && (reading?.bytes ?? 0) <= LARGEST_READING_BYTES;
}

const slackMs = ({ maxAgeMs }: Caller): number => Math.min(maxAgeMs * 0.3, LONGEST_SLACK_MS);

/** How long before a reading is needed its read starts. */
const leadMs = (caller: Caller): number => latencyMs(caller) * 1.2 + PLAN_EVERY_MS;

function freshUntil({ slot, maxAgeMs }: Caller): number {
  return (slot.failure ? slot.settledAt : (slot.reading?.arrivedAt ?? -Infinity)) + maxAgeMs;
}

/** Whether a read must start now for the caller's next beat. */
function isDueOnBeat(caller: Caller, now: number): boolean {
  const { slot, rhythm, maxAgeMs } = caller;
  const uncoveredFrom = Math.max(now, freshUntil(caller));
  const due = rhythm.expected.find((at) => at + slackMs(caller) / 3 > uncoveredFrom);
  if (due === undefined) return false;
  const neededAt = Math.max(due - slackMs(caller), uncoveredFrom);
  return now >= Math.max(neededAt - leadMs(caller), slot.settledAt + maxAgeMs / 2);
}

/** Whether the caller may be in the controller's queue by the time that a read ends, with no fresh reading. */
function isDueInQueue(caller: Caller, now: number, frontAt: number): boolean {
  if (caller.slot.failure || (caller.guesses >= MOST_GUESSES && caller.rhythm.lastAt < frontAt - SHUFFLE_MS))
    return false;
  if (now < Math.max(freshUntil(caller) - leadMs(caller), caller.slot.settledAt + caller.maxAgeMs / 2))
    return false;
  return caller.rhythm.queuedFrom - slackMs(caller) - leadMs(caller) <= now;
}

export class Prefetcher {
  readonly #bySlot = new Map<Slot, Map<string, Caller>>();
  /** In the order of their last queries, which is roughly that of the controller's queue. */
  readonly #callers = new Set<Caller>();
  /** The callers whose prefetched reading is on its way or waiting, and whether it was read for the queue. */
  readonly #ahead = new Map<Caller, boolean>();
  /** What the last plan found no room for, the most urgent last. */
  readonly #planned = new Map<EndpointQueue, Caller[]>();
  readonly #lag = new ControllerLag();
  #behind = false;
  /** When the callers that are now being served had their previous turn, as a moving average. */
  #frontAt = 0;
  #cancelPlan: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly backends: Pick<Backends, "hasRoomToSpare">,
    private readonly onPrefetch: () => void,
  ) {}

  /** `name` tells one HPA from the others that share this reading. */
  observe({ slot, queue }: Pick<Caller, "slot" | "queue">, name: string, maxAgeMs: number): void {
    if (maxAgeMs < SHORTEST_MAX_AGE_MS) return;
    if (name.length > LONGEST_NAME) name = hashOf(name);
    let callers = this.#bySlot.get(slot);
    if (!callers) this.#bySlot.set(slot, (callers = new Map<string, Caller>()));
    const key = callers.has(name) || callers.size < MAX_CALLERS ? name : OVERFLOW;
    let caller = callers.get(key);
    if (!caller) callers.set(key, (caller = { slot, queue, rhythm: new Rhythm(), maxAgeMs, guesses: 0 }));
    caller.maxAgeMs = maxAgeMs;
    const now = this.clock.monotonic();
    const previousAt = caller.rhythm.lastAt;
    const arrival = caller.rhythm.observe(now);
    if (!arrival) return;
    if (arrival !== "first") this.#frontAt += (previousAt - this.#frontAt) / 8;
    caller.guesses = 0;
    this.#ahead.delete(caller);
    this.#callers.delete(caller);
    this.#callers.add(caller);
    const quick = !slot.failure && latencyMs(caller) < QUICK_MS;
    this.#lag.observe(now, arrival, { quick, hpas: this.#callers.size });
    this.#cancelPlan ??= this.clock.after(PLAN_EVERY_MS, this.#plan);
  }

  /** Whether an HPA asks for this reading, and stands in the queue of a controller that has fallen behind. */
  isAwaited(slot: Slot): boolean {
    return this.#bySlot.has(slot) && this.#lag.isBehind(this.clock.monotonic());
  }

  /** Drops the reading's callers that have not asked since then. */
  forget(slot: Slot, quietSince = Infinity): void {
    const callers = this.#bySlot.get(slot);
    if (!callers) return;
    for (const [key, caller] of callers) {
      if (caller.rhythm.lastAt >= quietSince) continue;
      this.#callers.delete(caller);
      this.#ahead.delete(caller);
      callers.delete(key);
    }
    if (callers.size === 0) this.#bySlot.delete(slot);
    if (this.#callers.size === 0) this.#stopPlanning();
  }

  #stopPlanning(): void {
    this.#cancelPlan?.();
    this.#cancelPlan = undefined;
    this.#planned.clear();
  }

  readonly #plan = (): void => {
    const now = this.clock.monotonic();
    this.#behind = this.#lag.isBehind(now);
    for (const [caller, forQueue] of this.#ahead) {
      if (caller.slot.busy || freshUntil(caller) > now) continue;
      this.#ahead.delete(caller);
      if (forQueue) this.#lag.noteUnused();
    }

    this.#planned.clear();
    let expecting = this.#behind;
    for (const caller of this.#callers) {
      expecting ||= (caller.rhythm.expected.at(-1) ?? -Infinity) + LONGEST_SLACK_MS > now;
      if (!this.#isDue(caller, now)) continue;
      const planned = this.#planned.get(caller.queue);
      if (planned) planned.push(caller);
      else this.#planned.set(caller.queue, [caller]);
    }
    for (const [queue, planned] of this.#planned) {
      planned.reverse();
      this.#readPlanned(queue);
    }
    if (expecting) this.#cancelPlan = this.clock.after(PLAN_EVERY_MS, this.#plan);
    else this.#stopPlanning();
  };

  #isDue(caller: Caller, now: number): boolean {
    const { slot } = caller;
    if (slot.busy || now < slot.nextReadAt || !isWorthwhile(caller)) return false;
    if (!this.#behind) return isDueOnBeat(caller, now);
    const others = this.#ahead.size - Number(this.#ahead.has(caller));
    return (
      others < this.#lag.allowance(latencyMs(caller), caller.maxAgeMs) &&
      isDueInQueue(caller, now, this.#frontAt)
    );
  }

  #readPlanned(queue: EndpointQueue): void {
    const planned = this.#planned.get(queue) ?? [];
    // Time in a queue counts against a read's timeout, so a guess must never make one longer.
    while (planned.length > 0 && queue.hasRoomToSpare) {
      const caller = planned.pop() as Caller;
      // A query, a poll or another caller may have read since the plan was made.
      const due = this.#callers.has(caller) && this.#isDue(caller, this.clock.monotonic());
      if (!due || !this.backends.hasRoomToSpare(caller.slot.namespace)) continue;
      if (this.#behind) caller.guesses++;
      if (this.#ahead.get(caller)) this.#lag.noteUnused();
      this.#ahead.set(caller, this.#behind);
      this.onPrefetch();
      void caller.slot.prefetch().then(() => this.#readPlanned(queue));
    }
  }
}
