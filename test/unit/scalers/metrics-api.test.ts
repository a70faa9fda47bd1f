import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { MetricError, misconfigured } from "../../../scalers/contract/index.js";
import { parseLocation, valueIn } from "../../../scalers/metrics-api/formats.js";
import { metricsApi } from "../../../scalers/metrics-api/index.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { listing, metricNameOf, open, readValue } from "../../lab/triggers.js";

const extract = async (format, location, body) =>
  valueIn(parseLocation(format, location), new URL("http://api"), body);

const bodies = {
  json: JSON.stringify({
    a: { b: 7, "c.d": 8, none: null, empty: "", yes: true, milli: "500m", binary: "2Ki" },
    items: [
      { name: "x", n: 1, on: true },
      { name: "y.(z)", n: 20, on: false },
      { name: "x", n: 300, tag: { k: "v" } },
    ],
    plain: [3, 9],
    "@odata.count": 7,
    nested: [[1, [2]], [3]],
    inner: '{"n": 6}',
  }),
  yaml: "a:\n  b: 7\n  list: [4, {n: 250m}]\n  '@odd': 2\n  nan: .nan\n",
  prometheus: [
    "# TYPE jobs gauge",
    "jobs_total 99",
    'jobs{queue="mail",tier="a"} 4 1700000000000',
    'jobs{queue="video",} 9e2\r',
    'jobs{queue="a\\"b},\\\\"} 5',
    'jobs{queue="broken"} NaN',
    "idle 0",
  ].join("\n"),
};

test.each([
  ["json", "a.b", 7],
  ["json", "a|b", 7],
  ["json", "a.c\\.d", 8],
  ["json", "a.milli", 0.5],
  ["json", "a.binary", 2048],
  ["json", "items.1.n", 20],
  ["json", "items.#", 3],
  ["json", 'items.#(name=="x").n', 1],
  ["json", 'items.#(name == "y.(z)").n', 20],
  ["json", 'items.#(name!="x").n', 20],
  ["json", "items.#(n>20).n", 300],
  ["json", "items.#(n>=20).n", 20],
  ["json", "items.#(on==false).n", 20],
  ["json", 'items.#(tag.k="v").n', 300],
  ["json", 'items.#(name=="x")#|#', 2],
  ["json", "items.#(n<1)#|#", 0],
  ["json", "plain.#(>3)", 9],
  ["json", "@odata\\.count", 7],
  ["json", "@this.a.b", 7],
  ["json", "a.*", 7],
  ["json", "*.c\\.d", 8],
  ["json", "it?ms.0.n", 1],
  ["json", "items.#.n|1", 20],
  ["json", "items.#.tag|#", 1],
  ["json", 'items.#(name=="x")#.n|1', 300],
  ["json", 'items.#[name=="x"].n', 1],
  ["json", 'items.#(name%"y*").n', 20],
  ["json", 'items.#(name!%"?")#|#', 1],
  ["json", "items.#(tag).n", 300],
  ["json", "items.#(on==~false)#|#", 2],
  ["json", "nested.#(#(==3)).0", 3],
  ["json", "plain.@reverse.0", 9],
  ["json", "a.@keys.#", 7],
  ["json", "a|@values|1", 8],
  ["json", "nested.@flatten.#", 3],
  ["json", 'nested.@flatten:{"deep":true}.1', 2],
  ["json", "items.@join.n", 300],
  ["json", '{"p":plain}.@group.1.p', 9],
  ["json", "inner.@fromstr.n", 6],
  ["json", "@dig:n|#", 3],
  ["json", "[a.missing,a.b].0", 7],
  ["json", "[a.missing,!5].0", 5],
  ["json", "{a.b}.b", 7],
  ["yaml", "a.b", 7],
  ["yaml", "a.list.1.n", 0.25],
  ["yaml", "a.@odd", 2],
  ["prometheus", "jobs", 4],
  ["prometheus", "idle", 0],
  ["prometheus", "jobs{queue='video'}", 900],
  ["prometheus", 'jobs{queue!="mail"}', 900],
  ["prometheus", 'jobs{ queue =~ "v.*", tier="" }', 900],
  ["prometheus", 'jobs{queue!~"mail|video"}', 5],
  ["prometheus", 'jobs{queue="a\\"b},\\\\"}', 5],
])("%s at %s is %d", async (format, location, expected) => {
  expect(await extract(format, location, bodies[format])).toBe(expected);
});

test.each([
  ...["a.missing", "items.length", "a.constructor", "a.#", "items.9.n", 'items.#(name=="q").n'].map(
    (path) => ["json", path, "has nothing at"],
  ),
  ...["a", "a.none", "a.empty", "a.yes", "items.0.name"].map((path) => ["json", path, "not a finite number"]),
  ...["items.@reverse", "items.#.n", "[a.b]"].map((path) => ["json", path, "not a finite number"]),
  ["json", `plain${"|[@this,@this]|@flatten".repeat(40)}|#`, "too many steps"],
  ...["a.", "a..b", "items.#(n>1", "[a.b", "!x"].map((path) => ["json", path, "not understood"]),
  ["json", "a".repeat(1025), "longer than 1024"],
  ["yaml", "a.nan", "not a finite number"],
  ["prometheus", "job", "has nothing at"],
  ["prometheus", 'jobs{queue=~"ail"}', "has nothing at"],
  ["prometheus", 'jobs{queue="broken"}', "not a finite number"],
  ["prometheus", 'jobs{queue=~"("}', "not a valid regular expression"],
  ["prometheus", `jobs{queue=~"(${"a.".repeat(400)}){1000}"}`, "counted repeats"],
  ["prometheus", "sum(jobs)", "must be a metric name"],
])("%s at %s fails", async (format, location, message) => {
  await expect(extract(format, location, bodies[format])).rejects.toThrow(message);
});

test.each([
  ["@this", "42", 42],
  ["waiting", '{"waiting": 12, "mean": NaN, "most": -Infinity}', 12],
  ['#(name=="NaN").n', '[{"name": "NaN", "n": 2, "mean": NaN}]', 2],
  ["..#", '{"n": 1}\r\n\r\n{"n": 2}\n', 2],
  ["..1.n", '{"n": 1}\n{"n": 5}', 5],
])("%s of %s is %d", async (location, body, expected) =>
  expect(await extract("json", location, body)).toBe(expected),
);

test("NaN at the path itself is an error", () =>
  expect(extract("json", "n", '{"n": NaN}')).rejects.toThrow("not a finite number"));

test("a pattern that would backtrack for ever finishes, and too much matching is refused", async () => {
  const line = `m{a="${"a".repeat(5000)}!"} 1\n`;
  await expect(extract("prometheus", 'm{a=~"(a+)+"}', line)).rejects.toThrow("has nothing at");
  await expect(extract("prometheus", 'm{a=~"b{1000}"}', line.repeat(9))).rejects.toThrow("steps");
});

test("large YAML is refused before it is parsed", async () => {
  await expect(extract("yaml", "a", "a: 1\n".repeat(30_000))).rejects.toThrow("limit of 64 KiB");
});

describe("fuzzing", () => {
  const options = { seed: 7, numRuns: 1000 };
  const pieces = [...'.|#()"\\{},= <>!~*@\n', "a", "b", "items", "jobs", "queue", "0", "#(", '=="x")'];
  const soup = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 12 })
    .map((parts) => parts.join(""));

  test("any location and any body give a finite number or a MetricError", async () => {
    const formats = fc.constantFrom(...Object.keys(bodies));
    const total = fc.asyncProperty(formats, soup, fc.option(soup), async (format, location, body) => {
      const outcome = await extract(format, location, body ?? bodies[format]).catch((error) => error);
      expect(Number.isFinite(outcome) || outcome instanceof MetricError).toBe(true);
    });
    await fc.assert(total, options);
  });

  test("any key and any label value can be addressed once escaped", async () => {
    const addressable = fc.asyncProperty(soup, fc.nat(), async (key, n) => {
      expect(await extract("json", key.replace(/\W/g, "\\$&"), JSON.stringify({ [key]: n }))).toBe(n);
      const series = `m{a=${JSON.stringify(key)}}`;
      expect(await extract("prometheus", series, `m{a="other"} -1\n${series} ${n}`)).toBe(n);
    });
    await fc.assert(addressable, options);
  });
});

async function serve(value, { status = 200, tls } = {}) {
  const requests = [];
  const server = (tls ? https : http).createServer(tls ?? {}, ({ url, headers }, response) => {
    requests.push({ url, headers });
    response.writeHead(status).end(`\uFEFF{"n": ${value}}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { port: server.address().port, requests };
}

test.each([
  [{ authModes: "apiKey" }, { url: "/m?x=1", headers: { "x-api-key": "k &" } }],
  [{ authModes: "apiKey", keyParamName: "Key" }, { headers: { key: "k &" } }],
  [{ authMode: "apiKey", method: "query" }, { url: "/m?x=1&api_key=k+%26" }],
  [{ authModes: "bearer" }, { headers: { authorization: "Bearer t" } }],
])("authenticates with %o", async (change, expected) => {
  const { port, requests } = await serve(3);
  const metadata = { url: `http://127.0.0.1:${port}/m?x=1`, valueLocation: "n", ...change };
  expect(await readValue(metricsApi, { metadata, auth: { apiKey: "k &\n", token: "t" } })).toBe(3);
  expect(requests).toMatchObject([expected]);
});

test.each([
  [{ format: "xml" }, 'one of json, yaml, prometheus, not "xml"'],
  [{ authModes: "oauth" }, "needs a TriggerAuthentication's oauth2"],
  [{ authModes: "digest" }, 'not "digest"'],
  [{ format: "prometheus", valueLocation: 'm{a=~"("}' }, "not a valid regular expression"],
  [{ authModes: "apiKey" }, 'parameter "apiKey"'],
  [{ url: "http://169.254.1.1/" }, "link-local"],
  [{ url: "http://web.other.svc/", aggregateFromKubeServiceEndpoints: "true" }, "own namespace"],
])("refuses %o", (change, message) => {
  const metadata = { url: "http://web/", valueLocation: "n", ...change };
  expect(() => prepareTestTrigger(metricsApi, { metadata })).toThrow(message);
});

test("follows a redirect within the server", async () => {
  const { url } = await recordingServer(({ url }) =>
    url.pathname === "/stats" ? { status: 307, headers: { location: "/stats/" } } : { body: { waiting: 12 } },
  );
  expect(await readValue(metricsApi, { metadata: { url: `${url}/stats`, valueLocation: "waiting" } })).toBe(
    12,
  );
});

test("a login with a backslash stays a login", () => {
  const { server } = prepareTestTrigger(metricsApi, {
    metadata: { url: "http://CORP\\me:p@web/", valueLocation: "n" },
  }).endpoint;
  expect(server).toMatchObject({
    url: "http://web/",
    headers: { authorization: `Basic ${btoa("CORP\\me:p")}` },
  });
});

test("has KEDA's metric name", () =>
  expect(metricNameOf(metricsApi, { valueLocation: "a.b" })).toBe("metric-api-a.b"));

describe("a Service's endpoints", () => {
  const metadata = {
    url: "http://web.default.svc/m?x=1",
    valueLocation: "n",
    aggregateFromKubeServiceEndpoints: "true",
  };
  const slice = ({ port }, endpoint) => ({
    ports: [{ port }],
    endpoints: [{ addresses: ["127.0.0.1"], ...endpoint }],
  });
  const readAll = (slices, change, auth = {}) =>
    readValue(metricsApi, { metadata: { ...metadata, ...change }, auth }, { list: listing(slices) });

  test.each([
    ["average", 4.5],
    ["sum", 9],
    ["max", 7],
    ["min", 2],
  ])("combine by %s", async (aggregationType, expected) => {
    const [a, b, unready] = await Promise.all([serve(2), serve(7), serve(100)]);
    const twice = slice(a, { targetRef: { name: "a" } });
    const slices = [
      twice,
      twice,
      slice(b),
      slice(unready, { conditions: { ready: false } }),
      { endpoints: null },
    ];
    expect(await readAll(slices, { aggregationType })).toBe(expected);
    expect(a.requests).toMatchObject([{ url: "/m?x=1", headers: { host: "web.default.svc" } }]);
  });

  test.each([
    [{ ready: false }, true],
    [{ ready: false, terminating: true }, undefined],
  ])("beside one that is %j, a sum is a lower bound: %s", async (conditions, lowerBound) => {
    const pod = await serve(2);
    const { read } = await open(metricsApi, { metadata: { ...metadata, aggregationType: "sum" } });
    expect(await read({ list: listing([slice(pod), slice(pod, { conditions })]) })).toEqual({
      samples: [{ value: 2 }],
      lowerBound,
    });
  });

  test("fail together when one fails, or when there are none", async () => {
    await expect(readAll([slice(await serve(2)), slice(await serve(7, { status: 503 }))])).rejects.toThrow(
      "503",
    );
    await expect(readAll([])).rejects.toThrow("no ready endpoints");
  });

  test("use the URL's port where the pods have several", async () => {
    const [a, b] = await Promise.all([serve(2), serve(7)]);
    const slices = [{ ...slice(a), ports: [{ port: a.port }, { port: b.port }] }];
    expect(await readAll(slices, { url: `http://web:${b.port}/` })).toBe(7);
    await expect(readAll(slices)).rejects.toThrow("put one of these in url");
  });

  test("are verified against the Service's name", async () => {
    const authority = await createAuthority("test");
    const { cert, key } = await serverCertificate(authority, ["web.default.svc"]);
    const slices = [slice(await serve(2, { tls: { cert, key } }))];
    expect(await readAll(slices, { url: "https://web.default.svc/" }, { ca: authority.cert })).toBe(2);
    await expect(
      readAll(slices, { url: "https://api.default.svc/" }, { ca: authority.cert }),
    ).rejects.toThrow("altnames");
  });

  test("are not dialled if the host's lookup refuses their address", async () => {
    const pod = await serve(2);
    const { endpoint, query } = prepareTestTrigger(metricsApi, { metadata });
    const client = await metricsApi.connect(endpoint, {
      lookup: (_host, _options, done) => done(misconfigured("off limits")),
    });
    const context = { signal: new AbortController().signal, list: listing([slice(pod)]) };
    await expect(metricsApi.read(client, query, context)).rejects.toThrow("off limits");
    expect(pod.requests).toEqual([]);
  });
});
