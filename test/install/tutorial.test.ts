// Runs the commands of docs/tutorial.md as they are written, and compares their output with the page's.
//
// The lab's control plane stands in for the kind cluster, so the first and last steps are left out. It has no kubelet.
// Plimsoll and Redis therefore run as processes on loopback, and so does the command of each worker pod.
import { execFile } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { bundle, projectRoot } from "../lab/bundle.js";
import { API_SERVICE, CONTROLLERS, LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { program } from "../lab/programs.js";
import { startRedis } from "../lab/redis.js";
import { until } from "../lab/wait.js";

const steps = readFileSync(join(projectRoot, "docs/tutorial.md"), "utf8").split("\n## ");

const blockOf = (step, language, index = 0) =>
  [...steps[step].matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))][index][1];

/** Numbers and the leader's name differ from run to run, and the widths of columns with them. */
const shapeOf = (output) =>
  output
    .replace(/\S+ leads/, "POD leads")
    .replace(/\d+/g, "0")
    .replace(/ +/g, " ")
    .trim();

/** The programs that the page calls, pointed at the lab. */
function writePrograms(folder, cluster, redis) {
  const scripts = {
    helm: `exec "${program("helm")}" "$@" --set service.port=${cluster.service.port}`,
    kubectl: `if [ "$1" = exec ]; then while [ "$1" != -- ]; do shift; done; shift; exec "$@"; fi
      exec "${program("kubectl")}" "$@"`,
    npx: `shift; exec "${process.execPath}" "${bundle()}" "$@"`,
    "redis-cli": `if [ "$1 $2" = "-h redis" ]; then shift 2; fi
      exec "${program("redis-cli")}" -h 127.0.0.1 -p ${redis.port} "$@"`,
    // The workers wait until the test has looked at the peak, and then work five times as fast.
    sleep: `until [ -e "${folder}/hurry" ]; do /bin/sleep 1; done; /bin/sleep 0.2`,
  };
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

/** Marks the namespace's pods ready, and runs the command of each that has one for as long as the pod exists. */
function standInForKubelet(cluster, env) {
  const running = new Map();
  let stopped = false;
  const loop = (async () => {
    for (; !stopped; await delay(250)) {
      const pods = await cluster.list("Pod", "shop");
      for (const { metadata, spec } of pods.filter((pod) => !running.has(pod.metadata.name))) {
        const [command, ...args] = spec.containers[0].command ?? [];
        running.set(metadata.name, command && startProcess(command, args, { env }));
        const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
        await cluster.patch("Pod", "shop", metadata.name, { status }, "status");
      }
      for (const [name, started] of running)
        if (!pods.some((pod) => pod.metadata.name === name)) await started?.stop("SIGKILL");
    }
  })();
  onTestFinished(async () => {
    stopped = true;
    await loop;
    await Promise.all([...running.values()].map((started) => started?.stop("SIGKILL")));
  });
}

test("the tutorial takes a worker from zero to four replicas and back, and then follows a target wait", async () => {
  const [cluster, redis] = await Promise.all([
    startCluster({ install: false, controllers: [] }),
    startRedis(),
  ]);
  // The page relies on the HPA's default stabilization window.
  cluster.startControllers(CONTROLLERS, "1s", "5m");
  const folder = scratchFolder("tutorial");
  writePrograms(folder, cluster, redis);
  const env = { HOME: folder, KUBECONFIG: cluster.kubeconfig, PATH: folder + delimiter + process.env.PATH };
  standInForKubelet(cluster, env);

  const manifest = join(folder, "worker.yaml");
  const shell = (step, index) => ["-ec", blockOf(step, "sh", index).replace("worker.yaml", manifest)];
  async function type(step, index) {
    const options = { cwd: projectRoot, env: { ...process.env, ...env } };
    return (await promisify(execFile)("sh", shell(step, index), options)).stdout;
  }
  async function typeAndCompare(step, index) {
    const output = await type(step, index);
    expect.soft(shapeOf(output), output).toBe(shapeOf(blockOf(step, "text")));
    return output;
  }
  /** For a block that ends in `--watch`. Returns the desired counts that it showed. */
  async function watchUntil(step, ready) {
    const [flags, script] = shell(step);
    const watch = startProcess("sh", [flags, script.replace(/^.* --watch$/m, "exec $&")], { env });
    await until(`the watch shows ${ready}`, () => watch.output.includes(` ${ready} `), { timeout: 90_000 });
    await watch.stop("SIGINT");
    return [
      ...new Set([...watch.output.matchAll(/^worker +\d+\/(\d+)/gm)].map(([, count]) => Number(count))),
    ];
  }
  async function standInForPlimsollsPod() {
    await until("Helm has made the APIService", () => cluster.get("APIService", undefined, API_SERVICE));
    await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
    const [container] = (await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.template.spec
      .containers;
    expect(blockOf(1, "sh")).toContain(`kind load docker-image ${container.image}\n`);
    await cluster.startPlimsoll({ args: container.args.slice(1) });
  }

  await Promise.all([type(2), standInForPlimsollsPod()]);
  await type(3);
  writeFileSync(manifest, blockOf(4, "yaml").replace("redis.shop.svc:6379", redis.address));
  await typeAndCompare(4);
  expect((await cluster.get("Deployment", "shop", "worker")).spec.replicas).toBe(0);

  expect((await watchUntil(5, "4/4")).at(-1)).toBe(4);
  expect(await typeAndCompare(6)).toContain("/ 100 per pod = 4 replicas");

  writeFileSync(join(folder, "hurry"), "");
  expect(await watchUntil(7, "0/0")).toEqual([4, 0]);
  expect(await redis.run(["LLEN", "mail"])).toBe(0);
  await until("the last change is recorded", async () => / 4 +0 /.test(await type(7, 1)), { interval: 1000 });
  expect(await typeAndCompare(7, 1)).toMatch(/ 0 +1 +Plimsoll .*\n.* 1 +4 +HPA .*\n.* 4 +0 +Plimsoll /);

  rmSync(join(folder, "hurry"));
  expect((await watchUntil(8, "10/10")).filter(Boolean)).toEqual([10]);
  expect(await type(8, 1)).toMatch(/ wait +The expected wait is .*a pod finishes 1\/s/s);
});
