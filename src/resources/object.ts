import type { V1OwnerReference } from "@kubernetes/client-node";

export type OwnerReference = V1OwnerReference;

/** The client's own type has Dates where the API server sends text. */
export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: {
    manager?: string;
    subresource?: string;
    time?: string;
    fieldsV1?: Record<string, object>;
  }[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** An object whose spec has not been validated yet. */
export interface Manifest<Status = unknown> extends KubeObject {
  spec?: unknown;
  status?: Status;
  /** Why Plimsoll keeps the object without its spec, if it does. */
  tooLarge?: string;
}

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  /** Only on the conditions of Kubernetes' own kinds. */
  lastTransitionTime?: string;
}

export const objectKey = (namespace: string | undefined, name: string): string =>
  `${namespace ?? ""}/${name}`;

export const keyOf = ({ metadata }: KubeObject): string => objectKey(metadata.namespace, metadata.name);

export const controllerOf = ({ metadata }: KubeObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** Status and metadata change often, and mean nothing for a definition. Files have no generation. */
export function sameSpec(before: Manifest, after: Manifest): boolean {
  const { generation, uid } = before.metadata;
  return (
    generation !== undefined &&
    generation === after.metadata.generation &&
    uid === after.metadata.uid &&
    before.tooLarge === after.tooLarge
  );
}

/** A workload's resourceVersion moves with every pod, but its generation only with its spec. */
export const specVersionOf = ({ metadata }: KubeObject): string =>
  `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
