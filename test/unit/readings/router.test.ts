import { describe, expect, onTestFinished, test, vi } from "vitest";
import { triggerStatus } from "../../../src/plans/trigger-status.js";
import { evaluateComposite } from "../../../src/readings/composite.js";
import { scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { outcomeOf } from "../../../src/readings/outcome.js";
import { toValues } from "../../../src/readings/reading.js";
import { defineScaler } from "../../../scalers/contract/index.js";
import { SCALED_OBJECT } from "../../../src/resources/kinds.js";
import { parseSelector } from "../../../src/resources/selector.js";
import { credentials, externalMetric, scaledObject } from "../../lab/objects.js";
import { echoing, servedFrom } from "../catalog/served-from.js";

const APP = "scaledobject.keda.sh/name=app";

describe("values", () => {
  test.for([
    [0.75, 0.75, undefined],
    [1.23456, 1.235, undefined],
    [0.0001, 0.001, undefined],
    [-3, 0, "a negative value is served as 0"],
    [4e16, 1e15, "the value is capped at 1e15"],
  ])("%d is served as %d", ([raw, value, note]) =>
    expect(toValues({ samples: [{ value: raw }] }, { scaler: {}, series: "one" })).toMatchObject({
      series: [{ value }],
      note,
    }),
  );

  test.for([
    ["not a finite number", [{ value: NaN }]],
    ["no data", []],
    ["10001 series, over the limit", Array(10_001).fill({ value: 1 })],
  ])("a scaler's result is refused: %s", ([message, samples]) =>
    expect(() => toValues({ samples }, { scaler: {}, series: "many" })).toThrow(message),
  );

  test("the sum of the selected series is capped, and a small series beside huge ones keeps its value", async () => {
    const series = [9e14, 9e14, 4].map((value, index) => ({ value, labels: { n: `${index}` } }));
    const { ask } = servedFrom([externalMetric("m", echoing(...series))]);
    expect((await ask("m")).reduce((a, b) => a + b)).toBeLessThanOrEqual(1e15);
    expect(await ask("m", "n=2")).toEqual([4]);
  });
});

describe("names", () => {
  test("are found in any case, each in its own namespace", async () => {
    const elsewhere = { ...externalMetric("m", echoing(2)), metadata: { name: "m", namespace: "other" } };
    const { ask } = servedFrom([
      externalMetric("m", echoing(1)),
      elsewhere,
      scaledObject("app", [echoing(3)]),
    ]);
    expect([await ask("M"), await ask("m", "", "other"), await ask("S0-Echo", APP)]).toEqual([[1], [2], [3]]);
  });

  test.for([
    ["nothing", "", "NOT_FOUND", "nothing"],
    ["s0-echo", "", "NOT_FOUND", "needs the selector scaledobject.keda.sh/name"],
    ["s0-echo", "scaledobject.keda.sh/name=other", "NOT_FOUND", "ScaledObject default/other"],
    ["s0-prometheus", APP, "FAILED_PRECONDITION", "has no metric s0-prometheus, only s0-echo"],
    [
      "s1-echo",
      APP,
      "FAILED_PRECONDITION",
      "3 series, and a trigger takes one; combine them, for example with sum()",
    ],
  ])("%s with the selector %j gives %s", async ([name, selector, code, message]) => {
    const { ask } = servedFrom([scaledObject("app", [echoing(1), echoing(1, 2, 3)])]);
    await expect(ask(name, selector)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
  });
});

test("useCachedMetrics serves a reading for pollingInterval, and otherwise it lasts 5 s", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { service } = servedFrom([
    scaledObject("app", [echoing(1), { ...echoing(2), useCachedMetrics: true }], { pollingInterval: 60 }),
  ]);
  const timeOf = async (name) =>
    (await service.getMetric({ namespace: "default", name, selector: parseSelector(APP) })).timestamp;
  const [live, cached] = [await timeOf("s0-echo"), await timeOf("s1-echo")];
  await vi.advanceTimersByTimeAsync(50_000);
  expect([(await timeOf("s0-echo")) - live, (await timeOf("s1-echo")) - cached]).toEqual([50_000, 0]);
});

/** Serves objects whose trigger type is `scripted`, in simulated time. */
function scripted(object, read) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const scaler = defineScaler({
    type: "scripted",
    parameters: {},
    defaultTarget: 1,
    prepare: () => ({ endpoint: "", query: "" }),
    connect: () => undefined,
    read: async () => read(),
    close() {},
  });
  return servedFrom([object], { scalers: new Map([[scaler.type, scaler]]) });
}

describe("an ExternalMetric whose backend fails after one read", () => {
  test.for([
    [{}, 5],
    [{ maxAge: "1m" }, 60],
    [{ staleOnError: "30s" }, 35],
    [{ maxAge: "1m", staleOnError: "30s" }, 90],
  ])("with %j is served for %d s", async ([settings, seconds]) => {
    const read = vi
      .fn()
      .mockResolvedValueOnce({ samples: [{ value: 7 }] })
      .mockRejectedValue(new Error("down"));
    const { ask } = scripted(externalMetric("m", { type: "scripted", ...settings }), read);
    expect(await ask("m")).toEqual([7]);
    await vi.advanceTimersByTimeAsync(seconds * 1000 - 100);
    expect(await ask("m")).toEqual([7]);
    // Only staleOnError asks the backend first.
    expect(read.mock.calls.length > 1).toBe("staleOnError" in settings);
    await vi.advanceTimersByTimeAsync(200);
    await expect(ask("m")).rejects.toThrow("down");
  });
});

test.for([
  [{ samples: [{ value: 2 }] }, "2", undefined],
  [{ samples: [{ value: 0 }], noData: true }, "0", "no data"],
  [{ samples: [{ value: -3 }] }, "0", "a negative value is served as 0"],
  [{ samples: [{ value: 4e16 }] }, "1000000000000000", "the value is capped at 1e15"],
  [{ samples: [{ value: -1 }], noData: true }, "0", "no data; a negative value is served as 0"],
])("status reports %j as %s, with the note %s", async ([measurement, value, note]) => {
  const { catalog, cache } = scripted(scaledObject("app", [{ type: "scripted" }]), () => measurement);
  const { triggers } = await catalog.find(scaledObjectKind, "default", "app");
  const outcome = await outcomeOf(triggers[0], (binding) => cache.poll(binding, { arrivedAfter: -Infinity }));
  expect(triggerStatus([outcome], { triggers: [{ metric: "s0-scripted", note: "old" }] }).triggers).toEqual([
    { metric: "s0-scripted", value, note, time: expect.any(String) },
  ]);
});

describe("fallback", () => {
  const failing = {
    type: "echo",
    name: "a",
    metadata: { target: "10" },
    authenticationRef: { name: "auth" },
  };

  function withFailures(numberOfFailures, trigger, spec = {}, readyPods = 4) {
    const object = scaledObject("app", [trigger], {
      fallback: { failureThreshold: 3, replicas: 6 },
      ...spec,
    });
    const served = servedFrom([object, credentials("auth", { password: "wrong" })], {
      live: { readyPods: async () => readyPods },
    });
    served.source.store(SCALED_OBJECT).get("default", "app").status = {
      health: { "s0-echo": { numberOfFailures } },
    };
    return served.ask(spec.advanced ? "composite-metric" : "s0-echo", APP);
  }

  test("gives the HPA the error up to the threshold", () =>
    expect(withFailures(3, failing)).rejects.toThrow("was refused"));
  test("then gives the target times the count", async () =>
    expect(await withFailures(4, failing)).toEqual([60]));
  test("is not served for a trigger that is misconfigured", () =>
    expect(withFailures(4, { ...failing, authenticationRef: { name: "missing" } })).rejects.toThrow(
      "does not exist",
    ));
  test("gives way to a real value at once", async () =>
    expect(await withFailures(4, echoing(2))).toEqual([2]));
  test("is divided among the ready pods for a Value target, rounding down", async () =>
    expect(await withFailures(4, { ...failing, metricType: "Value" }, {}, 7)).toEqual([8.571]));
  test("is an error for a Value target with no ready pod", () =>
    expect(withFailures(4, { ...failing, metricType: "Value" }, {}, 0)).rejects.toThrow("needs a ready pod"));
  test("uses a formula's target, also one that is not whole", async () =>
    expect(
      await withFailures(4, failing, { advanced: { scalingModifiers: { formula: "a", target: "0.5" } } }),
    ).toEqual([3]));
});

describe("activation", () => {
  async function outcomesOf(triggers, spec) {
    const { catalog, cache } = servedFrom([scaledObject("app", triggers, spec)]);
    const definition = await catalog.find(scaledObjectKind, "default", "app");
    const poll = (binding) => cache.poll(binding, { arrivedAfter: -Infinity });
    const all = definition.triggers.map((trigger) => outcomeOf({ ...trigger, activation: -1 }, poll));
    return { ...definition, outcomes: await Promise.all(all) };
  }

  test("of -1 is compared with a negative value before that is served as 0", async () => {
    const { outcomes } = await outcomesOf([echoing(-5), echoing(-0.5)]);
    expect(outcomes.flatMap(({ metrics }) => metrics)).toMatchObject([
      { value: 0, active: false },
      { value: 0, active: true },
    ]);
  });

  test.for([
    ["a", { value: 0, active: false }],
    ["a + 4.5", { value: 0, active: true }],
    ["a + 12", { value: 7, active: true }],
  ])("of -1 in the formula %s, where a is -5, gives %j", async ([text, expected]) => {
    const advanced = { scalingModifiers: { formula: text, target: "1", activationTarget: "-1" } };
    const { spec, formula, outcomes } = await outcomesOf([{ ...echoing(-5), name: "a" }], { advanced });
    expect(evaluateComposite(spec, formula, outcomes, {})).toMatchObject(expected);
  });

  test("is never decided by an activity that is not a number", () =>
    expect(() => toValues({ samples: [{ value: 1, activity: NaN }] }, { scaler: {}, series: "one" })).toThrow(
      "the activity is not a finite number",
    ));
});

test("a long selector over many series is refused, and a short one is answered", async () => {
  const series = Array.from({ length: 1_000 }, (_, n) => ({ value: 1, labels: { n: `${n}` } }));
  const { ask } = servedFrom([externalMetric("m", echoing(...series))]);
  await expect(ask("m", Array(501).fill("n>0").join())).rejects.toThrow("501 terms times the 1000 series");
  expect(await ask("m", "n=7")).toEqual([1]);
});

describe("an HPA that lacks a limit, beside 4 replicas at 10 each, is served", () => {
  function served(reason, value, metricType, ready = 4) {
    const { metadata, ...trigger } = echoing(value);
    const object = scaledObject("app", [{ ...trigger, metricType, metadata: { ...metadata, target: "10" } }]);
    const { source, ask } = servedFrom([object], {
      live: { replicas: async () => 4, readyPods: async () => ready },
    });
    const conditions = [{ type: "HPAHeld", status: "True", reason, message: "it is held" }];
    source.store(SCALED_OBJECT).get("default", "app").status = { conditions };
    return ask("s0-echo", APP);
  }

  test.for([
    ["no less than keeps them", "ScaleInHeld", 5, undefined, 40],
    ["more, if it may scale out", "ScaleInHeld", 70, undefined, 70],
    ["a Value target itself", "ScaleInHeld", 5, "Value", 10],
    ["no more than keeps them", "ScaleOutHeld", 70, undefined, 40],
  ])("%s", async ([, reason, value, metricType, expected]) =>
    expect(await served(reason, value, metricType)).toEqual([expected]),
  );
  test.for([
    [15, 10],
    [70, 70],
  ])("for a Value of %d, which it multiplies by the one ready pod, %d", async ([value, expected]) =>
    expect(await served("ScaleInHeld", value, "Value", 1)).toEqual([expected]),
  );
  test("nothing, if it may go neither way", () =>
    expect(served("ScalingHeld", 5)).rejects.toThrow("it is held"));
});

describe("a lower bound, beside 4 replicas at 10 each,", () => {
  const partial = (value) => {
    const { type, metadata } = echoing({ value, lowerBound: true });
    return { type, name: "a", metadata: { ...metadata, target: "10" } };
  };
  const live = { replicas: async () => 4 };
  const advanced = { scalingModifiers: { formula: "a", target: "10" } };

  test.for([
    [5, 40],
    [70, 70],
  ])("of %d is served to a ScaledObject's HPA as %d", async ([value, expected]) => {
    const asked = (metric, spec) =>
      servedFrom([scaledObject("app", [partial(value)], spec)], { live }).ask(metric, APP);
    expect([await asked("s0-echo"), await asked("composite-metric", { advanced })]).toEqual([
      [expected],
      [expected],
    ]);
  });
});
