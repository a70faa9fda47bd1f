import { z } from "zod";
import type { Problem } from "../../scalers/contract/problem.js";
import { parseDecimal } from "../../scalers/contract/values.js";
import { conditions, count, opaqueObject, scalarText } from "./fields.js";
import { SCALED_JOB } from "./kinds.js";
import type { Manifest } from "./object.js";
import { nameProblems } from "./scaled-object.js";
import { pollingFields, pollingStatusFields, triggerListProblems } from "./trigger.js";
import { AGE_COLUMN, column, conditionColumn, invalidSpec, type Resource } from "./validation.js";
import type { PodTemplate } from "./workload.js";

const podTemplate: z.ZodType<PodTemplate> = opaqueObject();

const spec = z.object({
  jobTargetRef: z.looseObject({ template: podTemplate }).describe("A batch/v1 JobSpec, passed on whole."),
  envSourceContainerName: z.string().optional(),
  ...pollingFields,
  maxReplicaCount: count(1).optional().describe("The most Jobs that run at once. The default is 100."),
  successfulJobsHistoryLimit: count().default(100),
  failedJobsHistoryLimit: count().default(100),
  rolloutStrategy: z
    .enum(["immediate", "default", "gradual", ""])
    .optional()
    .describe("Use rollout.strategy."),
  rollout: z
    .object({
      strategy: z
        .enum(["immediate", "default", "gradual", ""])
        .optional()
        .describe(
          "When jobTargetRef changes, immediate replaces running Jobs and gradual replaces none. Unset, only Jobs whose pods never ran are replaced.",
        ),
      propagationPolicy: z.enum(["background", "foreground", ""]).optional(),
    })
    .optional(),
  scalingStrategy: z
    .object({
      strategy: z.enum(["default", "custom", "accurate", "eager", ""]).optional(),
      multipleScalersCalculation: z.enum(["max", "min", "avg", "sum", ""]).optional(),
      customScalingQueueLengthDeduction: z.int().optional(),
      customScalingRunningJobPercentage: scalarText().optional(),
      pendingPodConditions: z.array(z.string()).optional(),
    })
    .optional(),
});

const templateCheck = z
  .object({ generation: z.int().optional(), warning: z.string().optional(), error: z.string().optional() })
  .describe("What a strict dry run of a Job found in this generation's jobTargetRef.");

const status = z.object({
  ...pollingStatusFields,
  conditions,
  Paused: z.string().optional(),
  lastJobNumber: z.int().min(0).optional().describe("New Jobs get higher numbers, even if this one is gone."),
  templateCheck: templateCheck.optional(),
});

export type ScaledJobSpec = z.output<typeof spec>;
export type ScaledJobStatus = z.output<typeof status>;
export type TemplateCheck = z.output<typeof templateCheck>;
export type ScaledJob = Manifest<ScaledJobStatus>;

export type ScalingStrategy = NonNullable<ScaledJobSpec["scalingStrategy"]>;

export const runningShareOf = ({
  customScalingRunningJobPercentage = "",
}: ScalingStrategy): number | undefined => parseDecimal(customScalingRunningJobPercentage.trim());

/** `custom` with no share says as little as no strategy. */
export const strategyOf = (given: ScalingStrategy): ScalingStrategy["strategy"] =>
  given.strategy === "custom" && runningShareOf(given) === undefined ? undefined : given.strategy;

/** Which unfinished Jobs a new `jobTargetRef` replaces. */
export function replacedByRollout({ rolloutStrategy, rollout }: ScaledJobSpec): "all" | "unstarted" | "none" {
  const strategy = rolloutStrategy || rollout?.strategy;
  if (!strategy) return "unstarted";
  return strategy === "gradual" ? "none" : "all";
}

function* problems({ triggers, jobTargetRef }: ScaledJobSpec, object: Manifest): Iterable<Problem> {
  const containers = jobTargetRef.template.spec?.containers;
  yield* triggerListProblems(triggers);
  if (!Array.isArray(containers) || containers.length === 0)
    yield invalidSpec(["jobTargetRef", "template", "spec", "containers"], "needs a container");
  yield* nameProblems(object);
}

export const scaledJobs: Resource<ScaledJobSpec> = {
  ...SCALED_JOB,
  description: "Starts Jobs for the work that its triggers report.",
  shortNames: ["sj"],
  spec,
  status,
  problems,
  columns: [
    column("Min", ".spec.minReplicaCount", "integer"),
    column("Max", ".spec.maxReplicaCount", "integer"),
    ...["Ready", "Active", "Paused"].map(conditionColumn),
    column("Triggers", ".status.triggersTypes"),
    column("Authentications", ".status.authenticationsTypes"),
    AGE_COLUMN,
  ],
};
