// What a replay cannot know, said beside its figures.
import { counted } from "../../base/counted.js";
import { pausesOf } from "../../plans/pauses.js";
import { busyPodsMetric } from "../../resources/annotations.js";
import { hasTargetWait, POD_RATE, POD_RATE_REMEDY, TARGET_WAIT } from "../../resources/target-wait.js";
import { isResourceTrigger } from "../../resources/trigger.js";
import { lacksPodRate, type Load, measuresBacklog } from "./closed-loop.js";
import type { Gap, Range } from "./range.js";
import type { Scenario } from "./simulate.js";
import { nameOf } from "./variants.js";

/** Such as `26h 5m`. */
export function describeSeconds(seconds: number): string {
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const distinct = (notes: (string | false | undefined)[]): string[] =>
  [...new Set(notes)].filter((note): note is string => Boolean(note));

export const DOES_NOT_RESPOND =
  "Recorded values do not respond to the replayed pods: more pods would have drained a backlog sooner, and fewer would have let it grow. To see whether a setting keeps up, give --arrivals or --arrivals-query.";

function notesOnObject({
  object,
  definition: { spec, triggers },
  recordings,
}: Scenario): (string | false | undefined)[] {
  const readsNothingAsZero = triggers.some(
    ({ spec: { type }, binding }, index) =>
      type === "prometheus" &&
      (binding?.query as { ignoreNullValues?: boolean }).ignoreNullValues !== false &&
      recordings[index]?.includes(null),
  );
  const targets = spec.advanced?.scalingModifiers?.formula ? [spec.advanced.scalingModifiers] : spec.triggers;
  return [
    readsNothingAsZero &&
      'A live prometheus trigger may read no series as 0. To replay the gaps as 0, add "or vector(0)" to its query.',
    targets.some(({ metricType }) => metricType === "Value") &&
      "A Value target multiplies the count until the value moves, so on recorded values it runs to a bound.",
    hasTargetWait(object) && `${TARGET_WAIT} is left out, since it needs --arrivals or --arrivals-query.`,
  ];
}

function leftOut({ object, definition: { spec } }: Scenario): (string | false | undefined)[] {
  return [
    spec.triggers.some(isResourceTrigger) &&
      "The cpu and memory triggers are left out, so the real count may be higher.",
    busyPodsMetric(object) && "Busy pods are not spared in a replay, so the real count may fall later.",
    ...pausesOf(object).map(({ text }) => `It is ${text}.`),
  ];
}

export function notesOn(scenarios: readonly Scenario[], gaps: readonly Gap[], { stepMs }: Range): string[] {
  const missing = describeSeconds(
    (gaps.reduce((sum, { start, end }) => sum + end - start, 0) * stepMs) / 1000,
  );
  const notes = [
    DOES_NOT_RESPOND,
    gaps.length > 0 &&
      `Nothing was recorded for ${missing}, in ${counted(gaps.length, "gap")}. The figures leave that time out.`,
    ...scenarios.flatMap((scenario) => [...notesOnObject(scenario), ...leftOut(scenario)]),
  ];
  return distinct(notes);
}

export function closedLoopNotes(scenarios: readonly Scenario[], load: Load): string[] {
  const { arrivals, targetSeconds, podRate, startSeconds } = load;
  const items = arrivals.reduce((sum, each) => sum + each, 0).toLocaleString("en");
  return distinct([
    `${items} items arrive, and one is late if it waits over ${targetSeconds} s for a pod. A pod starts in ${startSeconds} s, ` +
      `and takes one item at a time for ${Number((1 / podRate).toPrecision(3))} s on average.`,
    ...scenarios.flatMap((scenario) => {
      const { definition, recordings } = scenario;
      const unknown = definition.triggers.filter(
        (trigger, index) => !measuresBacklog(definition, trigger) && recordings[index]?.length === 0,
      );
      return [
        lacksPodRate(scenario) && `--pod-rate stands in for ${POD_RATE}. In a cluster, ${POD_RATE_REMEDY}.`,
        definition.formula && "The formula's result is taken to be the backlog.",
        ...unknown.map((trigger) => `The ${nameOf(trigger)} reads 0, so the real count may be higher.`),
        ...leftOut(scenario),
      ];
    }),
  ]);
}
