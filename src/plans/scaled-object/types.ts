// What a ScaledObject's step sees, remembers and asks for. All of it is plain data.
import type { Resolved } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import type { Hpa } from "../../resources/hpa.js";
import type { Kind } from "../../resources/kinds.js";
import type { Condition } from "../../resources/object.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import type { ScheduleEffect } from "../../resources/schedule-effect.js";
import type { Event, SetStatus, Step } from "../step.js";
import type { BusyPods, Mark } from "./busy-pods.js";

/** Losing it may cost a write or lengthen a cooldown. Times are monotonic, except `activeAt`. */
export interface State {
  /** Activity that may not have reached status yet. */
  activeAt?: number;
  /** When a step last counted as a poll towards the fallback. */
  countedAt?: number;
  /** Since when a deleted HPA has been gone. It is `Infinity` until the watch has shown that. */
  hpaGoneAt?: number;
  /** The last HPA written and what was stored of it, so that a mutating webhook is not fought for ever. */
  settledHpa?: string;
}

export interface Target {
  kind: Kind;
  name: string;
  replicas: number;
}

export interface Seen {
  object: ScaledObject;
  definition: Resolved<ScaledObjectSpec>;
  /** Absent if it was not looked for, or not found. */
  target?: Target;
  /** Why the target may not be scaled: it is missing, or another autoscaler has it. */
  refusal?: Condition;
  /** The HPA that has the ScaledObject's HPA name. */
  hpa?: Hpa;
  ownedHpas: readonly Hpa[];
  /** One for each trigger, if the object is polled. Absent when a schedule's edge cannot wait for a slow backend. */
  outcomes?: readonly Outcome[];
  schedule?: ScheduleEffect;
  /** Only for an object that is not polled, since a poll would wait for them. */
  areSchedulesUnseen?: boolean;
  /** Present when pods are to be spared, or may have marks to take off. */
  busyPods?: BusyPods;
  /** A trigger has pushed activity since the last poll. */
  pushed?: boolean;
  /** Set when the step is taken again because a write to an HPA failed. */
  hpaFailure?: string;
}

export type ScaleReason =
  | { code: "TriggerActive"; metrics: string[] }
  | { code: "FormulaActive" | "Fallback" | "Pushed" | "ForceActivation" }
  | { code: "CooldownEnded" | "BelowMinimum" | "PausedReplicas" | "Restored" }
  | { code: "ScheduleFloor" | "ScheduleCeiling"; windows: string[] };

export interface Scale {
  action: "scale";
  from: number;
  to: number;
  reason: ScaleReason;
}

export type Write =
  | SetStatus<ScaledObjectStatus>
  | Scale
  | { action: "setFinalizer"; wanted: boolean }
  /** Creates the HPA, or updates `existing`. */
  | { action: "applyHpa"; desired: Hpa; existing?: Hpa }
  | { action: "deleteHpa"; hpa: Hpa }
  | { action: "markPods"; marks: Mark[] }
  | { action: "recordEvent"; event: Event };

export interface ScaledObjectStep extends Step<State, Write> {
  /** Its triggers are idle and no cooldown runs, so the time alone will not change the next step. */
  isTimeless?: boolean;
}

export const scaleWrites = ({ replicas }: Target, to: number | undefined, reason: ScaleReason): Scale[] =>
  to === undefined || to === replicas ? [] : [{ action: "scale", from: replicas, to, reason }];
