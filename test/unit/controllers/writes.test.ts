// The reconcilers of ScaledJobs and ExternalMetrics, and the runtime's handling of writes, on a paused clock.
import { expect, test } from "vitest";
import { ApiError } from "../../../src/kube/errors.js";
import { simulateControllers } from "./simulated-controllers.js";

const never = () => new Promise(() => {});
const refuse = (status, reason, message) => Promise.reject(new ApiError(status, reason, message));
const warnings = ({ events }) => events.filter(({ type }) => type === "Warning").map(({ reason }) => reason);

test("namespaces whose Jobs hang delay no other, and each of their ScaledJobs says what it waits for", async () => {
  const world = simulateControllers();
  world.admit = ({ namespace, resource }) => resource === "jobs" && namespace !== "shop" && never();
  const names = Array.from({ length: 20 }, (_, index) => `work-${index}`);
  for (const namespace of ["a", "b", "c"]) {
    world.load[namespace] = 1;
    for (const name of names) world.apply(namespace, {}, name);
  }
  await world.clock.advance(7_000);
  for (const name of names)
    expect(world.condition("WriteBlocked", "c", name).message).toMatch(
      /^waiting to create the Job .* webhook on jobs/,
    );

  world.load.shop = 3;
  world.apply("shop");
  await world.clock.advance(1);
  expect(world.jobs("shop")).toHaveLength(3);
});

test("the checks of many new templates hold up few polls, and all are made in the end", async () => {
  const world = simulateControllers();
  world.admit = ({ resource, isCreation }) => resource === "jobs" && !isCreation && world.clock.sleep(500);
  const names = Array.from({ length: 300 }, (_, index) => `work-${index}`);
  for (const name of names) world.apply("shop", { pollingInterval: 5 }, name);
  await world.clock.advance(1_000);
  world.load.shop = 1;
  await world.clock.advance(7_000);
  expect(world.jobs("shop")).toHaveLength(300);
  await world.clock.advance(60_000);
  expect(names.filter((name) => !world.status("shop", name).templateCheck)).toEqual([]);
});

test("a Job that waited for its turn is not sent on its old reading", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && world.clock.sleep(20_000);
  world.load.shop = 1;
  for (let index = 0; index < 12; index++) world.apply("shop", {}, `work-${index}`);
  await world.clock.advance(1_000);
  world.load.shop = 0;
  await world.clock.advance(60_000);
  expect(world.creations().map(({ at }) => at)).toEqual(Array(8).fill(0));
  expect(world.condition("WriteBlocked", "shop", "work-11")).toBeUndefined();
});

test("a webhook that takes 30 s over each Job lets all of them start, and the notice then goes", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && world.clock.sleep(30_000);
  world.load.shop = 3;
  world.apply("shop", { pollingInterval: 600 });
  await world.clock.advance(89_000);
  expect(world.condition("WriteBlocked", "shop").reason).toBe("WriteWaiting");
  await world.clock.advance(8_000);
  expect([world.jobs("shop").length, world.creations().length]).toEqual([3, 3]);
  expect(world.condition("WriteBlocked", "shop")).toBeUndefined();
});

test.for(["default", "eager"])(
  "under %s, a batch reads again as it goes, and stops when the work is gone",
  async (strategy) => {
    const world = simulateControllers();
    world.admit = ({ isCreation }) => isCreation && world.clock.sleep(100);
    world.load.shop = 2_000;
    world.apply("shop", { maxReplicaCount: 2_000, pollingInterval: 600, scalingStrategy: { strategy } });
    await world.clock.advance(50);
    expect(world.condition("Active", "shop").status).toBe("True");
    await world.clock.advance(9_950);
    world.load.shop = 0;
    await world.clock.advance(30_000);
    expect(world.creations().at(-1).at).toBeGreaterThan(9_500);
    expect(world.creations().at(-1).at).toBeLessThanOrEqual(12_000);
  },
);

test("a quick trigger is read again after a slow one, so its Jobs still start", async () => {
  const world = simulateControllers();
  world.readMs = [0, 8_000];
  world.load.shop = 2;
  world.apply("shop");
  await world.clock.advance(8_001);
  expect(world.jobs("shop")).toHaveLength(2);
});

test.for([
  ["is refused", () => refuse(422, "Invalid", "bad image"), /bad image/, "False"],
  ["fails in a webhook", () => refuse(500, "InternalError", "failed calling webhook"), /webhook/, "False"],
  [
    "outlasts the API server's deadline",
    () => refuse(504, "Timeout", "did not complete"),
    /complete/,
    "False",
  ],
  ["gets no answer", never, /no answer/, "False"],
  ["is over the quota", () => refuse(403, "Forbidden", "exceeded quota: jobs"), /quota/, "True"],
])(
  "a Job that %s reaches status, an Event and the log, and backs off",
  async ([, answer, message, ready]) => {
    const world = simulateControllers();
    world.admit = ({ isCreation }) => isCreation && answer();
    world.load.shop = 1;
    world.apply("shop", { pollingInterval: 1 });
    await world.clock.advance(180_000);
    expect(world.condition("WriteBlocked", "shop").message).toMatch(message);
    expect(world.condition("Ready", "shop").status).toBe(ready);
    expect(warnings(world)).toContain("KEDAJobCreateFailed");
    expect(world.log.find((line) => line.startsWith("a write failed"))).toContain(
      '"namespace":"shop","name":"work"',
    );
    expect(world.creations().length).toBeLessThanOrEqual(9);

    world.admit = () => {};
    await world.clock.advance(101_000);
    expect(world.jobs("shop")).toHaveLength(1);
    expect([world.condition("WriteBlocked", "shop"), world.condition("Ready", "shop").status]).toEqual([
      undefined,
      "True",
    ]);
  },
);

test("a restart during a refusal rewrites no status, and an edit is tried at once", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && refuse(422, "Invalid", "bad image");
  world.load.shop = 1;
  world.apply("shop", { pollingInterval: 1 });
  await world.clock.advance(20_000);
  world.calls.length = 0;
  world.restart();
  await world.clock.advance(20_000);
  expect(world.calls.filter(({ resource }) => resource === "scaledjobs")).toEqual([]);

  world.admit = () => {};
  world.apply("shop", { pollingInterval: 2 });
  await world.clock.advance(1);
  expect(world.jobs("shop")).toHaveLength(1);
});

test("a lost connection is not the tenant's business until it has happened three times", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && refuse(0, "Unreachable", "reset");
  world.load.shop = 1;
  world.apply("shop");
  await world.clock.advance(300);
  expect([world.creations().length, world.condition("WriteBlocked", "shop"), warnings(world)]).toEqual([
    2,
    undefined,
    [],
  ]);
  await world.clock.advance(400);
  expect([world.condition("WriteBlocked", "shop").reason, warnings(world)]).toEqual([
    "WriteFailed",
    ["WriteFailed"],
  ]);
});

test.for([
  ["is refused", () => refuse(403, "Forbidden", "no")],
  ["hangs", never],
])("status that %s is told in an Event, and Jobs start all the same", async ([, answer]) => {
  const world = simulateControllers();
  world.admit = ({ resource }) => resource !== "jobs" && resource !== "events" && answer();
  world.load.shop = 2;
  world.apply("shop");
  world.applyMetric("shop");
  await world.clock.advance(45_000);
  const told = world.events.filter(({ reason }) => reason === "StatusWriteBlocked");
  expect(new Set(told.map(({ involvedObject }) => involvedObject.kind))).toEqual(
    new Set(["ScaledJob", "ExternalMetric"]),
  );
  expect(world.jobs("shop")).toHaveLength(2);
});

test("one namespace's flood of Events that hang costs another none of its own", async () => {
  const world = simulateControllers();
  world.admit = ({ namespace, resource }) => resource === "events" && namespace === "noisy" && never();
  world.load.noisy = 1;
  for (let index = 0; index < 400; index++) world.apply("noisy", {}, `work-${index}`);
  await world.clock.advance(1);
  world.applyMetric("shop");
  await world.clock.advance(1);
  expect(world.events).toMatchObject([{ reason: "ExternalMetricReady" }]);
  expect(world.status("shop", "work", "externalmetrics").value).toBe("0");
});

test("the template is checked once per generation, and not again after a restart", async () => {
  const world = simulateControllers();
  const checks = () => world.calls.filter(({ query }) => query?.fieldValidation === "Strict").length;
  world.admit = ({ query }) =>
    query?.fieldValidation === "Strict" && refuse(400, "BadRequest", 'unknown field "x"');
  world.apply("shop");
  await world.clock.advance(100_000);
  world.restart();
  world.load.shop = 1;
  await world.clock.advance(100_000);
  expect([checks(), world.jobs("shop").length, warnings(world)]).toEqual([1, 1, ["UnknownJobField"]]);
  expect(world.status("shop").warnings).toEqual([expect.stringContaining('unknown field "x"')]);
  world.apply("shop");
  await world.clock.advance(100_000);
  expect(checks()).toBe(2);
});

test("under KEDA's CRDs an idle ScaledJob settles, and checks its template once", async () => {
  const world = simulateControllers({
    prunes: ["templateCheck", "triggers", "observedGeneration", "lastJobNumber"],
  });
  world.apply("shop");
  await world.clock.advance(1_000);
  world.calls.length = 0;
  await world.clock.advance(300_000);
  expect(world.calls).toEqual([]);
});

test("the end of a term cuts off a write that waits for a webhook", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && never();
  world.load.shop = 1;
  world.apply("shop");
  await world.clock.advance(20_000);
  const [{ signal }] = world.creations();
  expect(signal.aborted).toBe(false);
  world.restart();
  expect(signal.aborted).toBe(true);
});

test("a new leader's first poll of a small namespace does not wait for a large one's", async () => {
  const world = simulateControllers();
  for (let index = 0; index < 50; index++) world.apply("large", {}, `work-${index}`);
  world.apply("shop");
  await world.clock.advance(1_000);
  world.load.shop = 1;
  world.restart();
  await world.clock.advance(5);
  expect(world.jobs("shop")).toHaveLength(1);
});

test("a failure is retried within seconds at first, and then only at polls", async () => {
  const world = simulateControllers();
  world.admit = ({ isCreation }) => isCreation && refuse(500, "InternalError", "failed calling webhook");
  world.load.shop = 1;
  world.apply("shop", { pollingInterval: 600 });
  await world.clock.advance(3_000);
  expect(world.creations()).toHaveLength(2);
  await world.clock.advance(500_000);
  expect(world.creations()).toHaveLength(5);
});
