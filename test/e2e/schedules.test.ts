// Schedules, waking to demand and sparing busy pods, with the real HPA and ReplicaSet controllers and a real Postgres.
import { beforeAll, describe, expect, test } from "vitest";
import { seededRandom } from "../faults/random.js";
import { startCluster } from "../lab/cluster.js";
import { plimsoll as runCommand } from "../lab/command.js";
import { constantMetric } from "../lab/constant-metric.js";
import { watchJobs } from "../lab/jobs.js";
import { startLoads } from "../lab/loads.js";
import {
  clusterScalingSchedule,
  deployment,
  externalMetric,
  hpa,
  postgresTrigger,
  scaledJob,
  scaledObject,
  scalingSchedule,
  statefulSet,
} from "../lab/objects.js";
import { untilLeader } from "../lab/replica.js";
import { until } from "../lab/wait.js";

let cluster, loads, plimsoll;

const open = (prefix) => loads.openNamespace(cluster, prefix);
const inSeconds = (seconds) =>
  new Date((Math.ceil(Date.now() / 1000) + seconds) * 1000).toISOString().replace(".000", "");
const forAnHour = (limits) => ({ name: "now", until: inSeconds(3_600), ...limits });
const untilCondition = (space, type, wanted) => space.untilCondition("ScaledObject", "app", type, wanted);

const explain = async ({ namespace }) =>
  (await runCommand(["explain", "so/app", "-n", namespace, "--kubeconfig", cluster.kubeconfig])).stdout;

/** Every count that the Deployment has had, without repeats. */
async function watchCounts(space, name = "app") {
  const counts = [];
  await cluster.watch("Deployment", space.namespace, ({ object: { metadata, spec } }) => {
    if (metadata.name === name && counts.at(-1) !== spec.replicas) counts.push(spec.replicas);
  });
  return counts;
}

/** Until the HPA controller has worked from the trigger's present value. */
const untilHpaHasSeen = (space, averageValue) =>
  until(
    `the HPA has seen ${averageValue} for each pod`,
    async () => {
      const { status } = await space.get("hpa", "keda-hpa-app");
      return status.currentMetrics[0].external.current.averageValue === averageValue;
    },
    { interval: 250 },
  );

/** Resolves, once the policy is in force, with the function that lifts it. */
async function refuseHpaUpdates({ namespace: name }) {
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
  const rule = {
    apiGroups: ["autoscaling"],
    apiVersions: ["*"],
    operations: ["UPDATE"],
    resources: ["horizontalpodautoscalers"],
  };
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": name } };
  await cluster.apply([
    {
      ...common,
      kind: "ValidatingAdmissionPolicy",
      spec: {
        matchConstraints: { namespaceSelector, resourceRules: [rule] },
        validations: [{ expression: "false" }],
      },
    },
    {
      ...common,
      kind: "ValidatingAdmissionPolicyBinding",
      spec: { policyName: name, validationActions: ["Deny"] },
    },
  ]);
  const probe = () =>
    cluster.patch("hpa", name, "keda-hpa-app", { metadata: { labels: { probe: `${Date.now()}` } } });
  await until("the policy is in force", () =>
    probe().then(
      () => false,
      () => true,
    ),
  );
  return () => cluster.remove("ValidatingAdmissionPolicyBinding", undefined, name);
}

beforeAll(async () => {
  [cluster, loads] = await Promise.all([startCluster(), startLoads()]);
  await loads.postgres.sql("create table claims (namespace text primary key, pods text[])");
  plimsoll = await cluster.startPlimsoll();
});

describe.concurrent("bounds", () => {
  test("a floor comes and goes at its edges, with no poll due", async () => {
    const space = await open("floor");
    await space.set(0);
    await space.apply(
      deployment("app", 0),
      scaledObject("app", [space.trigger()], { pollingInterval: 3_600 }),
    );
    await untilCondition(space, "HPAActive", { reason: "ScalingDisabled" });
    const window = { name: "day", from: inSeconds(4), until: inSeconds(3_600), minReplicas: 4 };
    await space.apply(scalingSchedule("hours", [window]));
    await space.untilReplicas("app", 4);
    await untilCondition(space, "Scheduled", {
      status: "True",
      message: /At least 4 by the window day of ScalingSchedule hours/,
    });
    expect((await space.get("ScaledObject", "app")).status.schedule.nextChange).toBe(window.until);
    await until("its own status names the window", async () =>
      (await cluster.kubectl("get", "sched", "-n", space.namespace)).stdout.match(
        `hours +True +day +${window.until}`,
      ),
    );
    window.until = inSeconds(3);
    await space.apply(scalingSchedule("hours", [window]));
    await space.untilReplicas("app", 0);
    const [up, down] = (await space.writes("deployments")).map(({ time }) => time);
    const lateness = [up - Date.parse(window.from), down - Date.parse(window.until)];
    expect(Math.min(...lateness)).toBeGreaterThanOrEqual(0);
  });

  test("a floor is exact, where a trigger that asks for as many is within the HPA's tolerance", async () => {
    const space = await open("exact");
    await space.set(12);
    await space.apply(deployment("app", 11));
    // The HPA measures its tolerance against the pods that exist, and would go to 12 from fewer.
    await until("it has 11 pods", async () => (await space.get("Deployment", "app")).status?.replicas === 11);
    await space.apply(scaledObject("app", [space.trigger()], { maxReplicaCount: 20 }));
    await untilHpaHasSeen(space, "1091m");
    expect(await explain(space)).toMatch(/ask for 12 replicas, but it stays at 11: .* tolerance/);
    await space.apply(scalingSchedule("hours", [forAnHour({ minReplicas: 12 })]));
    await untilHpaHasSeen(space, "1");
    expect(await space.replicas("app")).toBe(12);
    expect(await explain(space)).toMatch(
      /held by a schedule\s+at least 12, by the window now.*\s+At least 12 by the window now of ScalingSchedule hours/,
    );
  });

  test("a cron trigger that asks for 12 gets 12, although 11 are within the HPA's tolerance", async () => {
    const space = await open("cron");
    await space.apply(deployment("app", 11));
    await until("it has 11 pods", async () => (await space.get("Deployment", "app")).status?.replicas === 11);
    await space.apply(scaledObject("app", [constantMetric("", "", 12).spec], { maxReplicaCount: 20 }));
    await untilHpaHasSeen(space, "1");
    expect(await space.replicas("app")).toBe(12);
  });

  test("a ceiling of 0 closes a workload and starts no Job although work waits, and deletes none", async () => {
    const space = await open("closed");
    const jobs = await watchJobs(cluster, space);
    await space.set(2);
    await space.apply(
      deployment("app"),
      scaledObject("app", [space.trigger()]),
      scaledJob("work", [space.trigger()]),
    );
    await Promise.all([space.untilReplicas("app", 2), jobs.untilRunning(2)]);
    await space.apply(scalingSchedule("night", [forAnHour({ maxReplicas: 0 })]));
    await space.untilReplicas("app", 0);
    await space.untilCondition("ScaledJob", "work", "Scheduled", { status: "True" });

    await space.set(5);
    await until(
      "the work has been seen",
      async () => (await space.metric("s0-postgresql", "scaledobject.keda.sh/name=app")).value === 5,
    );
    await space.apply(scalingSchedule("night", [forAnHour({ maxReplicas: 3 })]));
    await Promise.all([untilHpaHasSeen(space, "1667m"), jobs.untilRunning(3)]);
    expect([await space.replicas("app"), jobs.mostAtOnce, jobs.deleted]).toEqual([3, 3, []]);
    await space.remove("ScalingSchedule", "night");
    await Promise.all([space.untilReplicas("app", 5), jobs.untilRunning(5)]);
  });

  test("one cluster-wide pause holds a ScaledObject and a user's own HPA, keeps the HPAs, and ends by itself", async () => {
    const [space, outside] = await Promise.all([open("frozen"), open("outside")]);
    await cluster.patch("Namespace", undefined, space.namespace, { metadata: { labels: { freeze: "yes" } } });
    await Promise.all([space.set(2), outside.set(1)]);
    for (const each of [space, outside])
      await each.apply(deployment("app"), scaledObject("app", [each.trigger()]));
    await space.apply(deployment("own"), externalMetric("load", space.trigger()), hpa("own", "load", "1"));
    await Promise.all(["app", "own"].map((name) => space.untilReplicas(name, 2)));
    const { uid } = (await space.get("hpa", "keda-hpa-app")).metadata;

    const namespaceSelector = { matchLabels: { freeze: "yes" } };
    const freeze = (until) =>
      cluster.apply(
        clusterScalingSchedule("freeze", [{ name: "upgrade", until, pause: true }], { namespaceSelector }),
      );
    await freeze(inSeconds(3_600));
    await untilCondition(space, "Scheduled", { message: /^Paused by/ });
    await space.untilCondition("hpa", "own", "ScalingActive", { message: /paused by the window upgrade/ });
    await Promise.all([space.set(6), outside.set(3)]);
    await Promise.all([untilHpaHasSeen(space, "3"), outside.untilReplicas("app", 3)]);
    expect([await space.replicas("app"), await space.replicas("own")]).toEqual([2, 2]);
    await space.untilCondition("ExternalMetric", "load", "Scheduled", { status: "True" });

    await freeze(inSeconds(2));
    await Promise.all(["app", "own"].map((name) => space.untilReplicas(name, 6)));
    expect((await space.get("hpa", "keda-hpa-app")).metadata.uid).toBe(uid);
  });

  test("an idle count of 1 holds steady, although the reading below the activation asks for more", async () => {
    const space = await open("idler");
    await space.set(4);
    const trigger = space.trigger();
    trigger.metadata.activationTargetQueryValue = "4";
    await space.apply(
      deployment("app", 3),
      scaledObject("app", [trigger], { idleReplicaCount: 1, minReplicaCount: 3 }),
    );
    await untilHpaHasSeen(space, "4");
    const counts = await watchCounts(space);
    await space.set(2);
    await untilHpaHasSeen(space, "2");
    expect(counts).toEqual([1]);
    await space.set(5);
    await space.untilReplicas("app", 5);
  });

  test("with plimsoll.dev/wake: demand, a workload goes from 0 straight to 30, and the HPA keeps it there", async () => {
    const space = await open("demand");
    await space.set(0);
    await space.apply(
      deployment("app", 0),
      scaledObject("app", [space.trigger("10")], { maxReplicaCount: 50 }, { "plimsoll.dev/wake": "demand" }),
    );
    await untilCondition(space, "HPAActive", { reason: "ScalingDisabled" });
    const counts = await watchCounts(space);
    await space.set(300);
    await untilHpaHasSeen(space, "10");
    expect(counts).toEqual([0, 30]);
  });
});

describe.concurrent("busy pods", () => {
  const BUSY_PODS = "plimsoll.dev/busy-pods";

  /** A workload whose load keeps it at its size, with no pod busy. */
  async function sparing(workload) {
    const space = await open("busy");
    const { kind, spec } = workload;
    const query = `select unnest(pods) as pod, 1 as value from claims where namespace = '${space.namespace}'`;
    await space.set(spec.replicas);
    await space.apply(
      workload,
      externalMetric("working", postgresTrigger(query)),
      scaledObject(
        "app",
        [space.trigger()],
        { scaleTargetRef: { kind, name: "app" } },
        { [BUSY_PODS]: "working" },
      ),
    );
    await untilCondition(space, "BusyPods", { reason: "NoPodBusy" });
    const untilPods = (what, pick, expected) =>
      until(
        what,
        async () => {
          const names = (await space.list("Pod")).filter(pick).map(({ metadata }) => metadata.name);
          if (typeof expected === "number") expect(names).toHaveLength(expected);
          else expect(names).toEqual(expected.toSorted());
          return names;
        },
        { interval: 400 },
      );
    return {
      ...space,
      setBusy: (pods) =>
        loads.postgres.sql(
          "insert into claims values ($1, $2) on conflict (namespace) do update set pods = $2",
          [space.namespace, pods],
        ),
      untilPods: (expected) => untilPods("the pods are as expected", () => true, expected),
      async untilMarked(expected) {
        await untilPods(
          "the busy pods are marked",
          ({ metadata }) => metadata.annotations?.["controller.kubernetes.io/pod-deletion-cost"],
          expected,
        );
        const { minReplicas } = (await space.get("hpa", "keda-hpa-app")).spec;
        expect(minReplicas, "the HPA's minimum covers a marked pod").toBeGreaterThanOrEqual(expected.length);
      },
    };
  }

  test("50 random scale-ins remove no pod that was busy at the last reading", async () => {
    const fiveScaleIns = async (_, stream) => {
      const random = seededRandom(`busy ${stream}`);
      const space = await sparing(deployment("app", 7));
      let present = await space.untilPods(7);
      for (let wanted = 6; wanted >= 2; wanted--) {
        const busy = random.shuffled(present).slice(0, random.between(Math.ceil(wanted / 2), wanted));
        await space.setBusy(busy);
        await space.untilMarked(busy);
        await space.set(wanted);
        present = await space.untilPods(wanted);
        expect(present).toEqual(expect.arrayContaining(busy));
      }
    };
    await Promise.all(Array.from({ length: 10 }, fiveScaleIns));
  });

  test("with no work left and a ceiling of 0, it stops at the busy pods, patches each once, and closes when they are done", async () => {
    const space = await sparing(deployment("app", 4));
    await space.untilCondition("ExternalMetric", "working", "Ready", { status: "True" });
    const busy = (await space.untilPods(4)).slice(1, 3);
    await space.setBusy(busy);
    await space.untilMarked(busy);
    await space.set(0);
    await space.untilPods(busy);
    await space.apply(scalingSchedule("night", [forAnHour({ maxReplicas: 0 })]));
    await until(
      "the ceiling has met the pods",
      async () => (await space.get("hpa", "keda-hpa-app")).spec.maxReplicas === 2,
    );
    expect(await space.writes("pods")).toHaveLength(2);
    await space.setBusy(busy.slice(1));
    await space.untilPods(busy.slice(1));
    await space.setBusy([]);
    await space.untilReplicas("app", 0);
  });

  test("nothing scales in while the metric cannot be read, and the marks go with the annotation", async () => {
    const space = await sparing(deployment("app", 4));
    const busy = (await space.untilPods(4)).slice(0, 1);
    await space.setBusy(busy);
    await space.untilMarked(busy);
    await space.apply(externalMetric("working", postgresTrigger("select pod, value from nowhere")));
    await untilCondition(space, "BusyPods", { status: "Unknown", message: /nowhere/ });
    await space.set(1);
    await untilHpaHasSeen(space, "250m");
    expect(await space.replicas("app")).toBe(4);
    await space.set(4);
    await untilHpaHasSeen(space, "1");
    await space.annotate("ScaledObject", "app", { [BUSY_PODS]: null });
    await space.untilMarked([]);
    await space.untilPods(4);
  });

  test("while a policy refuses the HPA's update, busy pods stay, a ceiling does not fight it, and status says so", async () => {
    const space = await sparing(deployment("app", 4));
    const busy = (await space.untilPods(4)).slice(0, 3);
    await untilHpaHasSeen(space, "1");
    const lift = await refuseHpaUpdates(space);
    const counts = await watchCounts(space);
    await space.setBusy(busy);
    await untilCondition(space, "HPAHeld", { reason: "ScaleInHeld" });
    await untilCondition(space, "Ready", { status: "False", message: /the HPA could not be written/ });
    await space.set(0);
    await untilCondition(space, "Active", { status: "False" });
    expect((await space.metric("s0-postgresql", "scaledobject.keda.sh/name=app")).value).toBe(4);
    await space.set(8);
    await space.untilReplicas("app", 8);
    await space.apply(scalingSchedule("night", [forAnHour({ maxReplicas: 2 })]));
    await untilCondition(space, "HPAHeld", { reason: "ScalingHeld" });
    await space.untilCondition("hpa", "keda-hpa-app", "ScalingActive", { message: /lacks a limit/ });
    expect(await explain(space)).toMatch(/BROKEN +HPA +its HPA is out of date[^]*keep it from scaling/);
    expect(counts).toEqual([4, 8]);
    await lift();
    await space.annotate("ScaledObject", "app", { retry: "now" });
    await space.untilPods(busy);
  });

  test("the marks on a workload's pods go when scaleTargetRef names another", async () => {
    const space = await sparing(deployment("app", 3));
    const busy = (await space.untilPods(3)).slice(0, 1);
    await space.setBusy(busy);
    await space.untilMarked(busy);
    await space.apply(deployment("next", 3));
    await cluster.patch("ScaledObject", space.namespace, "app", {
      spec: { scaleTargetRef: { name: "next" } },
    });
    await space.untilMarked([]);
    await space.untilPods(6);
  });

  test("a StatefulSet stops at its highest busy ordinal", async () => {
    const space = await sparing(statefulSet("app", 5));
    await space.untilPods(5);
    await space.setBusy(["app-2"]);
    await untilCondition(space, "BusyPods", { reason: "PodsBusy" });
    await untilHpaHasSeen(space, "1");
    expect(await explain(space)).toContain("It has 1 busy pod; scaling in spares them");
    await space.set(0);
    await space.untilPods(["app-0", "app-1", "app-2"]);
    await untilCondition(space, "Active", { reason: "ScalerNotActive" });
    expect([await space.replicas("app", "StatefulSet"), await space.writes("pods")]).toEqual([3, []]);
  });
});

test("a restart or a change of leader in a window changes nothing, and without the schedules' CRDs everything else works", async () => {
  const space = await open("restart");
  await space.set(0);
  await space.apply(
    scalingSchedule("hours", [forAnHour({ minReplicas: 2 })]),
    deployment("app", 0),
    scaledObject("app", [space.trigger()]),
  );
  await untilHpaHasSeen(space, "0");
  const counts = await watchCounts(space);
  await plimsoll.stop();
  plimsoll = await cluster.startPlimsoll();
  await space.set(1);
  await untilCondition(space, "Active", { status: "True" });
  const successor = await cluster.startPlimsoll();
  await plimsoll.stop();
  plimsoll = await untilLeader([successor]);
  await space.set(0);
  await untilCondition(space, "Active", { status: "False" });
  expect(counts).toEqual([2]);

  await plimsoll.stop();
  for (const plural of ["scalingschedules", "clusterscalingschedules"]) {
    await cluster.remove("CustomResourceDefinition", undefined, `${plural}.plimsoll.dev`);
    await until(
      "the CRD is gone",
      async () => !(await cluster.get("CustomResourceDefinition", undefined, `${plural}.plimsoll.dev`)),
    );
  }
  plimsoll = await cluster.startPlimsoll();
  await space.set(0);
  await space.untilReplicas("app", 0);
});
