// Most ScaledObjects sleep most of the time, and each of their polls finds what the last one found. The step is a
// pure function, so while nothing that it sees has changed and no cooldown runs, it need not be taken again.
import type { Observed } from "../../plans/scaled-object/types.js";

/** The step is taken this often all the same, to refresh the time in status. */
export const LONGEST_SKIP_MS = 60_000;

/** Every field takes part, so that a new one cannot be overlooked. A store replaces an object when it changes. */
function inputsOf({ outcomes = [], ownedHpas, target, schedule, quota, ...others }: Observed): unknown[] {
  const inputs: unknown[] = [...Object.keys(others), ...Object.values(others)];
  inputs.push(ownedHpas.length, target?.replicas, JSON.stringify(schedule), JSON.stringify(quota));
  for (const { reading, metrics = [], error } of outcomes) {
    inputs.push(error, reading?.note);
    for (const { name, value, target, active } of metrics) inputs.push(name, value, target, active);
    for (const { negative } of reading?.series ?? []) inputs.push(negative);
  }
  return inputs;
}

/** A step that changed nothing, and whose result does not depend on the time. */
export class LastStep {
  readonly #inputs: unknown[];

  constructor(
    observed: Observed,
    private readonly takenAt: number,
    readonly nextMs: number | undefined,
  ) {
    this.#inputs = inputsOf(observed);
  }

  stillHolds(observed: Observed, now: number): boolean {
    if (now >= this.takenAt + LONGEST_SKIP_MS) return false;
    const inputs = inputsOf(observed);
    return inputs.length === this.#inputs.length && inputs.every((each, at) => each === this.#inputs[at]);
  }
}
