// Runs the commands of docs/prometheus-adapter.md as they are written. The adapter cannot run here, so its chart is
// a stand-in that has only its values and its APIServices.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { bundle, projectRoot } from "../lab/bundle.js";
import { LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { folderWith } from "../lab/command.js";
import { objectHpa, podsHpa, runFirstPod, untilCustomMetricsAvailable } from "../lab/custom-metrics.js";
import { openNamespace } from "../lab/namespace.js";
import { apiService, deployment, hpa } from "../lab/objects.js";
import { scratchFolder } from "../lab/processes.js";
import { programFolder } from "../lab/programs.js";
import { startPrometheus } from "../lab/prometheus.js";

const sections = readFileSync(join(projectRoot, "docs/prometheus-adapter.md"), "utf8").split("\n## ");
const GROUPS = ["custom.metrics.k8s.io", "external.metrics.k8s.io"];

const adapterApiService = (group) =>
  apiService({ namespace: "monitoring", name: "prometheus-adapter" }, { group, insecureSkipTLSVerify: true });

function writeAdapterChart({ url }) {
  const { hostname, port } = new URL(url);
  const external = {
    seriesQuery: "queue_depth",
    resources: { template: "<<.Resource>>" },
    metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>})",
  };
  return folderWith({
    "Chart.yaml": "apiVersion: v2\nname: prometheus-adapter\nversion: 1.0.0\n",
    "values.yaml": stringify({
      prometheus: { url: `http://${hostname}`, port: Number(port), path: "" },
      metricsRelistInterval: "1m",
      rules: { default: true, custom: [], existing: null, external: [external], resource: {} },
    }),
    "templates/api-services.yaml": GROUPS.map(adapterApiService),
  });
}

test("the guide moves HPAs over without an edit, and gives the APIs back", { timeout: 300_000 }, async () => {
  const [cluster, prometheus] = await Promise.all([startCluster({ install: false }), startPrometheus()]);
  const space = await openNamespace(cluster, "shop");
  const { namespace } = space;
  await cluster.helm(
    "install",
    "prometheus-adapter",
    writeAdapterChart(prometheus),
    "-n",
    "monitoring",
    "--create-namespace",
  );
  await space.apply(
    ["web", "front", "mailer"].map((name) => deployment(name)),
    podsHpa("web", "sessions", "10"),
    objectHpa("front", { apiVersion: "v1", kind: "Service", name: "front" }, "connections", "10"),
    hpa("mailer", "queue_depth", "10"),
  );
  await Promise.all([
    prometheus.set("sessions", 30, { namespace, pod: await runFirstPod(space, "web") }),
    prometheus.set("connections", 40, { namespace, service: "front" }),
    prometheus.set("queue_depth", 20, { namespace }),
  ]);

  const folder = scratchFolder("adapter");
  const placeholders = {
    "adapter.yaml": join(folder, "adapter.yaml"),
    "http://localhost:9090": prometheus.url,
    REPOSITORY: `plimsoll --set service.port=${cluster.service.port}`,
    REVISION: "1",
  };
  /** Runs a section's commands. No pod runs here, so `inPlaceOfWaiting` does what kubectl would wait for. */
  async function follow(heading, inPlaceOfWaiting) {
    const [, block] = /```sh\n(.*?)```/s.exec(sections.find((section) => section.startsWith(heading)));
    const script = Object.entries(placeholders).reduce((text, pair) => text.replaceAll(...pair), block);
    const PATH = programFolder + delimiter + process.env.PATH;
    const env = { ...process.env, HOME: folder, KUBECONFIG: cluster.kubeconfig, PATH };
    const define = `plimsoll() { "${process.execPath}" "${bundle()}" "$@"; }\n`;
    const run = (commands) =>
      promisify(execFile)("sh", ["-ec", define + commands], { cwd: projectRoot, env });
    const [before, after] = script.split(/^kubectl (?:wait|rollout) .*$/m);
    const result = await run(before);
    await inPlaceOfWaiting?.();
    return after ? run(after) : result;
  }
  async function startAsThePodWould() {
    const { containers, volumes } = (await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.template
      .spec;
    const [{ args, volumeMounts }] = containers;
    const volume = volumes.find(({ configMap }) => configMap?.name === "adapter-rules");
    const { mountPath } = volumeMounts.find(({ name }) => name === volume.name);
    writeFileSync(
      join(folder, "config.yaml"),
      (await cluster.get("ConfigMap", "plimsoll", "adapter-rules")).data["config.yaml"],
    );
    await cluster.startPlimsoll({
      args: args.slice(1).map((argument) => argument.replace(mountPath, folder)),
    });
  }
  const providers = () =>
    Promise.all(
      GROUPS.map(
        async (group) => (await cluster.get("APIService", undefined, `v1beta1.${group}`)).spec.service.name,
      ),
    );

  await space.apply(podsHpa("mistyped", "sesions", "10"), deployment("mistyped"));
  await runFirstPod(space, "mistyped");
  const { code, stdout } = await follow("1.").catch((failure) => failure);
  expect(stdout.match(/would be served, and has a value/g)).toHaveLength(3);
  expect(stdout).toContain("error: sesions would have no value");
  expect(code).toBe(1);
  await space.remove("hpa", "mistyped");

  await follow("2.", startAsThePodWould);
  expect(await providers()).toEqual(["prometheus-adapter", "prometheus-adapter"]);

  const counts = { web: 3, front: 4, mailer: 2 };
  const switched = await follow("3.", async () => {
    await cluster.patch("Service", "plimsoll", "plimsoll", [
      { op: "replace", path: "/spec", value: LOOPBACK_SERVICE },
    ]);
    await Promise.all([untilCustomMetricsAvailable(cluster), cluster.untilAvailable()]);
    for (const [name, count] of Object.entries(counts)) await space.untilReplicas(name, count);
  });
  expect(switched.stdout.match(/is served, and has a value/g)).toHaveLength(3);

  // Helm would find its Service changed.
  await cluster.remove("Service", "plimsoll", "plimsoll");
  await follow("Go back");
  expect(await providers()).toEqual(["prometheus-adapter", "prometheus-adapter"]);
  expect(await cluster.get("APIService", undefined, `v1beta2.${GROUPS[0]}`)).toBeUndefined();
  for (const [name, count] of Object.entries(counts)) expect(await space.replicas(name)).toBe(count);
});
