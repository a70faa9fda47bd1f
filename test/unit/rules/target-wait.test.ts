import { expect, test } from "vitest";
import { policyFrom } from "../../../src/catalog/policy.js";
import { review } from "../../../src/rules/review.js";
import { learnedRate, listTrigger, statedRate, worker } from "../../lab/closed-loop.js";
import { deployment, scaledJob } from "../../lab/objects.js";

const WAIT = { "plimsoll.dev/target-wait": "30s" };
const list = [listTrigger(30)];
const stream = [
  {
    type: "redis-streams",
    metadata: { address: "redis:6379", stream: "s", consumerGroup: "g", lagCount: "5" },
  },
];
const cpu = [{ type: "cpu", metricType: "Utilization", metadata: { value: "50" } }];
const formula = { advanced: { scalingModifiers: { formula: "a", target: "5" } } };
const fetch = async ({ name }) => (name === "mistyped" ? undefined : deployment(name));

test.each([
  ["a stated rate", worker(list, statedRate(30)), []],
  ["a counter", worker(list, learnedRate(30)), []],
  ["a backend that counts", worker(stream, WAIT), []],
  [
    "neither",
    worker(list, WAIT),
    [/^warning .*threshold decides.*add plimsoll.dev\/pod-rate.*or plimsoll.dev\/completed/],
  ],
  [
    "a formula, which has no counter",
    worker([{ ...stream[0], name: "a" }], WAIT, formula),
    [/^warning .*pod-rate/],
  ],
  ["a counter that does not exist", worker(list, learnedRate(30, "mistyped")), [/^error .*mistyped/]],
  ["a wait with no unit", worker(list, { "plimsoll.dev/target-wait": "30" }), [/^error .*such as 30s/]],
  ["a rate with no unit", worker(list, { ...WAIT, "plimsoll.dev/pod-rate": "2" }), [/^error .*such as 2\/s/]],
  [
    "a rate and no wait",
    worker(list, { "plimsoll.dev/pod-rate": "2/s" }),
    [/^warning .*does nothing without/],
  ],
  [
    "a mistyped name",
    worker(list, { "plimsoll.dev/target_wait": "30s" }),
    [/^warning .*plimsoll.dev\/target-wait/],
  ],
  ["no backlog", worker(cpu, statedRate(30)), [/^error .*needs a trigger/]],
  ["slow polls", worker(list, statedRate(30), { pollingInterval: 30 }), [/^warning .*too late.*remove it/]],
  [
    "a ScaledJob",
    { ...scaledJob("worker", list), metadata: { name: "worker", annotations: WAIT } },
    [/^warning .*does nothing on a ScaledJob, which starts a Job/],
  ],
])("a target wait with %s", async (_, object, expected) => {
  const metadata = { ...object.metadata, namespace: "shop" };
  const problems = await review({ ...object, metadata }, { policy: await policyFrom({}), fetch });
  const own = problems.filter(({ path }) => path[1] === "annotations" || path[1] === "pollingInterval");
  expect(own.map(({ severity, message, remedy }) => `${severity} ${message}; ${remedy}`)).toEqual(
    expected.map((each) => expect.stringMatching(each)),
  );
});
