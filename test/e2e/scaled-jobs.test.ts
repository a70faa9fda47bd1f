// ScaledJobs on the real control plane. SQS is moto, and pods' states are patched in, as there is no kubelet.
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { setTimeout as delay } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { conditionOf, startCluster } from "../lab/cluster.js";
import { finishJob, setPodStatus, uidsOf, watchJobs } from "../lab/jobs.js";
import { startLoads } from "../lab/loads.js";
import {
  AWS_KEYS,
  credentials,
  deployment,
  jobTemplate,
  postgresTrigger,
  prometheusTrigger,
  scaledJob,
  scaledObject,
  sqsTrigger,
} from "../lab/objects.js";
import { startPrometheus } from "../lab/prometheus.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { startSqs } from "../lab/sqs.js";
import { until } from "../lab/wait.js";

const GENERATION = "scaledjob.keda.sh/generation";
const FAULT = ["--import", fileURLToPath(new URL("../lab/job-write-fault.js", import.meta.url))];
/** Short enough for many restarts in one test, and so short that a busy machine can lose it. */
const BRIEF_LEASE = [
  "--leader-elect-lease-duration=2s",
  "--leader-elect-renew-deadline=1800ms",
  "--leader-elect-retry-period=300ms",
];

let cluster, loads, prometheus, sqs, plimsoll;

async function open(prefix, load) {
  const space = await loads.openNamespace(cluster, prefix);
  await space.set(load);
  return { ...space, record: await watchJobs(cluster, space) };
}

const edit = (space, spec) => space.patch("ScaledJob", "work", { spec });
const hasImage = (image) => (job) => job.spec.template.spec.containers[0].image === image;

async function afterMorePolls(replica = plimsoll) {
  await untilRuns(replica, "ScaledJob", 3, (await cluster.list("ScaledJob")).length);
}

beforeAll(async () => {
  [cluster, loads, prometheus, sqs] = await Promise.all([
    startCluster(),
    startLoads(),
    startPrometheus(),
    startSqs(),
  ]);
  plimsoll = await cluster.startPlimsoll();
});

describe.concurrent("with one replica running", () => {
  test("edits to labels, triggers, pollingInterval and maxReplicaCount delete nothing; an image edit rolls out once", async () => {
    const space = await open("edits", 3);
    const jobTargetRef = {
      ...jobTemplate(),
      backoffLimit: 2,
      podFailurePolicy: {
        rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }],
      },
    };
    jobTargetRef.template.metadata = { annotations: { "example.com/keep": "me" } };
    await space.apply(scaledJob("work", [space.trigger()], { maxReplicaCount: 5, jobTargetRef }));
    const first = await space.record.untilRunning(3);
    expect(first[0].spec).toMatchObject(jobTargetRef);

    await space.patch("ScaledJob", "work", { metadata: { labels: { team: "video" } } });
    await edit(space, { triggers: [{ ...space.trigger(), name: "renamed" }] });
    await edit(space, { pollingInterval: 2 });
    await edit(space, { jobTargetRef: jobTemplate({ resources: {}, env: [] }) });
    const { metadata } = await edit(space, { pollingInterval: 1, maxReplicaCount: 6 });
    const kept = await space.record.untilRunning(
      3,
      (job) => job.metadata.annotations[GENERATION] === `${metadata.generation}`,
    );
    expect(uidsOf(kept)).toEqual(uidsOf(first));

    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await space.record.untilRunning(3, hasImage("worker:2"));
    await afterMorePolls();
    expect([space.record.everSeen.size, space.record.deleted.length, space.record.mostAtOnce]).toEqual([
      6, 3, 3,
    ]);
  });

  test("an image edit replaces only the Job whose pod never ran, until the strategy is immediate", async () => {
    const space = await open("started", 2);
    await space.apply(scaledJob("work", [space.trigger()]));
    const [started, stuck] = await space.record.untilRunning(2);
    await setPodStatus(space, started, { phase: "Running" });
    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await until("the stuck Job has a successor", () => space.record.running().some(hasImage("worker:2")));
    await afterMorePolls();
    expect(space.record.deleted).toEqual([stuck.metadata.name]);
    await edit(space, { rollout: { strategy: "immediate" } });
    await space.record.untilRunning(2, hasImage("worker:2"));
  });

  test("under gradual an image edit deletes nothing, and new Jobs get the new image", async () => {
    const space = await open("gradual", 2);
    await space.apply(scaledJob("work", [space.trigger()], { rollout: { strategy: "gradual" } }));
    await space.record.untilRunning(2);
    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await space.record.untilRunning(2, (job) => job.metadata.annotations[GENERATION] === "2");
    await space.set(3);
    expect((await space.record.untilRunning(3)).filter(hasImage("worker:2"))).toHaveLength(1);
    expect(space.record.deleted).toEqual([]);
  });

  test("a template that the API server refuses costs no running Job, shows its reason, and backs off", async () => {
    const space = await open("refused", 2);
    await space.apply(scaledJob("work", [space.trigger()]));
    await space.record.untilRunning(2);
    await edit(space, { jobTargetRef: jobTemplate({ name: "Not_A_Name" }) });
    await space.untilCondition("ScaledJob", "work", "Ready", {
      status: "False",
      reason: "KEDAJobCreateFailed",
      message: /Not_A_Name/,
    });
    const refusals = await until(
      "it has been refused three times",
      async () => {
        const found = (await space.writes("jobs")).filter(({ code }) => code === 422);
        return found.length >= 3 && found;
      },
      { interval: 500 },
    );
    expect(refusals[2].time - refusals[1].time).toBeGreaterThanOrEqual(3_000);
    await edit(space, { jobTargetRef: jobTemplate() });
    await space.untilCondition("ScaledJob", "work", "Ready", { status: "True" });
    expect(space.record.deleted).toEqual([]);
  });

  test("a rollout in the foreground starts the new Job only when the old one's pods are gone", async () => {
    const space = await open("foreground", 1);
    await space.apply(scaledJob("work", [space.trigger()], { rollout: { propagationPolicy: "foreground" } }));
    await space.record.untilRunning(1);
    const pod = await until("it has a pod", async () => (await space.list("Pod"))[0]?.metadata.name);
    await space.patch("Pod", pod, [{ op: "add", path: "/metadata/finalizers/-", value: "example.com/slow" }]);
    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await space.record.untilRunning(1, ({ metadata }) => metadata.finalizers?.includes("foregroundDeletion"));
    await afterMorePolls();
    expect(space.record.everSeen.size).toBe(1);
    await space.patch("Pod", pod, { metadata: { finalizers: null } });
    await space.record.untilRunning(1, hasImage("worker:2"));
  });

  test("under eager, edits between polls start no further Jobs", async () => {
    const space = await open("eager", 1);
    await space.apply(
      scaledJob("work", [space.trigger()], { pollingInterval: 600, scalingStrategy: { strategy: "eager" } }),
    );
    for (const maxReplicaCount of [10, 11, 12]) {
      await space.record.untilRunning(1);
      const { metadata } = await edit(space, { maxReplicaCount });
      await space.record.untilRunning(
        1,
        (job) => job.metadata.annotations[GENERATION] === `${metadata.generation}`,
      );
    }
    await space.remove("ScaledJob", "work");
    expect(space.record.everSeen.size).toBe(1);
  });

  test("a full quota leaves Ready true and shows in status and an Event, and Jobs start once there is room", async () => {
    const space = await open("quota", 3);
    const allow = async (count) => {
      const hard = { "count/jobs.batch": `${count}` };
      await space.apply({
        apiVersion: "v1",
        kind: "ResourceQuota",
        metadata: { name: "jobs" },
        spec: { hard },
      });
      // The quota controller does not run here.
      await space.patch(
        "ResourceQuota",
        "jobs",
        { status: { hard, used: { "count/jobs.batch": `${space.record.jobs().length}` } } },
        "status",
      );
    };
    await allow(1);
    await space.apply(scaledJob("work", [space.trigger()]));
    await space.untilCondition("ScaledJob", "work", "WriteBlocked", {
      reason: "QuotaExceeded",
      message: /exceeded quota/,
    });
    await until("an Event warns of it", async () =>
      (await space.list("Event")).some(
        ({ type, message }) => type === "Warning" && message.includes("exceeded quota"),
      ),
    );
    expect(conditionOf(await space.get("ScaledJob", "work"), "Ready").status).toBe("True");
    await allow(9);
    await space.record.untilRunning(3);
    await until(
      "the condition is gone",
      async () => !conditionOf(await space.get("ScaledJob", "work"), "WriteBlocked"),
    );
  });

  test("an unknown field in the template is a warning, and a number for a string an error before work arrives", async () => {
    const space = await open("mistakes", 1);
    const misspelt = jobTemplate();
    misspelt.template.spec.serviceAcountName = "worker";
    await space.apply(scaledJob("work", [space.trigger()], { jobTargetRef: misspelt }));
    await space.record.untilRunning(1);
    await until("status warns", async () =>
      /serviceAcountName/.test((await space.get("ScaledJob", "work")).status.warnings),
    );
    await space.untilCondition("ScaledJob", "work", "Ready", { status: "True" });

    const jobTargetRef = jobTemplate({ env: [{ name: "PORT", value: 8080 }] });
    await space.apply(scaledJob("idle", [postgresTrigger("select 0")], { jobTargetRef }));
    await space.untilCondition("ScaledJob", "idle", "Ready", {
      status: "False",
      message: /jobTargetRef.*env\.value/,
    });
    await space.patch("ScaledJob", "idle", { spec: { jobTargetRef: jobTemplate() } });
    await space.untilCondition("ScaledJob", "idle", "Ready", { status: "True" });
  });

  test("accurate starts nothing for messages whose Jobs are pending, and goes on once the pods run", async () => {
    const space = await open("accurate", 4);
    await space.apply(scaledJob("work", [space.trigger()], { scalingStrategy: { strategy: "accurate" } }));
    const jobs = await space.record.untilRunning(4);
    await afterMorePolls();
    expect(space.record.everSeen.size).toBe(4);
    await space.set(0);
    await space.untilCondition("ScaledJob", "work", "Active", { status: "False" });
    for (const job of jobs) await setPodStatus(space, job, { phase: "Running" });
    await space.set(2);
    await space.record.untilRunning(6);
    await afterMorePolls();
    expect(space.record.everSeen.size).toBe(6);
  });

  test("history limits remove the Jobs that finished first, failed ones too", async () => {
    const space = await open("history", 4);
    const spec = {
      successfulJobsHistoryLimit: 1,
      failedJobsHistoryLimit: 1,
      jobTargetRef: { ...jobTemplate(), backoffLimit: 0 },
    };
    await space.apply(scaledJob("work", [space.trigger()], spec));
    const [a, b, c, d] = await space.record.untilRunning(4);
    await space.set(0);
    await space.untilCondition("ScaledJob", "work", "Active", { status: "False" });
    await Promise.all([finishJob(space, b, "Succeeded"), finishJob(space, d, "Failed")]);
    const second = Math.floor(Date.now() / 1000);
    await until("the clock shows another second", () => Math.floor(Date.now() / 1000) > second);
    await Promise.all([finishJob(space, a, "Succeeded"), finishJob(space, c, "Failed")]);
    await until("two are pruned", () => space.record.deleted.length === 2);
    expect(space.record.deleted.sort()).toEqual([b.metadata.name, d.metadata.name]);
  });

  test("a pause and a failing backend start nothing and delete nothing", async () => {
    const space = await open("pause", 1);
    await space.apply(scaledJob("work", [space.trigger()]));
    await space.record.untilRunning(1);
    await space.annotate("ScaledJob", "work", { "autoscaling.keda.sh/paused": "true" });
    await space.untilCondition("ScaledJob", "work", "Paused", { status: "True" });
    await space.set(3);
    await afterMorePolls();
    await space.fail();
    await space.annotate("ScaledJob", "work", { "autoscaling.keda.sh/paused": null });
    await space.untilCondition("ScaledJob", "work", "Ready", { reason: "TriggerError" });
    expect(space.record.everSeen.size).toBe(1);
    await space.set(3);
    await space.record.untilRunning(3);
  });

  test("a rollout waits for a failing backend, since nothing would replace the Jobs", async () => {
    const space = await open("blind", 2);
    await space.apply(scaledJob("work", [space.trigger()]));
    await space.record.untilRunning(2);
    await space.fail();
    await space.untilCondition("ScaledJob", "work", "Ready", { reason: "TriggerError" });
    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await until(
      "the edit is seen",
      async () => (await space.get("ScaledJob", "work")).status.observedGeneration === 2,
    );
    expect(await space.list("Job")).toHaveLength(2);
    expect(space.record.deleted).toEqual([]);
    await space.set(2);
    await space.record.untilRunning(2, hasImage("worker:2"));

    const expected = [
      "ScaledJobReady",
      "ScaledJobActive",
      "KEDAJobsCreated",
      "KEDAScalerFailed",
      "ScaledJobRolloutCleanupStarted",
      "ScaledJobRolloutCleanupCompleted",
    ];
    await until("its Events tell the story", async () => {
      expect((await space.list("Event")).map(({ reason }) => reason)).toEqual(
        expect.arrayContaining(expected),
      );
      return true;
    });
  });

  test("Jobs keep a generation that KEDA would accept through an invalid edit", async () => {
    const space = await open("invalid", 1);
    await space.apply(scaledJob("work", [space.trigger()]));
    await space.record.untilRunning(1);
    await edit(space, { jobTargetRef: { template: { spec: { containers: [] } } } });
    await space.untilCondition("ScaledJob", "work", "Ready", { message: /needs a container/ });
    await space.record.untilRunning(1, (job) => job.metadata.annotations[GENERATION] === "2");
    expect(space.record.deleted).toEqual([]);
  });

  test("a Job whose label was taken off does not block the next one", async () => {
    const space = await open("unlabelled", 1);
    await space.apply(scaledJob("work", [space.trigger()]));
    const [{ metadata }] = await space.record.untilRunning(1);
    await space.apply({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: metadata.name.replace(/1$/, "2") },
      spec: jobTemplate(),
    });
    await space.set(2);
    await space.record.untilRunning(3);
  });

  test("a misspelt Prometheus metric holds four replicas, and is 0 for what sleeps", async () => {
    const space = await open("misspelt", 0);
    const triggers = [prometheusTrigger(prometheus, "sum(rendres)")];
    await space.apply(
      [deployment("awake", 4), scaledObject("awake", triggers, { cooldownPeriod: 0 })],
      [
        deployment("asleep", 0),
        scaledObject("asleep", triggers, { fallback: { failureThreshold: 1, replicas: 2 } }),
      ],
      scaledJob("work", triggers),
    );
    await space.untilCondition("ScaledObject", "awake", "Ready", {
      status: "False",
      message: /no record of rendres/,
    });
    await space.untilCondition("ScaledObject", "asleep", "Active", { status: "False" });
    await space.untilCondition("ScaledJob", "work", "Active", { status: "False" });
    await untilRuns(plimsoll, "ScaledObject", 4, 2);
    expect([await space.replicas("awake"), await space.replicas("asleep")]).toEqual([4, 0]);
    expect((await space.metric("s0-prometheus", "scaledobject.keda.sh/name=asleep")).value).toBe(0);
  });

  test("Prometheus and Postgres drive Jobs together, from the template's environment, with connections flat", async () => {
    const space = await open("mixed", 0);
    await prometheus.set("renders", 4);
    // Each namespace has connections of its own, so this one's are told apart by their database.
    await loads.postgres.sql("create database mixed");
    await space.apply(credentials("db", { connection: loads.postgres.url.replace(/postgres$/, "mixed") }));
    const fromEnv = {
      type: "postgresql",
      metadata: { connectionFromEnv: "DB", query: "select 1", targetQueryValue: "1" },
    };
    const jobTargetRef = jobTemplate({
      env: [{ name: "DB", valueFrom: { secretKeyRef: { name: "db", key: "connection" } } }],
    });
    await space.apply(
      scaledJob("work", [prometheusTrigger(prometheus, "renders", "2"), fromEnv], {
        jobTargetRef,
        scalingStrategy: { multipleScalersCalculation: "sum" },
      }),
      Array.from({ length: 8 }, (_, index) =>
        scaledJob(`idle-${index}`, [postgresTrigger(`select 0 * ${index}`)]),
      ),
    );
    await space.record.untilRunning(3);
    for (let round = 0; round < 2; round++) {
      await afterMorePolls();
      const connections = await loads.postgres.sql(
        "select pid from pg_stat_activity where datname = 'mixed' and backend_type = 'client backend'",
      );
      expect(connections.length).toBeGreaterThan(0);
      expect(connections.length).toBeLessThanOrEqual(4);
    }
    expect(space.record.everSeen.size).toBe(3);
  });
});

describe("across restarts", () => {
  beforeAll(async () => {
    for (const kind of ["ScaledJob", "ScaledObject"])
      for (const { metadata } of await cluster.list(kind))
        await cluster.remove(kind, metadata.namespace, metadata.name);
  });

  test("15 Jobs for 15 SQS messages in flight keep their UIDs through 20 restarts and changes of leader", async () => {
    const space = await open("sqs", 0);
    const queue = await sqs.createQueue("encode");
    await sqs.send(queue, 15);
    await sqs.receive(queue, 15);
    await plimsoll.stop();
    const replicas = await Promise.all([1, 2].map(() => cluster.startPlimsoll({ args: BRIEF_LEASE })));
    await space.apply(credentials("aws", AWS_KEYS), scaledJob("work", [sqsTrigger(sqs, queue)]));

    // The first restarts may well land in the middle of the batch.
    const moments = fc.sample(fc.noBias(fc.integer({ min: 0, max: 600 })), { seed: 45, numRuns: 20 });
    for (const [round, afterMs] of moments.entries()) {
      const leader = await untilLeader(replicas);
      await delay(afterMs);
      await leader.restart({ signal: round % 2 ? "SIGTERM" : "SIGKILL" });
    }
    await space.record.untilRunning(15);
    await afterMorePolls(await untilLeader(replicas));
    expect([space.record.everSeen.size, space.record.deleted]).toEqual([15, []]);
    expect((await cluster.get("Lease", "plimsoll", "plimsoll")).spec.leaseTransitions).toBeGreaterThanOrEqual(
      20,
    );
    await Promise.all(replicas.map((replica) => replica.stop()));
    await space.remove("ScaledJob", "work");
  });

  test("a crash after each single write ends in the right count, also for an image edited while it is down", async () => {
    await plimsoll.stop();
    const space = await open("crash", 3);
    let crashing;
    async function crashAfterEachWrite(writes) {
      for (let write = 0; write < writes; write++) {
        await cluster.dropLease();
        if (crashing) await crashing.start({ ready: false });
        else
          crashing = await cluster.startPlimsoll({
            ready: false,
            nodeArgs: FAULT,
            env: { JOB_WRITE_FAULT: "crash" },
          });
        await until("it has crashed", () => !crashing.process.alive);
      }
    }

    await space.apply(scaledJob("work", [space.trigger()]));
    await crashAfterEachWrite(3);
    await space.record.untilRunning(3);
    await edit(space, { jobTargetRef: jobTemplate({ image: "worker:2" }) });
    await crashAfterEachWrite(6);
    await space.record.untilRunning(3, hasImage("worker:2"));

    await cluster.dropLease();
    await plimsoll.start();
    await afterMorePolls();
    expect([space.record.everSeen.size, space.record.deleted.length, space.record.mostAtOnce]).toEqual([
      6, 3, 3,
    ]);
  });

  test("a leader that never saw the deleted Jobs goes on from the same number", async () => {
    const space = await open("numbers", 2);
    await space.apply(scaledJob("work", [space.trigger()], { successfulJobsHistoryLimit: 0 }));
    const jobs = await space.record.untilRunning(2);
    await space.set(0);
    await space.untilCondition("ScaledJob", "work", "Active", { status: "False" });
    for (const job of jobs) await finishJob(space, job, "Succeeded");
    await until(
      "both are gone",
      async () => (await space.list("Job")).length + (await space.list("Pod")).length === 0,
    );
    await afterMorePolls();

    await plimsoll.restart({ signal: "SIGTERM" });
    await space.set(1);
    const [next] = await space.record.untilRunning(1);
    expect(next.metadata.name).toMatch(/-3$/);
    await space.remove("ScaledJob", "work");
  });

  test("creates whose answers are lost, and two leaders at once, never exceed the formula", async () => {
    const space = await open("overlap", 0);
    const args = ["--leader-elect-resource-name=rival"];
    const rival = await cluster.startPlimsoll({ args, nodeArgs: FAULT, env: { JOB_WRITE_FAULT: "lose" } });
    await plimsoll.stop();
    await space.set(4);
    await space.apply(scaledJob("work", [space.trigger()], { scalingStrategy: { strategy: "accurate" } }));
    await space.record.untilRunning(4);
    expect(rival.logs()).toMatch(/create the Job.*a write failed/);
    expect(rival.logs()).not.toMatch(/create the Job.*wrote to the cluster/);

    await plimsoll.start();
    await Promise.all([untilLeader([plimsoll]), untilLeader([rival])]);
    for (const load of [10, 20, 30]) {
      await space.set(load);
      // An edit makes both leaders run at the same moment.
      await space.annotate("ScaledJob", "work", { load: `${load}` });
      await space.record.untilRunning(load);
    }
    await Promise.all([afterMorePolls(), afterMorePolls(rival)]);
    expect(space.record.everSeen.size).toBe(30);
  });
});
