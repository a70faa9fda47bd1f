import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { CpuTurns } from "../../../src/base/cpu-turns.js";
import { FairQueue } from "../../../src/base/fair-queue.js";
import { fakeClock } from "../readings/simulation.js";

/** Work is named for its namespace and a number, and runs until `end` is called with its name. */
function queueOf(options) {
  const queue = new FairQueue(options);
  const running = new Map();
  return {
    queue,
    add: (name, turn) => queue.run(name[0], () => new Promise((end) => running.set(name, end)), turn),
    async end(name) {
      running.get(name)();
      running.delete(name);
      await settle();
    },
    running: () => [...running.keys()],
  };
}

test("a namespace starts at once although others' work hangs in every slot", () => {
  const { add, running } = queueOf({ slots: 4 });
  ["a1", "a2", "a3", "b1", "b2", "b3", "c1", "c2"].forEach((name) => add(name));
  expect(running()).toEqual(["a1", "a2", "b1", "b2", "c1"]);
});

test("a free slot goes to the namespace that runs the least, and equals take turns", async () => {
  const { add, end, running } = queueOf({ slots: 1, guaranteed: 0 });
  ["a1", "a2", "a3", "b1", "b2", "c1"].forEach((name) => add(name));
  const order = [];
  while (running().length > 0) await end(order[order.push(running()[0]) - 1]);
  expect(order).toEqual(["a1", "a2", "b1", "c1", "a3", "b2"]);

  const two = queueOf({ slots: 2, perNamespace: 2, guaranteed: 0 });
  ["a1", "a2", "a3", "b1"].forEach((name) => two.add(name));
  await two.end("a1");
  expect(two.running()).toEqual(["a2", "b1"]);
});

test("a waiter is counted, and can leave", async () => {
  const { queue, add, end, running } = queueOf({ slots: 2 });
  const leave = new AbortController();
  ["a1", "b1"].forEach((name) => add(name));
  const waiter = add("a2", { signal: leave.signal });
  expect(queue.load("a")).toEqual({ running: 1, waiting: 1 });
  leave.abort(new Error("left"));
  await expect(waiter).rejects.toThrow("left");
  await end("a1");
  expect([running(), queue.waiting]).toEqual([["b1"], 0]);
});

test("work that throws gives its slot back", async () => {
  const queue = new FairQueue({ slots: 1 });
  await expect(queue.run("a", () => JSON.parse("{"))).rejects.toThrow();
  expect(queue.running).toBe(0);
});

test("after a turn on the CPU comes a rest of one and a half times its length", async () => {
  const clock = fakeClock();
  let busyMs = 0;
  const turns = new CpuTurns({ ...clock, monotonic: () => clock.monotonic() + busyMs });
  const begun = [];
  for (const namespace of ["a", "b"]) {
    void turns.take(namespace).then(() => {
      begun.push(namespace);
      busyMs += 100;
    });
  }
  await settle();
  await clock.advance(149);
  expect(begun).toEqual(["a"]);
  await clock.advance(1);
  expect(begun).toEqual(["a", "b"]);
});

/** Starts work of several turns of 100 ms for each namespace, and gives the order in which the turns began. */
async function orderOfTurns(turnsByNamespace) {
  const clock = fakeClock();
  let busyMs = 0;
  const turns = new CpuTurns({ ...clock, monotonic: () => clock.monotonic() + busyMs });
  let order = "";
  const work = Object.entries(turnsByNamespace).map(async ([namespace, count]) => {
    const { signal } = new AbortController();
    for (let turn = 0; turn < count; turn++) {
      await turns.take(namespace, signal);
      order += namespace;
      busyMs += 100;
    }
  });
  let isDone = false;
  void Promise.all(work).then(() => (isDone = true));
  while (!isDone) await clock.advance(50);
  return order;
}

test("work of several turns ends before the next begins, unless it goes on for too long", async () => {
  expect(await orderOfTurns({ a: 3, b: 2 })).toBe("aaabb");
  expect(await orderOfTurns({ a: 1, b: 10, c: 1 })).toBe("abbbbbbbcbbb");
});

test("work that is cancelled between two of its turns fails, and the next begins", async () => {
  const turns = new CpuTurns(fakeClock());
  const read = new AbortController();
  await turns.take("a", read.signal);
  const [second, other] = [turns.take("a", read.signal), turns.take("b")];
  read.abort(new Error("too late"));
  await expect(second).rejects.toThrow("too late");
  await other;
});
