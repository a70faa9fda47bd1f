// What a target wait sees in one poll.
import type { Definition } from "../../catalog/definition.js";
import type { Outcome } from "../../readings/outcome.js";
import type { Hpa } from "../../resources/hpa.js";
import type { ScaledObject, ScaledObjectSpec } from "../../resources/scaled-object.js";
import type { Pods } from "./pods.js";

/** What the reconciler reads for a target wait, besides the triggers. */
export interface Workers {
  /** Absent if they cannot be listed. */
  pods?: Pods;
  /** The value of the ExternalMetric that counts finished items, or why it has none. */
  completed?: number | { error: string };
  /** When that value arrived, in seconds on the monotonic clock. The default is with the backlog. */
  completedAt?: number;
}

export interface WaitInput {
  object: ScaledObject;
  definition: Definition<ScaledObjectSpec>;
  outcomes: readonly Outcome[];
  current: number;
  workers?: Workers;
  hpa?: Hpa;
  hpaFailure?: string;
}
