// What a ScaledObject's step sees, remembers and asks for. All of it is plain data.
import type { Definition, Resolved } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import type { Hpa } from "../../resources/hpa.js";
import type { Kind } from "../../resources/kinds.js";
import type { Condition } from "../../resources/object.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import type { ScheduleEffect } from "../../resources/schedule-effect.js";
import type { Needs, Share } from "../quota/member.js";
import type { Event } from "../step.js";
import type { WaitMemory } from "../target-wait/follow.js";
import type { Workers } from "../target-wait/input.js";
import type { BusyPods, Mark, Sparing } from "./busy-pods.js";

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
  targetWait?: WaitMemory;
}

export interface Target {
  kind: Kind;
  name: string;
  replicas: number;
}

export interface Observed {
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
  quota?: Share;
  /** Only for an object that is not polled, since a poll would wait for them. */
  areSchedulesUnseen?: boolean;
  /** Present when pods are to be spared, or may have marks to take off. */
  busyPods?: BusyPods;
  /** Present under a target wait. */
  workers?: Workers;
  /** An external-push trigger has reported activity since the last poll. */
  streamedActive?: boolean;
  /** Set when the step is taken again because a write to an HPA failed. */
  hpaFailure?: string;
}

export interface Polled extends Observed {
  definition: Definition<ScaledObjectSpec>;
  target: Target;
  spare?: Sparing["spare"];
}

export interface Scale {
  action: "scale";
  from: number;
  to: number;
  /** As the history has it: one word, and a phrase such as `woken by orders`. */
  reason: { code: string; message: string };
  /** It follows from a lack of work, which may end at any moment. */
  isSleep?: boolean;
}

export type Write =
  | { action: "setStatus"; status: ScaledObjectStatus }
  | Scale
  | { action: "setFinalizer"; wanted: boolean }
  /** Creates the HPA, or updates `existing`. */
  | { action: "applyHpa"; desired: Hpa; existing?: Hpa }
  | { action: "deleteHpa"; hpa: Hpa }
  | { action: "markPods"; marks: Mark[] }
  | { action: "recordEvent"; event: Event };

export interface ScaledObjectStep {
  state: State;
  /** In the order in which to make them. */
  writes: Write[];
  /** The time until the next poll, or `undefined` to wait for a change. */
  nextMs: number | undefined;
  /** Its triggers are idle and no cooldown runs, so the time alone will not change the next step. */
  isTimeless?: boolean;
  /** What it asks of its quotas, if it has any, and is paused or its triggers were read. */
  needs?: Needs;
}

export const scaleWrites = (
  { replicas }: Target,
  to: number,
  reason: Scale["reason"],
  isSleep?: boolean,
): Scale[] => (to === replicas ? [] : [{ action: "scale", from: replicas, to, reason, isSleep }]);
