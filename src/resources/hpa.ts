// The parts of autoscaling/v2 that Plimsoll writes.
import type { V2MetricIdentifier, V2MetricSpec, V2MetricTarget } from "@kubernetes/client-node";
import { z } from "zod";
import { count } from "./fields.js";
import type { Condition, KubeObject } from "./object.js";

/** Helm renders an unset value as an empty string, and the API server would refuse an HPA that holds one. */
const unlessEmpty = <T>(value: T): T | undefined => (value === "" ? undefined : value);

const scalingRules = z
  .object({
    stabilizationWindowSeconds: count().optional(),
    selectPolicy: z.string().transform(unlessEmpty).optional(),
    policies: z.array(z.object({ type: z.string(), value: count(), periodSeconds: count() })).optional(),
    tolerance: z.union([z.string(), z.number()]).transform(unlessEmpty).optional(),
  })
  .optional();

export const behavior = z.object({ scaleUp: scalingRules, scaleDown: scalingRules });

export type Behavior = z.output<typeof behavior>;

/** A ScaledObject's condition while its HPA lacks a limit. The reason says which way the HPA must not scale. */
export const HPA_HELD = "HPAHeld";
export const HOLD_REASONS = { in: "ScaleInHeld", out: "ScaleOutHeld", both: "ScalingHeld" };

export type HpaMetric = V2MetricSpec;
export type MetricIdentifier = V2MetricIdentifier;
export type MetricTarget = V2MetricTarget;

export interface ScaleTargetRef {
  apiVersion: string;
  kind: string;
  name: string;
}

export interface Hpa extends KubeObject {
  spec: {
    scaleTargetRef: ScaleTargetRef;
    minReplicas?: number;
    maxReplicas: number;
    metrics?: HpaMetric[];
    behavior?: Behavior;
  };
  status?: {
    conditions?: Condition[];
    currentReplicas?: number;
    desiredReplicas?: number;
    lastScaleTime?: string;
    /** In the order of `spec.metrics`. */
    currentMetrics?: Partial<Record<Exclude<keyof HpaMetric, "type">, { current?: Partial<MetricTarget> }>>[];
  };
}

export interface Scale extends KubeObject {
  /** The API server leaves out a zero. */
  spec: { replicas?: number };
  status?: { replicas?: number; selector?: string };
}
