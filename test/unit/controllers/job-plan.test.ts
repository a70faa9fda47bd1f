import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { jobFacts, podFacts } from "../../../src/plans/scaled-job/jobs.js";
import { demandFor } from "../../../src/plans/scaled-job/demand.js";
import { canReplace, isTooSoon, planCreation, planUpkeep } from "../../../src/plans/scaled-job/plan.js";
import { buildJob, jobNamePrefix, sequenceOf, templateHash } from "../../../src/plans/scaled-job/template.js";
import { jobTemplate } from "../../lab/objects.js";

const SEEDED = { seed: 20261225, numRuns: 2_000 };
const metric = (value, target = 1) => ({ value, target, active: value > 0 });

function create({
  queue = 10,
  target,
  metrics = [metric(queue, target)],
  min,
  max,
  running = 0,
  someFailed = false,
  ...rest
}) {
  const { pending, ...scalingStrategy } = { pending: 0, ...rest };
  return demandFor(
    { minReplicaCount: min, maxReplicaCount: max, scalingStrategy },
    { metrics, running, pending, someFailed },
  ).create;
}

const table = (base, rows) =>
  test.for(rows)("%s", ([, change, expected]) => expect(create({ ...base, ...change })).toBe(expected));

describe("default", () =>
  table({}, [
    ["starts one Job per message", {}, 10],
    ["subtracts the running Jobs", { running: 4 }, 6],
    ["starts none when enough are running", { running: 12 }, 0],
    ["rounds up", { target: 3 }, 4],
    ["does not round an exact quotient up", { queue: 7.7, target: 1.1 }, 7],
    ["starts no more Jobs than messages", { queue: 1, target: 0.25 }, 1],
    ["stops at the maximum", { max: 6, running: 2 }, 4],
    ["stops at 100 with no maximum", { queue: 1e15 }, 100],
    ["starts nothing while idle", { queue: 0 }, 0],
    ["fills the minimum first", { min: 3, running: 1 }, 2],
    ["keeps the minimum beside the work", { min: 3, running: 3, queue: 2 }, 2],
    ["keeps the minimum while the trigger fails", { min: 1, metrics: [], someFailed: true }, 1],
    ["holds a minimum above the maximum to the maximum", { min: 9, max: 5, running: 5 }, 0],
  ]));

describe("with no strategy", () => {
  const omitting = (value, target) => ({ ...metric(value, target), workInProgress: "omitted" });
  table({ metrics: [omitting(7)], running: 23 }, [
    ["a queue that drops what Jobs take gets a Job for each item", {}, 7],
    ["less the Jobs that are yet to take one", { pending: 3 }, 4],
    ["`default`, written out, subtracts them all", { strategy: "default" }, 0],
    ["unseen pods count as pending", { metrics: [omitting(30)], pending: undefined }, 7],
    ["an idle trigger beside it changes nothing", { metrics: [omitting(7), metric(0)] }, 7],
    [
      "beside one that includes work in progress, it is not hidden",
      { metrics: [omitting(7), metric(25)] },
      7,
    ],
    ["nor is that one's work counted twice", { metrics: [omitting(1), metric(25)] }, 2],
  ]);

  describe("7 that wait, beside a value that includes work in progress", () =>
    table(
      { running: 23 },
      [
        ["sum", "the Jobs at work hide none of the 7", 1, 7],
        ["sum", "they are taken off the other value once", 25, 9],
        ["avg", "the Jobs at work hide none of the 7", 1, 4],
        ["avg", "they are taken off the other value once", 28, 6],
        ["min", "nothing waits for the other", 1, 0],
      ].map(([how, what, other, expected]) => [
        `${how}: ${what}`,
        { multipleScalersCalculation: how, metrics: [omitting(7), metric(other)] },
        expected,
      ]),
    ));

  test("in a sum, another trigger's work never means fewer Jobs", () => {
    const loads = fc.record({ min: fc.nat(3), running: fc.nat(99), pending: fc.nat(9) });
    fc.assert(
      fc.property(loads, fc.nat(50), fc.array(fc.nat(50), { maxLength: 2 }), (load, waiting, others) => {
        const sum = (...metrics) =>
          create({
            ...load,
            running: load.running + load.pending,
            metrics,
            multipleScalersCalculation: "sum",
          });
        const alone = sum(omitting(waiting));
        expect(sum(omitting(waiting), ...others.map((value) => metric(value)))).toBeGreaterThanOrEqual(alone);
      }),
      SEEDED,
    );
  });

  describe("a value that has had to include the 23 running Jobs' items", () => {
    const full = (value, target) => ({ ...omitting(value, target), surelyWaiting: 32 });
    table({ metrics: [full(63)], running: 23 }, [
      ["starts Jobs for the others", {}, 40],
      ["less the Jobs that are yet to take one", { metrics: [full(60)], pending: 3 }, 37],
      ["also under accurate", { strategy: "accurate" }, 40],
      ["and beside another trigger", { metrics: [full(63), metric(25)] }, 40],
      ["`default` subtracts them only once", { strategy: "default" }, 40],
      ["each Job holds its target", { metrics: [full(215, 5)] }, 20],
      ["Jobs that delete their item at once hide none that surely wait", { metrics: [full(35)] }, 32],
    ]);
  });

  test("triggers that all omit work in progress are counted as under accurate", () => {
    const metrics = fc.array(
      fc.tuple(fc.nat(200), fc.integer({ min: 1, max: 9 })).map((pair) => omitting(...pair)),
      { maxLength: 3 },
    );
    const multipleScalersCalculation = fc.constantFrom("max", "min", "sum", "avg");
    const loads = fc.record({
      metrics,
      multipleScalersCalculation,
      min: fc.nat(3),
      running: fc.nat(99),
      pending: fc.nat(9),
    });
    fc.assert(
      fc.property(loads, (load) => create(load) === create({ ...load, strategy: "accurate" })),
      SEEDED,
    );
  });
});

describe("custom", () =>
  table(
    { strategy: "custom", customScalingQueueLengthDeduction: 1, customScalingRunningJobPercentage: "0.5" },
    [
      ["deducts, and counts a share of the running Jobs", { running: 5 }, 7],
      ["caps the total and not just each poll", { queue: 50, max: 10, running: 8 }, 2],
      ["is the default without a valid share", { running: 5, customScalingRunningJobPercentage: "half" }, 5],
    ],
  ));

describe("accurate", () =>
  table({ strategy: "accurate" }, [
    ["ignores Jobs that have taken their message", { running: 4 }, 10],
    ["starts none for messages whose Jobs are pending", { queue: 4, running: 4, pending: 4 }, 0],
    ["fills up to the maximum", { max: 12, running: 5, pending: 1 }, 7],
    ["starts none while pods cannot be seen", { pending: undefined }, 0],
  ]));

describe("eager", () =>
  table({ strategy: "eager" }, [
    ["starts Jobs for all that is queued", { running: 4 }, 10],
    ["uses the room that is left", { max: 10, running: 4, pending: 1 }, 5],
    ["starts none while pods cannot be seen", { pending: undefined }, 0],
  ]));

describe("several triggers", () =>
  table({ metrics: [metric(100, 50), metric(6), metric(0)] }, [
    ["max takes the one that wants most Jobs, not the largest value", {}, 6],
    ["min takes the active one that wants fewest", { multipleScalersCalculation: "min" }, 2],
    ["sum adds them", { multipleScalersCalculation: "sum" }, 8],
    ["avg averages the active ones", { multipleScalersCalculation: "avg" }, 4],
    ["max goes on while one fails", { someFailed: true }, 6],
    ["min waits while one fails", { multipleScalersCalculation: "min", someFailed: true }, 0],
    ["avg waits while one fails", { multipleScalersCalculation: "avg", someFailed: true }, 0],
  ]));

test.for([
  ["eager", 1_000, true],
  ["custom", 1_000, true],
  ["eager", 29_000, false],
  ["default", 1_000, false],
])("under %s, a run %i ms after the last Job is too soon: %s", ([strategy, now, expected]) =>
  expect(isTooSoon({ scalingStrategy: { strategy }, pollingInterval: 30 }, [{ createdAt: 0 }], now)).toBe(
    expected,
  ),
);

describe("pending Jobs", () => {
  const pod = (phase, ...types) =>
    podFacts({
      metadata: {},
      status: { phase, conditions: types.map((type) => ({ type, status: "True" })) },
    });
  test.for([
    ["include one with no pod", [], undefined, 0],
    ["include one whose pod failed and is retried", [pod("Failed"), pod("Pending")], undefined, 0],
    ["exclude one whose pod runs", [pod("Running")], undefined, 1],
    [
      "include one that lacks a listed condition",
      [pod("Running", "PodScheduled")],
      ["PodScheduled", "Ready"],
      0,
    ],
    [
      "exclude one that has them all",
      [pod("Running", "PodScheduled", "Ready")],
      ["PodScheduled", "Ready"],
      1,
    ],
  ])("%s", ([, pods, pendingPodConditions, expected]) => {
    const spec = { scalingStrategy: { strategy: "accurate", pendingPodConditions } };
    expect(
      planCreation(spec, { jobs: [{}], podsOf: () => pods }, { metrics: [metric(1)], someFailed: false })
        .create,
    ).toBe(expected);
  });

  const backingOff = { waiting: { reason: "CrashLoopBackOff" } };
  test.for([
    ["include one in a crash loop", "work", backingOff, 0],
    ["include one that has just crashed", "work", { terminated: { exitCode: 1 } }, 0],
    ["exclude one that has just finished", "work", { terminated: { exitCode: 0 } }, 1],
    ["exclude one where only an injected container crashes", "istio-proxy", backingOff, 1],
    ["exclude one in a crash loop if accurate is written out, as in KEDA", "work", backingOff, 1, "accurate"],
  ])("%s", ([, name, state, expected, strategy]) => {
    const status = { phase: "Running", containerStatuses: [{ name, state }] };
    const snapshot = { jobs: [{ containers: ["work"] }], podsOf: () => [podFacts({ metadata: {}, status })] };
    const metrics = [{ ...metric(1), workInProgress: "omitted" }];
    expect(
      planCreation({ scalingStrategy: { strategy } }, snapshot, { metrics, someFailed: false }).create,
    ).toBe(expected);
  });
});

describe("the template's hash", () => {
  const base = {
    args: ["run"],
    ports: [{ containerPort: 80 }],
    resources: { limits: { cpu: 1, memory: "1Gi" } },
  };
  test.for([
    ["ignores key order", Object.fromEntries(Object.entries(base).reverse()), true],
    [
      "ignores empty values",
      { ...base, env: [], securityContext: { capabilities: {} }, workingDir: "", lifecycle: null },
      true,
    ],
    [
      "ignores a default that KEDA's CRD fills in",
      { ...base, ports: [{ containerPort: 80, protocol: "TCP" }] },
      true,
    ],
    [
      "ignores the spelling of a quantity",
      { ...base, resources: { limits: { cpu: "1000m", memory: "1024Mi" } } },
      true,
    ],
    ["sees an image", { ...base, image: "worker:2" }, false],
    ["sees an empty argument", { ...base, args: ["run", ""] }, false],
    ["sees a zero", { ...base, securityContext: { runAsUser: 0 } }, false],
    ["sees a false", { ...base, securityContext: { privileged: false } }, false],
  ])("%s", ([, container, same]) =>
    expect(templateHash(jobTemplate(container)) === templateHash(jobTemplate(base))).toBe(same),
  );

  test("ignores the divisor that a round trip through Go adds", () => {
    const hashWith = (more) =>
      templateHash(
        jobTemplate({
          env: [{ name: "CPUS", valueFrom: { resourceFieldRef: { resource: "limits.cpu", ...more } } }],
        }),
      );
    expect(hashWith({ divisor: "0" })).toBe(hashWith({}));
  });

  // Running Jobs carry this. If it changes, an upgrade deletes them all: raise HASH_VERSION instead.
  test("is stable between releases", () =>
    expect(templateHash(jobTemplate(base))).toBe("v1-162f8f84259d05a8d5dfb5cfcad391c2"));
});

describe("upkeep", () => {
  const scaledJob = { metadata: { name: "work", namespace: "default", uid: "abcdef-1", generation: 2 } };
  const upkeep = (spec, jobs) => planUpkeep(scaledJob, spec, { jobs, podsOf: () => [{ ran: "all" }] }, 0);
  const spec = {
    rollout: { strategy: "immediate" },
    jobTargetRef: jobTemplate(),
    successfulJobsHistoryLimit: 100,
    failedJobsHistoryLimit: 100,
  };

  function job({
    name = "job",
    image = "worker:1",
    annotations,
    metadata,
    end,
    at = "2026-01-01T00:00:00Z",
  } = {}) {
    const built = buildJob(scaledJob, jobTemplate({ image }), name);
    Object.assign(built.metadata.annotations, annotations);
    Object.assign(built.metadata, metadata);
    return jobFacts({
      ...built,
      status: { conditions: end && [{ type: end, status: "True", lastTransitionTime: at }] },
    });
  }
  const old = { image: "worker:0" };

  test.for([
    ["replaces a running Job of another template", old, {}, true],
    ["does so under the spelling `default`", old, { rollout: { strategy: "default" } }, true],
    ["keeps it under gradual", old, { rollout: { strategy: "gradual" } }, false],
    [
      "lets the older rolloutStrategy win",
      old,
      { rolloutStrategy: "gradual", rollout: { strategy: "immediate" } },
      false,
    ],
    ["keeps one of another generation", { annotations: { "scaledjob.keda.sh/generation": "1" } }, {}, false],
    [
      "keeps one with no hash",
      { ...old, annotations: { "plimsoll.dev/template-hash": undefined } },
      {},
      false,
    ],
    [
      "keeps one with a hash from a later release",
      { ...old, annotations: { "plimsoll.dev/template-hash": "v2-abc" } },
      {},
      false,
    ],
    ["keeps one that it does not own", { ...old, metadata: { ownerReferences: [] } }, {}, false],
    ["leaves a finished one to the history limits", { ...old, end: "Complete" }, {}, false],
    ["does not delete one twice", { ...old, metadata: { deletionTimestamp: "now" } }, {}, false],
  ])("%s", ([, facts, change, replaced]) =>
    expect(upkeep({ ...spec, ...change }, [job(facts)]).replace).toHaveLength(Number(replaced)),
  );

  describe("with no rollout strategy", () => {
    const now = Date.parse("2030-01-01T01:00:00Z");
    const { name } = jobTemplate().template.spec.containers[0];
    const waiting = (reason) => ({ containerStatuses: [{ name, state: { waiting: { reason } } }] });
    const init = (name, state) => ({
      ...waiting("ImagePullBackOff"),
      initContainerStatuses: [{ name, state }],
    });
    const onNode = (status, at = "2030-01-01T00:59:59Z") => ({
      spec: { nodeName: "node" },
      status: {
        phase: "Pending",
        conditions: [{ type: "PodScheduled", status: "True", lastTransitionTime: at }],
        ...status,
      },
    });
    const suspension = (status) => ({ conditions: [{ type: "Suspended", status }] });
    const startTime = "2030-01-01T00:00:00Z";
    const madeAt = (creationTimestamp) => ({ metadata: { creationTimestamp } });
    const ignoring = { spec: { podFailurePolicy: { rules: [{ action: "Ignore" }] } } };
    const crashed = {
      name: "fetch",
      state: { waiting: { reason: "ErrImagePull" } },
      lastState: { terminated: {} },
    };
    test.for([
      ["replaces a Job with no pod", [], {}, true],
      ["replaces one whose pod has no node", [{ status: { phase: "Pending" } }], { active: 1 }, true],
      ["replaces one whose image cannot be pulled", [onNode(waiting("ImagePullBackOff"))], {}, true],
      [
        "replaces one where only an injected container ran",
        [onNode(init("istio-init", { terminated: {} }))],
        {},
        true,
      ],
      [
        "replaces one that has waited an hour for a volume",
        [onNode(waiting("ContainerCreating"), "2030-01-01T00:00:00Z")],
        {},
        true,
      ],
      ["keeps one that a node may just have started", [onNode(waiting("ContainerCreating"))], {}, false],
      ["keeps one whose pod runs", [{ status: { phase: "Running" } }], {}, false],
      ["keeps one whose own init container ran", [onNode(init("fetch", { terminated: {} }))], {}, false],
      ["keeps one that retries a failed pod", [{ status: { phase: "Failed" } }, {}], {}, false],
      ["keeps one whose earlier pod is gone", [{}], { succeeded: 1 }, false],
      ["keeps one with a pod that the watch has yet to show", [], { active: 1 }, false],
      ["keeps one while pods cannot be seen", undefined, {}, false],
      [
        "keeps one whose init container awaits its restart",
        [onNode({ initContainerStatuses: [crashed] })],
        {},
        false,
      ],
      [
        "keeps one whose ended pod is yet to be counted",
        [],
        { uncountedTerminatedPods: { failed: ["u"] } },
        false,
      ],
      ["replaces one that has always been suspended", [], suspension("True"), true],
      ["replaces one that a queue has since admitted", [{}], suspension("False"), true, { generation: 2 }],
      ["keeps one that was suspended later", [], suspension("True"), false, { generation: 2 }],
      ["keeps one that was suspended and resumed", [{}], suspension("False"), false, { generation: 3 }],
      ["keeps one whose parallelism was lowered", [], {}, false, { generation: 2 }],
      [
        "replaces one that ignores evictions, on its first pod",
        [madeAt(startTime)],
        { startTime },
        true,
        ignoring,
      ],
      ["keeps that one on a later pod", [madeAt("2030-01-01T00:00:10Z")], { startTime }, false, ignoring],
      ["keeps that one between two pods", [], { startTime }, false, ignoring],
    ])("%s", ([, pods, status, replaced, { generation = 1, spec: more } = {}]) => {
      const template = { ...jobTemplate(old), ...more };
      template.template.spec.initContainers = [{ name: "fetch" }];
      const built = buildJob(scaledJob, template, "job");
      const jobs = [jobFacts({ ...built, metadata: { ...built.metadata, generation }, status })];
      const podsOf = pods && (() => pods.map((pod) => podFacts({ metadata: {}, ...pod })));
      const { replace } = planUpkeep(scaledJob, { ...spec, rollout: {} }, { jobs, podsOf }, now);
      expect(replace).toEqual(replaced ? jobs : []);
    });
  });

  test("prunes by the time of finishing, and counts failures apart", () => {
    const jobs = [
      job({ name: "late", end: "Failed", at: "2026-01-03T00:00:00Z" }),
      job({ name: "early", end: "Failed", at: "2026-01-02T00:00:00Z" }),
      job({ name: "done", end: "Complete" }),
      job({ name: "running" }),
    ];
    const { prune } = upkeep({ ...spec, successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 1 }, jobs);
    expect(prune.map(({ metadata }) => metadata.name)).toEqual(["early"]);
  });

  test("names fit a label, whatever the ScaledJob's name, and give their number back", () => {
    const prefix = jobNamePrefix({
      metadata: { name: `${"a".repeat(39)}.${"b".repeat(23)}`, uid: "abcdef-1" },
    });
    expect(`${prefix}1234567890`).toMatch(/^[a-z0-9][a-z0-9-]{0,61}$/);
    expect([
      sequenceOf(prefix, `${prefix}17`),
      sequenceOf(prefix, `${prefix}17-x7k2p`),
      sequenceOf(prefix, "work-12345"),
    ]).toEqual([17, 0, 0]);
  });

  const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const anySpec = fc.record({
    minReplicaCount: optional(fc.nat(30)),
    maxReplicaCount: fc.integer({ min: 1, max: 30 }),
    successfulJobsHistoryLimit: fc.nat(3),
    failedJobsHistoryLimit: fc.nat(3),
    jobTargetRef: fc.constant(jobTemplate({ resources: {} })),
    rollout: fc.record({ strategy: fc.constantFrom("immediate", "default", "gradual", undefined) }),
    scalingStrategy: fc.record({
      strategy: fc.constantFrom("default", "custom", "accurate", "eager"),
      multipleScalersCalculation: fc.constantFrom("max", "min", "avg", "sum"),
      customScalingQueueLengthDeduction: fc.integer({ min: -20, max: 20 }),
      customScalingRunningJobPercentage: fc.constantFrom("0", "0.5", "-1", "2", "x"),
    }),
  });
  const anyJob = fc.record({
    image: fc.constantFrom("worker:0", "worker:1"),
    end: fc.constantFrom(undefined, undefined, "Complete", "Failed"),
    annotations: fc.constantFrom(
      {},
      { "scaledjob.keda.sh/generation": "1" },
      { "plimsoll.dev/template-hash": undefined },
    ),
  });
  const anyMetric = fc
    .tuple(fc.double({ min: 0, max: 1e15, noNaN: true }), fc.double({ min: 0.001, max: 1e6, noNaN: true }))
    .map((pair) => metric(...pair));

  test("no plan ever exceeds the maximum", () => {
    fc.assert(
      fc.property(
        anySpec,
        fc.array(anyJob, { maxLength: 40 }),
        fc.array(anyMetric, { maxLength: 3 }),
        fc.boolean(),
        (drawn, facts, metrics, started) => {
          const running = facts.filter(({ end }) => !end).length;
          const snapshot = { jobs: facts.map(job), podsOf: () => [{ started, down: [] }] };
          const { create } = planCreation(drawn, snapshot, { metrics, someFailed: false });
          expect(Number.isInteger(create) && create >= 0).toBe(true);
          expect(running + create).toBeLessThanOrEqual(Math.max(drawn.maxReplicaCount, running));
        },
      ),
      SEEDED,
    );
  });

  test("no plan ever deletes a running Job that is up to date, has no hash, or is not under immediate", () => {
    fc.assert(
      fc.property(anySpec, fc.array(anyJob, { maxLength: 20 }), (drawn, facts) => {
        const jobs = facts.map(job);
        const { replace, prune } = upkeep(drawn, jobs);
        facts.forEach(({ image, end, annotations }, index) => {
          const mayGo =
            image === "worker:0" &&
            !("plimsoll.dev/template-hash" in annotations) &&
            ["immediate", "default"].includes(drawn.rollout.strategy);
          if (!end) expect([...replace, ...prune].includes(jobs[index])).toBe(mayGo);
        });
      }),
      SEEDED,
    );
  });
});

test.for([
  ["goes ahead on good readings", "default", true, false, true],
  ["waits while a trigger fails", "default", true, true, false],
  ["needs no pods under the default strategy", "default", false, false, true],
  ["waits for pods under accurate", "accurate", false, false, false],
])("a rollout %s", ([, strategy, seesPods, someFailed, expected]) => {
  const snapshot = { podsOf: seesPods ? () => [] : undefined };
  expect(canReplace({ scalingStrategy: { strategy } }, snapshot, { someFailed })).toBe(expected);
});
