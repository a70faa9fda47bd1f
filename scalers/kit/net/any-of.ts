// Asks one of several servers that can each give the answer, such as a cluster's seeds.
import { setMaxListeners } from "node:events";
import { MetricError } from "../../contract/index.js";
import { isRefusal } from "./redialer.js";

/** A server that has been silent for this long may still answer, but the next one is asked too. */
const HEAD_START_MS = 400;

/** Starts with the first, and resolves with the first answer. `ask` gets a signal that fires once it is not needed. */
export async function anyOf<Server, T>(
  servers: readonly Server[],
  signal: AbortSignal,
  ask: (server: Server, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const [first, ...others] = servers as [Server, ...Server[]];
  if (others.length === 0) return ask(first, signal);
  signal.throwIfAborted();
  const end = new AbortController();
  setMaxListeners(0, end.signal);
  const abort = (): void => end.abort(signal.reason);
  signal.addEventListener("abort", abort);
  const failures: Error[] = [];
  let timer: NodeJS.Timeout | undefined;
  let isSettled = false;
  let asking = 0;
  try {
    return await new Promise<T>((resolve, reject) => {
      function start(server: Server): void {
        asking++;
        clearTimeout(timer);
        timer = setTimeout(startNext, HEAD_START_MS);
        ask(server, end.signal)
          .finally(() => asking--)
          .then(resolve, (error: Error) => {
            failures.push(error);
            startNext();
          });
      }
      function startNext(): void {
        if (isSettled) return;
        if (others.length > 0 && !signal.aborted) start(others.shift() as Server);
        // A refusal says what to mend, which a server that is down does not.
        else if (asking === 0) reject(failures.find(isRefusal) ?? (failures.at(-1) as Error));
      }
      start(first);
    });
  } finally {
    isSettled = true;
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    if (asking > 0) end.abort(new MetricError("CANCELLED", "another server has answered"));
  }
}
