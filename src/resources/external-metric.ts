import { z } from "zod";
import { MAX_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { parseDuration } from "../../scalers/contract/values.js";
import { conditions } from "./fields.js";
import { EXTERNAL_METRIC } from "./kinds.js";
import { MAX_METRIC_NAME_LENGTH, NOT_A_PATH_SEGMENT } from "./names.js";
import { type Manifest, objectKey } from "./object.js";
import { observedFields, triggerFields, triggerReportFields } from "./trigger.js";
import { AGE_COLUMN, column, conditionColumn, type Resource } from "./validation.js";

const HOUR_MS = 3_600_000;

function duration(description: string, least: number, most: number): z.ZodType<number | undefined> {
  const message = `must be a duration with its unit, such as 5s, from ${least}ms to ${most / 1000}s`;
  return z
    .union([z.string(), z.number()], message)
    .transform((value, context) => {
      if (value === "") return undefined;
      // A bare 5 could mean seconds or milliseconds.
      const ms = /^0$|[a-z]$/.test(String(value)) ? parseDuration(String(value)) : undefined;
      if (ms === undefined || ms < least || ms > most) context.addIssue({ code: "custom", message });
      return ms;
    })
    .optional()
    .meta({
      description,
      "x-kubernetes-int-or-string": true,
      pattern: String.raw`^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))*)$`,
    });
}

const spec = z.object({
  ...triggerFields,
  metricName: z
    .string()
    .max(MAX_METRIC_NAME_LENGTH)
    .refine(
      (name) => !NOT_A_PATH_SEGMENT.test(name),
      "cannot be '.' or '..', or hold '/', '%' or a control character",
    )
    .optional()
    .describe("The name that HPAs ask for, in any case. The default is the object's name."),
  maxAge: duration("How long a reading is served. The default is 5s.", 0, HOUR_MS),
  timeout: duration(
    "How long a read may take. The default is 3s, or more for a slow API.",
    1,
    MAX_TIMEOUT_MS,
  ),
  staleOnError: duration(
    "How long past maxAge the last value is served while reads fail. The default is 0s.",
    0,
    HOUR_MS,
  ),
});

const { value, time, error, errorCode, code, note } = triggerReportFields;

const status = z.object({
  ...observedFields,
  conditions,
  value,
  time,
  error,
  code,
  errorCode,
  note,
  series: z.int().optional(),
});

export type ExternalMetricSpec = z.output<typeof spec>;
export type ExternalMetricStatus = z.output<typeof status>;

/** In lower case, as the HPA sends it. */
export function servedName({ metadata, spec }: Manifest): string {
  const metricName = (spec as { metricName?: unknown } | undefined)?.metricName;
  return (typeof metricName === "string" && metricName.toLowerCase()) || metadata.name;
}

export const servedKeyOf = (object: Manifest): string =>
  objectKey(object.metadata.namespace, servedName(object));

export const describeNameClash = (other: Manifest): string =>
  `the ExternalMetric ${other.metadata.name} is served as ${servedName(other)} too; give one of them another metricName`;

export const externalMetrics: Resource<ExternalMetricSpec> = {
  ...EXTERNAL_METRIC,
  description: "A metric that HPAs in its namespace can scale on.",
  shortNames: ["em"],
  spec,
  status,
  columns: [
    column("Type", ".spec.type"),
    conditionColumn("Ready"),
    column("Value", ".status.value"),
    AGE_COLUMN,
    { ...column("Read", ".status.time", "date"), priority: 1 },
    { ...column("Error", ".status.error"), priority: 1 },
  ],
};
