// What Kubernetes' HPA controller makes of a metric, and the defaults that it and the API server fill in.
import { parseQuantity } from "../../scalers/kit/quantity.js";
import type { Behavior } from "./hpa.js";

/** These three are flags of kube-controller-manager. */
export const HPA_PERIOD_MS = 15_000;
export const HPA_DOWNSCALE_WINDOW_SECONDS = 300;
const DEFAULT_TOLERANCE = 0.1;

type Policy = { type: string; value: number; periodSeconds: number };

const policy = (type: string, value: number): Policy => ({ type, value, periodSeconds: 15 });

/** What the API server adds to a `behavior` that leaves it out. */
export const DEFAULT_BEHAVIOR = {
  scaleUp: {
    stabilizationWindowSeconds: 0,
    selectPolicy: "Max",
    policies: [policy("Pods", 4), policy("Percent", 100)],
  },
  scaleDown: { selectPolicy: "Max", policies: [policy("Percent", 100)] },
} satisfies Behavior;

export interface Scaling {
  target: number;
  /** With `Value` the target is for the whole workload. Otherwise it is for each pod. */
  metricType?: string;
}

/** In thousandths, as the controller has them, or 0.3 / 0.1 would round the wrong way. */
const milli = (value: number): number => Math.round(value * 1000);

export const ratioOf = (value: number, target: number): number => milli(value) / milli(target);

/** The count that a value asks for, before the HPA's tolerance, range and behavior. `pods` are the ready ones. */
export const replicasFor = (value: number, { target, metricType }: Scaling, pods: number): number =>
  Math.ceil(((metricType === "Value" ? pods : 1) * milli(value)) / milli(target));

/** The value that asks for `replicas`. It is rounded down, because the HPA rounds the count up. */
export const valueFor = (replicas: number, { target, metricType }: Scaling, pods: number): number =>
  Math.floor((milli(target) * replicas) / (metricType === "Value" ? pods : 1)) / 1000;

/** How far from 1 the `ratio` of a metric to its target may be before the HPA acts on it. */
export const toleranceFor = (ratio: number, behavior: Behavior | undefined): number =>
  parseQuantity(String(behavior?.[ratio > 1 ? "scaleUp" : "scaleDown"]?.tolerance ?? "")) ??
  DEFAULT_TOLERANCE;

export function isTolerated(ratio: number, behavior: Behavior | undefined): boolean {
  const tolerance = toleranceFor(ratio, behavior);
  return ratio >= 1 - tolerance && ratio <= 1 + tolerance;
}
