// The chart's roles beside the calls in the API server's audit log. A right that nothing here uses fails the test:
// either take it away, or add what uses it to `useEverything`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { CONTROLLERS, LOOPBACK_SERVICE, startCluster } from "../lab/cluster.js";
import { folderWith } from "../lab/command.js";
import { untilCustomMetricsAvailable } from "../lab/custom-metrics.js";
import { openNamespace } from "../lab/namespace.js";
import {
  deployment,
  externalMetric,
  hpa,
  prometheusTrigger,
  scaledJob,
  scaledObject,
} from "../lab/objects.js";
import { startPrometheus } from "../lab/prometheus.js";
import { untilLeader } from "../lab/replica.js";
import { until } from "../lab/wait.js";
import { OTHERS_CRDS, useEverything } from "./use-everything.js";

/** Admission asks for these when an owner reference sets blockOwnerDeletion, so they are in no call. */
const ASKED_BY_ADMISSION = /^update \w+\/finalizers\./;

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts:plimsoll"] }],
};

let cluster, prometheus, replica, everything;

const calls = () =>
  readFileSync(cluster.files.audit, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .filter(({ objectRef, stage }) => objectRef && stage !== "RequestReceived")
    .map(
      ({ verb, objectRef: { apiGroup = "", resource, subresource, namespace, name }, responseStatus }) => ({
        verb,
        group: apiGroup,
        resource: [resource, subresource].filter(Boolean).join("/"),
        namespace,
        name,
        code: responseStatus?.code,
      }),
    );

/** One for each verb, resource and name in the chart's own roles that are bound to Plimsoll. */
async function grantedRights() {
  const ours = async (...kinds) =>
    (
      await Promise.all(kinds.map((kind) => cluster.list(kind, undefined, "app.kubernetes.io/name=plimsoll")))
    ).flat();
  const bound = (await ours("RoleBinding", "ClusterRoleBinding")).map(({ roleRef }) => roleRef.name);
  const rights = [];
  for (const { metadata, rules } of await ours("Role", "ClusterRole")) {
    if (!bound.includes(metadata.name)) continue;
    for (const { apiGroups, resources, verbs, resourceNames = [undefined] } of rules)
      for (const group of apiGroups)
        for (const resource of resources)
          for (const verb of verbs)
            for (const name of resourceNames)
              rights.push({
                role: metadata.name,
                namespace: metadata.namespace,
                verb,
                group,
                resource,
                name,
              });
  }
  return rights;
}

const covers = (right, call) =>
  right.verb === call.verb &&
  [call.group, "*"].includes(right.group) &&
  [call.resource, call.resource.replace(/^\w+\//, "*/")].includes(right.resource) &&
  [call.name, undefined].includes(right.name) &&
  // A watch on every namespace also needs the right in this one, under `watchNamespaces`.
  (!right.namespace || [right.namespace, undefined].includes(call.namespace));

function unused(rights) {
  const made = calls();
  return rights
    .filter((right) => !made.some((call) => covers(right, call)))
    .map(({ verb, resource, group, name = "", role }) => `${verb} ${resource}.${group} ${name} in ${role}`)
    .filter((right) => !ASKED_BY_ADMISSION.test(right));
}

/** Returns a check that the API server has refused nothing since. */
async function deploy(...values) {
  await replica?.stop();
  const release = [
    "upgrade",
    "--install",
    "plimsoll",
    "apiservice/chart",
    "-n",
    "plimsoll",
    "--create-namespace",
  ];
  const reader = `boundServiceAccounts[0].namespace=${everything.namespace},boundServiceAccounts[0].name=reader`;
  const all = [`service.port=${cluster.service.port}`, reader, ...values];
  await cluster.helm(...release, ...all.map((value) => `--set=${value}`));
  await cluster.patch("Service", "plimsoll", "plimsoll", { spec: LOOPBACK_SERVICE });
  if (!replica) cluster.startControllers(CONTROLLERS, "1s");
  const before = calls().length;
  const [{ args }] = (await cluster.get("Deployment", "plimsoll", "plimsoll")).spec.template.spec.containers;
  replica = await cluster.startPlimsoll({ args: args.slice(1) });
  return () =>
    expect(
      calls()
        .slice(before)
        .filter(({ code }) => code === 403),
    ).toEqual([]);
}

beforeAll(async () => {
  const policy = join(folderWith({ "policy.yaml": AUDIT_POLICY }), "policy.yaml");
  const apiServerFlags = [
    `--audit-policy-file=${policy}`,
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
  ];
  [cluster, prometheus] = await Promise.all([
    startCluster({ install: false, controllers: [], apiServerFlags }),
    startPrometheus(),
  ]);
  await Promise.all([cluster.apply(OTHERS_CRDS), prometheus.set("work", 2)]);
  everything = await openNamespace(cluster, "everything");
});

test(
  "Plimsoll uses every right that the chart grants, and needs no other",
  { timeout: 300_000 },
  async () => {
    const expectNoRefusal = await deploy("customMetrics.enabled=true");
    await untilCustomMetricsAvailable(cluster);
    const repeatAnEvent = await useEverything(cluster, everything, prometheus);

    const rights = await grantedRights();
    const allAreUsed = async () => {
      await repeatAnEvent();
      if (unused(rights).length > 0) throw new Error(`these are not:\n${unused(rights).join("\n")}`);
      return true;
    };
    await until("every right is used", allAreUsed, { timeout: 90_000, interval: 2_000 });
    expectNoRefusal();

    const more = { role: "test", verb: "delete", group: "", resource: "pods" };
    expect(unused([...rights, more])).toEqual(["delete pods.  in test"]);
  },
);

test("with Jobs and busy pods off, workloads scale, and the objects that need them say why not", async () => {
  const expectNoRefusal = await deploy("scaledJobs=false", "busyPods=false");
  await untilLeader([replica]);
  const space = await openNamespace(cluster, "features");
  const triggers = [prometheusTrigger(prometheus, "work")];
  await space.apply(
    [deployment("web", 0), scaledObject("web", triggers)],
    [deployment("spared", 4), scaledObject("spared", triggers, {}, { "plimsoll.dev/busy-pods": "working" })],
    scaledJob("encode", triggers),
  );
  await Promise.all([
    space.untilReplicas("web", 2),
    space.untilCondition("ScaledJob", "encode", "Ready", { status: "False", message: /--no-scaled-jobs/ }),
    space.untilCondition("ScaledObject", "spared", "BusyPods", {
      status: "Unknown",
      message: /--no-busy-pods/,
    }),
  ]);
  expect([await space.list("Job"), await space.replicas("spared")]).toEqual([[], 4]);

  await space.remove("ScaledObject", "spared");
  await space.untilGone("ScaledObject", "spared");
  expectNoRefusal();
});

test("with the controllers off, an HPA scales on an ExternalMetric", async () => {
  const expectNoRefusal = await deploy("controllers=false");
  const space = await openNamespace(cluster, "serving");
  const metric = externalMetric("work", prometheusTrigger(prometheus, "work"));
  await space.apply(deployment("web"), metric, hpa("web", "work", "1"));
  await space.untilReplicas("web", 2);
  expectNoRefusal();
});
