import { formatQuantity } from "../../scalers/support/quantity.js";
import type { GetMetricResponse } from "../readings/service.js";
import { METRICS_GROUP_VERSION } from "../resources/kinds.js";
import { rfc3339 } from "../telemetry/clock.js";

export const VALUE_LIST_KIND = "ExternalMetricValueList";

export interface ValueList {
  kind: typeof VALUE_LIST_KIND;
  apiVersion: string;
  metadata: object;
  items: {
    metricName: string;
    metricLabels: Readonly<Record<string, string>>;
    timestamp: string;
    value: string;
  }[];
}

export function toValueList(response: GetMetricResponse): ValueList {
  const timestamp = rfc3339(response.timestamp);
  return {
    kind: VALUE_LIST_KIND,
    apiVersion: METRICS_GROUP_VERSION,
    metadata: {},
    items: response.values.map(({ labels, value }) => ({
      metricName: response.name,
      metricLabels: labels,
      timestamp,
      value: formatQuantity(value),
    })),
  };
}
