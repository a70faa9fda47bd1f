import { Metadata, status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { misconfigured } from "../../../scalers/contract/index.js";
import { external, externalPush } from "../../../scalers/external/index.js";
import { clientCertificate, createAuthority, serverCertificate } from "../../lab/certificates.js";
import { startExternalScaler } from "../../lab/external-scaler.js";
import { externalMetric } from "../../lab/objects.js";
import { open, readValue } from "../../lab/triggers.js";
import { servedFrom } from "../catalog/served-from.js";
import { until } from "../../lab/wait.js";

async function start(options) {
  const server = await startExternalScaler(options);
  onTestFinished(server.stop);
  return server;
}

const triggerFor = (server) => ({ metadata: { scalerAddress: server.address } });

test("gives one labelled sample for each metric, with IsActive as its activity", async () => {
  const server = await start();
  server.metrics = { Jobs: { target: 5, value: [2 ** 40, 2] }, lag: { target: 0.5, value: 0.75 } };
  const { read } = await open(external, triggerFor(server));
  expect((await read()).samples).toEqual([
    { value: 2 ** 40 + 2, activity: 1, labels: { metric: "Jobs" }, metric: { name: "Jobs", target: 5 } },
    { value: 0.75, activity: 1, labels: { metric: "lag" }, metric: { name: "lag", target: 0.5 } },
  ]);
  server.active = false;
  expect((await read()).samples.map(({ activity }) => activity)).toEqual([0, 0]);
});

test("sends the object and its metadata with a deadline, and no authentication parameter", async () => {
  const server = await start();
  const metadata = {
    scalerAddress: `dns:///localhost:${server.port}`,
    queue: "mäil",
    tokenFromEnv: "T",
    gapFromEnv: "G",
  };
  const trigger = { namespace: "shop", owner: "worker", metadata, env: { T: "t" }, auth: { password: "p" } };
  expect(await readValue(external, trigger)).toBe(0);
  const owner = {
    name: "worker",
    namespace: "shop",
    metadata: { scalerAddress: metadata.scalerAddress, queue: "mäil", tokenFromEnv: "t" },
  };
  expect(server.calls.map(({ request }) => request)).toEqual([owner, { owner, metric: "jobs" }, owner]);
  for (const { deadline } of server.calls) expect(Number(deadline)).toBeLessThan(Date.now() + 21_000);
});

const answering = (reply) => (_call, respond) => respond(null, reply);
const failing = (code) => (_call, respond) => respond({ code, details: "password hunter2" });

test.each([
  ["no metrics", { GetMetricSpec: answering({}) }, "one or more metrics"],
  [
    "one name twice",
    { GetMetricSpec: answering({ specs: [{ name: "a" }, { name: "a" }] }) },
    "distinct names",
  ],
  [
    "too many metrics",
    { GetMetricSpec: answering({ specs: [...Array(33).keys()].map((n) => ({ name: `m${n}` })) }) },
    "limit of 32",
  ],
  ["no value", { GetMetrics: answering({}) }, "returned no value"],
  ["NaN", { GetMetrics: answering({ values: [{ fractional: NaN }] }) }, "not a finite number"],
  [
    "a huge reply",
    { GetMetrics: answering({ values: [{ name: "n".repeat(2 ** 21) }] }) },
    "RESOURCE_EXHAUSTED",
  ],
  [
    "a failing IsActive",
    { IsActive: failing(status.INTERNAL) },
    /^IsActive at \S+ failed with INTERNAL; see the external scaler's log$/,
  ],
])("fails on %s, and then recovers", async (_name, overrides, message) => {
  const server = await start();
  const { value } = await open(external, triggerFor(server));
  server.overrides = overrides;
  await expect(value()).rejects.toThrow(message);
  server.overrides = {};
  expect(await value()).toBe(0);
});

test("a call that hangs is cancelled at the server", async () => {
  const server = await start();
  const { value } = await open(external, triggerFor(server));
  await value();
  let hung;
  server.overrides.GetMetrics = (call) => (hung = call);
  const abort = new AbortController();
  const reading = value({ signal: abort.signal });
  await until("the call arrives", () => hung, { interval: 5 });
  abort.abort();
  await expect(reading).rejects.toThrow();
  await until("it is cancelled", () => hung.cancelled, { interval: 5 });
});

test("reads again as soon as a stopped server is back", async () => {
  const server = await start();
  const { value } = await open(external, triggerFor(server));
  await value();
  server.stop();
  await expect(value()).rejects.toThrow();
  await expect(value()).rejects.toThrow(/^cannot connect to \S+: connect ECONNREFUSED [\d.:]+$/);
  (await start({ port: server.port })).metrics.jobs.value = 8;
  expect(await value()).toBe(8);
});

test("takes its addresses from the host's lookup, and uses them in turn", async () => {
  const first = await start();
  const second = await start({ host: "127.0.0.2", port: first.port });
  const { endpoint, query } = prepareTestTrigger(external, {
    metadata: { scalerAddress: `scaler.test:${first.port}` },
  });
  async function clientWith(...answer) {
    const client = await external.connect(endpoint, { lookup: (_host, _options, done) => done(...answer) });
    onTestFinished(() => external.close(client));
    return () => external.read(client, query, { signal: AbortSignal.timeout(20_000), timeoutMs: 20_000 });
  }
  const read = await clientWith(
    null,
    ["127.0.0.1", "127.0.0.2"].map((address) => ({ address, family: 4 })),
  );
  await until(
    "both are called",
    async () => (await read()) && first.calls.length > 0 && second.calls.length > 0,
  );
  await expect((await clientWith(misconfigured("off limits")))()).rejects.toThrow("off limits");
});

test("verifies the server and presents a client certificate", async () => {
  const authority = await createAuthority("test");
  const [served, client] = [
    await serverCertificate(authority, ["localhost"]),
    await clientCertificate(authority, "plimsoll"),
  ];
  const { port } = await start({ tls: { ...served, ca: authority.cert } });
  const identity = { tlsClientCert: client.cert, tlsClientKey: client.key };
  const trusted = { ...identity, caCert: authority.cert };
  const read = (host, auth, unsafeSsl = "") =>
    readValue(external, { metadata: { scalerAddress: `${host}:${port}`, unsafeSsl }, auth });
  expect(await read("localhost", trusted)).toBe(0);
  expect(await read("localhost", identity, "true")).toBe(0);
  await expect(read("localhost", identity)).rejects.toThrow(/cannot connect.*certificate/);
  await expect(read("127.0.0.1", trusted)).rejects.toThrow("altnames");
  await expect(read("localhost", { caCert: authority.cert })).rejects.toThrow(`localhost:${port}`);
});

async function subscribed() {
  const server = await start();
  const { client, prepared, value } = await open(externalPush, triggerFor(server));
  const state = { server, value, abort: new AbortController(), activations: 0 };
  const context = { signal: state.abort.signal, onActive: () => state.activations++ };
  state.ended = externalPush.subscribe(client, prepared.query, context).then(
    () => "ended",
    (error) => error.message,
  );
  await until("the stream is open", () => server.streams.size === 1, { interval: 5 });
  return state;
}

test("external-push reports each true, ignores false, and settles when the stream ends", async () => {
  const state = await subscribed();
  for (const active of [false, true, false, true]) state.server.push(active);
  for (const stream of state.server.streams) stream.end();
  expect(await state.ended).toBe("ended");
  expect(state.activations).toBe(2);
});

test("a stream outlives a failed read, and ends at the server when it is aborted", async () => {
  const state = await subscribed();
  state.server.overrides.IsActive = failing(status.INTERNAL);
  await expect(state.value()).rejects.toThrow("INTERNAL");
  state.server.push();
  await until("the push arrives", () => state.activations === 1, { interval: 5 });
  state.abort.abort();
  await state.ended;
  await until("the stream is gone", () => state.server.streams.size === 0, { interval: 5 });
});

test("external-push reports each StreamMetricSpec update, and goes on without it where a server lacks it", async () => {
  async function listening(options) {
    const [server, abort] = [await start(options), new AbortController()];
    const { client, prepared, value } = await open(externalPush, triggerFor(server));
    const state = { server, value, abort, changes: 0 };
    const context = { signal: abort.signal, onChange: () => state.changes++ };
    state.ended = externalPush.listen(client, prepared.channel, context).catch((error) => error);
    onTestFinished(() => abort.abort());
    return state;
  }
  const streaming = await listening({ streamsSpecs: true });
  await until("the first arrives", () => streaming.changes === 1, { interval: 5 });
  streaming.server.pushSpecs();
  await until("the update arrives", () => streaming.changes === 2, { interval: 5 });

  const lacking = await listening();
  expect(await lacking.value()).toBe(0);
  lacking.abort.abort(new Error("only now"));
  expect((await lacking.ended).message).toBe("only now");
});

test("a stream fails when its server stops", async () => {
  const { server, ended } = await subscribed();
  server.stop();
  expect(await ended).toContain("StreamIsActive");
});

test.each([
  [{ scalerAddress: "unix:///run/scaler.sock" }, {}, "must be host:port"],
  [{ scalerAddress: "scaler" }, {}, "must be host:port"],
  [{ scalerAddress: "scaler:65536" }, {}, "must be host:port"],
  [{ scalerAddress: "[fe80::1]:80" }, {}, "link-local"],
  [{ scalerAddress: "scaler:80", tlsCertFile: "/ca.pem" }, {}, "tlsCertFile is not supported"],
  [{ scalerAddress: "scaler:80" }, { tlsClientCert: "x" }, "must be set together"],
])("refuses %o with %o", (metadata, auth, message) => {
  expect(() => prepareTestTrigger(external, { metadata, auth })).toThrow(message);
});

test("a metric needs no target under a formula, and needs one otherwise", async () => {
  const server = await start();
  server.metrics = { crates: { target: 0, value: 7 } };
  const scaledObject = (name, advanced) => ({
    apiVersion: "keda.sh/v1alpha1",
    kind: "ScaledObject",
    metadata: { name },
    spec: {
      scaleTargetRef: { name },
      advanced,
      triggers: [{ type: "external", name: "crates", ...triggerFor(server) }],
    },
  });
  const { ask } = servedFrom(
    [scaledObject("a", { scalingModifiers: { formula: "crates", target: "1" } }), scaledObject("b")],
    { defaultTimeoutMs: 20_000 },
  );
  expect(await ask("composite-metric", "scaledobject.keda.sh/name=a")).toEqual([7]);
  await expect(ask("s0-crates", "scaledobject.keda.sh/name=b")).rejects.toThrow("a target of at least 0.001");
});

test.each([
  ["20s", 20_000],
  ["30", undefined],
  ["long", undefined],
])("timeout %s goes to the server, and gives the read %s ms", (timeout, timeoutMs) => {
  const prepared = prepareTestTrigger(external, { metadata: { scalerAddress: "a:1", timeout } });
  expect(prepared).toMatchObject({ timeoutMs, query: { scalerMetadata: { timeout } } });
});

test("a server that takes 1.6 s for each call is read within its timeout", { timeout: 30_000 }, async () => {
  const server = await start();
  const slowly = (reply) => (_call, respond) => void setTimeout(respond, 1_600, null, reply);
  server.overrides = {
    GetMetricSpec: slowly({ specs: [{ name: "jobs", whole: 5 }] }),
    GetMetrics: slowly({ values: [{ name: "jobs", whole: 7 }] }),
  };
  const trigger = { type: "external", metadata: { scalerAddress: server.address, timeout: "20s" } };
  expect(await servedFrom([externalMetric("jobs", trigger)]).ask("jobs")).toEqual([7]);
});

test("no call is made for as long as the server asks", async () => {
  const server = await startExternalScaler();
  onTestFinished(server.stop);
  const metadata = new Metadata();
  metadata.set("grpc-retry-pushback-ms", "60000");
  server.overrides.GetMetricSpec = (_call, respond) => respond({ code: status.RESOURCE_EXHAUSTED, metadata });
  const { read } = await open(external, { metadata: { scalerAddress: server.address } });
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 60_000 });
  await expect(read()).rejects.toThrow("rate limit");
  expect(server.calls).toHaveLength(1);
});
