// For the property tests of parsers. The bounds are loose: they catch work that grows without limit.
import { expect } from "vitest";
import { MetricError } from "../../scalers/contract/index.js";

const MOST_CPU_SECONDS = 2;
const MOST_HEAP_MIB = 200;

/** What `work` returns, or the code of its error, which must be one of `codes`. */
export function endsWithinBounds(work, codes) {
  const [cpuBefore, heapBefore] = [process.cpuUsage(), process.memoryUsage().heapUsed];
  let outcome;
  try {
    outcome = work();
  } catch (error) {
    if (!(error instanceof MetricError && codes.includes(error.code))) throw error;
    outcome = error.code;
  }
  expect(process.cpuUsage(cpuBefore).user / 1e6).toBeLessThan(MOST_CPU_SECONDS);
  expect((process.memoryUsage().heapUsed - heapBefore) / 2 ** 20).toBeLessThan(MOST_HEAP_MIB);
  return outcome;
}
