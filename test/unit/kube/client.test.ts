import https from "node:https";
import { expect, onTestFinished, test, vi } from "vitest";
import { KubeClient } from "../../../src/kube/client.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { listenForTest } from "../api/fixtures.js";

// It takes a second to load, and is needed only to read a kubeconfig.
vi.mock("@kubernetes/client-node", () => ({}));

const ca = await createAuthority("cluster-ca");
const serving = await serverCertificate(ca);

async function clientOf(handle) {
  const seen = { connections: 0, tokens: [] };
  const server = https.createServer(serving, (request, response) => {
    seen.tokens.push(request.headers.authorization);
    handle(response, request);
  });
  server.on("secureConnection", () => seen.connections++);
  const url = await listenForTest(server);
  let issued = 0;
  const client = new KubeClient({
    getCurrentCluster: () => ({ server: url }),
    applyToHTTPSOptions: async (options) =>
      Object.assign(options, { ca: ca.cert, headers: { authorization: `token ${++issued}` } }),
  });
  onTestFinished(() => client.close());
  return { client, seen };
}

test("calls share a connection, and each has the credentials of its moment", async () => {
  const { client, seen } = await clientOf((response) => response.end("{}"));
  await client.request("GET", "/one");
  await client.request("POST", "/two", { body: {} });
  expect(seen).toEqual({ connections: 1, tokens: ["token 1", "token 2"] });
});

test.for([
  [
    "a Status",
    (response) => response.writeHead(409).end('{"reason":"AlreadyExists","message":"taken"}'),
    { status: 409, reason: "AlreadyExists", message: "taken" },
  ],
  [
    "a proxy's text",
    (response) => response.writeHead(502).end("<html>"),
    { status: 502, message: "the API server answered 502" },
  ],
  ["a reset", (response) => response.destroy(), { status: 0, reason: "Unreachable" }],
  [
    "half a Secret",
    (response) => response.end('{"data":{"password":hunter2'),
    { status: 0, message: "cannot reach the API server: its answer was cut short" },
  ],
])("%s is an ApiError", async ([, handle, error]) => {
  const { client } = await clientOf(handle);
  await expect(client.request("GET", "/")).rejects.toMatchObject(error);
});

test.for([
  ["silence", () => {}],
  ["a body that stalls", (response) => response.write("{")],
])("%s ends at the deadline", async ([, handle]) => {
  const { client } = await clientOf(handle);
  await expect(client.request("GET", "/", { timeoutMs: 200 })).rejects.toMatchObject({
    status: 0,
    reason: "Timeout",
  });
});

test("only a 404 means that there is no such object", async () => {
  const { client } = await clientOf((response, { url }) => response.writeHead(Number(url.slice(1))).end());
  expect(await client.find("/404")).toBeUndefined();
  await expect(client.find("/403")).rejects.toMatchObject({ status: 403 });
});

test("the last check can stop a write, on a new connection and on a kept one", async () => {
  const { client, seen } = await clientOf((response) => response.end("{}"));
  const beforeSend = () => {
    throw new Error("the term has ended");
  };
  for (let round = 0; round < 2; round++) {
    await expect(client.request("POST", "/", { body: {}, beforeSend })).rejects.toThrow("the term has ended");
    await client.request("GET", "/");
  }
  expect(seen.tokens).toEqual(["token 2", "token 4"]);
});

test.for([
  ["ends", (response, text) => response.end(text)],
  ["is reset", (response, text) => response.write(text, () => response.destroy())],
])("a stream that %s in mid-line gives its whole lines, and fails", async ([, send]) => {
  const { client } = await clientOf((response) => send(response, '{"line":1}\n{"li'));
  const lines = [];
  await expect(
    client.stream("/", {}, { onOpen() {}, onLine: (line) => lines.push(line) }),
  ).rejects.toMatchObject({ status: 0 });
  expect(lines).toEqual([{ line: 1 }]);
});

test("a watch's large lines arrive whole, in order, and in different rounds of the event loop", async () => {
  const sent = [0, 1, 2, 3].map((n) => ({ n, text: "é".repeat(300_000) }));
  const { client } = await clientOf((response) =>
    response.end(sent.map((each) => JSON.stringify(each)).join("\n")),
  );
  let [isBusy, crowded] = [false, 0];
  async function watch() {
    const lines = [];
    function onLine(line) {
      lines.push(line);
      if (isBusy) crowded++;
      isBusy = true;
      setImmediate(() => (isBusy = false));
    }
    await client.stream("/", {}, { onOpen() {}, onLine });
    return lines;
  }
  expect(await Promise.all([watch(), watch(), watch()])).toEqual([sent, sent, sent]);
  expect(crowded).toBe(0);
});

test("the API server's clock is learnt from its Date header", async () => {
  const { client } = await clientOf((response) =>
    response.setHeader("date", new Date(Date.now() + 3_600_000).toUTCString()).end("{}"),
  );
  await expect
    .poll(async () => (await client.request("GET", "/"), Math.abs(client.now() - Date.now() - 3_600_000)), {
      timeout: 20_000,
    })
    .toBeLessThan(2_000);
});

test("a list's objects are handed over before the rest has been sent, and its pages are followed", async () => {
  let sendRest;
  const { client } = await clientOf((response, { url }) => {
    if (url.includes("continue=next"))
      return response.end('{"metadata":{"resourceVersion":"7"},"items":null}');
    response.write('{"items":[{"metadata":{"name":"a"}},');
    sendRest = () => response.end('{"metadata":{"name":"b"}}],"metadata":{"continue":"next"}}');
  });
  const project = ({ metadata: { name } }) => (name === "a" && sendRest(), name);
  expect(await client.list("/", { project })).toEqual(["a", "b"]);
});

test("a listed object equals the same object from a watch, wherever its chunks end", async () => {
  const items = [
    {
      text: ["\uFEFFa", "a\uFEFFb", "\uFFFF1\uFFFF0", "\\\uFEFF", "é😀\n\u0000"],
      numbers: [1e21, -0.5],
      no: null,
    },
  ];
  const bytes = Buffer.from(JSON.stringify({ items, metadata: {} }));
  const { client } = await clientOf(async (response) => {
    for (const byte of bytes) await new Promise((sent) => response.write(Buffer.of(byte), sent));
    response.end("\n");
  });
  expect(await client.list("/")).toEqual(items);
});

test.for(['{"items":[{"a":1}', '{"items":[{"password":hunter2}]}', ""])(
  "the list %j is an error that quotes none of it",
  async (body) => {
    const { client } = await clientOf((response) => response.end(body));
    await expect(client.list("/")).rejects.toMatchObject({
      status: 0,
      message: "cannot reach the API server: its answer was cut short",
    });
  },
);

test.for([
  ["seconds", () => "7", 7_000, 7_000],
  ["a date", () => new Date(Date.now() + 60_000).toUTCString(), 50_000, 60_000],
  ["a day", () => "86400", 300_000, 300_000],
  ["nonsense", () => "soon", 0, 0],
])("a refused watch carries a Retry-After of %s", async ([, header, least, most]) => {
  const { client } = await clientOf((response) => response.writeHead(429, { "retry-after": header() }).end());
  const { retryAfterMs } = await client.stream("/", {}, {}).catch((error) => error);
  expect(retryAfterMs).toBeGreaterThanOrEqual(least);
  expect(retryAfterMs).toBeLessThanOrEqual(most);
});
