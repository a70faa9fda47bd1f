// The status fields that ScaledObjects and ScaledJobs share.
import { formatQuantity } from "../../scalers/kit/quantity.js";
import { reportName, type Trigger } from "../catalog/trigger.js";
import { describeFailure, type Outcome } from "../readings/outcome.js";
import { type Reading, sumOf, withCappedSum } from "../readings/reading.js";
import { triggerIndexOf } from "../resources/names.js";
import type { Condition } from "../resources/object.js";
import type { TriggerReport, TriggerSpec } from "../resources/trigger.js";
import { rfc3339 } from "../base/clock.js";
import { checkFailed, condition } from "./conditions.js";

export interface TriggerStatus {
  externalMetricNames?: string[];
  triggers?: TriggerReport[];
  triggersActivity?: Record<string, { isActive?: boolean }>;
  warnings?: string[];
}

export function readingReport({ series, timestamp, note }: Reading): Omit<TriggerReport, "metric"> {
  return { value: formatQuantity(sumOf(withCappedSum(series))), time: rfc3339(timestamp), note };
}

export const nonEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);

export function triggerSummary(triggers: readonly TriggerSpec[]): {
  triggersTypes: string;
  authenticationsTypes: string;
} {
  const distinct = (names: string[]): string => [...new Set(names)].join(",");
  return {
    triggersTypes: distinct(triggers.map(({ type }) => type)),
    authenticationsTypes: distinct(
      triggers.map(({ authenticationRef }) => authenticationRef?.name).filter((name) => name !== undefined),
    ),
  };
}

/** As KEDA names a trigger's metrics, also under a formula. While they cannot be known, the last ones stand. */
export function metricNamesOf({ trigger, metrics }: Outcome, previous: TriggerStatus | undefined): string[] {
  if (trigger.metricName !== undefined) return [trigger.metricName];
  if (metrics) return metrics.map(({ name }) => name);
  return previous?.externalMetricNames?.filter((name) => triggerIndexOf(name) === trigger.index) ?? [];
}

/** A failing trigger keeps its last value and that value's time beside the error. */
function triggerReport(
  { trigger, reading, error }: Outcome,
  previous: TriggerStatus | undefined,
): TriggerReport {
  const metric = reportName(trigger);
  if (reading) {
    const [{ value = NaN, activity = 0 } = {}] = reading.series;
    const isHidden = value === 0 && activity > Math.max(trigger.activation, 0) && activity < Infinity;
    const shown = isHidden ? formatQuantity(activity) : undefined;
    return Object.assign({ metric }, readingReport(reading), { activity: shown });
  }
  const { value, time } = previous?.triggers?.find((report) => report.metric === metric) ?? {};
  return { metric, value, time, error: error.message, code: trigger.code, errorCode: error.code };
}

export function triggerStatus(
  outcomes: readonly Outcome[],
  previous: TriggerStatus | undefined,
): TriggerStatus {
  // Plain loops, since this runs on every poll and `flatMap` is slow.
  const triggers: TriggerReport[] = [];
  const names: string[] = [];
  const triggersActivity: TriggerStatus["triggersActivity"] = {};
  const warnings: string[] = [];
  for (const outcome of outcomes) {
    triggers.push(triggerReport(outcome, previous));
    for (const name of metricNamesOf(outcome, previous)) {
      names.push(name);
      triggersActivity[name] = {
        isActive: outcome.metrics?.some((it) => it.active && it.name === name) ?? false,
      };
    }
    for (const text of outcome.trigger.warnings)
      warnings.push(`spec.triggers[${outcome.trigger.index}].${text}`);
  }
  return { triggers, externalMetricNames: nonEmpty(names), triggersActivity, warnings: nonEmpty(warnings) };
}

export const isAnyActive = (outcomes: readonly Outcome[]): boolean =>
  outcomes.some(({ metrics }) => metrics?.some(({ active }) => active));

export const failureMessages = (outcomes: readonly Outcome[]): string[] =>
  outcomes
    .filter((outcome) => outcome.error !== undefined)
    .map((outcome) => describeFailure(outcome, outcome.error));

export function invalidTriggers(kind: string, triggers: readonly Trigger[]): Condition | undefined {
  const problems = triggers
    .filter(({ invalid }) => invalid)
    .map(({ error, index }) => `spec.triggers[${index}]: ${error?.message}`);
  return problems.length > 0 ? checkFailed(kind, problems.slice(0, 3).join("; ")) : undefined;
}

export function triggerErrors(failures: readonly string[], othersAreActive: boolean): Condition | undefined {
  if (failures.length === 0) return undefined;
  const message = failures.slice(0, 3).join("; ");
  return othersAreActive
    ? condition("Ready", undefined, "PartialTriggerError", message)
    : condition("Ready", false, "TriggerError", message);
}
