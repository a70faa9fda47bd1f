// What a schedule does when it cannot wait for a backend, or cannot be seen. The clock is paused.
import { expect, test } from "vitest";
import { withSchedule } from "../../../src/plans/schedule-status.js";
import { EXTERNAL_METRIC, SCALED_OBJECT } from "../../../src/resources/kinds.js";
import { externalMetric, scaledObject, scalingSchedule } from "../../lab/objects.js";
import { echoing, servedFrom } from "../catalog/served-from.js";
import { fakeClock } from "../readings/simulation.js";
import { simulateControllers } from "./simulated-controllers.js";

const floor = { minReplicas: 3, windows: ["day of ScalingSchedule hours"] };

async function withSlowBackend() {
  const world = simulateControllers();
  world.readMs = [20_000];
  world.apply("shop", { pollingInterval: 300 });
  await world.clock.advance(3_000);
  return world;
}

test("a ScaledJob's floor does not wait for a slow backend, and the poll then adds only what is missing", async () => {
  const world = await withSlowBackend();
  Object.assign(world, { schedule: floor, load: { shop: 5 } });
  await world.clock.advance(600);
  expect(world.jobs("shop")).toHaveLength(3);
  expect(world.condition("Scheduled", "shop").status).toBe("True");
  // No trigger has answered, so nothing is said of them.
  expect(world.condition("Active", "shop")).toBeUndefined();
  await world.clock.advance(25_000);
  expect(world.creations()).toHaveLength(5);
});

test("a new leader inside the window starts no Job of its own", async () => {
  const world = await withSlowBackend();
  world.schedule = floor;
  await world.clock.advance(600);
  world.restart();
  await world.clock.advance(60_000);
  expect(world.creations()).toHaveLength(3);
});

test("a ceiling that comes during a slow read holds against its answer", async () => {
  const world = await withSlowBackend();
  Object.assign(world, { schedule: { maxReplicas: 0, windows: floor.windows }, load: { shop: 5 } });
  await world.clock.advance(60_000);
  expect(world.creations()).toEqual([]);
});

test("a replica that cannot see schedules keeps an ExternalMetric paused, and serves the others", async () => {
  const served = servedFrom(["held", "free"].map((name) => externalMetric(name, echoing(4))));
  served.source.store(EXTERNAL_METRIC).get("default", "held").status = {
    conditions: [{ type: "Scheduled", status: "True", reason: "WindowPauses" }],
  };
  expect(await served.ask("held")).toEqual([4]);
  served.schedules.whyUnseen = () => ({ kind: "failing", message: "still listing" });
  await expect(served.ask("held")).rejects.toThrow("stays paused until schedules can be seen");
  expect(await served.ask("free")).toEqual([4]);
});

test("a pause holds a ScaledObject's HPA from its first instant, and it gets values again once it is disabled", async () => {
  const clock = fakeClock();
  const window = {
    name: "upgrade",
    from: "1970-01-01T00:01:00Z",
    until: "1970-01-01T01:00:00Z",
    pause: true,
  };
  const served = servedFrom([scaledObject("app", [echoing(4)]), scalingSchedule("freeze", [window])], {
    clock,
  });
  const ask = () => clock.finish(served.ask("s0-echo", "scaledobject.keda.sh/name=app"));
  await clock.advance(59_999);
  expect(await ask()).toEqual([4]);
  await clock.advance(1);
  await expect(ask()).rejects.toThrow("paused by the window upgrade of ScalingSchedule freeze");
  const object = served.source.store(SCALED_OBJECT).get("default", "app");
  object.status = withSchedule({}, await served.schedules.effectOn(SCALED_OBJECT, object, clock.now()));
  expect(await ask()).toEqual([4]);
});
