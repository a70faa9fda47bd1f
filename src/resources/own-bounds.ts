import { SCALED_JOB } from "./kinds.js";
import type { Manifest } from "./object.js";
import { DEFAULT_MAX_REPLICAS } from "./scaled-object.js";

/** The bounds in a ScaledObject's or ScaledJob's own spec. The rest of the spec may be invalid. */
export function ownBoundsOf(kind: string, { spec }: Pick<Manifest, "spec">): { min: number; max: number } {
  const { minReplicaCount: min = 0, maxReplicaCount: max } = (spec ?? {}) as Partial<Record<string, number>>;
  // A ScaledJob's minimum comes on top of the default.
  return { min, max: max ?? DEFAULT_MAX_REPLICAS + (kind === SCALED_JOB.kind ? min : 0) };
}
