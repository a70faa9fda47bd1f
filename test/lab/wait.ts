import { setTimeout as delay } from "node:timers/promises";

/** Retries until `check` neither throws nor returns false, undefined or null, and returns its result. */
export async function until(what, check, { timeout = 60_000, interval = 100 } = {}) {
  const deadline = performance.now() + timeout;
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result !== false && result !== undefined && result !== null) return result;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) {
      throw new Error(`timed out waiting until ${what}${cause ? `: ${cause.message}` : ""}`, { cause });
    }
    await delay(interval);
  }
}
