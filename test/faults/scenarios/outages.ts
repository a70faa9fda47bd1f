// The API server as a whole is gone. Each scenario resolves with what it measured.
import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../../lab/wait.js";
import { failuresIn, startLoad } from "../load.js";

const RESUME_WITHIN_MS = 20_000;
const GRACE_MS = 5 * 60_000;
/** The grace counts from the last review, which may be this much older than the outage. */
const VERDICT_MS = 10_000;

async function timeUntilDemandMet(world) {
  const from = Date.now();
  await world.untilDemandMet();
  return Date.now() - from;
}

/** `how` is `refuse` or `silence`. */
export async function outage(world, { how, durationMs }) {
  const { cluster, replicas } = world;
  await world.leader();
  const jobs = await world.runningJobs();
  const from = Date.now();
  for (const { network } of replicas) network[how]();
  const probes = replicas.map((replica) =>
    startLoad(
      async () => ({
        status: (await replica.isLive()) && (await replica.isReady()) ? 200 : 503,
        body: { message: "a probe failed" },
      }),
      { pauseMs: 1_000 },
    ),
  );
  world.changeDemand();
  await delay(durationMs);

  const to = Date.now();
  const stillRunning = await world.runningJobs();
  const probed = await Promise.all(probes.map((probe) => probe.stop()));
  // A write that had already left may take a moment to arrive.
  const writes = cluster.writes().filter(({ time }) => time > from + 2_000);
  await Promise.all(replicas.map(({ network }) => network.recover()));
  const resumedMs = await timeUntilDemandMet(world);

  expect(writes).toEqual([]);
  expect(stillRunning).toHaveLength(jobs.length);
  expect(failuresIn(probed.flat())).toEqual([]);
  const answers = (start, end) => replicas.flatMap(({ load }) => load.between(start, end));
  const withinGrace = answers(from, Math.min(to, from + GRACE_MS - VERDICT_MS - 2_000));
  expect(failuresIn(withinGrace)).toEqual([]);
  expect(answers(from + GRACE_MS, to - 1_000).filter(({ status }) => status !== 503)).toEqual([]);
  expect(resumedMs).toBeLessThan(RESUME_WITHIN_MS);
  await Promise.all(replicas.map((replica) => replica.untilServing()));
  const served = answers(from, to).filter(({ status }) => status === 200);
  return {
    resumedMs,
    servedWithinGrace: withinGrace.length,
    servedForMs: Math.max(...served.map(({ sentAt }) => sentAt)) - from,
    slowestAnswerMs: Math.max(...answers(from, to).map(({ tookMs }) => tookMs)),
  };
}

export async function absentAtStart(world, { how, durationMs }) {
  const late = await world.startReplica({ name: "late", unreachable: how });
  await late.process.ready(late.isLive);
  await delay(durationMs);
  const readiness = await late.health("/readyz").then(async (answer) => [answer.status, await answer.text()]);
  const logLines = late.logs().trim().split("\n").length;
  await late.network.recover();
  const from = Date.now();
  await late.process.ready(late.isReady);
  const readyMs = Date.now() - from;
  const log = late.logs();
  await late.retire();

  expect(readiness).toEqual([503, expect.stringContaining("waiting for")]);
  expect(log).toContain("the API server is unreachable");
  expect(logLines).toBeLessThanOrEqual(5 * Math.ceil(durationMs / 30_000));
  expect(readyMs).toBeLessThan(RESUME_WITHIN_MS);
  return { logLines, readyMs };
}

/** Its watch history goes with it, so the 410s that follow are real. */
export async function apiServerRestart(world) {
  const { cluster, replicas } = world;
  await cluster.stopApiServer();
  world.changeDemand();
  await cluster.startApiServer();
  const resumedMs = await timeUntilDemandMet(world);
  await Promise.all(replicas.map((replica) => replica.untilServing()));
  await until("every watch is open again", async () => {
    const series = (await Promise.all(replicas.map((replica) => replica.metrics()))).flat();
    return series.every(({ name, value }) => name !== "plimsoll_watch_up" || value === 1);
  });
  await cluster.untilAvailable();
  expect(resumedMs).toBeLessThan(RESUME_WITHIN_MS);
  return { resumedMs };
}
