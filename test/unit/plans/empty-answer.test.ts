// A 0 that its scaler doubts holds a running workload, and stands while it sleeps.
import { expect, test } from "vitest";
import { outcomeOfReading } from "../../../src/readings/outcome.js";
import { toValues } from "../../../src/readings/reading.js";
import { NOW, see, step } from "./scaled-object-fixtures.js";

async function stepWithDoubt(change) {
  const seen = await see(change);
  const [trigger] = seen.definition.triggers;
  const values = toValues(
    { samples: [{ value: 0 }], noData: true, doubt: "its target is down" },
    trigger.binding,
  );
  return step({ ...seen, outcomes: [outcomeOfReading(trigger, { ...values, timestamp: NOW })] });
}

test("a running workload keeps its replicas, and says why", async () => {
  const { scale, conditions } = await stepWithDoubt({ replicas: 4, spec: { cooldownPeriod: 0 } });
  expect(scale).toBeUndefined();
  expect(conditions.Ready).toMatchObject({
    status: "False",
    message: expect.stringMatching("its target is down"),
  });
});

test("a sleeping one is ready and idle, and no fallback wakes it", async () => {
  const fallback = { failureThreshold: 0, replicas: 3 };
  const { scale, conditions, status } = await stepWithDoubt({ replicas: 0, spec: { fallback } });
  expect([scale, conditions.Ready.status, conditions.Active.status]).toEqual([undefined, "True", "False"]);
  expect(status.triggers[0]).toMatchObject({ value: "0", note: "no data: its target is down" });
});
