// Gives Plimsoll a cause for every kind of call that it can make.
import { runFirstPod } from "../lab/custom-metrics.js";
import {
  clusterScalingSchedule,
  deployment,
  externalMetric,
  jobTemplate,
  prometheusTrigger,
  scaledJob,
  scaledObject,
  scalingQuota,
  scalingSchedule,
  secret,
} from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { until } from "../lab/wait.js";

const KEDA = "keda.sh/v1alpha1";
const EVENTING = "eventing.keda.sh/v1alpha1";
const PAUSED = "autoscaling.keda.sh/paused";

const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name }, ...rest });

function crd(group, kind, scope, subresources) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1alpha1", served: true, storage: true, schema, subresources }];
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, {
    spec: { group, scope, names: { kind, plural }, versions },
  });
}

/** Stand-ins for the kinds of other projects that the roles name. */
export const OTHERS_CRDS = [
  crd("argoproj.io", "Rollout", "Namespaced", {
    scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
  }),
  crd("eventing.keda.sh", "CloudEventSource", "Namespaced"),
  crd("eventing.keda.sh", "ClusterCloudEventSource", "Cluster"),
];

/** Each kind of workload, with credentials from its variables, a Secret, a ConfigMap and a ServiceAccount. */
async function scaleWithCredentials(cluster, space, trigger) {
  const stores = [
    secret("login", { key: "secret" }),
    object("v1", "ConfigMap", "login", { data: { key: "a" } }),
  ];
  const fromStores = {
    secretTargetRef: [{ parameter: "bearerToken", name: "login", key: "key" }],
    configMapTargetRef: [{ parameter: "bearerToken", name: "login", key: "key" }],
  };
  await cluster.apply(stores, { namespace: "plimsoll" });
  await space.apply(
    stores,
    object("v1", "ServiceAccount", "reader"),
    object(KEDA, "ClusterTriggerAuthentication", "login", {
      metadata: { name: "login", annotations: { "plimsoll.dev/allowed-namespaces": space.namespace } },
      spec: fromStores,
    }),
    object(KEDA, "TriggerAuthentication", "login", {
      spec: {
        ...fromStores,
        env: [{ parameter: "bearerToken", name: "TOKEN" }],
        boundServiceAccountToken: [{ parameter: "bearerToken", serviceAccountName: "reader" }],
      },
    }),
  );
  const triggers = ["TriggerAuthentication", "ClusterTriggerAuthentication"].map((kind) => ({
    ...trigger,
    metadata: { ...trigger.metadata, authModes: "bearer" },
    authenticationRef: { kind, name: "login" },
  }));
  const kinds = ["Deployment", "StatefulSet", "ReplicaSet", "Rollout"];
  await Promise.all(
    kinds.map(async (kind) => {
      const [name, apiVersion] = [
        kind.toLowerCase(),
        kind === "Rollout" ? "argoproj.io/v1alpha1" : "apps/v1",
      ];
      await space.apply(
        { ...deployment(name, 0, { env: [{ name: "TOKEN", value: "secret" }] }), apiVersion, kind },
        scaledObject(name, triggers, { scaleTargetRef: { apiVersion, kind, name } }),
      );
      await until(`the ${kind} has woken`, async () => (await space.replicas(name, kind)) > 0);
    }),
  );
}

async function runJobs(space, trigger) {
  const paused = scaledJob("encode", [trigger]);
  paused.metadata.annotations = { [PAUSED]: "true" };
  const [{ metadata }] = await space.apply(paused);
  // Someone else's Job has the first name.
  await space.apply(
    object("batch/v1", "Job", `encode-${metadata.uid.slice(0, 6)}-1`, { spec: jobTemplate() }),
  );
  await space.annotate("ScaledJob", "encode", { [PAUSED]: null });
  const jobs = () => space.list("Job", "scaledjob.keda.sh/name=encode");
  await until("Jobs run", async () => (await jobs()).length === 2);
  await space.patch("ScaledJob", "encode", { spec: { maxReplicaCount: 5 } });
  await until("they have the new generation", async () =>
    (await jobs()).every((job) => job.metadata.annotations["scaledjob.keda.sh/generation"] === "2"),
  );
  await space.patch("ScaledJob", "encode", { spec: { jobTargetRef: jobTemplate({ image: "worker:2" }) } });
}

async function sparePods(cluster, space, prometheus, trigger) {
  await space.apply(deployment("spared"));
  const pod = await runFirstPod(space, "spared");
  await prometheus.set("busy", 1, { pod });
  await space.apply(
    externalMetric("busy", { ...prometheusTrigger(prometheus, "busy") }),
    scaledObject("spared", [trigger], {}, { "plimsoll.dev/busy-pods": "busy" }),
  );
  await space.untilCondition("ScaledObject", "spared", "BusyPods", { reason: "PodsBusy" });
  await cluster.request(
    "GET",
    `/apis/custom.metrics.k8s.io/v1beta2/namespaces/${space.namespace}/pods/*/busy`,
  );
}

async function clearKedasFinalizers(space, trigger) {
  for (const left of [
    scaledJob("left", [trigger], { maxReplicaCount: 1 }),
    object(KEDA, "TriggerAuthentication", "left", { spec: {} }),
    object(KEDA, "ClusterTriggerAuthentication", "left", { spec: {} }),
    object(EVENTING, "CloudEventSource", "left"),
    object(EVENTING, "ClusterCloudEventSource", "left"),
  ]) {
    await space.apply({ ...left, metadata: { name: "left", finalizers: ["finalizer.keda.sh"] } });
    await space.remove(left.kind, "left");
    await space.untilGone(left.kind, "left");
  }
}

/** Resolves with a function to call again and again, since an Event is repeated only after a minute. */
export async function useEverything(cluster, space, prometheus) {
  const trigger = prometheusTrigger(prometheus, "work");
  let isPaused = false;
  const togglePause = () =>
    space.annotate("ScaledObject", "toggled", { [PAUSED]: `${(isPaused = !isPaused)}` });
  await space.apply(deployment("toggled"), scaledObject("toggled", [trigger]));
  await space.untilReplicas("toggled", 2);
  await togglePause();

  const past = [{ name: "past", until: "2000-01-01T00:00:00Z", minReplicas: 1 }];
  const url = `http://api.${space.namespace}.svc/`;
  await space.apply(
    scalingSchedule("past", past),
    scalingQuota("ample", 100),
    { ...scalingQuota("ample", 100), kind: "ClusterScalingQuota" },
    clusterScalingSchedule("past", past, { namespaceSelector: { matchLabels: { any: "label" } } }),
    // The Service has no endpoints, so nothing is dialled.
    externalMetric("pods", {
      type: "metrics-api",
      metadata: { url, valueLocation: "value", aggregateFromKubeServiceEndpoints: "true" },
    }),
    // With no request, LimitRanges are searched for a default.
    deployment("cpu"),
    scaledObject("cpu", [{ type: "cpu", metricType: "Utilization", metadata: { value: "50" } }, trigger]),
    // Only the HPA remembers the target of an external scaler that is down.
    deployment("down"),
    scaledObject(
      "down",
      [{ type: "external", metadata: { scalerAddress: `127.0.0.1:${await freePort()}` } }],
      {
        fallback: { failureThreshold: 1, replicas: 2 },
      },
    ),
    // The role is looked for on the workload's ServiceAccount. There is none, so no cloud is asked.
    object(KEDA, "TriggerAuthentication", "role", {
      spec: { podIdentity: { provider: "aws", identityOwner: "workload" } },
    }),
    deployment("role"),
    scaledObject("role", [{ ...trigger, authenticationRef: { name: "role" } }]),
    // It may be KEDA's, so its holder is looked for.
    object("coordination.k8s.io/v1", "Lease", "operator.keda.sh", {
      spec: {
        holderIdentity: "keda-operator_1",
        leaseDurationSeconds: 60,
        renewTime: new Date().toISOString().replace("Z", "000Z"),
      },
    }),
  );
  await cluster.patch("Secret", "plimsoll", "plimsoll-ca", { data: { "tls.crt": "", "tls.key": "" } });
  await Promise.all([
    scaleWithCredentials(cluster, space, trigger),
    runJobs(space, trigger),
    sparePods(cluster, space, prometheus, trigger),
    clearKedasFinalizers(space, trigger),
  ]);
  await space.patch("ScaledObject", "deployment", { spec: { maxReplicaCount: 9 } });
  return togglePause;
}
