// The one door to values, shaped like a gRPC service: typed messages, a deadline and a signal per call,
// and a MetricError with a gRPC status code for every failure.
import type { Kind } from "../resources/kinds.js";
import type { Selector } from "../resources/selector.js";

export interface CallOptions {
  /** How long this caller waits. The read behind it has its own timeout, and outlives the caller. */
  deadlineMs?: number;
  signal?: AbortSignal;
}

export interface GetMetricRequest {
  namespace: string;
  /** In any case: the HPA sends it in lower case. */
  name: string;
  selector: Selector;
}

export interface MetricValue {
  labels: Readonly<Record<string, string>>;
  /** Finite, not negative, and exact to 0.001. */
  value: number;
}

export interface GetMetricResponse {
  name: string;
  /** When the reading arrived, in wall-clock milliseconds. */
  timestamp: number;
  values: readonly MetricValue[];
  /** The reading's note, if the true values may be higher and an HPA must not scale in on them. */
  lowerBound?: string;
}

/** A metric that describes Kubernetes objects. `selector` picks among its series. */
export interface GetCustomMetricRequest extends GetMetricRequest {
  /** Empty for cluster-scoped objects. */
  namespace: string;
  /** Plural, with its group, as in `ingresses.networking.k8s.io`. */
  resource: string;
  /** `*` is every object that `objectSelector` picks. */
  objectName: string;
  objectSelector: Selector;
}

export interface GetCustomMetricResponse {
  kind: Kind;
  timestamp: number;
  /** An object whose value is unknown is left out. */
  values: readonly { objectName: string; value: number }[];
  lowerBound?: string;
}

export interface MetricsService {
  /** NOT_FOUND means that nothing here defines the name; a selector that matches nothing gives no values. */
  getMetric(request: GetMetricRequest, options?: CallOptions): Promise<GetMetricResponse>;
  getCustomMetric(request: GetCustomMetricRequest, options?: CallOptions): Promise<GetCustomMetricResponse>;
}
