import { z } from "zod";
import type { Problem } from "../../scalers/contract/problem.js";
import { parseExpression } from "../../scalers/cron/expression.js";
import { isZone } from "../../scalers/cron/wall-clock.js";
import { parseInstant } from "../base/instant.js";
import { celRules, conditions, count, requiredText } from "./fields.js";
import { CLUSTER_SCALING_SCHEDULE, SCALING_SCHEDULE } from "./kinds.js";
import { labelSelector, labelSelectorProblems } from "./label-selector.js";
import type { Manifest } from "./object.js";
import { AGE_COLUMN, column, conditionColumn, invalidSpec, type Resource } from "./validation.js";

const MAX_WINDOWS = 50;
const NO_EFFECT = "a window needs minReplicas, maxReplicas or pause: true";
const MIN_ABOVE_MAX = "minReplicas must not exceed maxReplicas";
const NO_TIMES = "a window needs either timezone, start and end, or until with an optional from";

const effectFields = {
  minReplicas: count().optional().describe("The fewest replicas, or running Jobs."),
  maxReplicas: count().optional().describe("The most. 0 closes the workload although work waits."),
  pause: z.boolean().optional().describe("Hold the counts as they are."),
};

const text = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().max(253).optional().describe(description);

const window = z
  .object({
    name: requiredText().max(63),
    timezone: text("For start and end: an IANA zone, such as Europe/Oslo."),
    start: text("When a recurring window opens, as five cron fields."),
    end: text("When it closes."),
    from: text("When a one-off window opens, such as 2027-01-05T08:00:00Z. The default is at once."),
    until: text("When it closes."),
    ...effectFields,
  })
  .meta(
    celRules(
      {
        rule: "has(self.minReplicas) || has(self.maxReplicas) || self.?pause.orValue(false)",
        message: NO_EFFECT,
      },
      {
        rule: "!has(self.maxReplicas) || self.?minReplicas.orValue(0) <= self.maxReplicas",
        message: MIN_ABOVE_MAX,
      },
    ),
  );

const selectors = {
  selector: labelSelector.describe(
    "The ScaledObjects, ScaledJobs and, for a pause, ExternalMetrics. {} is all.",
  ),
  namespaceSelector: labelSelector.optional().describe("The namespaces. The default is all."),
};

const clusterSpec = z.object({
  ...selectors,
  windows: z.array(window).max(MAX_WINDOWS, `has more than the limit of ${MAX_WINDOWS} windows`),
});

const status = z.object({
  observedGeneration: z.int().optional(),
  conditions,
  inForce: z
    .array(z.object({ name: z.string(), ...effectFields, until: z.string().optional() }))
    .optional()
    .describe("The open windows. While the spec is invalid, these run to their ends and no other opens."),
  nextChange: z.string().optional().describe("When a window next opens or closes."),
  selects: z.object(selectors).optional().describe("The selectors of the last valid spec."),
});

/** In the status of an object that a schedule selects. */
export const scheduleReport = z
  .object({
    windows: z.array(z.string()).optional().describe("The windows in force."),
    ...effectFields,
    nextChange: z.string().optional(),
  })
  .optional();

export type Window = z.output<typeof window>;
export type ScheduleSpec = z.output<typeof clusterSpec>;
export type ScheduleStatus = z.output<typeof status>;
export type Schedule = Manifest<ScheduleStatus>;
export type ScheduleReport = NonNullable<z.output<typeof scheduleReport>>;

function* windowProblems(window: Window, index: number, all: readonly Window[]): Iterable<Problem> {
  const { name, minReplicas, maxReplicas, pause, timezone, start, end, from, until } = window;
  const invalid = (field: (keyof Window)[], predicate: string): Problem =>
    invalidSpec(["windows", index, ...field], predicate);
  if (all.findIndex((other) => other.name === name) < index) yield invalid(["name"], `repeats "${name}"`);
  if (minReplicas === undefined && maxReplicas === undefined && !pause)
    yield invalid([], `is refused: ${NO_EFFECT}`);
  if ((minReplicas ?? 0) > (maxReplicas ?? Infinity))
    yield invalid(["minReplicas"], `is refused: ${MIN_ABOVE_MAX}`);

  if (until && !timezone && !start && !end) {
    const [opens, closes] = [from ? parseInstant(from) : -Infinity, parseInstant(until)];
    const expected = "must be a time with its offset, such as 2027-01-05T08:00:00Z";
    if (opens === undefined) yield invalid(["from"], expected);
    if (closes === undefined) yield invalid(["until"], expected);
    else if (opens !== undefined && closes <= opens) yield invalid(["until"], "must be after from");
  } else if (timezone && start && end && !from && !until) {
    const [opens, closes] = [parseExpression(start.trim()), parseExpression(end.trim())];
    const expected = 'must be a five-field cron expression that names a real time, such as "0 8 * * 1-5"';
    if (!isZone(timezone))
      yield invalid(["timezone"], `must be an IANA zone such as Europe/Oslo, not "${timezone}"`);
    if (!opens) yield invalid(["start"], expected);
    if (!closes) yield invalid(["end"], expected);
    else if (opens === closes) yield invalid(["end"], "must name other times than start");
  } else yield invalid([], `is refused: ${NO_TIMES}`);
}

const shared = {
  status,
  problems: ({ selector, namespaceSelector = {}, windows }: ScheduleSpec): Problem[] => [
    ...labelSelectorProblems(selector, ["spec", "selector"]),
    ...labelSelectorProblems(namespaceSelector, ["spec", "namespaceSelector"]),
    ...windows.flatMap((each, index) => [...windowProblems(each, index, windows)]),
  ],
  columns: [
    conditionColumn("Ready"),
    column("In force", ".status.inForce[*].name"),
    column("Next change", ".status.nextChange"),
    AGE_COLUMN,
  ],
};

export const scalingSchedules: Resource<ScheduleSpec> = {
  ...SCALING_SCHEDULE,
  ...shared,
  description: "Gives autoscalers in its namespace a minimum, a maximum or a pause during windows of time.",
  shortNames: ["sched"],
  spec: clusterSpec.omit({ namespaceSelector: true }),
};

export const clusterScalingSchedules: Resource<ScheduleSpec> = {
  ...CLUSTER_SCALING_SCHEDULE,
  ...shared,
  description: "Gives autoscalers in many namespaces a minimum, a maximum or a pause during windows of time.",
  shortNames: ["csched"],
  spec: clusterSpec,
};

export const SCHEDULE_KINDS = [scalingSchedules, clusterScalingSchedules];
