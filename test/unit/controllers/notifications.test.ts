import { expect, test } from "vitest";
import { MERGE_MS, Notifications, RETRY_MS } from "../../../src/controllers/notifications.js";
import { fakeClock } from "../readings/simulation.js";

const trigger = { binding: { clientKey: "db", channel: "jobs" } };

function following() {
  const [clock, notifications, streams, polls] = [fakeClock(), new Notifications(), new Set(), []];
  const listen = (_binding, onChange) => (streams.add(onChange), () => streams.delete(onChange));
  const follow = (...triggers) =>
    notifications.follow({ clock, readings: { backends: { streams: { listen } } } }, triggers, () =>
      polls.push(clock.monotonic()),
    );
  follow(trigger, trigger, { binding: {} }, {});
  return {
    clock,
    notifications,
    streams,
    polls,
    follow,
    notify: () => streams.forEach((onChange) => onChange()),
  };
}

test("a storm starts a poll at once, then one in each pause, and one after its end", async () => {
  const { clock, polls, notify } = following();
  const start = clock.monotonic();
  for (let ms = 0; ms < 1.5 * MERGE_MS; ms += 10) {
    notify();
    await clock.advance(10);
  }
  await clock.advance(60_000);
  expect(polls.map((at) => at - start)).toEqual([0, MERGE_MS, 2 * MERGE_MS]);
});

test("a poll is owed until a read that began after the notification has succeeded", () => {
  const { clock, notifications, notify } = following();
  const nextAfter = (reading) => notifications.settle([{ trigger, reading }], 300_000);
  expect(nextAfter(undefined)).toBe(300_000);
  notify();
  const now = clock.monotonic();
  expect([undefined, { begunAt: now - 1 }, { begunAt: now }, undefined].map(nextAfter)).toEqual([
    RETRY_MS,
    RETRY_MS,
    300_000,
    300_000,
  ]);
});

test("one stream serves a channel, and closes when no trigger names it", () => {
  const { streams, follow } = following();
  follow(trigger);
  expect(streams.size).toBe(1);
  follow({ binding: {} });
  expect(streams.size).toBe(0);
});
