// Most ScaledObjects sleep most of the time, and each of their polls finds what the last one found. The step is a
// pure function, so while nothing that it sees has changed and no cooldown runs, it need not be taken again.
import type { Seen } from "../../plans/scaled-object/types.js";

/** The step is taken this often all the same, to refresh the time in status. */
export const LONGEST_REST_MS = 60_000;

/** Everything that a step sees. The stores and the catalog replace an object when it changes. */
function inputsOf(seen: Seen): unknown[] {
  const { object, definition, hpa, ownedHpas, target, refusal, schedule, busyPods, pushed, outcomes } = seen;
  const inputs: unknown[] = [object, definition, hpa, ownedHpas.length, target?.replicas, refusal, busyPods];
  inputs.push(pushed, JSON.stringify(schedule));
  for (const { reading, metrics = [], error } of outcomes ?? []) {
    inputs.push(error, reading?.note);
    for (const { name, value, target, active } of metrics) inputs.push(name, value, target, active);
    for (const { negative } of reading?.series ?? []) inputs.push(negative);
  }
  return inputs;
}

/** Follows a step that changed nothing, and whose result does not depend on the time. */
export class Rest {
  readonly #inputs: unknown[];
  readonly #endsAt: number;

  constructor(
    seen: Seen,
    now: number,
    /** As that step gave it. */
    readonly nextMs: number | undefined,
  ) {
    this.#inputs = inputsOf(seen);
    this.#endsAt = now + LONGEST_REST_MS;
  }

  lasts(seen: Seen, now: number): boolean {
    if (now >= this.#endsAt) return false;
    const inputs = inputsOf(seen);
    return inputs.length === this.#inputs.length && inputs.every((each, at) => each === this.#inputs[at]);
  }
}
