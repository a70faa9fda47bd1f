import { expect, test } from "vitest";
import { stepExternalMetric } from "../../../src/plans/external-metric.js";

const trigger = { warnings: [] };
const read = { trigger, reading: { series: [{ value: 2 }, { value: 3 }], timestamp: 0 } };
const failed = { trigger, error: new Error("down") };
const before = (observedGeneration) => ({ observedGeneration, value: "9" });

test.for([
  [
    "gives the sum and the number of series",
    { outcome: read },
    "ExternalMetricReady",
    { value: "5", series: 2 },
    10_000,
  ],
  [
    "passes on warnings",
    { outcome: { ...read, trigger: { warnings: ["x"] } } },
    "ExternalMetricReady",
    { warnings: ["spec.x"] },
    10_000,
  ],
  [
    "keeps the last value beside an error",
    { outcome: failed, status: before(2) },
    "TriggerError",
    { value: "9", error: "down" },
    10_000,
  ],
  [
    "drops a value from before an edit",
    { outcome: failed, status: before(1) },
    "TriggerError",
    { value: undefined },
    10_000,
  ],
  [
    "blames the manifest for an invalid trigger",
    { outcome: { ...failed, trigger: { ...trigger, invalid: true } } },
    "ExternalMetricCheckFailed",
    {},
    10_000,
  ],
  [
    "waits for an edit of an invalid spec",
    { problem: "bad" },
    "ExternalMetricCheckFailed",
    { error: "bad" },
    undefined,
  ],
])("an ExternalMetric %s", ([, { outcome, status, problem }, reason, fields, nextMs]) => {
  const object = { metadata: { generation: 2 }, status };
  expect(stepExternalMetric({ object, definition: { problem }, outcome })).toMatchObject({
    status: { observedGeneration: 2, conditions: [{ reason }], ...fields },
    nextMs,
  });
});
