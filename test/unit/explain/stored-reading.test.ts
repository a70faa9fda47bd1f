import { expect, test } from "vitest";
import { workScaledObject } from "../../../src/diagnosis/arithmetic.js";
import { storedOutcomes } from "../../../src/diagnosis/explain/reading.js";
import { describeHiddenWork } from "../../../src/diagnosis/explain/scaled-object.js";
import { see, step } from "../plans/scaled-object-fixtures.js";

test("a formula is worked out again from the inputs that a poll left in status", async () => {
  const advanced = { scalingModifiers: { formula: "a + b", target: "5" } };
  const seen = await see({ values: [20, 10], spec: { advanced } });
  const outcomes = storedOutcomes(seen.definition.triggers, step(seen).status);
  expect(workScaledObject(seen.definition, outcomes).lines.join("\n")).toMatch(
    /a = 20\n.*b = 10\n.*a \+ b gives 30 .* 6 replicas \(active\)/,
  );
});

test("lag that keeps a trigger active at a value of 0 is named, with the parameter that lets it sleep", async () => {
  const metadata = {
    bootstrapServers: "127.0.0.1:1",
    consumerGroup: "g",
    topic: "t",
    excludePersistentLag: "true",
  };
  const seen = await see({
    values: [{ value: 0, activity: 4 }],
    spec: { triggers: [{ type: "kafka", metadata }] },
  });
  const object = { ...seen.object, status: step(seen).status };
  expect(await describeHiddenWork({ ...seen, object })).toEqual([
    expect.stringMatching(/value of 0, but a backlog of 4 keeps it active; raise activationLagThreshold/),
  ]);
});
