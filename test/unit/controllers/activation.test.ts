import { describe, expect, test } from "vitest";
import { ACTIVE, ACTIVITY_UNKNOWN, COOLING, IDLE } from "../../../src/plans/conditions.js";
import {
  cooldownEndsAt,
  mayHaveBeenActive,
  wasUnwatched,
} from "../../../src/plans/scaled-object/activation.js";
import { decideCount } from "../../../src/plans/count.js";
import { limitsOf } from "../../../src/plans/scaled-object/limits.js";
import { assess } from "../../../src/plans/scaled-object/assessment.js";
import { isOn, pausedReplicas } from "../../../src/resources/annotations.js";
import { compileFormula } from "../../../src/resources/formula.js";
import { MetricError } from "../../../scalers/contract/index.js";

const HOLD = undefined;

function planReplicas({ activity, replicas: current, cooled, scaleInPaused, scaleOutPaused, ...bounds }) {
  const annotations = {
    "autoscaling.keda.sh/paused-scale-in": String(scaleInPaused),
    "autoscaling.keda.sh/paused-scale-out": String(scaleOutPaused),
  };
  const limits = limitsOf({
    object: { metadata: { annotations } },
    spec: { maxReplicaCount: 10, ...bounds },
    current,
  });
  const { replicas } = decideCount(current, { activity: cooled ? activity : "cooling", replicas: 0 }, limits);
  return replicas === current ? HOLD : replicas;
}

describe("a poll", () => {
  const quiet = { activity: "idle", replicas: 2, cooled: true, scaleInPaused: false, scaleOutPaused: false };
  test.for([
    ["sleeps once the cooldown ends", {}, 0],
    ["waits out the cooldown", { cooled: false }, HOLD],
    ["stays up while a trigger fails", { activity: "unknown" }, HOLD],
    ["stays down while a trigger fails", { activity: "unknown", replicas: 0 }, HOLD],
    [
      "rises to the minimum while a trigger fails",
      { activity: "unknown", replicas: 0, minReplicaCount: 2 },
      2,
    ],
    ["leaves a busy workload to the HPA", { activity: "active" }, HOLD],
    ["leaves a sleeping workload alone", { replicas: 0 }, HOLD],
    ["wakes to one", { activity: "active", replicas: 0 }, 1],
    ["wakes to the minimum", { activity: "active", replicas: 0, minReplicaCount: 3 }, 3],
    [
      "wakes from an idle count",
      { activity: "active", replicas: 1, idleReplicaCount: 1, minReplicaCount: 3 },
      3,
    ],
    ["leaves an idle workload above a minimum to the HPA", { minReplicaCount: 1 }, HOLD],
    ["raises an idle workload to its minimum", { replicas: 0, minReplicaCount: 2 }, 2],
    ["goes below the minimum to the idle count", { replicas: 3, minReplicaCount: 3, idleReplicaCount: 0 }, 0],
    ["stays at the idle count", { replicas: 0, minReplicaCount: 3, idleReplicaCount: 0 }, HOLD],
    ["does not sleep while scale-in is paused", { scaleInPaused: true }, HOLD],
    ["still wakes while scale-in is paused", { activity: "active", replicas: 0, scaleInPaused: true }, 1],
    [
      "does not wake while scale-out is paused",
      { activity: "active", replicas: 0, scaleOutPaused: true },
      HOLD,
    ],
    [
      "does not rise to the minimum while scale-out is paused",
      { replicas: 0, minReplicaCount: 2, scaleOutPaused: true },
      HOLD,
    ],
  ])("%s", ([, change, expected]) => expect(planReplicas({ ...quiet, ...change })).toBe(expected));
});

describe("the cooldown", () => {
  test.for([
    ["restarts on activity", "active", IDLE, true, true],
    ["restarts on the first idle poll after activity", "idle", ACTIVE, true, true],
    ["restarts on the first error after activity", "unknown", ACTIVE, true, true],
    ["restarts on the first idle poll after errors", "idle", ACTIVITY_UNKNOWN, true, true],
    ["is not started by errors while asleep", "idle", ACTIVITY_UNKNOWN, false, false],
    ["runs on while idle", "idle", IDLE, true, false],
    ["is not started by a first poll", "idle", undefined, true, false],
    [
      "is not started by the Unknown that KEDA begins with",
      "idle",
      { type: "Active", status: "Unknown" },
      true,
      false,
    ],
  ])("%s", ([, activity, stored, awake, expected]) =>
    expect(mayHaveBeenActive(activity, stored, awake)).toBe(expected),
  );

  test.for([
    ["restarts when its end went by with nobody polling", COOLING, 600_000, true],
    ["ends when a poll finds it just over", COOLING, 31_000, false],
    ["stays over once that is on record", IDLE, 600_000, false],
  ])("%s", ([, stored, overdueMs, expected]) => expect(wasUnwatched(stored, overdueMs, 30)).toBe(expected));

  const base = { createdAt: 1_000_000, cooldownPeriod: 300, initialCooldownPeriod: 0 };
  test.for([
    ["is over for an object that was never active", {}, -Infinity],
    ["ends a period after the last activity", { lastActiveAt: 2_000_000 }, 2_300_000],
    ["ends no sooner than the initial period", { initialCooldownPeriod: 60 }, 1_061_000],
    [
      "keeps a longer initial period after activity",
      { initialCooldownPeriod: 3600, lastActiveAt: 1_001_000 },
      4_601_000,
    ],
  ])("%s", ([, change, expected]) => expect(cooldownEndsAt({ ...base, ...change })).toBe(expected));
});

describe("triggers add up", () => {
  const outcome = (value, index) => {
    const binding = value === "misconfigured" ? undefined : {};
    const trigger = { index, binding, metricName: `s${index}-x`, spec: { type: "x", name: "ab"[index] } };
    return typeof value === "string"
      ? { trigger, error: new MetricError("UNAVAILABLE", "down") }
      : { trigger, reading: { series: [{ value }] }, metrics: [{ value, active: value > 0 }] };
  };
  const fallback = (replicas, behavior = "static") => ({ failureThreshold: 2, replicas, behavior });
  const failed = (numberOfFailures) => ({ "s0-x": { numberOfFailures } });
  const seesNil = fallback(3, "scalingModifiers");

  test.for([
    ["to active when one is", { values: [0, 1] }, { activity: "active" }],
    ["to idle when none is", { values: [0, 0] }, { activity: "idle" }],
    ["to unknown when one fails and the other is idle", { values: ["error", 0] }, { activity: "unknown" }],
    ["to active when one fails and the other is active", { values: ["error", 1] }, { activity: "active" }],
    ["to active with only cpu and memory", { values: [] }, { activity: "active" }],
    [
      "to no fallback for a trigger that is misconfigured",
      { values: ["misconfigured"], fallback: fallback(3), health: failed(3) },
      { activity: "unknown", fallingBack: false, covered: false },
    ],
    [
      "to the same count on a run that is not a poll",
      { values: ["error"], fallback: fallback(3), health: failed(2), isNewPoll: false },
      { health: failed(2) },
    ],
    ["to active when forced", { values: [0], forced: true }, { activity: "active" }],
    [
      "to unknown up to the threshold",
      { values: ["error"], fallback: fallback(3), health: failed(1) },
      { activity: "unknown", fallingBack: false, health: failed(2) },
    ],
    [
      "to active past the threshold",
      { values: ["error"], fallback: fallback(3), health: failed(2) },
      { activity: "active", fallingBack: true },
    ],
    [
      "to a count that stops growing",
      { values: ["error"], fallback: fallback(3), health: failed(900) },
      { health: failed(3) },
    ],
    [
      "to a count that one success clears",
      { values: [0], fallback: fallback(3), health: failed(3) },
      { activity: "idle", fallingBack: false, health: failed(0) },
    ],
    [
      "to a count that survives a change of name",
      { values: ["error"], fallback: fallback(3), health: { "s0-old": { numberOfFailures: 3 } } },
      { fallingBack: true },
    ],
    [
      "to unknown, and never idle, under a fallback of 0",
      { values: ["error"], fallback: fallback(0) },
      { activity: "unknown" },
    ],
    [
      "to no wake past the threshold of a fallback of 0",
      { values: ["error"], fallback: fallback(0), health: failed(3) },
      { activity: "unknown" },
    ],
    [
      "to no wake for currentReplicas at zero",
      { values: ["error"], fallback: fallback(3, "currentReplicas"), health: failed(3), replicas: 0 },
      { activity: "unknown" },
    ],
    [
      "by the formula, whatever the triggers' own activity",
      { values: [1, 1], formula: "a - b" },
      { activity: "idle" },
    ],
    [
      "by the formula's activationTarget",
      { values: [2, 3], formula: "a + b", activationTarget: "5" },
      { activity: "idle" },
    ],
    [
      "to unknown when the formula fails",
      { values: [1, 0], formula: "a / b", fallback: fallback(3) },
      { activity: "unknown", covered: false },
    ],
    [
      "to unknown when an input of the formula fails",
      { values: ["error", 9], formula: "a + b" },
      { activity: "unknown" },
    ],
    [
      "to the fallback when an input has failed too often",
      { values: ["error", 0], formula: "a + b", fallback: fallback(3), health: failed(3) },
      { activity: "active" },
    ],
    [
      "to the formula's own default for nil",
      { values: ["error", 4], formula: "a ?? b", fallback: seesNil, health: failed(3) },
      { activity: "active" },
    ],
    [
      "to unknown, and not idle, when that default is 0",
      { values: ["error", 0], formula: "a ?? b", fallback: seesNil, health: failed(3) },
      { activity: "unknown" },
    ],
    [
      "to the fallback when the result is nil",
      { values: ["error", 0], formula: "a", fallback: seesNil, health: failed(3) },
      { activity: "active" },
    ],
  ])(
    "%s",
    ([
      ,
      { values, formula, activationTarget, fallback, health, replicas = 2, forced = false, isNewPoll = true },
      expected,
    ]) => {
      const definition = {
        spec: { fallback, advanced: { scalingModifiers: { activationTarget } } },
        formula: formula && compileFormula(formula, ["a", "b"]),
      };
      expect(assess(definition, values.map(outcome), { health, replicas, forced, isNewPoll })).toMatchObject(
        expected,
      );
    },
  );
});

describe("pause", () => {
  const annotated = (name, text) => ({
    metadata: { annotations: { [`autoscaling.keda.sh/${name}`]: text } },
  });

  test.for(["false", "False", "FALSE", "f", "F", "0", "false\n", undefined])("is off for %j", (text) =>
    expect(isOn(annotated("paused", text), "paused")).toBe(false),
  );
  test.for(["true", "True", "1"])("is on for %j", (text) =>
    expect(isOn(annotated("paused", text), "paused")).toBe(true),
  );
  test.for([
    ["0", 0],
    [" 12 ", 12],
    ["", "invalid"],
    ["-1", "invalid"],
    ["1.5", "invalid"],
    [undefined, undefined],
  ])("reads the count %j as %s", ([text, expected]) =>
    expect(pausedReplicas(annotated("paused-replicas", text))).toBe(expected),
  );
});
