// Everything that limits a ScaledObject's count.
import type { Outcome } from "../../readings/outcome.js";
import type { KubeObject } from "../../resources/object.js";
import { formulaOf, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import type { ScheduleEffect } from "../../resources/schedule-effect.js";
import type { Limit } from "../count.js";
import { pausesOf } from "../pauses.js";
import { quotaLimit, type Share } from "../quota/member.js";
import { scheduleCeiling, scheduleFloor, schedulePause } from "../schedule-limits.js";
import { idleCountOf, isAsleep } from "./activation.js";
import { busyPodsLimit, type Sparing } from "./busy-pods.js";

export interface LimitInputs {
  object: KubeObject;
  spec: ScaledObjectSpec;
  /** The workload's count. */
  current: number;
  outcomes?: readonly Outcome[];
  schedule?: ScheduleEffect;
  spare?: Sparing["spare"];
  quota?: Share;
  /** What the fallback asks for, while it applies. */
  fallback?: number;
}

export const MINIMUM = { code: "BelowMinimum", name: "the minimum" };
export const MAXIMUM = { code: "AboveMaximum", name: "the maximum" };

function idleCount({ spec }: LimitInputs): Limit[] {
  const idle = idleCountOf(spec);
  const reason = { code: "BelowMinimum", name: "the idle count" };
  return idle === undefined ? [] : [{ min: idle, max: idle, reason, kind: "idle" }];
}

const fallbackCount = ({ fallback }: LimitInputs): Limit[] =>
  fallback ? [{ min: fallback, reason: { code: "Fallback", name: "the fallback" }, kind: "served" }] : [];

/** A cron trigger names a count, which the HPA alone would miss by up to its tolerance. In a formula it is a number. */
const cronFloors = ({ spec, outcomes = [] }: LimitInputs): Limit[] =>
  outcomes
    .filter(({ trigger }) => trigger.spec.type === "cron" && trigger.spec.metricType !== "Value")
    .flatMap(({ trigger, metrics = [] }) =>
      metrics
        .filter(({ active }) => active && !formulaOf(spec))
        .map(({ value }) => ({
          min: value,
          reason: { code: "CronFloor", name: `the cron trigger ${trigger.spec.name || trigger.index}` },
        })),
    );

export const pauseLimits = ({ object, spec, current }: LimitInputs): Limit[] =>
  pausesOf(object).map(({ annotation, stops, replicas = current }) => {
    const reason = { code: "PausedReplicas", name: annotation };
    if (stops === "all") return { min: replicas, max: replicas, reason };
    if (stops === "in") return { min: current, reason, kind: "hold" };
    // As in KEDA, a workload that is awake still gets its minimum.
    const max = isAsleep(spec, current) ? current : Math.max(current, spec.minReplicaCount ?? 0);
    return { max, reason, kind: "hold" };
  });

/** From the weakest to the strongest: a later limit wins over an earlier one. */
export const limitsOf = (inputs: LimitInputs): Limit[] => [
  { min: inputs.spec.minReplicaCount, reason: MINIMUM },
  ...idleCount(inputs),
  ...fallbackCount(inputs),
  ...cronFloors(inputs),
  ...scheduleFloor(inputs.schedule),
  { max: inputs.spec.maxReplicaCount, reason: MAXIMUM },
  ...scheduleCeiling(inputs.schedule),
  // The share may be from before a trigger began to fail.
  ...quotaLimit(inputs.quota, inputs.outcomes?.some(({ error }) => error) ? inputs.current : 0),
  ...busyPodsLimit(inputs.spare, inputs.current),
  ...schedulePause(inputs.schedule, inputs.current),
  ...pauseLimits(inputs),
];
