import { expect, test } from "vitest";
import { readTriggers } from "../../../src/controllers/scaled-object/poll.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

test("an answer that waited out a freeze of the process is a timeout, and not a new value", async () => {
  const running = fakeClock();
  let frozenMs = 0;
  const clock = { ...running, monotonic: () => running.monotonic() + frozenMs };
  const answer = startReplica(clock).query(fakeBackend(clock).binding("q"));
  await clock.advance(100);
  frozenMs = 60_000;
  expect((await clock.finish(answer)).error?.code).toBe("DEADLINE_EXCEEDED");
});

test.for([
  [30_000, 1],
  [300_000, 2],
])(
  "a ScaledObject that polls every 30 s, %i ms after its last poll, uses reading %i",
  async ([gapMs, value]) => {
    const clock = fakeClock();
    const { cache, query } = startReplica(clock);
    const binding = fakeBackend(clock).binding("q");
    const run = {
      subject: { object: {} },
      definition: { spec: { pollingInterval: 30 }, triggers: [{ binding }] },
      target: { replicas: 0 },
      memory: { polledAt: clock.monotonic() },
    };
    await clock.finish(query(binding));
    await clock.advance(gapMs);
    const [{ reading }] = await clock.finish(readTriggers({ readings: { cache }, clock }, run));
    expect(reading.series[0].value).toBe(value);
  },
);
