// The bounds on what one namespace's triggers may take, and the sizes that a single tenant must still reach.
import { describe, expect, test } from "vitest";
import { UNLIMITED } from "../../../scalers/contract/account.js";
import { readBounded } from "../../../scalers/kit/http/client.js";
import { patternCompiler } from "../../../scalers/kit/pattern.js";
import { MAX_REPORTED_TRIGGERS, registerTriggerGauges } from "../../../src/telemetry/exporters/readings.js";
import { toValues } from "../../../src/readings/reading.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";
import { parseMetrics } from "../../lab/replica.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

const MIB = 2 ** 20;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const reading = (read) => ({ type: "fake", connect() {}, close() {}, read });

test.for([
  ["query", () => "shared"],
  ["server", (n) => `server-${n}`],
])("one namespace polls 5,000 triggers that each have their own %s", async ([, clientKeyOf]) => {
  const clock = fakeClock();
  const { cache } = startReplica(clock);
  const backend = fakeBackend(clock, { latencyMs: 100 });
  // The pace at the start of a term, which is one poll in 3 ms.
  const polls = times(5_000, async (n) => {
    await clock.sleep(3 * n);
    const binding = backend.binding(`q${n}`, { namespace: "shop", clientKey: clientKeyOf(n) });
    return cache.poll(binding, { arrivedAfter: -Infinity });
  });
  const outcomes = await clock.finish(Promise.allSettled(polls));
  expect(outcomes.filter(({ status }) => status === "rejected").slice(0, 1)).toEqual([]);
});

test("/metrics leaves out a namespace's triggers past the limit, says so, and keeps another's", async () => {
  const definition = (namespace, name) => ({
    ...{ kind: "ScaledJob", namespace, name },
    triggers: times(100, (index) => ({ metricName: `s${index}`, error: new Error("failing") })),
  });
  const all = [...times(52, (n) => definition("greedy", `${n}`)), definition("modest", "last")];
  const telemetry = createTelemetry("silent");
  registerTriggerGauges({ definitions: () => all }, {}, telemetry);
  const series = parseMetrics(await telemetry.registry.metrics());
  const count = (namespace) =>
    series.filter(
      ({ name, labels }) => name === "plimsoll_metric_failing" && labels.object_namespace === namespace,
    ).length;
  expect([count("greedy"), count("modest")]).toEqual([MAX_REPORTED_TRIGGERS, 100]);
  expect(series.filter(({ name }) => name === "plimsoll_triggers_over_report_limit")).toMatchObject([
    { labels: { object_namespace: "greedy" }, value: 200 },
  ]);
});

test("a backend may name 100 metrics for one trigger, and no more", () => {
  const named = (count) =>
    toValues(
      { samples: times(count, (n) => ({ value: 1, metric: { name: `m${n}`, target: 1 } })) },
      { scaler: { backendNamesMetrics: true }, series: "one" },
    );
  expect(named(100).series).toHaveLength(100);
  expect(() => named(101)).toThrow("names 101 metrics, over the limit of 100");
});

test.for([
  ["a small reading is", 1_000, 0],
  ["a reading over 1 MiB is not", 2 * MIB, 500],
])("%s read ahead of its HPA", async ([, length, waitedMs]) => {
  const clock = fakeClock();
  const { query } = startReplica(clock);
  const samples = [{ value: 1, labels: { text: "x".repeat(length) } }];
  const scaler = reading(() => clock.sleep(500).then(() => ({ samples })));
  const binding = fakeBackend(clock).binding("q", { scaler });
  let last;
  for (let round = 0; round < 6; round++) {
    last = await clock.finish(query(binding));
    await clock.advance(15_000);
  }
  expect(last).toMatchObject({ value: 1, waitedMs });
});

test("a pattern is not compiled before its namespace's turn", async () => {
  let giveTurn;
  const turn = () => new Promise((resolve) => (giveTurn = resolve));
  let compile;
  const compiler = patternCompiler("queueName", { takeTurn: turn }).then((ready) => (compile = ready));
  await new Promise(setImmediate);
  expect(compile).toBeUndefined();
  giveTurn();
  await compiler;
  expect(compile("a+")("aaa")).toBe(true);
});

test("a character that is split between two chunks of an answer is read whole", async () => {
  const chunks = [...Buffer.from('\uFEFF{"é":"😀"}')].map((byte) => Buffer.of(byte));
  expect(await readBounded(chunks, UNLIMITED)).toBe('{"é":"😀"}');
});

describe("an answer of nearly 8 MiB", () => {
  async function readOf(text, start = text, bytes = 8 * MIB - 1_000) {
    const clock = fakeClock();
    const { query, backends } = startReplica(clock, { memoryBudgetBytes: 64 * MIB });
    const body = Buffer.alloc(bytes, text);
    body.write(start);
    const scaler = reading(async (_client, _query, { account }) => ({
      samples: [{ value: (await readBounded([body], account)).length }],
    }));
    const outcome = await query(fakeBackend(clock).binding("q", { scaler, namespace: "shop" }));
    expect(backends.limits.budget.usage()).toEqual([]);
    return outcome;
  }

  test.for(["{},", "[", "<a/>"])("that repeats %s is refused before it is parsed", async (text) =>
    expect((await readOf(text)).error.message).toContain("namespace shop holds the most"),
  );

  test.for([
    ["keys that all differ", "a", `{${times(200_000, (n) => `"k${n}" : 0`)},"`],
    ["short strings that all differ", " ", `[${times(200_000, (n) => `"s${n}"`)}`],
    ["fractions", "0.5,", "[  0"],
    ["XML", "x", "\uFEFF<a>"],
  ])("of %s is refused, since its parse would hold the thread", async ([, text, start]) =>
    expect((await readOf(text, start)).error.message).toContain("too many parts to parse"),
  );

  test("is not needed to hold the thread: 2 MiB of XML text is refused, and 1 MiB is read", async () => {
    expect((await readOf("x", "<a>", 2 * MIB)).error.message).toContain("too many parts to parse");
    expect((await readOf("x", "<a>", MIB)).error).toBeUndefined();
  });

  test("of brackets inside a string is read", async () =>
    expect((await readOf("{[<", '["\\"')).error).toBeUndefined());

  test("of ordinary records is read", async () =>
    expect((await readOf('{"name":"orders","messages":12,"tags":["a"]},')).error).toBeUndefined());
});
