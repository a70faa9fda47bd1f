import { formatQuantity } from "../../scalers/kit/quantity.js";
import type { GetMetricRequest, GetMetricResponse } from "../readings/service.js";
import { rfc3339 } from "../base/clock.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";

export interface ValueList {
  kind: string;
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
    kind: EXTERNAL_API.listKind,
    apiVersion: EXTERNAL_API.apiVersion,
    metadata: {},
    items: response.values.map(({ labels, value }) => ({
      metricName: response.name,
      metricLabels: labels,
      timestamp,
      value: formatQuantity(value),
    })),
  };
}

const MOST_REMEMBERED_SERIES = 8;
const LONGEST_REMEMBERED_JSON = 4_096;

const isSame = (a: GetMetricResponse, b: GetMetricResponse): boolean =>
  a.name === b.name &&
  a.timestamp === b.timestamp &&
  a.values.length === b.values.length &&
  a.values.every(({ labels, value }, at) => labels === b.values[at]?.labels && value === b.values[at].value);

/** Serializes a query's answer again only when it has changed. */
export class ValueListWriter {
  readonly #last = new WeakMap<GetMetricRequest, { response: GetMetricResponse; json: string }>();

  write(query: GetMetricRequest, response: GetMetricResponse): string {
    const last = this.#last.get(query);
    if (last && isSame(last.response, response)) return last.json;
    const json = JSON.stringify(toValueList(response));
    if (response.values.length <= MOST_REMEMBERED_SERIES && json.length <= LONGEST_REMEMBERED_JSON)
      this.#last.set(query, { response, json });
    return json;
  }
}
