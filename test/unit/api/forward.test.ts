import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import request from "supertest";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { MetricError } from "../../../scalers/contract/index.js";
import { Forwarder } from "../../../src/api/forward.js";
import { MAX_FORWARDS_IN_FLIGHT } from "../../../src/api/forward-limits.js";
import { ByteBudget } from "../../../src/base/byte-budget.js";
import { systemClock } from "../../../src/base/clock.js";
import { CpuTurns } from "../../../src/base/cpu-turns.js";
import { parseSelector } from "../../../src/resources/selector.js";
import { clientCertificate, serverCertificate } from "../../lab/certificates.js";
import { GV, listenForTest, manualTelemetry, ORDERS, startApi } from "./fixtures.js";
import {
  bearer,
  clusterCa,
  presenting,
  proxy,
  proxyCa,
  serving,
  soon,
  startGuardedApi,
} from "./guarded-api.js";

const THEIRS = `${GV}/namespaces/shop/theirs`;
const LIST = { kind: "ExternalMetricValueList", metadata: {}, items: [{ value: "7", window: 60 }] };

const folder = mkdtempSync(join(tmpdir(), "plimsoll-forward-"));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const answering = (code, body, headers) => (response) =>
  response.writeHead(code, headers).end(typeof body === "string" ? body : JSON.stringify(body));

function createForwarder(options) {
  const telemetry = manualTelemetry();
  const files = {
    forwardCaFile: file("ca", clusterCa.cert),
    forwardTokenFile: file("token", "token-of-alice\n"),
  };
  const shared = { budget: new ByteBudget(options.budgetBytes), turns: new CpuTurns(systemClock) };
  const forwarder = new Forwarder({ ...files, forwardTimeout: 2_000, ...options }, telemetry, shared);
  onTestFinished(() => forwarder.close());
  return { forwarder, telemetry, usage: () => shared.budget.usage() };
}

async function startAdapter({
  answer = answering(200, LIST),
  certificate = serving,
  options = () => ({}),
} = {}) {
  const seen = [];
  const tls = { ...certificate, requestCert: true, rejectUnauthorized: false };
  const adapter = https.createServer(tls, ({ url, headers, socket }, response) => {
    seen.push({ url, headers, client: socket.getPeerCertificate().subject?.CN });
    answer(response, seen.length);
  });
  const url = await listenForTest(adapter);
  const made = createForwarder({ forwardTo: url, ...options(url) });
  return { ...made, seen, api: request((await startApi(made)).url) };
}

test("an authorized query for an undefined name goes on, with Plimsoll's credential alone", async () => {
  const { forwarder, seen, telemetry } = await startAdapter({
    options: (url) => ({ forwardTo: `${url}/prefix/` }),
  });
  const { get, status } = await startGuardedApi({ forwarder });
  const headers = { "x-remote-user": "hpa", "impersonate-user": "x", ...bearer("callers-own").headers };
  const { body } = await get(presenting(proxy, headers), `${THEIRS}%7Ca%3Fb?labelSelector=a+in+(b)&limit=1`);
  expect(body).toEqual(LIST);
  expect([await status(bearer("token-of-bob"), THEIRS), await status(bearer("token-of-alice"))]).toEqual([
    403, 200,
  ]);
  expect(seen).toHaveLength(1);
  expect(seen[0].url).toBe(`/prefix${THEIRS}%7Ca%3Fb?labelSelector=a+in+%28b%29`);
  expect(seen[0].headers.authorization).toBe("Bearer token-of-alice");
  expect(JSON.stringify(seen)).not.toMatch(/remote|impersonate|callers-own/);
  expect(await telemetry.counted("plimsoll_forwarded_queries_total", { code: 200 })).toBe(1);
});

test("a defined metric that fails is not forwarded", async () => {
  const { forwarder, seen } = await startAdapter();
  const service = { getMetric: () => Promise.reject(new MetricError("UNAVAILABLE", "down")) };
  await request((await startApi({ forwarder, service })).url)
    .get(ORDERS)
    .expect(503);
  expect(seen).toEqual([]);
});

test("a rotated token or client certificate is used at once", async () => {
  const issue = async (name) => {
    const { cert, key } = await clientCertificate(clusterCa, name);
    return { forwardClientCertFile: file("cert", cert), forwardClientKeyFile: file("key", key) };
  };
  const files = await issue("first");
  const { api, seen } = await startAdapter({ options: () => files });
  await api.get(THEIRS).expect(200);
  await issue("second");
  file("token", "next");
  await api.get(THEIRS).expect(200);
  expect(seen).toMatchObject([
    { client: "first" },
    { client: "second", headers: { authorization: "Bearer next" } },
  ]);
});

test.each([
  ["its name is given", clusterCa.cert, "adapter.svc", 200],
  ["it has another name", clusterCa.cert, undefined, 503],
  ["it has another CA", proxyCa.cert, "adapter.svc", 503],
  ["the CA file is empty", "", "adapter.svc", 503],
])("the adapter's certificate is verified: %s", async (_, ca, serverName, code) => {
  const certificate = await serverCertificate(clusterCa, ["adapter.svc"]);
  const { api, seen } = await startAdapter({
    certificate,
    options: () => ({ forwardCaFile: file("chosen-ca", ca), forwardServerName: serverName }),
  });
  await api.get(THEIRS).expect(code);
  expect(seen).toHaveLength(code === 200 ? 1 : 0);
});

const status = (code) =>
  answering(code, { kind: "Status", message: "theirs", reason: "Theirs" }, { "retry-after": "1" });

test.each([
  ["a 404 Status", status(404), 404, /^theirs$/],
  ["a 429 Status", status(429), 429, /^theirs$/],
  ["401", status(401), 500, /refused Plimsoll's own credential.*401/],
  ["403", status(403), 500, /refused Plimsoll's own credential.*403/],
  ["a redirect", answering(302, "", { location: ORDERS }), 500, /redirect/],
  ["an error page", answering(502, "<html>private"), 503, /answered 502 without a Status$/],
  ["other JSON", answering(200, { private: 1 }), 500, /did not answer with an ExternalMetricValueList/],
  ["too much", answering(200, " ".repeat(9 * 2 ** 20)), 503, /limit of 8 MiB/],
  ["a reset", (response) => response.destroy(), 503, /cannot be read/],
])("an answer of %s is reported", async (_, answer, code, message) => {
  const { api, seen } = await startAdapter({ answer });
  const { body, headers } = await api.get(THEIRS).expect(code);
  expect(body).toMatchObject({ kind: "Status", code, message: expect.stringMatching(message) });
  expect([headers["retry-after"], seen.length]).toEqual([undefined, 1]);
});

test("a kept connection that breaks is replaced", async () => {
  const answer = (response, count) => (count === 2 ? response.destroy() : answering(200, LIST)(response));
  const { api } = await startAdapter({ answer });
  await api.get(THEIRS).expect(200);
  await api.get(THEIRS).expect(200);
});

test("an adapter that stalls holds a bounded number of queries, until the deadline", async () => {
  const { forwarder, seen, telemetry } = await startAdapter({ answer: (response) => response.write("{") });
  const query = { namespace: "shop", name: "theirs", selector: parseSelector("") };
  const codes = Array.from({ length: MAX_FORWARDS_IN_FLIGHT + 1 }, () =>
    forwarder.forward(query).catch(({ code }) => code),
  );
  expect(await codes.pop()).toBe(503);
  // Another namespace is not refused for it.
  codes.push(forwarder.forward({ ...query, namespace: "other" }).catch(({ code }) => code));
  await soon("the adapter has begun to answer", () => seen.length > 0);
  telemetry.clock.advance(2_000);
  expect(new Set(await Promise.all(codes))).toEqual(new Set([504]));
});

test("forwarding to itself ends after one hop", async () => {
  const loop = {};
  const { get, url } = await startGuardedApi({
    forwarder: { forward: (query) => loop.forwarder.forward(query) },
  });
  Object.assign(loop, createForwarder({ forwardTo: url }));
  const { body } = await get(bearer("token-of-hpa"), THEIRS);
  expect(body).toMatchObject({ code: 404, message: expect.stringMatching(/nothing defines theirs.*loop/) });
  expect(await loop.telemetry.counted("plimsoll_forwarded_queries_total", {})).toBe(1);
});

test.each([
  [{ forwardTo: "http://127.0.0.1" }, /https:\/\//],
  [{ forwardTo: "https://user:secret@127.0.0.1" }, /no user name/],
  [{ forwardCaFile: undefined }, /--forward-ca-file/],
  [{ forwardClientCertFile: "cert" }, /both a client certificate and its key/],
  [{ forwardCaFile: join(folder, "absent") }, /absent/],
])("settings that cannot work are refused at once: %#", (options, message) => {
  expect(() => createForwarder({ forwardTo: "https://127.0.0.1", ...options })).toThrow(message);
});

test("the adapter's answers share the memory budget, and the namespace that holds the most gives way", async () => {
  const answer = (response, nth) =>
    nth === 1 ? response.write(" ".repeat(2 ** 20 - 10)) : answering(200, LIST)(response);
  const { api, usage } = await startAdapter({ answer, options: () => ({ budgetBytes: 2 ** 20 }) });
  const greedy = api.get(`${GV}/namespaces/greedy/theirs`).then(({ body }) => body);
  await expect.poll(usage, { timeout: 10_000 }).toEqual([["greedy", 2 ** 20 - 10]]);
  await api.get(THEIRS).expect(200, LIST);
  expect(await greedy).toMatchObject({
    code: 503,
    message: expect.stringContaining("namespace greedy holds the most"),
  });
  await expect.poll(usage, { timeout: 10_000 }).toEqual([]);
});
