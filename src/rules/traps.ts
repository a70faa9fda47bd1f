// Valid settings that do something other than what their author probably meant, or other than in KEDA.
import {
  type FieldPath,
  fieldProblem,
  type Problem,
  problem,
  type ProblemCode,
  type ProblemDetails,
} from "../../scalers/contract/problem.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import {
  BUSY_PODS,
  CONTROL_FLAGS,
  CONTROL_PREFIX,
  HPA_EXCLUDED_LABELS,
  JOB_EXCLUDED_LABELS,
  PAUSED_REPLICAS,
  PRIORITY,
  REPLICA_COST,
  TRANSFER_HPA,
  WAKE,
  wakesToDemand,
} from "../resources/annotations.js";
import { SCALED_JOB } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import { type ScaledJobSpec, strategyOf } from "../resources/scaled-job.js";
import { formulaOf, type ScaledObjectSpec } from "../resources/scaled-object.js";
import { COMPLETED, POD_RATE, TARGET_WAIT } from "../resources/target-wait.js";
import { isResourceTrigger } from "../resources/trigger.js";
import type { Workload } from "../resources/workload.js";
import { valueAt } from "./fields.js";
import type { ExaminedTrigger } from "./trigger.js";

const FLAGS = CONTROL_FLAGS.map((flag) => CONTROL_PREFIX + flag);
const FOR_TARGET_WAIT = [TARGET_WAIT, COMPLETED, POD_RATE];
const ANNOTATIONS = [
  ...FOR_TARGET_WAIT,
  ...FLAGS,
  PAUSED_REPLICAS,
  TRANSFER_HPA,
  HPA_EXCLUDED_LABELS,
  JOB_EXCLUDED_LABELS,
  WAKE,
  BUSY_PODS,
  PRIORITY,
  REPLICA_COST,
];
const FOR_SCALED_JOBS = [`${CONTROL_PREFIX}paused`, JOB_EXCLUDED_LABELS, PRIORITY, REPLICA_COST];

const inSpec = (code: ProblemCode, path: FieldPath, predicate: string, details?: ProblemDetails): Problem =>
  fieldProblem(code, ["spec", ...path], predicate, details);

export function annotationTraps({ kind, metadata }: Manifest): Problem[] {
  return Object.keys(metadata.annotations ?? {}).flatMap((name) => {
    const about = (code: ProblemCode, message: string): Problem[] => [
      problem(code, ["metadata", "annotations", name], `the annotation ${name} ${message}`),
    ];
    if (!ANNOTATIONS.includes(name)) {
      const ending =
        name.includes("keda") && ANNOTATIONS.find((it) => it.endsWith(name.replace(/.*\//, "/")));
      const hint = didYouMean(ending || name, ANNOTATIONS);
      return hint || name.startsWith(CONTROL_PREFIX) ? about("ignored", `is unknown and ignored${hint}`) : [];
    }
    if (kind === SCALED_JOB.kind && FOR_TARGET_WAIT.includes(name))
      return about("ignored", "does nothing on a ScaledJob, which starts a Job for each item already");
    if (kind === SCALED_JOB.kind && !FOR_SCALED_JOBS.includes(name))
      return about("ignored", `does nothing on a ScaledJob; only ${CONTROL_PREFIX}paused pauses one`);
    return [];
  });
}

export function* scaledObjectTraps(spec: ScaledObjectSpec, object: Manifest): Iterable<Problem> {
  const { idleReplicaCount, minReplicaCount, fallback } = spec;
  const neverSleeps = minReplicaCount && idleReplicaCount === undefined;
  const wake = object.metadata.annotations?.[WAKE];
  const metrics = formulaOf(spec) ? [spec.advanced?.scalingModifiers] : spec.triggers;
  const hasValueTarget = metrics.some((metric) => metric?.metricType === "Value");
  if (neverSleeps && valueAt(object, ["spec", "cooldownPeriod"]) !== undefined)
    yield inSpec(
      "trap",
      ["cooldownPeriod"],
      "only delays the step to zero, which minReplicaCount rules out",
      {
        severity: "note",
        remedy:
          "to slow scaling down, set advanced.horizontalPodAutoscalerConfig.behavior.scaleDown.stabilizationWindowSeconds",
      },
    );
  if (idleReplicaCount)
    yield inSpec(
      "difference",
      ["idleReplicaCount"],
      "holds steady, where under KEDA the HPA scales back up from any count but 0",
    );
  if (wake !== undefined && !wakesToDemand(object))
    yield problem(
      "ignored",
      ["metadata", "annotations", WAKE],
      `the annotation ${WAKE} is ${JSON.stringify(wake)}, and is ignored`,
      { remedy: "write demand" },
    );
  if (wakesToDemand(object) && hasValueTarget)
    yield problem(
      "trap",
      ["metadata", "annotations", WAKE],
      `the annotation ${WAKE} works out a metricType of Value for one pod, since none is ready`,
      { remedy: "use AverageValue" },
    );
  // Up to 10, the next lower count is outside the HPA's tolerance anyway.
  if (
    !formulaOf(spec) &&
    spec.triggers.some(({ type, metadata }) => type === "cron" && Number(metadata.desiredReplicas) > 10)
  )
    yield inSpec(
      "difference",
      ["triggers"],
      "has a cron trigger, which is an exact floor; under KEDA the HPA may stay up to 10% below it",
    );
  if (
    fallback?.behavior === "static" &&
    Math.max(fallback.replicas, minReplicaCount ?? 0, 1) < spec.maxReplicaCount &&
    spec.advanced?.horizontalPodAutoscalerConfig?.behavior?.scaleDown?.selectPolicy !== "Disabled"
  )
    yield inSpec(
      "trap",
      ["fallback", "replicas"],
      `is a fixed count, so a failing trigger scales a busier workload in, from as many as ${spec.maxReplicaCount}`,
      { remedy: "set fallback.behavior to currentReplicasIfHigher" },
    );
  if (fallback?.replicas === 0 && fallback.behavior === "static")
    yield inSpec(
      "difference",
      ["fallback", "replicas"],
      "is 0, so a failing trigger neither wakes the workload nor puts it to sleep; KEDA does both",
    );
}

/** This difference affects only a new ScaledObject whose workload is running. Files show neither fact. */
export function firstCooldown(
  spec: ScaledObjectSpec,
  object: Manifest,
  workload: Workload | undefined,
): Problem[] {
  const {
    minReplicaCount,
    idleReplicaCount = minReplicaCount ? Infinity : 0,
    cooldownPeriod,
    initialCooldownPeriod,
  } = spec;
  const isRunning = Number(valueAt(workload, ["spec", "replicas"])) > idleReplicaCount;
  if (
    !isRunning ||
    !object.metadata.uid ||
    object.status ||
    cooldownPeriod === 0 ||
    initialCooldownPeriod !== undefined
  )
    return [];
  const predicate =
    "is not set, so the running workload waits out cooldownPeriod, where KEDA stops it at the first idle poll";
  return [inSpec("difference", ["initialCooldownPeriod"], predicate, { remedy: "for that, set it to 0" })];
}

/** Only its author knows when a Job acknowledges its item, so a strategy that is written out is followed. */
function workInProgressTraps(
  { scalingStrategy = {} }: ScaledJobSpec,
  triggers: readonly ExaminedTrigger[],
): Problem[] {
  const strategy = strategyOf(scalingStrategy);
  return triggers.flatMap(({ index, workInProgress }) => {
    const about = (code: ProblemCode, predicate: string, remedy: string): Problem[] => [
      inSpec(code, ["triggers", index], predicate, { remedy }),
    ];
    if (workInProgress === "omitted" && strategy === "default")
      return about(
        "trap",
        "omits work in progress, and the running Jobs are subtracted again, so too few start",
        "remove scalingStrategy.strategy",
      );
    if (workInProgress === "omitted" && !strategy)
      return about(
        "difference",
        "omits work in progress, so the Jobs at work are not subtracted from it, where KEDA starts too few",
        "if each Job goes on until the queue is empty, set scalingStrategy.strategy: default",
      );
    if (workInProgress === "included" && (strategy === "accurate" || strategy === "eager"))
      return about(
        "trap",
        `includes work in progress, so ${strategy} starts more Jobs for items that are already taken`,
        "remove scalingStrategy.strategy, unless a Job acknowledges its item before it works on it",
      );
    return [];
  });
}

export function* scaledJobTraps(
  spec: ScaledJobSpec,
  reviewed: readonly ExaminedTrigger[],
): Iterable<Problem> {
  const { rollout, rolloutStrategy, scalingStrategy = {}, minReplicaCount = 0, maxReplicaCount } = spec;
  const { strategy, multipleScalersCalculation } = scalingStrategy;
  if (!rolloutStrategy && !rollout?.strategy)
    yield inSpec(
      "difference",
      ["rollout", "strategy"],
      "is not set, so an edit of jobTargetRef lets the Jobs that have started finish, where KEDA deletes them",
      { remedy: "to have them deleted, set it to immediate" },
    );
  if (rollout?.strategy === "default")
    yield inSpec("difference", ["rollout", "strategy"], "is default, which KEDA's own CRDs refuse", {
      remedy: "write immediate",
    });
  if (rolloutStrategy && rollout?.strategy && rolloutStrategy !== rollout.strategy)
    yield inSpec("ignored", ["rollout", "strategy"], "is overruled by the deprecated rolloutStrategy", {
      remedy: "remove that",
    });
  if (strategy && !strategyOf(scalingStrategy))
    yield inSpec(
      "trap",
      ["scalingStrategy", "strategy"],
      'is ignored until customScalingRunningJobPercentage is a number such as "0.5"',
    );
  if (maxReplicaCount !== undefined && minReplicaCount >= maxReplicaCount)
    yield inSpec(
      "trap",
      ["minReplicaCount"],
      `leaves no room below maxReplicaCount, so ${maxReplicaCount} Jobs run whatever the triggers say`,
    );
  if (reviewed.length > 1 && !["avg", "sum"].includes(multipleScalersCalculation ?? ""))
    yield inSpec(
      "difference",
      ["triggers"],
      "are compared by the Jobs that each asks for, where KEDA compares raw values",
    );
  yield* workInProgressTraps(spec, reviewed);
  for (const [index, trigger] of spec.triggers.entries()) {
    if (isResourceTrigger(trigger))
      yield inSpec(
        "ignored",
        ["triggers", index, "type"],
        "is ignored: a ScaledJob has no HPA to read cpu or memory",
      );
    if (trigger.metricType)
      yield inSpec(
        "difference",
        ["triggers", index, "metricType"],
        "is ignored in a ScaledJob, and KEDA's own CRDs refuse it",
      );
  }
}
