// Workers in real time. No kubelet runs here, so this stands in for it and for the pods' program: it marks each pod
// ready after its start-up time, and has it take items from a real Redis list, one at a time.
import { setTimeout as delay } from "node:timers/promises";
import { createClient } from "@redis/client";
import { seededRandom } from "../../src/diagnosis/replay/queue.js";

export const markReady = (cluster, { namespace, name }) =>
  cluster.patch(
    "Pod",
    namespace,
    name,
    {
      status: {
        phase: "Running",
        conditions: [{ type: "Ready", status: "True", lastTransitionTime: new Date().toISOString() }],
      },
    },
    "status",
  );

/**
 * For the pods of the Deployment `name`. Its queue is the list `name`, and the list `name-finished` gets an entry for
 * each finished item. An item takes half to one and a half times 1 / `podRate` seconds.
 */
export async function startWorkers(cluster, redis, { namespace, name, podRate, startSeconds }) {
  const client = await createClient({ socket: { host: "127.0.0.1", port: redis.port }, RESP: 2 })
    // On Ctrl-C, Redis may end first.
    .on("error", () => {})
    .connect();
  const random = seededRandom();
  const pods = new Map();
  const idle = [];
  /** When each item that waits has arrived. */
  const waiting = [];
  const waits = [];
  let [podMs, workMs, paidAt, paid, isStopped] = [0, 0, performance.now(), 0, false];

  function pay(change) {
    const now = performance.now();
    podMs += paid * (now - paidAt);
    [paidAt, paid] = [now, paid + change];
  }

  async function work(pod) {
    const ms = (1000 * (0.5 + random())) / podRate;
    waits.push((performance.now() - waiting.shift()) / 1000);
    workMs += ms;
    pod.isBusy = true;
    await Promise.all([client.lPop(name), delay(ms)]);
    if (isStopped) return;
    await client.rPush(`${name}-finished`, "");
    pod.isBusy = false;
    if (pod.isGone) pay(-1);
    else offer(pod);
  }

  function offer(pod) {
    if (pod) idle.push(pod);
    while (idle.length > 0 && waiting.length > 0 && !isStopped) {
      const next = idle.shift();
      if (!next.isGone) void work(next);
    }
  }

  async function start(pod, metadata) {
    await delay(startSeconds * 1000);
    if (pod.isGone || isStopped) return;
    // It may be deleted at this very moment.
    await markReady(cluster, metadata).catch(() => {});
    pod.isReady = true;
    offer(pod);
  }

  const unwatch = await cluster.watch("Pod", namespace, ({ type, object: { metadata } }) => {
    if (metadata.labels.app !== name) return;
    const pod = pods.get(metadata.uid);
    if (!pod && type === "ADDED") {
      pay(+1);
      pods.set(metadata.uid, {});
      void start(pods.get(metadata.uid), metadata);
    } else if (pod && type === "DELETED") {
      pods.delete(metadata.uid);
      pod.isGone = true;
      if (!pod.isBusy) pay(-1);
    }
  });

  const workers = {
    pods: () => pods.size,
    ready: () => [...pods.values()].filter(({ isReady }) => isReady).length,
    waiting: () => waiting.length,
    /** Of the oldest item that still waits, in seconds. */
    wait: () => (performance.now() - (waiting[0] ?? performance.now())) / 1000,
    send() {
      waiting.push(performance.now());
      void client.rPush(name, "");
      offer();
    },
    /** Sends the items of each second, and resolves with the run's `cost` and the share that was `late`. */
    async run(arrivals, targetSeconds) {
      pay(0);
      [podMs, workMs, waits.length] = [0, 0, 0];
      const from = performance.now();
      for (const [second, count] of arrivals.entries()) {
        for (let item = 0; item < count; item++) {
          await delay(Math.max(from + 1000 * (second + (item + 0.5) / count) - performance.now(), 0));
          workers.send();
        }
      }
      pay(0);
      const all = [...waits, ...waiting.map((at) => (performance.now() - at) / 1000)];
      const late = all.filter((wait) => wait > targetSeconds).length / all.length;
      return { cost: podMs / workMs, late, longest: Math.max(...all) };
    },
    async stop() {
      isStopped = true;
      unwatch();
      await client.close();
    },
  };
  return workers;
}
