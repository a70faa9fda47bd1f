// What to do while the HPA in the cluster has another range than the one that was decided, because a policy refuses
// or rewrites the update.
import type { Hpa } from "../../resources/hpa.js";
import type { Count, HpaRange } from "../count.js";

export interface Reachable {
  /** The count to set. The live HPA will not undo it. */
  replicas: number;
  /** The directions in which the HPA must be held through the value that it is served. */
  holdsIn: boolean;
  holdsOut: boolean;
}

const rangeIn = ({ spec: { minReplicas = 1, maxReplicas, behavior } }: Hpa): HpaRange => ({
  minReplicas,
  maxReplicas,
  scaleInPaused: behavior?.scaleDown?.selectPolicy === "Disabled",
  scaleOutPaused: behavior?.scaleUp?.selectPolicy === "Disabled",
});

interface Situation {
  current: number;
  isUnderQuota: boolean;
  /** The HPA is served whatever count it finds, as under a target wait, so it keeps any within its range. */
  keepsAnyCount: boolean;
  /** The HPA has an old threshold, so a value that is meant to keep its count would change it. */
  misreadsValues: boolean;
}

export function reachableWith(
  liveHpa: Hpa,
  { replicas, hpa: wanted }: Count,
  { current, isUnderQuota, keepsAnyCount, misreadsValues }: Situation,
): Reachable {
  const live = rangeIn(liveHpa);
  const holdsIn = !live.scaleInPaused && (wanted.scaleInPaused || live.minReplicas < wanted.minReplicas);
  const isRight = live.minReplicas === wanted.minReplicas && live.maxReplicas === wanted.maxReplicas;
  const lacksCeiling = live.maxReplicas > wanted.maxReplicas;
  // The HPA could leap past a share into another member's room, so it is held at once and the count is raised here.
  const lacksShare = lacksCeiling && isUnderQuota;
  // Below any other ceiling that could not be written, work must still get its pods from the HPA.
  const isAtCeiling = lacksCeiling && current >= wanted.maxReplicas;
  const holdsOut = !live.scaleOutPaused && (wanted.scaleOutPaused || isAtCeiling || lacksShare);
  const holds =
    misreadsValues && (holdsIn || holdsOut) ? { holdsIn: true, holdsOut: true } : { holdsIn, holdsOut };
  if (isRight || replicas === 0) return { replicas, ...holds };
  const inRange = Math.min(Math.max(replicas, live.minReplicas), live.maxReplicas);
  // An HPA leaves a workload at zero alone, so it cannot undo a sleep or a wake.
  const isKept = current === 0 || keepsAnyCount || (lacksShare && replicas > current);
  const passesShare = lacksShare && inRange > wanted.maxReplicas;
  return { replicas: isKept && !passesShare ? inRange : current, ...holds };
}
