// How many replicas, and why. Everything that sets, shows or explains a count gets it from here.
//
//   demand ─► limits, in order ─► the count to set now, the HPA's range, and the limit that decided

export interface Reason {
  /** One word, for programs. */
  code: string;
  /** For people, to follow "limited by": `its busy pods`, `the window day of ScalingSchedule office-hours`. */
  name: string;
}

/** Where two limits disagree, the later one in the list wins. */
export interface Limit {
  min?: number;
  max?: number;
  reason: Reason;
  /**
   * A limit with no kind is always in force, and becomes an end of the HPA's range.
   * - `idle` applies only while there is no work.
   * - `hold` keeps the current count. The HPA gets it as `selectPolicy: Disabled`, which fits any count.
   * - `served` works through the metric's value, so the HPA gets there at its own pace.
   */
  kind?: "idle" | "hold" | "served";
}

/** `cooling`: there is no work, but there was lately. `unknown`: none was seen, but not everything could be read. */
export type Activity = "active" | "cooling" | "idle" | "unknown";

export interface Demand {
  activity: Activity;
  /** What the work needs, before any limit. */
  replicas: number;
  /** Set to scale out to `replicas` in one step. Otherwise that is left to the HPA. */
  atOnce?: boolean;
  /** A count to go to now, in either direction. The HPA's metric must ask for the same count, or the HPA undoes it. */
  setTo?: number;
}

/** A count, and the limit that made it so, if one did. */
export interface Bound {
  replicas: number;
  reason?: Reason;
}

export interface Range {
  min: Bound;
  max: Bound;
}

export interface HpaRange {
  minReplicas: number;
  maxReplicas: number;
  scaleInPaused: boolean;
  scaleOutPaused: boolean;
}

/** `replicas` is the count to set now. It is the current one wherever the HPA decides. */
export interface Count extends Bound {
  /** It is at its idle count, or goes there now. */
  isIdle: boolean;
  /** What the limits allow of the demand, which is where the HPA is heading. */
  allowed: Bound;
  range: Range;
  hpa: HpaRange;
}

export function applyLimits(replicas: number, limits: readonly Limit[]): Bound {
  let bound: Bound = { replicas };
  for (const { min = 0, max = Infinity, reason, kind } of limits) {
    const limited = Math.min(Math.max(bound.replicas, min), max);
    // A quota's share follows a hold, so where they are equal the hold is the cause.
    const isHeld = kind === "hold" && limited === max && replicas > max;
    if (limited !== bound.replicas || isHeld) bound = { replicas: limited, reason };
  }
  return bound;
}

/** The fewest and the most replicas that the limits with no kind allow. */
export function rangeOf(limits: readonly Limit[]): Range {
  const standing = limits.filter(({ kind }) => kind === undefined);
  return { min: applyLimits(0, standing), max: applyLimits(Infinity, standing) };
}

/** An HPA moves a count into its range even in a disabled direction, so a hold widens the range to take the count in. */
function hpaRangeOf(limits: readonly Limit[]): HpaRange {
  // An HPA leaves a workload at zero alone, whatever its minimum.
  const lower = limits.map((each) =>
    each.kind === "hold" ? { ...each, min: 0, max: each.max || Infinity } : each,
  );
  const upper = limits.map((each) => (each.kind === "hold" ? { ...each, max: Infinity } : each));
  const holds = limits.filter(({ kind }) => kind === "hold");
  return {
    minReplicas: Math.max(applyLimits(0, lower).replicas, 1),
    maxReplicas: Math.max(applyLimits(Infinity, upper).replicas, 1),
    scaleInPaused: holds.some(({ min }) => min !== undefined),
    scaleOutPaused: holds.some(({ max }) => max !== undefined),
  };
}

export function decideCount(current: number, demand: Demand, limits: readonly Limit[]): Count {
  const whileIdle = limits.filter(({ kind }) => kind !== "served");
  const whileAwake = whileIdle.filter(({ kind }) => kind !== "idle");
  const idle = applyLimits(Infinity, whileIdle);
  // Where a later limit lifts the idle count into the HPA's range, the HPA takes the workload there at its own pace.
  const isIdle =
    demand.activity !== "active" &&
    idle.replicas < applyLimits(1, whileAwake).replicas &&
    (demand.activity === "idle" || current <= idle.replicas);
  const range = rangeOf(limits);
  if (isIdle) {
    // From any idle count but 0 the HPA would scale back up, so it is pinned there.
    const hpa = hpaRangeOf(idle.replicas > 0 ? whileIdle : whileAwake);
    return { ...idle, isIdle, allowed: idle, range, hpa };
  }
  const needed = Math.max(demand.replicas, demand.activity === "unknown" ? current : 0, 1);
  const allowed = applyLimits(
    needed,
    limits.filter(({ kind }) => kind !== "idle"),
  );
  const next = applyLimits(
    Math.max(demand.setTo ?? current, demand.atOnce ? demand.replicas : 0, 1),
    whileAwake,
  );
  return { ...next, isIdle, allowed, range, hpa: hpaRangeOf(whileAwake) };
}
