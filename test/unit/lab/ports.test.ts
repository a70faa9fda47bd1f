import { expect, test, vi } from "vitest";

// Two blind draws of this many share about twelve ports.
const EACH = 500;

/** Each test file has its own copy of the module, and knows nothing of the others. */
async function portsOfOneTestFile() {
  vi.resetModules();
  const { freePort } = await import("../../lab/ports.js");
  const ports = [];
  while (ports.length < EACH) ports.push(await freePort());
  return ports;
}

test("test files that run together never get the same port, even while nothing listens on it", async () => {
  const ports = [...(await portsOfOneTestFile()), ...(await portsOfOneTestFile())];
  expect(new Set(ports).size).toBe(2 * EACH);
});
