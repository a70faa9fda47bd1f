export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

function kind(apiVersion: string, name: string, scope: "Namespaced" | "Cluster" = "Namespaced"): Kind {
  return { apiVersion, kind: name, plural: `${name.toLowerCase()}s`, namespaced: scope === "Namespaced" };
}

export const EXTERNAL_METRIC = kind("plimsoll.dev/v1alpha1", "ExternalMetric");
export const SCALING_SCHEDULE = kind("plimsoll.dev/v1alpha1", "ScalingSchedule");
export const CLUSTER_SCALING_SCHEDULE = kind("plimsoll.dev/v1alpha1", "ClusterScalingSchedule", "Cluster");
export const SCALING_QUOTA = kind("plimsoll.dev/v1alpha1", "ScalingQuota");
export const CLUSTER_SCALING_QUOTA = kind("plimsoll.dev/v1alpha1", "ClusterScalingQuota", "Cluster");
export const SCALING_HISTORY = {
  ...kind("plimsoll.dev/v1alpha1", "ScalingHistory"),
  plural: "scalinghistories",
};
export const SCALED_OBJECT = kind("keda.sh/v1alpha1", "ScaledObject");
export const SCALED_JOB = kind("keda.sh/v1alpha1", "ScaledJob");
export const TRIGGER_AUTHENTICATION = kind("keda.sh/v1alpha1", "TriggerAuthentication");
export const CLUSTER_TRIGGER_AUTHENTICATION = kind(
  "keda.sh/v1alpha1",
  "ClusterTriggerAuthentication",
  "Cluster",
);
export const EVENT_SOURCES = [
  kind("eventing.keda.sh/v1alpha1", "CloudEventSource"),
  kind("eventing.keda.sh/v1alpha1", "ClusterCloudEventSource", "Cluster"),
];

export const NAMESPACE = kind("v1", "Namespace", "Cluster");
export const SECRET = kind("v1", "Secret");
export const CONFIG_MAP = kind("v1", "ConfigMap");
export const SERVICE_ACCOUNT = kind("v1", "ServiceAccount");
export const SERVICE = kind("v1", "Service");
export const POD = kind("v1", "Pod");
export const EVENT = kind("v1", "Event");
export const LIMIT_RANGE = kind("v1", "LimitRange");
export const DEPLOYMENT = kind("apps/v1", "Deployment");
export const STATEFUL_SET = kind("apps/v1", "StatefulSet");
export const JOB = kind("batch/v1", "Job");
export const HPA = kind("autoscaling/v2", "HorizontalPodAutoscaler");
export const LEASE = kind("coordination.k8s.io/v1", "Lease");
export const API_SERVICE = kind("apiregistration.k8s.io/v1", "APIService", "Cluster");
export const CRD = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "Cluster");
export const WEBHOOK_CONFIGURATION = kind(
  "admissionregistration.k8s.io/v1",
  "ValidatingWebhookConfiguration",
  "Cluster",
);
export const CLUSTER_ROLE_BINDING = kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "Cluster");
export const TOKEN_REVIEW = kind("authentication.k8s.io/v1", "TokenReview", "Cluster");
export const SUBJECT_ACCESS_REVIEW = kind("authorization.k8s.io/v1", "SubjectAccessReview", "Cluster");

export const groupOf = (apiVersion: string): string =>
  apiVersion.includes("/") ? apiVersion.replace(/\/.*/, "") : "";

export const apiRoot = (apiVersion: string): string =>
  `/${groupOf(apiVersion) ? "apis" : "api"}/${apiVersion}`;

/** As RBAC rules and `kubectl` spell it, such as `scaledjobs.keda.sh`. */
export const resourceName = ({ apiVersion, plural }: Pick<Kind, "apiVersion" | "plural">): string =>
  [plural, groupOf(apiVersion)].filter(Boolean).join(".");

export function pathOf(
  { apiVersion, plural }: Pick<Kind, "apiVersion" | "plural">,
  namespace?: string,
  name?: string,
  subresource?: string,
): string {
  const segments = [...(namespace ? ["namespaces", namespace] : []), plural, name, subresource];
  return [
    apiRoot(apiVersion),
    ...segments.filter((segment) => segment !== undefined).map(encodeURIComponent),
  ].join("/");
}
