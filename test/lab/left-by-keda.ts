// The fields that KEDA 2.20.2 was seen to leave on its objects, for tests of adoption.
import {
  credentials,
  deployment,
  jobTemplate,
  prometheusTrigger,
  scaledJob,
  scaledObject,
} from "./objects.js";

const finalizers = ["finalizer.keda.sh"];
const condition = (type, status, reason) => ({ type, status, reason });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true },
];

const labels = (name, owner) => ({
  "app.kubernetes.io/managed-by": "keda-operator",
  "app.kubernetes.io/name": name,
  "app.kubernetes.io/part-of": owner,
  "app.kubernetes.io/version": "main",
});

const activity = {
  lastActiveTime: "2026-01-05T09:14:35Z",
  triggersActivity: { "s0-prometheus": { isActive: true } },
  triggersTypes: "prometheus",
};

/** The ScaledObject `web` at 3 replicas on the series `web`, and the ScaledJob `work` with one Job on the series `work`. */
export async function leaveAsKedaWould(space, prometheus) {
  const withMetadata = (object, metadata) => ({
    ...object,
    metadata: { ...object.metadata, finalizers, ...metadata },
  });
  const [token, authentication] = credentials("token", { bearerToken: "left-behind" });
  const named = { "scaledobject.keda.sh/name": "web" };
  const trigger = {
    ...prometheusTrigger(prometheus, "web", "10", { authModes: "bearer" }),
    authenticationRef: { name: "token" },
  };
  const webSpec = {
    cooldownPeriod: undefined,
    maxReplicaCount: undefined,
    fallback: { behavior: "static", failureThreshold: 3, replicas: 2 },
  };
  const jobTargetRef = { template: { metadata: {}, ...jobTemplate({ resources: {} }).template } };

  const [web, work] = await space.apply(
    withMetadata(scaledObject("web", [trigger], webSpec), { labels: named }),
    withMetadata(scaledJob("work", [prometheusTrigger(prometheus, "work")], { jobTargetRef })),
    [token, withMetadata(authentication), deployment("web", 3)],
  );
  // KEDA's own write of empty fields raises the generation.
  await space.patch("ScaledJob", "work", { spec: { rollout: {}, scalingStrategy: {} } });

  const active = condition("Active", "True", "ScalerActive");
  const webStatus = {
    ...activity,
    authenticationsTypes: "token",
    conditions: [
      condition("Ready", "True", "ScaledObjectReady"),
      active,
      condition("Fallback", "False", "NoFallbackFound"),
      condition("Paused", "False"),
      condition("HPAActive", "True", "HPAActive"),
    ],
    externalMetricNames: ["s0-prometheus"],
    health: { "s0-prometheus": { numberOfFailures: 0, status: "Happy" } },
    hpaName: "keda-hpa-web",
    originalReplicaCount: 1,
    scaleTargetGVKR: { group: "apps", kind: "Deployment", resource: "deployments", version: "v1" },
    scaleTargetKind: "apps/v1.Deployment",
  };
  const workConditions = [
    condition("Ready", "True", "ScaledJobReady"),
    active,
    condition("Fallback", "Unknown"),
    condition("Paused", "False"),
  ];
  await space.patch("ScaledObject", "web", { status: webStatus }, "status");
  await space.patch(
    "ScaledJob",
    "work",
    { status: { ...activity, authenticationsTypes: "", conditions: workConditions } },
    "status",
  );
  await space.patch("TriggerAuthentication", "token", { status: { scaledobjects: "web" } }, "status");

  const external = {
    metric: { name: "s0-prometheus", selector: { matchLabels: named } },
    target: { type: "AverageValue", averageValue: "10" },
  };
  const [hpa, job] = await space.apply(
    {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: {
        name: "keda-hpa-web",
        labels: { ...labels("keda-hpa-web", "web"), ...named },
        ownerReferences: ownedBy(web),
      },
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
        minReplicas: 1,
        maxReplicas: 100,
        metrics: [{ type: "External", external }],
      },
    },
    {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: {
        name: "work-f44wt",
        generateName: "work-",
        labels: { ...labels("work", "work"), "scaledjob.keda.sh/name": "work" },
        annotations: { "scaledjob.keda.sh/generation": "2" },
        ownerReferences: ownedBy(work),
      },
      spec: {
        template: {
          ...jobTargetRef.template,
          metadata: { generateName: "work-", labels: { "scaledjob.keda.sh/name": "work" } },
        },
      },
    },
  );
  return { hpa, job };
}
