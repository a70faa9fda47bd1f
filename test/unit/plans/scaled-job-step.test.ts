import { expect, test } from "vitest";
import { recordedJobNumber } from "../../../src/plans/scaled-job/numbering.js";
import { concludeScaledJob, stepScaledJob } from "../../../src/plans/scaled-job/step.js";
import { scaledJobs } from "../../../src/resources/scaled-job.js";
import { jobTemplate } from "../../lab/objects.js";

const TIME = { now: Date.parse("2030-01-01T00:00:00Z"), monotonic: 100_000 };
const CHECKED = { templateCheck: { generation: 1 } };
const EAGER = { scalingStrategy: { strategy: "eager" } };

const job = (number, more) => ({
  metadata: { name: `work-abcdef-${number}` },
  ownerUid: "abcdef-1",
  generation: "1",
  activePods: 0,
  createdAt: TIME.now - 1_000,
  ...more,
});
const jobs = (count) => Array.from({ length: count }, (_, index) => job(index + 1));

/** A reading is a value, `[value, its age in ms, whether it is a lower bound]` or "fails". */
function seenWith({ readings = [0], jobs = [], spec, status = CHECKED, annotations, problem, snapshot }) {
  const outcomes = readings.map((given, index) => {
    const trigger = { index, spec: { type: "fake" }, metricName: `s${index}-fake`, warnings: [] };
    if (given === "fails") return { trigger, error: new Error("down") };
    const [value, ageMs = 0, lowerBound] = [given].flat();
    const reading = {
      series: [{ value }],
      timestamp: TIME.now,
      arrivedAt: TIME.monotonic - ageMs,
      lowerBound,
    };
    return { trigger, reading, metrics: [{ name: trigger.metricName, value, target: 1, active: value > 0 }] };
  });
  const parsed = scaledJobs.spec.parse({
    jobTargetRef: jobTemplate(),
    triggers: [{ type: "fake" }],
    ...spec,
  });
  return {
    object: { metadata: { name: "work", uid: "abcdef-1", generation: 1, annotations }, status },
    definition: problem ? { problem } : { spec: parsed, triggers: outcomes.map(({ trigger }) => trigger) },
    snapshot: { jobs, podsOf: () => [], sequence: jobs.length, isSequencePrivate: false, ...snapshot },
    outcomes,
  };
}

const writesOf = ({ status, isStatusRequired, replace, create, checksTemplate }) =>
  [
    status && (isStatusRequired ? "required status" : "setStatus"),
    replace.length > 0 && "rollOut",
    create && `create ${create.after + 1}-${create.after + create.count}`,
    checksTemplate && "checkTemplate",
  ].filter(Boolean);

const underWay = { batch: { generation: 1, after: 0, upTo: 80 } };

test.for([
  ["writes nothing while idle", {}, []],
  ["writes status before any Job", { readings: [3] }, ["setStatus", "create 1-3"]],
  ["counts the Jobs that run", { readings: [3], jobs: jobs(2) }, ["setStatus", "create 3-3"]],
  ["starts Jobs on a lower bound", { readings: [[3, 0, true]] }, ["setStatus", "create 1-3"]],
  [
    "does not take a lower bound of 0 for idle in a minimum",
    { readings: [[0, 0, true], 9], spec: { scalingStrategy: { multipleScalersCalculation: "min" } } },
    [],
  ],
  [
    "replaces no Job on a lower bound of 0",
    { readings: [[0, 0, true]], jobs: [job(1, { templateHash: "v1-old" })] },
    [],
  ],
  ["starts nothing on an expired reading", { readings: [[3, 5_000]] }, []],
  ["goes on with the readings that are fresh", { readings: [[9, 5_000], 2] }, ["setStatus", "create 1-2"]],
  [
    "starts nothing while paused",
    { readings: [3], annotations: { "autoscaling.keda.sh/paused": "true" } },
    [],
  ],
  [
    "starts nothing while paused says no",
    { readings: [3], annotations: { "autoscaling.keda.sh/paused": "no" } },
    [],
  ],
  ["starts nothing while invalid", { problem: "bad" }, []],
  [
    "records a number before names rest on it",
    { readings: [1], snapshot: { sequence: 7, isSequencePrivate: true } },
    ["required status", "create 8-8"],
  ],
  [
    "replaces an outdated Job",
    { readings: [1], jobs: [job(1, { templateHash: "v1-old" })] },
    ["setStatus", "rollOut"],
  ],
  ["keeps it while a trigger fails", { readings: ["fails"], jobs: [job(1, { templateHash: "v1-old" })] }, []],
  [
    "checks a new template, after the Jobs",
    { readings: [1], status: {} },
    ["setStatus", "create 1-1", "checkTemplate"],
  ],
  [
    "checks again after an edit",
    { status: { templateCheck: { generation: 0 } } },
    ["setStatus", "checkTemplate"],
  ],
  ["remembers a check that KEDA's CRDs prune", { status: {}, state: CHECKED }, []],
  ["adds no eager round between polls", { spec: EAGER, readings: [80], jobs: jobs(50) }, []],
  [
    "finishes an eager round",
    { spec: EAGER, readings: [99], jobs: jobs(50), state: underWay },
    ["setStatus", "create 51-80"],
  ],
  [
    "shortens it when demand falls",
    { spec: EAGER, readings: [60], jobs: jobs(50), state: underWay },
    ["setStatus", "create 51-60"],
  ],
  ["ends it when demand has gone", { spec: EAGER, readings: [0], jobs: jobs(50), state: underWay }, []],
  [
    "repeats its names while the watch lags",
    { spec: EAGER, readings: [80], jobs: jobs(40), state: underWay },
    ["setStatus", "create 41-80"],
  ],
])("a poll %s", ([, { state = {}, ...given }, expected]) => {
  expect(writesOf(stepScaledJob(state, seenWith(given), TIME))).toEqual(expected);
});

test("Jobs must leave before the oldest reading is 5 s old", () => {
  const { create } = stepScaledJob({}, seenWith({ readings: [[3, 3_500], 1] }), TIME);
  expect(create).toMatchObject({ sendBy: 101_500, stopAt: 101_500 });
});

const FAILED = {
  conditions: [{ type: "Ready", status: "False", reason: "KEDAJobCreateFailed", message: "no" }],
};
const BAD_TEMPLATE = { templateCheck: { generation: 1, error: "no" } };

test.for([
  ["is ready, and polls again", {}, {}, "ScaledJobReady", 30_000],
  ["goes on at once with a batch", {}, { created: 9, isUnfinished: true }, "ScaledJobReady", 0],
  [
    "looks soon at waiting work once the minimum is filled",
    { spec: { minReplicaCount: 2 }, readings: [9] },
    { created: 2 },
    "ScaledJobReady",
    1_000,
  ],
  ["looks soon for room after a rollout", {}, { replaced: 1 }, "ScaledJobReady", 1_000],
  ["is not ready when a Job is refused", {}, { refusal: { message: "no" } }, "KEDAJobCreateFailed", 30_000],
  [
    "stays ready at its quota",
    {},
    { refusal: { message: "no", isOverQuota: true } },
    "ScaledJobReady",
    30_000,
  ],
  [
    "keeps a refusal until a Job has been tried",
    { status: FAILED },
    { isUnfinished: true },
    "KEDAJobCreateFailed",
    0,
  ],
  ["drops it once no Job is wanted", { status: FAILED }, {}, "ScaledJobReady", 30_000],
  ["is not ready with a template that is refused", {}, BAD_TEMPLATE, "KEDAJobCreateFailed", 30_000],
  [
    "is ready once a Job has been made from it",
    { status: BAD_TEMPLATE },
    { created: 1 },
    "ScaledJobReady",
    30_000,
  ],
  ["waits for an edit while invalid", { problem: "bad" }, {}, "ScaledJobCheckFailed", undefined],
])("a ScaledJob %s", ([, given, results, reason, nextMs]) => {
  const step = concludeScaledJob({}, seenWith(given), results, TIME);
  expect([step.status.conditions[0].reason, step.nextMs]).toEqual([reason, nextMs]);
});

const statusAfter = (given, results = {}) => concludeScaledJob({}, seenWith(given), results, TIME).status;

test("an unknown field in the template is only a warning", () => {
  const status = statusAfter({}, { templateCheck: { generation: 1, warning: "unknown" } });
  expect([status.conditions[0].status, status.warnings]).toEqual(["True", ["unknown"]]);
});

test("status has the conditions and the activity that KEDA would write", () => {
  const status = statusAfter({ readings: [2, "fails"] });
  expect(status.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
    "Ready=Unknown",
    "Active=True",
    "Fallback=Unknown",
    "Paused=False",
  ]);
  expect(status.triggersActivity).toEqual({ "s0-fake": { isActive: true }, "s1-fake": { isActive: false } });
  expect(status.externalMetricNames).toBeUndefined();
});

test("the highest number survives KEDA's CRDs, and one from the first release is carried over", () => {
  for (const given of [
    { snapshot: { sequence: 7, isSequencePrivate: true } },
    { status: { lastJobNumber: 7 } },
  ]) {
    const { conditions, lastJobNumber } = statusAfter(given);
    expect([recordedJobNumber({ conditions }), lastJobNumber]).toEqual([7, 7]);
  }
});

test("paused: no is an error, and no pause", () => {
  const { conditions } = statusAfter({ annotations: { "autoscaling.keda.sh/paused": "no" } });
  expect(conditions).toContainEqual(
    expect.objectContaining({ type: "Ready", status: "False", message: expect.stringContaining('not "no"') }),
  );
  expect(conditions).not.toContainEqual(expect.objectContaining({ type: "Paused", status: "True" }));
});

test("a lower bound of 0 leaves Active unknown", () => {
  const { status } = concludeScaledJob({}, seenWith({ readings: [[0, 0, true]] }), {}, TIME);
  expect(status.conditions.find(({ type }) => type === "Active").status).toBe("Unknown");
});
