import { test } from "vitest";
import { absentAtStart, outage } from "../faults/scenarios/outages.js";
import { record } from "./record.js";

export function testOutages(world, how) {
  test.for([30, 600])(
    `an API server outage (${how}) of %i s is ridden out, also by a replica that starts in it`,
    async (seconds) => {
      const fault = { how, durationMs: seconds * 1000 };
      const [running, starting] = await Promise.all([outage(world, fault), absentAtStart(world, fault)]);
      record("outage", { ...fault, ...running, ...starting });
    },
  );
}
