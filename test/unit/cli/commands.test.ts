// `check`, `query` and `serve -f` through the bundle.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { version } from "../../../src/version.js";
import { bundle } from "../../lab/bundle.js";
import { folderWith, plimsoll, toYaml } from "../../lab/command.js";
import { constantMetric } from "../../lab/constant-metric.js";
import { externalMetric, scaledJob, scaledObject } from "../../lab/objects.js";
import { freePort } from "../../lab/ports.js";
import { startProcess } from "../../lab/processes.js";
import { until } from "../../lab/wait.js";
import { deployment, inNamespace, prometheus } from "./fixtures.js";

beforeAll(bundle, 120_000);

const constant = (value) => constantMetric("", "", value).spec;
const piped = (args, ...objects) => plimsoll([...args, "-f", "-"], { input: toYaml(objects) });

describe.concurrent("the program", () => {
  test("--help lists the commands", async () => {
    expect(await plimsoll(["--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/serve[^]*query[^]*check[^]*explain/),
    });
  });

  test("--version prints the package's", async () => {
    expect(await plimsoll(["--version"])).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
  });

  test("a variable stands in for a flag, and the flag wins", async () => {
    const options = {
      env: { ...process.env, PLIMSOLL_OUTPUT: "json" },
      input: JSON.stringify(deployment("app")),
    };
    expect((await plimsoll(["check", "-f", "-"], options)).stdout).toMatch(/^\{/);
    expect((await plimsoll(["check", "-f", "-", "-o", "text"], options)).stdout).toMatch(/^Found no/);
  });

  test("serve -f refuses an address that is not loopback", async () => {
    // The path does not exist, so nothing would listen even without the refusal.
    const missing = join(folderWith({}), "missing");
    expect(await plimsoll(["serve", "-f", missing, "--bind-address", "0.0.0.0"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("add --allow-unauthenticated-remote"),
    });
  });

  const folder = folderWith({
    "app.yaml": scaledObject("app", [prometheus({ serverAddress: "http://127.0.0.1:1" })]),
    "arrivals.csv": "seconds,arrivals\n0,1\n1,1\n",
    "rules.txt": "rules: []\n",
  });
  const RULES = "query m --adapter-config rules.txt --prometheus-url";
  test.each([
    ["replay app -f . --arrivals arrivals.csv --start-time 1s", /give --pod-rate/],
    ["replay --tune app -f .", /--tune need --arrivals/],
    ["replay app -f . --step 1ms", /whole number of seconds/],
    ["replay app -f . --set cooldownPeriod", /must be FIELD=VALUE/],
    [
      "replay app -f . --prometheus me:secret@127.0.0.1",
      /^error: --prometheus must be an http\S+ or \S+ URL\n$/,
    ],
    [`${RULES} 127.0.0.1:1`, /--prometheus-url must be/],
    [`${RULES} http://127.0.0.1:1 --prometheus-header é=b`, /--prometheus-header/],
    ["query app -f . --pending 1", /cannot be more/],
    ["query app -f . -l ((", /selector/],
    ["query nokind/app -f .", /"nokind" is not one of/],
    ["serve --kubeconfig missing --leave-to-keda A", /names of namespaces/],
  ])("%s exits 2", async (line, expected) => {
    expect(await plimsoll(line.split(" "), { cwd: folder })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(expected),
    });
  });
});

describe.concurrent("check", () => {
  test("exits 0 on warnings, and prints a line for each object and finding", async () => {
    expect(await piped(["check"], scaledObject("app", [prometheus()]))).toEqual({
      code: 0,
      stderr: "",
      stdout: `<stdin>:1: ScaledObject app: supported
  <stdin>:6: warning: Deployment app is not in the files

1 object: 1 supported. 0 errors, 1 warning.
`,
    });
  });

  test("exits 1 on an error, and prints JSON", async () => {
    const { code, stdout } = await piped(["check", "-o", "json", "-n", "shop"], {
      ...scaledObject("app"),
      spec: { triggers: [prometheus()] },
    });
    const finding = {
      severity: "error",
      code: "invalid",
      file: "<stdin>",
      line: 5,
      field: "spec.scaleTargetRef",
      message: "spec.scaleTargetRef is required",
    };
    expect([code, JSON.parse(stdout)]).toEqual([
      1,
      {
        findings: [],
        objects: [
          {
            kind: "ScaledObject",
            namespace: "shop",
            name: "app",
            file: "<stdin>",
            line: 1,
            verdict: "invalid",
            findings: [finding],
          },
        ],
        summary: {
          objects: 1,
          supported: 0,
          different: 0,
          unsupported: 0,
          invalid: 1,
          errors: 1,
          warnings: 0,
        },
      },
    ]);
  });

  test("says so when there is nothing to check", async () => {
    expect(await piped(["check"], deployment("app"))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Found no ExternalMetric/),
    });
  });

  test("refuses a path that does not exist, and a call with no input", async () => {
    expect(await plimsoll(["check", "-f", "nowhere"])).toMatchObject({
      code: 1,
      stderr: "error: nowhere does not exist\n",
    });
    expect(await plimsoll(["check"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("-f PATH or --cluster"),
    });
  });
});

describe.concurrent("query", () => {
  test("finds an ExternalMetric in any namespace, and prints the API's value list", async () => {
    const { stdout } = await piped(["query", "Orders", "-o", "json"], constantMetric("shop", "orders", 7));
    expect(JSON.parse(stdout)).toMatchObject({
      kind: "ExternalMetricValueList",
      items: [{ metricName: "orders", value: "7" }],
    });
  });

  test("shows a ScaledObject's arithmetic", async () => {
    const advanced = { scalingModifiers: { formula: "a + b", target: "100" } };
    const triggers = [
      { ...constant(300), name: "a" },
      { ...constant(71), name: "b" },
    ];
    const { stdout } = await piped(["query", "so/app"], scaledObject("app", triggers, { advanced }));
    expect(stdout).toContain("a + b gives 371 / 100 per pod = 4 replicas (active)");
  });

  test("answers as the HPA asks", async () => {
    const advanced = { scalingModifiers: { formula: "a", target: "1" } };
    const object = inNamespace("shop", scaledObject("app", [{ ...constant(3), name: "a" }], { advanced }));
    const { stdout } = await piped(
      ["query", "composite-metric", "-l", "scaledobject.keda.sh/name=app"],
      object,
    );
    expect(stdout).toBe("composite-metric 3\n");
  });

  test("counts the Jobs that a ScaledJob would start", async () => {
    const { stdout } = await piped(["query", "encode", "--running", "2"], scaledJob("encode", [constant(5)]));
    expect(stdout).toContain("This reading would start 3 Jobs.");
  });

  test.each([
    [scaledJob, "paused", "true", /^[^\n]*5 \(active\)\nIt is paused by .*: no Job starts.\n$/],
    [scaledObject, "paused-replicas", "2", /\(active\)\nIt is paused by .*held at 2 replicas.\n$/],
    [scaledObject, "paused-scale-in", "true", /HPA keeps.*\nIt is paused by .*does not scale in.\n$/],
    [scaledObject, "paused", "false", /HPA keeps.*\n$/],
  ])("tells of a pause (%#)", async (make, annotation, value, expected) => {
    const metadata = { name: "app", annotations: { [`autoscaling.keda.sh/${annotation}`]: value } };
    const { stdout } = await piped(["query", "app"], { ...make("app", [constant(5)]), metadata });
    expect(stdout).toMatch(expected);
  });

  test.each([
    ["2027-01-04T09:00:00Z", "hours 4\n"],
    ["2027-01-04T19:00:00Z", "hours 0\n"],
  ])("reads an ExternalMetric's cron trigger --at %s", async (at, expected) => {
    const metadata = { timezone: "UTC", start: "0 8 * * *", end: "0 17 * * *", desiredReplicas: "4" };
    const metric = externalMetric("hours", { type: "cron", metadata });
    expect((await piped(["query", "hours", "--at", at], metric)).stdout).toBe(expected);
  });

  test("advises rendering an overlay", async () => {
    const folder = folderWith({
      "base/app.yaml": scaledObject("app", [constant(5)]),
      "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "patch.yaml" }] },
      "prod/patch.yaml": { ...scaledObject("app"), spec: { minReplicaCount: 2 } },
    });
    expect(await plimsoll(["query", "app", "-f", folder])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /error: .*defined twice.*kustomize build OVERLAY \| plimsoll query NAME -f -\n$/,
      ),
    });
  });

  test.each([
    [
      "a misspelt name",
      ["encod"],
      [scaledJob("encode", [constant(5)])],
      /ScaledJob default\/encod is not in the files; did you mean "encode"/,
    ],
    [
      "a name in two namespaces",
      ["m"],
      [constantMetric("a", "m", 1), constantMetric("b", "m", 2)],
      /could be ExternalMetric a\/m or ExternalMetric b\/m/,
    ],
  ])("exits 1 for %s", async (_, args, objects, expected) => {
    expect(await piped(["query", ...args], objects)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(expected),
    });
  });
});

test("serve -f follows an edit, a new file and a deletion", async () => {
  const folder = folderWith({ "a.yaml": constantMetric("shop", "a", 1) });
  const port = await freePort();
  startProcess(process.execPath, [bundle(), "serve", "-f", folder, "--port", `${port}`]);
  const untilAnswer = (name, expected) =>
    until(
      `${name} answers ${expected}`,
      async () => {
        const response = await fetch(
          `http://127.0.0.1:${port}/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/${name}`,
        );
        const { items, code } = await response.json();
        return (items?.[0].value ?? code) === expected;
      },
      { timeout: 20_000 },
    );

  await untilAnswer("a", "1");
  writeFileSync(join(folder, "a.yaml"), toYaml(constantMetric("shop", "a", 2)));
  writeFileSync(join(folder, "b.yaml"), toYaml(constantMetric("shop", "b", 3)));
  await Promise.all([untilAnswer("a", "2"), untilAnswer("b", "3")]);
  rmSync(join(folder, "a.yaml"));
  await expect(untilAnswer("a", 404)).resolves.toBe(true);
});

test("serve -f ends cleanly on SIGTERM while a plug-in's connect never settles", async () => {
  const folder = folderWith({
    "m.yaml": inNamespace("shop", externalMetric("m", { type: "stuck", metadata: {} })),
  });
  const plugin = join(folderWith({}), "stuck.mjs");
  writeFileSync(
    plugin,
    `export default {
      type: "stuck",
      parameters: {},
      prepare: () => ({ endpoint: {}, query: {} }),
      // The timer stands for a socket, which would keep the process alive.
      connect: () => new Promise(() => setInterval(() => {}, 1000)),
      read() {},
      close() {},
    };`,
  );
  const port = await freePort();
  const args = ["serve", "-f", folder, "--port", `${port}`, "--scaler", plugin, "--backend-timeout=500ms"];
  const server = startProcess(process.execPath, [bundle(), ...args]);
  const url = `http://127.0.0.1:${port}/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/m`;
  await server.ready(async () => (await (await fetch(url)).text()).includes("did not finish connecting"), {
    timeout: 15_000,
  });
  const signalledAt = performance.now();
  expect(await server.stop("SIGTERM")).toEqual({ code: 0, signal: null });
  // Past this, it would have ended only because a shutdown has a limit.
  expect(performance.now() - signalledAt).toBeLessThan(20_000);
});
