import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "node:tls";
import { beforeAll, describe, expect, test } from "vitest";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { API_SERVICE, startCluster } from "../lab/cluster.js";
import { FRONT_PROXY_NAME } from "../lab/control-plane.js";
import { constantMetric } from "../lab/constant-metric.js";
import { scratchFolder } from "../lab/processes.js";
import { until } from "../lab/wait.js";
import { monitoringTests } from "./monitoring.js";

const HOST = "plimsoll.plimsoll.svc";
let cluster, replicas;

beforeAll(async () => {
  cluster = await startCluster({ controllers: [], apiServerFlags: ["--vmodule=dynamic_serving_content=2"] });
  await cluster.apply(constantMetric("default", "backlog", 7));
  replicas = await Promise.all([1, 2].map(() => cluster.startPlimsoll()));
});

const apiService = () => cluster.get("APIService", undefined, API_SERVICE);
const patchApiService = (spec) => cluster.patch("APIService", undefined, API_SERVICE, { spec });
const storedCa = async () => atob((await cluster.get("Secret", "plimsoll", "plimsoll-ca")).data["tls.crt"]);
const certificateWrites = () =>
  cluster.writes().filter(({ resource }) => /^(secrets|apiservices)$/.test(resource));

/** Rejects unless a new connection verifies under `ca`. */
async function handshake({ port }, ca) {
  const socket = connect({ host: "127.0.0.1", port, ca, servername: HOST });
  await once(socket, "secureConnect");
  const certificate = socket.getPeerX509Certificate().toString();
  socket.destroy();
  return certificate;
}

const untilAllServeUnder = (ca) =>
  until("every replica has moved to the CA", async () => {
    const pem = await ca();
    return Promise.all(replicas.map((replica) => handshake(replica, pem)));
  });

/**
 * Queries through the aggregator meanwhile, and for a little longer. Its connections are cut again and again, so
 * that it shakes hands. New ones are spared: they may be its probes, whose failure makes the APIService unavailable.
 */
async function expectNoFailedQuery(change) {
  const answers = [];
  let endsAt = Infinity;
  const load = (async () => {
    while (performance.now() < endsAt) {
      answers.push(...(await Promise.all([1, 2, 3].map(() => cluster.metric("default", "backlog")))));
      cluster.service.cut({ olderThanMs: 1_000 });
      await delay(50);
    }
  })();
  await Promise.all([load, change().finally(() => (endsAt = performance.now() + 1_500))]);
  expect(answers.filter(({ value }) => value !== 7)).toEqual([]);
  expect(replicas.map(({ process }) => process.alive)).not.toContain(false);
}

describe("a generated CA", () => {
  test("is shared by replicas that start together, and is all that the APIService trusts", async () => {
    const ca = await storedCa();
    const certificates = await Promise.all(replicas.map((replica) => handshake(replica, ca)));
    expect(new Set(certificates).size).toBe(2);
    const { spec } = await apiService();
    expect([atob(spec.caBundle), spec.insecureSkipTLSVerify]).toEqual([ca, undefined]);
    const succeeded = certificateWrites().filter(({ code }) => code < 300);
    expect(succeeded.map(({ verb, resource }) => `${verb} ${resource}`)).toEqual([
      "create secrets",
      "patch apiservices",
    ]);
  });

  test("is not written again by a restart", async () => {
    const before = certificateWrites();
    await replicas[0].restart();
    await handshake(replicas[0], await storedCa());
    expect(certificateWrites()).toEqual(before);
  });
});

describe("monitoring", () => monitoringTests(() => ({ cluster, replicas })));

describe("no query fails", () => {
  test("when the CA Secret is given another CA", async () => {
    const { cert, key } = await createAuthority("replacement");
    await expectNoFailedQuery(async () => {
      await cluster.patch("Secret", "plimsoll", "plimsoll-ca", {
        data: { "tls.crt": btoa(cert), "tls.key": btoa(key) },
      });
      await untilAllServeUnder(() => cert);
    });
  });

  test("when the CA Secret is deleted", async () => {
    const before = await storedCa();
    await expectNoFailedQuery(async () => {
      await cluster.remove("Secret", "plimsoll", "plimsoll-ca");
      await untilAllServeUnder(storedCa);
    });
    expect(await storedCa()).not.toBe(before);
  });

  test("when the front-proxy CA is replaced", async () => {
    const ca = await createAuthority("next-front-proxy-ca");
    const client = await clientCertificate(ca, FRONT_PROXY_NAME);
    const { files, frontProxyCa, frontProxyClient: former } = cluster;
    const reloads = () => cluster.processes.apiServer.output.split("Loaded a new cert/key pair").length;
    await expectNoFailedQuery(async () => {
      writeFileSync(files.frontProxyCa, frontProxyCa.cert + ca.cert);
      cluster.frontProxyClient = client;
      for (const replica of replicas)
        await until(
          "the new CA is trusted",
          async () => (await replica.query("default", "backlog")).value === 7,
        );
      const before = reloads();
      writeFileSync(files.frontProxyKey, client.key);
      writeFileSync(files.frontProxyCert, client.cert);
      await until("the aggregator has the new certificate", () => reloads() > before);

      writeFileSync(files.frontProxyCa, ca.cert);
      cluster.frontProxyClient = former;
      await until("the former CA is refused", async () => {
        // kube-apiserver only ever adds to this bundle.
        const data = { "requestheader-client-ca-file": ca.cert };
        await cluster.patch("ConfigMap", "kube-system", "extension-apiserver-authentication", { data });
        const answers = await Promise.all(replicas.map((replica) => replica.query("default", "backlog")));
        return answers.every(({ status }) => status === 401);
      });
      cluster.frontProxyClient = client;
    });
  });
});

describe("the APIService", () => {
  test("is left alone while it points elsewhere, and taken up when it points back", async () => {
    const foreign = await patchApiService({
      service: { name: "other" },
      caBundle: null,
      insecureSkipTLSVerify: true,
    });
    const before = certificateWrites();
    await replicas[0].restart();
    expect((await replicas[0].query("default", "backlog")).value).toBe(7);
    expect((await apiService()).spec).toEqual(foreign.spec);
    expect(certificateWrites()).toEqual(before);

    await patchApiService({ service: { name: "plimsoll" } });
    const spec = await until("the caBundle is back", async () => {
      const { spec } = await apiService();
      return spec.caBundle && spec;
    });
    expect([atob(spec.caBundle), spec.insecureSkipTLSVerify]).toEqual([await storedCa(), undefined]);
  });

  test("may be missing at start, and created later", async () => {
    const { apiVersion, kind, spec } = await apiService();
    await cluster.remove(kind, undefined, API_SERVICE);
    await replicas[0].restart();
    await cluster.apply({
      apiVersion,
      kind,
      metadata: { name: API_SERVICE },
      spec: { ...spec, caBundle: undefined },
    });
    await cluster.untilAvailable();
    expect((await cluster.metric("default", "backlog")).value).toBe(7);
  });
});

test("mounted files, and the CA behind them, are replaced with no failed query", async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  const [first, second] = [await createAuthority("first"), await createAuthority("second")];
  const folder = scratchFolder("mounted");
  const [certFile, keyFile] = [join(folder, "tls.crt"), join(folder, "tls.key")];
  async function mountUnder(ca) {
    const { cert, key } = await serverCertificate(ca, [HOST]);
    writeFileSync(certFile, cert);
    writeFileSync(keyFile, key);
  }
  await mountUnder(first);
  const before = certificateWrites();
  const args = ["--tls-cert-file", certFile, "--tls-private-key-file", keyFile];
  replicas = [await cluster.startPlimsoll({ args, ready: false })];
  // Only once it is up, because the change makes the aggregator probe.
  await until("the replica is ready", replicas[0].isReady);
  await patchApiService({ caBundle: btoa(first.cert + second.cert) });
  await cluster.untilAvailable();

  await expectNoFailedQuery(async () => {
    await mountUnder(second);
    await untilAllServeUnder(() => second.cert);
    await patchApiService({ caBundle: btoa(second.cert) });
  });
  expect(certificateWrites()).toEqual(before);
});
