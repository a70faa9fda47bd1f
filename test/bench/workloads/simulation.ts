// The real cache and prefetcher under a simulated HPA controller, at sizes that the lab cannot run.
// Time is simulated, so the figures do not depend on the machine.
import { simulate, simulateStep } from "../../unit/readings/hpa-simulation.js";
import { figure } from "../figures.js";

/** A controller whose own calls take this long makes 1,000 syncs a second, and so keeps up with 10,000 HPAs. */
const QUICK_SYNC_MS = 5;

function rows(name, { period, readsPerSync, pollReadsPerSync, mostInFlight }, targets = {}) {
  const seconds = { unit: "s", digits: 1 };
  const floor = targets.floor ? `, floor ${targets.floor.toFixed(1)} s` : "";
  const polls = pollReadsPerSync >= 0.05 ? `, ${pollReadsPerSync.toFixed(2)} of them by polls` : "";
  return [
    figure(`${name}: period${floor}`, period, { ...seconds, atMost: targets.period }),
    figure(`${name}: reads per sync${polls}; ${mostInFlight} at once`, readsPerSync, {
      digits: 2,
      atMost: targets.reads,
    }),
  ];
}

const HELD = { period: 16.5, reads: 1.2 };

async function step(name, options, targets = HELD) {
  const { floor, slow, ...run } = await simulateStep(options);
  return { ...run, rows: rows(name, slow, { ...targets, floor: floor.period }) };
}

export default async function measure() {
  const table = [];
  for (const count of [300, 1_000, 3_000, 10_000]) {
    for (const latencyMs of [50, 500, 2_000]) {
      const name = `${count.toLocaleString("en")}, instant to ${latencyMs} ms`;
      table.push(...(await step(name, { count, latencyMs, syncMs: QUICK_SYNC_MS, seconds: 45 })).rows);
    }
  }

  const older = { count: 10_000, maxAgeMs: 10_000, syncMs: QUICK_SYNC_MS, seconds: 45 };
  table.push(...(await step("10,000, instant to 500 ms, maxAge 10 s", older)).rows);

  const cold = simulate({ count: 1_000, pollMs: 30_000 });
  await cold.observe(120);
  table.push(...rows("1,000 at 500 ms, 120 s after a cold start", await cold.observe(30), HELD));

  for (const [capacity, targets] of [
    [40, HELD],
    [12, {}],
  ]) {
    const name = `1,000 at 500 ms, backend serves ${capacity} at once`;
    table.push(...(await step(name, { count: 1_000, capacity }, targets)).rows);
  }

  const overload = await step(
    "2,000 at 500 ms, slow controller",
    { count: 2_000, syncMs: 80 },
    { reads: 1.5 },
  );
  table.push(
    ...overload.rows,
    ...rows("the same, the next 10 min", await overload.observe(600), { reads: 1.5 }),
  );
  overload.controller.syncMs = 15;
  await overload.observe(600);
  table.push(...rows("the same, 10 min after the controller recovers", await overload.observe(45), HELD));

  for (const split of ["connection", "random"]) {
    for (const count of [300, 1_000]) {
      const name = `${count.toLocaleString("en")} at 500 ms, two replicas, split by ${split}`;
      table.push(...(await step(name, { count, replicaCount: 2, split })).rows);
    }
  }
  return table;
}
