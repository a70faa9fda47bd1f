import { z } from "zod";
import type { Problem } from "../../scalers/contract/problem.js";
import { celRules, count, requiredText, scalarText } from "./fields.js";
import { scheduleReport } from "./scaling-schedule.js";
import { invalidSpec } from "./validation.js";

export const MAX_TRIGGERS = 100;

export const triggerFields = {
  type: requiredText().max(253).describe("The scaler, such as prometheus, postgresql or aws-sqs-queue."),
  metadata: z.record(z.string(), scalarText()).default({}).describe("The scaler's parameters."),
  authenticationRef: z
    .object({
      name: z.string(),
      kind: z.enum(["TriggerAuthentication", "ClusterTriggerAuthentication", ""]).optional(),
    })
    // Helm renders an unset value as an empty string.
    .transform((reference) => (reference.name === "" ? undefined : reference))
    .optional()
    .describe("Where the scaler's credentials come from."),
};

const trigger = z.object({
  ...triggerFields,
  name: z.string().max(253).optional().describe("The trigger's name in a formula."),
  metricType: z.enum(["AverageValue", "Value", "Utilization", ""]).optional(),
  useCachedMetrics: z.boolean().optional().describe("Serve the HPA readings as old as pollingInterval."),
});

export type TriggerSpec = z.output<typeof trigger>;

const UNCACHEABLE = ["cpu", "memory", "cron"];
const DUPLICATE_NAME = "trigger names must differ";
const NOT_CACHEABLE = "useCachedMetrics does not apply to cpu, memory or cron";

/** What ScaledObjects and ScaledJobs share. */
export const pollingFields = {
  pollingInterval: count(1).default(30).describe("Seconds between polls. The default is 30."),
  minReplicaCount: count().optional(),
  triggers: z
    .array(trigger)
    .min(1, "needs at least one trigger")
    .max(MAX_TRIGGERS, `has more than the limit of ${MAX_TRIGGERS} triggers`)
    .meta(
      celRules(
        {
          rule: "self.all(a, !has(a.name) || a.name == '' || self.exists_one(b, has(b.name) && b.name == a.name))",
          message: DUPLICATE_NAME,
        },
        {
          rule: `self.all(t, !has(t.useCachedMetrics) || !t.useCachedMetrics || !(t.type in ${JSON.stringify(UNCACHEABLE)}))`,
          message: NOT_CACHEABLE,
        },
      ),
    ),
};

const triggerReport = z.object({
  metric: z.string().describe("The metric's name in the HPA."),
  value: z.string().optional().describe("The last value, as a Quantity."),
  activity: z.string().optional().describe("The work that keeps it active although its value is 0."),
  time: z.string().optional().describe("When that value was read."),
  error: z.string().optional().describe("Why the latest read failed."),
  code: z.string().optional().describe("The kind of problem, when the trigger could not be read at all."),
  errorCode: z.string().optional().describe("The gRPC status code of that failure."),
  note: z.string().optional().describe('For example "no data", or that the value was capped.'),
});

export type TriggerReport = z.output<typeof triggerReport>;

export const triggerReportFields = triggerReport.shape;

export const observedFields = {
  observedGeneration: z.int().optional(),
  troubleSince: z.string().optional().describe("When the present failure, or note on a value, began."),
  warnings: z.array(z.string()).optional(),
  schedule: scheduleReport,
};

export const pollingStatusFields = {
  ...observedFields,
  lastActiveTime: z.string().optional(),
  externalMetricNames: z.array(z.string()).optional(),
  triggersActivity: z.record(z.string(), z.object({ isActive: z.boolean().optional() })).optional(),
  triggersTypes: z.string().optional(),
  authenticationsTypes: z.string().optional(),
  triggers: z.array(triggerReport).optional().describe("The latest reading of each trigger."),
};

/** cpu and memory become Resource metrics in the HPA, which reads them itself. */
export const isResourceTrigger = ({ type }: Pick<TriggerSpec, "type">): boolean =>
  type === "cpu" || type === "memory";

export function* triggerListProblems(triggers: readonly TriggerSpec[]): Iterable<Problem> {
  for (const [index, { name, type, useCachedMetrics }] of triggers.entries()) {
    if (name && triggers.findIndex((other) => other.name === name) < index)
      yield invalidSpec(["triggers", index, "name"], `repeats "${name}"; ${DUPLICATE_NAME}`);
    else if (useCachedMetrics && UNCACHEABLE.includes(type))
      yield invalidSpec(["triggers", index, "useCachedMetrics"], `must go; ${NOT_CACHEABLE}`);
  }
}
