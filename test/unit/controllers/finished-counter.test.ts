import { expect, test } from "vitest";
import { systemClock } from "../../../src/base/clock.js";
import { readCompleted } from "../../../src/controllers/scaled-object/workers.js";
import { externalMetric } from "../../lab/objects.js";
import { echoing, servedFrom } from "../catalog/served-from.js";

test.each([
  [undefined, { completed: 70, completedAt: expect.any(Number) }],
  ["the replica is stale", { completed: { error: "done is a lower bound: the replica is stale" } }],
])("a counter of finished items whose lower bound is %j reads as %j", async (lowerBound, expected) => {
  const readings = servedFrom([externalMetric("done", echoing({ value: 70, lowerBound }))]);
  const context = { readings, catalog: readings.catalog, clock: systemClock };
  expect(await readCompleted(context, "default", "done")).toEqual(expected);
});
