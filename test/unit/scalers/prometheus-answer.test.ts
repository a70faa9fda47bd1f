import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { UNLIMITED } from "../../../scalers/contract/account.js";
import { MetricError } from "../../../scalers/contract/index.js";
import { readAnswer } from "../../../scalers/kit/http/prometheus-answer.js";

const SEEDED = { seed: 1024, numRuns: 1000 };
const SECRET = "hunter2";

const url = new URL("http://127.0.0.1:9090");
const read = (body, ignoreNullValues, status = 200, account = UNLIMITED) =>
  readAnswer({ url, status, body: JSON.stringify(body) }, account, ignoreNullValues);
const success = (resultType, result) => ({ status: "success", data: { resultType, result } });
const vector = (series) =>
  success(
    "vector",
    series.map(([metric, value]) => ({ metric, value: [1, String(value)] })),
  );

const finite = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => !Object.is(value, -0));
const labels = fc.record({ __name__: fc.constantFrom("a", "b"), queue: fc.constantFrom(..."wxyz") });
const seriesOf = (value, minLength) =>
  fc.uniqueArray(fc.tuple(labels, value), {
    minLength,
    maxLength: 5,
    selector: ([metric]) => JSON.stringify(metric),
  });

test("every series keeps its value and labels, and its name only if that tells it apart", async () => {
  await fc.assert(
    fc.asyncProperty(seriesOf(finite, 1), fc.boolean(), async (series, ignoreNullValues) => {
      const needsName = new Set(series.map(([{ queue }]) => queue)).size < series.length;
      expect(await read(vector(series), ignoreNullValues)).toEqual({
        samples: series.map(([metric, value]) => ({
          value,
          labels: needsName ? metric : { queue: metric.queue },
        })),
      });
    }),
    SEEDED,
  );
});

test("no series, NaN or an infinity is 0 only with ignoreNullValues, and is then marked", async () => {
  const lacking = seriesOf(fc.oneof(finite, fc.constantFrom("NaN", "+Inf", "-Inf")), 0).filter(
    (series) => series.length === 0 || series.some(([, value]) => typeof value === "string"),
  );
  await fc.assert(
    fc.asyncProperty(lacking, async (series) => {
      await expect(read(vector(series), false)).rejects.toThrow("ignoreNullValues");
      const values =
        series.length > 0 ? series.map(([, value]) => (typeof value === "string" ? 0 : value)) : [0];
      expect(await read(vector(series), true)).toMatchObject({
        noData: true,
        samples: values.map((value) => ({ value })),
      });
    }),
    SEEDED,
  );
});

test("any answer gives finite values, or an error that repeats none of it", async () => {
  const junk = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant(SECRET));
  const point = fc.oneof(junk, fc.tuple(fc.nat(), fc.oneof(junk, fc.constantFrom("", "1", "1e999"))));
  const series = fc.record({ metric: fc.oneof(labels, junk), value: point }, { requiredKeys: [] });
  const body = fc.oneof(
    junk,
    fc.record({ status: fc.constant("error"), errorType: junk, error: junk }),
    fc
      .tuple(
        fc.constantFrom("vector", "scalar", "matrix", "string", SECRET),
        fc.oneof(point, fc.array(series, { maxLength: 2 })),
      )
      .map((data) => success(...data)),
  );
  await fc.assert(
    fc.asyncProperty(body, fc.boolean(), fc.constantFrom(200, 200, 200, 401, 422, 503), async (...answer) => {
      let samples;
      try {
        ({ samples } = await read(...answer));
      } catch (error) {
        expect(error).toBeInstanceOf(MetricError);
        expect(error.message).not.toContain(SECRET);
        return;
      }
      expect([answer[0].status, answer[2]]).toEqual(["success", 200]);
      expect(samples.length > 0 && samples.every(({ value }) => Number.isFinite(value))).toBe(true);
    }),
    SEEDED,
  );
});

test("a trigger that takes one series refuses thousands without parsing them", async () => {
  const body = `not JSON ${'{"metric":{"metric":"\\"metric\\":{"}},'.repeat(5_000)}`;
  const reading = readAnswer({ url, status: 200, body }, UNLIMITED, true, "Prometheus", "one");
  await expect(reading).rejects.toThrow("the query returned 5000 series, and a trigger takes one");
});

test("two series are alike whatever the order of their labels", async () => {
  const alike = [
    { __name__: "a", queue: "x", region: "y" },
    { region: "y", queue: "x", __name__: "b" },
  ];
  const { samples } = await read(vector(alike.map((metric) => [metric, 1])), true);
  expect(samples.map(({ labels }) => labels)).toEqual(alike);
});

test.for([
  [1_000, 0],
  [2_000_000, 2],
])("with %d characters of labels, it waits for %d more turns after the parse", async ([length, turns]) => {
  const account = { takeTurn: vi.fn() };
  await read(vector([[{ queue: "x".repeat(length) }, 1]]), true, 200, account);
  expect(account.takeTurn).toHaveBeenCalledTimes(turns);
});
