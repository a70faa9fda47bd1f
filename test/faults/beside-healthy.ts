// Runs one namespace's abuse beside the world's own namespace, which must not notice it.
import { expect } from "vitest";
import { openNamespace } from "../lab/namespace.js";
import { deployment, scaledObject } from "../lab/objects.js";
import { failuresIn, startLoad } from "./load.js";

export const MOST_MIB = 400;
const WAKE_MS = 2_000;
/** With the API server's own time, which a fault could also lengthen by overloading it. */
const SLOWEST_WAKE_MS = 10_000;
/** Polls are a second apart. Without this bound, a fault could hold up the poll and leave a quick wake after it. */
const POLL_MS = 5_000;

/** How long at least one of the calls was under way between `from` and `to`. They are in the order of their starts. */
function timeUnderWay(calls, from, to) {
  let total = 0;
  for (const { sentAt, endedAt = to } of calls) {
    const end = Math.min(endedAt, to);
    total += Math.max(end - Math.max(sentAt, from), 0);
    from = Math.max(from, end);
  }
  return total;
}

/**
 * From the poll that finds work until the write that wakes the Deployment leaves. The wake first reads the object
 * and its count, and `apiServerMs` is how long the API server took over that: on a loaded machine, a second each.
 */
async function timeWake({ backend, replicas, space }, name) {
  let wokenAt;
  const calls = [];
  const stops = replicas.map(({ proxy }) =>
    proxy.inject(({ verb, url, name: subject, onEnd }) => {
      if (subject !== name || !url.pathname.includes(`/namespaces/${space.namespace}/`)) return;
      if (verb === "PUT" && url.pathname.endsWith("/scale")) wokenAt ??= Date.now();
      const call = { sentAt: Date.now() };
      calls.push(call);
      onEnd(() => (call.endedAt = Date.now()));
    }),
  );
  const setAt = Date.now();
  backend.set(name, 1);
  const [polledAt] = await Promise.all([backend.nextRead(name), space.untilReplicas(name, 1)]);
  for (const stop of stops) stop();
  return {
    pollMs: polledAt - setAt,
    wakeMs: wokenAt - polledAt,
    apiServerMs: timeUnderWay(calls, polledAt, wokenAt),
  };
}

/**
 * Runs `abuse({ tenant, leader, wake })`, and checks that the healthy namespace and the probes were answered
 * throughout, and that memory stayed low. `abuse` must call `wake()` while its fault holds. That is timed once,
 * since a second try might come after the fault. A `lateTrigger` is applied only then, so it has no connection yet.
 */
export async function besideHealthy(world, name, abuse, lateTrigger) {
  const { cluster, replicas, space } = world;
  async function putToSleep(trigger) {
    await space.apply(deployment(name, 0), scaledObject(name, [trigger]));
    await space.untilCondition("ScaledObject", name, "Active", { status: "False" });
  }
  const [tenant, leader] = await Promise.all([
    openNamespace(cluster, name),
    world.leader(),
    lateTrigger ?? putToSleep(world.trigger(name)),
  ]);
  const figures = {};
  async function wake() {
    if (lateTrigger) await putToSleep(lateTrigger);
    Object.assign(figures, await timeWake(world, name));
  }

  const from = Date.now();
  const probes = replicas.map((replica) =>
    startLoad(async () => ({
      status: (await replica.isLive()) ? 200 : 0,
      body: { message: "/livez took 2 s" },
    })),
  );
  let answers;
  try {
    Object.assign(figures, await abuse({ tenant, leader, wake }));
  } finally {
    answers = (await Promise.all(probes.map((probe) => probe.stop()))).flat();
    for (const kind of ["ScaledObject", "ExternalMetric"])
      await Promise.all((await tenant.list(kind)).map(({ metadata }) => tenant.remove(kind, metadata.name)));
  }
  const usages = await Promise.all(replicas.map((replica) => replica.usage()));
  figures.peakRssMiB = Math.round(Math.max(...usages.map(({ peakRssMiB }) => peakRssMiB)));
  figures.slowestProbeMs = Math.max(...answers.map(({ tookMs }) => tookMs));
  figures.tookMs = Date.now() - from;
  expect(await world.failuresSince(from)).toEqual([]);
  expect(failuresIn(answers)).toEqual([]);
  expect(figures.pollMs).toBeLessThan(POLL_MS);
  expect(figures.wakeMs - figures.apiServerMs).toBeLessThan(WAKE_MS);
  expect(figures.wakeMs).toBeLessThan(SLOWEST_WAKE_MS);
  expect(figures.peakRssMiB).toBeLessThan(MOST_MIB);
  return figures;
}
