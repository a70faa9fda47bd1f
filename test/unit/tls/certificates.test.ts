// Years pass here in a moment, so the API server is a stand-in. test/e2e/tls.test.ts uses the real one.
import { X509Certificate } from "node:crypto";
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { ApiError } from "../../../src/kube/errors.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";
import { readBundle } from "../../../src/tls/certificate.js";
import { startCertificates } from "../../../src/tls/index.js";
import { OVERLAP_MS, SETTLE_MS } from "../../../src/tls/plan.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { scratchFolder } from "../../lab/processes.js";
import { until } from "../../lab/wait.js";

const DAY = 86_400_000;
const OURS = { spec: { service: { namespace: "plimsoll", name: "plimsoll" } } };
const secretOf = ({ cert, key }) => ({ data: { "tls.crt": btoa(cert), "tls.key": btoa(key) } });

/** The tests call the external API's APIService just that, and the custom API's by their names. */
const keyOf = (path) =>
  /secret/i.test(path) ? "Secret" : (/\w+\.custom\..*/.exec(path)?.[0] ?? "APIService");

function start(initial, options) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const objects = {};
  const watchers = {};
  const world = { elapsed: 0, passes: 0, served: [], writes: [], refusal: undefined };
  let version = 0;
  function put(kind, object) {
    objects[kind] = { ...object, metadata: { resourceVersion: `${++version}` } };
    watchers[kind]?.onEvent(objects[kind], false);
  }
  for (const [kind, object] of Object.entries(initial)) put(kind, object);

  const cluster = {
    stopped: stop.signal,
    watch(target, handlers) {
      const kind = keyOf(`${target.kind.kind} ${target.fieldSelector}`);
      watchers[kind] = handlers;
      handlers.onList(objects[kind] ? [objects[kind]] : []);
      return { synced: true };
    },
    client: {
      now: () => telemetry.clock.now() + (options?.clockSkewMs ?? 0),
      async request(_, path, { body }) {
        const kind = keyOf(path);
        world.writes.push(kind);
        if (world.refusal) throw world.refusal;
        put(kind, { ...body, spec: { ...objects[kind]?.spec, ...body.spec } });
      },
    },
  };
  const telemetry = createTelemetry("silent", {
    now: () => Date.now() + world.elapsed,
    monotonic: () => world.elapsed,
    after(_, callback) {
      world.passes++;
      void delay(2).then(callback);
      return () => {};
    },
  });
  const status = startCertificates({
    cluster,
    telemetry,
    namespace: "plimsoll",
    serviceName: "plimsoll",
    noWebhook: true,
    onCertificate(pair) {
      createSecureContext(pair);
      world.served.push(new X509Certificate(pair.cert));
    },
    ...options,
  });
  return Object.assign(world, {
    status,
    put,
    bundle: (key = "APIService") =>
      readBundle(atob(objects[key].spec.caBundle)).map(({ cert }) => new X509Certificate(cert)),
    async expiry() {
      const gauge = telemetry.registry.getSingleMetric("plimsoll_certificate_expiry_timestamp_seconds");
      return Object.fromEntries(
        (await gauge.get()).values.map(({ labels, value }) => [labels.certificate, value * 1000]),
      );
    },
    /** Moves the clock, and waits for whatever that makes due. */
    async pass(ms = 0) {
      world.elapsed += ms;
      const enough = world.passes + 5;
      await until("the loop has run", () => world.passes >= enough, { interval: 5 });
    },
  });
}

describe("generated certificates", () => {
  test("a first start stores a CA, publishes it and serves under it", async () => {
    const world = start({ APIService: OURS });
    await world.pass();
    expect(world.status).toEqual({ ready: true, problem: undefined });
    expect(world.writes).toEqual(["Secret", "APIService"]);
    const [[serving], [ca]] = [world.served, world.bundle()];
    expect([serving.checkIssued(ca), serving.verify(ca.publicKey)]).toEqual([true, true]);
    expect(serving.checkHost("plimsoll.plimsoll.svc")).toBeDefined();
    expect(await world.expiry()).toEqual({
      serving: Date.parse(serving.validTo),
      ca: Date.parse(ca.validTo),
    });
  });

  test("an ageing CA is replaced: published, then used, and only then the old one dropped", async () => {
    const world = start({ APIService: OURS });
    await world.pass();
    await world.pass(7 * 365 * DAY);
    const [next, first] = world.bundle();
    expect(world.served.at(-1).verify(first.publicKey)).toBe(true);
    await world.pass(SETTLE_MS);
    expect(world.served.at(-1).verify(next.publicKey)).toBe(true);
    expect(world.bundle()).toHaveLength(2);
    await world.pass(OVERLAP_MS);
    expect(world.bundle().map(String)).toEqual([String(next)]);
  });

  test("the serving certificate is renewed without the API server", async () => {
    const world = start({ APIService: OURS });
    await world.pass();
    world.refusal = new ApiError(0, "Unreachable", "cannot reach the API server");
    await world.pass(19 * DAY);
    expect(world.served).toHaveLength(1);
    await world.pass(2 * DAY);
    expect(world.served).toHaveLength(2);
    expect(Date.parse(world.served[1].validTo)).toBeGreaterThan(Date.now() + 50 * DAY);
    expect(world.writes).toHaveLength(2);
  });

  test("dates follow the API server's clock", async () => {
    const world = start({ APIService: OURS }, { clockSkewMs: -2 * DAY });
    await world.pass();
    for (const certificate of [world.served[0], world.bundle()[0]])
      expect(Date.parse(certificate.validFrom)).toBeLessThan(Date.now() - 2 * DAY);
  });

  test("a caBundle that cannot be written is reported, retried slowly, and nothing untrusted is served", async () => {
    const world = start({ APIService: { spec: {} } });
    await world.pass();
    world.refusal = new ApiError(403, "Forbidden", "may not patch apiservices");
    world.put("APIService", OURS);
    world.put("Secret", secretOf(await createAuthority("next")));
    await world.pass();
    expect(world.status).toEqual({
      ready: true,
      problem: expect.stringContaining("may not patch apiservices"),
    });
    expect(world.writes).toEqual(["Secret", "APIService"]);
    await world.pass(SETTLE_MS);
    expect(world.served).toHaveLength(1);
    world.refusal = undefined;
    await world.pass(SETTLE_MS);
    await world.pass(SETTLE_MS);
    expect(world.status.problem).toBeUndefined();
    expect(world.served[1].issuer).toBe("CN=next");
  });

  test("the custom API's caBundle is kept too, and a new CA is used only once that has it", async () => {
    const CUSTOM = "v1beta2.custom.metrics.k8s.io";
    const world = start({ APIService: OURS, [CUSTOM]: OURS });
    await world.pass();
    expect(world.served[0].verify(world.bundle(CUSTOM)[0].publicKey)).toBe(true);
    world.put("Secret", secretOf(await createAuthority("next")));
    await world.pass(1_000);
    world.refusal = new ApiError(403, "Forbidden", "may not patch apiservices");
    world.put(CUSTOM, OURS);
    await world.pass(SETTLE_MS);
    expect(world.bundle()[0].subject).toBe("CN=next");
    expect(world.served).toHaveLength(1);
    world.refusal = undefined;
    await world.pass(SETTLE_MS);
    await world.pass(SETTLE_MS);
    expect(world.served[1].issuer).toBe("CN=next");
  });

  test("an empty Secret is filled", async () => {
    const world = start({ Secret: {} });
    await world.pass();
    expect(world.status.ready).toBe(true);
  });

  test.each([
    ["text", async () => ({ cert: "hello", key: "hello" })],
    ["a leaf", async () => serverCertificate(await createAuthority("ca"))],
    [
      "another CA's key",
      async () => ({ ...(await createAuthority("a")), key: (await createAuthority("b")).key }),
    ],
  ])("a Secret that holds %s is named and never overwritten", async (_, make) => {
    const world = start({ Secret: secretOf(await make()), APIService: OURS });
    await world.pass();
    expect(world.status).toEqual({
      ready: false,
      problem: expect.stringMatching(/plimsoll\/plimsoll-ca.*delete it/),
    });
    expect(world.writes).toEqual([]);
  });
});

describe("mounted certificates", () => {
  test("follow the kubelet's symlink swap, and outlast a bad pair", async () => {
    const folder = scratchFolder("mounted");
    const [certFile, keyFile] = ["tls.crt", "tls.key"].map((name) => {
      symlinkSync(join("..data", name), join(folder, name));
      return join(folder, name);
    });
    function mount(name, { cert, key }) {
      mkdirSync(join(folder, name));
      writeFileSync(join(folder, name, "tls.crt"), cert);
      writeFileSync(join(folder, name, "tls.key"), key);
      symlinkSync(name, join(folder, "..data_tmp"));
      renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
    }
    const ca = await createAuthority("ca");
    const [first, second] = [await serverCertificate(ca, ["first"]), await serverCertificate(ca, ["second"])];

    const world = start({ APIService: OURS }, { tlsCertFile: certFile, tlsPrivateKeyFile: keyFile });
    await world.pass();
    expect(world.status).toEqual({ ready: false, problem: expect.stringContaining(certFile) });
    mount("one", first);
    await world.pass();
    mount("two", { cert: second.cert, key: first.key });
    await world.pass();
    expect(world.status).toEqual({ ready: true, problem: expect.stringContaining("mismatch") });
    mount("three", second);
    await world.pass();
    expect(world.status.problem).toBeUndefined();
    expect(world.served.map(({ subject }) => subject)).toEqual(["CN=first", "CN=second"]);
    expect(Object.keys(await world.expiry())).toEqual(["serving"]);
    expect(world.writes).toEqual([]);
  });

  test("need both files", () => {
    expect(() => start({}, { tlsCertFile: "tls.crt" })).toThrow("--tls-private-key-file");
  });
});
