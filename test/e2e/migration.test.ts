// Taking over from KEDA, and living beside another adapter. KEDA itself is not run: the test renews its Lease,
// and loopback servers stand in for its metrics and for the other adapter.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createAuthority, serverCertificate } from "../lab/certificates.js";
import { startCluster } from "../lab/cluster.js";
import { plimsoll as runCommand } from "../lab/command.js";
import { watchJobs } from "../lab/jobs.js";
import {
  eventSourceCrd,
  kedaCrds,
  kedaOperator,
  runKedaOperator,
  startKedaMetricsService,
} from "../lab/keda-stand-in.js";
import { leaveAsKedaWould } from "../lab/left-by-keda.js";
import { openNamespace } from "../lab/namespace.js";
import {
  deployment,
  externalMetric,
  hpa,
  jobTemplate,
  prometheusTrigger,
  scaledJob,
  scaledObject,
  statefulSet,
} from "../lab/objects.js";
import { scratchFolder } from "../lab/processes.js";
import { startPrometheus } from "../lab/prometheus.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";

let cluster, prometheus, plimsoll, space, left, jobs, stopKeda, adapter;

async function runKeda() {
  stopKeda = await runKedaOperator(cluster, "default");
}

async function startAdapter() {
  const authority = await createAuthority("other adapter");
  const { cert, key } = await serverCertificate(authority);
  const asked = [];
  const server = createServer({ cert, key }, ({ url, headers }, response) => {
    asked.push({ url, headers });
    if (url.endsWith("/failing")) return response.writeHead(502).end();
    // A deleted ScaledObject's HPA goes on asking until it is collected, and would scale on any value from here.
    if (!url.includes("/legacy?"))
      return response.writeHead(404).end(JSON.stringify({ kind: "Status", message: "no such metric" }));
    const items = [
      { metricName: "legacy", metricLabels: {}, timestamp: new Date().toISOString(), value: "12" },
    ];
    response.end(
      JSON.stringify({
        kind: "ExternalMetricValueList",
        apiVersion: "external.metrics.k8s.io/v1beta1",
        metadata: {},
        items,
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const folder = scratchFolder("adapter");
  writeFileSync(join(folder, "ca.crt"), authority.cert);
  writeFileSync(join(folder, "token"), "plimsoll-token\n");
  const args = [
    `--forward-to=https://127.0.0.1:${server.address().port}`,
    `--forward-ca-file=${folder}/ca.crt`,
    `--forward-token-file=${folder}/token`,
  ];
  return { server, asked, args };
}

const controllerWrites = async () =>
  (await cluster.writes()).filter(
    ({ resource }) => !["secrets", "apiservices", "subjectaccessreviews", "tokenreviews"].includes(resource),
  );

beforeAll(async () => {
  [cluster, prometheus, adapter] = await Promise.all([startCluster(), startPrometheus(), startAdapter()]);
  await cluster.apply([...kedaCrds(), eventSourceCrd(), ...kedaOperator("default")]);
  await Promise.all([prometheus.set("web", 25), prometheus.set("work", 1), runKeda()]);
  space = await openNamespace(cluster, "keda");
  left = await leaveAsKedaWould(space, prometheus);
  jobs = await watchJobs(cluster, space);
  await space.apply(
    externalMetric("own", prometheusTrigger(prometheus, "web")),
    deployment("asleep", 0),
    scaledObject("asleep", [prometheusTrigger(prometheus, "work")]),
  );
});

afterAll(async () => {
  await stopKeda();
  adapter.server.close();
});

test("--dry-run says what it would do beside KEDA, and writes nothing", async () => {
  const dry = await cluster.startPlimsoll({ args: ["--dry-run"] });
  await until("it has said so", () => dry.logs().includes("would scale Deployment asleep from 0 to 1"));
  await until("it has counted", () =>
    dry.logs().includes("compared 3 objects with what KEDA did, and found 1 different"),
  );
  expect(dry.logs()).toMatch(/"object":"ScaledObject \S+asleep","would":\[.*"dry run: differs/);
  expect(dry.logs()).toContain("would create the HPA keda-hpa-asleep");
  expect(dry.logs()).not.toMatch(/would .*(web|work-)/);
  await dry.stop();
  expect(await controllerWrites()).toEqual([]);
});

test("while KEDA's Lease is renewed, it serves KEDA's HPAs, says that it stands by, and writes nothing", async () => {
  plimsoll = await cluster.startPlimsoll({ args: adapter.args });
  await until("it stands by", async () => (await plimsoll.sample("plimsoll_standby")) === 1);
  await space.untilCondition("hpa", "keda-hpa-web", "ScalingActive", { status: "True" });
  expect(plimsoll.logs()).toContain("the controllers stand by and write nothing");
  expect(await controllerWrites()).toEqual([]);
});

test("a query that it does not define is forwarded with its own credential, and an HPA scales on it", async () => {
  await space.apply(deployment("legacy"), hpa("legacy", "legacy", "4", { queue: "a" }));
  await space.untilReplicas("legacy", 3);
  expect((await space.metric("own")).value).toBe(25);
  expect(
    (await plimsoll.request(`/apis/external.metrics.k8s.io/v1beta1/namespaces/${space.namespace}/anonymous`))
      .status,
  ).toBe(403);
  expect(new Set(adapter.asked.map(({ url }) => url.replace(/.*\//, "")))).toEqual(
    new Set(["legacy?labelSelector=queue%3Da"]),
  );
  expect(adapter.asked[0].headers.authorization).toBe("Bearer plimsoll-token");
  expect(adapter.asked[0].headers["x-remote-user"]).toBeUndefined();
  expect(await controllerWrites()).toEqual([]);
});

test("explain follows a forwarded metric, and blames the other adapter when that fails", async () => {
  const explain = (name) =>
    runCommand(["explain", `hpa/${name}`, "-n", space.namespace, "--kubeconfig", cluster.kubeconfig]);
  await space.apply(deployment("failing"), hpa("failing", "failing", "4"));
  const [working, failing] = await Promise.all(["legacy", "failing"].map(explain));
  expect(working.stdout).toMatch(
    /ok +definition .*Plimsoll forwards it\n +ok +reading .*12 \/ 4 per pod = 3/,
  );
  expect(failing.stdout).toMatch(/BROKEN +reading .*the adapter at \S+ answered 502/);
  expect([working.code, failing.code]).toEqual([0, 1]);
});

test("once the Lease lapses, KEDA's objects are adopted in place", async () => {
  await stopKeda();
  await space.untilReplicas("asleep", 1);
  await untilRuns(plimsoll, "ScaledJob", 3);

  const adopted = await space.get("hpa", "keda-hpa-web");
  expect([adopted.metadata.uid, adopted.spec]).toEqual([left.hpa.metadata.uid, left.hpa.spec]);
  expect((await space.get("ScaledObject", "web")).status).toMatchObject({
    externalMetricNames: ["s0-prometheus"],
    originalReplicaCount: 1,
  });
  expect(await space.replicas("web")).toBe(3);
  expect([...jobs.everSeen]).toEqual([left.job.metadata.uid]);
  const touched = (await space.writes()).filter(
    ({ name, subresource }) => /web|work/.test(name) && subresource !== "status",
  );
  expect(touched).toEqual([]);
});

test("KEDA's Job survives even an image edit, and keeps a generation that KEDA would accept", async () => {
  await space.patch("ScaledJob", "work", { spec: { jobTargetRef: jobTemplate({ image: "worker:2" }) } });
  await jobs.untilRunning(1, ({ metadata }) => metadata.annotations["scaledjob.keda.sh/generation"] === "3");
  expect(jobs.deleted).toEqual([]);
});

test("when KEDA returns it stops, and when KEDA has gone again it clears KEDA's finalizers", async () => {
  await space.apply({
    apiVersion: "eventing.keda.sh/v1alpha1",
    kind: "CloudEventSource",
    metadata: { name: "events", finalizers: ["finalizer.keda.sh"] },
  });
  await runKeda();
  await until("it has stepped down", async () => !(await plimsoll.isLeader()));
  const leftovers = [
    ["ScaledObject", "web"],
    ["ScaledJob", "work"],
    ["TriggerAuthentication", "token"],
    ["CloudEventSource", "events"],
  ];
  const since = Date.now();
  for (const [kind, name] of leftovers) await space.remove(kind, name);
  await until("it has seen the deletion for a while", () => Date.now() - since > 2_000);
  expect((await space.writes()).filter(({ time }) => time > since)).toEqual([]);

  await stopKeda();
  await untilLeader([plimsoll]);
  for (const [kind, name] of leftovers) await space.untilGone(kind, name);
  await until(
    "its HPA would get no value",
    async () => (await space.metric("s0-prometheus", "scaledobject.keda.sh/name=web")).status === 404,
  );
  expect(await space.replicas("web")).toBe(3);
});

describe("one namespace at a time, beside a KEDA whose Lease is renamed", () => {
  const ANNOTATION = "autoscaling.keda.sh/";
  const COUNTS = { formula: 3, fallback: 4, pinned: 2, paused: 5, cooling: 1, asleep: 0 };
  const selector = (name) => `scaledobject.keda.sh/name=${name}`;
  const changes = [];
  let shop, stay, keda;

  const command = (...args) => runCommand([...args, "--kubeconfig", cluster.kubeconfig]);
  const names = (spaces) => spaces.map(({ namespace }) => namespace).join();
  const kedaWatches = (...spaces) =>
    cluster.apply(kedaOperator("default", { watchNamespace: names(spaces), lease: "lock" }));
  async function leaveToKeda(...spaces) {
    await plimsoll.stop();
    plimsoll = await cluster.startPlimsoll({
      args: [
        `--leave-to-keda=${names(spaces)}`,
        `--keda-operator=${keda.address}`,
        "--keda-operator-secret=default/kedaorg-certs",
      ],
    });
    await untilLeader([plimsoll]);
  }
  const untilCount = (state, count) =>
    until(
      `${count} namespaces are ${state}`,
      async () => (await plimsoll.sample("plimsoll_keda_namespaces", { state })) === count,
    );

  beforeAll(async () => {
    [shop, stay] = await Promise.all(["shop", "stay"].map((name) => openNamespace(cluster, name)));
    keda = await startKedaMetricsService(({ name }) => {
      if (name === "broken") throw new Error("its scaler is down");
      return { fallback: "40", cooling: "0" }[name] ?? "25000m";
    });
    await Promise.all([prometheus.set("cool", 1), cluster.apply(keda.secret), kedaWatches(stay)]);
    stopKeda = await runKedaOperator(cluster, "default", "lock");
    // The running replica has no --leave-to-keda, so the namespace is its own until it has looked into the Lease.
    await untilCount("standby", 1);
    const web = prometheusTrigger(prometheus, "web", "10");
    const scaled = (name, replicas, ...rest) => [deployment(name, replicas), scaledObject(name, ...rest)];
    await stay.apply(scaled("theirs", 0, [web]), scaledJob("theirs", [web]), externalMetric("own", web));
    await leaveToKeda(stay);
    await shop.apply(
      scaled("formula", 3, [{ ...web, name: "web" }], {
        advanced: { scalingModifiers: { formula: "web * 1", target: "10" } },
      }),
      scaled("fallback", 4, [prometheusTrigger({ url: "http://127.0.0.1:1" }, "dead", "10")], {
        minReplicaCount: 1,
        fallback: { failureThreshold: 1, replicas: 4 },
      }),
      scaled("pinned", 1, [web], {}, { [`${ANNOTATION}paused-replicas`]: "2" }),
      scaled("paused", 5, [web], {}, { [`${ANNOTATION}paused`]: "true" }),
      scaled("cooling", 0, [prometheusTrigger(prometheus, "cool")], { cooldownPeriod: 3_600 }),
      scaled("asleep", 0, [prometheusTrigger(prometheus, "vector(0)")]),
      [
        statefulSet("db", 3),
        scaledObject("db", [web], { scaleTargetRef: { kind: "StatefulSet", name: "db" } }),
      ],
      scaledJob("work", [prometheusTrigger(prometheus, "work")]),
    );
    return () => keda.stop();
  });

  test("the other namespaces are Plimsoll's at once, and KEDA's is not written to", async () => {
    await Promise.all(Object.entries(COUNTS).map(([name, count]) => shop.untilReplicas(name, count)));
    await stay.untilCondition("ExternalMetric", "own", "Ready", { status: "True" });
    await untilRuns(plimsoll, "ScaledJob", 2);
    expect(await shop.list("Job")).toHaveLength(1);
    expect((await stay.writes()).filter(({ resource }) => !/externalmetrics|events/.test(resource))).toEqual(
      [],
    );
    expect(await plimsoll.sample("plimsoll_standby")).toBe(0);
  });

  test("its queries go to KEDA's operator", async () => {
    const { body } = await stay.metric("s0-prometheus", selector("theirs"));
    expect(body.items).toMatchObject([{ metricName: "s0-prometheus", value: "25000m" }]);
    expect((await stay.metric("s0-prometheus", selector("broken"))).body).toMatchObject({
      code: 500,
      message: expect.stringMatching(/left to KEDA.*its scaler is down/),
    });
    expect((await stay.metric("own")).value).toBe(25);
  });

  test("explain and check see the operator, and check tests Plimsoll's rights", async () => {
    await stay.apply(scaledJob("import", [{ type: "liiklus", metadata: {} }]));
    const role = await cluster.get("ClusterRole", undefined, "plimsoll-workloads");
    const rules = role.rules.map((rule) =>
      rule.resources.includes("jobs")
        ? { ...rule, verbs: rule.verbs.filter((verb) => verb !== "delete") }
        : rule,
    );
    await cluster.patch("ClusterRole", undefined, "plimsoll-workloads", { rules });
    const [explained, checked] = await Promise.all([
      command("explain", "sj/import", "-n", stay.namespace),
      command("check", "--cluster", "-o", "json"),
    ]);
    await cluster.patch("ClusterRole", undefined, "plimsoll-workloads", { rules: role.rules });

    expect(explained.stdout).toMatch(
      /ok +controller +.*KEDA's operator runs this object, with the Lease default\/lock/,
    );
    const { findings, plan } = JSON.parse(checked.stdout);
    expect(findings.find(({ code }) => code === "operator").message).toContain(
      `default/lock and watches ${stay.namespace}`,
    );
    expect(plan.moved).toContain(shop.namespace);
    expect(plan.held).toEqual([
      {
        namespace: stay.namespace,
        reasons: [
          expect.stringContaining("liiklus"),
          `Plimsoll's ServiceAccount may not delete jobs.batch in ${stay.namespace}`,
        ],
      },
    ]);
  });

  test("a namespace goes to KEDA and returns, with no HPA, count or Job changed", async () => {
    await prometheus.set("cool", 0);
    await shop.untilCondition("ScaledObject", "cooling", "Active", { status: "False" });
    // KEDA looks a formula's triggers up by these names.
    expect((await shop.get("ScaledObject", "formula")).status).toMatchObject({
      externalMetricNames: ["s0-prometheus"],
      compositeScalerName: "composite-metric",
    });
    for (const kind of ["hpa", "Deployment", "StatefulSet", "Job"]) {
      const first = new Map(
        (await shop.list(kind)).map(({ metadata, spec }) => [metadata.uid, JSON.stringify(spec)]),
      );
      await cluster.watch(kind, shop.namespace, ({ type, object: { metadata, spec } }) => {
        if (type === "DELETED" || first.get(metadata.uid) !== JSON.stringify(spec))
          changes.push(`${type} ${kind} ${metadata.name}`);
      });
    }

    // KEDA's setting changes first both times, which passes through each state in which the two disagree.
    await kedaWatches(stay, shop);
    await untilCount("standby", 1);
    const writes = (await shop.writes()).length;
    await shop.annotate("ScaledObject", "paused", { touched: "yes" });
    expect((await command("explain", "so/formula", "-n", shop.namespace)).stdout).toContain("standing by");
    await until("it says so", () => plimsoll.logs().includes("the controllers stand by there"));
    await leaveToKeda(stay, shop);
    await untilCount("left", 2);
    expect((await shop.metric("composite-metric", selector("formula"))).body.items[0].value).toBe("25000m");

    await kedaWatches(stay);
    await untilCount("unattended", 1);
    const explained = await command("explain", "so/formula", "-n", shop.namespace);
    expect(explained.stdout).toMatch(/BROKEN +controller +nothing runs it/);
    expect(await shop.writes()).toHaveLength(writes);
    await leaveToKeda(stay);
    await untilRuns(plimsoll, "ScaledJob", 3);
    expect(changes).toEqual([]);
  });
});
