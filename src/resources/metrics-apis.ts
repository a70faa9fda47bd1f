// The aggregated APIs that Plimsoll serves to the HPA.
import { apiRoot } from "./kinds.js";

export interface MetricsApi {
  group: string;
  version: string;
  apiVersion: string;
  /** The path that its URLs begin with. */
  root: string;
  /** The name of the APIService that registers it. */
  apiService: string;
  /** The kind of its answers. */
  listKind: string;
}

function metricsApi(group: string, version: string, listKind: string): MetricsApi {
  const apiVersion = `${group}/${version}`;
  return {
    group,
    version,
    apiVersion,
    root: apiRoot(apiVersion),
    apiService: `${version}.${group}`,
    listKind,
  };
}

const customApi = (version: string): MetricsApi =>
  metricsApi("custom.metrics.k8s.io", version, "MetricValueList");

export const EXTERNAL_API = metricsApi("external.metrics.k8s.io", "v1beta1", "ExternalMetricValueList");
export const CUSTOM_API = customApi("v1beta2");
/** The only version that prometheus-adapter's chart registers. */
export const CUSTOM_API_V1BETA1 = customApi("v1beta1");

/** Within a group, the preferred version is first. */
export const METRICS_APIS = [EXTERNAL_API, CUSTOM_API, CUSTOM_API_V1BETA1];
