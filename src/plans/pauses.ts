// What the pause annotations do. Only an object's current annotations decide: never its status, never memory.
import { counted } from "../base/counted.js";
import { CONTROL_PREFIX, isOn, PAUSED_REPLICAS, pausedReplicas } from "../resources/annotations.js";
import { SCALED_JOB } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";

export interface Pause {
  annotation: string;
  /** With `all`, no trigger is read and there is no HPA. */
  stops: "all" | "in" | "out";
  /** The count to hold, if it is not the current one. */
  replicas?: number;
  /** Such as `paused by the annotation autoscaling.keda.sh/paused: no Job starts`. */
  text: string;
}

const PAUSED = `${CONTROL_PREFIX}paused`;

const pause = (annotation: string, stops: Pause["stops"], effect: string): Pause => ({
  annotation,
  stops,
  text: `paused by the annotation ${annotation}: ${effect}`,
});

/** Either one pause that stops everything, or one for each direction that is stopped. */
export function pausesOf(object: KubeObject, kind = object.kind): Pause[] {
  const isPaused = isOn(object, "paused");
  if (kind === SCALED_JOB.kind) return isPaused ? [pause(PAUSED, "all", "no Job starts")] : [];
  const replicas = pausedReplicas(object);
  if (typeof replicas === "number") {
    const effect = `there is no HPA, and the workload is held at ${counted(replicas, "replica")}`;
    return [{ ...pause(PAUSED_REPLICAS, "all", effect), replicas }];
  }
  if (isPaused) return [pause(PAUSED, "all", "there is no HPA, and the count is left alone")];
  return (["in", "out"] as const)
    .filter((way) => isOn(object, `paused-scale-${way}`))
    .map((way) => pause(`${PAUSED}-scale-${way}`, way, `it does not scale ${way}`));
}

export const fullPauseOf = (object: KubeObject, kind = object.kind): Pause | undefined =>
  pausesOf(object, kind).find(({ stops }) => stops === "all");
