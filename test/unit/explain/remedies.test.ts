import { expect, test } from "vitest";
import { checkHpa } from "../../../src/diagnosis/explain/hpa.js";
import { failedReading } from "../../../src/diagnosis/explain/reading.js";
import { Chain } from "../../../src/diagnosis/explain/chain.js";
import { podTrouble } from "../../../src/diagnosis/pods.js";
import { ApiError } from "../../../src/kube/errors.js";
import { syncedHpa } from "../plans/hpa-fixtures.js";
import { FAILS, see, step } from "../plans/scaled-object-fixtures.js";

const answer = (status, reason = "AnyReason") => new ApiError(status, reason, "in any words");

test.for([
  ["a query that the backend refuses", {}, answer(500), /network is not at fault/],
  [
    "the same, from status",
    { triggers: [{}, { errorCode: "FAILED_PRECONDITION" }] },
    undefined,
    /network is not at fault/,
  ],
  ["a backend that is down", {}, answer(503), /can reach it/],
  ["the aggregator's own 503", {}, answer(503, ""), /did not reach Plimsoll/],
  ["a slow backend", { errorCode: "UNAVAILABLE" }, answer(504), /raise its timeout/],
  ["an answer that is too large", { errorCode: "RESOURCE_EXHAUSTED" }, answer(503), /A limit was reached/],
  ["a flag", { code: "permission", errorCode: "FAILED_PRECONDITION" }, answer(500), /change the flag/],
  ["a failure of which status has no code", {}, undefined, /^Mend what the message names/],
])("the remedy fits %s", ([, status, error, expected]) => {
  expect(failedReading([], status, error).found.remedy).toMatch(expected);
});

const valueTarget = {
  metrics: [{ external: { metric: { name: "age" }, target: { type: "Value", value: "10" } } }],
};

const atZero = {
  desiredReplicas: 0,
  conditions: [
    { type: "ScalingActive", status: "True" },
    { type: "ScaledToZero", status: "True" },
  ],
};

test.for([
  ["is broken with a Value target and no ready pod", { spec: valueTarget }, 0, ["broken"]],
  ["is well with one", { spec: valueTarget }, 1, ["ok", "ok"]],
  ["leaves pods that cannot be seen unchecked", { spec: valueTarget }, undefined, ["ok", "unchecked"]],
  ["needs none for an AverageValue target", {}, 0, ["ok", "ok"]],
  ["has a warning within the tolerance", { from: 5, average: "105" }, 0, ["warning", "ok"]],
  [
    "has a warning at the maximum",
    { from: 10, average: "300", limit: "TooManyReplicas" },
    10,
    ["warning", "ok"],
  ],
  ["is well at zero with a minimum of 0", { spec: { minReplicas: 0 }, status: atZero }, 0, ["ok"]],
])("the HPA link %s", async ([, given, ready, expected]) => {
  const chain = Object.assign(new Chain({}, "shop", {}, {}), {
    pods: { readiness: async () => ({ wanted: 2, ready }) },
  });
  const hpa = { ...syncedHpa(given), ...(given.status && { status: given.status }) };
  await checkHpa(chain, hpa).catch((error) => chain.links.push(error.found));
  expect(chain.links.map(({ state }) => state)).toEqual(expected);
});

test.for([
  ["one that is starting", 60, {}, undefined],
  [
    "one that never gets ready",
    700,
    { conditions: [{ type: "Ready", status: "False", reason: "ContainersNotReady" }] },
    /ContainersNotReady/,
  ],
  [
    "one between two crashes",
    60,
    { containerStatuses: [{ name: "main", restartCount: 3, state: { terminated: { reason: "Error" } } }] },
    /CrashLoopBackOff/,
  ],
])("a pod's trouble, for %s", ([, seconds, status, expected]) => {
  const pod = { metadata: { name: "p", creationTimestamp: new Date(0).toISOString() }, status };
  expect(podTrouble(pod, seconds * 1000)?.cause).toEqual(expected && expect.stringMatching(expected));
});

test("the status that a poll writes has the code that the remedy needs", async () => {
  const { status } = step(await see({ values: [FAILS] })).setStatus;
  expect(failedReading([], status).found.remedy).toMatch(/network is not at fault/);
});
