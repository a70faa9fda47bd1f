import { expect, test } from "vitest";
import { systemClock } from "../../../src/base/clock.js";
import { WorkQueue } from "../../../src/controllers/runtime/work-queue.js";
import { fakeClock } from "../readings/simulation.js";

/** Real timers and turns. Its time stands still, so keys added in a loop are due together however long that takes. */
const atOneInstant = { now: () => 0, monotonic: () => 0, after: systemClock.after };

function queueOf(work) {
  const clock = fakeClock();
  const starts = [];
  const errors = [];
  const run = (key) => (starts.push(clock.now()), work(clock, key));
  const queue = new WorkQueue(clock, run, (key, { message }) => errors.push(`${key}: ${message}`));
  return {
    clock,
    queue,
    starts,
    errors,
    gaps: () => starts.slice(1).map((start, index) => start - starts[index]),
  };
}

test("of several requests for a key, the earliest wins", async () => {
  const { clock, queue, starts } = queueOf(async () => undefined);
  for (const delayMs of [500, 100, 900]) queue.add("a", delayMs);
  await clock.advance(10_000);
  expect(starts).toEqual([100]);
});

test("requests during a run make one more run, after it", async () => {
  const { clock, queue, starts } = queueOf((clock) => clock.sleep(1_000));
  for (let request = 0; request < 3; request++) {
    queue.add("a");
    await clock.advance(200);
  }
  await clock.advance(10_000);
  expect(starts).toEqual([0, 1_100]);
});

test("a hung key holds up no other", async () => {
  const { clock, queue, starts } = queueOf(() => new Promise(() => {}));
  for (let key = 0; key < 100; key++) queue.add(`${key}`);
  await clock.advance(0);
  await expect.poll(() => starts).toHaveLength(100);
});

test("a burst starts over several turns of the event loop, and another namespace does not wait for its end", async () => {
  const started = [];
  let inFirstTurn;
  const queue = new WorkQueue(atOneInstant, async (key) => {
    if (started.push(key) === 1) setImmediate(() => (inFirstTurn = started.length));
  });
  for (let name = 0; name < 1_000; name++) queue.add(`large/${name}`);
  queue.add("small/only");
  await expect.poll(() => started).toHaveLength(1_001);
  expect(inFirstTurn).toBeLessThanOrEqual(64);
  expect(started.indexOf("small/only")).toBeLessThan(64);
});

test("slow runs start a few in each turn of the event loop, and all start in the end", async () => {
  let [started, inFirstTurn] = [0];
  const queue = new WorkQueue({ ...atOneInstant, busy: () => started * 10 }, async () => {
    if (++started === 1) setImmediate(() => (inFirstTurn = started));
  });
  for (let name = 0; name < 30; name++) queue.add(`large/${name}`);
  await expect.poll(() => started).toBe(30);
  // Three among the timers, and three among the immediates.
  expect(inFirstTurn).toBeLessThanOrEqual(6);
});

test("polls are jittered, and count from the start of a run", async () => {
  const { clock, queue, gaps } = queueOf((clock) => clock.sleep(3_000).then(() => 10_000));
  queue.add("a");
  await clock.advance(200_000);
  expect(gaps().filter((gap) => Math.abs(gap - 10_000) > 500)).toEqual([]);
  expect(new Set(gaps()).size).toBeGreaterThan(2);
});

test("failures are reported and retried ever more slowly, and a success forgets them", async () => {
  let runs = 0;
  const { clock, queue, gaps, errors } = queueOf(() => {
    if (++runs === 9) return Promise.resolve(0);
    throw new Error("refused");
  });
  queue.add("a");
  await clock.advance(60_000);
  for (const [index, longestMs] of [200, 400, 800, 1_600, 3_200, 6_400, 8_000, 8_000, 100, 200].entries()) {
    expect(gaps()[index]).toBeGreaterThanOrEqual(longestMs * 0.75);
    expect(gaps()[index]).toBeLessThan(longestMs + 1);
  }
  expect(errors[0]).toBe("a: refused");
});

test("stopping waits for the runs in progress, and starts no more", async () => {
  const { clock, queue, starts } = queueOf((clock) => clock.sleep(1_000).then(() => 100));
  queue.add("running");
  queue.add("waiting", 600);
  await clock.advance(500);
  await clock.finish(queue.stop());
  expect(clock.now()).toBe(1_000);
  queue.add("late");
  await clock.advance(10_000);
  expect(starts).toEqual([0]);
});

test("keys that are due together share a timer, and one that leaves takes no other along", async () => {
  const clock = fakeClock();
  const [timers, ran] = [[], []];
  const counting = { ...clock, after: (ms, callback) => (timers.push(ms), clock.after(ms, callback)) };
  const queue = new WorkQueue(counting, async (key) => void ran.push([key, clock.now()]));
  for (const key of ["a", "b", "c"]) queue.add(key, 400);
  queue.add("b", 100);
  await clock.advance(1_000);
  expect(timers).toEqual([400, 100]);
  expect(Object.fromEntries(ran)).toEqual({ a: 400, b: 100, c: 400 });
});
