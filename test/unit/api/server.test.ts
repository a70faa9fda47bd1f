import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { ApiServer } from "../../../src/api/server.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { manualTelemetry, ORDERS, ordersService, startApi } from "./fixtures.js";
import { bearer, clusterCa, proxy, serving, soon, startGuardedApi, viaProxy } from "./guarded-api.js";

const QUERY = `GET ${ORDERS} HTTP/1.1\r\nHost: localhost\r\n\r\n`;

async function dial(port, secure = false, options = {}) {
  const address = { host: "127.0.0.1", port, ...options };
  const socket = secure ? tls.connect({ ...address, ca: clusterCa.cert }) : net.connect(address);
  const connection = { socket, received: "" };
  connection.ended = new Promise((resolve) => socket.on("close", () => resolve(connection.received)));
  socket.on("error", () => {}).on("data", (chunk) => (connection.received += chunk));
  await once(socket, secure ? "secureConnect" : "connect");
  return connection;
}

/** Its queries wait in `waiting` until each is called. */
function stalledService() {
  const waiting = [];
  const getMetric = (query) =>
    new Promise((resolve) => waiting.push(() => resolve(ordersService.getMetric(query))));
  return { waiting, getMetric };
}

describe("the serving certificate", () => {
  test("changes for new connections, while open ones go on", async () => {
    const { server, status } = await startGuardedApi();
    const caller = bearer("token-of-alice");
    expect(await status(caller)).toBe(200);
    const nextCa = await createAuthority("next-ca");
    server.setCertificate(await serverCertificate(nextCa));
    expect(await status(caller)).toBe(200);
    expect(await status({ ...caller, ca: nextCa.cert, agent: false })).toBe(200);
    await expect(status({ ...caller, agent: false })).rejects.toThrow(/certificate/);
  });

  test("stays when the new pair is bad", async () => {
    const { server, status } = await startGuardedApi();
    const otherType = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
    for (const change of [
      { key: clusterCa.key },
      { key: otherType },
      { cert: "", key: "" },
      { cert: "text" },
    ]) {
      expect(() => server.setCertificate({ ...serving, ...change })).toThrow();
      expect(await status({ ...bearer("token-of-alice"), agent: false })).toBe(200);
    }
  });
});

test("a follower ends one connection a second, and a leader none", async () => {
  const telemetry = manualTelemetry();
  let following = true;
  const { port } = await startApi({ telemetry, anotherLeads: () => following });
  async function isClosed() {
    const { socket } = await dial(port);
    socket.write(QUERY);
    const [answer] = await once(socket, "data");
    socket.destroy();
    expect(`${answer}`).toContain("200 OK");
    return answer.includes("Connection: close");
  }
  expect([await isClosed(), await isClosed()]).toEqual([true, false]);
  telemetry.clock.advance(1_000);
  expect(await isClosed()).toBe(true);
  following = false;
  telemetry.clock.advance(1_000);
  expect(await isClosed()).toBe(false);
});

describe("clients", () => {
  test("that stall before, in or after the handshake are cut off, but idle ones are not", async () => {
    const { port } = await startGuardedApi({ limits: { maxConnections: 9, slowClientMs: 1_000 } });
    const [silent, dripping, idle] = await Promise.all([dial(port), dial(port, true), dial(port, true)]);
    idle.socket.write(QUERY);
    dripping.socket.write("GET /apis HTTP/1.1\r\nX-Slow: ");
    const drip = setInterval(() => dripping.socket.write("x"), 170);
    onTestFinished(() => clearInterval(drip));
    expect(await silent.ended).toBe("");
    expect(await dripping.ended).toMatch(/^HTTP\/1.1 408 .*"kind":"Status"/s);
    idle.socket.write(QUERY);
    await soon("the idle connection has both answers", () => idle.received.match(/HTTP\/1.1/g).length === 2);
  });

  test("that keep a spare connection can use it later, and must then be quick", async () => {
    const { port } = await startGuardedApi({ limits: { maxConnections: 9, slowClientMs: 500 } });
    const [spare, slowLater] = await Promise.all([dial(port, true), dial(port, true)]);
    // Opened last, so its refusal shows that the others have been idle for longer than the limit.
    const slow = await dial(port, true);
    slow.socket.write("GET /");
    expect(await slow.ended).toMatch(/^HTTP\/1.1 408 /);
    expect([spare.received, slowLater.received]).toEqual(["", ""]);

    spare.socket.write(QUERY);
    slowLater.socket.write("GET /");
    expect(await slowLater.ended).toMatch(/^HTTP\/1.1 408 /);
    await soon("the spare one has its answer", () => spare.received.startsWith("HTTP/1.1 403 "));
  });

  test("that send huge headers straight after the handshake are told so", async () => {
    const { socket, ended } = await dial((await startGuardedApi()).port, true);
    socket.write(`GET /apis HTTP/1.1\r\nX-Huge: ${"x".repeat(100_000)}\r\n\r\n`);
    expect(await ended).toMatch(/^HTTP\/1.1 431 /);
  });

  test("that do not speak HTTP get a Status", async () => {
    const { socket, ended } = await dial((await startApi()).port);
    socket.write("hello\r\n\r\n");
    expect(await ended).toMatch(/^HTTP\/1.1 400 .*"reason":"BadRequest"/s);
  });

  test("past the connection limit are dropped, and the others are served", async () => {
    const { port, telemetry } = await startApi({ limits: { maxConnections: 2, slowClientMs: 30_000 } });
    const open = [await dial(port), await dial(port)];
    expect(await (await dial(port)).ended).toBe("");
    for (const { socket } of open) socket.write(QUERY);
    await soon("both are answered", () => open.every(({ received }) => received.includes("200 OK")));
    expect(telemetry.lines.join()).toContain("past the limit");
  });
});

describe("at the connection limit", () => {
  const limits = { maxConnections: 4, slowClientMs: 30_000 };
  const queryWith = (header, path = ORDERS) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n${header}\r\n\r\n`;
  async function ask({ socket }, query) {
    socket.write(query);
    return Number(`${(await once(socket, "data"))[0]}`.split(" ")[1]);
  }
  const ALICE = "Authorization: Bearer token-of-alice";

  test.each([
    ["say nothing", (port) => dial(port)],
    ["stop after the handshake", (port) => dial(port, true)],
    ["are refused", (port) => dial(port, true).then(async (it) => (await ask(it, QUERY), it))],
    [
      "may read only discovery",
      (port) => dial(port, true).then(async (it) => (await ask(it, queryWith(ALICE, "/apis")), it)),
    ],
  ])("callers that %s make room for the API server, and displace no reader", async (_, open) => {
    const { port, status } = await startGuardedApi({ limits });
    const spare = await dial(port, true, { cert: proxy.cert, key: proxy.key });
    const reader = await dial(port, true);
    expect(await ask(reader, queryWith(ALICE))).toBe(200);
    const strangers = [];
    for (let count = 0; count < 8; count++) strangers.push(await open(port));

    expect(await status(viaProxy("hpa"))).toBe(200);
    await Promise.all(strangers.slice(0, -1).map(({ ended }) => ended));
    expect(await ask(spare, queryWith("X-Remote-User: hpa"))).toBe(200);
    expect(await ask(reader, queryWith(ALICE))).toBe(200);
  });

  // Only Linux gives the loopback device more than one address.
  test.runIf(process.platform === "linux")("a flood from one address displaces only itself", async () => {
    const { port } = await startGuardedApi({ limits });
    const newcomer = await dial(port, true);
    for (let count = 0; count < 8; count++) await dial(port, true, { localAddress: "127.0.0.2" });
    expect(await ask(newcomer, queryWith(ALICE))).toBe(200);
  });
});

describe("shutting down", () => {
  test("a drain keeps accepting, and ends each connection with its answer", async () => {
    const service = stalledService();
    const { server, port } = await startApi({ service });
    const earlier = await dial(port);
    earlier.socket.write(QUERY);
    await soon("the first query has arrived", () => service.waiting.length === 1);
    await server.drain();
    const later = await dial(port);
    later.socket.write(QUERY);
    await soon("the second query has arrived", () => service.waiting.length === 2);
    for (const answer of service.waiting) answer();
    for (const { ended } of [earlier, later])
      expect(await ended).toMatch(/200 OK.*Connection: close.*"items"/s);
  });

  test("a close answers what is in flight or on its way, and ends idle connections", async () => {
    const service = stalledService();
    const { server, port } = await startApi({ service });
    const [busy, reused, idle] = await Promise.all([dial(port), dial(port), dial(port)]);
    for (const { socket } of [reused, idle]) socket.write("GET /absent HTTP/1.1\r\n\r\n");
    busy.socket.write(QUERY);
    await soon("all have arrived", () => [reused.received, idle.received, service.waiting[0]].every(Boolean));

    reused.socket.write(QUERY);
    const closed = server.close(60_000);
    await idle.ended;
    await expect(dial(port)).rejects.toThrow(/ECONNREFUSED/);
    for (const answer of service.waiting) answer();
    for (const { ended } of [busy, reused]) expect(await ended).toContain("200 OK");
    await closed;
  });

  test("a close does not wait out its grace for a spare connection", async () => {
    const { server, port } = await startGuardedApi({ limits: { maxConnections: 9, slowClientMs: 500 } });
    const spare = await dial(port, true);
    await server.close(3_600_000);
    expect(await spare.ended).toBe("");
  });

  test("a close gives up after its grace, also on a handshake", async () => {
    const service = stalledService();
    const { server, port, status } = await startGuardedApi({ service });
    const handshake = await dial(port);
    const query = status(bearer("token-of-alice")).catch((error) => error.code);
    await soon("the query has arrived", () => service.waiting.length === 1);
    await server.close(10);
    expect([await query, await handshake.ended]).toEqual(["ECONNRESET", ""]);
  });
});

test("a port in use rejects listen", async () => {
  const { port } = await startApi();
  const second = new ApiServer({ service: ordersService, telemetry: manualTelemetry() });
  await expect(second.listen({ host: "127.0.0.1", port })).rejects.toThrow(/EADDRINUSE/);
  await second.close(0);
});
