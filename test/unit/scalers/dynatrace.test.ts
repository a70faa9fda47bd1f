// The answers have the shapes that Dynatrace's own SDKs for the Environment and Grail Query APIs declare.
import { describe, expect, test } from "vitest";
import { dynatrace } from "../../../scalers/dynatrace/index.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const NOW = Date.parse("2026-05-01T12:00:30Z");
const CUT_SHORT = "the backend gave only part of the query's result";
const MINUTE = 60_000;

/** The last answer repeats. */
async function against(answers, metadata, more) {
  const server = await recordingServer(() => (answers.length > 1 ? answers.shift() : answers[0]));
  const open = await opened(dynatrace, {
    metadata: { host: `${server.url}/e/abc/`, ...metadata },
    auth: { token: "t" },
    ...more,
  });
  return { server, read: () => open.read({ now: () => NOW }) };
}

describe("metricSelector", () => {
  /** The last slot is the minute that has not ended yet. */
  const series = (values, dimensionMap = {}) => ({
    ...{ dimensions: Object.values(dimensionMap), dimensionMap, values },
    timestamps: values.map((_, index) => NOW + 30_000 - (values.length - 1 - index) * MINUTE),
  });
  const page = (data, more) => ({
    body: {
      ...{ totalCount: data.length, nextPageKey: null, resolution: "1m" },
      result: [{ metricId: "orders", dataPointCountRatio: 0.01, dimensionCountRatio: 0.01, data, ...more }],
    },
  });
  const read = async (answer, more) => (await against([answer], { metricSelector: "orders" }, more)).read();

  test("is sent as text, with the API token and KEDA's timeframe", async () => {
    const metricSelector = 'orders:filter(eq("a","b&c")):fold';
    const { server, read } = await against([page([series([4.5])])], { metricSelector });
    expect(await read()).toEqual({ samples: [{ value: 4.5, labels: {} }] });
    const [{ url, headers }] = server.requests;
    expect([url.pathname, headers.authorization]).toEqual(["/e/abc/api/v2/metrics/query", "Api-Token t"]);
    expect(Object.fromEntries(url.searchParams)).toEqual({ metricSelector, from: "now-2h" });
  });

  test.for([
    ["the recent value, not the oldest", [90, 90, 5, 5, 5, 5, 5], 5],
    ["no less for slots that are still filling", [50, 50, 50, 50, 20, 0, 0], 50],
    ["a rise at once", [5, 5, 5, 5, 5, 80, null], 80],
    ["0 once it has settled", [50, 0, 0, 0, 0, 0], 0],
  ])("gives %s", async ([, values, value]) =>
    expect((await read(page([series(values)]))).samples).toMatchObject([{ value }]),
  );

  test("gives an ExternalMetric each series with its dimensions", async () =>
    expect(
      await read(page([series([1], { queue: "a" }), series([2], { queue: "b" })]), { series: "many" }),
    ).toEqual({
      samples: [
        { value: 1, labels: { queue: "a" } },
        { value: 2, labels: { queue: "b" } },
      ],
    }));

  test.for([
    ["one series is empty", page([series([1], { queue: "a" }), series([null], { queue: "b" })])],
    ["dimensions were cut off", page([series([1])], { dimensionCountRatio: 1.4 })],
    ["points were cut off", page([series([1])], { dataPointCountRatio: 2 })],
  ])("is a lower bound if %s", async ([, answer]) =>
    expect((await read(answer)).lowerBound).toMatch(/has no value|only part/),
  );

  test.for([
    ["no series", page([]), /no recent value/],
    ["a null", page([series([null])]), /:default\(0\)/],
    ["points that stopped an hour ago", page([series([9, ...Array(60).fill(null)])]), /no recent value/],
    ["a token without the scope", { status: 403 }, /metrics\.read/],
    ["an unknown metric", { status: 404 }, /the metric's key/],
  ])("fails on %s", async ([, answer, message]) => expect(await failureOf(read(answer))).toMatch(message));

  test("is not asked again during a rate limit", async () => {
    const limited = { status: 429, headers: { "retry-after": "30" } };
    const { server, read } = await against([limited], { metricSelector: "orders" });
    await expect(read()).rejects.toMatchObject({ retryAfterMs: 30_000 });
    await failureOf(read());
    expect(server.requests).toHaveLength(1);
  });
});

describe("query", () => {
  const started = (state) => ({ status: 202, body: { state, requestToken: "a+b==", ttlSeconds: 60 } });
  const pending = (state) => ({ body: { state, progress: 10 } });
  const succeeded = (records, notifications = []) => ({
    body: {
      state: "SUCCEEDED",
      progress: 100,
      result: { records, types: [], metadata: { grail: { notifications } } },
    },
  });
  const dql = { query: "fetch logs | summarize r = count()", queryPollingWait: "0s" };
  const read = async (answers, more) => (await against(answers, { ...dql, ...more })).read();

  test("takes a result that comes at once, and a long integer as text", async () => {
    const { server, read } = await against([succeeded([{ r: "12" }])], dql);
    expect(await read()).toEqual({ samples: [{ value: 12, labels: {} }] });
    const [{ url, headers, body }] = server.requests;
    expect([url.pathname, headers.authorization]).toEqual([
      "/e/abc/platform/storage/query/v1/query:execute",
      "Bearer t",
    ]);
    expect(JSON.parse(body)).toMatchObject({ query: dql.query, fetchTimeoutSeconds: 10 });
  });

  test("polls until there is a result, also more than five times", async () => {
    const answers = [
      started("NOT_STARTED"),
      ...Array(6).fill(pending("RUNNING")),
      succeeded([{ r: 0.5, app: "a" }]),
    ];
    const { server, read } = await against(answers, dql);
    expect((await read()).samples).toEqual([{ value: 0.5, labels: { app: "a" } }]);
    expect(server.requests.at(-1).url.searchParams.get("request-token")).toBe("a+b==");
  });

  test("polls for a result that the start only announces", async () =>
    expect((await read([started("SUCCEEDED"), succeeded([{ r: 1 }])])).samples[0].value).toBe(1));

  test.for([
    ["FETCH_EXEC_TIME_LIMIT", "WARNING", CUT_SHORT],
    ["SCAN_LIMIT_GBYTES", "WARN", CUT_SHORT],
    ["LIMIT_ADDED", "INFO", undefined],
  ])("with the notification %s (%s), lowerBound is %s", async ([notificationType, severity, lowerBound]) =>
    expect((await read([succeeded([{ r: 1 }], [{ notificationType, severity }])])).lowerBound).toBe(
      lowerBound,
    ),
  );

  test.for([
    ["Scan stopped after 500 gigabytes were processed", CUT_SHORT],
    ["Result has been limited to 1000 records", CUT_SHORT],
    ["The field is deprecated", undefined],
  ])("with the untyped warning %j, lowerBound is %s", async ([message, lowerBound]) =>
    expect((await read([succeeded([{ r: 1 }], [{ severity: "WARNING", message }])])).lowerBound).toBe(
      lowerBound,
    ),
  );

  test.for([
    ["a failed query", [started("RUNNING"), pending("FAILED")], /ended as FAILED/],
    ["too many polls", [started("RUNNING"), pending("RUNNING")], /after 2 polls/],
    ["no record", [succeeded([])], /no record/],
    ["a null", [succeeded([{ r: null }])], /coalesce/],
    ["another field's name", [succeeded([{ "count()": "3" }])], /must name its number r/],
    ["a list", [succeeded([{ r: [1, 2] }])], /not a finite number/],
    ["bad DQL", [{ status: 400 }], /valid DQL/],
  ])("fails on %s", async ([, answers, message]) =>
    expect(await failureOf(read(answers, { queryPollingTries: "2" }))).toMatch(message),
  );
});
