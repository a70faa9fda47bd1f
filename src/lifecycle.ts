// The life of a `serve` process, from its start to the signal that ends it.
import { executionAsyncResource } from "node:async_hooks";
import { once } from "node:events";
import { messageOf } from "../scalers/contract/index.js";
import type { Adapter } from "./adapter/index.js";
import { keepHeapSmall } from "./base/heap.js";
import type { Policy } from "./catalog/definition.js";
import type { ReadingSettings } from "./readings/readings.js";
import type { Telemetry } from "./telemetry/telemetry.js";

/** What both apps need, once its files and modules have been loaded. */
export interface Settings {
  policy: Policy;
  readings?: ReadingSettings;
  adapter?: Adapter;
}

export interface App {
  stop(): Promise<void>;
}

/** Past the delay, the requests in flight and the closing of clients. */
const LONGEST_SHUTDOWN_MS = 20_000;

const kept: object[] = [];

/**
 * Node makes an object for each `process.nextTick`, and an HTTP request takes several. If a full garbage collection
 * finds none of them alive, V8 forgets their shape, and from then on makes them five times more slowly. So one is
 * kept for good.
 */
function keepTicksFast(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}

export async function runUntilSignalled(
  start: () => Promise<App>,
  shutdownDelayMs: number,
  { log }: Telemetry,
): Promise<void> {
  // One library's or plug-in's stray promise must not take every other metric down with it.
  process.on("unhandledRejection", (reason) =>
    log.error({ cause: messageOf(reason) }, "a promise failed unobserved"),
  );
  const signalled = Promise.race(["SIGTERM", "SIGINT"].map((signal) => once(process, signal)));

  keepTicksFast();
  keepHeapSmall();
  const app = await start();
  await signalled;
  log.info({}, "shutting down");
  await Promise.race([app.stop(), once(AbortSignal.timeout(shutdownDelayMs + LONGEST_SHUTDOWN_MS), "abort")]);
}
