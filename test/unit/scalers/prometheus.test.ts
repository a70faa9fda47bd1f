import { describe, expect, onTestFinished, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { partsOf } from "../../../scalers/kit/promql/selectors.js";
import { prometheus } from "../../../scalers/prometheus.js";
import { podEnvironment, verifySignature } from "../../lab/aws.js";
import { clientCertificate, createAuthority, serverCertificate } from "../../lab/certificates.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const vector = (result) => ({ body: { status: "success", data: { resultType: "vector", result } } });
const seriesOf = (count) =>
  vector(Array.from({ length: count }, (_, n) => ({ metric: { n: `${n}` }, value: [0, "1"] })));
const KEYS = { awsAccessKeyID: "AKID", awsSecretAccessKey: "key-secret" };

async function against({ answer = seriesOf(1), tls, address = (url) => url, metadata, ...trigger }) {
  const server = await recordingServer(() => answer, tls);
  metadata = { serverAddress: address(server.url), query: "up", ...metadata };
  return { server, ...(await opened(prometheus, { metadata, ...trigger })) };
}

async function requestOf(trigger) {
  const { server, read } = await against(trigger);
  await read();
  return server.requests[0];
}

test.each([
  [{ metadata: { serverAddress: "prometheus:9090" } }, /serverAddress must be an http/],
  [{ metadata: { serverAddress: "http://[fe80::1]:9090" } }, /link-local/],
  [{ metadata: { query: " " } }, /query is required/],
  [{ metadata: { query: "sum(rate(a[1m])" } }, /query has an unmatched \( at character 4/],
  [{ metadata: { query: "sum(a[1m)]" } }, /query has an unmatched \) at character 9/],
  [{ metadata: { query: 'a{b="c}' } }, /query has an unmatched " at character 5/],
  [{ metadata: { authModes: "digest" } }, /authModes must be a list of bearer, basic, tls, custom/],
  [{ metadata: { authModes: "bearer" } }, /needs the TriggerAuthentication parameter "bearerToken"/],
  [{ metadata: { authModes: "bearer, basic" } }, /not both/],
  [{ metadata: { authModes: "tls" }, auth: { cert: "c" } }, /"key"/],
  [{ metadata: { authModes: "bearer" }, auth: { token: "two\nlines" } }, /^bearerToken holds a character/],
  [{ metadata: { customHeaders: "X Scope=1" } }, /^customHeaders holds a character/],
  [{ metadata: { authModes: "basic" }, podIdentity: { provider: "aws" } }, /exclude each other/],
  [{ auth: KEYS }, /awsRegion is required/],
  [{ metadata: { awsRegion: "eu-west-1" }, podIdentity: { provider: "aws" } }, /--allow-pod-identity/],
  [{ podIdentity: { provider: "azure-workload" } }, /--allow-pod-identity/],
])("refuses %j", ({ metadata, ...trigger }, message) => {
  metadata = { serverAddress: "http://prometheus:9090", query: "up", ...metadata };
  expect(() => prepareTestTrigger(prometheus, { metadata, ...trigger })).toThrow(message);
});

test.each([
  [{ warnings: ['PromQL warning: "a", b', "receive series from store: unavailable"] }, true],
  [{ isPartial: true }, true],
  [{ warnings: ["PromQL warning: a", "PromQL info: b"], isPartial: false }, undefined],
])("an answer with %j is a lower bound: %s", async (more, lowerBound) => {
  const { read } = await against({ answer: { body: { ...seriesOf(1).body, ...more } } });
  expect((await read()).lowerBound).toBe(lowerBound);
});

test.each([
  [{}, true],
  [{ isPartial: true }, undefined],
])("an empty answer with %j shows that no pod is busy: %s", async (more, noSeries) => {
  const body = { status: "success", data: { resultType: "vector", result: [] }, ...more };
  const { read } = await against({ answer: { body }, metadata: { ignoreNullValues: "false" } });
  const error = await read().catch((error) => error);
  expect([error.code, error.noSeries]).toEqual(["UNAVAILABLE", noSeries]);
});

test("asks why only after an empty answer, as the same tenant, and not on every read", async () => {
  let answer = seriesOf(1);
  const server = await recordingServer(({ url }) =>
    url.pathname.endsWith("/series") ? { body: { data: [] } } : answer,
  );
  const metadata = {
    serverAddress: server.url,
    query: "jobs",
    namespace: "shop",
    customHeaders: "X-Scope-OrgID=shop",
  };
  const { read } = await opened(prometheus, { metadata });
  const requestsAt = async (seconds) => {
    await read({ now: () => seconds * 1000 });
    return server.requests.splice(0);
  };
  expect(await requestsAt(0)).toHaveLength(1);
  answer = seriesOf(0);
  const asked = await requestsAt(1);
  expect(
    asked.map(({ url, headers }) => [url.searchParams.get("namespace"), headers["x-scope-orgid"]]),
  ).toEqual(Array(4).fill(["shop", "shop"]));
  expect(await requestsAt(30)).toHaveLength(1);
  expect(await requestsAt(31)).toHaveLength(2);
});

test("a server that refuses the questions gives no evidence", async () => {
  const server = await recordingServer(({ url }) =>
    url.pathname.endsWith("/series") ? { status: 403, body: {} } : seriesOf(0),
  );
  const { read } = await opened(prometheus, { metadata: { serverAddress: server.url, query: "jobs" } });
  expect((await read()).doubt).toMatch(/did not say why.*403/);
});

test("series that a filter leaves out are evidence, even if the server will not list their targets", async () => {
  const server = await recordingServer(({ url }) =>
    url.pathname.endsWith("/series")
      ? { status: 403, body: {} }
      : seriesOf(Number(url.searchParams.get("query") === "count(jobs)")),
  );
  const { read } = await opened(prometheus, { metadata: { serverAddress: server.url, query: "jobs > 0" } });
  for (const now of [0, 60_000]) expect((await read({ now: () => now })).doubt).toBeUndefined();
  expect(server.requests.filter(({ url }) => url.pathname.endsWith("/series"))).toHaveLength(1);
});

test.each([
  ['{"http.requests", "http.route"="/a", "job"="web"}', '{"http.requests","job"="web"}'],
  ['jobs{ # only ours\n queue="a", job!="b", }', 'jobs{job!="b"}'],
  ['{job="web",queue="a"}', '{job="web",queue="a"}'],
])("if %j never occurred, the targets of %j speak for it", (query, broad) => {
  expect(partsOf(query).selectors).toMatchObject([{ broad }]);
});

describe("the request", () => {
  const custom = { customAuthHeader: "X-Key\n", customAuthValue: "k\r\n" };
  test.each([
    [{ metadata: { authModes: "bearer" }, auth: { bearerToken: "t\n" } }, { authorization: "Bearer t" }],
    [{ auth: { authMode: "bearer", token: "t" } }, { authorization: "Bearer t" }],
    [
      { metadata: { authModes: "basic" }, auth: { username: "me", password: "p:ü" } },
      { authorization: "Basic bWU6cDrDvA==" },
    ],
    [{ metadata: { authModes: "basic" }, auth: { username: "me" } }, { authorization: "Basic bWU6" }],
    [{ address: (url) => url.replace("//", "//me:p%3A%C3%BC@") }, { authorization: "Basic bWU6cDrDvA==" }],
    [{ metadata: { authModes: "custom" }, auth: custom }, { "x-key": "k" }],
    [
      { metadata: { authModes: "custom,bearer" }, auth: { ...custom, token: "t" } },
      { "x-key": "k", authorization: "Bearer t" },
    ],
    [
      { metadata: { customHeaders: "X-Scope-OrgID=a|b, X-Pad=YQ==" } },
      { "x-scope-orgid": "a|b", "x-pad": "YQ==" },
    ],
  ])("of %j has its headers", async (trigger, headers) => {
    expect((await requestOf(trigger)).headers).toMatchObject(headers);
  });

  test("has no credentials without a mode, and a refusal then says so", async () => {
    const { server, read } = await against({ auth: { bearerToken: "t" }, answer: { status: 401 } });
    expect(await failureOf(read())).toMatch(/401 Unauthorized; .*authModes/);
    expect(server.requests[0].headers).not.toHaveProperty("authorization");
  });

  test("keeps the path, and every parameter as text", async () => {
    const { url } = await requestOf({
      address: (url) => `${url}/select/0/prometheus/?tenant=7`,
      metadata: { query: 'a{b="&c=#"} + 1', namespace: "shop", queryParameters: "dedup=false,query=other" },
    });
    expect(url.pathname).toBe("/select/0/prometheus/api/v1/query");
    expect([...url.searchParams].sort()).toEqual([
      ["dedup", "false"],
      ["namespace", "shop"],
      ["query", 'a{b="&c=#"} + 1'],
      ["tenant", "7"],
    ]);
  });

  test("has a token for Azure's managed Prometheus", async () => {
    const entra = await startEntra();
    onTestFinished(await trustStandIns());
    onTestFinished(() => void entra.stop());
    podEnvironment(entra.env);
    const { headers } = await requestOf({
      podIdentity: { provider: "azure-workload" },
      permissions: { podIdentity: true },
    });
    const { scope } = entra.issued.get(headers.authorization.replace("Bearer ", ""));
    expect(scope).toContain("https://prometheus.monitor.azure.com/.default");
  });

  test("is signed for Amazon's managed Prometheus", async () => {
    const request = await requestOf({
      address: (url) => `${url}/workspaces/ws-1`,
      metadata: { query: `sum(a{b!~"ü.*"}) + 1`, awsRegion: "eu-west-1", customHeaders: "X-Team=shop" },
      auth: { ...KEYS, awsSessionToken: "temporary" },
    });
    expect(verifySignature(request, "key-secret")).toEqual({
      keyId: "AKID",
      region: "eu-west-1",
      service: "aps",
    });
    expect(request.headers["x-amz-security-token"]).toBe("temporary");
  });
});

describe("TLS", async () => {
  const authority = await createAuthority("monitoring CA");
  const { cert, key } = await serverCertificate(authority);
  const [tls, ca] = [{ cert, key }, authority.cert];

  test("trusts a private CA without any mode, or anyone with unsafeSsl", async () => {
    expect(await failureOf(requestOf({ tls }))).toMatch(/certificate/);
    expect((await requestOf({ tls, auth: { ca } })).socket.encrypted).toBe(true);
    expect((await requestOf({ tls, metadata: { unsafeSsl: "true" } })).socket.encrypted).toBe(true);
  });

  test("a CA overrules unsafeSsl", async () => {
    const auth = { ca: (await createAuthority("another CA")).cert };
    expect(await failureOf(requestOf({ tls, auth, metadata: { unsafeSsl: "true" } }))).toMatch(/certificate/);
  });

  test("a CA that is not PEM is named as the cause", async () => {
    expect(await failureOf(requestOf({ tls, auth: { ca: btoa(ca) } }))).toMatch(/must be PEM text/);
  });

  test("presents a client certificate", async () => {
    const client = await clientCertificate(authority, "plimsoll");
    const auth = { authModes: "tls", ca, cert: client.cert, key: client.key };
    const { socket } = await requestOf({ tls: { ...tls, ca, requestCert: true }, auth });
    expect(socket.getPeerCertificate().subject.CN).toBe("plimsoll");
  });
});

describe("the answer", () => {
  test.each([
    [
      "a redirect to another origin",
      { status: 302, headers: { location: "http://127.0.0.1:1/private" } },
      /redirect is not followed/,
    ],
    [
      "a redirect without end",
      { status: 302, headers: { location: "/private" } },
      /redirects more than 5 times/,
    ],
    ["a login page", { body: "<h1>private</h1>" }, /did not answer with JSON/],
    ["other JSON", { body: { private: 1 } }, /did not answer as Prometheus does/],
    [
      "an error sent with 200",
      { body: { status: "error", error: "private" } },
      /did not answer as Prometheus/,
    ],
    ["an unknown error type", { status: 503, body: { errorType: "private" } }, /^UNAVAILABLE .*503/],
    ["a histogram", vector([{ metric: {}, histogram: [0, {}] }]), /histogram_count/],
    ["empty text", vector([{ metric: {}, value: [0, ""] }]), /not a finite number/],
    ["too many series", seriesOf(10_001), /^RESOURCE_EXHAUSTED .*10001 series.*10000/],
  ])("%s is an error that quotes nothing", async (_name, answer, message) => {
    const failure = await failureOf(requestOf({ answer }));
    expect(failure).toMatch(message);
    expect(failure).not.toContain("private");
  });

  test.each([
    ["three series", seriesOf(3)],
    ["an error", { status: 500, body: "broken" }],
  ])("%s, 200 times, takes one connection", async (_name, answer) => {
    const { server, read } = await against({ answer });
    for (let count = 0; count < 200; count++) await read().catch(() => {});
    expect([server.requests.length, server.connections]).toEqual([200, 1]);
  });
});

test.each([
  [1_000_000, /1000000 series and the limit/],
  [10_000, /did not answer as Prometheus does/],
])("%i items that are not series are refused without a complaint about each", async (count, message) => {
  const { read } = await against({ answer: vector(Array(count).fill(1)) });
  await expect(read({ timeoutMs: 20_000 })).rejects.toThrow(message);
});

test("a request names its sender", async () => {
  expect((await requestOf({})).headers["user-agent"]).toBe("plimsoll");
});

test("ca may be the intermediate that signed the server's certificate", async () => {
  const intermediate = await createAuthority("issuing", { issuer: await createAuthority("root") });
  const { cert, key } = await serverCertificate(intermediate);
  const { read } = await against({ tls: { cert, key }, auth: { ca: intermediate.cert } });
  expect((await read()).samples).toHaveLength(1);
});
