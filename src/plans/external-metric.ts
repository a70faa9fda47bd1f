// One look at an ExternalMetric, as a pure step. It writes nothing but status, and remembers nothing.
import type { Resolved } from "../catalog/definition.js";
import type { Outcome } from "../readings/outcome.js";
import type { ExternalMetricSpec, ExternalMetricStatus } from "../resources/external-metric.js";
import { EXTERNAL_METRIC } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import type { ScheduleEffect } from "../resources/schedule-effect.js";
import { checkFailed, condition, ready } from "./conditions.js";
import { withSchedule } from "./schedule-status.js";
import { nonEmpty, readingReport } from "./trigger-status.js";

export interface Observed {
  object: Manifest<ExternalMetricStatus>;
  definition: Resolved<ExternalMetricSpec>;
  /** Absent when the definition is invalid. */
  outcome?: Outcome;
  schedule?: ScheduleEffect;
}

const { kind: KIND } = EXTERNAL_METRIC;
const LOOK_EVERY_MS = 10_000;

function statusOf({
  object: { metadata, status: previous },
  definition,
  outcome,
}: Observed): ExternalMetricStatus {
  const observedGeneration = metadata.generation;
  if (!outcome) {
    const error = definition.problem ?? "";
    return { observedGeneration, conditions: [checkFailed(KIND, error)], error };
  }
  const { trigger, reading, error } = outcome;
  const observed = { observedGeneration, warnings: nonEmpty(trigger.warnings.map((text) => `spec.${text}`)) };
  if (reading)
    return {
      ...observed,
      conditions: [ready(KIND)],
      ...readingReport(reading),
      series: reading.series.length,
    };
  // The last value stays beside the error, unless an edit has made it the value of something else.
  const { value, time } = (previous?.observedGeneration === observedGeneration && previous) || {};
  const failed = trigger.invalid
    ? checkFailed(KIND, error.message)
    : condition("Ready", false, "TriggerError", error.message);
  return {
    ...observed,
    conditions: [failed],
    value,
    time,
    error: error.message,
    code: trigger.code,
    errorCode: error.code,
  };
}

export const stepExternalMetric = (
  observed: Observed,
): { status: ExternalMetricStatus; nextMs?: number } => ({
  status: withSchedule(statusOf(observed), observed.schedule),
  nextMs: observed.outcome && LOOK_EVERY_MS,
});
