// Faults in a seeded order, with object churn, on two processes that are never restarted.
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { MISBEHAVIOURS } from "../faults/backend.js";
import { finishJob, startChurn } from "../faults/churn.js";
import { SEED, seededRandom } from "../faults/random.js";
import { badBackends } from "../faults/scenarios/backends.js";
import { slowAndHugeClients } from "../faults/scenarios/clients.js";
import { apiServerRestart, outage } from "../faults/scenarios/outages.js";
import { frozenLeader } from "../faults/scenarios/replicas.js";
import * as watchFaults from "../faults/scenarios/watches.js";
import { useWorld } from "../faults/world.js";
import { record } from "./record.js";

const DURATION_MS = Number(process.env.SOAK_MINUTES ?? 30) * 60_000;
const CALM_MS = 5_000;
const BASE_JOBS = 3;
/** Of both replicas together, since the leader has more of each. From the middle third to the last: the first is warm-up. */
const MOST_GROWTH = { heapMiB: 2, descriptors: 20, timers: 10 };

const world = useWorld();
const random = seededRandom("faults");
const lasting = () => random.between(3, 30) * 1000;

const FAULTS = [
  [outage, () => ({ how: "refuse", durationMs: lasting() })],
  [outage, () => ({ how: "silence", durationMs: lasting() })],
  [badBackends, () => ({ how: random.pick(Object.keys(MISBEHAVIOURS)), durationMs: lasting() })],
  [watchFaults.throttling, () => ({ durationMs: lasting() })],
  [watchFaults.compaction],
  [watchFaults.watchCutMidEvent],
  [watchFaults.listFailsOnPageTwo],
  [watchFaults.laggingJobWatch],
  [apiServerRestart],
  [frozenLeader],
  [slowAndHugeClients],
];

function* schedule() {
  for (;;) yield* random.shuffled(FAULTS);
}

/** Most faults ask for more Jobs, and a growing number of them would look like a leak. */
async function calmDown() {
  world.backend.set("batch", BASE_JOBS);
  await Promise.all((await world.runningJobs()).slice(BASE_JOBS).map((job) => finishJob(world, job)));
  await Promise.all([delay(CALM_MS), world.untilDemandMet()]);
}

function medianOfThird(samples, third, measure) {
  const values = samples
    .slice(Math.floor((samples.length * third) / 3), Math.floor((samples.length * (third + 1)) / 3))
    .map((usages) => usages.reduce((sum, usage) => sum + usage[measure], 0))
    .sort((a, b) => a - b);
  return values[Math.floor(values.length / 2)];
}

test(
  `a random mix of faults (seed ${SEED}) breaks no rule, and heap, sockets and timers stay flat`,
  { timeout: DURATION_MS + 600_000 },
  async () => {
    const from = Date.now();
    const samples = [];
    const failures = [];
    const stopChurn = startChurn(world);
    for (const [fault, choose] of schedule()) {
      if (Date.now() - from > DURATION_MS) break;
      const options = choose?.();
      // One failure should not cost the rest of a long run.
      const outcome = await fault(world, options).catch(({ message, actual }) => ({
        failure: message,
        actual,
      }));
      const violations = world.observer.takeViolations();
      if (outcome?.failure || violations.length > 0)
        failures.push({ fault: fault.name, ...options, ...outcome, violations });
      record(fault.name, { ...options, ...outcome, violations });
      await calmDown();
      samples.push(await Promise.all(world.replicas.map((replica) => replica.usage())));
      record("usage", { replicas: samples.at(-1) });
    }
    const queries = world.replicas.flatMap(({ load }) => load.between(from));
    record("totals", {
      ...(await stopChurn()),
      queries: queries.length,
      failedQueries: queries.filter(({ status }) => status !== 200).length,
    });

    expect.soft(failures).toEqual([]);
    for (const [measure, most] of Object.entries(MOST_GROWTH)) {
      const medians = [0, 1, 2].map((third) => medianOfThird(samples, third, measure));
      record("medians", { measure, medians });
      expect.soft(medians[2] - medians[1], `the growth of ${measure}`).toBeLessThanOrEqual(most);
    }
  },
);
