// The controller's step over a queue whose pods, counter and readings misbehave. The queue is a fluid, in whole seconds.
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { misconfigured } from "../../../scalers/contract/index.js";
import { isWorthWriting } from "../../../src/controllers/runtime/status-pace.js";
import { loadFiles } from "../../../src/diagnosis/from-files.js";
import { outcomesOf } from "../../../src/diagnosis/replay/simulate.js";
import { variantsOf } from "../../../src/diagnosis/replay/variants.js";
import { conditionOf } from "../../../src/plans/conditions.js";
import { settlementOf } from "../../../src/plans/scaled-object/hpa-drift.js";
import { stepScaledObject } from "../../../src/plans/scaled-object/step.js";
import { podTimes, summarizePods } from "../../../src/plans/target-wait/pods.js";
import { size } from "../../../src/plans/target-wait/sizing.js";
import { outcomeOfReading } from "../../../src/readings/outcome.js";
import { ScaledObjectQueries } from "../../../src/readings/scaled-object-query.js";
import { figuresIn, parseRate, parseWait } from "../../../src/resources/target-wait.js";
import { learnedRate, listTrigger, poisson, replayQueue, statedRate, worker } from "../../lab/closed-loop.js";
import { folderWith } from "../../lab/command.js";
import { prometheusTrigger } from "../../lab/objects.js";
import { see, step } from "./scaled-object-fixtures.js";

const EPOCH = Date.parse("2027-01-04T00:00:00Z");
const BOTH = { ...statedRate(30), ...learnedRate(30) };
const kind = { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments", namespaced: true };
const constant = (value) => (typeof value === "function" ? value : () => value);
const behaving = (behavior) => ({ advanced: { horizontalPodAutoscalerConfig: { behavior } } });

/**
 * Gives one entry for each poll. No HPA runs, so the count changes only where the controller sets it.
 * `arrivals`, `podRate` and `capacity` are numbers or functions of the second. `sample` and `counter` distort a reading.
 */
async function run({ annotations = BOTH, spec, triggers = [listTrigger(30)], seconds = 600, ...world }) {
  const { replicas = 11, start = 20, sample = (value) => ({ value }), counter = (count) => count } = world;
  const [arrivals, podRate, capacity] = [
    world.arrivals ?? 10,
    world.podRate ?? 1,
    world.capacity ?? Infinity,
  ].map(constant);
  const options = {
    filename: [join(folderWith({ "app.yaml": worker(triggers, undefined, spec) }), "app.yaml")],
  };
  const [{ definition, ...variant }] = (
    await variantsOf(await loadFiles(options, expect.unreachable), "worker", options)
  ).given;
  const metadata = { ...variant.object.metadata, annotations, creationTimestamp: "2020-01-01T00:00:00Z" };
  let object = { ...variant.object, metadata, status: world.status };
  let [state, hpa, backlog, finished, nextPoll, writtenAt] = [
    {},
    undefined,
    world.backlog ?? 0,
    0,
    0,
    -Infinity,
  ];
  const created = Array(replicas).fill(-start);
  const polls = [];
  for (let at = 0; at < seconds; at++) {
    const now = EPOCH + at * 1000;
    const ready = created.filter((each) => each + start <= at).length;
    if (world.restartAt === at) [state, writtenAt] = [{}, -Infinity];
    if (at >= nextPoll) {
      const pods = summarizePods(
        created.map((each) => ({
          createdAt: EPOCH + each * 1000,
          readyAt: each + start <= at ? EPOCH + (each + start) * 1000 : undefined,
        })),
      );
      const read = sample(backlog, at, finished);
      const outcomes = outcomesOf(
        definition,
        triggers.map((_, index) => (index ? { value: world.other ?? 0 } : read)),
        now,
      );
      if (read?.lowerBound) outcomes[0].reading.lowerBound = true;
      if (!read) outcomes[0].error = misconfigured("it is down");
      if (world.otherFails) outcomes[1] = { trigger: outcomes[1].trigger, error: misconfigured("a typo") };
      const completed = annotations["plimsoll.dev/completed"] && counter(finished, at);
      const target = { kind, name: "worker", replicas: created.length };
      const observed = {
        object,
        definition,
        target,
        hpa,
        ownedHpas: [],
        outcomes,
        workers: { pods, completed },
      };
      const step = stepScaledObject(state, observed, { now, monotonic: now });
      const poll = {
        at,
        ready,
        from: created.length,
        wait: backlog / Math.min(ready * podRate(at), capacity(at)),
      };
      for (const write of step.writes) {
        if (write.action === "applyHpa") {
          hpa = { ...write.desired, spec: { ...write.desired.spec, ...world.policyWrites } };
          step.state.settledHpa = settlementOf(write.desired, hpa);
        }
        if (write.action === "scale") {
          poll.why = write.reason;
          created.splice(write.to, Infinity, ...Array(Math.max(write.to - created.length, 0)).fill(at));
        }
        if (write.action !== "setStatus") continue;
        Object.assign(poll, {
          figures: figuresIn(write.status),
          condition: conditionOf(write.status, "TargetWait"),
        });
        poll.wrote = isWorthWriting(object.status, write.status, now - writtenAt);
        if (poll.wrote) [object, writtenAt] = [{ ...object, status: write.status }, now];
      }
      polls.push({ ...poll, replicas: created.length, hpa });
      [state, nextPoll] = [step.state, at + step.nextMs / 1000];
    }
    backlog += arrivals(at);
    const done = Math.min(backlog, ready * podRate(at), capacity(at));
    [backlog, finished] = [backlog - done, finished + done];
  }
  return polls;
}

const between = (polls, from, until = Infinity) => polls.filter(({ at }) => at >= from && at < until);
const most = (polls, field) => Math.max(...polls.map((poll) => poll[field]));
const lowerings = (polls) => polls.filter(({ from, replicas }) => replicas < from);
const surge = (at) => (at >= 200 ? 30 : 10);

describe("the count", () => {
  test("settles just above what the arrivals need, and says how", async () => {
    const last = (await run({ arrivals: 20, replicas: 40, start: 40 })).at(-1);
    expect(last.replicas).toBeGreaterThanOrEqual(20);
    expect(last.replicas).toBeLessThanOrEqual(23);
    expect(last.condition).toMatchObject({ status: "True", reason: "OnTime" });
    expect(last.condition.message).toMatch(
      /arrive at 20\/s and a pod finishes 1\/s.*= 21.*take 40 s to start/,
    );
  });

  test("takes a surge in one step, far past a doubling, and pods that are starting count", async () => {
    const polls = await run({ arrivals: (at) => (at === 201 ? 3_000 : 10), annotations: statedRate(60) });
    const [first, ...rest] = between(polls, 205);
    expect(first.replicas).toBeGreaterThan(5 * first.from);
    expect(first.why).toEqual({ code: "TargetWait", message: "raised by the target wait" });
    expect(most(rest, "replicas")).toBe(first.replicas);
    expect(most(between(polls, 265), "wait")).toBeLessThan(60);
  });

  test.each([
    [30, 10],
    [120, 60],
    [300, 30],
  ])(
    "meets a target of %i s for a batch that comes at once, with pods that start in %i s",
    async (targetSeconds, startSeconds) => {
      const arrivals = poisson(Array.from({ length: 900 }, (_, at) => (at === 302 ? 3_000 : 2)));
      const object = worker([listTrigger(30)], statedRate(targetSeconds));
      const { late, changes } = await replayQueue(object, {
        arrivals,
        podRate: 1,
        startSeconds,
        targetSeconds,
      });
      expect(late).toBe(0);
      expect(most(changes, "to")).toBeLessThan((2 * 3_000) / (targetSeconds - startSeconds));
    },
  );

  test("is not lowered while the wait is over the target", async () => {
    const polls = await run({ arrivals: 0, backlog: 2_500, replicas: 10, podRate: 1, capacity: 10 });
    expect(lowerings(polls).length).toBeGreaterThan(0);
    expect(lowerings(polls).filter(({ wait }) => wait > 30)).toEqual([]);
  });

  test("stays within the maximum, and says so", async () => {
    const last = (await run({ arrivals: surge, spec: { maxReplicaCount: 15 } })).at(-1);
    expect(last).toMatchObject({ replicas: 15, condition: { status: "False", reason: "Limited" } });
    expect(last.condition.message).toMatch(/limited to 15 by the maximum/);
  });

  test.each([
    [{ most: 12 }, 12],
    [{ most: 64, divides: 64 }, 32],
  ])("follows the partitions %j, and the whole lag", async (consumers, replicas) => {
    const sample = (backlog) => ({ value: Math.min(backlog, 5), backlog, consumers });
    const last = (await run({ arrivals: (at) => (at >= 200 ? 20 : 10), sample })).at(-1);
    expect(last.replicas).toBe(replicas);
    expect(last.condition.reason).toBe(replicas === 12 ? "TooFewPartitions" : "OnTime");
  });

  test("goes to zero after the cooldown, not while items flow through an empty queue, and wakes to its size", async () => {
    const arrivals = (at) => (at < 200 ? 5 : at === 401 ? 600 : 0);
    const polls = await run({ arrivals, start: 40, spec: { minReplicaCount: 0, cooldownPeriod: 60 } });
    expect(polls.find(({ replicas }) => replicas === 0).at).toBeGreaterThanOrEqual(260);
    expect(between(polls, 305, 400).filter(({ replicas }) => replicas > 0)).toEqual([]);
    expect(between(polls, 405)[0].replicas).toBeGreaterThan(20);
  });

  test.each([1, 0.02])(
    "comes down to the minimum over an empty queue, at a stated rate of %d",
    async (podRate) => {
      const polls = await run({
        annotations: statedRate(30, podRate),
        arrivals: 0,
        start: 40,
        seconds: 1_500,
      });
      expect(polls.at(-1).replicas).toBe(1);
    },
  );

  test("sizes by a formula's result", async () => {
    const triggers = ["a", "b"].map((name) => ({ ...listTrigger(30, undefined, name), name }));
    const spec = { advanced: { scalingModifiers: { formula: "a * 2 + b", target: "30" } } };
    const polls = await run({
      triggers,
      spec,
      arrivals: surge,
      sample: (backlog) => ({ value: backlog / 2 }),
    });
    expect(polls.at(-1).replicas).toBeGreaterThanOrEqual(30);
    expect(polls.at(-1).wait).toBeLessThan(30);
  });

  test.each([
    [undefined, 5],
    [{ pollingInterval: 20 }, 20],
  ])("with %j is worked out every %i s", async (spec, period) => {
    expect((await run({ spec, seconds: 60 }))[1].at).toBe(period);
  });
});

describe("the HPA", () => {
  test("gets a behavior with which it keeps a lowered count, and no count in status", async () => {
    const last = (await run({ seconds: 10 })).at(-1);
    expect(last.hpa.spec.behavior).toEqual({ scaleUp: { stabilizationWindowSeconds: 0 } });
    expect(last.figures.replicas).toBeUndefined();
  });

  test("is served the count while the controller's writes are blocked", async () => {
    const status = { conditions: [{ type: "WriteBlocked", status: "True", reason: "WriteFailed" }] };
    expect((await run({ status, seconds: 1 }))[0].figures.replicas).toBe(11);
  });

  test("whose maximum a policy rewrites still follows the work, as far as that maximum", async () => {
    const arrivals = (at) => (at >= 100 && at < 200 ? 30 : 5);
    const polls = await run({ arrivals, policyWrites: { maxReplicas: 25 } });
    expect(most(polls, "replicas")).toBe(25);
    expect(polls.at(-1).replicas).toBeLessThan(10);
  });

  test("is left to follow a written scaleUp, from a count that is written at once", async () => {
    const behavior = { scaleUp: { policies: [{ type: "Pods", value: 1, periodSeconds: 60 }] } };
    const polls = await run({ arrivals: surge, spec: behaving(behavior), seconds: 210 });
    expect(polls.filter(({ why }) => why)).toEqual([]);
    expect(polls.at(-1)).toMatchObject({ wrote: true, hpa: { spec: { behavior } } });
    expect(polls.at(-1).figures.replicas).toBeGreaterThan(15);
  });

  test.each([
    ["a written scaleDown", { spec: behaving({ scaleDown: { stabilizationWindowSeconds: 600 } }) }],
    ["another trigger", { triggers: [listTrigger(30), listTrigger(1, undefined, "other")], other: 100 }],
  ])("does the scaling in under %s, and a surge is still one step", async (_, given) => {
    const polls = await run({ ...given, arrivals: (at) => (at === 101 ? 1_000 : 10) });
    expect(lowerings(polls)).toEqual([]);
    const { replicas, figures } = between(polls, 105)[0];
    expect(replicas).toBeGreaterThan(40);
    expect(figures.replicas).toBe(replicas);
    expect(polls.at(-1).figures.replicas).toBeLessThan(15);
  });

  test("is served an external scaler's second metric as it is, and does the scaling in", async () => {
    const triggers = [{ type: "external", metadata: { scalerAddress: "scaler:9090" } }];
    const seen = await see({ spec: { triggers }, annotations: statedRate(30), replicas: 3 });
    const series = Object.entries({ queue: 0, sessions: 70 }).map(([name, value]) => ({
      labels: {},
      value,
      activity: value,
      metric: { name, target: 10 },
    }));
    const reading = { series, arrivedAt: 0, timestamp: 0 };
    const outcomes = [outcomeOfReading(seen.definition.triggers[0], reading)];
    const { status, needs } = step({ ...seen, outcomes, quota: { replicas: 3, quota: "quota gpus" } });
    const queries = new ScaledObjectQueries({ query: async () => reading }, { replicas: async () => 3 });
    const served = async (name) =>
      (await queries.answer(seen.definition, name, { ...seen.object, status })).values[0].value;
    expect([figuresIn(status).replicas, needs.wants]).toEqual([3, 7]);
    expect([await served("s0-queue"), await served("s0-sessions")]).toEqual([30, 70]);
  });

  test("follows a written behavior in a replay too", async () => {
    const behavior = { scaleUp: { policies: [{ type: "Pods", value: 2, periodSeconds: 15 }] } };
    const arrivals = poisson(Array.from({ length: 900 }, (_, at) => (at > 100 && at < 200 ? 20 : 5)));
    const object = worker([listTrigger(30)], statedRate(30), behaving(behavior));
    const { changes } = await replayQueue(object, {
      arrivals,
      podRate: 1,
      startSeconds: 10,
      targetSeconds: 30,
    });
    expect(Math.max(...changes.map(({ from, to }) => to - from))).toBe(2);
    expect(new Set(changes.map(({ by }) => by))).toEqual(new Set(["HPA"]));
    expect(changes.at(-1).to).toBeLessThan(most(changes, "to") / 2);
  });
});

describe("a pod's rate", () => {
  test("is not taken from pods that lack work: the threshold decides", async () => {
    const last = (await run({ annotations: learnedRate(30), arrivals: 2 })).at(-1);
    expect(last).toMatchObject({ replicas: 11, figures: undefined, condition: { reason: "Learning" } });
    expect(last.hpa.spec.behavior).toBeUndefined();
  });

  test.each([
    ["an ExternalMetric", { annotations: learnedRate(30) }],
    [
      "the backend",
      {
        annotations: { "plimsoll.dev/target-wait": "30s" },
        sample: (value, _, completed) => ({ value, completed }),
      },
    ],
    ["a first guess that is five times too high", { annotations: { ...BOTH, ...statedRate(30, 2.5) } }],
    [
      "a first guess that is fifty times too low",
      { annotations: { ...BOTH, ...statedRate(30, 0.01) }, seconds: 3_600 },
    ],
    ["a counter that is scraped every 30 s", { annotations: learnedRate(30), counter: held(30) }],
  ])("is learned from %s", async (_, given) => {
    const last = (await run({ podRate: 0.5, seconds: 1_200, ...given })).at(-1);
    expect(last.figures.podRate).toBeCloseTo(0.5, 1);
    expect(last.replicas).toBeLessThanOrEqual(25);
    expect(last.wait).toBeLessThan(30);
  });

  test("is found under a lag of late commits, from a threshold that kept three times the pods", async () => {
    const given = { annotations: learnedRate(30), arrivals: 300, podRate: 30, replicas: 30, start: 60 };
    const polls = await run({ ...given, sample: (backlog) => ({ value: backlog + 750 }), seconds: 3_600 });
    expect(polls.at(-1).replicas).toBeLessThanOrEqual(14);
    expect(most(polls, "wait")).toBeLessThan(30);
  });

  test("with neither a counter nor an annotation, status says what to add", async () => {
    const { condition } = (await run({ annotations: { "plimsoll.dev/target-wait": "30s" }, seconds: 10 })).at(
      -1,
    );
    expect(condition.reason).toBe("NoPodRate");
    expect(condition.message).toMatch(/add plimsoll.dev\/pod-rate.*or plimsoll.dev\/completed/);
  });

  test.each([
    ["learned", BOTH],
    ["stated", statedRate(30)],
  ])("that is %s and halves is ridden out", async (_, annotations) => {
    const polls = await run({ annotations, podRate: (at) => (at < 200 ? 1 : 0.5), seconds: 900 });
    expect(most(between(polls, 320), "wait")).toBeLessThan(30);
    expect(most(between(polls, 600), "replicas")).toBeLessThanOrEqual(26);
    expect(polls.filter(({ figures }) => figures.usefulPods)).toEqual([]);
  });

  test.each([
    ["resets", (count, at) => (at < 300 ? count : count - 2_990)],
    ["stalls", (count, at) => (at < 300 ? count : 3_000)],
    ["stalls and catches up", (count, at) => (at < 300 || at > 600 ? count : 3_000)],
    ["stalls and goes on", (count, at) => (at < 300 ? count : Math.max(count - 3_000, 3_000))],
    ["reads 0 once", (count, at) => (at === 300 ? 0 : count + 1e6)],
  ])("survives a counter that %s", async (_, counter) => {
    const polls = await run({ counter, seconds: 900 });
    expect(most(polls, "wait")).toBeLessThan(30);
    expect(most(polls, "replicas")).toBeLessThanOrEqual(16);
    expect(polls.at(-1).figures.podRate).toBeGreaterThan(0.8);
    expect(polls.at(-1).figures.podRate).toBeLessThan(1.2);
  });

  test.each([
    ["with a counter", BOTH],
    ["without one", statedRate(30)],
  ])("does not run away on a backlog of items in progress, %s", async (_, annotations) => {
    const triggers = [prometheusTrigger({ url: "http://prometheus:9090" }, "unfinished")];
    const polls = await run({
      annotations,
      triggers,
      start: 60,
      sample: (backlog) => ({ value: backlog + 50 }),
      seconds: 1_800,
    });
    expect(most(polls, "replicas")).toBeLessThanOrEqual(16);
    expect(most(polls, "wait")).toBeLessThan(30);
  });
});

/** A counter whose value changes only every `seconds`. */
function held(seconds) {
  let last = 0;
  return (count, at) => (at % seconds === 0 ? (last = count) : last);
}

describe("behind a saturated database", () => {
  const saturated = { arrivals: (at) => (at < 100 ? 10 : 20), capacity: 15, seconds: 1_800 };

  test.each([5, 20, 60])("pods that start in %i s stop being added, and status says why", async (start) => {
    const polls = await run({ ...saturated, start });
    const last = polls.at(-1);
    expect(last.condition).toMatchObject({ status: "False", reason: "Saturated" });
    expect(last.condition.message).toMatch(/no longer raise the throughput of 15\/s/);
    expect(most(polls, "replicas")).toBeLessThan(80);
    expect(new Set(between(polls, 600).map(({ replicas }) => replicas)).size).toBe(1);
  });

  test("a restart adds none either", async () => {
    const polls = await run({ ...saturated, restartAt: 900 });
    expect(new Set(between(polls, 600).map(({ replicas }) => replicas)).size).toBe(1);
  });

  test("the ceiling goes with the counter", async () => {
    const status = {
      conditions: [{ type: "Sizing", status: "True", message: "podRate=1 usefulPods=12 throughput=5" }],
    };
    const polls = await run({ status, annotations: statedRate(30), arrivals: 30, seconds: 120 });
    expect(polls.at(-1).replicas).toBeGreaterThanOrEqual(30);
  });

  test("it catches up once the database does, and lets the pods go", async () => {
    const last = (await run({ ...saturated, capacity: (at) => (at < 600 ? 15 : Infinity) })).at(-1);
    expect(last).toMatchObject({ condition: { reason: "OnTime" } });
    expect(last.figures.usefulPods).toBeUndefined();
    expect(last.replicas).toBeLessThanOrEqual(25);
  });
});

describe("no count is lowered", () => {
  const fading = { arrivals: (at) => (at < 300 ? 30 : 0), replicas: 31 };

  test("by a restart, which keeps what was learned", async () => {
    const polls = await run({
      annotations: learnedRate(30),
      arrivals: 30,
      podRate: 2,
      start: 45,
      restartAt: 400,
    });
    expect(lowerings(between(polls, 400, 480))).toEqual([]);
    expect(between(polls, 400)[0].figures).toMatchObject({ podRate: expect.closeTo(2, 1), start: 45 });
  });

  test.each([
    ["a failed read", { sample: (value, at) => (at < 300 ? { value } : null) }],
    ["a count that was cut short", { sample: (value, at) => ({ value, lowerBound: at >= 300 }) }],
    [
      "a counter that cannot be read",
      { counter: (count, at) => (at < 300 ? count : { error: "it is down" }) },
    ],
  ])("by %s", async (_, fault) => {
    expect(lowerings(between(await run(fading), 300)).length).toBeGreaterThan(0);
    const polls = await run({ ...fading, ...fault });
    expect(lowerings(between(polls, 300))).toEqual([]);
    expect(polls.at(-1).figures.podRate).toBeCloseTo(1, 0);
  });

  test("to zero by a counter that cannot be read, while items flow through an empty queue", async () => {
    const polls = await run({
      arrivals: 5,
      spec: { minReplicaCount: 0, cooldownPeriod: 60 },
      replicas: 11,
      counter: (count, at) => (at < 20 ? count : { error: "it is down" }),
    });
    expect(lowerings(between(polls, 20))).toEqual([]);
  });

  test("to zero by a restart, while items flow through an empty queue and there is no cooldown", async () => {
    const spec = { minReplicaCount: 0, cooldownPeriod: 0 };
    const polls = await run({ arrivals: 5, backlog: 1, spec, restartAt: 100, seconds: 120 });
    expect(lowerings(between(polls, 100))).toEqual([]);
  });

  test("while a cron trigger fails", async () => {
    const metadata = { timezone: "UTC", start: "0 0 * * *", end: "0 9 * * *", desiredReplicas: "31" };
    const triggers = [listTrigger(30), { type: "cron", metadata }];
    expect(lowerings(await run({ ...fading, triggers, otherFails: true }))).toEqual([]);
  });
});

test("status is written once a minute, however the queue comes and goes", async () => {
  const polls = await run({
    arrivals: (at) => (at % 200 === 100 ? 900 : at % 20 < 10 ? 25 : 0),
    start: 40,
    seconds: 1_200,
  });
  expect(new Set(polls.map(({ condition }) => condition.status))).toEqual(new Set(["True", "False"]));
  const times = between(polls, 10)
    .filter(({ wrote }) => wrote)
    .map(({ at }) => at);
  expect(times.length).toBeGreaterThan(10);
  expect(Math.min(...times.slice(1).map((at, index) => at - times[index]))).toBeGreaterThanOrEqual(60);
});

test("names the minimum that would have covered the surges, and that minimum does", async () => {
  const arrivals = poisson(
    Array.from({ length: 3_600 }, (_, at) => (at % 1_800 > 1_500 && at % 1_800 < 1_620 ? 20 : 1)),
  );
  const load = { arrivals, podRate: 1, startSeconds: 60, targetSeconds: 30 };
  const { late, status } = await replayQueue(worker([listTrigger(30)], statedRate(30)), load);
  expect(late).toBeGreaterThan(0.1);
  const [, minimum] = /Pods take 60 s to start; a minimum of (\d+) would/.exec(
    conditionOf(status, "TargetWait").message,
  );
  expect(Number(minimum)).toBeLessThan(18);
  const covered = await replayQueue(
    worker([listTrigger(30)], statedRate(30), { minReplicaCount: Number(minimum) }),
    load,
  );
  expect(covered.late).toBeLessThanOrEqual(0.01);
});

test("a malformed annotation leaves the threshold in charge, and a removed one leaves no trace", async () => {
  const [poll] = await run({ annotations: { "plimsoll.dev/target-wait": "30" }, seconds: 1 });
  expect(poll).toMatchObject({ figures: undefined, condition: { reason: "Invalid" } });
  expect(poll.condition.message).toMatch(/with its unit/);
  expect((await run({ annotations: {}, seconds: 1 }))[0].condition).toBeUndefined();
});

describe("the start-up time", () => {
  const pod = (createdAt, readyAt, more) => ({
    metadata: { creationTimestamp: new Date(EPOCH + createdAt * 1000).toISOString(), ...more?.metadata },
    status: {
      conditions: readyAt && [
        { type: "Ready", status: "True", lastTransitionTime: new Date(EPOCH + readyAt * 1000).toISOString() },
      ],
      ...more?.status,
    },
  });
  test.each([
    ["is the median", [pod(0, 40), pod(10, 52), pod(20, 600)], { ready: 3, startSeconds: 42 }],
    [
      "is not taught by a pod that never becomes ready",
      [pod(0, 40), pod(10)],
      { ready: 1, startSeconds: 40 },
    ],
    ["nor by one that became ready again", [pod(0, 90_000)], { ready: 1, startSeconds: undefined }],
    [
      "nor by one that crashed",
      [pod(0, 300, { status: { containerStatuses: [{ restartCount: 2 }] } })],
      { startSeconds: undefined },
    ],
    [
      "leaves out a pod that is being deleted",
      [pod(0, 40, { metadata: { deletionTimestamp: "now" } })],
      { ready: 0, starting: [] },
    ],
  ])("%s", (_, pods, expected) =>
    expect(summarizePods(pods.flatMap((each) => podTimes(each) ?? []))).toMatchObject(expected),
  );
});

test("reads rates and waits with their units", () => {
  expect(["2/s", "30/m", "1.8 / h", "2", "0/s", "-1/s", "2/d", "1,5/s"].map(parseRate)).toEqual([
    2,
    0.5,
    0.0005,
    ...Array(5),
  ]);
  expect(["30s", "1m30s", "2h", "30", "0s", "500ms", "25h"].map(parseWait)).toEqual([
    30,
    90,
    7_200,
    ...Array(4),
  ]);
});

test.each([[[0, 0.5]], [[0, 5, 10, 10.5]]])(
  "a surge counts at once in a poll that follows close on the last, at %j",
  (times) => {
    const timing = { target: 30, start: 10, period: 5 };
    let result = { memory: { podRate: 1 } };
    for (const at of times) {
      const reading = { at, backlog: at === times.at(-1) ? 600 : 0, workInProgress: "omitted", readyPods: 0 };
      result = size(result.memory, { reading, timing, current: 0, startingFor: [] });
    }
    expect(result.sizing.replicas).toBeGreaterThan(20);
    expect(result.sizing.surge).toBe(0);
  },
);

test("any readings give a whole count, which is never lower while items are late", () => {
  const amount = fc.oneof(fc.nat(50), fc.nat(1e6), fc.constant(1e15));
  const reading = fc.record({
    after: fc.nat(90),
    backlog: amount,
    completed: fc.option(amount, { nil: undefined }),
    readyPods: fc.nat(60),
    current: fc.nat(60),
  });
  const timing = fc.record({
    target: fc.integer({ min: 1, max: 600 }),
    start: fc.nat(600),
    period: fc.integer({ min: 1, max: 30 }),
  });
  const workInProgress = fc.constantFrom("included", "omitted", "unknown");
  const property = fc.property(
    fc.array(reading, { maxLength: 40, size: "max" }),
    timing,
    workInProgress,
    fc.constantFrom(undefined, 0.01, 100),
    (readings, timing, workInProgress, podRate) => {
      let [memory, at] = [{ podRate }, 0];
      for (const { after, current, ...rest } of readings) {
        const result = size(memory, {
          reading: { ...rest, workInProgress, at: (at += after) },
          timing,
          current,
          startingFor: [],
        });
        memory = result.memory;
        if (!result.sizing) continue;
        const { replicas, wait, podRate: rate } = result.sizing;
        expect(Number.isInteger(replicas) && replicas >= 0 && rate > 0 && rate < Infinity).toBe(true);
        if (wait > timing.target) expect(replicas).toBeGreaterThanOrEqual(current);
      }
    },
  );
  fc.assert(property, { seed: 25, numRuns: 300 });
});

test.for([
  ["is paused", { "autoscaling.keda.sh/paused-replicas": "0" }],
  ["turns invalid", { "autoscaling.keda.sh/paused": "no" }],
])("an object that %s no longer says that it is on time, and keeps what it learned", async ([, more]) => {
  const before = step(await see({ values: [1], annotations: statedRate(30) }));
  const { conditions } = step(
    await see({ status: before.status, annotations: { ...statedRate(30), ...more } }),
  );
  expect([before.conditions.TargetWait.reason, conditions.TargetWait.reason, conditions.Sizing]).toEqual([
    "OnTime",
    "BacklogUnknown",
    before.conditions.Sizing,
  ]);
});

test("pods that are never created, as under a full ResourceQuota, are not said to be on their way", async () => {
  const workers = { pods: { ready: 2, starting: [], startSeconds: 10 } };
  const seen = await see({
    values: [900],
    replicas: 9,
    spec: { maxReplicaCount: 100 },
    annotations: statedRate(30),
    workers,
  });
  const first = step(seen);
  seen.outcomes[0].reading.arrivedAt = 60_000;
  const { TargetWait } = step(seen, first.state, 60_000).conditions;
  expect([first.conditions.TargetWait.reason, TargetWait.reason]).toEqual(["CatchingUp", "PodsNotReady"]);
  expect(TargetWait.message).toContain("7 pods should have been created by now");
});
