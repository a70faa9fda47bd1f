import { describe, expect, test } from "vitest";
import { MAX_IN_FLIGHT_PER_CALLER, MAX_RECENT, Verdicts } from "../../../src/api/verdicts.js";
import { GV, manualTelemetry, ORDERS } from "./fixtures.js";
import { bearer, presenting, proxy, soon, startGuardedApi, viaProxy } from "./guarded-api.js";

const hpa = viaProxy("hpa");
const alice = bearer("token-of-alice");
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("a verdict", () => {
  test("is shared by concurrent callers and by selectors", async () => {
    const { status, kube } = await startGuardedApi();
    const codes = await Promise.all(
      times(10, (index) => status(alice, `${ORDERS}?labelSelector=n=${index}`)),
    );
    expect(codes).toEqual(times(10, () => 200));
    expect([kube.tokenReviews.length, kube.accessReviews.length]).toEqual([1, 1]);
  });

  test("is not shared across names, namespaces or groups", async () => {
    const { status, kube } = await startGuardedApi();
    expect(await status(hpa)).toBe(200);
    kube.allowed.clear();
    expect(await status(hpa, `${ORDERS}-2`)).toBe(403);
    expect(await status(hpa, `${GV}/namespaces/other/orders`)).toBe(403);
    expect(await status(presenting(proxy, { ...hpa.headers, "x-remote-group": "x" }))).toBe(403);
    expect(await status(hpa)).toBe(200);
  });

  test("is not needed for system:masters", async () => {
    const { status, kube } = await startGuardedApi();
    const aggregator = { "x-remote-user": "system:kube-aggregator", "x-remote-group": "system:masters" };
    expect(await status(presenting(proxy, aggregator), GV)).toBe(200);
    expect(kube.accessReviews).toEqual([]);
  });

  test("lives 10 s, whether it allows or refuses", async () => {
    const { status, kube, clock } = await startGuardedApi();
    const both = async () => [
      await status(viaProxy("bob")),
      await status(hpa, `${GV}/namespaces/shop/absent`),
    ];
    expect(await both()).toEqual([403, 404]);
    kube.allowed = new Set(["bob"]);
    clock.advance(9_999);
    expect(await both()).toEqual([403, 404]);
    clock.advance(1);
    expect(await both()).toEqual([200, 403]);
  });

  test("is renewed between an HPA's queries, and no longer once they stop", async () => {
    const { status, kube, clock, reviews, cluster } = await startGuardedApi();
    for (let sync = 1; sync <= 3; sync++) {
      expect(await status(hpa)).toBe(200);
      expect(kube.accessReviews).toHaveLength(sync);
      clock.advance(8_000);
      await soon("it is renewed", async () => (await reviews({ result: "allowed" })) === sync + 1);
      clock.advance(7_000);
    }
    expect(clock.timers.size).toBe(0);
    await status(hpa);
    cluster.close();
    expect(clock.timers.size).toBe(0);
  });

  test("ends as soon as a renewal refuses, and no outage brings it back", async () => {
    const { status, kube, clock, reviews } = await startGuardedApi();
    expect(await status(hpa)).toBe(200);
    kube.allowed.clear();
    clock.advance(8_000);
    await soon("the renewal is refused", async () => (await reviews({ result: "denied" })) === 1);
    expect(await status(hpa)).toBe(403);
    kube.fault = "reset";
    clock.advance(15_000);
    expect(await status(hpa)).toBe(503);
  });
});

describe("while the API server", () => {
  test.each(["reset", 500, 429])("fails with %s, an allow lasts for the grace", async (fault) => {
    const { status, kube, clock, access } = await startGuardedApi({ outageGraceMs: 60_000 });
    const all = () =>
      Promise.all([hpa, alice, viaProxy("bob"), bearer("token-of-hpa")].map((caller) => status(caller)));
    await Promise.all([status(hpa), status(alice)]);
    kube.fault = fault;
    clock.advance(59_999);
    expect(await all()).toEqual([200, 200, 503, 503]);
    clock.advance(1);
    expect(await all()).toEqual([503, 503, 503, 503]);
    expect(access.ready).toBe(true);
    kube.fault = undefined;
    await soon("all recover", async () => String(await all()) === "200,200,403,200");
  });

  test("is known to be unreachable, nobody waits for a review", async () => {
    const { status, get, kube, clock, cluster, reviews } = await startGuardedApi();
    await status(alice);
    kube.fault = "reset";
    await soon(
      "the heartbeat notices",
      async () => !cluster.reachable && /unreachable/.test((await get(hpa)).body.message),
    );
    const failed = await reviews({ result: "failed" });
    clock.advance(299_999);
    expect([await status(alice), await status(hpa)]).toEqual([200, 503]);
    expect(await reviews({ result: "failed" })).toBe(failed);
    clock.advance(1);
    expect(await status(alice)).toBe(503);
  });

  test("is silent, one query waits 250 ms and the rest not at all, until a verdict comes", async () => {
    const { status, kube, clock, reviews } = await startGuardedApi();
    const absent = `${GV}/namespaces/shop/absent`;
    await Promise.all([status(hpa, absent), status(alice, absent)]);
    kube.holds = () => true;
    clock.advance(15_000);
    const first = status(hpa, absent);
    await soon("its review has left", () => kube.held.length === 1);
    clock.advance(250);
    expect([await first, await status(hpa, absent), await status(alice, absent)]).toEqual([404, 404, 404]);

    kube.allowed.delete("hpa");
    kube.release();
    await soon("the late verdict arrives", async () => (await reviews({ result: "denied" })) === 1);
    expect(await status(hpa, absent)).toBe(403);
  });

  test("forbids reviews, the answer names the missing role", async () => {
    const { get, kube } = await startGuardedApi();
    kube.fault = 403;
    expect((await get(hpa)).body).toMatchObject({
      code: 500,
      message: expect.stringMatching(/auth-delegator/),
    });
  });
});

describe("a flood", () => {
  test.each([
    ["tokens", (index) => [bearer(`flood-${index}`)], 401],
    ["names", (index) => [alice, `${GV}/namespaces/shop/flood-${index}`], 404],
  ])("of unknown %s is shed, and earlier callers are still reviewed", async (_, query, code) => {
    const { status, get, kube, clock, reviews } = await startGuardedApi();
    await status(alice);
    kube.holds = (spec) => JSON.stringify(spec).includes("flood");
    const flood = [];
    // One at a time, or the handshakes would queue towards their own deadline.
    while (flood.length < MAX_IN_FLIGHT_PER_CALLER) {
      flood.push(status(...query(flood.length)));
      await soon("its review is held", () => kube.held.length === flood.length);
    }
    const { body, headers } = await get(...query("extra"));
    expect([body.reason, headers["retry-after"]]).toEqual(["TooManyRequests", undefined]);

    clock.advance(15_000);
    expect([await status(hpa), await status(alice)]).toEqual([200, 200]);
    expect([await reviews({ result: "shed" }), await reviews({ result: "grace" })]).toEqual([1, 0]);
    kube.release();
    expect(new Set(await Promise.all(flood))).toEqual(new Set([code]));
  });

  test.each([true, undefined])("of verdicts that say %s evicts only its own kind", async (grant) => {
    const verdicts = new Verdicts({
      clock: manualTelemetry().clock,
      outageGraceMs: 0,
      isOutage: () => false,
    });
    const ask = (key, answer) => verdicts.get({ key, caller: "one", review: async () => answer });
    await ask("served", "first");
    verdicts.keep("served");
    await ask("never served", "first");
    for (let index = 0; index < MAX_RECENT; index++) await ask(`flood-${index}`, grant);
    expect([await ask("served", "second"), await ask("never served", "second")]).toEqual(["first", "second"]);
  });
});
