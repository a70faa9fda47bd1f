import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { datadog } from "../../../scalers/datadog.js";
import { triggerMetricName } from "../../../src/resources/names.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor, metricNameOf } from "../../lab/triggers.js";

const query = "sum:trace.redis.command.hits{env:none,service:a&b}.as_count()";
const keys = { apiKey: "api", appKey: "app" };
const series = (values, tag_set = []) => ({
  tag_set,
  pointlist: values.map((value, at) => [at * 1e4, value]),
});
const ok = (...all) => ({ body: { status: "ok", res_type: "time_series", series: all } });

async function against(answer, metadata, trigger) {
  const server = await recordingServer(() => answer);
  const auth = { ...keys, endpoint: server.url };
  return { server, ...(await opened(datadog, { metadata: { query, ...metadata }, auth, ...trigger })) };
}

test("asks for the window with both keys", async () => {
  const { server, value } = await against(ok(series([1, 2])), { age: "120", timeWindowOffset: "30" });
  expect(await value({ now: () => 1_000_900 })).toBe(2);
  const [{ url, headers }] = server.requests;
  expect(url.pathname).toBe("/api/v1/query");
  expect(Object.fromEntries(url.searchParams)).toEqual({ from: "850", to: "970", query });
  expect(headers).toMatchObject({ "dd-api-key": "api", "dd-application-key": "app" });
});

const filler = { metricUnavailableValue: "7" };
test.each([
  ["skips empty buckets at the end", ok(series([1, 2, null])), {}, 2],
  ["counts the offset from the last point", ok(series([1, 2, null])), { lastAvailablePointOffset: "1" }, 1],
  ["averages", ok(series([1]), series([4])), { queryAggregator: "average" }, 2.5],
  ["takes the maximum", ok(series([1]), series([4])), { queryAggregator: "max" }, 4],
  [
    "is not hidden by a series of nulls",
    ok(series([900]), series([null, null])),
    { queryAggregator: "max", metricUnavailableValue: "0" },
    900,
  ],
  [
    "is not lowered by a series without points",
    ok(series([500]), series([])),
    { queryAggregator: "average", metricUnavailableValue: "0" },
    500,
  ],
  [
    "fills in for the empty series only",
    ok(series([1]), series([null])),
    { queryAggregator: "average", ...filler },
    4,
  ],
  ["fills in for no series", ok(), filler, 7],
  ["fills in for no points", ok(series([null])), filler, 7],
  ["fills in for a 422", { status: 422 }, filler, 7],
])("%s", async (_, answer, metadata, value) =>
  expect(await (await against(answer, metadata)).value()).toBe(value),
);

test.each([
  [ok(), {}, /no data/],
  [ok(series([]), series([null])), { queryAggregator: "max" }, /no data/],
  [ok(series([1]), series([2])), {}, /set queryAggregator/],
  [ok(series([1])), { lastAvailablePointOffset: "1", ...filler }, /too few points/],
  [{ body: { status: "error", error: "x", series: [] } }, filler, /cannot run the query/],
  [{ body: {} }, filler, /did not answer as Datadog/],
  [{ status: 403 }, filler, /check apiKey/],
])("%j is an error", async (answer, metadata, message) =>
  expect(await failureOf((await against(answer, metadata)).read())).toMatch(message),
);

test("without a filler, the series that have data are a lower bound", async () => {
  const { read } = await against(ok(series([500]), series([null])), { queryAggregator: "max" });
  expect(await read()).toEqual({ samples: [{ value: 500 }], lowerBound: true });
});

test("an ExternalMetric gets tags as labels", async () => {
  const { read } = await against(
    ok(series([1], ["queue:a:b"]), series([2], ["queue:c"])),
    {},
    { series: "many" },
  );
  expect((await read()).samples).toEqual([
    { value: 1, labels: { queue: "a:b" } },
    { value: 2, labels: { queue: "c" } },
  ]);
});

test("makes no call until a used-up rate limit resets", async () => {
  const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "600" };
  const { server, read } = await against({ status: 429, headers });
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 600_000 });
  expect(await failureOf(read())).toMatch(/rate limit/);
  expect(server.requests).toHaveLength(1);
});

test("only the TriggerAuthentication says where the keys go", () => {
  const metadata = { query, endpoint: "http://other.test", useClusterAgentProxy: "false" };
  const { endpoint } = prepareTestTrigger(datadog, {
    metadata,
    auth: { ...keys, datadogSite: "datadoghq.eu" },
  });
  expect(endpoint.server.url).toBe("https://api.datadoghq.eu");
});

test.each([
  [{ useClusterAgentProxy: "true" }, /useClusterAgentProxy is not supported/],
  [{ useClusterAgentProxy: "true", datadogMetricName: "a" }, /Cluster Agent proxy is not supported/],
  [{ query: "avg:a" }, /no scope/],
  [{ query, age: "-1" }, /age must be 0 or more/],
])("refuses %j", (metadata, message) =>
  expect(() => prepareTestTrigger(datadog, { metadata, auth: keys })).toThrow(message),
);

test("has KEDA's metric name, and warns of the wrong activation parameter", () => {
  expect(triggerMetricName(0, metricNameOf(datadog, { query }))).toBe(
    "s0-datadog-sum-trace-redis-command-hits",
  );
  expect(cautionsFor(datadog, { query, activationTargetValue: "1" })).toMatchObject([{ code: "ignored" }]);
});
