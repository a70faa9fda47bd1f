// `explain` names each broken link, and `check --cluster` each risk of a migration, on a real control plane.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { API_SERVICE, conditionOf, startCluster } from "../lab/cluster.js";
import { folderWith } from "../lab/command.js";
import { constantMetric } from "../lab/constant-metric.js";
import { openNamespace } from "../lab/namespace.js";
import {
  credentials,
  deployment,
  externalMetric,
  hpa,
  postgresTrigger,
  prometheusTrigger,
  scaledJob,
  scaledObject,
} from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { whileServed } from "../lab/stalls.js";
import { until } from "../lab/wait.js";

let cluster, replica, deadBackend;

const constant = (value) => constantMetric("", "", value).spec;
/** Its window is the first minute of a leap day. */
const IDLE = {
  type: "cron",
  metadata: { timezone: "UTC", start: "0 0 29 2 *", end: "1 0 29 2 *", desiredReplicas: "1" },
};

/** Only the server loads it. */
const PLUG_IN = `export default {
  type: "down", parameters: {}, defaultTarget: 1,
  prepare: () => ({ endpoint: "", query: "" }), connect() {}, close() {},
  async read() { throw new Error("the backend is down"); },
};`;

async function run(args, kubeconfig = cluster.kubeconfig) {
  const { code, stdout, stderr } = await whileServed(cluster, [...args, "--kubeconfig", kubeconfig]);
  return { code, text: (stdout + stderr).replace(/ +/g, " ") };
}

const explain = ({ namespace }, name, kubeconfig) => run(["explain", name, "-n", namespace], kubeconfig);

function expectOutput({ code, text }, expectedCode, ...patterns) {
  for (const pattern of patterns) expect(text).toMatch(pattern);
  expect(code, text).toBe(expectedCode);
}

async function spaceWith(prefix, ...objects) {
  const space = await openNamespace(cluster, prefix);
  await space.apply(...objects);
  // Until its watch has brought a metric, the server answers that there is none.
  for (const { kind, metadata } of objects.flat())
    if (kind === "ExternalMetric")
      await until(`${metadata.name} has a status`, async () => (await space.get(kind, metadata.name)).status);
  return space;
}

/** The HPA writes its status after the scale, and reports a failure if that write met another. */
const untilHpaRestsAt = (space, name, count) =>
  until(`the HPA ${name} rests at ${count}`, async () => {
    const hpa = await space.get("hpa", name);
    const works = ["AbleToScale", "ScalingActive"].every((type) => conditionOf(hpa, type)?.status === "True");
    return works && hpa.status.currentReplicas === count && hpa.status.desiredReplicas === count;
  });

/** A kubeconfig, with the namespace in its context, for a user who may read everything there but Secrets and metrics. */
async function developerIn(space) {
  const rbac = "rbac.authorization.k8s.io";
  const metadata = { name: "developer" };
  const rules = [
    {
      apiGroups: ["keda.sh", "plimsoll.dev", "autoscaling", "apps"],
      resources: ["*"],
      verbs: ["get", "list"],
    },
  ];
  await space.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: `${rbac}/v1`, kind: "Role", metadata, rules },
    {
      apiVersion: `${rbac}/v1`,
      kind: "RoleBinding",
      metadata,
      roleRef: { apiGroup: rbac, kind: "Role", ...metadata },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    },
  );
  const token = await cluster.serviceAccountToken(space.namespace, "developer");
  const deployments = `/apis/apps/v1/namespaces/${space.namespace}/deployments`;
  await until(
    "the authorizer knows the role",
    async () => (await cluster.request("GET", deployments, undefined, { token })).status === 200,
  );
  const path = cluster.writeKubeconfig(token);
  const config = JSON.parse(readFileSync(path, "utf8"));
  config.contexts[0].context.namespace = space.namespace;
  writeFileSync(path, JSON.stringify(config));
  return path;
}

beforeAll(async () => {
  cluster = await startCluster();
  replica = await cluster.startPlimsoll({
    args: ["--scaler", join(folderWith({ "down.mjs": PLUG_IN }), "down.mjs")],
  });
  deadBackend = prometheusTrigger({ url: `http://127.0.0.1:${await freePort()}` }, "up");
  await until("Plimsoll leads", replica.isLeader);
});

describe.concurrent("when all is well, explain shows", () => {
  test("an HPA's value, its age and the arithmetic", async () => {
    const space = await spaceWith(
      "well",
      externalMetric("orders", constant(371)),
      deployment("app"),
      hpa("app", "Orders", "100"),
    );
    await untilHpaRestsAt(space, "app", 4);
    for (const name of ["app", "em/orders"]) {
      expectOutput(
        await explain(space, name),
        0,
        /ok APIService[^]*ok definition[^]*ok credentials/,
        /ok reading orders: 371 \/ 100 per pod = 4 replicas, read \d+ s ago/,
        /ok HPA app wants 4 replicas/,
      );
    }
  });

  test("a ScaledObject behind its HPA, also from status to a user with few rights", async () => {
    const trigger = { ...constant(3), authenticationRef: { name: "unused" } };
    const space = await spaceWith(
      "limited",
      credentials("unused", { token: "hunter2" }),
      deployment("app"),
      scaledObject("app", [trigger]),
    );
    const developer = await developerIn(space);
    await space.untilCondition("ScaledObject", "app", "HPAActive", { reason: "HPAActive" });
    await untilHpaRestsAt(space, "keda-hpa-app", 3);
    expectOutput(
      await explain(space, "hpa/keda-hpa-app"),
      0,
      /ok credentials found through TriggerAuthentication/,
      /ok controller \S+ leads/,
      /3 \/ 1 per pod = 3 replicas/,
      /ok state active/,
    );
    expectOutput(
      await run(["explain", "app"], developer),
      0,
      /ok APIService/,
      /unchecked credentials you may not read Secret \S+unused/,
      /3 \/ 1 per pod = 3 replicas[^]*from status/,
    );
  });

  test("a ScaledJob's sum", async () => {
    const space = await spaceWith("jobs", scaledJob("encode", [constant(2)]));
    await until("two Jobs run", async () => (await space.list("Job")).length === 2);
    await space.untilCondition("ScaledJob", "encode", "Ready", { status: "True" });
    const { text } = await run(["explain", "sj/encode", "-n", space.namespace, "-o", "json"]);
    expect(JSON.parse(text).links.at(-1)).toEqual({
      link: "Jobs",
      state: "ok",
      details: [
        "2 Jobs running, 0 complete, 0 failed",
        "2 / 1 per Job = 2 wanted, of 100 allowed",
        "default: min(2 wanted - 2 running, 2 queued) = 0",
        "This reading would start 0 Jobs.",
      ],
    });
  });

  test("that it is at zero", async () => {
    const space = await spaceWith("zero", deployment("app", 0), scaledObject("app", [IDLE]));
    await space.untilCondition("ScaledObject", "app", "HPAActive", { reason: "ScalingDisabled" });
    expectOutput(await explain(space, "app"), 0, /ok HPA \S+ rests/, /ok state at zero/);
  });

  test("that it is cooling down, and then that it is paused", async () => {
    const space = await spaceWith(
      "cooling",
      deployment("app"),
      scaledObject("app", [IDLE], { initialCooldownPeriod: 3_600 }),
    );
    await space.untilCondition("ScaledObject", "app", "Active", { reason: "ScalerCooldown" });
    const cooling = await explain(space, "app");
    expectOutput(cooling, 0, /ok state cooling down: .* scales to 0 in about \d+ min/);
    const { creationTimestamp } = (await space.get("ScaledObject", "app")).metadata;
    const minutesLeft = Math.round(60 - (Date.now() + 1_000 - Date.parse(creationTimestamp)) / 60_000);
    const minutesShown = Number(/in about (\d+) min/.exec(cooling.text)[1]);
    expect(minutesShown).toBeGreaterThanOrEqual(minutesLeft);
    expect(minutesShown).toBeLessThanOrEqual(60);
    await space.annotate("ScaledObject", "app", { "autoscaling.keda.sh/paused-replicas": "2" });
    expectOutput(
      await explain(space, "app"),
      0,
      /ok state paused .* held at 2 replicas/,
      /to resume: kubectl annotate scaledobject app/,
    );
  });
});

describe.concurrent("explain stops at", () => {
  const database = postgresTrigger("select 1");
  test.each([
    [
      "a name that nothing has",
      () => [externalMetric("apps", constant(1))],
      /error: .* named app; did you mean "apps"/,
    ],
    [
      "an undefined metric",
      () => [externalMetric("orders", constant(1)), deployment("app"), hpa("app", "order", "1")],
      /BROKEN definition .*did you mean "orders"/,
    ],
    [
      "an invalid trigger",
      () => [externalMetric("app", { type: "prometheus", metadata: { qurey: "up" } })],
      /BROKEN definition[^]*query is required/,
    ],
    [
      "a missing target",
      () => [scaledObject("app", [constant(1)])],
      /BROKEN definition[^]*Deployment \S+ does not exist/,
    ],
    [
      "a missing Secret",
      () => [credentials("db", { connection: "" })[1], externalMetric("app", database)],
      /BROKEN credentials .*Secret \S+db does not exist/,
    ],
    [
      "a selector that matches nothing",
      () => [externalMetric("m", constant(1)), deployment("app"), hpa("app", "m", "1", { queue: "mail" })],
      /BROKEN reading no series of m matches the selector queue=mail/,
    ],
    [
      "a dead backend",
      () => [externalMetric("app", deadBackend)],
      /ok credentials.*\n BROKEN reading .*(ECONNREFUSED|refused)/,
    ],
  ])("%s", async (_, objects, expected) => {
    expectOutput(
      await explain(await spaceWith("broken", objects().flat()), "app"),
      1,
      expected,
      /Remedy: |error: /,
    );
  });

  test("a failing backend behind a fallback", async () => {
    const space = await spaceWith(
      "fallback",
      deployment("app"),
      scaledObject("app", [deadBackend], { fallback: { failureThreshold: 0, replicas: 3 } }),
    );
    await space.untilCondition("ScaledObject", "app", "Fallback", { status: "True" });
    expectOutput(
      await explain(space, "app"),
      1,
      /BROKEN reading trigger 0 \(prometheus\)/,
      /fallback is in effect, and asks for 3 replicas/,
    );
  });

  test("a ScaledJob's failing backend", async () => {
    const space = await spaceWith("failing", scaledJob("app", [deadBackend]));
    await space.untilCondition("ScaledJob", "app", "Ready", { reason: "TriggerError" });
    expectOutput(await explain(space, "app"), 1, /BROKEN reading trigger 0 \(prometheus\)/);
  });

  test.each([
    ["ExternalMetric", (trigger) => [externalMetric("app", trigger)]],
    ["ScaledObject", (trigger) => [deployment("app"), scaledObject("app", [trigger])]],
    ["ScaledJob", (trigger) => [scaledJob("app", [trigger])]],
  ])("a plug-in's failing backend, or a type that the server lacks too, in a %s", async (kind, objects) => {
    const space = await spaceWith("plug-in", objects({ type: "down", metadata: {} }));
    await space.untilCondition(kind, "app", "Ready", { reason: "TriggerError" });
    expectOutput(await explain(space, "app"), 1, /ok definition[^]*BROKEN reading .*the backend is down/);
    await space.apply(objects({ type: "dowm", metadata: {} }));
    await space.untilCondition(kind, "app", "Ready", { reason: /CheckFailed/ });
    expectOutput(await explain(space, "app"), 1, /BROKEN definition[^]*did you mean "down"/);
  });

  test("an HPA whose workload is at zero", async () => {
    const space = await spaceWith(
      "stuck",
      externalMetric("m", constant(1)),
      deployment("app", 0),
      hpa("app", "m", "1"),
    );
    await space.untilCondition("hpa", "app", "ScalingActive", { status: "False" });
    expectOutput(
      await explain(space, "app"),
      1,
      /ok reading.*\n BROKEN HPA app reports ScalingDisabled/,
      /never scales up from zero/,
    );
  });

  test("another HPA on a ScaledObject's target", async () => {
    const space = await spaceWith("rival", deployment("app"), hpa("app", "m", "1"));
    await space.untilCondition("hpa", "app", "AbleToScale", { status: "True" });
    await space.apply(scaledObject("app", [constant(1)]));
    await space.untilCondition("ScaledObject", "app", "Ready", { message: /the HPA app already scales/ });
    expectOutput(
      await explain(space, "app"),
      1,
      /there is also hpa\/app/,
      /BROKEN HPA[^]*the HPA app already scales/,
    );
  });
});

test.each(["TriggerAuthentication", "ClusterTriggerAuthentication"])(
  "a %s keeps the fields that only KEDA reads, for a way back",
  async (kind) => {
    const secret = { valueFrom: { secretKeyRef: { name: "login", key: "secret" } } };
    const spec = {
      hashiCorpVault: {
        address: "https://vault.invalid",
        secrets: [{ parameter: "a", key: "b", path: "c" }],
      },
      azureKeyVault: { vaultUri: "https://vault.invalid", secrets: [{ parameter: "a", name: "b" }] },
      gcpSecretManager: { secrets: [{ parameter: "a", id: "b" }], credentials: { clientSecret: secret } },
      awsSecretManager: { region: "eu-west-1", secrets: [{ parameter: "a", name: "b" }] },
      oauth2: { clientId: "a", clientSecret: secret, tokenUrl: "https://login.invalid", scopes: ["b"] },
    };
    const space = await spaceWith("kept", {
      apiVersion: "keda.sh/v1alpha1",
      kind,
      metadata: { name: "stores" },
      spec,
    });
    expect((await space.get(kind, "stores")).spec).toMatchObject(spec);
    await space.remove(kind, "stores");
  },
);

// These change what the whole cluster shares, so they run last and in order. No KEDA runs: its Lease, webhook
// and chart are objects of the same names and shapes.
describe("around a migration", () => {
  let space;
  const preflight = (kubeconfig) => run(["check", "--cluster", "-n", space.namespace], kubeconfig);
  const CRD = "scaledobjects.keda.sh";

  beforeAll(async () => {
    space = await spaceWith("migration", deployment("app"), scaledObject("app", [constant(1)]));
    await space.untilCondition("ScaledObject", "app", "HPAActive", { reason: "HPAActive" });
  });

  test("the preflight passes a cluster that runs only Plimsoll, and says what a user could not check", async () => {
    const [admin, developer] = await Promise.all([preflight(), developerIn(space).then(preflight)]);
    expectOutput(
      admin,
      0,
      /ScaledObject \S+app: supported/,
      /note: no Helm release owns/,
      /ok: the APIService \S+ is Plimsoll's/,
      /holds no Lease/,
    );
    expectOutput(
      developer,
      0,
      /app: supported/,
      /warning: not checked: you may not read CustomResourceDefinitions/,
    );
  });

  test("the preflight admits ScaledObjects as the server does", async () => {
    const cpu = { type: "cpu", metricType: "Utilization", metadata: { value: "60" } };
    const onto = (name) => ({ scaleTargetRef: { name } });
    const own = await spaceWith(
      "admission",
      ["first", "manual", "bare", "prod-renamed"].map((name) => deployment(name)),
      scaledObject("first", [constant(1)]),
      hpa("manual", "m", "1"),
    );
    await own.untilCondition("ScaledObject", "first", "Ready", { status: "True" });
    const refused = {
      another: [scaledObject("another", [constant(1)], onto("first")), /already scales this workload/],
      manual: [scaledObject("manual", [constant(1)]), /the HPA manual already scales this workload/],
      bare: [scaledObject("bare", [cpu], { minReplicaCount: 1 }), /needs resources.requests.cpu/],
    };
    await own.apply(
      Object.values(refused).map(([object]) => object),
      scaledObject("renamed", [constant(1)]),
    );
    const { text, code } = await run(["check", "--cluster", "-n", own.namespace, "-o", "json"]);
    const scaledObjects = JSON.parse(text).objects.filter(({ kind }) => kind === "ScaledObject");
    const reports = Object.fromEntries(scaledObjects.map((report) => [report.name, report]));
    expect([code, reports.first.verdict]).toEqual([1, "supported"]);
    expect(reports.renamed.findings[0].message).toMatch(/does not exist; did you mean "prod-renamed"\?$/);
    for (const [name, [, cause]] of Object.entries(refused)) {
      const { message } = await own.untilCondition("ScaledObject", name, "Ready", { message: cause });
      const errors = reports[name].findings.filter(({ severity }) => severity === "error");
      expect(errors).toHaveLength(1);
      expect(message).toContain(errors[0].message);
    }
  });

  test("the preflight finds CRDs that Helm would delete, a leftover webhook and unsupported objects", async () => {
    const { apiVersion, kind, spec } = await cluster.get("CustomResourceDefinition", undefined, CRD);
    const chart = (annotations) =>
      folderWith({
        "Chart.yaml": { apiVersion: "v2", name: "keda", version: "1.0.0" },
        "templates/crd.yaml": stringify(
          { apiVersion, kind, metadata: { name: CRD, annotations }, spec },
          { version: "1.1" },
        ),
      });
    const keep = { "helm.sh/resource-policy": "keep" };
    await cluster.helm("install", "keda", chart(), "--take-ownership");
    // Helm ignores this on uninstall.
    await cluster.patch(kind, undefined, CRD, { metadata: { annotations: keep } });
    await space.apply(scaledJob("events", [{ type: "no-such-scaler" }]), {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "keda-admission" },
      webhooks: [
        {
          name: "vscaledobject.kb.io",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          failurePolicy: "Ignore",
          clientConfig: { service: { namespace: space.namespace, name: "keda-admission-webhooks" } },
          rules: [
            {
              apiGroups: ["keda.sh"],
              apiVersions: ["v1alpha1"],
              operations: ["CREATE"],
              resources: ["scaledobjects"],
            },
          ],
        },
      ],
    });
    const owned = async (resource, owner) =>
      (await cluster.list(resource)).filter(({ metadata }) => metadata.ownerReferences?.[0].kind === owner)
        .length;
    expectOutput(
      await preflight(),
      1,
      `error: uninstalling the Helm release default/keda deletes 1 keda.sh CRD and every object of those kinds, and with them ${await owned("hpa", "ScaledObject")} HPAs and ${await owned("Job", "ScaledJob")} running Jobs`,
      /warning: KEDA's admission webhook keda-admission is left behind/,
      /ScaledJob \S+events: unsupported\n.*"no-such-scaler" is not supported/,
    );

    await space.remove("ScaledJob", "events");
    await cluster.helm("upgrade", "keda", chart(keep));
    expectOutput(await preflight(), 0, /ok: uninstalling the Helm release default\/keda keeps/);
  });

  test("both say that the controllers stand by while KEDA holds its Lease", async () => {
    const spec = {
      holderIdentity: "keda-operator-0",
      leaseDurationSeconds: 600,
      renewTime: new Date().toISOString().replace("Z", "000Z"),
    };
    await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "keda" } });
    await space.apply({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: "operator.keda.sh", namespace: "keda" },
      spec,
    });
    const [explained, checked] = await Promise.all([explain(space, "app"), preflight()]);
    expectOutput(explained, 0, /ok controller standing by: KEDA's operator holds the Lease/);
    expectOutput(checked, 0, /note: KEDA's operator holds the Lease \S+operator.keda.sh/);
  });

  test("explain stops where no replica leads", async () => {
    await replica.stop();
    replica = await cluster.startPlimsoll({ args: ["--no-controllers"] });
    await cluster.remove("Lease", "keda", "operator.keda.sh");
    // A release that takes over 2 s is given up.
    await until("the Lease is released or has lapsed", async () => {
      const { spec } = await cluster.get("Lease", "plimsoll", "plimsoll");
      const lapsesAt = Date.parse(spec.renewTime) + spec.leaseDurationSeconds * 1_000;
      return !spec.holderIdentity || lapsesAt < Date.now();
    });
    expectOutput(await explain(space, "app"), 1, /ok credentials.*\n BROKEN controller no leader/);
  });

  test("explain stops at an APIService that is unanswered, another adapter's, or absent", async () => {
    await replica.stop();
    expectOutput(
      await explain(space, "app"),
      1,
      /BROKEN APIService \S+ gets no answer through the Service plimsoll\/plimsoll/,
    );

    await cluster.patch("APIService", undefined, API_SERVICE, {
      spec: { service: { namespace: "keda", name: "keda-operator-metrics-apiserver" } },
    });
    const [explained, checked] = await Promise.all([explain(space, "app"), preflight()]);
    expectOutput(explained, 1, /BROKEN APIService .* another adapter through the Service keda\//);
    expectOutput(checked, 0, /warning: the APIService \S+ is KEDA's/);

    await cluster.remove("APIService", undefined, API_SERVICE);
    expectOutput(await explain(space, "app"), 1, /BROKEN APIService \S+ does not exist/);
  });
});
