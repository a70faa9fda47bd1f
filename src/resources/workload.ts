// Pods, and the workloads that have a template for them.
import type { V1Container, V1ContainerStatus, V1PodSpec } from "@kubernetes/client-node";
import type { ScaleTargetRef } from "./hpa.js";
import type { KubeObject } from "./object.js";

export type Container = V1Container;
/** A manifest may lack even its containers. */
export type PodSpec = Partial<V1PodSpec>;

export interface PodTemplate {
  metadata?: { generateName?: string; labels?: Record<string, string> };
  spec?: PodSpec;
}

export interface Workload extends KubeObject {
  spec?: { template?: PodTemplate; workloadRef?: Partial<ScaleTargetRef>; ordinals?: { start?: number } };
  /** Where the kind PodTemplate has it. */
  template?: PodTemplate;
}

export interface Pod extends KubeObject {
  spec?: PodSpec;
  status?: {
    phase?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
    initContainerStatuses?: V1ContainerStatus[];
    containerStatuses?: V1ContainerStatus[];
  };
}
