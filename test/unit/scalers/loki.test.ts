import { expect, test } from "vitest";
import { loki } from "../../../scalers/loki.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor } from "../../lab/triggers.js";

const success = (resultType, result) => ({
  body: { status: "success", data: { resultType, result, stats: {} } },
});
const vector = success("vector", [
  { metric: { level: "warn" }, value: [1588889221, "1267.1266666666666"] },
  { metric: { level: "info" }, value: [1588889221, "37.69"] },
]);

async function against(answer, { path = "", metadata, ...trigger } = {}) {
  const server = await recordingServer(typeof answer === "function" ? answer : () => answer);
  metadata = { serverAddress: server.url + path, query: 'sum(rate({a="b c"}[1m]))', ...metadata };
  return { server, ...(await opened(loki, { metadata, ...trigger })) };
}

test("gives labelled series, for a tenant and with a login", async () => {
  const { server, read } = await against(vector, {
    series: "many",
    metadata: { tenantName: "shop", authModes: "basic" },
    auth: { username: "a", password: "b" },
  });
  expect((await read()).samples).toEqual([
    { value: 1267.1266666666666, labels: { level: "warn" } },
    { value: 37.69, labels: { level: "info" } },
  ]);
  const [{ url, headers }] = server.requests;
  expect(url.searchParams.get("query")).toBe('sum(rate({a="b c"}[1m]))');
  expect(headers).toMatchObject({ "x-scope-orgid": "shop", authorization: "Basic YTpi" });
});

test.each([
  ["/", ""],
  ["/loki", ""],
  ["/loki/api/v1/", ""],
  ["/gateway", "/gateway"],
  ["/gateway/loki/api/v1/query", "/gateway"],
])("an address that ends in %s is read under '%s'", async (path, prefix) => {
  const { server, read } = await against(vector, { path });
  await read();
  expect(server.requests[0].url.pathname).toBe(`${prefix}/loki/api/v1/query`);
});

// As the reference for /loki/api/v1/labels has it. Loki leaves `data` out when there is no label.
const quiet = ({ url }) =>
  url.pathname === "/loki/api/v1/labels"
    ? { body: { status: "success", data: url.searchParams.get("query") === '{a="b c"}' ? ["a"] : undefined } }
    : url.pathname === "/loki/api/v1/query_range"
      ? success("streams", [{ stream: { a: "other" }, values: [["1569266497240578000", "a line"]] }])
      : success("vector", []);

test("no series is 0 while the streams exist, which is asked once, and an error in an ExternalMetric", async () => {
  const query = 'sum(rate({a="b c"} | line_format "{{.x}}" |~ `a{2}` [1m])) # {no="selector"}';
  const { server, read, value } = await against(quiet, { metadata: { query } });
  expect(await read()).toEqual({ samples: [{ value: 0 }], noData: true });
  expect([await value(), server.requests.length]).toEqual([0, 4]);
  expect(await failureOf((await against(quiet, { series: "many" })).read())).toMatch(/ignoreNullValues/);
});

test("no series is in doubt once no stream of the cluster gets logs, until they arrive again", async () => {
  let [now, lastLineAt] = [2e12, 2e12];
  const { server, read } = await against(
    ({ url }) => {
      if (url.pathname.endsWith("/labels"))
        return { body: { status: "success", data: ["app", "cluster", "namespace"] } };
      if (url.pathname.endsWith("/query")) return success("vector", []);
      const isInRange = lastLineAt >= Date.parse(url.searchParams.get("start"));
      return success("streams", isInRange ? [{ stream: {}, values: [[`${lastLineAt}000000`, "a"]] }] : []);
    },
    { metadata: { query: 'sum(rate({app="web", cluster="eu"}[1m]))' } },
  );
  const doubtAfter = async (seconds) => ((now += seconds * 1000), (await read({ now: () => now })).doubt);
  expect(await doubtAfter(170)).toBeUndefined();
  expect(server.requests.at(-1).url.searchParams.get("query")).toBe('{namespace=~".+",cluster="eu"}');
  expect(await doubtAfter(30)).toMatch(/for 3 minutes; check the log agent/);
  lastLineAt = now;
  expect(await doubtAfter(30)).toBeUndefined();
});

test("no series is in doubt if Loki refuses to say whether logs arrive", async () => {
  const refusing = (request) => (request.url.pathname.endsWith("range") ? { status: 403 } : quiet(request));
  expect((await (await against(refusing)).read()).doubt).toMatch(/403.*Allow that query/);
});

test("a mistyped selector is an error, unless ignoreNullValues is written", async () => {
  const query = 'sum(rate({a="bc"}[1m]))';
  expect(await failureOf((await against(quiet, { metadata: { query } })).read())).toMatch(/matched no log/);
  expect(await (await against(quiet, { metadata: { query, ignoreNullValues: "true" } })).value()).toBe(0);
});

test.each([{ ca: "pem" }, { cert: "pem", key: "pem" }])("%j is refused with an http:// address", (auth) =>
  expect(against(vector, { auth })).rejects.toThrow(/is set, but the address starts with http:/),
);

test.each([
  [success("streams", []), /count_over_time/],
  [{ status: 400, body: "parse error" }, /valid LogQL/],
  [{ body: {} }, /did not answer as Loki does/],
])("%j is an error", async (answer, message) =>
  expect(await failureOf((await against(answer)).read())).toMatch(message),
);

test("says so when a credential is set and its mode is not", () => {
  expect(cautionsFor(loki, {}, { bearerToken: "t" })).toMatchObject([{ code: "ignored" }]);
  expect(cautionsFor(loki, { authModes: "bearer" }, { bearerToken: "t" })).toEqual([]);
});
