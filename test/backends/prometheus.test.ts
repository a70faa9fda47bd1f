import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { prometheus } from "../../scalers/prometheus.js";
import { folderWith } from "../lab/command.js";
import { startExporters } from "../lab/exporters.js";
import { startPrometheus } from "../lab/prometheus.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

let server, exporters;

const LONG = "a-deployment-whose-name-leaves-no-room-for-the-hash";
const buckets = Array.from({ length: 250 }, (_, le) => `wide_bucket{le="${le}"} 0`).join("\n");
/** Each pair is a target that goes, with its series, and the one that takes its place, with none. */
const REPLACED = [
  ["of_service 1", { namespace: "shop", service: "mail", node: "n1" }, { node: "n2" }],
  ["of_namesake 1", { namespace: "shop", service: "cart" }, { namespace: "staging" }],
  ["of_long_name 1", { pod: `${LONG}-5d9c7bx2k7p` }, { pod: `${LONG}-7f8b9cq4w9z` }],
  ["of_old_labels 1", { kubernetes_pod_name: "db-x2k7p" }, { kubernetes_pod_name: "db-q4w9z" }],
  ["of_address 1", { instance: "10.0.0.7", pod: "mail-x2k7p" }, { pod: "stranger-q4w9z" }],
  // As kube-state-metrics does, it names another pod than its own.
  ['of_others{namespace="bank",pod="a"} 1', { namespace: "ops", pod: "ksm-x2k7p" }, { pod: "ksm-q4w9z" }],
];
const RULES = [
  { record: "namespace:abandoned:sum", expr: "sum by (job, namespace, pod) (abandoned)" },
  { record: "job:dropped:sum", expr: "sum by (job, namespace) (dropped)" },
  { alert: "Dropped", expr: "sum(dropped)" },
];

beforeAll(async () => {
  exporters = await startExporters({
    drops: { text: `dropped 1\n${buckets}`, labels: { namespace: "cafe" } },
    dies: { text: 'orphaned{queue="post"} 1\nshared{part="a"} 1\nhalved 9' },
    stays: { text: 'shared{part="b"} 1\nhalved 0' },
    last: { text: 'wide_bucket{le="+Inf"} 9' },
    redis: { text: "redis_up 1\nredis_key_size 9" },
    leaves: { text: "departed 1" },
    old: { text: "inherited 1", labels: { namespace: "shop", pod: "web-5d9c7b6f4d-x2k7p" } },
    new: { text: "", labels: { namespace: "shop", pod: "web-7f8b9c5d6-q4w9z" } },
    other: { text: "abandoned 1", labels: { namespace: "shop", pod: "api-7f8b9c5d6-b2c4d" } },
    ...Object.fromEntries(
      REPLACED.flatMap(([text, labels, changed], index) => [
        [`old${index}`, { text, labels }],
        [`new${index}`, { text: "", labels: { ...labels, ...changed } }],
      ]),
    ),
  });
  const rules = JSON.stringify({ groups: [{ name: "lab", rules: RULES }] });
  server = await startPrometheus({
    routePrefix: "/monitoring",
    scrapeConfigs: [{ ...exporters.scrapeConfig, honor_labels: true }],
    ruleFiles: [join(folderWith({ rules }), "rules")],
  });
  await Promise.all([
    server.set("backlog", 4, { queue: "mail" }),
    server.set("backlog", 900, { queue: "video" }),
    server.set("retries", 1, { queue: "mail" }),
    server.set("odd", 6, { path: "a+b &c=ü%" }),
  ]);
});

const open = (query, { series = "one", ...metadata } = {}) =>
  opened(prometheus, { series, metadata: { serverAddress: server.url, query, ...metadata } });
const read = async (query, options) => (await open(query, options)).read();

test.each([
  ["sum(backlog)", 904],
  ["sum(\r\n  backlog # every queue\r\n) + 1", 905],
  ["scalar(sum(backlog))", 904],
  ["0.75", 0.75],
  ["vector(-3)", -3],
  ["vector(4e16)", 4e16],
  ["vector(2e19)", 2e19],
  ["vector(1e30)", 1e30],
  ['sum(odd{path="a+b &c=ü%"})', 6],
])("%j", async (query, value) => {
  expect(await read(query)).toEqual({ samples: [{ value, labels: {} }] });
});

test("the address may end in a slash", async () => {
  expect(await (await open("1", { serverAddress: `${server.url}/` })).value()).toBe(1);
});

test("an address without its path prefix is an error, not a missing series", async () => {
  const failure = await failureOf(read("1", { serverAddress: new URL(server.url).origin }));
  expect(failure).toMatch(/^FAILED_PRECONDITION .*404 Not Found; check the address and its path/);
});

test("returns every series, without the metric's name", async () => {
  const { samples } = await read("sort(backlog)", { series: "many" });
  const scraped = { job: "lab", instance: expect.any(String) };
  expect(samples).toEqual([
    { value: 4, labels: { queue: "mail", ...scraped } },
    { value: 900, labels: { queue: "video", ...scraped } },
  ]);
});

test("keeps the name where only it tells series apart", async () => {
  const { samples } = await read('{queue="mail"}', { series: "many" });
  expect(samples.map(({ labels }) => labels.__name__).sort()).toEqual(["backlog", "retries"]);
});

test.each(["absent_metric", "vector(NaN)", "vector(1) / 0", "-Inf", "scalar(backlog)"])(
  "%s follows ignoreNullValues",
  async (query) => {
    const zero = { samples: [{ value: 0 }], noData: true };
    expect(await read(query, { ignoreNullValues: "true" })).toMatchObject(zero);
    expect(await read(query, { series: "many", ignoreNullValues: "true" })).toMatchObject(zero);
    expect(await failureOf(read(query, { ignoreNullValues: "false" }))).toMatch(/ignoreNullValues/);
    expect(await failureOf(read(query, { series: "many" }))).toMatch(/ignoreNullValues/);
  },
);

describe("with ignoreNullValues unset", () => {
  const untilValue = (query, value) =>
    until(
      `${query} is ${value}`,
      async () => {
        const { data } = await (
          await fetch(`${server.url}/api/v1/query?query=${encodeURIComponent(query)}`)
        ).json();
        return Number(data.result[0]?.value[1] ?? 0) === value;
      },
      { timeout: 60_000 },
    );

  beforeAll(async () => {
    const all = 'count({job="exporters", __name__!~"up|scrape_.*"}) + (count(ALERTS) or vector(0))';
    await untilValue(all, 271);
    exporters.serve("drops", "");
    exporters.serve("stays", "halved 0");
    exporters.serve("redis", "redis_up 0");
    exporters.serve("dies", undefined);
    exporters.serve("last", undefined);
    exporters.remove("leaves", "old", "other", ...REPLACED.map((_, index) => `old${index}`));
    await untilValue('count(up{job="exporters"})', 12);
    await untilValue('sum(up{job="exporters"})', 10);
    await untilValue(all, 2);
  }, 120_000);

  test.each([
    ["a target that is up dropped the series", "sum(dropped)"],
    ["its pod was replaced by one without the series", "sum(inherited)"],
    ["a filter leaves nothing", "sum(backlog) < 0"],
    ["a filter on a rate leaves nothing", "sum(rate(backlog[1m])) > 0"],
    ["the labels never occurred", 'backlog{queue="audio"}'],
    ["they never occurred, and another target of the metric is down", 'shared{part="c"}'],
    ["it is 0 / 0", "(retries - 1) / (retries - 1)"],
    ["only a series that would be taken away is unknown", "retries < 0 unless on () never"],
    ["absent() finds its series", "absent(backlog)"],
    ["a string and a comment hold brackets", 'backlog{queue=")"} # ('],
    ["its Service has another endpoint", "of_service"],
    ["the name of the pod that was replaced is cut short", "of_long_name"],
    ["that pod's label has an older name", "of_old_labels"],
    ["the exporter that was replaced reported on other pods", "of_others"],
    ["a recording rule's target dropped the series", "job:dropped:sum"],
    ["an alert has ended", 'ALERTS{alertname="Dropped"}'],
    ["a filler stands under a filter", "(sum(never) or vector(0)) > 0"],
    ["a filler stands in a ratio", "(sum(never) or on () vector(0)) / sum(retries - 1)"],
    ["the name is a pattern, and the labels never occurred", '{__name__=~"back.*",queue="audio"}'],
    ["the targets that are down are what it counts", 'sum(up{job="exporters"}) > 99'],
    ["a join matches, and is filtered", "backlog * on (queue) group_left retries # a\n < 0"],
    ["one side of a join is filtered", "(backlog > 5) * on (queue) retries"],
    ["a divisor is a scalar", "backlog / scalar(retries) / (2 * time()) < 0"],
    ["a subquery is filtered", "max_over_time(sum(backlog)[1m:100ms]) < 0"],
  ])("it is 0 when %s", async (_, query) => {
    const { samples, noData, doubt } = await read(query);
    expect([samples[0].value, noData, doubt]).toEqual([0, true, undefined]);
  });

  test.each([
    ["sum(orphaned)", /a target that produced orphaned is down/],
    ["sum(orphaned) > 0", /is down/],
    ["scalar(orphaned)", /is down/],
    ['orphaned{queue="audio"}', /is down/],
    ["sum(backlog) / sum(orphaned)", /orphaned is down/],
    ["sum(shared)", /is down/],
    ["sum(departed)", /the targets that produced departed are gone/],
    ["sum(abandoned)", /are gone/],
    ["sum(rate(bakclog[1m] offset 1s))", /no record of bakclog; check its spelling/],
    ['backlog{job="lba"}', /no record of backlog\{job="lba"\}/],
    ["rate(backlog[10ms])", /too few samples/],
    ["sum(halved) > 0", /a target that produced halved is down/],
    ["max_over_time(orphaned[1h]) > 1", /is down/],
    ["sum(wide_bucket)", /is down/],
    ["sum(redis_key_size)", /is down/],
    ["of_namesake", /are gone/],
    ["of_address", /are gone/],
    ["namespace:abandoned:sum", /are gone/],
    ["sum(never) > 0 or sum(backlog) < 0", /no record of never/],
    ["backlog / sum(retries)", /the labels on the two sides of \/ do not match/],
    ["sum(backlog * on (queue) group_left odd) > 0", /two sides of \*/],
    ["histogram_quantile(0.9, sum(backlog))", /no le label/],
    ["deriv(sum(backlog)[1s:1h])", /too few samples/],
  ])("%s is in doubt", async (query, why) => expect((await read(query)).doubt).toMatch(why));

  test("a filler is taken at its word, and an infinity is no 0", async () => {
    expect(await read("sum(orphaned) or vector(0)")).toEqual({ samples: [{ value: 0, labels: {} }] });
    expect(await failureOf(read("sum(backlog) / 0"))).toMatch(/infinity/);
  });
});

test("one infinite series among others is not left out of a sum", async () => {
  expect(await failureOf(read("1 / (backlog - 4)", { series: "many" }))).toMatch(/infinity/);
});

test.each([
  ["backlog[1m]", /returns a range/],
  ["absent_metric[1m]", /returns a range/],
  ['"12"', /returns a string/],
  ["sum(backlog) +", /400 Bad Request; bad_data: .* at line 1, column 15$/],
  ["backlog + on (job) backlog", /422 .*execution: /],
])("%s is an error even when null values are ignored", async (query, message) => {
  const failure = await failureOf(read(query));
  expect(failure).toMatch(/^FAILED_PRECONDITION/);
  expect(failure).toMatch(message);
});

test("follows a series as it vanishes, and outlives a restart", async () => {
  await server.set("brief", 2);
  const trigger = await open("brief or vector(-1) unless on () brief");
  expect(await trigger.value()).toBe(2);
  await server.remove("brief");
  expect(await trigger.value()).toBe(-1);

  const constant = await open("1");
  await constant.read();
  await server.stop();
  expect(await failureOf(constant.read())).toMatch(/^UNAVAILABLE .*ECONNREFUSED/);
  await server.start();
  expect(await constant.value()).toBe(1);
});

test("the lab's series outlive a scrape that times out, as one does on a busy machine", async () => {
  await server.set("steady", 7);
  // The exporter runs in this process, so it answers no scrape while this thread is held.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_500);
  const time = Date.now() / 1000 - 0.3;
  await server.set("other", 1);
  const valueOf = async (query) =>
    (await (await fetch(`${server.url}/api/v1/query?query=${query}&time=${time}`)).json()).data.result[0]
      ?.value[1];
  expect(await valueOf('up{job="lab"}')).toBe("0");
  expect(await valueOf("steady")).toBe("7");
});
