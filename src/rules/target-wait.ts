// What keeps a ScaledObject's target wait from working.
import { type Problem, problem } from "../../scalers/contract/problem.js";
import type { Manifest } from "../resources/object.js";
import { formulaOf, type ScaledObjectSpec } from "../resources/scaled-object.js";
import {
  backlogIndexOf,
  COMPLETED,
  hasTargetWait,
  malformedTargetWait,
  NO_BACKLOG,
  NO_POD_RATE,
  POD_RATE,
  POD_RATE_REMEDY,
  TARGET_WAIT,
  targetWaitOf,
} from "../resources/target-wait.js";
import { type Fetch, referenceTo } from "../sources/source.js";
import { fetchRequired } from "../credentials/stored-values.js";
import { externalMetricKind } from "./definition-kinds.js";
import { valueAt } from "./fields.js";
import type { ExaminedTrigger } from "./trigger.js";
import { follow } from "./unseen.js";

const at = (annotation: string): string[] => ["metadata", "annotations", annotation];

export async function targetWaitProblems(
  spec: ScaledObjectSpec,
  object: Manifest,
  triggers: readonly ExaminedTrigger[],
  fetch: Fetch,
): Promise<Problem[]> {
  if (!hasTargetWait(object))
    return [COMPLETED, POD_RATE]
      .filter((name) => object.metadata.annotations?.[name]?.trim())
      .map((name) =>
        problem("ignored", at(name), `the annotation ${name} does nothing without ${TARGET_WAIT}`),
      );
  const wait = targetWaitOf(object);
  if (!wait) return malformedTargetWait(object);
  const index = backlogIndexOf(spec.triggers);
  if (index < 0) return [problem("invalid", at(TARGET_WAIT), NO_BACKLOG)];

  const hasNoCounter =
    formulaOf(spec) || triggers.find((each) => each.index === index)?.countsFinished === false;
  const isPolledSlowly =
    valueAt(object, ["spec", "pollingInterval"]) !== undefined && spec.pollingInterval > wait.seconds / 2;
  const counter =
    wait.completed && referenceTo(externalMetricKind.resource, object.metadata.namespace, wait.completed);
  const problems = counter ? await follow(at(COMPLETED), fetchRequired(fetch, counter)) : [];
  if (hasNoCounter && !counter && !wait.podRate)
    problems.push(problem("trap", at(TARGET_WAIT), NO_POD_RATE, { remedy: POD_RATE_REMEDY }));
  if (isPolledSlowly) {
    const message = `a pollingInterval of ${spec.pollingInterval} s sees a surge too late for a target wait of ${wait.seconds} s`;
    const remedy = "remove it, and Plimsoll reads as often as it needs";
    problems.push(problem("trap", ["spec", "pollingInterval"], message, { remedy }));
  }
  return problems;
}
