import { triggerIndexOf } from "./names.js";
import type { ScaledObjectSpec, ScaledObjectStatus } from "./scaled-object.js";

export type Fallback = NonNullable<ScaledObjectSpec["fallback"]>;

/** By position, since a trigger's metric name may be unknown while its backend fails. */
export function failuresOf(health: ScaledObjectStatus["health"], triggerIndex: number): number {
  const counts = Object.entries(health ?? {}).map(([metric, { numberOfFailures = 0 }]) =>
    triggerIndexOf(metric) === triggerIndex ? numberOfFailures : 0,
  );
  return Math.max(0, ...counts);
}

/** Only a backend's failure counts. A trigger with no binding is misconfigured, and must not shrink a workload. */
export function isFallingBack(
  fallback: Fallback | undefined,
  health: ScaledObjectStatus["health"],
  { index, binding }: { index: number; binding?: object },
): boolean {
  return (
    fallback !== undefined && binding !== undefined && failuresOf(health, index) > fallback.failureThreshold
  );
}

export const needsCurrentReplicas = ({ behavior }: Fallback): boolean =>
  behavior.startsWith("currentReplicas");

export function fallbackReplicas({ behavior, replicas }: Fallback, current: number): number {
  switch (behavior) {
    case "currentReplicas":
      return current;
    case "currentReplicasIfHigher":
      return Math.max(current, replicas);
    case "currentReplicasIfLower":
      return Math.min(current, replicas);
    case "static":
    case "scalingModifiers":
      return replicas;
  }
}
