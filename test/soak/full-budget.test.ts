// Everything that --memory-budget counts, at once and each in its own namespace. Prometheus and Vault are stand-ins.
import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { peakRssMiB } from "../bench/usage.js";
import { MOST_MIB } from "../faults/beside-healthy.js";
import { startCluster } from "../lab/cluster.js";
import { openNamespace } from "../lab/namespace.js";
import {
  credentials,
  externalMetric,
  hpa,
  jobTemplate,
  prometheusTrigger,
  scaledJob,
} from "../lab/objects.js";
import { until } from "../lab/wait.js";

const MIB = 2 ** 20;
/** The default under the shipped limit, whatever limit this machine has. */
const BUDGET_MIB = 96;
const METER = fileURLToPath(new URL("../faults/thread-meter.js", import.meta.url));
const BALLAST = "x".repeat(700_000);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function serve(answerTo) {
  const server = createServer(({ url }, response) => response.end(answerTo(url)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}` };
}

function vector(count, labelsOf) {
  const result = times(count, (n) => ({ metric: labelsOf(n), value: [0, "0"] }));
  return Buffer.from(JSON.stringify({ status: "success", data: { resultType: "vector", result } }));
}

const oneLongLabel = (n) => ({ pod: `${n}`.padEnd(670, "x") });
/** As a selector of two of Kubernetes' own metrics gives. */
const manyLabels = (n) => ({
  __name__: n % 2 ? "requests" : "limits",
  pod: `pod-${n}`,
  ...Object.fromEntries(times(23, (index) => [`label_${index}`, `value-of-label-${n % 7}`])),
});

const metricUsing = (prometheus, name) =>
  externalMetric(name, {
    ...prometheusTrigger(prometheus, name, "1", { authModes: "bearer" }),
    authenticationRef: { name },
  });

const startMetered = (cluster) =>
  cluster.startPlimsoll({ args: [`--memory-budget=${BUDGET_MIB}Mi`], nodeArgs: ["--import", METER] });

const longestHoldMs = (replica) =>
  Math.max(
    ...replica
      .logs()
      .match(/(?<=^held )\d+/gm)
      .map(Number),
  );

/** By namespace. The first four ask for about twice what objects may take. */
async function tenants(shapes = [oneLongLabel, manyLabels]) {
  const small = vector(1, () => ({ pod: "0" }));
  const large = shapes.map((labelsOf) => vector(10_000, labelsOf));
  for (const { length } of large) expect(length).toBeGreaterThan(7e6);
  const prometheus = await serve((url) => large[/large(\d+)/.exec(url)?.[1] % large.length] ?? small);
  const vault = await serve((url) =>
    JSON.stringify({ data: url.endsWith("/lookup-self") ? { ttl: 0 } : { token: "t", BALLAST } }),
  );
  const longEnv = [{ name: "BALLAST", value: BALLAST }];
  const denseEnv = times(8_000, (n) => ({ name: `VARIABLE_${n}`, value: `${n}` }));
  return {
    jobs: times(44, (n) =>
      scaledJob(`job-${n}`, [prometheusTrigger(prometheus, "idle")], {
        jobTargetRef: jobTemplate({ env: n % 2 ? longEnv : denseEnv }),
        pollingInterval: 30,
      }),
    ),
    secrets: times(36, (n) => [
      ...credentials(`m${n}`, { bearerToken: "t", BALLAST }),
      metricUsing(prometheus, `m${n}`),
    ]).flat(),
    vault: times(44, (n) => {
      const secrets = [{ parameter: "bearerToken", path: `old/${n}`, key: "token" }];
      const hashiCorpVault = {
        address: vault.url,
        authentication: "token",
        credential: { token: "t" },
        secrets,
      };
      return [{ ...credentials(`m${n}`, {})[1], spec: { hashiCorpVault } }, metricUsing(prometheus, `m${n}`)];
    }).flat(),
    hpas: times(44, (n) => {
      const object = hpa(`app-${n}`, "metric", "1");
      object.spec.metrics = times(2_000, (index) => hpa("", `metric-${index}`, "1").spec.metrics[0]);
      return object;
    }),
    answers: times(16, (n) =>
      externalMetric(`m${n}`, {
        ...prometheusTrigger(prometheus, `large${n}`),
        timeout: "30s",
        maxAge: "1s",
      }),
    ),
    healthy: [externalMetric("m0", prometheusTrigger(prometheus, "healthy"))],
  };
}

test("with the budget full of every kind at once, memory and the thread stay within bounds, also after a restart", async ({
  annotate,
}) => {
  const cluster = await startCluster({ controllers: [] });
  const replica = await startMetered(cluster);
  const spaces = {};
  for (const [name, objects] of Object.entries(await tenants())) {
    spaces[name] = await openNamespace(cluster, name);
    for (const object of objects) await spaces[name].apply(object);
  }
  const ask = (name, n) => replica.query(spaces[name].namespace, `m${n}`, "pod=none");
  const usedMiB = async (labels) => (await replica.sample("plimsoll_memory_budget_used_bytes", labels)) / MIB;

  async function pressAndMeasure() {
    await until(
      "each kind of object has its part of the budget",
      async () => {
        const kinds = ["jobs", "secrets", "vault", "hpas"];
        const parts = await Promise.all(
          kinds.map((name) => usedMiB({ object_namespace: spaces[name].namespace })),
        );
        if (!parts.every((part) => part > 12)) throw new Error(`they have ${parts} MiB`);
        return true;
      },
      { timeout: 120_000, interval: 1_000 },
    );
    const [outcomes, rounds] = [new Set(), []];
    await until(
      "large answers have been both served and refused, for twelve rounds",
      async () => {
        const [healthy, ...large] = await Promise.all([
          ask("healthy", 0),
          ...times(16, (n) => ask("answers", n)),
        ]);
        for (const { status, body } of large) outcomes.add(status === 200 ? "served" : body.message);
        rounds.push({ healthy: healthy.status, usedMiB: await usedMiB() });
        return rounds.length >= 12 && outcomes.has("served") && /holds the most/.test([...outcomes]);
      },
      { timeout: 120_000, interval: 1_000 },
    );
    return { peakMiB: Math.round(peakRssMiB(replica.process)), heldMs: longestHoldMs(replica), rounds };
  }

  const first = await pressAndMeasure();
  await replica.restart();
  const second = await pressAndMeasure();
  await annotate(JSON.stringify([first, second].map(({ peakMiB, heldMs }) => ({ peakMiB, heldMs }))));
  for (const { peakMiB, heldMs, rounds } of [first, second]) {
    expect(rounds.filter(({ healthy, usedMiB }) => healthy !== 200 || usedMiB > BUDGET_MIB)).toEqual([]);
    expect.soft(peakMiB).toBeLessThan(MOST_MIB);
    expect.soft(heldMs).toBeLessThan(200);
  }
});

test("a start that finds a large Secret in each of 40 namespaces does not hold the thread", async ({
  annotate,
}) => {
  const cluster = await startCluster({ controllers: [] });
  const prometheus = await serve(() => vector(1, () => ({})));
  const spaces = await Promise.all(times(40, (n) => openNamespace(cluster, `team-${n}`)));
  for (const space of spaces)
    for (const object of [...credentials("m", { bearerToken: "t", BALLAST }), metricUsing(prometheus, "m")])
      await space.apply(object);
  const replica = await startMetered(cluster);
  for (const { namespace } of spaces)
    await until("its metric is served", async () => (await replica.query(namespace, "m")).status === 200);
  await annotate(JSON.stringify({ heldMs: longestHoldMs(replica) }));
  expect(longestHoldMs(replica)).toBeLessThan(200);
});

test.for(Object.entries({ "one long label": oneLongLabel, "many labels": manyLabels }))(
  "answers with %s, which have the whole budget and are served whole, stay within bounds",
  async ([, shape], { annotate }) => {
    const cluster = await startCluster({ controllers: [] });
    const replica = await startMetered(cluster);
    const space = await openNamespace(cluster, "answers");
    for (const object of (await tenants([shape])).answers) await space.apply(object);
    let served = 0;
    await until(
      "thirty have been served",
      async () => {
        const answers = await Promise.all(times(16, (n) => replica.query(space.namespace, `m${n}`)));
        served += answers.filter(({ body }) => body.items?.length === 10_000).length;
        return served >= 30;
      },
      { timeout: 120_000, interval: 1_000 },
    );
    const figures = { peakMiB: Math.round(peakRssMiB(replica.process)), heldMs: longestHoldMs(replica) };
    await annotate(JSON.stringify(figures));
    expect.soft(figures.peakMiB).toBeLessThan(MOST_MIB);
    expect.soft(figures.heldMs).toBeLessThan(200);
  },
);
