import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { externalMetric } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { MISBEHAVIOURS } from "../backend.js";
import { startLoad } from "../load.js";

const STATUSES = { hanging: 504, dripping: 504, resetting: 503, oversized: 503, blabbing: 500 };
const SICK = Object.keys(MISBEHAVIOURS);

/** One metric has each misbehaviour, and the workloads' own queries have `how`. Then the backend restarts. */
export async function badBackends(world, { how, durationMs }) {
  const { backend, replicas, space } = world;
  const from = Date.now();
  const before = await Promise.all(replicas.map((replica) => replica.usage()));
  const cures = [
    ...SICK.map((name) => backend.misbehave(name, name)),
    backend.misbehave("steady", how),
    backend.misbehave("batch", how),
  ];
  const queries = replicas.flatMap((replica) =>
    SICK.map((name) => ({ name, ask: () => replica.query(space.namespace, name) })),
  );
  const loads = queries.map(({ ask }) => startLoad(ask, { pauseMs: 400 }));
  let statuses;
  backend.mostConnections = 0;
  try {
    await space.apply(SICK.map((name) => externalMetric(name, { ...world.trigger(name), timeout: "2s" })));
    // `waking` shares its client with the queries that misbehave.
    world.changeDemand(0);
    await Promise.all([
      delay(durationMs),
      space.untilReplicas("waking", backend.value("waking")),
      space.untilCondition("ScaledObject", "steady", "Ready", { status: "False" }),
    ]);
    statuses = await until("each fails in its own way", async () => {
      const seen = await Promise.all(queries.map(async ({ name, ask }) => [name, (await ask()).status]));
      expect(seen).toEqual(queries.map(({ name }) => [name, STATUSES[name]]));
      return seen;
    });
  } finally {
    await Promise.all(loads.map((load) => load.stop()));
    backend.stop();
    for (const cure of cures) cure();
    await delay(1_000);
    await backend.start();
  }
  await until(
    "they have all recovered",
    async () => (await Promise.all(queries.map(({ ask }) => ask()))).every(({ status }) => status === 200),
    { interval: 500 },
  );
  await Promise.all(SICK.map((name) => space.remove("ExternalMetric", name)));

  const after = await Promise.all(replicas.map((replica) => replica.usage()));
  const peakGrowthMiB = Math.max(
    ...after.map(({ peakRssMiB }, index) => peakRssMiB - before[index].peakRssMiB),
  );
  expect(statuses).toHaveLength(queries.length);
  expect(await world.failuresSince(from)).toEqual([]);
  expect(peakGrowthMiB).toBeLessThan(100);
  // At most one read per query and replica: five sick metrics, four workloads, and a few from object churn.
  expect(backend.mostConnections).toBeLessThanOrEqual(replicas.length * 15);
  return { peakGrowthMiB, mostConnections: backend.mostConnections };
}
