// An answer of the custom metrics API. Its two versions differ only in where an item names its metric.
import { MAX_RESPONSE_BYTES } from "../../scalers/contract/index.js";
import { formatQuantity } from "../../scalers/kit/quantity.js";
import { rfc3339 } from "../base/clock.js";
import type { GetCustomMetricRequest, GetCustomMetricResponse } from "../readings/service.js";
import type { LabelSelector } from "../resources/label-selector.js";
import { CUSTOM_API, type MetricsApi } from "../resources/metrics-apis.js";
import type { Selector } from "../resources/selector.js";

function asLabelSelector({ requirements }: Selector): LabelSelector | null {
  const matchLabels: Record<string, string> = {};
  const matchExpressions: LabelSelector["matchExpressions"] = [];
  for (const requirement of requirements) {
    if ("bound" in requirement) continue;
    const [only, ...more] = requirement.operator === "In" ? requirement.values : [];
    if (only !== undefined && more.length === 0) matchLabels[requirement.key] = only;
    else matchExpressions.push(requirement);
  }
  if (requirements.length === 0) return null;
  return { matchLabels, ...(matchExpressions.length > 0 && { matchExpressions }) };
}

export function toCustomValueList(
  api: MetricsApi,
  { namespace, name, selector: asked }: GetCustomMetricRequest,
  { kind: { apiVersion, kind }, timestamp: time, values }: GetCustomMetricResponse,
): object {
  const echo = asLabelSelector(asked);
  // Each item repeats it, which would make 85 MB of the longest selector and the most pods. The HPA does not read it.
  const selector = JSON.stringify(echo).length * values.length > MAX_RESPONSE_BYTES ? null : echo;
  const metric = api === CUSTOM_API ? { metric: { name, selector } } : { metricName: name, selector };
  const timestamp = rfc3339(time);
  return {
    kind: api.listKind,
    apiVersion: api.apiVersion,
    metadata: {},
    items: values.map(({ objectName, value }) => ({
      describedObject: { kind, namespace: namespace || undefined, name: objectName, apiVersion },
      ...metric,
      timestamp,
      value: formatQuantity(value),
    })),
  };
}
