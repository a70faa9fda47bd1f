// Manifests for end-to-end tests. Each takes only what a test cares about.
const KEDA = "keda.sh/v1alpha1";

const podTemplate = (name, container) => ({
  metadata: { labels: { app: name } },
  spec: { containers: [{ name: "main", image: "worker:1", ...container }] },
});

export const deployment = (name, replicas = 1, container = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: { replicas, selector: { matchLabels: { app: name } }, template: podTemplate(name, container) },
});

export function statefulSet(name, replicas = 1) {
  const { spec, ...rest } = deployment(name, replicas);
  // Pods never become ready here, and the default policy would wait for each.
  return { ...rest, kind: "StatefulSet", spec: { ...spec, podManagementPolicy: "Parallel" } };
}

export const secret = (name, stringData) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

/** A Secret, and a TriggerAuthentication of the same name that passes each key on as a parameter. */
export const credentials = (name, values) => [
  secret(name, values),
  {
    apiVersion: KEDA,
    kind: "TriggerAuthentication",
    metadata: { name },
    spec: { secretTargetRef: Object.keys(values).map((key) => ({ parameter: key, name, key })) },
  },
];

export const externalMetric = (name, spec) => ({
  apiVersion: "plimsoll.dev/v1alpha1",
  kind: "ExternalMetric",
  metadata: { name },
  spec,
});

export const hpa = (name, metric, averageValue, matchLabels) => ({
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name },
  spec: {
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
    minReplicas: 1,
    maxReplicas: 10,
    metrics: [
      {
        type: "External",
        external: {
          metric: { name: metric, selector: matchLabels && { matchLabels } },
          target: { type: "AverageValue", averageValue },
        },
      },
    ],
  },
});

export const scaledObject = (name, triggers, spec = {}, annotations = undefined) => ({
  apiVersion: KEDA,
  kind: "ScaledObject",
  metadata: { name, annotations },
  spec: {
    scaleTargetRef: { name },
    pollingInterval: 1,
    cooldownPeriod: 1,
    maxReplicaCount: 10,
    triggers,
    ...spec,
  },
});

export const jobTemplate = (container = {}) => ({
  template: {
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: "worker:1", ...container }] },
  },
});

export const scaledJob = (name, triggers, spec = {}) => ({
  apiVersion: KEDA,
  kind: "ScaledJob",
  metadata: { name },
  spec: { jobTargetRef: jobTemplate(), pollingInterval: 1, triggers, ...spec },
});

export const prometheusTrigger = ({ url }, query, threshold = "1", metadata = {}) => ({
  type: "prometheus",
  metadata: { serverAddress: url, query, threshold, ...metadata },
});

/** Needs `credentials("db", { connection })` in the namespace. */
export const postgresTrigger = (query, targetQueryValue = "1") => ({
  type: "postgresql",
  metadata: { query, targetQueryValue },
  authenticationRef: { name: "db" },
});

export const AWS_KEYS = { awsAccessKeyID: "testing", awsSecretAccessKey: "not-a-real-key" };

/** Needs `credentials("aws", AWS_KEYS)` in the namespace. */
export const sqsTrigger = ({ endpoint }, queueURL, queueLength = "1") => ({
  type: "aws-sqs-queue",
  metadata: { queueURL, queueLength, awsRegion: "us-east-1", awsEndpoint: endpoint },
  authenticationRef: { name: "aws" },
});

export const scalingSchedule = (name, windows, spec = {}) => ({
  apiVersion: "plimsoll.dev/v1alpha1",
  kind: "ScalingSchedule",
  metadata: { name },
  spec: { selector: {}, windows, ...spec },
});

export const clusterScalingSchedule = (...given) => ({
  ...scalingSchedule(...given),
  kind: "ClusterScalingSchedule",
});

export const scalingQuota = (name, limit, spec = {}) => ({
  apiVersion: "plimsoll.dev/v1alpha1",
  kind: "ScalingQuota",
  metadata: { name },
  spec: { selector: {}, limit, ...spec },
});

/** Hands a metrics API to a Service that is not Plimsoll's. */
export const apiService = (service, { group = "external.metrics.k8s.io", ...spec } = {}) => ({
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  metadata: { name: `v1beta1.${group}` },
  spec: { group, version: "v1beta1", groupPriorityMinimum: 100, versionPriority: 100, service, ...spec },
});
