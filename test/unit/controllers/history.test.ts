// The recorder on a paused clock. The API server and the election are stand-ins.
import { expect, test } from "vitest";
import { HistoryRecorder } from "../../../src/controllers/history/recorder.js";
import { ApiError } from "../../../src/kube/errors.js";
import { SCALED_OBJECT } from "../../../src/resources/kinds.js";
import { manualTelemetry } from "../api/fixtures.js";
import { fakeClock } from "../readings/simulation.js";
import { simulateControllers } from "./simulated-controllers.js";

const step = (to) => ({
  ...{ time: new Date(to * 1000).toISOString(), from: to - 1, to },
  ...{ by: "HPA", reason: "Metric", message: "followed orders", values: [] },
});

function start() {
  const clock = fakeClock();
  const telemetry = { ...manualTelemetry(), clock };
  const world = { clock, writes: 0, reads: 0, leader: "a", owns: true, after() {} };
  const gateway = {
    read: async () => (world.reads++, world.stored),
    async write(_, { body }) {
      world.writes++;
      if (world.refusal) throw world.refusal;
      world.stored = body;
      world.after();
    },
  };
  const replica = (name) => {
    const manager = {
      gateway,
      owns: () => world.owns,
      gateFor: () => (world.leader === name ? {} : undefined),
    };
    const recorder = new HistoryRecorder(manager, telemetry);
    world.flush ??= () => recorder.flush();
    return (to, uid = "u1") => {
      recorder.record(SCALED_OBJECT, { metadata: { namespace: "shop", name: "app", uid } }, step(to));
      return clock.advance(1);
    };
  };
  return Object.assign(world, {
    a: replica("a"),
    b: replica("b"),
    counts: () => world.stored?.spec.changes.map(({ to }) => to),
    lines: (start) => telemetry.lines.filter((line) => line.startsWith(start)),
  });
}

test("each change is one write and one log line, the last 20 stay, and rest costs nothing", async () => {
  const world = start();
  for (let to = 1; to <= 25; to++) await world.a(to);
  await world.clock.advance(3_600_000);
  expect(world.counts()).toEqual(Array.from({ length: 20 }, (_, index) => index + 6));
  expect([world.writes, world.reads, world.lines("scaled").length]).toEqual([25, 25, 25]);
});

test("a change that waits for a retry is written at a graceful stop", async () => {
  const world = start();
  world.refusal = new ApiError(503, "", "busy");
  await world.a(1);
  world.refusal = undefined;
  await world.flush();
  expect(world.counts()).toEqual([1]);
});

test("a new leader adds what happened while nobody led, and nothing twice", async () => {
  const world = start();
  for (let to = 1; to <= 25; to++) await Promise.all([world.a(to), world.b(to)]);
  world.leader = undefined;
  await world.b(26);
  await world.clock.advance(15_000);
  world.leader = "b";
  await world.clock.advance(5_000);
  expect(world.counts().slice(-3)).toEqual([24, 25, 26]);
  expect([world.writes, world.lines("scaled").length]).toEqual([26, 26]);
});

test("a new leader that has nothing to add writes nothing", async () => {
  const world = start();
  await Promise.all([world.a(1), world.b(1)]);
  world.leader = "b";
  await world.clock.advance(5_000);
  expect(world.writes).toBe(1);
});

test("a replica that does not lead lets go of what it saw", async () => {
  const world = start();
  await world.b(1);
  await world.clock.advance(125_000);
  world.leader = "b";
  await world.clock.advance(5_000);
  expect(world.reads).toBe(0);
});

test("a write whose answer was lost is not made again", async () => {
  const world = start();
  world.after = () => {
    throw new ApiError(0, "Timeout", "no answer");
  };
  await world.a(1);
  await world.clock.advance(60_000);
  expect([world.counts(), world.writes]).toEqual([[1], 1]);
});

test.for([
  ["an outage is tried again", 503, [1]],
  ["a missing CRD is not", 404, undefined],
])("a write that meets %s, and the change is logged once", async ([, status, expected]) => {
  const world = start();
  world.refusal = new ApiError(status, "", "no");
  await world.a(1);
  world.refusal = undefined;
  await world.clock.advance(60_000);
  expect(world.counts()).toEqual(expected);
  expect(world.lines("scaled")).toHaveLength(1);
  expect(world.lines("cannot write a ScalingHistory")).toHaveLength(expected ? 0 : 1);
});

test("an object that is made again starts afresh", async () => {
  const world = start();
  await world.a(1);
  await world.a(5, "u2");
  expect(world.counts()).toEqual([5]);
  expect(world.stored.metadata.ownerReferences).toMatchObject([{ uid: "u2" }]);
});

test("what KEDA runs, or a dry run would do, is not recorded", async () => {
  const world = start();
  world.owns = false;
  await world.a(1);
  expect([world.reads, world.lines("scaled")]).toEqual([0, []]);
});

test("a batch of Jobs that takes several runs is one change, and a restart adds none", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && world.clock.sleep(100);
  world.load.shop = 50;
  world.apply("shop", {});
  await world.clock.advance(20_000);
  world.restart();
  await world.clock.advance(60_000);
  expect(world.changes).toMatchObject([
    {
      from: 0,
      to: 50,
      message: expect.stringContaining("50 wanted"),
      values: [{ value: 50, target: 1, per: "Job" }],
    },
  ]);
});

test("a batch that a quota cuts short counts only the Jobs that exist", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => {
    if (isCreation && world.jobs("shop").length === 3) throw new ApiError(403, "Forbidden", "exceeded quota");
  };
  world.load.shop = 50;
  world.apply("shop", {});
  await world.clock.advance(60_000);
  expect(world.changes).toMatchObject([{ from: 0, to: 3 }]);
});

test("a batch does not keep its ScaledJob's spec, which the memory budget may let go", async () => {
  const world = simulateControllers();
  world.load.shop = 2;
  world.apply("shop", {});
  await world.clock.advance(1_000);
  expect(world.changed).toEqual([{ metadata: expect.objectContaining({ name: "work" }) }]);
});
