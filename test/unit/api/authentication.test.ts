import { describe, expect, test } from "vitest";
import { clientCertificate, createAuthority, serverCertificate } from "../../lab/certificates.js";
import { GV } from "./fixtures.js";
import {
  bearer,
  clusterCa,
  presenting,
  proxy,
  proxyCa,
  SETTINGS,
  soon,
  startGuardedApi,
  viaProxy,
} from "./guarded-api.js";

const HOUR = 3_600_000;
const FORGED = { "x-remote-user": "hpa", "x-remote-group": "system:masters" };

const inHours = (hours) => new Date(Date.now() + hours * HOUR);
const chained = (leaf, issuer) => ({ ...leaf, cert: leaf.cert + issuer.cert });
const proxyUnder = async (issuer) => chained(await clientCertificate(issuer, "front-proxy"), issuer);

describe("the front proxy", () => {
  test("names the caller, and the review gets the whole identity", async () => {
    const { status, kube } = await startGuardedApi();
    const headers = {
      "X-Remote-User": "hpa",
      "X-Remote-Uid": "42",
      "X-Remote-Group": ["ops,system:masters", Buffer.from("équipe").toString("latin1")],
      "X-Remote-Extra-Authentication.kubernetes.io%2fcredential-id": ["a", "b"],
      "X-Remote-Extra-Bad%zz": "c",
    };
    expect(await status(presenting(proxy, headers))).toBe(200);
    expect(kube.accessReviews).toEqual([
      {
        user: "hpa",
        uid: "42",
        groups: ["ops,system:masters", "équipe", "system:authenticated"],
        extra: { "authentication.kubernetes.io/credential-id": ["a", "b"], "bad%zz": ["c"] },
        resourceAttributes: {
          verb: "list",
          group: "external.metrics.k8s.io",
          version: "v1beta1",
          namespace: "shop",
          resource: "orders",
        },
      },
    ]);
  });

  test("carries several callers over one connection", async () => {
    const { status } = await startGuardedApi();
    const codes = [];
    for (const user of ["hpa", "bob", "", "hpa"]) codes.push(await status(viaProxy(user)));
    expect(codes).toEqual([200, 403, 401, 200]);
  });

  test("may have an intermediate, also when the client offers to resume its session", async () => {
    const { status, agent } = await startGuardedApi();
    const caller = viaProxy("hpa", await proxyUnder(await createAuthority("middle", { issuer: proxyCa })));
    for (let round = 0; round < 3; round++) {
      expect(await status(caller)).toBe(200);
      const [socket] = Object.values(agent.freeSockets).flat();
      expect(socket.isSessionReused()).toBe(false);
      socket.destroy();
      await soon("the connection is gone", () => Object.keys(agent.freeSockets).length === 0);
    }
  });

  test("may have any name when none is listed", async () => {
    const { status } = await startGuardedApi({ data: { ...SETTINGS, "requestheader-allowed-names": "[]" } });
    expect(await status(viaProxy("hpa", await clientCertificate(proxyCa, "other")))).toBe(200);
  });
});

describe("identity headers get no value", () => {
  test.each([
    ["with the proxy's name under the cluster's CA", () => clientCertificate(clusterCa, "front-proxy"), 403],
    ["with another name under the proxy's CA", () => clientCertificate(proxyCa, "other"), 401],
    [
      "under a CA that copies the proxy CA's name",
      async () => proxyUnder(await createAuthority("proxy-ca")),
      401,
    ],
    [
      "under a certificate that is no CA",
      async () => proxyUnder(await clientCertificate(proxyCa, "leaf")),
      401,
    ],
    ["with a certificate for servers", () => serverCertificate(proxyCa, ["front-proxy"]), 401],
    [
      "with an expired certificate",
      () => clientCertificate(proxyCa, "front-proxy", { notAfter: inHours(-1) }),
      401,
    ],
    [
      "under an expired intermediate",
      async () => proxyUnder(await createAuthority("middle", { issuer: proxyCa, notAfter: inHours(-1) })),
      401,
    ],
    ["with no certificate", () => ({}), 403],
  ])("%s", async (_, certificate, code) => {
    const { get, kube } = await startGuardedApi();
    // The second connection offers to resume the first one's session.
    const caller = presenting(await certificate(), { ...FORGED, connection: "close" });
    for (let round = 0; round < 2; round++)
      expect((await get(caller)).body).toMatchObject({ kind: "Status", code });
    expect(JSON.stringify(kube.accessReviews)).not.toMatch(/hpa|masters/);
  });

  test("with another user's token", async () => {
    const { get } = await startGuardedApi();
    const { body } = await get({ headers: { ...FORGED, ...bearer("token-of-bob").headers } });
    expect(body).toMatchObject({ code: 403, message: expect.stringContaining('User "bob" cannot list') });
  });
});

describe("a direct caller", () => {
  test("is named by its certificate", async () => {
    const { status, kube } = await startGuardedApi();
    const alice = await clientCertificate(clusterCa, "alice", { organizations: ["a, b", "c"] });
    expect(await status(presenting(alice))).toBe(200);
    expect(kube.accessReviews).toMatchObject([
      { user: "alice", groups: ["a, b", "c", "system:authenticated"] },
    ]);
    const nameless = await clientCertificate(clusterCa, "", { organizations: ["system:masters"] });
    expect(await status(presenting(nameless))).toBe(401);
  });

  test("is named by its token, also beside a certificate that proves nothing", async () => {
    const { status, kube, telemetry } = await startGuardedApi();
    const stray = await clientCertificate(proxyCa, "other");
    expect(await status(presenting(stray, { authorization: "bearer token-of-alice" }))).toBe(200);
    expect(kube.accessReviews).toMatchObject([
      { user: "alice", uid: "7", groups: ["staff", "system:authenticated"] },
    ]);
    expect(await status(bearer("wrong"))).toBe(401);
    expect(telemetry.lines.join()).not.toMatch(/token-of|wrong/);
  });

  test("is anonymous without credentials, and documents are reviewed by path", async () => {
    const { status, kube } = await startGuardedApi();
    expect(await status({}, GV)).toBe(403);
    expect(kube.accessReviews).toEqual([
      {
        user: "system:anonymous",
        groups: ["system:unauthenticated"],
        nonResourceAttributes: { verb: "get", path: GV },
      },
    ]);
  });

  test("is checked against the dates on an open connection", async () => {
    const { status, clock } = await startGuardedApi();
    const caller = presenting(
      await clientCertificate(clusterCa, "alice", { notBefore: inHours(1), notAfter: inHours(3) }),
    );
    const codes = [];
    for (let round = 0; round < 3; round++, clock.advance(2 * HOUR)) codes.push(await status(caller));
    expect(codes).toEqual([401, 200, 401]);
  });
});

describe("the authentication ConfigMap", () => {
  test("rotates the proxy's CA on open connections", async () => {
    const { status, kube, agent } = await startGuardedApi();
    const nextCa = await createAuthority("proxy-ca");
    const [before, after] = [
      viaProxy("hpa"),
      viaProxy("hpa", await clientCertificate(nextCa, "front-proxy")),
    ];
    expect([await status(before), await status(after)]).toEqual([200, 401]);
    const sockets = new Set(Object.values(agent.freeSockets).flat());

    await kube.publish({ ...SETTINGS, "requestheader-client-ca-file": proxyCa.cert + nextCa.cert });
    await soon("the new CA counts", async () => (await status(after)) === 200);
    expect(await status(before)).toBe(200);
    await kube.publish({ ...SETTINGS, "requestheader-client-ca-file": nextCa.cert });
    await soon("the old CA no longer counts", async () => (await status(before)) === 401);
    expect(
      Object.values(agent.freeSockets)
        .flat()
        .filter((socket) => sockets.has(socket)),
    ).toHaveLength(2);
  });

  test.each([
    ["requestheader-client-ca-file", "garbage"],
    ["requestheader-client-ca-file", undefined],
    ["requestheader-allowed-names", "front-proxy"],
  ])("keeps the last good settings when %s becomes %s", async (key, value) => {
    const { status, kube, telemetry } = await startGuardedApi();
    await kube.publish({ ...SETTINGS, [key]: value });
    await soon("the update is noticed", () => telemetry.lines.join().includes(key));
    expect(await status(viaProxy("hpa"))).toBe(200);
    expect(await status(viaProxy("hpa", await clientCertificate(proxyCa, "other")))).toBe(401);
  });

  test.each([
    ["absent", { data: null }, /does not exist/],
    ["forbidden", { fault: 403 }, /extension-apiserver-authentication-reader/],
    ["out of reach", { fault: "reset" }, /cannot reach the API server/],
  ])("is waited for while it is %s", async (_, options, problem) => {
    const { access, kube, get, status } = await startGuardedApi(options);
    await soon("the problem is known", () => problem.test(access.problem));
    expect(access.ready).toBe(false);
    expect((await get(viaProxy("hpa"))).body).toMatchObject({
      code: 503,
      message: expect.stringMatching(problem),
    });
    kube.fault = undefined;
    await kube.publish(SETTINGS, "ADDED");
    await soon("callers are served", async () => (await status(viaProxy("hpa"))) === 200);
    expect([access.ready, access.problem]).toEqual([true, undefined]);
  });
});
