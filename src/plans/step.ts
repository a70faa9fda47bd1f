// What every kind's step shares. A step is a pure function from state, readings and time to state and writes: the
// reconciler gathers what it sees, calls it, and makes the writes.
import type { Condition } from "../resources/object.js";

export interface Status {
  conditions?: Condition[];
}

/** A Kubernetes Event on the object. */
export interface Event {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

export interface Time {
  /** Wall time by the API server's clock, for what is stored in the cluster. */
  now: number;
  /** This process's own clock, for what is kept in memory. */
  monotonic: number;
}
