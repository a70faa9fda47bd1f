import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { elasticsearch } from "../../../scalers/elasticsearch.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const found = (change) => ({
  body: {
    timed_out: false,
    _shards: { total: 2, successful: 2, skipped: 0, failed: 0 },
    hits: { total: { value: 12, relation: "eq" }, max_score: null, hits: [] },
    ...change,
  },
});
const base = { index: "a; logs-*", query: '{"size":0}', valueLocation: "hits.total.value" };

async function against(answers, metadata) {
  const servers = await Promise.all([answers].flat().map((answer) => recordingServer(() => answer)));
  const addresses = servers.map(({ url }) => url).join();
  const auth = { username: "a", password: "b" };
  return {
    servers,
    ...(await opened(elasticsearch, { metadata: { ...base, addresses, ...metadata }, auth })),
  };
}

test("searches the indices with the query as written", async () => {
  const { servers, value } = await against(found());
  expect(await value()).toBe(12);
  expect(servers[0].requests).toMatchObject([
    {
      method: "POST",
      url: { pathname: "/a,logs-*/_search" },
      body: base.query,
      headers: { authorization: "Basic YTpi" },
    },
  ]);
});

test("runs a template with its parameters", async () => {
  const metadata = { query: "", searchTemplateName: "late", parameters: "since: 10:30;n:1;" };
  const { servers, read } = await against(found(), metadata);
  await read();
  const [{ url, body }] = servers[0].requests;
  expect(url.pathname).toBe("/a,logs-*/_search/template");
  expect(JSON.parse(body)).toEqual({ id: "late", params: { since: "10:30", n: "1" } });
  expect([metadata, base].map((each) => metricNameOf(elasticsearch, each))).toEqual([
    "elasticsearch-late",
    "elasticsearch-query",
  ]);
});

test("moves on from a node that fails, and stays with the one that answers", async () => {
  const { servers, value } = await against([{ status: 503 }, found()]);
  expect([await value(), await value()]).toEqual([12, 12]);
  expect(servers.map(({ requests }) => requests.length)).toEqual([1, 2]);
});

test("the read after one that hung starts at the next node", async () => {
  const { read, value } = await against([new Promise(() => {}), found()]);
  await failureOf(read({ timeoutMs: 100 }));
  expect(await value()).toBe(12);
});

test.each([
  [found({ timed_out: true }), /timed out/],
  [found({ _shards: { total: 2, successful: 1, failed: 1 } }), /partial/],
  [found({ _shards: { total: 2, successful: 1, failed: 0 } }), /partial/],
  [found({ _clusters: { total: 2, successful: 1, skipped: 1 } }), /partial/],
  [{ status: 404, body: { error: { type: "index_not_found_exception" } } }, /check index/],
  [{ body: {} }, /did not answer as Elasticsearch/],
])("%j is an error even with ignoreNullValues", async (answer, message) =>
  expect(await failureOf((await against(answer, { ignoreNullValues: "true" })).read())).toMatch(message),
);

test.each([
  [found(), { valueLocation: "hits.max_score" }],
  [found({ _shards: { total: 0, successful: 0, failed: 0 } }), {}],
])("nothing is 0 only with ignoreNullValues", async (answer, metadata) => {
  expect(await failureOf((await against(answer, metadata)).read())).toMatch(/set ignoreNullValues/);
  expect(await (await against(answer, { ...metadata, ignoreNullValues: "true" })).value()).toBe(0);
});

test("a count that stopped at its limit is a lower bound", async () => {
  const { read } = await against(found({ hits: { total: { value: 10_000, relation: "gte" } } }));
  expect(await read()).toEqual({ samples: [{ value: 10_000 }], lowerBound: true });
});

test("a Cloud ID gives the address", () => {
  const cloudID = `shop:${btoa("eu.cloud.test:9243$abc$kibana")}`;
  const { endpoint } = prepareTestTrigger(elasticsearch, { metadata: { ...base, cloudID, apiKey: "k" } });
  expect(endpoint.server).toMatchObject({
    url: "https://abc.eu.cloud.test:9243/",
    headers: { authorization: "ApiKey k" },
  });
});

test.each([
  [{ addresses: "http://a,http://169.254.1.1" }, /link-local/],
  [{ addresses: "https://a,http://b" }, /all http/],
  [{ addresses: "http://a", query: "{size" }, /must be JSON/],
  [{}, /set addresses or cloudID/],
])("refuses %j", (metadata, message) =>
  expect(() => prepareTestTrigger(elasticsearch, { metadata: { ...base, ...metadata } })).toThrow(message),
);

test.each(["%3Clogs-%7Bnow%2Fd%7D%3E", "<logs-{now/d}>"])(
  "the date math %s is escaped once",
  async (index) => {
    const { servers, read } = await against(found(), { index });
    await read();
    expect(servers[0].requests[0].url.pathname).toBe("/%3Clogs-%7Bnow%2Fd%7D%3E/_search");
  },
);

test.each([
  ['{"size":0}', undefined],
  ['{"terminate_after":12}', true],
])("terminated_early after %s is a lower bound: %s", async (query, lowerBound) =>
  expect(await (await against(found({ terminated_early: true }), { query })).read()).toEqual({
    samples: [{ value: 12 }],
    lowerBound,
  }),
);
