import { z } from "zod";
import { fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import { parseDecimal } from "../../scalers/contract/values.js";
import { celRules, conditions, count, requiredText, scalarText } from "./fields.js";
import { behavior } from "./hpa.js";
import { SCALED_OBJECT } from "./kinds.js";
import { HPA_PREFIX, MAX_LABEL_LENGTH } from "./names.js";
import type { Manifest } from "./object.js";
import { metricTypeProblem } from "./resource-trigger.js";
import { isBuiltInWorkload } from "./scale-target.js";
import { isResourceTrigger, pollingFields, pollingStatusFields, triggerListProblems } from "./trigger.js";
import { AGE_COLUMN, brokenRule, column, conditionColumn, type Resource } from "./validation.js";

const FALLBACK_BEHAVIORS = [
  "static",
  "currentReplicas",
  "currentReplicasIfHigher",
  "currentReplicasIfLower",
  "scalingModifiers",
] as const;

export const DEFAULT_MAX_REPLICAS = 100;

const MIN_ABOVE_MAX = "minReplicaCount must not exceed maxReplicaCount";
const IDLE_NOT_BELOW_MIN = "idleReplicaCount must be less than minReplicaCount";
const NOTHING_TO_FALL_BACK_FROM = "fallback needs a trigger other than cpu and memory";
const NOTHING_WAKES = "with only cpu and memory triggers, minReplicaCount must be at least 1";
const FALLBACK_NEEDS_FORMULA = "fallback behavior scalingModifiers needs advanced.scalingModifiers.formula";
const FORMULA_AND_TARGET = "scalingModifiers needs both formula and target";
const NAME_TOO_LONG = `the name is longer than the limit of ${MAX_LABEL_LENGTH} characters for a label value`;
export const HPA_NAME_TOO_LONG =
  `the HPA's name is longer than the limit of ${MAX_LABEL_LENGTH} characters; ` +
  "shorten the name, or set advanced.horizontalPodAutoscalerConfig.name";

const CEL_ONLY_RESOURCES = "self.triggers.all(t, t.type in ['cpu', 'memory'])";
const CEL_BUILT_IN =
  "self.scaleTargetRef.?apiVersion.orValue('') in ['', 'apps/v1'] && " +
  "self.scaleTargetRef.?kind.orValue('') in ['', 'Deployment', 'StatefulSet']";
const CEL_FORMULA = "self.?advanced.?scalingModifiers.?formula.orValue('')";

const optionalText = (fallback: string): z.ZodType<string> =>
  z
    .string()
    .optional()
    .transform((text) => text || fallback);

const spec = z
  .object({
    scaleTargetRef: z
      .object({
        name: requiredText(),
        apiVersion: optionalText("apps/v1"),
        kind: optionalText("Deployment"),
        envSourceContainerName: z.string().optional(),
      })
      .describe("The workload: anything with a /scale subresource. The default kind is Deployment."),
    ...pollingFields,
    maxReplicaCount: count(1).default(DEFAULT_MAX_REPLICAS),
    cooldownPeriod: count().default(300).describe("Idle seconds before scaling to zero. The default is 300."),
    initialCooldownPeriod: count()
      .optional()
      .describe(
        "Seconds after creation before it may scale to zero. Without it, a running workload waits out cooldownPeriod.",
      ),
    idleReplicaCount: count().optional().describe("Replicas while idle, below minReplicaCount."),
    fallback: z
      .object({
        failureThreshold: count(),
        replicas: count(),
        behavior: z
          .enum([...FALLBACK_BEHAVIORS, ""])
          .optional()
          .transform((text) => text || "static"),
      })
      .optional()
      .describe("What to scale to once a trigger has failed more than failureThreshold times in a row."),
    advanced: z
      .object({
        horizontalPodAutoscalerConfig: z
          .object({ name: z.string().optional(), behavior: behavior.optional() })
          .optional(),
        restoreToOriginalReplicaCount: z.boolean().optional(),
        scalingModifiers: z
          .object({
            formula: z.string().optional(),
            target: scalarText().optional(),
            activationTarget: scalarText().optional(),
            metricType: z.enum(["AverageValue", "Value", ""]).optional(),
          })
          .optional(),
      })
      .optional(),
  })
  .meta(
    celRules(
      {
        rule: "self.?minReplicaCount.orValue(0) <= self.?maxReplicaCount.orValue(100)",
        message: MIN_ABOVE_MAX,
      },
      {
        rule: "!has(self.idleReplicaCount) || (has(self.minReplicaCount) && (self.idleReplicaCount == 0 || self.idleReplicaCount < self.minReplicaCount))",
        message: IDLE_NOT_BELOW_MIN,
      },
      { rule: `!has(self.fallback) || !${CEL_ONLY_RESOURCES}`, message: NOTHING_TO_FALL_BACK_FROM },
      {
        rule: `self.?minReplicaCount.orValue(0) > 0 || !${CEL_ONLY_RESOURCES} || !(${CEL_BUILT_IN})`,
        message: NOTHING_WAKES,
      },
      {
        rule: `self.?fallback.?behavior.orValue('') != 'scalingModifiers' || ${CEL_FORMULA} != ''`,
        message: FALLBACK_NEEDS_FORMULA,
      },
    ),
  );

const status = z.object({
  ...pollingStatusFields,
  conditions,
  scaleTargetKind: z.string().optional(),
  scaleTargetGVKR: z
    .object({ group: z.string(), version: z.string(), kind: z.string(), resource: z.string() })
    .optional(),
  admittedFor: z.string().optional().describe("The workload that it was checked for, and now scales."),
  originalReplicaCount: count().optional(),
  hpaName: z.string().optional(),
  resourceMetricNames: z.array(z.string()).optional(),
  compositeScalerName: z.string().optional(),
  pausedReplicaCount: count().optional(),
  range: z
    .object({ min: count(), max: count(), minBy: z.string().optional(), maxBy: z.string().optional() })
    .optional()
    .describe("The bounds in force and what sets them, while they are not the object's own."),
  health: z
    .record(z.string(), z.object({ numberOfFailures: count().optional(), status: z.string().optional() }))
    .optional(),
});

export type ScaledObjectSpec = z.output<typeof spec>;
export type ScaledObjectStatus = z.output<typeof status>;
export type ScaledObject = Manifest<ScaledObjectStatus>;

export const hpaNameOf = (name: string, { advanced }: Pick<ScaledObjectSpec, "advanced">): string =>
  advanced?.horizontalPodAutoscalerConfig?.name || HPA_PREFIX + name;

export const formulaOf = ({ advanced }: ScaledObjectSpec): string | undefined =>
  advanced?.scalingModifiers?.formula?.trim() || undefined;

function modifierProblems(scaledObject: ScaledObjectSpec): Problem[] {
  const { target = "", activationTarget = "" } = scaledObject.advanced?.scalingModifiers ?? {};
  const at = ["spec", "advanced", "scalingModifiers"];
  if (Boolean(formulaOf(scaledObject)) !== Boolean(target)) {
    const related = ["formula", "target"].map((field) => [...at, field]);
    return [
      fieldProblem("invalid", at, `is incomplete; ${FORMULA_AND_TARGET}`, { cause: "combination", related }),
    ];
  }
  if (target && !((parseDecimal(target.trim()) ?? 0) >= 0.0005))
    return [fieldProblem("invalid", [...at, "target"], "must be a number of at least 0.001")];
  if (activationTarget && parseDecimal(activationTarget.trim()) === undefined)
    return [fieldProblem("invalid", [...at, "activationTarget"], "must be a number")];
  return [];
}

export const nameProblems = ({ metadata }: Manifest): Problem[] =>
  metadata.name.length > MAX_LABEL_LENGTH
    ? [fieldProblem("invalid", ["metadata", "name"], `is refused: ${NAME_TOO_LONG}`)]
    : [];

function* problems(scaledObject: ScaledObjectSpec, object: Manifest): Iterable<Problem> {
  const { minReplicaCount: min, idleReplicaCount: idle, fallback, triggers } = scaledObject;
  const onlyResources = triggers.every(isResourceTrigger);
  if ((min ?? 0) > scaledObject.maxReplicaCount)
    yield brokenRule(["minReplicaCount", "maxReplicaCount"], MIN_ABOVE_MAX);
  if (idle !== undefined && (min === undefined || idle >= Math.max(min, 1)))
    yield brokenRule(["idleReplicaCount", "minReplicaCount"], IDLE_NOT_BELOW_MIN);
  if (fallback && onlyResources) yield brokenRule(["fallback", "triggers"], NOTHING_TO_FALL_BACK_FROM);
  if (!min && onlyResources && isBuiltInWorkload(scaledObject.scaleTargetRef))
    yield brokenRule(["minReplicaCount", "triggers"], NOTHING_WAKES);
  if (fallback?.behavior === "scalingModifiers" && !formulaOf(scaledObject))
    yield brokenRule(["fallback", "advanced.scalingModifiers"], FALLBACK_NEEDS_FORMULA);
  yield* triggerListProblems(triggers);
  yield* modifierProblems(scaledObject);
  yield* triggers.flatMap(metricTypeProblem);
  yield* nameProblems(object);
}

export const scaledObjects: Resource<ScaledObjectSpec> = {
  ...SCALED_OBJECT,
  description: "Scales a workload on triggers, through a generated HPA, and to and from zero.",
  shortNames: ["so"],
  spec,
  status,
  problems,
  // Only on creation, so that an existing object can always be updated and deleted.
  objectRules: [
    { rule: `oldSelf.hasValue() || size(self.metadata.name) <= ${MAX_LABEL_LENGTH}`, message: NAME_TOO_LONG },
    {
      rule: `oldSelf.hasValue() || size(self.spec.?advanced.?horizontalPodAutoscalerConfig.?name.orValue('${HPA_PREFIX}' + self.metadata.name)) <= ${MAX_LABEL_LENGTH}`,
      message: HPA_NAME_TOO_LONG,
    },
  ].map((rule) => ({ ...rule, optionalOldSelf: true })),
  columns: [
    column("ScaleTargetKind", ".status.scaleTargetKind"),
    column("ScaleTargetName", ".spec.scaleTargetRef.name"),
    column("Min", ".spec.minReplicaCount", "integer"),
    column("Max", ".spec.maxReplicaCount", "integer"),
    ...["Ready", "Active", "Fallback", "Paused"].map(conditionColumn),
    column("Triggers", ".status.triggersTypes"),
    column("Authentications", ".status.authenticationsTypes"),
    AGE_COLUMN,
  ],
};
