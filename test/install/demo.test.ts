import { expect, test } from "vitest";
import { projectRoot } from "../lab/bundle.js";
import { startProcess } from "../lab/processes.js";

test("npm run demo:cluster shows the replica count following a backlog up and back to zero, and a target wait beside a threshold", async () => {
  const demo = startProcess("npm", ["run", "demo:cluster"], { cwd: projectRoot });
  expect(await demo.exited, demo.output).toEqual({ code: 0, signal: null });
  expect(demo.output).toMatch(/ 371 +4 +####\n.* 780 +8 +########\n.* 0 +0 +\n/s);
  expect(demo.output).toContain("keda-hpa-worker");
  const [, byThreshold, byWait] = /late +(\d+)% +(\d+)%/.exec(demo.output).map(Number);
  expect(byWait, demo.output).toBeLessThan(byThreshold / 2);
  expect(demo.output).toContain("The expected wait is");
});
