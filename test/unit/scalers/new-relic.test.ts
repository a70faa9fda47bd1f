import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { newRelic } from "../../../scalers/new-relic.js";
import { externalMetricKind } from "../../../src/rules/definition-kinds.js";
import { credentials, externalMetric } from "../../lab/objects.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { until } from "../../lab/wait.js";
import { servedFrom } from "../catalog/served-from.js";
import { fakeClock } from "../readings/simulation.js";

const nrql = `SELECT count(*) FROM Log WHERE message = 'a "b"'`;
const rows = (results, facets = null) => ({
  data: { actor: { account: { nrql: { results, metadata: { facets } } } } },
});

async function against(body, metadata, trigger) {
  const server = await recordingServer(() => ({ body }));
  const auth = { queryKey: "key", endpoint: server.url };
  return {
    server,
    ...(await opened(newRelic, { metadata: { account: "12", nrql, ...metadata }, auth, ...trigger })),
  };
}

test("sends the query as a variable", async () => {
  const { server, value } = await against(rows([{ count: 4 }]));
  expect(await value()).toBe(4);
  const [{ url, headers, body }] = server.requests;
  expect([url.pathname, headers["api-key"]]).toEqual(["/graphql", "key"]);
  expect(JSON.parse(body).variables).toEqual({ account: 12, nrql });
});

test.each([
  [4, undefined, 7],
  [29, undefined, 7],
  [31, undefined, "DEADLINE_EXCEEDED"],
  [4, "3s", "DEADLINE_EXCEEDED"],
])("a query that takes %d s, with the timeout %s, gives %s", async (seconds, timeout, expected) => {
  let answer;
  const server = await recordingServer(() => new Promise((resolve) => (answer = resolve)));
  const clock = fakeClock();
  const spec = {
    type: "new-relic",
    metadata: { account: "12", nrql },
    authenticationRef: { name: "login" },
    timeout,
  };
  const { catalog, cache } = servedFrom(
    [credentials("login", { queryKey: "key", endpoint: server.url }), externalMetric("slow", spec)],
    { clock },
  );
  const [{ binding }] = (await catalog.find(externalMetricKind, "default", "slow")).triggers;
  const outcome = cache.poll(binding, { arrivedAfter: 0 }).then(
    ({ series }) => series[0].value,
    ({ code }) => code,
  );
  await until("it is asked", () => answer);
  await clock.advance(seconds * 1000);
  answer({ body: rows([{ count: 7 }]) });
  expect(await outcome).toBe(expected);
});

const faceted = rows(
  [
    { facet: "500", code: 500, count: 9 },
    { facet: "200", code: 200, count: 2 },
  ],
  ["code"],
);

test.each([
  [rows([{ "percentile.duration": { 95: 0.4 } }]), 0.4],
  [rows([{ timestamp: 1_700_000_000_000, waiting: 3 }]), 3],
  [faceted, 9],
  [rows([1, 8, null].map((waiting, at) => ({ beginTimeSeconds: at, endTimeSeconds: at + 1, waiting }))), 8],
])("%j reads as %d", async (body, value) => expect(await (await against(body)).value()).toBe(value));

test("an ExternalMetric gets facets as labels", async () => {
  expect((await (await against(faceted, {}, { series: "many" })).read()).samples).toEqual([
    { value: 9, labels: { code: "500" } },
    { value: 2, labels: { code: "200" } },
  ]);
});

test.each([rows([]), rows([{ "average.duration": null }])])(
  "no data is 0 only where that is asked for",
  async (body) => {
    expect(await (await against(body, { noDataError: "false" })).read()).toEqual({
      samples: [{ value: 0 }],
      noData: true,
    });
    expect(await failureOf((await against(body)).read())).toMatch(/no data/);
    expect(await failureOf((await against(body, {}, { series: "many" })).read())).toMatch(/no data/);
  },
);

test.each([
  [{ ...rows([]), errors: [{ extensions: { errorClass: "TIMEOUT" } }] }, /^UNAVAILABLE.*TIMEOUT/],
  [{ errors: [{ message: "NRQL Syntax Error" }] }, /^FAILED_PRECONDITION.*check nrql/],
  [{ data: { actor: { account: null } } }, /did not answer as New Relic/],
  [rows([{ a: 1, b: 2 }]), /2 numbers/],
  [rows([{ a: "text" }]), /0 numbers/],
])("%j is an error", async (body, message) =>
  expect(await failureOf((await against(body)).read())).toMatch(message),
);

test("the region chooses the host, in any case", () => {
  const prepare = (region) =>
    prepareTestTrigger(newRelic, { metadata: { account: "1", queryKey: "k", nrql, region } });
  expect(prepare("eu").endpoint.server.url).toBe("https://api.eu.newrelic.com");
  expect(() => prepare("Europe")).toThrow(/region must be one of/);
});

test.each([
  ["SELECT count(*) FROM Log FACET code", "SELECT count(*) FROM Log FACET code\nLIMIT MAX"],
  ["SELECT count(*) FROM Log facet code limit 3", "SELECT count(*) FROM Log facet code limit 3"],
])("an ExternalMetric sends %j as %j", async (nrql, sent) => {
  const { server, read } = await against(faceted, { nrql }, { series: "many" });
  await read();
  expect(JSON.parse(server.requests[0].body).variables.nrql).toBe(sent);
});
