// The main job: Kubernetes' own HPA scales on values from real backends, through the real aggregator.
import { once } from "node:events";
import { createServer } from "node:net";
import { beforeAll, describe, expect, test } from "vitest";
import { clientCertificate, createAuthority } from "../lab/certificates.js";
import { API_SERVICE, conditionOf, startCluster } from "../lab/cluster.js";
import { metricPath } from "../lab/https.js";
import { openNamespace } from "../lab/namespace.js";
import {
  AWS_KEYS,
  credentials,
  deployment,
  externalMetric,
  hpa,
  postgresTrigger,
  prometheusTrigger,
  secret,
  sqsTrigger,
} from "../lab/objects.js";
import { startPostgres } from "../lab/postgres.js";
import { startPrometheus } from "../lab/prometheus.js";
import { startSqs } from "../lab/sqs.js";
import { until } from "../lab/wait.js";

let cluster, plimsoll, postgres, prometheus, sqs, loggedBeforeStart;

const fresh = (trigger) => ({ ...trigger, maxAge: "500ms" });

async function withDatabase(prefix, connection = postgres.url) {
  const space = await openNamespace(cluster, prefix);
  await space.apply(credentials("db", { connection }));
  return space;
}

const untilValue = (space, name, value, options) =>
  until(`${name} is ${value}`, async () => (await space.metric(name)).value === value, options);

beforeAll(async () => {
  [cluster, postgres, prometheus, sqs] = await Promise.all([
    startCluster(),
    startPostgres(),
    startPrometheus(),
    startSqs(),
  ]);
  plimsoll = await cluster.startPlimsoll();
  // Until a replica is up, the aggregator logs that it cannot reach one.
  loggedBeforeStart = cluster.processes.apiServer.output.length;
});

test("with no metric defined, the APIService is Available and discovery is clean", async () => {
  const apiService = await cluster.get("APIService", undefined, API_SERVICE);
  expect(conditionOf(apiService, "Available").status).toBe("True");
  expect(apiService.spec.insecureSkipTLSVerify).toBeUndefined();
  const { body } = await cluster.request("GET", "/apis/external.metrics.k8s.io/v1beta1");
  expect(body.resources.map(({ verbs }) => verbs)).toEqual([["get"]]);
  await until("kubectl lists the group without a warning", async () => {
    const { stdout, stderr } = await cluster.kubectl("api-resources", "--api-group=external.metrics.k8s.io");
    return stderr === "" && stdout.includes("ExternalMetricValueList");
  });
});

describe.concurrent("the HPA", () => {
  test("scales up and down on SQS", async () => {
    const space = await openNamespace(cluster, "sqs");
    const queue = await sqs.createQueue("OrderEvents");
    await sqs.send(queue, 20);
    await space.apply(
      credentials("aws", AWS_KEYS),
      externalMetric("orders", fresh(sqsTrigger(sqs, queue))),
      deployment("app"),
      hpa("app", "Orders", "5"),
    );
    await space.untilReplicas("app", 4);
    await sqs.purge(queue);
    await space.untilReplicas("app", 1);
  });

  test("scales up and down on Postgres, holds through an error, and shows its cause", async () => {
    const space = await withDatabase("postgres");
    await postgres.sql("create table tasks as select generate_series(1, 30) as id");
    await space.apply(
      externalMetric("tasks", fresh(postgresTrigger("select count(*) from tasks"))),
      deployment("app"),
      hpa("app", "tasks", "10"),
    );
    await space.untilReplicas("app", 3);
    await space.untilCondition("ExternalMetric", "tasks", "Ready", { status: "True" });
    const { stdout: table } = await cluster.kubectl("get", "externalmetrics", "-n", space.namespace);
    expect(table).toMatch(/NAME +TYPE +READY +VALUE +AGE\ntasks +postgresql +True +30 +\d+/);

    await postgres.sql("alter table tasks rename to moved");
    await space.untilCondition("hpa", "app", "ScalingActive", { reason: "FailedGetExternalMetric" });
    await until("the HPA has failed again and again", async () =>
      (await space.list("Event")).some(
        ({ reason, count }) => reason === "FailedGetExternalMetric" && count >= 3,
      ),
    );
    const { stdout: described } = await cluster.kubectl("describe", "hpa", "app", "-n", space.namespace);
    expect(described).toMatch(/ExternalMetric \S+\/tasks: .*relation "tasks" does not exist/);
    expect(await space.replicas("app")).toBe(3);

    await postgres.sql("create table tasks (id int)");
    await space.untilReplicas("app", 1);
  });

  test("scales several Deployments up and down from one labelled Prometheus query", async () => {
    const space = await openNamespace(cluster, "prometheus");
    await prometheus.set("backlog", 4, { queue: "mail" });
    await prometheus.set("backlog", 900, { queue: "video" });
    await space.apply(
      externalMetric("backlog", fresh(prometheusTrigger(prometheus, "backlog"))),
      [deployment("mail"), hpa("mail", "backlog", "2", { queue: "mail" })],
      [deployment("video"), hpa("video", "backlog", "300", { queue: "video" })],
    );
    await Promise.all([space.untilReplicas("mail", 2), space.untilReplicas("video", 3)]);
    expect((await space.metric("backlog", "queue notin (video)")).value).toBe(4);
    expect((await space.metric("backlog", "queue in (")).status).toBe(400);

    await prometheus.set("backlog", 0, { queue: "video" });
    await space.untilReplicas("video", 1);
    expect(await space.replicas("mail")).toBe(2);
  });

  test.for([
    ["0.75", "250m", "750m", 3],
    ["-3", "1", "0", 1],
    ["4e16", "10", "1000000000000000", 10],
    ["2e19", "10", "1000000000000000", 10],
  ])("reads %s against %s as %s, and wants %i replicas", async ([raw, target, served, replicas]) => {
    const space = await withDatabase("value");
    await space.apply(
      externalMetric("value", postgresTrigger(`select ${raw}`)),
      deployment("app", 2),
      hpa("app", "value", target),
    );
    await space.untilReplicas("app", replicas);
    expect((await space.metric("value")).body.items[0].value).toBe(served);
  });
});

describe.concurrent("definitions", () => {
  test("one name in two namespaces, and a re-created object, never get another's value", async () => {
    const [one, two] = await Promise.all([withDatabase("one"), withDatabase("two")]);
    await one.apply(externalMetric("same", { ...postgresTrigger("select 1"), maxAge: "1h" }));
    await two.apply(externalMetric("same", postgresTrigger("select 2")));
    await Promise.all([untilValue(one, "same", 1), untilValue(two, "same", 2)]);

    await one.remove("ExternalMetric", "same");
    await until("it is not found", async () => (await one.metric("same")).status === 404);
    await one.apply(externalMetric("same", { ...postgresTrigger("select 3"), maxAge: "1h" }));
    expect(await until("it is found", async () => (await one.metric("same")).value)).toBe(3);
  });

  test("a rotated Secret is in use within 15 s, while the old login still works", async () => {
    const login = (user) =>
      `host=127.0.0.1 port=${postgres.port} dbname=postgres user=${user} password=${user}-password\n`;
    for (const user of ["first", "the_second"])
      await postgres.sql(`create role ${user} login password '${user}-password'`);
    const space = await withDatabase("rotation", login("first"));
    await space.apply(
      externalMetric("user", { ...postgresTrigger("select length(current_user)"), maxAge: "1h" }),
    );
    await untilValue(space, "user", "first".length);
    await space.apply(secret("db", { connection: login("the_second") }));
    await untilValue(space, "user", "the_second".length, { timeout: 15_000 });
    await until(
      "the first user's connections are closed",
      async () => (await postgres.sql("select from pg_stat_activity where usename = 'first'")).length === 0,
    );
  });

  test("a missing Secret is named, and is picked up when it appears", async () => {
    const space = await openNamespace(cluster, "late");
    const [dbSecret, authentication] = credentials("db", { connection: postgres.url });
    await space.apply(authentication, externalMetric("late", postgresTrigger("select 7")));
    await space.untilCondition("ExternalMetric", "late", "Ready", {
      status: "False",
      message: /Secret \S+\/db does not exist/,
    });
    await space.apply(dbSecret);
    await untilValue(space, "late", 7);
    await space.untilCondition("ExternalMetric", "late", "Ready", { status: "True" });
  });

  test("a ClusterTriggerAuthentication reads a Secret and a ConfigMap in Plimsoll's namespace", async () => {
    const { hostname, port, username, password } = new URL(postgres.url);
    await cluster.apply(
      [
        secret("shared", { password }),
        { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "shared" }, data: { user: username } },
        {
          apiVersion: "keda.sh/v1alpha1",
          kind: "ClusterTriggerAuthentication",
          metadata: { name: "shared", annotations: { "plimsoll.dev/allowed-namespaces": "*" } },
          spec: {
            secretTargetRef: [{ parameter: "password", name: "shared", key: "password" }],
            configMapTargetRef: [{ parameter: "userName", name: "shared", key: "user" }],
          },
        },
      ],
      { namespace: "plimsoll" },
    );
    const space = await openNamespace(cluster, "shared");
    await space.apply(
      externalMetric("shared", {
        type: "postgresql",
        metadata: {
          host: hostname,
          port: Number(port),
          dbName: "postgres",
          sslmode: "disable",
          query: "select 11",
        },
        authenticationRef: { kind: "ClusterTriggerAuthentication", name: "shared" },
      }),
    );
    await untilValue(space, "shared", 11);
  });

  test("connections stay flat through 20 edits and failing queries, and close after deletion", async () => {
    await postgres.sql("create role editor login password 'editor-password'");
    const open = async () =>
      (await postgres.sql("select from pg_stat_activity where usename = 'editor'")).length;
    const space = await withDatabase(
      "edits",
      `postgres://editor:editor-password@127.0.0.1:${postgres.port}/postgres`,
    );
    for (let edit = 1; edit <= 20; edit++) {
      await space.apply(
        externalMetric("edited", postgresTrigger(edit % 2 ? `select ${edit}` : `select missing_${edit}`)),
      );
      await until(`edit ${edit} is served`, async () => {
        const { value, body } = await space.metric("edited");
        return value === edit || body.message?.includes(`missing_${edit}`) === true;
      });
      expect(await open()).toBeLessThanOrEqual(4);
    }
    await space.remove("ExternalMetric", "edited");
    await until("no connection is left", async () => (await open()) === 0);
  });

  test("a database that accepts and never answers fails alone, beside 50 healthy metrics", async ({
    onTestFinished,
  }) => {
    let dialled = 0;
    const hung = createServer((socket) => (dialled++, socket.on("error", () => {}).resume()));
    await once(hung.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void hung.close());
    const [sick, well] = await Promise.all([
      withDatabase("sick", `postgres://u:p@127.0.0.1:${hung.address().port}/db`),
      withDatabase("well"),
    ]);
    const numbers = Array.from({ length: 50 }, (_, index) => index);
    await well.apply(
      numbers.map((number) => externalMetric(`m${number}`, fresh(postgresTrigger(`select ${number}`)))),
    );
    await sick.apply(externalMetric("hung", { ...postgresTrigger("select 1"), timeout: "50s" }));
    await until("the hung database has been dialled", () => dialled > 0);

    let waiting = true;
    void sick
      .metric("hung")
      .catch(() => {})
      .finally(() => (waiting = false));
    const answers = await Promise.all(numbers.map((number) => well.metric(`m${number}`)));
    expect(answers.map(({ value, body }) => value ?? body)).toEqual(numbers);
    expect(waiting).toBe(true);
  });

  test("a namespace with metrics in it still deletes", async () => {
    const space = await withDatabase("doomed");
    await space.apply(
      externalMetric("one", postgresTrigger("select 1")),
      deployment("app"),
      hpa("app", "one", "1"),
    );
    await untilValue(space, "one", 1);
    await cluster.remove("Namespace", undefined, space.namespace);
    await until(
      "the namespace is gone",
      async () => !(await cluster.get("Namespace", undefined, space.namespace)),
    );
  });
});

describe.concurrent("access", () => {
  const AS_ADMIN = { "x-remote-user": "admin", "x-remote-group": "system:masters" };
  let space, path;

  beforeAll(async () => {
    space = await withDatabase("access");
    await space.apply(externalMetric("guarded", postgresTrigger("select 42")), {
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { name: "reader" },
    });
    await untilValue(space, "guarded", 42);
    path = metricPath(space.namespace, "guarded");
  });

  test("forged identity headers get no value", async () => {
    const { status, body } = await plimsoll.request(path, { headers: AS_ADMIN });
    expect([status, body.kind]).toEqual([403, "Status"]);
    expect(body.message).toContain("system:anonymous");
  });

  test("the proxy's name gets no value when another CA signed it", async () => {
    const name = cluster.frontProxyClient.subject[0].CN[0];
    const asProxy = async (issuer) => {
      const { cert, key } = await clientCertificate(issuer, name);
      return (await plimsoll.request(path, { cert, key, headers: AS_ADMIN })).status;
    };
    expect(await asProxy(cluster.frontProxyCa)).toBe(200);
    expect(await asProxy(cluster.ca)).toBe(403);
    expect(await asProxy(await createAuthority("stranger"))).toBe(401);
  });

  test("a user gets no value until a role allows it", async () => {
    const token = await cluster.serviceAccountToken(space.namespace, "reader");
    const direct = () => plimsoll.request(path, { headers: { authorization: `Bearer ${token}` } });
    expect((await cluster.request("GET", path, undefined, { token })).status).toBe(403);
    expect((await direct()).status).toBe(403);

    await cluster.kubectl(
      "-n",
      space.namespace,
      "create",
      "rolebinding",
      "reader",
      "--clusterrole=system:controller:horizontal-pod-autoscaler",
      `--serviceaccount=${space.namespace}:reader`,
    );
    await until("the role takes effect", async () => (await direct()).body.items?.[0].value === "42");
  });
});

test("kube-apiserver accepts the OpenAPI document", async () => {
  await until(
    "it is merged",
    async () => {
      const { stdout } = await cluster.kubectl(
        "get",
        "--raw",
        "/openapi/v3/apis/external.metrics.k8s.io/v1beta1",
      );
      return stdout.includes("ExternalMetricValueList");
    },
    { timeout: 120_000, interval: 1000 },
  );
  expect(cluster.processes.apiServer.output.slice(loggedBeforeStart)).not.toMatch(/^E.*openapi/im);
});

test("after kill -9 a new process answers without waiting for the Lease, and writes nothing to start", async () => {
  const space = await withDatabase("restart");
  await space.apply(externalMetric("answer", postgresTrigger("select 42")));
  const startUpWrites = async () =>
    (await cluster.writes()).filter(({ resource }) => ["secrets", "apiservices"].includes(resource));
  const before = await startUpWrites();
  await plimsoll.restart({ signal: "SIGKILL" });
  expect((await space.metric("answer")).value).toBe(42);
  expect(await plimsoll.isLeader()).toBe(false);
  expect(await startUpWrites()).toEqual(before);
});
