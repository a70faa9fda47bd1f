// Each further trigger type scales a workload on the real control plane. RabbitMQ, Redis and the gRPC server
// are real; Service Bus and the metrics-api server are loopback stand-ins.
import { once } from "node:events";
import { createServer } from "node:http";
import { beforeAll, describe, expect, test } from "vitest";
import { startCluster } from "../lab/cluster.js";
import { startExternalScaler } from "../lab/external-scaler.js";
import { startHttpAddOn } from "../lab/http-add-on.js";
import { uidsOf, watchJobs } from "../lab/jobs.js";
import { openNamespace } from "../lab/namespace.js";
import { credentials, deployment, externalMetric, scaledJob, scaledObject, secret } from "../lab/objects.js";
import { startPostgres } from "../lab/postgres.js";
import { startRabbitMq } from "../lab/rabbitmq.js";
import { startRedis } from "../lab/redis.js";
import { untilRuns } from "../lab/replica.js";
import { startServiceBus } from "../lab/service-bus.js";
import { until } from "../lab/wait.js";

let cluster, plimsoll, rabbit, redis, serviceBus;

/** Wakes a Deployment, checks the count and the metric's name, and puts it to sleep with `idle`. */
async function scalesToThreeAndBack({ trigger, auth, objects = [], metric, idle }) {
  const space = await openNamespace(cluster, trigger.type);
  const authenticationRef = auth && { name: "auth" };
  await space.apply(
    auth ? credentials("auth", auth) : [],
    objects,
    deployment("app", 0),
    scaledObject("app", [{ ...trigger, authenticationRef }]),
  );
  await space.untilReplicas("app", 3);
  const [{ external }] = (await space.get("hpa", "keda-hpa-app")).spec.metrics;
  expect(external.metric.name).toMatch(metric);
  await idle(space);
  await space.untilReplicas("app", 0);
}

async function serveJson(answer, onTestFinished) {
  const server = createServer((request, response) => response.end(JSON.stringify(answer(request))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/stats`;
}

beforeAll(async () => {
  [cluster, rabbit, redis, serviceBus] = await Promise.all([
    startCluster(),
    startRabbitMq(),
    startRedis(),
    startServiceBus(),
  ]);
  plimsoll = await cluster.startPlimsoll({ env: serviceBus.env });
});

describe.concurrent("a ScaledObject goes from 0 to 3 and back on", () => {
  test.for(["amqpUrl", "managementUrl"])("rabbitmq through its %s", async (address) => {
    await rabbit.setLength(address, 6);
    await scalesToThreeAndBack({
      trigger: { type: "rabbitmq", metadata: { queueName: address, mode: "QueueLength", value: "2" } },
      auth: { host: rabbit[address] },
      metric: `s0-rabbitmq-${address}`,
      idle: () => rabbit.setLength(address, 0),
    });
  });

  test("azure-servicebus", async () => {
    serviceBus.queues.orders = 15;
    await scalesToThreeAndBack({
      trigger: { type: "azure-servicebus", metadata: { queueName: "orders" } },
      auth: { connection: serviceBus.connection },
      metric: "s0-azure-servicebus-orders",
      idle: () => (serviceBus.queues.orders = 0),
    });
  });

  test("external", async ({ onTestFinished }) => {
    const server = await startExternalScaler();
    onTestFinished(server.stop);
    server.metrics = { OpenJobs: { target: 4, value: 12 } };
    await scalesToThreeAndBack({
      trigger: { type: "external", metadata: { scalerAddress: server.address } },
      metric: "s0-OpenJobs",
      idle: () => (server.metrics.OpenJobs.value = 0),
    });
  });

  test("cron", async () => {
    const hourIn = (hours) => `0 ${(new Date().getUTCHours() + hours + 24) % 24} * * *`;
    const window = (from, to) => ({
      type: "cron",
      metadata: { timezone: "Etc/UTC", start: hourIn(from), end: hourIn(to), desiredReplicas: "3" },
    });
    await scalesToThreeAndBack({
      trigger: window(-2, 2),
      metric: /^s0-cron-Etc-UTC-0\d+xxx-0\d+xxx$/,
      idle: (space) => space.patch("ScaledObject", "app", { spec: { triggers: [window(4, 6)] } }),
    });
  });

  test("metrics-api", async ({ onTestFinished }) => {
    let waiting = 30;
    const url = await serveJson(() => ({ queue: { waiting } }), onTestFinished);
    await scalesToThreeAndBack({
      trigger: { type: "metrics-api", metadata: { url, valueLocation: "queue.waiting", targetValue: "10" } },
      metric: "s0-metric-api-queue-waiting",
      idle: () => (waiting = 0),
    });
  });

  test("kubernetes-workload", () =>
    scalesToThreeAndBack({
      trigger: { type: "kubernetes-workload", metadata: { podSelector: "app=front", value: "2" } },
      objects: [deployment("front", 6)],
      metric: "s0-workload-kubernetes-workload",
      idle: (space) => space.remove("Deployment", "front"),
    }));

  test("kubernetes-resource", () =>
    scalesToThreeAndBack({
      trigger: {
        type: "kubernetes-resource",
        metadata: { resourceKind: "ConfigMap", resourceName: "load", key: "jobs", targetValue: "2" },
      },
      objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "load" }, data: { jobs: "6" } }],
      metric: "s0-configmap-load-jobs",
      idle: (space) => space.patch("ConfigMap", "load", { data: { jobs: "0" } }),
    }));

  test("redis", async () => {
    await redis.setLength("mail", 15);
    await scalesToThreeAndBack({
      trigger: { type: "redis", metadata: { address: redis.address, listName: "mail" } },
      metric: "s0-redis-mail",
      idle: () => redis.setLength("mail", 0),
    });
  });
});

describe.concurrent("besides", () => {
  test("kubernetes-resource reads only its own namespace's Secrets, and quotes none", async () => {
    const [own, other] = await Promise.all([openNamespace(cluster, "own"), openNamespace(cluster, "other")]);
    const reading = (name, key) =>
      externalMetric(name, {
        type: "kubernetes-resource",
        metadata: { resourceKind: "Secret", resourceName: "load", key },
      });
    const failure = (space, name) =>
      until(`${name} has been read and has failed`, async () => {
        await space.metric(name).catch(() => {});
        const status = JSON.stringify((await space.get("ExternalMetric", name)).status);
        return status.includes("Secret load") && status;
      });
    await own.apply(
      secret("load", { jobs: "6", word: "hunter2" }),
      reading("jobs", "jobs"),
      reading("word", "word"),
    );
    await other.apply(reading("jobs", "jobs"));

    await until("it reads 6", async () => (await own.metric("jobs")).value === 6);
    expect(await failure(other, "jobs")).toMatch(/does not exist in this namespace/);
    expect(await failure(own, "word")).toMatch(/not a finite number/);
    expect((await failure(own, "word")) + plimsoll.logs()).not.toContain("hunter2");
  });

  test.for([
    ["alone", undefined],
    ["under a formula", { scalingModifiers: { formula: "web * 2", target: "10" } }],
  ])(
    "external-push %s wakes between polls, and closes its stream with the object",
    async ([, advanced], { onTestFinished }) => {
      const server = await startExternalScaler();
      onTestFinished(server.stop);
      const space = await openNamespace(cluster, "push");
      const trigger = { type: "external-push", name: "web", metadata: { scalerAddress: server.address } };
      await space.apply(
        deployment("app", 0),
        scaledObject("app", [trigger], { pollingInterval: 3600, cooldownPeriod: 3600, advanced }),
      );
      await space.untilCondition("ScaledObject", "app", "HPAActive", { reason: "ScalingDisabled" });
      await until("the stream is open", () => server.streams.size === 1);
      server.push();
      await space.untilReplicas("app", 1);
      await space.remove("ScaledObject", "app");
      await until("the stream is closed", () => server.streams.size === 0);
    },
  );

  test("StreamMetricSpec takes a new target to the HPA between polls", async ({ onTestFinished }) => {
    const server = await startExternalScaler({ streamsSpecs: true });
    onTestFinished(server.stop);
    server.metrics.jobs = { target: 5, value: 10 };
    const space = await openNamespace(cluster, "specs");
    const trigger = { type: "external-push", metadata: { scalerAddress: server.address } };
    await space.apply(deployment("app", 1), scaledObject("app", [trigger], { pollingInterval: 3600 }));
    await space.untilReplicas("app", 2);
    server.metrics.jobs.target = 2;
    server.pushSpecs();
    await space.untilReplicas("app", 5);
  });

  test.for([
    ["an HTTPScaledObject", false],
    ["an InterceptorRoute", true],
  ])(
    "KEDA's HTTP add-on, with %s, wakes for a request, scales out and sleeps",
    async ([, route], { onTestFinished }) => {
      const space = await openNamespace(cluster, "http");
      const addOn = await startHttpAddOn(space.namespace, "web", { route });
      onTestFinished(addOn.stop);
      await space.apply(deployment("web", 0));
      // Its operator creates the object, and sends all of it again as a merge patch whenever it reconciles.
      const path = `/apis/keda.sh/v1alpha1/namespaces/${space.namespace}/scaledobjects`;
      const spec = { minReplicaCount: 0, maxReplicaCount: 10, cooldownPeriod: 3 };
      // With the add-on's own 15 s, a poll might do the waking.
      const rarely = addOn.scaledObject({ ...spec, pollingInterval: 3600 });
      expect((await cluster.request("POST", path, rarely)).status).toBe(201);
      await space.untilCondition("ScaledObject", "web", "HPAActive", { reason: "ScalingDisabled" });
      await until("the stream is open", () => addOn.scaler.streams.size === 1);

      const requests = [addOn.request()];
      await space.untilReplicas("web", 1);
      await space.patch("ScaledObject", "web", addOn.scaledObject(spec));
      requests.push(...Array.from({ length: 5 }, addOn.request));
      await space.untilReplicas("web", 3);
      const { metrics } = (await space.get("hpa", "keda-hpa-web")).spec;
      expect(metrics.map(({ external }) => external.metric.name)).toEqual(
        addOn.metricNames.map((name) => `s0-${name}`),
      );
      addOn.answerAll();
      await Promise.all(requests);
      await space.untilReplicas("web", 0);
      // It has said "active" five times a second.
      expect((await space.writes("scaledobjects")).length).toBeLessThan(20);
    },
  );

  test("an external scaler that is down at first gets its metric into the HPA when it comes up", async ({
    onTestFinished,
  }) => {
    const { port, address, stop } = await startExternalScaler();
    stop();
    const space = await openNamespace(cluster, "late");
    await space.apply(
      deployment("app", 2),
      scaledObject("app", [{ type: "external", metadata: { scalerAddress: address } }]),
    );
    await space.untilCondition("hpa", "keda-hpa-app", "ScalingActive", {
      status: "False",
      message: /trigger 0 .external./,
    });
    expect(await space.replicas("app")).toBe(2);
    const server = await startExternalScaler({ port });
    onTestFinished(server.stop);
    server.metrics.jobs.value = 20;
    await space.untilReplicas("app", 4);
  });

  test("boundServiceAccountToken sends a token that the cluster accepts, once RBAC allows it", async ({
    onTestFinished,
  }) => {
    let token;
    const url = await serveJson(
      ({ headers }) => ((token = headers.authorization.replace("Bearer ", "")), { value: 5 }),
      onTestFinished,
    );
    const space = await openNamespace(cluster, "token");
    const [, authentication] = credentials("token", {});
    await space.apply(
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "reader" } },
      {
        ...authentication,
        spec: { boundServiceAccountToken: [{ parameter: "token", serviceAccountName: "reader" }] },
      },
      externalMetric("guarded", {
        type: "metrics-api",
        metadata: { url, valueLocation: "value", authModes: "bearer" },
        authenticationRef: { name: "token" },
      }),
    );
    await space.untilCondition("ExternalMetric", "guarded", "Ready", {
      status: "False",
      message: /serviceaccounts\/token/,
    });
    await cluster.kubectl(
      "-n",
      space.namespace,
      "create",
      "role",
      "mint",
      "--verb=create",
      "--resource=serviceaccounts/token",
      "--resource-name=reader",
    );
    await cluster.kubectl(
      "-n",
      space.namespace,
      "create",
      "rolebinding",
      "mint",
      "--role=mint",
      "--serviceaccount=plimsoll:plimsoll",
    );
    await until("the metric is served", async () => (await space.metric("guarded")).value === 5);
    const { body } = await cluster.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {
      spec: { token },
    });
    expect(body.status.user.username).toBe(`system:serviceaccount:${space.namespace}:reader`);
  });
});

test("a ScaledJob on RabbitMQ keeps its Jobs across a restart", async () => {
  const space = await openNamespace(cluster, "jobs");
  const record = await watchJobs(cluster, space);
  await rabbit.setLength("encode", 5);
  const trigger = {
    type: "rabbitmq",
    metadata: { queueName: "encode", mode: "QueueLength", value: "1" },
    authenticationRef: { name: "auth" },
  };
  await space.apply(credentials("auth", { host: rabbit.amqpUrl }), scaledJob("work", [trigger]));
  const before = uidsOf(await record.untilRunning(5));
  await plimsoll.stop("SIGKILL");
  await cluster.dropLease();
  await plimsoll.start();
  await untilRuns(plimsoll, "ScaledJob", 3);
  expect([uidsOf(record.running()), record.everSeen.size]).toEqual([before, 5]);
});

test("a NOTIFY wakes a ScaledObject and polls a ScaledJob, and so does a connection that comes back", async ({
  onTestFinished,
}) => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  await postgres.sql("CREATE TABLE work (kind text)");
  const space = await openNamespace(cluster, "notify");
  const triggerOf = (kind) => ({
    type: "postgresql",
    metadata: {
      query: `SELECT count(*) FROM work WHERE kind = '${kind}'`,
      targetQueryValue: "1",
      notifyChannel: kind,
    },
    authenticationRef: { name: "db" },
  });
  const rarely = { pollingInterval: 3600 };
  await space.apply(
    credentials("db", { connection: postgres.url }),
    deployment("app", 0),
    scaledObject("app", [triggerOf("app")], rarely),
    scaledJob("batch", [triggerOf("batch")], rarely),
  );
  const listening = "FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
  await space.untilCondition("ScaledObject", "app", "HPAActive", { reason: "ScalingDisabled" });
  await space.untilCondition("ScaledJob", "batch", "Active", { status: "False" });
  const isQuiet =
    "SELECT 1 FROM pg_stat_activity WHERE application_name = 'plimsoll' HAVING max(state_change) < now() - interval '2s'";
  const untilQuiet = () =>
    until("no poll is under way", async () => (await postgres.sql(isQuiet)).length === 1);
  await untilQuiet();
  expect(await postgres.sql(`SELECT pid ${listening}`)).toHaveLength(1);
  const untilJobs = (count) =>
    until(`there are ${count} Jobs`, async () => (await space.list("Job")).length === count);

  await postgres.sql("INSERT INTO work VALUES ('app'), ('batch'); NOTIFY app; NOTIFY batch");
  await Promise.all([space.untilReplicas("app", 1), untilJobs(1)]);

  await untilQuiet();
  await postgres.sql(`INSERT INTO work VALUES ('batch')`);
  await postgres.sql(`SELECT pg_terminate_backend(pid) ${listening}`);
  await untilJobs(2);
});
