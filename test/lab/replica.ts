// One Plimsoll process, run as its pod would be: the bundle, under the ServiceAccount's token.
import https from "node:https";
import { bundle } from "./bundle.js";
import { keepEvidenceOf } from "./evidence.js";
import { metricPath, send, withValue } from "./https.js";
import { freePort } from "./ports.js";
import { startProcess } from "./processes.js";
import { startRelay } from "./relay.js";
import { until } from "./wait.js";

const PROBE_TIMEOUT_MS = 2_000;
const AS_HPA = {
  "x-remote-user": "system:serviceaccount:kube-system:horizontal-pod-autoscaler",
  "x-remote-group": "system:authenticated",
};

/** Prometheus text as `{ name, labels, value }`. */
export function parseMetrics(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = "", value]) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => pair.slice(1)),
    ),
    value: Number(value),
  }));
}

/**
 * Options: `args` and `env` are added to the usual ones, and `nodeArgs` go to Node. `relay: true` puts
 * `replica.relay` between it and the API server. `ca` is trusted in place of the generated CA, and `program`
 * is run in place of today's bundle.
 */
export async function createReplica(cluster, { args = [], env, nodeArgs = [], relay: relayed, ca, program }) {
  const [port, healthPort] = [await freePort(), await freePort()];
  const relay = relayed ? await startRelay(() => cluster.port) : undefined;
  const token = await cluster.serviceAccountToken("plimsoll", "plimsoll");
  const kubeconfig = cluster.writeKubeconfig(token, relay && `https://127.0.0.1:${relay.port}`);
  const usual = [
    ...["--kubeconfig", kubeconfig, "--namespace", "plimsoll", "--bind-address", "127.0.0.1"],
    ...["--secure-port", `${port}`, "--health-port", `${healthPort}`, "--shutdown-delay", "0s"],
  ];
  const agent = new https.Agent({ keepAlive: true });
  let trusted = ca;

  const health = (path, timeoutMs = 30_000) =>
    fetch(`http://127.0.0.1:${healthPort}${path}`, { signal: AbortSignal.timeout(timeoutMs) });

  async function probe(path) {
    try {
      const response = await health(path, PROBE_TIMEOUT_MS);
      await response.text();
      return response.ok;
    } catch {
      return false;
    }
  }

  async function learnAuthority() {
    const secret = await cluster.get("Secret", "plimsoll", "plimsoll-ca");
    trusted = ca ?? Buffer.from(secret?.data?.["tls.crt"] ?? "", "base64").toString();
  }

  const replica = {
    port,
    healthPort,
    relay,
    kubeconfig,
    /** The present run: `pid`, `alive`, `exited`, `signal(name)`. */
    process: undefined,
    logs: () => replica.process.output,
    health,
    isLive: () => probe("/livez"),
    isReady: async () => Boolean(replica.process?.alive) && probe("/readyz"),
    metrics: async () => parseMetrics(await (await health("/metrics")).text()),
    /** The sum of the series with this name and these labels, or `undefined` if there is none. */
    async sample(name, labels = {}) {
      const matching = (await replica.metrics()).filter(
        (series) =>
          series.name === name && Object.keys(labels).every((key) => series.labels[key] === labels[key]),
      );
      return matching.length > 0 ? matching.reduce((sum, { value }) => sum + value, 0) : undefined;
    },
    isLeader: async () => (await replica.sample("plimsoll_leader")) === 1,
    /** Straight to this replica over verified TLS. Anonymous, unless `options` has `cert` and `key`, or `headers`. */
    async request(path, options) {
      const attempt = () =>
        send(`https://127.0.0.1:${port}${path}`, {
          agent,
          ca: trusted,
          servername: "plimsoll.plimsoll.svc",
          ...options,
        });
      if (!trusted) await learnAuthority();
      return attempt().catch(async (error) => {
        if (error.code !== "UNABLE_TO_VERIFY_LEAF_SIGNATURE") throw error;
        await learnAuthority();
        return attempt();
      });
    },
    /** As the aggregator would ask on behalf of the HPA: `{ status, body, value }`. */
    async query(namespace, name, selector) {
      const { cert, key } = cluster.frontProxyClient;
      return withValue(
        await replica.request(metricPath(namespace, name, selector), { cert, key, headers: AS_HPA }),
      );
    },
    /** With `ready`, waits until it answers, also through the aggregator. */
    async start({ ready = true } = {}) {
      replica.process = startProcess(
        process.execPath,
        [...nodeArgs, program ?? bundle(), "serve", ...usual, ...args],
        {
          env,
        },
      );
      keepEvidenceOf(replica.process);
      if (!ready) return;
      await replica.process.ready(replica.isReady, { interval: 50 });
      await learnAuthority();
      await cluster.untilAvailable();
    },
    /** Resolves with `{ code, signal }`. */
    async stop(signal = "SIGTERM") {
      const exit = await replica.process.stop(signal);
      agent.destroy();
      return exit;
    },
    /** On the same ports. */
    async restart({ signal = "SIGKILL", ready } = {}) {
      await replica.stop(signal);
      await replica.start({ ready });
    },
  };
  return replica;
}

/** Resolves with whichever of the running replicas holds the Lease. */
export const untilLeader = (replicas, options) =>
  until(
    "a replica leads",
    async () => {
      for (const replica of replicas) if (replica.process.alive && (await replica.isLeader())) return replica;
    },
    options,
  );

/** For tests that nothing happens: waits until each of `objects` objects has had the time to run `rounds` times. */
export async function untilRuns(replica, kind, rounds, objects = 1) {
  const done = async () => (await replica.sample("plimsoll_reconciles_total", { kind, result: "done" })) ?? 0;
  const target = (await done()) + rounds * objects;
  await until(`${kind}s have run ${rounds} more times`, async () => (await done()) >= target, {
    interval: 250,
  });
}
