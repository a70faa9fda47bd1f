// The Dockerfile is built, and the image runs as the chart's pod would beside a real control plane.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { folderWith } from "../lab/command.js";
import { buildImage, runImage } from "../lab/image.js";
import { openNamespace } from "../lab/namespace.js";
import { deployment, prometheusTrigger, scaledObject } from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { runsAsRoot } from "../lab/programs.js";
import { startPrometheus } from "../lab/prometheus.js";

const read = (...path) => readFileSync(join(...path), "utf8");
const manifest = JSON.parse(read("package.json"));

const canRun = runsAsRoot || process.env.CI;
if (!canRun) console.warn("The image is not tested: building and running it needs root.");

describe.runIf(canRun)("the image", () => {
  let image;
  beforeAll(async () => {
    image = await buildImage({ SOURCE: "https://example.com/plimsoll", REVISION: "abc123" });
  }, 600_000);

  test("has Node as its only program besides the bundle, and no node_modules", () => {
    const files = readdirSync(image.root, { recursive: true });
    const isProgram = (file) => {
      const stats = statSync(join(image.root, file));
      return stats.isFile() && stats.mode & 0o111 && !/\.so[.\d]*$/.test(file);
    };
    expect(files.filter(isProgram).sort()).toEqual(["app/dist/plimsoll.js", "usr/local/bin/node"]);
    expect(files.filter((file) => file.includes("node_modules"))).toEqual([]);
  });

  test("is by default built on a Node that matches IPv6 addresses, and on distroless", () => {
    const dockerfile = read("Dockerfile");
    expect(Number(/^ARG NODE_IMAGE=node:24\.(\d+)\./m.exec(dockerfile)[1])).toBeGreaterThanOrEqual(20);
    expect(dockerfile).toMatch(/^ARG RUNTIME_IMAGE=gcr.io\/distroless\/cc-debian\d+$/m);
  });

  test("has OCI labels, and a user that is a number and not root", () => {
    expect(image.config.User).toBe("1000:1000");
    expect(image.config.Labels).toMatchObject({
      "org.opencontainers.image.title": "plimsoll",
      "org.opencontainers.image.version": manifest.version,
      "org.opencontainers.image.licenses": manifest.license,
      "org.opencontainers.image.source": "https://example.com/plimsoll",
      "org.opencontainers.image.revision": "abc123",
    });
  });

  test("has the licences of Plimsoll, Node and the bundled libraries", () => {
    expect(readdirSync(join(image.root, "licenses"))).toEqual(["bundled.txt", "node.txt", "plimsoll.txt"]);
    const bundled = read(image.root, "licenses/bundled.txt");
    for (const name of ["express", "pg", "@grpc/grpc-js"])
      expect(bundled).toContain(`=== ${name}@${manifest.dependencies[name]} `);
    expect(bundled).toContain(read("node_modules/express/LICENSE").trim());
  });

  test("runs as the chart's pod, scales a workload, and stops within the grace period", async () => {
    const [cluster, prometheus] = await Promise.all([startCluster({ install: false }), startPrometheus()]);
    const [port, healthPort] = [await freePort(), await freePort()];
    await cluster.helm(
      ...["install", "plimsoll", "apiservice/chart", "-n", "plimsoll", "--create-namespace"],
      `--set=service.port=${port},ports.https=${port},ports.metrics=${healthPort}`,
      "--set=extraArgs={--bind-address=127.0.0.1}",
    );
    await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
    const pod = (await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.template.spec;
    const [{ args, env, readinessProbe, livenessProbe, securityContext }] = pod.containers;
    expect(securityContext.readOnlyRootFilesystem).toBe(true);
    expect(env).toMatchObject([{ valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }]);

    const container = runImage(image, {
      args,
      env: [
        `${env[0].name}=plimsoll`,
        "KUBERNETES_SERVICE_HOST=127.0.0.1",
        `KUBERNETES_SERVICE_PORT=${cluster.port}`,
        "AWS_EC2_METADATA_DISABLED=true",
      ],
      user: pod.securityContext.runAsUser,
      group: pod.securityContext.runAsGroup,
      mounts: {
        "/var/run/secrets/kubernetes.io/serviceaccount": folderWith({
          token: await cluster.serviceAccountToken("plimsoll", pod.serviceAccountName),
          "ca.crt": cluster.ca.cert,
          namespace: "plimsoll",
        }),
      },
    });
    const passes = async ({ httpGet }) => (await fetch(`http://127.0.0.1:${healthPort}${httpGet.path}`)).ok;
    await container.ready(async () => (await passes(readinessProbe)) && passes(livenessProbe));

    const pid = Number(read(`/proc/${container.pid}/task/${container.pid}/children`));
    const status = read(`/proc/${pid}/status`);
    for (const line of [/^Uid:\s1000\s/m, /^NSpid:.*\s1$/m, /^CapEff:\s0+$/m, /^NoNewPrivs:\s1$/m])
      expect(status).toMatch(line);
    expect(read(`/proc/${pid}/mounts`)).toMatch(/^\S+ \/ \S+ ro[, ]/m);

    // The Service has no endpoints here, whose change would make the aggregator look again.
    await cluster.patch("Service", "plimsoll", "plimsoll", { metadata: { annotations: { poke: "1" } } });
    const space = await openNamespace(cluster, "shop");
    await prometheus.set("orders", 4);
    await space.apply(
      deployment("worker", 0),
      scaledObject("worker", [prometheusTrigger(prometheus, "orders")]),
    );
    await space.untilReplicas("worker", 4);

    process.kill(pid, "SIGTERM");
    const kill = setTimeout(() => container.signal("SIGKILL"), pod.terminationGracePeriodSeconds * 1000);
    expect(await container.exited.finally(() => clearTimeout(kill))).toEqual({ code: 0, signal: null });
    expect(container.output).not.toMatch(/EROFS|EACCES|"level":"error"/);
  });
});
