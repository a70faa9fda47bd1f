import { lookup } from "node:dns";
import type { LookupFunction } from "node:net";

type Answer = Parameters<LookupFunction>[2];

/**
 * A lookup cannot be cancelled, and holds one of Node's few threads until it ends. With one per name, the
 * retries for a name that hangs cannot take them all.
 */
export function sharedLookup(resolve: LookupFunction = lookup): LookupFunction {
  const waiting = new Map<string, Answer[]>();
  return (host, options, answer) => {
    const key = JSON.stringify([host, options]);
    const others = waiting.get(key);
    if (others) return void others.push(answer);
    const all = [answer];
    waiting.set(key, all);
    try {
      resolve(host, options, (...result) => {
        waiting.delete(key);
        for (const each of all) each(...result);
      });
    } catch (error) {
      waiting.delete(key);
      throw error;
    }
  };
}
