// ScaledJobs under a quota, with both controllers on a paused clock.
import { expect, test } from "vitest";
import { jobTemplate } from "../../lab/objects.js";
import { simulateControllers } from "./simulated-controllers.js";

const GPU = "nvidia.com/gpu";
const needing = (gpus) => ({
  jobTargetRef: jobTemplate({ resources: { limits: { [GPU]: gpus } } }),
  rollout: { strategy: "gradual" },
});

/** The queue never runs out. Each `settle` is far shorter than a polling interval. */
function withQuota(spec) {
  const world = simulateControllers();
  world.load.ml = 50;
  if (spec) world.applyQuota("ml", spec);
  const running = (name = "") =>
    world.jobs("ml").filter(({ finished, scaledJob }) => !finished && scaledJob.endsWith(name));
  return Object.assign(world, {
    running,
    settle: () => world.clock.advance(5_000),
    gpus: () => running().map((job) => world.specOf(job).template.spec.containers[0].resources.limits[GPU]),
    quota: () => world.status("ml", "gpus", "scalingquotas"),
  });
}

test.for([false, true])(
  "Jobs of an earlier template cost what they requested until they end (restart: %s)",
  async (restarts) => {
    const world = withQuota({ limit: 8, resource: GPU });
    world.apply("ml", needing(4));
    await world.settle();
    world.apply("ml", needing(1));
    if (restarts) world.restart();
    await world.settle();
    expect([world.gpus(), world.quota().used]).toEqual([[4, 4], "8"]);
    world.running().forEach(world.finish);
    await world.settle();
    expect(world.gpus()).toEqual(Array(8).fill(1));
  },
);

test("a share that was given for cheap Jobs starts no dear ones", async () => {
  const world = withQuota({ limit: 8, resource: GPU });
  world.apply("ml", needing(1));
  await world.settle();
  world.running().forEach(world.finish);
  world.apply("ml", needing(4));
  await world.settle();
  expect(world.gpus()).toEqual([4, 4]);
});

test("a template whose initContainers Helm left empty has a cost", async () => {
  const world = withQuota({ limit: 2, resource: GPU });
  const spec = needing(1);
  spec.jobTargetRef.template.spec.initContainers = null;
  // The API server stores the Job without the null.
  world.admit = ({ body }) => void delete body.spec?.template.spec.initContainers;
  world.apply("ml", spec);
  await world.settle();
  expect(world.gpus()).toEqual([1, 1]);
});

test("a member whose cost was never known is not free", async () => {
  const world = withQuota();
  world.apply("ml", { maxReplicaCount: 3 }, "typo", { "plimsoll.dev/replica-cost": "two" });
  await world.settle();
  world.applyQuota("ml", { limit: 8 });
  world.apply("ml", {});
  await world.settle();
  expect([world.running("typo").length, world.running("work").length]).toEqual([3, 5]);
});

test("a new priority applies at once", async () => {
  const world = withQuota({ limit: 8 });
  for (const name of ["a", "b"]) world.apply("ml", { scalingStrategy: { strategy: "default" } }, name);
  await world.settle();
  world.apply("ml", { scalingStrategy: { strategy: "default" } }, "b", { "plimsoll.dev/priority": "10" });
  await world.settle();
  expect(world.quota().members.map(({ share }) => share)).toEqual([1, 4]);
  world.running().forEach(world.finish);
  await world.settle();
  expect([world.running("a").length, world.running("b").length]).toEqual([1, 7]);
});

test("Jobs that end together and leave fewer than the minimum do not lose their room to a lower priority", async () => {
  const world = withQuota({ limit: 8 });
  world.apply("ml", { minReplicaCount: 1 }, "urgent", { "plimsoll.dev/priority": "10" });
  await world.settle();
  world.apply("ml", {});
  await world.settle();
  const shares = new Set();
  world.admit = ({ resource, body }) =>
    void (resource === "scalingquotas" && shares.add(body[1].value.members[0].share));
  world.running().forEach(world.finish);
  await world.settle();
  expect([world.running("urgent").length, world.running("work").length, [...shares]]).toEqual([7, 1, [7]]);
});

test.for([
  ["requests.nvidia.com/gpu", "nvidia.com/gpu"],
  ["limits.memory", "memory"],
  ["gpu", "nvidia.com/gpu"],
  ["pods", "leave it out"],
])("the resource %s, which no pod can request, is refused", async ([resource, hint]) => {
  const world = withQuota({ limit: 8, resource });
  await world.settle();
  expect(world.quota().conditions[0]).toMatchObject({
    status: "False",
    message: expect.stringContaining(hint),
  });
});

test("says which members request none of its resource, and so have no limit", async () => {
  const world = withQuota({ limit: 8, resource: "nvidia.com/gpus" });
  world.apply("ml", needing(1));
  await world.settle();
  expect(world.quota().conditions[0].message).toContain(
    "It does not limit 1 member with no request of nvidia.com/gpus, such as ScaledJob ml/work",
  );
});
