// Parts of `check --cluster`, against lists that stand in for the cluster.
import { expect, test } from "vitest";
import { policyFrom } from "../../../src/catalog/policy.js";
import { reportOnObjects } from "../../../src/diagnosis/check/cluster-objects.js";
import { webhooks } from "../../../src/diagnosis/check/keda-install.js";
import { Scope } from "../../../src/diagnosis/scope.js";
import {
  clusterScalingSchedule,
  externalMetric,
  scaledJob,
  scaledObject,
  scalingSchedule,
} from "../../lab/objects.js";

const service = { namespace: "keda", name: "keda-admission-webhooks" };
const hook = (name, failurePolicy, to = service) => ({
  metadata: { name },
  webhooks: [{ failurePolicy, rules: [{ apiGroups: ["keda.sh"] }], clientConfig: { service: to } }],
});
const removal = "kubectl delete validatingwebhookconfiguration keda-admission";

test.for([
  ["of a KEDA that is still installed is to be kept", "Fail", [{}], "note", undefined],
  ["whose Service the user may not see is to be kept", "Fail", undefined, "note", undefined],
  ["that is left behind is to be deleted", "Ignore", [], "warning", removal],
  ["that is left behind and refuses writes is an error", "Fail", [], "error", removal],
])("the webhook %s", async ([, failurePolicy, found, severity, remedy]) => {
  const others = ["plimsoll", "kyverno"].map((name) => hook(name, "Fail", { namespace: name, name }));
  const results = await webhooks({
    list: async () => [hook("keda-admission", failurePolicy), ...others],
    get: async (_, namespace, name) =>
      namespace === service.namespace && name === service.name ? found : [],
  });
  expect(results.map((result) => [result.severity, result.remedy])).toEqual([[severity, remedy]]);
});

/** The messages about schedules, by the name of each object. */
async function scheduleFindings(objects) {
  const cluster = {
    list: async ({ kind }) => objects.filter((object) => object.kind === kind),
    fetch: async () => undefined,
  };
  const policy = await policyFrom({ backendTimeout: 0 });
  const { reports } = await reportOnObjects(new Scope(cluster), policy, Date.parse("2027-01-04T12:00:00Z"));
  return Object.fromEntries(
    reports.map(({ name, findings }) => [name, findings.map(({ message }) => message).join("\n")]),
  );
}

const within = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
const window = { name: "upgrade", until: "2027-01-05T00:00:00Z", pause: true };

test("notes say what a cluster-wide schedule does, by the labels of each namespace", async () => {
  const cron = { timezone: "UTC", start: "0 0 * * *", end: "0 12 * * *", desiredReplicas: "1" };
  const found = await scheduleFindings([
    clusterScalingSchedule("freeze", [window], { namespaceSelector: { matchLabels: { env: "live" } } }),
    ...["live", "test"].flatMap((env) => [
      { kind: "Namespace", metadata: { name: env, labels: { env } } },
      within(env, scaledJob(`in-${env}`, [{ type: "cron", metadata: cron }])),
    ]),
  ]);
  expect(found.freeze).toBe("the window upgrade is open until 2027-01-05T00:00:00Z: paused");
  expect(found["in-live"]).toContain("Paused by the window upgrade of ClusterScalingSchedule freeze");
  expect(found["in-test"]).not.toContain("window");
});

test("the schedule that is over its namespace's limit is named", async () => {
  const names = Array.from({ length: 101 }, (_, index) => `s${100 + index}`);
  const found = await scheduleFindings(names.map((name) => within("shop", scalingSchedule(name, [window]))));
  expect(names.filter((name) => found[name].includes("limit of 100"))).toEqual(["s200"]);
});

test("each ClusterTriggerAuthentication gets the command that lists the namespaces which use it", async () => {
  const kind = "ClusterTriggerAuthentication";
  const shared = (name, allowed) => ({
    kind,
    metadata: { name, annotations: { "plimsoll.dev/allowed-namespaces": allowed } },
    spec: {},
  });
  const using = (name, of = kind) => ({ type: "cron", metadata: {}, authenticationRef: { kind: of, name } });
  const objects = [
    ...[shared("db"), shared("some", "old,$(id)"), shared("open", "*"), shared("unused")],
    within("shop", scaledObject("a", [using("db"), using("open")])),
    within("shop", scaledJob("b", [using("db")])),
    within("billing", externalMetric("c", using("db"))),
    within("video", scaledJob("d", [using("some"), using("db", "TriggerAuthentication")])),
  ];
  const cluster = {
    list: async (listed) => objects.filter((object) => object.kind === listed.kind),
    fetch: async ({ kind }) => (kind === "Deployment" ? { metadata: {} } : undefined),
  };
  const { findings } = await reportOnObjects(new Scope(cluster), await policyFrom({ backendTimeout: 0 }));
  expect(findings.map(({ remedy }) => remedy)).toEqual([
    "kubectl annotate --overwrite clustertriggerauthentication db plimsoll.dev/allowed-namespaces=billing,shop",
    "kubectl annotate --overwrite clustertriggerauthentication some plimsoll.dev/allowed-namespaces=old,video",
  ]);
});

test("a ScaledObject that will wait out its first cooldown is named", async () => {
  const cron = { timezone: "UTC", start: "0 0 * * *", end: "0 12 * * *", desiredReplicas: "1" };
  const stored = (name, spec, status) => ({
    ...scaledObject(name, [{ type: "cron", metadata: cron }], spec),
    metadata: { name, namespace: "shop", uid: name },
    status,
  });
  const objects = [
    stored("new"),
    stored("polled", {}, { conditions: [] }),
    stored("stated", { initialCooldownPeriod: 0 }),
    stored("awake", { minReplicaCount: 1 }),
  ];
  const cluster = {
    list: async ({ kind }) => objects.filter((object) => object.kind === kind),
    fetch: async () => ({ metadata: {}, spec: { replicas: 2 } }),
  };
  const { reports } = await reportOnObjects(new Scope(cluster), await policyFrom({ backendTimeout: 0 }));
  const named = reports.filter(({ findings }) =>
    findings.some(({ field }) => field === "spec.initialCooldownPeriod"),
  );
  expect(named.map(({ name }) => name)).toEqual(["new"]);
});
