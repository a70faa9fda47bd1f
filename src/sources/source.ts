import type { ListRequest, MetricError } from "../../scalers/contract/index.js";
import type { Grant } from "../../scalers/kit/token-cache.js";
import type { ByteBudget } from "../base/byte-budget.js";
import type { Store } from "../kube/store.js";
import type { ScaleTargetRef } from "../resources/hpa.js";
import type { Kind } from "../resources/kinds.js";
import { type KubeObject, type Manifest, objectKey } from "../resources/object.js";

export interface Reference {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

export const referenceTo = (
  { apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">,
  namespace: string | undefined,
  name: string,
): Reference => ({ apiVersion, kind, namespace, name });

export const referenceKey = ({ apiVersion, kind, namespace, name }: Reference): string =>
  `${apiVersion}/${kind} ${objectKey(namespace, name)}`;

export const describeReference = ({ kind, namespace, name }: Reference): string =>
  `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

export type Fetch = <T extends KubeObject>(reference: Reference) => Promise<T | undefined>;

/** What only a cluster can answer. */
export interface LiveCluster {
  list(namespace: string, request: ListRequest, signal: AbortSignal): AsyncIterable<unknown>;
  replicas(namespace: string, target: ScaleTargetRef): Promise<number>;
  readyPods(namespace: string, target: ScaleTargetRef): Promise<number>;
  /** The label selector of the workload's pods, if it exists and has one. */
  podSelector(namespace: string, target: ScaleTargetRef): Promise<string | undefined>;
  /** Mints a new one. */
  serviceAccountToken(namespace: string, name: string): Promise<Grant<string>>;
  /** The target that an HPA holds for one of its external metrics. */
  hpaTarget(namespace: string, hpaName: string, metricName: string): Promise<number | undefined>;
}

/** Where definitions and their credentials come from: a cluster, or files. */
export interface ObjectSource {
  /** The objects of one custom resource. */
  store(kind: Kind): Store<Manifest>;
  /** The error for a definition that is not in its store: NOT_FOUND only if it surely does not exist. */
  explainAbsence(kind: Kind, namespace: string, name: string): MetricError;
  /** `undefined` if there is no such object. The source reports changes to it until `forget`. */
  fetch: Fetch;
  forget(key: string): void;
  onReferenceChange(listener: (key: string) => void): void;
  live?: LiveCluster;
  /** What its objects count against, if anything. Answers and credentials then share it. */
  budget?: ByteBudget;
}
