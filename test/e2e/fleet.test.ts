// `status`, `history` and `explain` on a small fleet, with the real HPA controller and Prometheus, for a user who
// has only the `view` role. The tests share the fleet, and run in order.
import { beforeAll, expect, test } from "vitest";
import { conditionOf, CONTROLLERS, startCluster } from "../lab/cluster.js";
import { kedaCrds } from "../lab/keda-stand-in.js";
import {
  deployment,
  externalMetric,
  hpa,
  prometheusTrigger,
  scaledJob,
  scaledObject,
  scalingSchedule,
} from "../lab/objects.js";
import { startPrometheus } from "../lab/prometheus.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { whileServed } from "../lab/stalls.js";
import { viewerKubeconfig } from "../lab/viewer.js";
import { until } from "../lab/wait.js";

let cluster, prometheus, replicas, viewer;

const trigger = (name, threshold, query = name) => ({
  ...prometheusTrigger(prometheus, query, threshold),
  name,
});

const runAs = (kubeconfig, args) => whileServed(cluster, [...args, "--kubeconfig", kubeconfig]);

async function run(...args) {
  const { code, stdout, stderr } = await runAs(viewer, args);
  return { code, stdout, text: (stdout + stderr).replace(/ +/g, " ") };
}

const untilOutput = (args, ...patterns) =>
  until(
    `${args.join(" ")} is as expected`,
    async () => {
      const result = await run(...args);
      const missing = patterns.find((pattern) => !pattern.test(result.text));
      if (missing) throw new Error(`${missing} is not in:\n${result.text}`);
      return result;
    },
    { interval: 1_000 },
  );

const changesOf = async (namespace, name) =>
  (await cluster.get("ScalingHistory", namespace, name))?.spec.changes ?? [];
const untilChangedTo = (namespace, name, count) =>
  until(
    `${name} has a change to ${count}`,
    async () => (await changesOf(namespace, name)).at(-1)?.to === count,
  );
const historyWrites = () => cluster.writes().filter(({ resource }) => resource === "scalinghistories");

beforeAll(async () => {
  [cluster, prometheus] = await Promise.all([
    startCluster({ controllers: [...CONTROLLERS, "clusterrole-aggregation"] }),
    startPrometheus(),
  ]);
  const values = { orders: 0, thumbnails: 940, invoices: 3, searches: 120, idle: 0, age: 90 };
  await Promise.all(Object.entries(values).map(([name, value]) => prometheus.set(name, value)));
  const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });
  const atOnce = { scaleUp: { policies: [{ type: "Pods", value: 100, periodSeconds: 1 }] } };
  const advanced = { horizontalPodAutoscalerConfig: { behavior: atOnce } };
  const hour = (offset) => new Date(Date.now() + offset * 3_600_000).toISOString().replace(/:.*/, ":00:00Z");
  const fleet = {
    shop: [
      ...[
        deployment("orders", 0),
        labelled(scaledObject("orders", [trigger("orders", "100")], { advanced }), { tier: "web" }),
      ],
      ...[
        deployment("mailer"),
        scaledObject("mailer", [trigger("mail", "10", "summ(mail)")], {
          fallback: { failureThreshold: 0, replicas: 3 },
        }),
      ],
      ...[
        deployment("search"),
        externalMetric("searches", prometheusTrigger(prometheus, "searches")),
        hpa("search", "searches", "50"),
      ],
    ],
    media: [
      ...[deployment("thumbnails"), scaledObject("thumbnails", [trigger("thumbnails", "50")], { advanced })],
      ...[
        deployment("encoder"),
        scaledObject("encoder", [trigger("idle", "5")], { scaleTargetRef: { name: "encodr" } }),
      ],
      ...[deployment("captions", 0), scaledObject("captions", [trigger("idle", "5")])],
    ],
    billing: [
      scaledJob("invoices", [trigger("invoices", "1")], { maxReplicaCount: 20 }),
      ...[
        deployment("ledger"),
        scaledObject("ledger", [trigger("idle", "5")], {}, { "autoscaling.keda.sh/paused-replicas": "2" }),
      ],
      ...[
        deployment("reports", 0),
        labelled(scaledObject("reports", [trigger("idle", "5")]), { tier: "batch" }),
      ],
      scalingSchedule("month-end", [{ name: "close", from: hour(-1), until: hour(3), minReplicas: 4 }], {
        selector: { matchLabels: { tier: "batch" } },
      }),
    ],
  };
  viewer = await viewerKubeconfig(cluster);
  // With a short Lease, a starved leader's term would end in the middle of a batch of Jobs.
  const args = ["--leader-elect-lease-duration", "30s", "--leader-elect-renew-deadline", "25s"];
  replicas = await Promise.all([1, 2].map(() => cluster.startPlimsoll({ args })));
  await untilLeader(replicas);
  for (const [namespace, objects] of Object.entries(fleet))
    await cluster.apply(
      [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }, ...objects],
      { namespace },
    );
  return () => prometheus.stop();
});

test("history has a wake, the HPA's change and a batch of Jobs, each for one write and one log line", async () => {
  await prometheus.set("orders", 371);
  await untilChangedTo("shop", "scaledobject-orders", 4);
  await untilChangedTo("billing", "scaledjob-invoices", 3);
  await untilChangedTo("shop", "hpa-search", 3);
  await untilChangedTo("shop", "scaledobject-mailer", 3);
  await untilOutput(
    ["history", "hpa/keda-hpa-orders", "-n", "shop"],
    /WHY\n\S+Z 0 1 Plimsoll orders=371 \(100\/pod\) woken by orders\n\S+Z 1 4 HPA orders=~?371 \(100\/pod\) followed orders\n$/,
  );
  await untilOutput(
    ["history", "-A"],
    /billing sj\/invoices 0 3 Plimsoll invoices=3 \(1\/Job\) .*3 wanted/,
    /shop hpa\/search 1 3 HPA searches=~?120 \(50\/pod\) followed searches/,
    /shop so\/mailer 1 3 HPA mail=- \(10\/pod\) followed the fallback of mail/,
    /billing so\/ledger 1 2 Plimsoll - set by autoscaling.keda.sh\/paused-replicas/,
    /billing so\/reports 0 4 Plimsoll .* raised by the window close/,
    /media so\/thumbnails 1 10 HPA .* limited by the maximum/,
  );
  expect(historyWrites().filter(({ name }) => name === "scaledobject-orders").length).toBeLessThanOrEqual(2);
  const lines = replicas
    .flatMap((replica) => replica.logs().split("\n"))
    .filter((line) => /"name":"orders".*"msg":"scaled"/.test(line));
  expect(lines.map((line) => JSON.parse(line).to)).toEqual([1, 4]);
  expect(
    (await cluster.kubectl("get", "scalinghistory", "scaledobject-orders", "-n", "shop")).stdout,
  ).toMatch(/ \d+\w+ +4 /);
});

test("status has a row for each autoscaler, with trouble first", async () => {
  await untilOutput(
    ["status", "-A"],
    new RegExp(
      [
        "STATE",
        "media so/encoder - - 0 10 - 5/pod failing: Deployment media/encodr does not exist.*",
        "shop so/mailer 3 0 0 10 - 10/pod on fallback: .*bad_data.*",
        "media so/thumbnails 10 0 0 10 940 50/pod at its maximum: wants 19, has 10: limited by the maximum.*",
        "billing so/ledger 2 0 0 10 - 5/pod paused: .*",
        "billing so/reports 4 0 4 10 0 5/pod held by a schedule: At least 4 .*",
        "billing sj/invoices 3 0 0 20 3 1/Job active",
        "shop so/orders 4 0 0 10 371 100/pod active",
        "shop hpa/search 3 0 1 10 120 50/pod active",
        "media so/captions 0 0 0 10 0 5/pod idle\n$",
      ].join("\n"),
    ),
  );
  const { items } = JSON.parse((await run("status", "-n", "shop", "-l", "tier=web", "-o", "json")).stdout);
  expect(items).toEqual([
    {
      ...{
        kind: "ScaledObject",
        namespace: "shop",
        name: "orders",
        replicas: 4,
        ready: 0,
        min: 0,
        max: 10,
        state: "Active",
      },
      metrics: [{ name: "orders", value: 371, target: 100, per: "pod" }],
    },
  ]);
  expect(await run("status")).toMatchObject({
    code: 0,
    stdout: "",
    text: "No autoscalers found in namespace default.\n",
  });
  expect(await run("history", "ordrs", "-n", "shop")).toMatchObject({
    code: 1,
    text: expect.stringContaining("no autoscaler named ordrs"),
  });
});

test("the leader's metrics say the same", async () => {
  const leader = await untilLeader(replicas);
  const wanted = [
    ["object_ready", "encoder", 0],
    ["object_ready", "orders", 1],
    ["object_fallback", "mailer", 1],
    ["object_at_maximum", "thumbnails", 1],
    ["object_at_maximum", "orders", 0],
    ["object_replicas", "orders", 4],
    ["object_replicas", "captions", 0],
    ["object_replicas", "invoices", 3],
    ["object_replicas", "search", 3],
    ["metric_target", "orders", 100],
    ["metric_target", "invoices", 1],
  ];
  // Its watches may be behind what the command saw.
  for (const [metric, name, value] of wanted)
    await until(`${metric} of ${name} is ${value}`, async () => {
      expect(await leader.sample(`plimsoll_${metric}`, { name })).toBe(value);
      return true;
    });
  expect(await replicas.find((each) => each !== leader).sample("plimsoll_object_ready")).toBeUndefined();
});

test("explain does not call a doubtful link ok, and its remedy fits", async () => {
  const scalingModifiers = { formula: "a + b", target: "100" };
  await cluster.apply([
    ...[deployment("unready"), scaledObject("unready", [{ ...trigger("age", "30"), metricType: "Value" }])],
    ...[
      deployment("absent"),
      scaledObject("absent", [trigger("gone", "1", "age < 0")], { minReplicaCount: 1 }),
    ],
    ...[deployment("syntax"), scaledObject("syntax", [trigger("bad", "1", "1 +")])],
    ...[
      deployment("sum"),
      scaledObject("sum", [trigger("a", "1", "searches"), trigger("b", "1", "age")], {
        advanced: { scalingModifiers },
      }),
    ],
  ]);
  await untilChangedTo("default", "scaledobject-sum", 3);
  // The exit code also depends on the HPA, whose first query may reach a replica that lacks the object.
  await until("the HPA of absent works", async () => {
    const own = await cluster.get("hpa", "default", "keda-hpa-absent");
    return conditionOf(own, "ScalingActive")?.status === "True";
  });
  // The next test counts the writes of history from here.
  await until(
    "syntax has its row",
    async () => (await changesOf("default", "scaledobject-syntax")).length > 0,
  );
  const asAdmin = async (name) => (await runAs(cluster.kubeconfig, ["explain", name])).stdout;
  const [unready, absent] = await Promise.all([
    untilOutput(
      ["explain", "unready"],
      /age \(s0-prometheus\): 90 \/ 30/,
      /BROKEN HPA Deployment unready has no ready pod/,
    ),
    untilOutput(["explain", "absent"], /warning reading gone \(s0-prometheus\).*no data[^]*ignoreNullValues/),
    untilOutput(["explain", "syntax"], /BROKEN reading .*bad_data[^]*network is not at fault/),
  ]);
  expect([unready.code, absent.code]).toEqual([1, 0]);
  expect(await asAdmin("sum")).toMatch(/a = 120, read.*\n +b = 90, read[^]*210 \/ 100 per pod/);
  expect(await asAdmin("absent")).toMatch(/warning +reading +gone \(s0-prometheus\): 0/);
  expect(
    (await changesOf("default", "scaledobject-sum")).at(-1).values.map(({ name, value }) => [name, value]),
  ).toEqual([
    ["composite-metric", 210],
    ["a", 120],
    ["b", 90],
  ]);
});

test("under KEDA's CRDs, history has a change made while nobody led, and a restart adds nothing", async () => {
  await cluster.apply(kedaCrds());
  const [before, searchBefore] = await Promise.all(
    ["scaledobject-orders", "hpa-search"].map((name) => changesOf("shop", name)),
  );
  const writes = historyWrites().length;
  const leader = await untilLeader(replicas);
  await leader.stop("SIGKILL");
  // The HPA follows its own maximum at once, with no metric and no leader.
  await cluster.patch("hpa", "shop", "search", { spec: { maxReplicas: 2 } });
  await prometheus.set("orders", 600);
  await until(
    "the HPA has scaled",
    async () => (await cluster.get("Deployment", "shop", "search")).spec.replicas === 2,
  );
  await cluster.dropLease();
  await untilChangedTo("shop", "hpa-search", 2);
  await untilChangedTo("shop", "scaledobject-orders", 6);

  const successor = await untilLeader(replicas);
  await leader.start();
  await successor.stop();
  await untilRuns(await untilLeader(replicas), "ScaledObject", 2, 11);
  const { items } = JSON.parse((await run("history", "orders", "-n", "shop", "-o", "json")).stdout);
  expect(items).toMatchObject([
    { name: "orders", changes: [...before, { from: 4, to: 6, by: "HPA", values: [{ value: 600 }] }] },
  ]);
  // A query that was in flight to a replica as it stopped fails, and the HPA's rows for that are true ones.
  const written = historyWrites()
    .slice(writes)
    .map(({ name }) => name);
  const added = (await changesOf("shop", "hpa-search")).slice(searchBefore.length);
  expect(added.filter(({ reason }) => !/^(Failing|Recovered)$/.test(reason))).toMatchObject([
    { from: 3, to: 2 },
  ]);
  expect(written.filter((name) => name === "hpa-search").length).toBeLessThanOrEqual(added.length);
  expect(written.filter((name) => name !== "hpa-search")).toEqual(["scaledobject-orders"]);
  await untilOutput(["status", "-n", "shop"], /so\/orders 6 0 0 10 ~600 100\/pod active/);
});

test("a history goes with its autoscaler", async () => {
  await cluster.remove("ScaledJob", "billing", "invoices");
  await until("it is gone", async () => (await changesOf("billing", "scaledjob-invoices")).length === 0);
});
