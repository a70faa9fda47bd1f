// KEDA's metrics, with its names and labels, so that its dashboards and alerts keep working.
// They are worked out from the cache at each scrape, so a poll does nothing for them.
import type { Registry } from "prom-client";
import { addTo } from "../../base/counts.js";
import type { Definition } from "../../catalog/definition.js";
import { reportName } from "../../catalog/trigger.js";
import {
  CLUSTER_TRIGGER_AUTHENTICATION,
  type Kind,
  SCALED_JOB,
  SCALED_OBJECT,
  TRIGGER_AUTHENTICATION,
} from "../../resources/kinds.js";
import { COMPOSITE_METRIC } from "../../resources/names.js";
import type { Manifest } from "../../resources/object.js";
import type { ScaledObject, ScaledObjectSpec } from "../../resources/scaled-object.js";
import { isResourceTrigger, type TriggerSpec } from "../../resources/trigger.js";
import { type Point, registerScraped } from "../scraped.js";
import { evaluateComposite } from "../../readings/composite.js";
import { labelValue, MAX_REPORTED_TRIGGERS, reportedDefinitions } from "./readings.js";
import { kedaScalerName } from "./keda-scaler-names.js";
import { failuresOf, type Outcome, outcomeOfReading } from "../../readings/outcome.js";
import type { Readings } from "../../readings/readings.js";

/** Whether this replica's controllers run such objects. Only then does it report them, so that sums are right. */
export type Runs = (kind: Kind, namespace: string | undefined) => boolean;

const METRICS = {
  keda_scaler_metrics_value: "The trigger's last value.",
  keda_scaler_active: "1 while the trigger is active.",
  keda_scaler_metrics_latency_seconds: "How long the trigger's last read took.",
  keda_scaler_detail_errors_total: "Polls and queries of the trigger that failed.",
  keda_scaled_object_errors_total: "Polls and queries of the ScaledObject's triggers that failed.",
  keda_scaled_job_errors_total: "Polls of the ScaledJob's triggers that failed.",
  keda_scaled_object_paused: "1 while the ScaledObject is paused.",
  keda_resource_registered_total: "Objects of KEDA's kinds, by kind and namespace.",
  keda_trigger_registered_total: "Triggers of ScaledObjects and ScaledJobs, by type.",
};

type Name = keyof typeof METRICS;
type Report = (name: Name, labels: Point["labels"], value: number) => void;

const RESOURCE_TYPES: readonly [Kind, string][] = [
  [SCALED_OBJECT, "scaled_object"],
  [SCALED_JOB, "scaled_job"],
  [TRIGGER_AUTHENTICATION, "trigger_authentication"],
  [CLUSTER_TRIGGER_AUTHENTICATION, "cluster_trigger_authentication"],
];

const MAX_TRIGGER_SERIES = 4 * MAX_REPORTED_TRIGGERS;

const scalerLabel = ({ name, type }: TriggerSpec): string => labelValue(name || kedaScalerName(type));

function reportObjects({ catalog }: Readings, runs: Runs, report: Report): void {
  for (const [kind, type] of RESOURCE_TYPES) {
    const counts = new Map<string, number>();
    for (const { metadata } of catalog.source.store(kind).values())
      if (runs(kind, metadata.namespace)) addTo(counts, metadata.namespace ?? "default", 1);
    for (const [namespace, count] of counts)
      report("keda_resource_registered_total", { type, namespace }, count);
  }
}

function reportTriggers(
  { cache }: Readings,
  definition: Definition<{ triggers: TriggerSpec[] }>,
  object: Manifest | undefined,
  report: Report,
): void {
  const { kind, namespace, name: scaledObject, spec, formula, triggers } = definition;
  const labelsOf = (scaler: string, triggerIndex: number, metric: string): Point["labels"] => ({
    namespace,
    scaledObject,
    scaler,
    triggerIndex,
    metric: labelValue(metric),
    type: kind.toLowerCase(),
  });

  const outcomes: Outcome[] = [];
  for (const trigger of triggers) {
    const { reading, failure } = (trigger.binding && cache.peek(trigger.binding)) ?? {};
    const error = trigger.error ?? failure?.error;
    const last = reading && outcomeOfReading(trigger, reading);
    const outcome = error ? { trigger, error } : last;
    if (outcome) outcomes.push(outcome);
    // A backend may give one name twice, and Prometheus refuses a series that repeats.
    const metrics = new Map(last?.metrics?.map((metric) => [metric.name, metric]));
    for (const name of metrics.size > 0 ? metrics.keys() : [reportName(trigger)]) {
      const labels = labelsOf(scalerLabel(trigger.spec), trigger.index, name);
      const metric = metrics.get(name);
      report("keda_scaler_detail_errors_total", labels, failuresOf(trigger));
      if (!reading || !metric) continue;
      report("keda_scaler_metrics_value", labels, metric.value);
      // Under a formula only its result is active or not, so an alert must not see the inputs.
      if (!formula) report("keda_scaler_active", labels, Number(metric.active));
      report("keda_scaler_metrics_latency_seconds", labels, (reading.arrivedAt - reading.begunAt) / 1000);
    }
  }
  for (const [index, trigger] of spec.triggers.entries())
    if (isResourceTrigger(trigger))
      report("keda_scaler_active", labelsOf(scalerLabel(trigger), index, trigger.type), 1);

  if (!formula || outcomes.length < triggers.length) return;
  const health = (object as ScaledObject | undefined)?.status?.health;
  const composite = evaluateComposite(spec as ScaledObjectSpec, formula, outcomes, health);
  if (composite.state !== "value") return;
  const labels = labelsOf(COMPOSITE_METRIC, 0, COMPOSITE_METRIC);
  report("keda_scaler_metrics_value", labels, composite.value);
  report("keda_scaler_active", labels, Number(composite.active));
}

function collect(readings: Readings, runs: Runs): Map<string, Point[]> {
  const points = new Map(Object.keys(METRICS).map((name): [string, Point[]] => [name, []]));
  const report: Report = (name, labels, value) => void points.get(name)?.push({ labels, value });
  const { catalog } = readings;
  reportObjects(readings, runs, report);

  const triggerTypes = new Map<string, number>();
  const seriesByNamespace = new Map<string, number>();
  for (const any of reportedDefinitions(catalog).definitions) {
    const kind = [SCALED_OBJECT, SCALED_JOB].find((each) => each.kind === any.kind);
    if (!kind || !runs(kind, any.namespace)) continue;
    const definition = any as Definition<{ triggers: TriggerSpec[] }>;
    const { namespace, name, spec, triggers } = definition;
    const object = catalog.source.store(kind).get(namespace, name);
    for (const { type } of spec.triggers) addTo(triggerTypes, labelValue(type), 1);

    const errors = triggers.reduce((sum, trigger) => sum + failuresOf(trigger), 0);
    if (kind === SCALED_JOB) {
      report("keda_scaled_job_errors_total", { namespace, scaledJob: name }, errors);
    } else {
      const { conditions = [] } = (object as ScaledObject | undefined)?.status ?? {};
      const paused = conditions.some(({ type, status }) => type === "Paused" && status === "True");
      report("keda_scaled_object_errors_total", { namespace, scaledObject: name }, errors);
      report("keda_scaled_object_paused", { namespace, scaledObject: name }, Number(paused));
    }
    // A backend that names its own metrics can make many series of one trigger, so these are counted too.
    if ((seriesByNamespace.get(namespace) ?? 0) > MAX_TRIGGER_SERIES) continue;
    reportTriggers(readings, definition, object, (...point) => {
      addTo(seriesByNamespace, namespace, 1);
      report(...point);
    });
  }
  for (const [type, count] of triggerTypes) report("keda_trigger_registered_total", { type }, count);
  return points;
}

export function registerKedaMetrics(readings: Readings, runs: Runs, registry: Registry): void {
  // The registry asks for every metric in one go, so one pass over the definitions serves all nine.
  let scraped: Map<string, Point[]> | undefined;
  for (const [name, help] of Object.entries(METRICS)) {
    registerScraped(registry, {
      name,
      help,
      group: "keda",
      // Despite their names, KEDA's two `registered_total` metrics are gauges.
      type: name.endsWith("_errors_total") ? "counter" : "gauge",
      points() {
        if (!scraped) queueMicrotask(() => (scraped = undefined));
        return (scraped ??= collect(readings, runs)).get(name) ?? [];
      },
    });
  }
}
