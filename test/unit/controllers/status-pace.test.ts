import { expect, test } from "vitest";
import { isWorthWriting } from "../../../src/controllers/runtime/status-pace.js";

const status = ({ ready = "False", reason = "TriggerError", message = "down", ...rest } = {}) => ({
  conditions: [{ type: "Ready", status: ready, reason, message }],
  value: "1",
  time: "noon",
  observedGeneration: 1,
  ...rest,
});

const AGES_MS = [0, 59_999, 60_000, 599_999, 600_000];
const firstWrittenAt = (stored, wanted) => AGES_MS.find((ageMs) => isWorthWriting(stored, wanted, ageMs));

test.for([
  ["a change of a condition", { ready: "True" }, 0],
  ["a new reason", { reason: "Other" }, 0],
  ["a new generation", { observedGeneration: 2 }, 0],
  ["a field that has gone", { observedGeneration: undefined }, 0],
  ["a new field", { originalReplicaCount: 0 }, 0],
  ["a new value", { value: "2" }, 60_000],
  ["a reworded error", { message: "still down" }, 60_000],
  ["a new time alone", { time: "later" }, 600_000],
  ["no change", { error: undefined }, undefined],
])("%s is written once the last write is old enough", ([, change, ageMs]) => {
  expect(firstWrittenAt(status(), status(change))).toBe(ageMs);
});

test("a first status, and the next complaint about a manifest, are written at once", () => {
  const reason = "ScaledObjectCheckFailed";
  expect(firstWrittenAt(undefined, status())).toBe(0);
  expect(firstWrittenAt(status({ reason }), status({ reason, message: "another mistake" }))).toBe(0);
});
