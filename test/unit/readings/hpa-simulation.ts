// Kubernetes' HPA controller and the ScaledObjects' polls, in simulated time, against the real cache.
import { steerToLeader } from "../../../src/api/steering.js";
import { seededRandom } from "../../lab/seeded-random.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

const WORKERS = 5;
const NAMESPACES = 30;
/** How long the informer takes to hand over one HPA in a resync. */
const RESYNC_STEP_MS = 0.005;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/**
 * Five workers take HPAs from one queue, which holds each at most once. Two things set an HPA's timer for one
 * period later, unless it is already set: the end of its sync, and the informer's resync of every HPA, once a
 * period. So the HPAs that wait in the queue during a resync come back early, together, and in a new order.
 * `syncMs` is what a sync takes apart from its query, for the controller's calls to the API server.
 */
function runHpaController(clock, controller, { count, periodMs, spreadMs, resyncs, ask }) {
  const random = seededRandom();
  const hpas = Array.from({ length: count }, (_, index) => ({ index, hash: random() }));
  const queue = [];
  let idleWorkers = WORKERS;

  function enqueueAfter(hpa, ms) {
    if (hpa.dueAt !== undefined) return;
    hpa.dueAt = clock.now() + ms;
    clock.after(ms, () => {
      hpa.dueAt = undefined;
      if (!hpa.queued && !hpa.syncing) queue.push(hpa);
      hpa.queued = true;
      dispatch();
    });
  }
  async function sync(hpa) {
    Object.assign(hpa, { queued: false, syncing: true });
    const answer = await ask(hpa.index);
    controller.syncs.push({ ...answer, gapMs: answer.askedAt - hpa.askedAt });
    hpa.askedAt = answer.askedAt;
    await clock.sleep(controller.syncMs * (0.4 + random() * 1.2));
    hpa.syncing = false;
    if (hpa.queued) queue.push(hpa);
    enqueueAfter(hpa, periodMs);
    idleWorkers++;
    dispatch();
  }
  function dispatch() {
    for (; idleWorkers > 0 && queue.length > 0 && !controller.stopped; idleWorkers--)
      void sync(queue.shift());
  }
  // Go walks a map in the order of its hashes, from a random start.
  const byHash = hpas.toSorted((a, b) => a.hash - b.hash);
  function resync() {
    if (controller.stopped) return;
    const start = Math.floor(random() * count);
    for (let step = 0; step < count; step++) {
      const [hpa, inMs] = [byHash[(start + step) % count], step * RESYNC_STEP_MS];
      // The last resync's timers fire during this one, so it is a race.
      if (hpa.dueAt <= clock.now() + inMs) clock.after(inMs, () => enqueueAfter(hpa, periodMs));
      else enqueueAfter(hpa, inMs + periodMs);
    }
    clock.after(periodMs + (count * RESYNC_STEP_MS) / 5, resync);
  }
  for (const hpa of hpas) enqueueAfter(hpa, (hpa.index / count) * spreadMs);
  if (resyncs) clock.after(periodMs / 2, resync);
}

/** Ways to share queries between replicas. Each calls `ask(replica)`. */
const SPLITS = {
  /** As with --enable-aggregator-routing. */
  random(replicas) {
    const random = seededRandom(7);
    return (ask) => ask(replicas[Math.floor(random() * replicas.length)]);
  },
  /** The aggregator takes the connection that fell idle last, and a Service hands new ones out in turn. */
  connection(replicas, clock) {
    const idle = [];
    const followerCloses = steerToLeader(clock, () => true);
    let opened = 0;
    return async (ask) => {
      const replica = idle.pop() ?? replicas[opened++ % replicas.length];
      const answer = await ask(replica);
      await clock.sleep(1);
      if (replica === replicas[0] || !followerCloses()) idle.push(replica);
      return answer;
    };
  },
};

/**
 * HPAs with a query each, in thirty namespaces, over one backend. They first fall due within `spreadMs`.
 * With `pollMs`, the first replica, which leads, also polls each query, as it does for an active ScaledObject.
 */
export function simulate({
  count = 300,
  periodMs = 15_000,
  // As in the lab, where the controller may make 200 requests a second.
  syncMs = 25,
  spreadMs = 0,
  resyncs = true,
  pollMs,
  replicaCount = 1,
  split = "random",
  maxAgeMs = 5_000,
  ...backendOptions
} = {}) {
  const clock = fakeClock();
  const backend = fakeBackend(clock, backendOptions);
  const replicas = Array.from({ length: replicaCount }, () => startReplica(clock));
  const bindings = Array.from({ length: count }, (_, index) =>
    backend.binding(`q${index}`, { namespace: `team-${index % NAMESPACES}` }),
  );
  const route = SPLITS[replicaCount > 1 ? split : "random"](replicas, clock);
  const ask = (index) => route((replica) => replica.query(bindings[index], { maxAgeMs }));
  const controller = { syncs: [], stopped: false, syncMs };
  runHpaController(clock, controller, { count, periodMs, spreadMs, resyncs, ask });

  let readsByPolls = 0;
  async function poll(binding, arrivedAfter) {
    const reads = backend.reads.length;
    const polled = replicas[0].cache.poll(binding, { arrivedAfter, followsHpa: true });
    readsByPolls += backend.reads.length - reads;
    await polled.catch(() => undefined);
    const polledAt = clock.now();
    clock.after(pollMs, () => void poll(binding, polledAt));
  }
  if (pollMs) {
    const random = seededRandom(11);
    for (const binding of bindings) clock.after(random() * pollMs, () => void poll(binding, 0));
  }

  /** Lets that much time pass, and describes it. */
  async function observe(seconds) {
    const [firstSync, firstRead, polledBefore] = [
      controller.syncs.length,
      backend.reads.length,
      readsByPolls,
    ];
    await clock.advance(seconds * 1000);
    const syncs = controller.syncs.slice(firstSync);
    const reads = backend.reads.slice(firstRead);
    return {
      period: mean(syncs.flatMap(({ gapMs }) => gapMs || [])) / 1000,
      readsPerSync: reads.length / syncs.length,
      /** The part of that which polls started, because no sync had left them a reading. */
      pollReadsPerSync: (readsByPolls - polledBefore) / syncs.length,
      waited: mean(syncs.map(({ waitedMs }) => Number(waitedMs > 0))),
      failed: mean(syncs.map(({ error }) => Number(error !== undefined))),
      mostInFlight: reads.reduce((most, { inFlight }) => Math.max(most, inFlight), 0),
    };
  }
  const failures = () => controller.syncs.filter(({ error }) => error);
  const oldestMs = () => controller.syncs.reduce((oldest, { ageMs = 0 }) => Math.max(oldest, ageMs), 0);
  return { clock, backend, replicas, controller, observe, failures, oldestMs };
}

/** HPAs in their rhythm over an instant backend, which then turns slow. `slow` begins 45 s after that. */
export async function simulateStep({ count, latencyMs = 500, seconds = 90, ...options }) {
  const run = simulate({ count, spreadMs: 15_000, pollMs: 30_000, ...options, latencyMs: 1 });
  // Until each has synced twice.
  while (run.controller.syncs.length < 2 * count) await run.observe(1);
  const floor = await run.observe(15);
  run.backend.latencyMs = latencyMs;
  await run.observe(45);
  return { ...run, floor, slow: await run.observe(seconds) };
}
