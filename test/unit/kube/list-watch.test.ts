import { expect, test } from "vitest";
import { JOB } from "../../../src/resources/kinds.js";
import { named, page, scriptedCluster } from "./scripted-client.js";

function watching() {
  const scripted = scriptedCluster();
  const informer = scripted.cluster.inform({ kind: JOB });
  return { ...scripted, informer, names: () => informer.values().map(({ metadata }) => metadata.name) };
}

/** With the Jobs a and b, and a watch that has been open for a while. */
async function synced() {
  const watched = watching();
  await watched.api.sync([named("a"), named("b")]);
  await watched.clock.advance(2_000);
  return watched;
}

test("a list counts only once its last page has come, and is current only once the watch is open", async () => {
  const { api, informer, names } = watching();
  await api.last().answer(page([named("a")], { continue: "more" }));
  expect([names(), informer.synced(), api.last().query.continue]).toEqual([[], false, "more"]);
  await api.last().answer(page([named("b")]));
  expect([names(), informer.synced(), informer.current()]).toEqual([["a", "b"], true, false]);
  await api.last().open();
  expect([informer.current(), api.last().query.resourceVersion]).toEqual([true, "10"]);
});

test("a 410 leads to a new list, which shows the deletions that were missed", async () => {
  const { api, informer, names } = await synced();
  await api.last().send("ERROR", { code: 410 });
  expect([api.last().verb, informer.current()]).toEqual(["list", false]);
  await api.sync([named("b"), named("c")]);
  expect([names(), informer.current()]).toEqual([["b", "c"], true]);
});

test("a list that fails on page two leaves the old view, and starts again from page one", async () => {
  const { api, clock, names } = await synced();
  await api.last().fail(410);
  await api.last().answer(page([named("c")], { continue: "more" }));
  await api.last().fail(500);
  await clock.advance(250);
  expect([names(), api.last().verb, api.last().query.continue]).toEqual([["a", "b"], "list", undefined]);
});

test.for([
  ["ends", (call) => call.answer()],
  ["is cut", (call) => call.fail(0)],
  ["is throttled", (call) => call.fail(429)],
])("a watch that %s goes on from its last event or bookmark, with no list", async ([, end]) => {
  const { api, names } = await synced();
  await api.last().send("DELETED", named("a", "11"));
  await api.last().send("BOOKMARK", { metadata: { resourceVersion: "12" } });
  await end(api.last());
  expect([names(), api.calls.length, api.last().query.resourceVersion]).toEqual([["b"], 3, "12"]);
});

test.for([
  ["fail", (call) => call.fail(429)],
  ["end at once", (call) => call.answer()],
])("watches that %s are retried ever more slowly, up to every 5 s", async ([, end]) => {
  const { api, clock } = await synced();
  await end(api.last());
  for (const longestMs of [250, 500, 1_000, 2_000, 4_000, 5_000, 5_000]) {
    const ended = api.last();
    await end(ended);
    const endedAt = clock.now();
    while (api.last() === ended) await clock.advance(50);
    expect(api.last().at - endedAt).toBeGreaterThanOrEqual(longestMs * 0.75);
    expect(api.last().at - endedAt).toBeLessThanOrEqual(longestMs);
  }
});

test.for([
  ["a watch's header", (call) => call.fail(429, { retryAfterMs: 20_000 })],
  ["a watch's error event", (call) => call.send("ERROR", { code: 429, details: { retryAfterSeconds: 20 } })],
  [
    "a list's header",
    async (call, api) => (await call.fail(410), api.last().fail(503, { retryAfterMs: 20_000 })),
  ],
])("Retry-After in %s is obeyed", async ([, refuse]) => {
  const { api, clock } = await synced();
  await refuse(api.last(), api);
  const calls = api.calls.length;
  await clock.advance(19_999);
  expect(api.calls).toHaveLength(calls);
  await clock.advance(5_001);
  expect(api.calls).toHaveLength(calls + 1);
});

test("a watch that is never opened is given up after 10 s", async () => {
  const { api, clock, informer } = await synced();
  await api.last().answer();
  await clock.advance(10_000);
  expect([informer.current(), informer.problem().message]).toEqual([
    false,
    expect.stringContaining("did not open"),
  ]);
});

test.for([
  [404, true, "the cluster does not serve jobs.batch; install its CRD"],
  [403, true, "RBAC does not let Plimsoll list and watch jobs.batch"],
  [500, false, "cannot watch jobs.batch: the API server answered 500"],
])("a %i is explained, and mends by itself", async ([status, settled, message]) => {
  const { api, clock, informer } = watching();
  await api.last().fail(status);
  expect([informer.problem().message, Boolean(informer.settled), informer.synced()]).toEqual([
    message,
    settled,
    false,
  ]);
  await clock.advance(250);
  await api.sync([]);
  expect([informer.problem(), informer.current()]).toEqual([undefined, true]);
});

test("a failed heartbeat ends a watch that has gone silent, and keeps its objects", async () => {
  const { api, clock, informer, names } = await synced();
  api.reachable = false;
  await clock.advance(1_000);
  expect([informer.current(), names()]).toEqual([false, ["a", "b"]]);
});

test("a list that was sent into an outage is sent again when the API server is back", async () => {
  const { api, clock } = watching();
  api.reachable = false;
  await clock.advance(4_000);
  const hung = api.last();
  api.reachable = true;
  await clock.advance(2_000);
  expect([hung.verb, api.last().verb, api.last().at]).toEqual(["list", "list", 6_000]);
});

test("closing ends the loop", async () => {
  const { api, clock, cluster } = await synced();
  cluster.close();
  await clock.advance(60_000);
  expect(api.calls).toHaveLength(2);
});
