// Manifests that are easy to misjudge, through the bundled command.
import { beforeAll, describe, expect, test } from "vitest";
import { bundle } from "../../lab/bundle.js";
import { folderWith, plimsoll, toYaml } from "../../lab/command.js";
import { credentials, hpa, jobTemplate, scaledJob, scaledObject, secret } from "../../lab/objects.js";
import { deployment, inNamespace, prometheus } from "./fixtures.js";

beforeAll(bundle, 120_000);

const app = (trigger, spec) => [deployment("app"), scaledObject("app", [trigger], spec)];
const authenticated = (trigger) => ({ ...trigger, authenticationRef: { name: "login" } });
const authentication = (spec) => ({ ...credentials("login", {})[1], spec });
const azureIdentity = authentication({ podIdentity: { provider: "azure-workload" } });
const serviceBus = (metadata) =>
  authenticated({
    type: "azure-servicebus",
    metadata: { namespace: "shop", queueName: "orders", ...metadata },
  });
const metricsApi = (metadata) => ({
  type: "metrics-api",
  metadata: { url: "https://stats/", valueLocation: "jobs", targetValue: "5", ...metadata },
});
const cron = (start, end) => ({
  type: "cron",
  metadata: { timezone: "UTC", start, end, desiredReplicas: "2" },
});
function job(container, pod) {
  const jobTargetRef = jobTemplate(container);
  Object.assign(jobTargetRef.template.spec, pod);
  return [scaledJob("encode", [prometheus()], { rollout: { strategy: "gradual" }, jobTargetRef })];
}

/** The exit code, the verdict on the ScaledObject or ScaledJob, and every finding. */
async function judged(files) {
  const cwd = folderWith(Array.isArray(files) ? { "app.yaml": files } : files);
  const { code, stdout } = await plimsoll(["check", "-f", ".", "-o", "json", "--allow-pod-identity=*"], {
    cwd,
  });
  const { findings, objects } = JSON.parse(stdout);
  const lines = [...findings, ...objects.flatMap((object) => object.findings)].map(
    ({ severity, code, field, message, remedy }) =>
      `${severity} ${code} at ${field}: ${message}${remedy ? `; ${remedy}` : ""}`,
  );
  return { code, verdict: objects.find(({ kind }) => kind.startsWith("Scaled"))?.verdict, lines };
}

describe.concurrent("check", () => {
  test.each([
    [
      "a broken selector whose message has the letters of a parameter from another folder",
      {
        "app/app.yaml": app(
          authenticated(metricsApi({ format: "prometheus", valueLocation: "jobs{queue=mail" })),
        ),
        "shared/login.yaml": credentials("login", { ca: "a certificate" }),
      },
      /^error invalid at .*valueLocation:/,
    ],
    [
      "the same selector when the Secret is not in the files",
      {
        "app/app.yaml": app(
          authenticated(metricsApi({ format: "prometheus", valueLocation: "jobs{queue=mail" })),
        ),
        "shared/login.yaml": credentials("login", { ca: "" })[1],
      },
      /^error invalid at .*valueLocation:/,
    ],
    [
      "a path with an empty step",
      app(metricsApi({ valueLocation: "a..b" })),
      /^error invalid at .*valueLocation:/,
    ],
    [
      "a pod selector written as YAML",
      app({ type: "kubernetes-workload", metadata: { podSelector: "tier: web", value: "3" } }),
      /^error invalid at .*podSelector:/,
    ],
    [
      "a glob in place of a regular expression",
      [app(serviceBus({ queueName: "*.orders", useRegex: "true" })), azureIdentity],
      /^error invalid at .*queueName:/,
    ],
    [
      "a blank that was left from an example",
      [app(serviceBus({ namespace: "<YOUR_NAMESPACE>" })), azureIdentity],
      /^error invalid at .*namespace: .*placeholder "<YOUR_NAMESPACE>"/,
    ],
    [
      "a variable's value without quotes",
      job({ env: [{ name: "PORT", value: 8080 }] }),
      /^error invalid at .*containers\[0\].env\[0\].value: .*needs quotes/,
    ],
    [
      "an argument that kubectl reads as true",
      { "app.yaml": toYaml(job({ args: ["X"] })).replace("- X", "- yes") },
      /^error invalid at .*args\[0\]: .*must be text/,
    ],
    [
      "a mapping in place of a list",
      job({ env: { PORT: "80" } }),
      /^error invalid at .*env: .*must be a list/,
    ],
  ])("calls %s invalid", async (_, files, error) => {
    const { code, verdict, lines } = await judged(files);
    expect(lines.filter((line) => line.startsWith("error"))).toEqual([expect.stringMatching(error)]);
    expect([code, verdict]).toEqual([1, "invalid"]);
  });

  test.each([
    [
      "a Helm value in place of a path",
      app(metricsApi({ valueLocation: "{{ .Values.path }}" })),
      /^warning unchecked at .*valueLocation: .*placeholder/,
    ],
    [
      "a blank that is a valid value",
      app(prometheus({ query: "<QUERY>" })),
      /^warning trap .*placeholder "<QUERY>"/,
    ],
    [
      "a misspelt field of a pod",
      job({}, { serviceAcountName: "encoder" }),
      /^warning ignored at .*serviceAcountName: .*did you mean "serviceAccountName"/,
    ],
    ["a cron window that ends every minute of a day", app(cron("* * * * 1-4", "* * * * 5")), /^warning trap/],
    [
      "a Redis key that may be missing",
      app({ type: "redis", metadata: { address: "redis:6379", listName: "mail" } }),
      /^note /,
    ],
    [
      "a cooldown that never applies",
      app(prometheus(), { minReplicaCount: 2, cooldownPeriod: 30 }),
      /^note \w+ at spec.cooldownPeriod: .*stabilizationWindowSeconds/,
    ],
  ])("passes %s with one finding", async (_, files, finding) => {
    expect(await judged(files)).toEqual({
      code: 0,
      verdict: "supported",
      lines: [expect.stringMatching(finding)],
    });
  });

  const kustomization = { resources: ["app.yaml"] };
  const tokenSecret = { ...secret("reader"), type: "kubernetes.io/service-account-token" };
  const fromSecret = (keys) =>
    authentication({
      secretTargetRef: Object.entries(keys).map(([parameter, key]) => ({ parameter, name: "reader", key })),
    });
  const withBearer = app(authenticated(prometheus({ authModes: "bearer" })));

  test.each([
    [
      "a Secret that Kubernetes fills in",
      [withBearer, fromSecret({ bearerToken: "token", ca: "ca.crt" }), tokenSecret],
    ],
    ["the retired metricName", app(prometheus({ metricName: "orders" }))],
    [
      "numbers where a pod takes them",
      job({ resources: { limits: { cpu: 1.5 } }, livenessProbe: { httpGet: { port: 80 } } }),
    ],
  ])("neither fails nor warns of %s", async (_, files) => {
    const { code, lines } = await judged(files);
    expect([code, lines.filter((line) => !line.startsWith("note"))]).toEqual([0, []]);
  });

  test.each([
    [
      "an HPA that the kustomization leaves out",
      {
        "kustomization.yaml": kustomization,
        "app.yaml": app(prometheus()),
        "old.yaml": hpa("app", "m", "1"),
      },
    ],
    [
      "an example Secret that the kustomization leaves out",
      {
        "kustomization.yaml": kustomization,
        "app.yaml": [withBearer, fromSecret({ bearerToken: "token" })],
        "example.yaml": secret("reader", { other: "x" }),
      },
    ],
    ["an empty Secret", [withBearer, fromSecret({ bearerToken: "token" }), secret("reader")]],
  ])("passes %s", async (_, files) => {
    expect(await judged(files)).toMatchObject({ code: 0, verdict: "supported" });
  });

  test("fails an HPA that the kustomization applies beside a ScaledObject", async () => {
    const files = {
      "kustomization.yaml": { resources: ["app.yaml", "old.yaml"] },
      "app.yaml": app(prometheus()),
      "old.yaml": hpa("app", "m", "1"),
    };
    expect((await judged(files)).lines).toContainEqual(expect.stringMatching(/^error conflict/));
  });

  test("calls the endpoints of a Service in another namespace unsupported", async () => {
    const trigger = metricsApi({
      url: "http://stats.billing.svc/",
      aggregateFromKubeServiceEndpoints: "true",
    });
    expect((await judged(inNamespace("shop", app(trigger)))).verdict).toBe("unsupported");
  });

  test("does not blank a switch's value that comes from a Secret", async () => {
    const trigger = authenticated({
      type: "rabbitmq",
      metadata: { queueName: "mail", mode: "QueueLength", value: "5" },
    });
    const { lines } = await judged([
      app(trigger),
      credentials("login", { host: "amqp://u:hunter2@broker/", tls: "enable" }),
    ]);
    expect(lines).toContainEqual(expect.stringMatching(/tls.*\benable\b/));
    expect(lines.join()).not.toMatch(/hunter2|redacted/i);
  });

  test("reads UTF-16 as PowerShell writes it", async () => {
    const text = toYaml(app(prometheus({ threshold: "fünf" })));
    const saved = Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");
    const [clean, other] = await Promise.all(
      [text, saved].map((input) => plimsoll(["check", "-f", "-"], { input })),
    );
    expect(clean).toMatchObject({ code: 1, stdout: expect.stringContaining("fünf") });
    expect(other).toEqual(clean);
  });
});
