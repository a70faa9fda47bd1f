// Makes the unit tests' properties run many more cases, from the soak's seed.
import { vi } from "vitest";

vi.mock("fast-check", async (importOriginal) => {
  const { default: fc } = await importOriginal();
  const { SEED: seed } = await import("../faults/random.js");
  const assert = (property, { numRuns = 100, ...options } = {}) =>
    fc.assert(property, { ...options, seed, numRuns: numRuns * 20 });
  return { default: { ...fc, assert } };
});
