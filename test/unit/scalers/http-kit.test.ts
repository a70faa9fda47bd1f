import { describe, expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import {
  countInTime,
  defineHttpScaler,
  httpUrl,
  listOf,
  MetricError,
  repeated,
  retryAfterMs,
  urlPath,
  z,
} from "../../../scalers/public.js";
import { bearerSigner } from "../../../scalers/kit/signer.js";
import { TokenCache } from "../../../scalers/kit/token-cache.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const scalerWith = (read, server = {}, rest = {}) =>
  defineHttpScaler({
    type: "example",
    service: "Example",
    parameters: { url: { schema: httpUrl(), doc: "The server." } },
    prepare: ({ url }) => ({ server: { url, ...server }, identity: rest.signer && "me", query: {} }),
    read,
    ...rest,
  });

async function against(answer, ...definition) {
  const server = await recordingServer(answer);
  return {
    server,
    ...(await opened(scalerWith(...definition), { metadata: { url: `${server.url}/base/?t=1` } })),
  };
}

const count = z.object({ n: z.number() });
const readCount = (request) => async (api) => (await api.json(count, request)).n;
const sumPages = (paging) => async (api) => {
  let sum = 0;
  for await (const { n } of api.pages(count, { path: "/list", search: { size: 2 } }, paging)) sum += n;
  return sum;
};

test("a user's text stays one segment or one parameter", async () => {
  const request = { path: urlPath`/q/${"a/b?c#%"}`, search: { x: "1&y=2 +", z: [1, 2], no: undefined } };
  const { server, value } = await against(() => ({ body: { n: 3 } }), readCount(request));
  expect(await value()).toBe(3);
  const { pathname, search } = server.requests[0].url;
  expect(pathname + search).toBe("/base/q/a%2Fb%3Fc%23%25?t=1&x=1%26y%3D2%20%2B&z=1&z=2");
  expect(() => urlPath`/q/${".."}`).toThrow("cannot be a name");
});

test("the builder checks the address, and takes timeout and a login in the URL", () => {
  const prepare = (metadata) => prepareTestTrigger(scalerWith(), { metadata });
  expect(() => prepare({ url: "http://169.254.1.1/" })).toThrow("link-local");
  expect(prepare({ url: "http://a:b@web/", timeout: "9s" })).toMatchObject({
    timeoutMs: 9_000,
    endpoint: { server: { url: "http://web/", headers: { authorization: "Basic YTpi" } } },
  });
});

test("a POST is signed with its body, and again after a redirect", async () => {
  const signer = () => ({
    sign: async (url, headers, _signal, { method, body }) => ({
      ...headers,
      signed: `${method} ${url.pathname} ${body}`,
    }),
  });
  const answer = ({ url }) =>
    url.pathname === "/new" ? { body: { n: 1 } } : { status: 308, headers: { location: "/new" } };
  const { server, value } = await against(answer, readCount({ json: { a: 1 } }), {}, { signer });
  expect(await value()).toBe(1);
  expect(server.requests[1]).toMatchObject({
    body: '{"a":1}',
    headers: { signed: 'POST /new {"a":1}', "content-type": "application/json" },
  });
});

test("neither a redirect nor a link takes a request to another origin", async () => {
  const other = await recordingServer(() => ({ body: { n: 1 } }));
  const moved = await against(() => ({ status: 307, headers: { location: other.url } }), readCount());
  expect(await failureOf(moved.read())).toMatch(/redirect is not followed/);
  const linked = await against(
    () => ({ body: { n: 1 }, headers: { link: `<${other.url}>; rel="next"` } }),
    sumPages(),
  );
  expect(await failureOf(linked.read())).toMatch(/links to another server/);
  expect(other.requests).toEqual([]);
});

describe("pages", () => {
  const linking = ({ url }) =>
    url.searchParams.has("page")
      ? { body: { n: 5 }, headers: { link: '</first>; rel="prev"' } }
      : { body: { n: 2 }, headers: { link: '</end>; rel="last", </base/list?page=2>; rel="next"' } };

  test("follow a Link header", async () =>
    expect(await (await against(linking, sumPages())).value()).toBe(7));

  test("follow a token, and keep the first request's parameters", async () => {
    const next = (_page, headers) => headers.token && { search: { after: headers.token } };
    const answer = ({ url }) => ({
      body: { n: 2 },
      headers: url.searchParams.has("after") ? {} : { token: "x" },
    });
    const { server, value } = await against(answer, sumPages({ next }));
    expect(await value()).toBe(4);
    expect(server.requests[1].url.search).toBe("?t=1&size=2&after=x");
  });

  test("give no count when one fails, or when there are too many", async () => {
    const failing = (request) => (request.url.searchParams.has("page") ? { status: 500 } : linking(request));
    expect(await failureOf((await against(failing, sumPages())).read())).toMatch(/^UNAVAILABLE/);
    expect(await failureOf((await against(linking, sumPages({ maxPages: 1 }))).read())).toMatch(
      /^RESOURCE_EXHAUSTED/,
    );
  });
});

test("a conditional request reuses an answer until it changes", async () => {
  let n = 1;
  const answer = ({ headers }) =>
    headers["if-none-match"] === `"${n}"` ? { status: 304 } : { body: { n }, headers: { etag: `"${n}"` } };
  const { server, value } = await against(answer, readCount({ conditional: true }));
  expect([await value(), await value()]).toEqual([1, 1]);
  n = 2;
  expect(await value()).toBe(2);
  expect(server.requests.map(({ headers }) => headers["if-none-match"])).toEqual([undefined, '"1"', '"1"']);
});

test.each([
  [{ "retry-after": "7" }, 7_000],
  [{ "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT", date: "Tue, 01 Jan 2030 00:00:00 GMT" }, 60_000],
  [{ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "2000000030" }, 30_000],
  [{ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "2000000030000000" }, 30_000],
  [{ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "12" }, 12_000],
  [{ "x-ratelimit-remaining": "5", "x-ratelimit-reset": "12" }, undefined],
  [{ "retry-after": "soon" }, undefined],
])("%j asks for a wait of %s ms", (headers, wait) => expect(retryAfterMs(headers, 2e12)).toBe(wait));

test.each([
  [true, 1],
  [false, 2],
])("with rationed %s, two reads in a rate limit make %i calls", async (rationed, calls) => {
  const { server, read } = await against(
    () => ({ status: 403, headers: { "retry-after": "600" } }),
    readCount(),
    { rationed },
  );
  await expect(read()).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterMs: 600_000 });
  await expect(read()).rejects.toThrow("rate limit");
  expect(server.requests).toHaveLength(calls);
});

test("a rate limit pauses the triggers that have the same credentials, and no others", async () => {
  const { url, requests } = await recordingServer(() => ({ status: 429, headers: { "retry-after": "600" } }));
  const callsAfter = async (authorization, path) => {
    const scaler = scalerWith(readCount(), { headers: authorization && { authorization } });
    await failureOf((await opened(scaler, { metadata: { url: url + path } })).read());
    return requests.length;
  };
  expect([await callsAfter("a", "/1"), await callsAfter("a", "/2"), await callsAfter("b", "/1")]).toEqual([
    1, 1, 2,
  ]);
  expect([await callsAfter(undefined, "/1"), await callsAfter(undefined, "/2")]).toEqual([3, 4]);
});

test("a token service that asks for a pause is left alone", async () => {
  const issuer = await recordingServer(() => ({ status: 429, headers: { "retry-after": "600" } }));
  const signing = { oauth: { tokenUrl: issuer.url, clientId: "app" } };
  const { read } = await against(() => ({ body: { n: 1 } }), readCount(), { signing });
  for (let reads = 0; reads < 3; reads++) expect(await failureOf(read())).toMatch(/rate limit/);
  expect(issuer.requests).toHaveLength(1);
});

describe("a refused token", () => {
  async function withTokens(answer) {
    const issuer = { issued: 0 };
    const signer = () =>
      bearerSigner(new TokenCache("the issuer", async () => ({ value: `${++issuer.issued}` })));
    return { issuer, ...(await against(answer, readCount(), {}, { signer })) };
  }

  test.each([401, 403, 203])("is replaced once for all the reads that met a %i", async (status) => {
    const { issuer, value } = await withTokens(({ headers }) =>
      headers.authorization === "Bearer 1" ? { status } : { body: { n: 1 } },
    );
    expect([await Promise.all([value(), value(), value()]), issuer.issued]).toEqual([[1, 1, 1], 2]);
  });

  test("is not replaced on every read when all are refused", async () => {
    const { issuer, server, read } = await withTokens(() => ({ status: 403 }));
    for (let reads = 0; reads < 5; reads++)
      expect(await failureOf(read())).toMatch(/403.*check the credentials/);
    expect([issuer.issued, server.requests.length]).toEqual([2, 6]);
  });
});

describe("TLS on one side only is named", () => {
  const failureAt = async (url) =>
    failureOf((await opened(scalerWith(readCount()), { metadata: { url } })).read());

  test("when the server has none", async () => {
    const { url } = await recordingServer(() => ({}));
    expect(await failureAt(url.replace("http", "https"))).toMatch(/does not speak TLS.*http:\/\//);
  });

  test("when the server hangs up", async () => {
    const { url } = await recordingServer(() => ({}), await serverCertificate(await createAuthority("test")));
    expect(await failureAt(url.replace("https", "http"))).toMatch(/expects TLS.*https:\/\//);
  });

  test("when the server says so, as Go's does", async () => {
    const { url } = await recordingServer(() => ({
      status: 400,
      body: "Client sent an HTTP request to an HTTPS server.\n",
    }));
    expect(await failureAt(url)).toMatch(/^FAILED_PRECONDITION .*expects TLS/);
  });
});

describe("a count that does not end in time", () => {
  const counting = (api, _query, context) =>
    countInTime(
      context,
      async (reader, add) => {
        for await (const { n } of api.within(reader).pages(count, {})) add(n);
      },
      { mayUseUpRateLimit: true },
    );
  const twoPagesThen = (last) => {
    let pages = 0;
    return () => (++pages > 2 ? last : { body: { n: 20 }, headers: { link: '</next>; rel="next"' } });
  };

  test.each([
    ["hangs", new Promise(() => {})],
    ["is throttled", { status: 429, headers: { "retry-after": "1" } }],
  ])("is a lower bound when a page %s", async (_name, last) => {
    const { read } = await against(twoPagesThen(last), counting);
    const signal = AbortSignal.timeout(20_000);
    expect(await read({ timeoutMs: 2_500, signal })).toEqual({ samples: [{ value: 40 }], lowerBound: true });
  });

  test("is an error when nothing was counted, or a page is refused", async () => {
    const silent = await against(() => new Promise(() => {}), counting);
    expect(await failureOf(silent.read({ timeoutMs: 100 }))).toMatch(/^UNAVAILABLE/);
    expect(await failureOf((await against(twoPagesThen({ status: 403 }), counting)).read())).toMatch(/403/);
  });
});

describe("XML", () => {
  const items = z.object({ list: z.object({ item: repeated(z.string()) }) });
  const readItems = async (body) =>
    (
      await against(
        () => ({ body }),
        async (api) => (await api.xml(items)).list.item.length,
      )
    ).value();

  test.each([
    ["<list><other/></list>", 0],
    ['<a:list xmlns:a="x"><a:item>1</a:item></a:list>', 1],
    ["<list><item>1</item><item>2</item></list>", 2],
  ])("%s has %i items", async (body, expected) => expect(await readItems(body)).toBe(expected));

  test.each(["<list><item>1</item>", '<!DOCTYPE list [<!ENTITY a "b">]><list><item>&a;</item></list>'])(
    "%s is refused",
    (body) => expect(readItems(body)).rejects.toThrow("did not answer with XML"),
  );
});

test("a list is counted before any item is checked, and checked only up to a bad one", () => {
  let checked = 0;
  const item = z.custom(() => ++checked < 2);
  expect(() => listOf(item, 3).safeParse([1, 2, 3, 4])).toThrow("lists 4 items and the limit is 3");
  expect([listOf(item, 3).safeParse([1, 2, 3]).success, checked]).toEqual([false, 2]);
});

test("an answer's bytes are charged to the read, which fails once they are refused", async () => {
  const { read } = await against(() => ({ body: { n: 1 } }), readCount());
  let charged = 0;
  await read({ account: { charge: (bytes) => (charged += bytes) } });
  expect(charged).toBe('{"n":1}'.length);
  const refusing = () => {
    throw new MetricError("RESOURCE_EXHAUSTED", "no room");
  };
  expect(await failureOf(read({ account: { charge: refusing } }))).toBe("RESOURCE_EXHAUSTED no room");
});

test("a renewed header keeps the client, and another server does not", async () => {
  const { server, client, prepared, read } = await against(() => ({ body: { n: 1 } }), readCount());
  const renew = (change) =>
    scalerWith().renew(client, { ...prepared.endpoint, server: { ...prepared.endpoint.server, ...change } });
  expect([renew({ url: "http://other" }), renew({ headers: { authorization: "new" } })]).toEqual([
    false,
    true,
  ]);
  await read();
  expect(server.requests[0].headers.authorization).toBe("new");
});
