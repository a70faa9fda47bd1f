// A run over recorded values, which do not respond to the count.
import type { Sample } from "../../../scalers/contract/index.js";
import { decideCount } from "../../plans/count.js";
import { assess } from "../../plans/scaled-object/assessment.js";
import { limitsOf } from "../../plans/scaled-object/limits.js";
import { TARGET_WAIT } from "../../resources/target-wait.js";
import { type Range, type Recording, stepOf } from "./range.js";
import { type Counts, outcomesOf, type Scenario, simulate } from "./simulate.js";

export function sampleIn(recording: Recording, step: number): Sample | null {
  const value = recording[step] ?? null;
  return value === null ? null : { value };
}

/** The count that the first recorded values ask for, so that a replay does not begin with a ramp of its own making. */
async function settledCount(scenario: Scenario, range: Range): Promise<number> {
  const { definition, recordings } = scenario;
  const first =
    recordings[0]?.findIndex((_, step) => recordings.every((values) => values[step] !== null)) ?? 0;
  const outcomes = outcomesOf(
    definition,
    recordings.map((each) => sampleIn(each, first)),
    range.from,
  );
  const { activity, demand } = assess(definition, outcomes, { replicas: 0, forced: false, isNewPoll: true });
  const { spec } = definition;
  const current = Math.min(demand, spec.maxReplicaCount);
  const limits = limitsOf({ ...scenario, spec, current, schedule: await scenario.scheduleAt(range.from) });
  return decideCount(current, { activity, replicas: demand }, limits).allowed.replicas;
}

export async function runOpenLoop(
  given: Scenario,
  range: Range,
  progress: (share: number) => void,
  startWith?: number,
): Promise<Counts> {
  const { object, definition, recordings } = given;
  // A poll between two steps would see nothing new.
  const pollingInterval = Math.max(definition.spec.pollingInterval, range.stepMs / 1000);
  // A target wait would take the recorded backlog for the work of the replayed pods.
  const annotations = { ...object.metadata.annotations, [TARGET_WAIT]: "" };
  const scenario = {
    ...given,
    object: { ...object, metadata: { ...object.metadata, annotations } },
    definition: { ...definition, spec: { ...definition.spec, pollingInterval } },
  };
  const initial = startWith ?? (await settledCount(scenario, range));
  const samplesAt = (now: number): (Sample | null)[] =>
    recordings.map((each) => sampleIn(each, stepOf(range, now)));
  return simulate(scenario, { initial, samplesAt }, range, progress);
}
