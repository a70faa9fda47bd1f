// `replay` against a real Prometheus whose past promtool has filled in.
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { replayFiles } from "../../src/diagnosis/replay/index.js";
import { startBackfilledPrometheus } from "../lab/backfill.js";
import { folderWith } from "../lab/command.js";
import { credentials, prometheusTrigger, scaledObject } from "../lab/objects.js";
import { recordingServer } from "../lab/trigger-reads.js";

const [MINUTE, HOUR] = [60_000, 3_600_000];
const until = Date.parse("2026-01-08T00:00:00Z");
/** A sample for each of the minutes from `first` to `last` of the final hour, which may reach before it. */
const minutes = (first, last, value) =>
  Array.from({ length: last - first + 1 }, (_, n) => [until - HOUR + (first + n) * MINUTE, value ?? n]);
const own = (gauge, pod) =>
  `plimsoll_metric_${gauge}{kind="ScaledObject",object_namespace="default",name="app",metric="s0-redis-jobs",pod="${pod}"}`;
const keda = (name, labels) =>
  `keda_scaler_metrics_value{${labels},scaledObject="${name}",type="scaledobject"}`;
const redis = {
  type: "redis",
  metadata: { listName: "jobs", listLength: "5" },
  authenticationRef: { name: "absent" },
};
let prometheus;

beforeAll(async () => {
  prometheus = await startBackfilledPrometheus({
    counting: minutes(-23 * 60, 59),
    broken: [...minutes(0, 9, 40), ...minutes(30, 59, 40)],
    'pair{side="a"}': minutes(0, 59, 1),
    'pair{side="b"}': minutes(0, 59, 1),
    [own("value", "leader")]: minutes(0, 59, 10),
    [own("age_seconds", "leader")]: minutes(0, 59, 2),
    [own("failing", "leader")]: [...minutes(0, 49, 0), ...minutes(50, 59, 1)],
    [own("value", "other")]: minutes(0, 59, 99),
    [own("age_seconds", "other")]: minutes(0, 59, 200),
    [own("failing", "other")]: minutes(0, 59, 0),
    [keda("app", 'namespace="default",metric="s0-redis-jobs"')]: minutes(-60, 59, 20),
    [keda("renamed", 'namespace="keda",exported_namespace="default",metric="s0-redis-jobs"')]: minutes(
      0,
      59,
      15,
    ),
    [keda("renamed", 'namespace="default",exported_namespace="other",metric="s0-redis-jobs"')]: minutes(
      0,
      59,
      77,
    ),
    [keda("renamed", 'namespace="keda",exported_namespace="default",metric="s1-redis-more"')]: minutes(
      0,
      59,
      88,
    ),
  });
});

function replay(trigger, { name = "app", more = [], ...options } = {}) {
  const filename = [
    join(
      folderWith({ "app.yaml": [scaledObject(name, [trigger], { pollingInterval: 60 }), ...more] }),
      "app.yaml",
    ),
  ];
  return replayFiles(name, { filename, since: HOUR, until, step: MINUTE, ...options }, expect.unreachable);
}

test("a range over Prometheus's limit of points is split, with no point lost or moved", async () => {
  const search = new URLSearchParams({
    query: "counting",
    start: until / 1000 - 86_400,
    end: until / 1000,
    step: 4,
  });
  expect((await fetch(`${prometheus.url}/api/v1/query_range?${search}`)).status).toBe(400);
  const { series, gaps } = await replay(prometheusTrigger(prometheus, "counting"), {
    since: 24 * HOUR,
    step: 4_000,
  });
  expect(gaps).toEqual([]);
  expect(series[0].values).toEqual(Array.from({ length: 21_600 }, (_, step) => Math.floor(step / 15)));
});

test("a gap is left out of both runs", async () => {
  const set = ["triggers[0].metadata.threshold=20"];
  const { runs, gaps, series, notes } = await replay(prometheusTrigger(prometheus, "broken", "10"), { set });
  // Prometheus repeats the sample of minute 9 for five more.
  expect(gaps).toEqual([{ start: 15, end: 30 }]);
  expect(series).toHaveLength(1);
  expect(runs).toMatchObject([
    { podHours: 3, peak: 4, changes: [] },
    { podHours: 1.5, peak: 2, changes: [], set },
  ]);
  expect(notes.join()).toMatch(/do not respond.*15m, in 1 gap.*vector\(0\)/);
});

test("--set may change the query, and --server-address the server", async () => {
  const set = ["triggers[0].metadata.query=sum(pair{side=~'a|b'})"];
  const trigger = prometheusTrigger({ url: "http://127.0.0.1:1" }, "scalar(pair{side='a'})");
  const { runs } = await replay(trigger, { set, serverAddress: prometheus.url });
  expect(runs.map(({ peak }) => peak)).toEqual([1, 2]);
});

test("another trigger takes Plimsoll's newest value, KEDA's before that, and a gap while it failed", async () => {
  const { series } = await replay(redis, { prometheus: prometheus.url, since: 2 * HOUR });
  expect(series[0].values).toEqual([...Array(60).fill(20), ...Array(50).fill(10), ...Array(10).fill(null)]);
});

test("KEDA's value is found under a renamed namespace label", async () => {
  const { runs } = await replay(redis, { name: "renamed", prometheus: prometheus.url });
  expect(runs).toMatchObject([{ podHours: 3 }]);
});

test.each([
  ["pair", /returned 2 series/],
  ["sum(", /unmatched \(/],
  ["sum(pair) by", /not valid, at line 1/],
  ["missing", /no value for it in that time/],
])("the query %s is an error", (query, message) =>
  expect(replay(prometheusTrigger(prometheus, query))).rejects.toThrow(message),
);

test("the trigger's credentials and headers go with the range query", async () => {
  const gateway = await recordingServer(async ({ url }) => ({
    body: await (await fetch(prometheus.url + url.pathname + url.search)).text(),
  }));
  const metadata = { authModes: "bearer", customHeaders: "X-Scope-OrgID=shop" };
  const trigger = {
    ...prometheusTrigger(gateway, "broken", "10", metadata),
    authenticationRef: { name: "login" },
  };
  await replay(trigger, { more: credentials("login", { bearerToken: "t" }) });
  expect(gateway.requests).toMatchObject([
    { headers: { authorization: "Bearer t", "x-scope-orgid": "shop" } },
  ]);
  await expect(replay(trigger)).rejects.toThrow(/TriggerAuthentication.*login/);
});
