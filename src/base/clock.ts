import perfHooks from "node:perf_hooks";

export type Cancel = () => void;

export interface Clock {
  /** Wall time, for timestamps that others read. */
  now(): number;
  /** Never jumps, and runs on while the process is frozen. For ages and deadlines. */
  monotonic(): number;
  after(ms: number, callback: () => void): Cancel;
  /** How long the thread has been at work, or waiting for a CPU, since the start. */
  busy?(): number;
}

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  busy: () => perfHooks.performance.eventLoopUtilization().active,
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Resolves early, and never rejects, when the signal fires. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal.addEventListener("abort", wake);
  });
}

/** Doubles with each failure, counted from 1. Jitter takes off up to a quarter, so that replicas drift apart. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 - Math.random() / 4);
}

let lastFormatted = { second: NaN, text: "" };

/** Every poll formats the present second, so the last result is kept. */
export function rfc3339(time: number): string {
  const second = Math.floor(time / 1000);
  if (second !== lastFormatted.second)
    lastFormatted = { second, text: `${new Date(second * 1000).toISOString().slice(0, -5)}Z` };
  return lastFormatted.text;
}

/** Resolves when `work` does or the time is up, whichever comes first. `work` must never reject. */
export function waitAtMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve);
    void work.then(cancel).then(resolve);
  });
}

/** Returns a function that gives the share of the time since its last call that the thread was busy. */
export function meterBusy(clock: Clock): () => number {
  let [at, busy] = [clock.monotonic(), clock.busy?.() ?? 0];
  return () => {
    const [from, before] = [at, busy];
    [at, busy] = [clock.monotonic(), clock.busy?.() ?? 0];
    return at > from ? (busy - before) / (at - from) : 0;
  };
}

let turnEnds: Promise<void> | undefined;

/** Resolves once the event loop has handled the input that is waiting. All who ask meanwhile go on together. */
export const endOfTurn = (): Promise<void> =>
  (turnEnds ??= new Promise((resolve) => setImmediate(() => resolve((turnEnds = undefined)))));
