// The HPA ignores a metric that is close to its target, which looks like a fault to whoever expects an exact count.
import { counted } from "../../base/counted.js";
import { askedBy } from "../../plans/hpa-status.js";
import type { Hpa } from "../../resources/hpa.js";
import { isTolerated, toleranceFor } from "../../resources/hpa-formula.js";

export const TOLERANCE_REMEDY =
  "None is needed if that is close enough. Otherwise lower behavior.scaleUp.tolerance and behavior.scaleDown.tolerance, " +
  "where your Kubernetes has them. For an exact floor or ceiling at set times, use a ScalingSchedule.";

/** Says so, if only the HPA's tolerance keeps it from the count that its metrics ask for. */
export function describeTolerance(hpa: Hpa): string | undefined {
  const { spec, status } = hpa;
  const { currentReplicas: current = 0, desiredReplicas } = status ?? {};
  const { replicas, ratio } = askedBy(hpa);
  const wanted = Math.min(Math.max(replicas, spec.minReplicas ?? 1), spec.maxReplicas);
  const tolerance = toleranceFor(ratio, spec.behavior);
  if (desiredReplicas !== current || wanted === current || !isTolerated(ratio, spec.behavior))
    return undefined;
  return `its metrics ask for ${counted(wanted, "replica")}, but it stays at ${current}: that is within the HPA's tolerance of ${Math.round(tolerance * 100)}%`;
}
