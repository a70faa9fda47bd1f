// Part of scaled-objects.test.ts, whose cluster and Postgres it borrows. `npm run bench -- target-wait-live` has the
// long run with workers.
import { describe, expect, test } from "vitest";
import { learnedRate, statedRate } from "../lab/closed-loop.js";
import { plimsoll as command } from "../lab/command.js";
import { deployment, externalMetric, postgresTrigger, scaledObject } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { markReady } from "../lab/workers.js";

const [METRIC, SELECTOR] = ["s0-postgresql", "scaledobject.keda.sh/name=app"];
const BOUNDS = { minReplicaCount: 1, maxReplicaCount: 20 };

export function targetWaitTests(borrow) {
  async function open(prefix, spec) {
    const { cluster, loads } = borrow();
    const space = await loads.openNamespace(cluster, prefix);
    await space.set(0);
    // At this threshold the backlogs below would ask for one pod.
    await space.apply(
      deployment("app", 1),
      scaledObject("app", [space.trigger("5000")], { ...BOUNDS, ...spec }, statedRate(30)),
    );
    await space.untilCondition("ScaledObject", "app", "TargetWait", { reason: "OnTime" });
    return space;
  }
  const untilHpaWants = (space, count) =>
    until(
      `the HPA wants ${count}`,
      async () => (await space.get("hpa", "keda-hpa-app")).status.desiredReplicas === count,
    );
  const scaleWrites = async (space) => (await space.writes("deployments")).filter(({ code }) => code === 200);

  describe.concurrent("a target wait", () => {
    test("takes a surge in one step, which every replica serves and the HPA keeps", async () => {
      const { cluster, plimsoll } = borrow();
      const space = await open("surge");
      await space.set(4_000);
      await space.untilReplicas("app", 20);
      await untilHpaWants(space, 20);
      expect(await scaleWrites(space)).toHaveLength(1);

      const other = await cluster.startPlimsoll({ args: ["--no-controllers"], ready: false });
      cluster.replicas.splice(cluster.replicas.indexOf(other), 1);
      await until("the other replica is ready", other.isReady);
      for (const replica of [plimsoll, other])
        expect((await replica.query(space.namespace, METRIC, SELECTOR)).value).toBe(20 * 5_000);
      await other.stop();

      await space.fail();
      await space.untilCondition("ScaledObject", "app", "TargetWait", { reason: "BacklogUnknown" });
      await space.untilCondition("hpa", "keda-hpa-app", "ScalingActive", { status: "False" });
      expect(await space.replicas("app")).toBe(20);

      await space.set(10_000);
      await space.annotate("ScaledObject", "app", { "plimsoll.dev/target-wait": null });
      await space.untilReplicas("app", 2);
      expect(JSON.stringify((await space.get("ScaledObject", "app")).status)).not.toMatch(
        /TargetWait|Sizing/,
      );
    });

    test("obeys a written behavior", async () => {
      const behavior = { scaleUp: { policies: [{ type: "Pods", value: 2, periodSeconds: 600 }] } };
      const space = await open("behavior", { advanced: { horizontalPodAutoscalerConfig: { behavior } } });
      await space.set(4_000);
      await space.untilCondition("hpa", "keda-hpa-app", "ScalingLimited", { reason: "ScaleUpLimit" });
      await space.untilReplicas("app", 3);
      expect(await scaleWrites(space)).toEqual([]);
    });

    test("gives way to the fallback", async () => {
      const space = await open("fallback", { fallback: { failureThreshold: 1, replicas: 4 } });
      await space.fail();
      await space.untilReplicas("app", 4);
    });

    test("learns a pod's rate from a counter, and status and explain show it", async () => {
      const { cluster, loads } = borrow();
      const space = await loads.openNamespace(cluster, "learning");
      await space.set(500);
      await space.apply(deployment("app", 2));
      const pods = await until("it has its pods", async () => {
        const found = await space.list("Pod");
        return found.length === 2 && found;
      });
      for (const { metadata } of pods) await markReady(cluster, metadata);
      await space.apply(
        externalMetric("finished", postgresTrigger("select extract(epoch from clock_timestamp()) * 6")),
        scaledObject(
          "app",
          [space.trigger("250")],
          { minReplicaCount: 2, maxReplicaCount: 2 },
          learnedRate(30),
        ),
      );
      const { message } = await space.untilCondition("ScaledObject", "app", "TargetWait", {
        reason: "Limited",
      });
      expect(Number(/a pod finishes ([\d.]+)\/s/.exec(message)[1])).toBeCloseTo(3, 0);

      const run = async (...args) =>
        (await command([...args, "-n", space.namespace, "--kubeconfig", cluster.kubeconfig])).stdout;
      expect(await run("explain", "app")).toMatch(
        /warning +wait +The expected wait is .*limited to 2 by the maximum.*to keep up.*Pods take \d+ s to start/s,
      );
      expect(await run("status")).toMatch(/so\/app .* 500 .*expected wait is \d+ s, and the target 30 s/);
    });
  });
}
