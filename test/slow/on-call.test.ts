// Breaks each link from Plimsoll to the ready pods, on a real control plane with a real Postgres. `status`, `explain`
// and their exit codes must agree on the cause. No scheduler or kubelet runs, so the test writes what they would.
import { beforeAll, describe, expect, test } from "vitest";
import { bundle } from "../lab/bundle.js";
import { CONTROLLERS, startCluster } from "../lab/cluster.js";
import { startLoads } from "../lab/loads.js";
import { credentials, deployment, externalMetric, hpa, scaledObject, statefulSet } from "../lab/objects.js";
import { startProcess } from "../lab/processes.js";
import { whileServed } from "../lab/stalls.js";
import { viewerKubeconfig } from "../lab/viewer.js";
import { until } from "../lab/wait.js";

let cluster, loads, replica, viewer;

const run = (space, args, kubeconfig = cluster.kubeconfig) =>
  whileServed(cluster, [...args, "-n", space.namespace, "--kubeconfig", kubeconfig]);
const json = async (...given) => {
  const { code, stdout, stderr } = await run(given[0], [...given[1], "-o", "json"], given[2]);
  if (!stdout) throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
};
const untilStatus = (space, name, expected, kubeconfig) =>
  until(
    `the status of ${name} is as expected`,
    async () => {
      const found = await json(space, ["status", name], kubeconfig);
      expect(found.items[0]).toMatchObject(expected);
      return found;
    },
    { interval: 1_000 },
  );
const reasonsIn = async (space) =>
  ((await space.get("ScalingHistory", "scaledobject-scaler"))?.spec.changes ?? []).map(
    ({ reason }) => reason,
  );

/** A ScaledObject that has brought its workload to `load` replicas. */
async function healthy({ load = 2, spec, workload = deployment("app", load), before } = {}) {
  const space = await loads.openNamespace(cluster, "call");
  await space.set(load);
  await before?.(space);
  const scaleTargetRef = { kind: workload.kind, name: "app" };
  await space.apply(workload, scaledObject("scaler", [space.trigger()], { scaleTargetRef, ...spec }));
  await space.untilCondition("ScaledObject", "scaler", "HPAActive", { status: "True" });
  return space;
}

const setPods = (status) => async (space) => {
  const pods = await until("it has pods", async () => {
    const found = await space.list("Pod");
    return found.length === 2 && found;
  });
  for (const { metadata } of pods) await space.patch("Pod", metadata.name, { status }, "status");
};
const container = (fields) => ({
  containerStatuses: [
    { name: "main", image: "worker:1", imageID: "", ready: false, restartCount: 0, ...fields },
  ],
});
const wrongPassword = (space) =>
  space.apply(credentials("db", { connection: loads.postgres.url.replace("lab-password", "wrong") }));

async function forbidPods(space) {
  const hard = { pods: "0" };
  await space.apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "pods" }, spec: { hard } });
  // The quota controller does not run here.
  await space.patch("ResourceQuota", "pods", { status: { hard, used: hard } }, "status");
}

async function expectAgreement(space, { name = "deploy/app", link, cause, row, says = [], kubeconfig }) {
  const status = await untilStatus(
    space,
    name,
    { state: "Failing", ...row, cause: expect.stringMatching(cause) },
    kubeconfig,
  );
  const explained = await json(space, ["explain", name], kubeconfig);
  const last = explained.links.at(-1);
  const text = last.details.join("\n");
  expect({ ...last, codes: [status.code, explained.code] }, text).toMatchObject({
    link,
    state: "broken",
    codes: [1, 1],
  });
  for (const pattern of [cause, ...says]) expect(text).toMatch(pattern);
  expect(last.since).toBe(status.items[0].since);
  return status;
}

beforeAll(async () => {
  [cluster, loads] = await Promise.all([
    startCluster({ controllers: [...CONTROLLERS, "clusterrole-aggregation"] }),
    startLoads(),
  ]);
  viewer = await viewerKubeconfig(cluster);
  replica = await cluster.startPlimsoll();
  await until("Plimsoll leads", replica.isLeader);
});

describe.concurrent("status and explain agree on", () => {
  const noPod = { impact: "NoReadyPod", replicas: 2, ready: 0 };
  test.for([
    {
      what: "an invalid trigger",
      breakIt: (space) =>
        space.patch("ScaledObject", "scaler", {
          spec: { triggers: [{ ...space.trigger(), metadata: { targetQueryValue: "1" } }] },
        }),
      link: "definition",
      cause: /query is required/,
    },
    {
      what: "a deleted Secret",
      breakIt: (space) => space.remove("Secret", "db"),
      link: "credentials",
      cause: /Secret \S+db does not exist/,
    },
    {
      what: "a refused login",
      breakIt: wrongPassword,
      link: "reading",
      cause: /password/,
      row: { lastValue: 2, replicas: 2 },
      says: [
        /key connection of the Secret \S+\/db, last changed at \S+Z, \d+ s ago/,
        /last good value .* was 2/,
        /nothing is scaled down/,
      ],
    },
    {
      what: "a sleeping workload that cannot wake",
      given: { load: 0 },
      breakIt: wrongPassword,
      link: "reading",
      cause: /password/,
      row: { impact: "CannotWake" },
      says: [/DOWN: it is at zero/],
    },
    {
      what: "a fallback that has scaled a workload in",
      given: { load: 6, spec: { fallback: { failureThreshold: 0, replicas: 2 } } },
      async breakIt(space) {
        await space.fail();
        await space.untilReplicas("app", 2);
        await until("the history has it", async () => (await reasonsIn(space)).includes("Fallback"));
      },
      link: "reading",
      cause: /NULL/i,
      row: { state: "Fallback", lastValue: 6 },
      says: [/has scaled the workload in from 6 to 2/, /^(?![^]*nothing is scaled down)/i],
    },
    {
      what: "an HPA that cannot get one of its metrics",
      given: { workload: deployment("app", 2, { resources: { requests: { cpu: "1" } } }) },
      breakIt: (space) =>
        space.patch("ScaledObject", "scaler", {
          spec: {
            minReplicaCount: 1,
            triggers: [{ type: "cpu", metricType: "Utilization", metadata: { value: "50" } }],
          },
        }),
      link: "HPA",
      cause: /FailedGetResourceMetric: failed to get cpu/,
    },
    {
      what: "a full quota",
      given: { before: forbidPods },
      link: "pods",
      cause: /FailedCreate: .*exceeded quota/,
      row: noPod,
      says: [/wants 2 pods, and has none ready/],
    },
    {
      what: "a full quota under a StatefulSet",
      given: { before: forbidPods, workload: statefulSet("app", 2) },
      name: "sts/app",
      link: "pods",
      cause: /FailedCreate: .*exceeded quota/,
      row: noPod,
    },
    {
      what: "pods that cannot be scheduled",
      breakIt: setPods({
        conditions: [
          {
            type: "PodScheduled",
            status: "False",
            reason: "Unschedulable",
            message: "0/3 nodes are available",
          },
        ],
      }),
      link: "pods",
      cause: /Unschedulable: 0\/3 nodes are available/,
      row: noPod,
    },
    {
      what: "an image that cannot be pulled",
      breakIt: setPods(
        container({ state: { waiting: { reason: "ImagePullBackOff", message: "Back-off pulling image" } } }),
      ),
      link: "pods",
      cause: /ImagePullBackOff: Back-off pulling image/,
      row: noPod,
    },
    {
      what: "a crash loop",
      breakIt: setPods(
        container({
          restartCount: 4,
          state: { waiting: { reason: "CrashLoopBackOff" } },
          lastState: { terminated: { exitCode: 137, reason: "OOMKilled" } },
        }),
      ),
      link: "pods",
      cause: /CrashLoopBackOff: .* 4 times, last with OOMKilled/,
      row: noPod,
    },
  ])("$what", async ({ given, breakIt, ...expected }) => {
    const space = await healthy(given);
    await breakIt?.(space);
    const { items } = await expectAgreement(space, expected);
    expect(Date.now() - Date.parse(items[0].since)).toBeLessThan(120_000);
  });

  test("a workload whose pods are ready, and warn once it is at its maximum", async () => {
    const space = await healthy({ spec: { maxReplicaCount: 2 } });
    await setPods({ phase: "Running", conditions: [{ type: "Ready", status: "True" }] })(space);
    await space.set(9);
    const row = { state: "AtMaximum", replicas: 2, ready: 2, cause: expect.stringContaining("wants 9") };
    const { code } = await untilStatus(space, "app", row);
    const explained = await run(space, ["explain", "deploy/app"]);
    expect([code, explained.code]).toEqual([0, 0]);
    expect(explained.stdout).toMatch(
      /warning +HPA[^]*wants 9, has 2[^]*Raise maxReplicaCount[^]*ok +pods .* has 2 ready\n/,
    );
  });

  test("a failing ExternalMetric and dead HPAs, and check --cluster counts them", async () => {
    const space = await loads.openNamespace(cluster, "own");
    await space.apply(
      ...["typo", "served"].map((name) => deployment(name)),
      ...["load", "unused"].map((name) => externalMetric(name, space.trigger())),
      ...[
        hpa("typo", "laod", "1", { queue: "mail" }),
        hpa("served", "load", "1"),
        hpa("orphan", "load", "1"),
      ],
    );
    await expectAgreement(space, { name: "em/unused", link: "reading", cause: /returns no row/ });
    await untilStatus(space, "typo", {
      cause: expect.stringMatching(/^the HPA reports FailedGetExternalMetric: laod: [^&{]*$/),
    });
    const { items } = await json(space, ["status"]);
    const failing = ["load", "orphan", "served", "typo", "unused"];
    expect(items.map(({ name, state }) => [name, state])).toEqual(failing.map((name) => [name, "Failing"]));
    const { code, objects } = await json(space, ["check", "--cluster"]);
    const faulty = objects.filter(({ findings }) => findings.some(({ severity }) => severity === "error"));
    expect([code, faulty.map(({ name }) => name).sort()]).toEqual([1, failing]);
  });

  test("a failure and a recovery, in status --watch and in the history", async () => {
    const space = await healthy();
    const args = ["status", "--watch", "-n", space.namespace, "--kubeconfig", viewer];
    const watch = startProcess(process.execPath, [bundle(), ...args]);
    await until("it shows the row", () => / active\n/.test(watch.output));
    await space.fail();
    await until("it shows the failure", () =>
      /failing: .*\(since \S+Z, \d+ s ago; last good value 2\)\n/.test(watch.output),
    );
    await space.set(2);
    await until("it shows the recovery", () => /failing[^]* active\n/.test(watch.output));
    await watch.stop();
    const since = async (duration) =>
      (await json(space, ["history", "deploy/app", "--since", duration])).items[0].changes;
    expect(await since("1d")).toMatchObject([
      { reason: "Failing", values: [{ value: 2 }] },
      { reason: "Recovered" },
    ]);
    expect(await since("1ms")).toEqual([]);
  });
});

// These stop what all namespaces share, so they run last and in order.
describe("when Plimsoll stops", () => {
  let asleep;

  test("the history has the change that it made last", async () => {
    const space = await healthy({ load: 0 });
    asleep = await healthy({ load: 0 });
    const woken = new Promise(
      (resolve) =>
        void cluster.watch(
          "Deployment",
          space.namespace,
          ({ object }) => object.spec.replicas > 0 && resolve(),
        ),
    );
    await space.set(1);
    await woken;
    await replica.stop();
    expect(await reasonsIn(space)).toEqual(["TriggerActive"]);
  });

  test.for([
    ["it is down", undefined, "APIService", /gets no answer/],
    ["no replica leads", ["--no-controllers"], "controller", /no leader/],
  ])("status says first that %s, and no sleeping workload is idle", async ([, args, link, cause]) => {
    if (args) replica = await cluster.startPlimsoll({ args });
    for (const kubeconfig of [cluster.kubeconfig, viewer]) {
      await expectAgreement(asleep, { link, cause, row: { impact: "CannotWake" }, kubeconfig });
      const { code, stdout } = await run(asleep, ["status"], kubeconfig);
      expect([code, stdout.split("\n")[0]]).toEqual([0, expect.stringMatching(cause)]);
      expect(stdout).toMatch(/so\/scaler .* DOWN, cannot wake/);
    }
  });
});
