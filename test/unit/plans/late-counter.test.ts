import { expect, test } from "vitest";
import { followFlow, startFlow } from "../../../src/plans/target-wait/flow.js";
import { learnPodRate } from "../../../src/plans/target-wait/pod-rate.js";

/** Two pods that finish three items a second each. The counter is read `late` seconds after the backlog. */
const reading = (at, late) => ({
  at,
  backlog: 500,
  workInProgress: "omitted",
  readyPods: 2,
  completed: 6 * (at + late),
  completedAt: at + late,
});

test.each([
  [0, 0],
  [0, 2.3],
  [2.3, 0],
  [-2, 0.5],
])("a counter read %s s and then %s s after the backlog teaches the true rate", (first, second) => {
  const estimates = { podRate: 0, busySeconds: 7 };
  const { work } = followFlow(startFlow(reading(100, first)), reading(105, second), estimates, 60);
  expect(learnPodRate({}, work, estimates.busySeconds).podRate).toBeCloseTo(3, 6);
});
