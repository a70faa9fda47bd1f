// One namespace asks too much of the reading side, with input inside the stated limits.
// The observer's namespace is the healthy neighbour.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect } from "vitest";
import {
  credentials,
  deployment,
  externalMetric,
  prometheusTrigger,
  scaledObject,
} from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { besideHealthy } from "../beside-healthy.js";

const MIB = 2 ** 20;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** For the stand-in DNS: the healthy backend is a Service with a short name, and other names get no answer. */
export const DNS_SETTINGS = "search faults.svc.cluster.test svc.cluster.test\noptions ndots:5";
export function dnsAnswerFor(name) {
  if (name === "backend.svc.cluster.test") return "127.0.0.1";
  return name.startsWith("silent-") ? "silence" : "NXDOMAIN";
}

function vector(count, labelLength) {
  const result = times(count, (index) => ({
    metric: { pod: `${index}`.padEnd(labelLength, "x") },
    value: [0, "1"],
  }));
  return Buffer.from(JSON.stringify({ status: "success", data: { resultType: "vector", result } }));
}

/** A stand-in for Prometheus that gives every query the same answer. */
async function startAnswering(body) {
  const server = createServer((_, response) => {
    backend.reads++;
    response.end(body);
  }).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const backend = {
    url: `http://127.0.0.1:${server.address().port}`,
    reads: 0,
    stop: () => server.close().closeAllConnections(),
  };
  return backend;
}

/** Resolves with the first answer for a metric that the replica has heard of. */
const untilKnown = (replica, { namespace }, name) =>
  until(`${name} is known`, async () => {
    const answer = await replica.query(namespace, name);
    return answer.status !== 404 && answer;
  });

export const manyLargeMetrics = (world) =>
  besideHealthy(world, "large-metrics", async ({ tenant, wake }) => {
    const body = vector(2_000, 3_890);
    expect(body.length / MIB).toBeCloseTo(7.5, 1);
    const backend = await startAnswering(body);
    const leader = await world.leader();
    const names = times(50, (index) => `large-${index}`);
    await tenant.apply(
      names.map((name) => externalMetric(name, { ...prometheusTrigger(backend, name), timeout: "30s" })),
    );
    const messages = new Set();
    // One at a time, so that readings are kept until the budget is full. The leader's own reads come all at once.
    async function askEach() {
      for (const name of names) {
        const { status, body } = await leader.query(tenant.namespace, name, "pod=none");
        messages.add(status === 200 ? "served" : body.message);
      }
    }
    await Promise.all([wake(), askEach()]);
    const refusal = `namespace ${tenant.namespace} holds the most`;
    expect([...messages].some((message) => message.includes(refusal))).toBe(true);
    expect(messages).toContain("served");
    expect(await leader.sample("plimsoll_memory_budget_used_bytes")).toBeLessThanOrEqual(64 * MIB);
    backend.stop();
  });

async function oneObjectGets(world, name, { triggers, body, message }) {
  const backend = await startAnswering(body);
  const figures = await besideHealthy(world, name, async ({ tenant, wake }) => {
    const all = times(triggers, (index) =>
      prometheusTrigger(backend, `q${index}`, "1", { timeout: "30000" }),
    );
    await tenant.apply(deployment("greedy", 0), scaledObject("greedy", all));
    await until("the reads have begun", () => backend.reads > 0, { interval: 10 });
    await Promise.all([
      wake(),
      tenant.untilCondition("ScaledObject", "greedy", "Ready", { status: "False", message }),
      until("each trigger has been read again", () => backend.reads >= 2 * triggers),
    ]);
  });
  backend.stop();
  return figures;
}

export const manyOversizedAnswers = (world) =>
  oneObjectGets(world, "oversized", {
    triggers: 64,
    body: Buffer.alloc(9 * MIB, " "),
    message: /memory budget .* holds the most|larger than the limit of 8 MiB/,
  });

export const forgottenSums = (world) =>
  oneObjectGets(world, "no-sum", {
    triggers: 16,
    body: vector(10_000, 300),
    message: /10000 series.*sum\(\)/,
  });

export function silentNames(world, dns) {
  const url = world.backend.url.replace("127.0.0.1", "backend");
  const byName = (query) => world.trigger(query, { url });
  return besideHealthy(
    world,
    "silent-names",
    async ({ tenant, wake }) => {
      const leader = await world.leader();
      const names = times(40, (index) => `silent-${index}`);
      await tenant.apply(
        names.map((name) => externalMetric(name, prometheusTrigger({ url: `http://${name}` }, "up"))),
      );
      await until("all 40 lookups hang", () =>
        names.every((name) => dns.asked.includes(`${name}.faults.svc.cluster.test`)),
      );
      // Defined only now, so that it has no connection yet and needs a lookup.
      await world.space.apply(externalMetric("by-name", byName("steady")));
      const [, healthy, own] = await Promise.all([
        wake(),
        untilKnown(leader, world.space, "by-name"),
        untilKnown(leader, tenant, "silent-0"),
      ]);
      expect(healthy).toMatchObject({ status: 200, value: 3 });
      expect(own.body.message).toContain("DNS gave no answer for the name silent-0");
    },
    byName("silent-names"),
  );
}

export const slowQueriesOnSharedCredential = (world, postgres) =>
  besideHealthy(world, "slow-queries", async ({ tenant, wake }) => {
    const [secret, authentication] = credentials("shared-db", { connection: postgres.url });
    const authenticationRef = { name: "shared-db", kind: "ClusterTriggerAuthentication" };
    const metric = (name, query, settings) =>
      externalMetric(name, { type: "postgresql", metadata: { query }, authenticationRef, ...settings });
    const metadata = { name: "shared-db", annotations: { "plimsoll.dev/allowed-namespaces": "*" } };
    await world.cluster.apply([secret, { ...authentication, kind: authenticationRef.kind, metadata }], {
      namespace: "plimsoll",
    });
    const leader = await world.leader();
    const sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    await tenant.apply(
      times(4, (n) => metric(`slow-${n}`, `SELECT ${n} FROM pg_sleep(40)`, { timeout: "50s" })),
    );
    await until("four queries hold the connections", async () => (await postgres.sql(sleepers)).length === 4);

    await Promise.all([
      world.space.apply(metric("quick", "SELECT 7", { maxAge: "1ms" })),
      tenant.apply(metric("fifth", "SELECT 5")),
    ]);
    async function askHealthy() {
      const values = [];
      while (values.length < 14) values.push((await untilKnown(leader, world.space, "quick")).value);
      return values;
    }
    const [, values, fifth] = await Promise.all([wake(), askHealthy(), untilKnown(leader, tenant, "fifth")]);
    expect(values).toEqual(times(14, () => 7));
    expect(fifth.body.message).toContain("waited inside Plimsoll, behind this namespace's other reads");
    expect(await postgres.sql(sleepers)).toHaveLength(4);
    expect(await postgres.connections()).toBe(5);
  });

export const metricsNamedAsResources = (world) =>
  besideHealthy(world, "short-names", async ({ tenant, wake }) => {
    const { cluster, replicas, space } = world;
    const always = { timezone: "UTC", start: "0 0 * * *", end: "59 23 * * *", desiredReplicas: "1" };
    await tenant.apply(
      ["deploy", "svc"].map((name) => externalMetric(name, { type: "cron", metadata: always })),
    );
    for (const replica of replicas) expect((await untilKnown(replica, tenant, "deploy")).status).toBe(200);
    const [, { body }, { stdout }] = await Promise.all([
      wake(),
      cluster.request("GET", "/apis/external.metrics.k8s.io/v1beta1"),
      cluster.kubectl("get", "deploy", "-n", space.namespace, "-o", "name"),
    ]);
    expect(body.resources.map(({ name }) => name)).toEqual(["plimsoll-placeholder"]);
    expect(stdout).toContain("deployment.apps/steady");
  });
