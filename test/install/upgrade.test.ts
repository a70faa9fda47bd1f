// Real Helm takes a busy cluster from the last release to this one, back, forward again, and through the
// documented uninstall. The lab's processes stand in for the pods, and roll as the Deployment would.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../lab/bundle.js";
import { API_SERVICE, CONTROLLERS, LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { setPodStatus, uidsOf, watchJobs } from "../lab/jobs.js";
import { openNamespace } from "../lab/namespace.js";
import {
  deployment,
  externalMetric,
  hpa,
  prometheusTrigger,
  scaledJob,
  scaledObject,
  statefulSet,
} from "../lab/objects.js";
import { scratchFolder } from "../lab/processes.js";
import { programFolder } from "../lab/programs.js";
import { startPrometheus } from "../lab/prometheus.js";
import { isInHistory, releasedBundle } from "../lab/released.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";

const RELEASE = "8d91ddb";
const OLD_CHART = `test/formats/chart-${RELEASE}.tgz`;

const hasHistory = isInHistory(RELEASE);
const oldPods = hasHistory ? "its own program" : "today's program, as this checkout has no history";

/** The commands of the page's section, as they are written. */
function uninstallAsDocumented(cluster) {
  const [, section] = readFileSync("docs/install.md", "utf8").split("\n## Uninstall\n");
  const script = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands).join("");
  const cwd = scratchFolder("uninstall");
  const env = {
    HOME: cwd,
    KUBECONFIG: cluster.kubeconfig,
    PATH: programFolder + delimiter + process.env.PATH,
  };
  return promisify(execFile)("sh", ["-ec", script], { cwd, env });
}

/** Queries through the aggregator, beside those of the HPAs. */
function startLoad(space) {
  const load = { answers: [], stopped: false };
  const lane = async () => {
    for (let count = 0; count < 10_000 && !load.stopped; count++) {
      const { status, value } = await space.metric("orders");
      load.answers.push(value ?? `status ${status}`);
      await delay(50);
    }
  };
  const lanes = Promise.all([lane(), lane()]);
  load.stop = () => ((load.stopped = true), lanes);
  onTestFinished(load.stop);
  return load;
}

test(`no count or Job changes from ${RELEASE}'s chart, with ${oldPods}`, { timeout: 600_000 }, async () => {
  const oldProgram = hasHistory ? releasedBundle(RELEASE) : bundle();
  const [cluster, prometheus] = await Promise.all([
    startCluster({ install: false, controllers: [] }),
    startPrometheus(),
  ]);
  const helm = (action, ...args) => cluster.helm(action, "plimsoll", ...args, "--namespace=plimsoll");
  let replica;
  async function rollOut(program) {
    const [{ args }] = (await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.template.spec
      .containers;
    const previous = replica;
    replica = await cluster.startPlimsoll({ program, args: [...args.slice(1), "--shutdown-delay=2s"] });
    if (previous) expect(await previous.stop()).toEqual({ code: 0, signal: null });
    await untilLeader([replica]);
  }

  await helm("install", OLD_CHART, "--create-namespace", `--set=service.port=${cluster.service.port}`);
  await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
  cluster.startControllers(CONTROLLERS, "1s");
  await rollOut(oldProgram);

  const space = await openNamespace(cluster, "shop");
  await Promise.all([prometheus.set("orders", 3), prometheus.set("videos", 2), prometheus.set("quiet", 0)]);
  const on = (query) => [prometheusTrigger(prometheus, query)];
  const jobs = await watchJobs(cluster, space);
  await space.apply(
    [deployment("web", 0), scaledObject("web", on("orders"))],
    [deployment("own"), externalMetric("orders", on("orders")[0]), hpa("own", "orders", "1")],
    [deployment("cooling", 1), scaledObject("cooling", on("quiet"), { initialCooldownPeriod: 3600 })],
    [deployment("asleep", 0), scaledObject("asleep", on("quiet"))],
    statefulSet("store", 0),
    scaledObject("store", on("quiet"), { scaleTargetRef: { kind: "StatefulSet", name: "store" } }),
    deployment("stopped-by-hand", 0),
    scaledJob("encode", on("videos")),
  );
  await Promise.all([space.untilReplicas("web", 3), space.untilReplicas("own", 3)]);
  // One Job is at work, and the other still waits for a node.
  const started = await jobs.untilRunning(2);
  await setPodStatus(space, started[0], { phase: "Running" });
  const hpas = uidsOf(await space.list("hpa"));

  const counts = {};
  for (const kind of ["Deployment", "StatefulSet"])
    await cluster.watch(kind, space.namespace, ({ object: { metadata, spec } }) => {
      if ((counts[metadata.name] ??= []).at(-1) !== spec.replicas) counts[metadata.name].push(spec.replicas);
    });
  const steady = { web: [3], own: [3], cooling: [1], asleep: [0], store: [0], "stopped-by-hand": [0] };
  const load = startLoad(space);

  for (const [command, program] of [
    [["upgrade", "apiservice/chart", "--reset-then-reuse-values"], bundle()],
    [["rollback", "1"], oldProgram],
    // This one keeps the old chart's defaults too, and so lacks every new value.
    [["upgrade", "apiservice/chart", "--reuse-values"], bundle()],
  ]) {
    await helm(...command);
    await rollOut(program);
    const answered = load.answers.length;
    await Promise.all([untilRuns(replica, "ScaledObject", 3, 4), untilRuns(replica, "ScaledJob", 3)]);
    expect(counts, command.join(" ")).toEqual(steady);
    expect(uidsOf(await space.list("hpa"))).toEqual(hpas);
    expect(load.answers.length).toBeGreaterThan(answered);
    expect(replica.logs()).not.toMatch(/RBAC|forbidden/i);
  }
  await load.stop();
  expect([...new Set(load.answers)]).toEqual([3]);

  await uninstallAsDocumented(cluster);
  await replica.stop();
  await until("the sleepers have woken", () => counts.asleep.length + counts.store.length === 4);
  expect(counts).toEqual({ ...steady, asleep: [0, 1], store: [0, 1] });
  expect([[...jobs.everSeen].sort(), jobs.deleted]).toEqual([uidsOf(started), []]);
  expect((await space.list("Job")).flatMap(({ metadata }) => metadata.ownerReferences ?? [])).toEqual([]);
  expect(await cluster.get("APIService", undefined, API_SERVICE)).toBeUndefined();
});
