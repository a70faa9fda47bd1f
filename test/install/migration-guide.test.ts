// Runs the commands of docs/migration.md as they are written, against a stand-in for KEDA's chart.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { bundle, projectRoot } from "../lab/bundle.js";
import { API_SERVICE, LOOPBACK_SERVICE, startCluster, WEBHOOK } from "../lab/cluster.js";
import { uidsOf } from "../lab/jobs.js";
import { runKedaOperator, writeKedaChart } from "../lab/keda-stand-in.js";
import { leaveAsKedaWould } from "../lab/left-by-keda.js";
import { openNamespace } from "../lab/namespace.js";
import { scaledJob } from "../lab/objects.js";
import { scratchFolder } from "../lab/processes.js";
import { programFolder } from "../lab/programs.js";
import { startPrometheus } from "../lab/prometheus.js";
import { untilLeader, untilRuns } from "../lab/replica.js";
import { until } from "../lab/wait.js";

const sections = readFileSync(join(projectRoot, "docs/migration.md"), "utf8").split("\n## ");

function commandsOf(heading, block = 0) {
  const blocks = [...sections.find((section) => section.startsWith(heading)).matchAll(/```sh\n(.*?)```/gs)];
  return blocks[block][1];
}

test(
  "the guide's steps, and its way back, keep the HPA and the running Job",
  { timeout: 300_000 },
  async () => {
    const [cluster, prometheus] = await Promise.all([startCluster({ install: false }), startPrometheus()]);
    const chart = writeKedaChart();
    await cluster.helm("install", "keda", chart, "-n", "keda", "--create-namespace");
    onTestFinished(await runKedaOperator(cluster, "keda"));
    await Promise.all([prometheus.set("web", 25), prometheus.set("work", 1)]);
    const space = await openNamespace(cluster, "shop");
    const left = await leaveAsKedaWould(space, prometheus);

    const legacy = await openNamespace(cluster, "legacy");
    await legacy.apply(scaledJob("import", [{ type: "liiklus", metadata: {} }]));
    const folder = scratchFolder("values");

    const placeholders = {
      shop: space.namespace,
      legacy: legacy.namespace,
      "keda-values.yaml": join(folder, "keda.yaml"),
      "plimsoll-values.yaml": join(folder, "plimsoll.yaml"),
      "kedacore/keda": chart,
      VERSION: "2.20.2",
      REVISION: "2",
      "REPOSITORY ": `plimsoll --set service.port=${cluster.service.port} `,
      "NAME -n NAMESPACE": `web -n ${space.namespace}`,
    };
    function follow(heading, block) {
      const script = Object.entries(placeholders)
        .reduce(
          (text, [placeholder, value]) => text.replaceAll(placeholder, value),
          commandsOf(heading, block),
        )
        // No pod runs here to have a log, and the Service has no endpoints to make the aggregator look again.
        .replace(/^kubectl (logs|wait|rollout) .*$/gm, "");
      const env = {
        ...process.env,
        HOME: scratchFolder("home"),
        KUBECONFIG: cluster.kubeconfig,
        PATH: programFolder + delimiter + process.env.PATH,
      };
      return promisify(execFile)(
        "sh",
        ["-ec", `plimsoll() { "${process.execPath}" "${bundle()}" "$@"; }\n${script}`],
        { cwd: projectRoot, env },
      );
    }
    let plimsoll;
    async function rollOut() {
      await plimsoll?.stop();
      const { spec } = await cluster.get("Deployment", "plimsoll", "plimsoll");
      plimsoll = await cluster.startPlimsoll({ args: spec.template.spec.containers[0].args.slice(1) });
    }
    const apiService = async () => (await cluster.get("APIService", undefined, API_SERVICE)).spec;
    const provider = async () => (await apiService()).service.namespace;
    const check = () => follow("1.").catch((failure) => failure);
    const untilNamespaces = (...wanted) =>
      until(`${wanted} namespaces are left to KEDA, stood by for and unattended`, async () => {
        const counts = ["left", "standby", "unattended"].map((state) =>
          plimsoll.sample("plimsoll_keda_namespaces", { state }),
        );
        expect(await Promise.all(counts)).toEqual(wanted);
        return plimsoll.isLeader();
      });

    /** Follows step 4 with the values as the plan prints them. */
    async function moveWhatIsReady() {
      const [, kedas, plimsolls] = (await check()).stdout.split(/^# Values for .*$/m);
      writeFileSync(placeholders["keda-values.yaml"], kedas);
      writeFileSync(placeholders["plimsoll-values.yaml"], plimsolls);
      await follow("4.");
      await rollOut();
      await untilLeader([plimsoll]);
    }

    /**
     * Applies a release's rendered manifests as Argo CD and Flux do: on the server, by force, and as the manager
     * that installed them.
     */
    async function sync(release) {
      const file = join(folder, `${release}-rendered.yaml`);
      writeFileSync(file, (await cluster.helm("get", "manifest", release, "-n", release)).stdout);
      await cluster.kubectl(
        "apply",
        "--server-side",
        "--force-conflicts",
        "--field-manager=helm",
        "-f",
        file,
      );
    }
    /** What admission says to an object that Plimsoll cannot run. Nothing is stored. */
    function admission(namespace) {
      const file = join(folder, "unsupported.json");
      writeFileSync(file, JSON.stringify(scaledJob("probe", [{ type: "prometheus", metadata: {} }])));
      return cluster.kubectl("create", "--dry-run=server", "-n", namespace, "-f", file).then(
        () => "admitted",
        ({ stderr }) => stderr,
      );
    }
    const untilWebhookRefuses = () =>
      until("the webhook refuses", async () =>
        /validate.plimsoll.dev/.test(await admission(space.namespace)),
      );

    const first = await check();
    expect(first.code).toBe(1);
    expect(first.stdout).toContain("1 HPA and 1 running Job");
    expect(first.stdout).toMatch(
      /Can move now: shop-\w+\n +Stays with KEDA: legacy-\w+\n +ScaledJob import: .*liiklus/,
    );
    const kind = "ClusterTriggerAuthentication";
    await cluster.apply({ apiVersion: "keda.sh/v1alpha1", kind, metadata: { name: "shared" }, spec: {} });
    await legacy.patch("ScaledJob", "import", {
      spec: { triggers: [{ type: "liiklus", metadata: {}, authenticationRef: { kind, name: "shared" } }] },
    });
    const [, printed] = /^ +kubectl (annotate --overwrite cluster.*)$/m.exec((await check()).stdout);
    expect(commandsOf("1.", 1)).toContain(
      printed.replace("shared", "NAME").replace(legacy.namespace, "billing,shop"),
    );
    await cluster.kubectl(...printed.split(" "));
    expect((await cluster.get(kind, undefined, "shared")).metadata.annotations).toMatchObject({
      "plimsoll.dev/allowed-namespaces": legacy.namespace,
    });
    await follow("2.");
    await follow("3.");
    await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
    await rollOut();
    await until("the dry run has reported", () =>
      /compared 3 objects with what KEDA did, and found [01] different/.test(plimsoll.logs()),
    );
    expect(plimsoll.logs()).not.toMatch(/dry run: would|"object":"\w+ shop-/);

    await moveWhatIsReady();
    await untilNamespaces(2, 0, 0);
    await space.untilCondition("ScaledObject", "web", "HPAActive", {
      reason: "HPAActive",
      message: /The HPA is scaling/,
    });
    expect((await follow("4.", 1)).stdout).toContain("25 / 10 per pod = 3 replicas");

    // KEDA's CRDs drop some of the status, which must not make every poll write it again.
    const statusWrites = async () => (await space.writes("scaledjobs")).length;
    const before = await statusWrites();
    await untilRuns(plimsoll, "ScaledJob", 4);
    expect((await statusWrites()) - before).toBeLessThanOrEqual(1);

    // Each of these upgrades KEDA's release, which must leave the APIService alone.
    const ours = await apiService();
    for (const [block, leftToKeda] of [3, 2].entries()) {
      await follow("Move a namespace", block);
      await rollOut();
      await untilNamespaces(leftToKeda, 0, 0);
    }
    expect(await apiService()).toEqual(ours);

    // No manifest has the CA or the webhook's path, so a sync must leave them as Plimsoll wrote them.
    const webhook = async () => (await cluster.get(WEBHOOK, undefined, "plimsoll")).webhooks[0].clientConfig;
    await untilWebhookRefuses();
    const filledIn = await webhook();
    expect([ours.caBundle, filledIn.caBundle, filledIn.service.path]).toEqual(
      Array(3).fill(expect.any(String)),
    );
    await Promise.all(["keda", "plimsoll"].map(sync));
    expect([await apiService(), await webhook()]).toEqual([ours, filledIn]);
    await Promise.all([cluster.untilAvailable(), untilWebhookRefuses(), untilNamespaces(2, 0, 0)]);
    expect(
      (await space.metric(left.hpa.spec.metrics[0].external.metric.name, "scaledobject.keda.sh/name=web"))
        .value,
    ).toBe(25);
    expect(await admission(legacy.namespace)).toBe("admitted");
    expect(await legacy.writes()).toEqual([]);

    await follow("The way back");
    await until("it stands by", async () => (await plimsoll.sample("plimsoll_standby")) === 1);
    expect(await provider()).toBe("keda");

    await legacy.remove("ScaledJob", "import");
    expect((await check()).stdout).toMatch(/keeps the keda.sh CRDs[^]*replicaCount: 0/);
    await moveWhatIsReady();
    await follow("5.");
    await cluster.untilAvailable();
    expect(await provider()).toBe("plimsoll");
    await prometheus.set("web", 50);
    await space.untilReplicas("web", 5);
    expect(uidsOf([...(await space.list("hpa")), ...(await space.list("Job"))])).toEqual(
      uidsOf([left.hpa, left.job]),
    );
  },
);
