// What the HPA controller asks the metrics APIs for an HPA, so that `explain` and `check` can ask the same.
import { builtInKind } from "../adapter/resource-names.js";
import type { Hpa, MetricIdentifier, MetricTarget } from "../resources/hpa.js";
import { type Kind, NAMESPACE, pathOf, POD, resourceName } from "../resources/kinds.js";
import { CUSTOM_API_V1BETA1, EXTERNAL_API, type MetricsApi } from "../resources/metrics-apis.js";
import type { UserCluster } from "./user-cluster.js";

export interface AskedMetric {
  source: "external" | "pods" | "object";
  /** Its place in `spec.metrics`. */
  index: number;
  metric: MetricIdentifier;
  target: MetricTarget;
  describedObject?: { apiVersion?: string; kind: string; name: string };
}

export const askedMetrics = ({ spec }: Hpa): AskedMetric[] =>
  (spec.metrics ?? []).flatMap((metric, index) =>
    (["external", "pods", "object"] as const).flatMap((source) => {
      const asked = metric[source];
      return asked ? [{ source, index, ...asked }] : [];
    }),
  );

/** Every provider of custom metrics has this version. */
export const apiFor = ({ source }: AskedMetric): MetricsApi =>
  source === "external" ? EXTERNAL_API : CUSTOM_API_V1BETA1;

export function selectorOf({ metric }: { metric: MetricIdentifier }): string {
  const { matchLabels = {}, matchExpressions = [] } = metric.selector ?? {};
  const expressions = matchExpressions.map(({ key, operator, values }) =>
    values?.length
      ? `${key} ${operator.toLowerCase()} (${values.join(",")})`
      : `${operator === "Exists" ? "" : "!"}${key}`,
  );
  return [...Object.entries(matchLabels).map((pair) => pair.join("=")), ...expressions].join(",");
}

/** `undefined` for an external metric. */
export async function describedKind(cluster: UserCluster, asked: AskedMetric): Promise<Kind | undefined> {
  if (!asked.describedObject) return asked.source === "pods" ? POD : undefined;
  const { apiVersion = "v1", kind } = asked.describedObject;
  const builtIn = builtInKind(resourceName({ apiVersion, plural: kind }));
  return builtIn ?? cluster.workloads.discovery.kindOf({ apiVersion, kind });
}

/** Rejects if the HPA's workload or the described kind cannot be found. */
export async function urlOf(cluster: UserCluster, hpa: Hpa, asked: AskedMetric): Promise<string> {
  const { namespace = "" } = hpa.metadata;
  const { apiVersion } = apiFor(asked);
  const { name } = asked.metric;
  const kind = await describedKind(cluster, asked);
  const search = new URLSearchParams({ [kind ? "metricLabelSelector" : "labelSelector"]: selectorOf(asked) });
  if (!kind) return `${pathOf({ apiVersion, plural: name.toLowerCase() }, namespace)}?${search.toString()}`;
  // Whatever name it has, the kind Namespace means the HPA's own.
  if (kind === NAMESPACE)
    return `${pathOf({ apiVersion, plural: "metrics" }, namespace, name)}?${search.toString()}`;
  if (asked.source === "pods") {
    const { scale } = await cluster.workloads.scaleOf(namespace, hpa.spec.scaleTargetRef);
    search.set("labelSelector", scale.status?.selector ?? "");
  }
  const object = asked.describedObject?.name ?? "*";
  return `${pathOf({ apiVersion, plural: resourceName(kind) }, namespace, object, name)}?${search.toString()}`;
}
