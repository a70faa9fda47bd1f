// Shows how a reading becomes a count.
import type { Definition } from "../catalog/definition.js";
import type { Demand } from "../plans/scaled-job/demand.js";
import { rangeOf } from "../plans/count.js";
import { type LimitInputs, limitsOf } from "../plans/scaled-object/limits.js";
import { compositeTarget, evaluateComposite } from "../readings/composite.js";
import type { Outcome, TriggerMetric } from "../readings/outcome.js";
import { ratioOf, replicasFor } from "../resources/hpa-formula.js";
import { COMPOSITE_METRIC } from "../resources/names.js";
import { formulaOf, type ScaledObjectSpec } from "../resources/scaled-object.js";
import { counted } from "../base/counted.js";

/** The HPA's own sum, before its tolerance, bounds and behavior. */
export function replicaArithmetic(value: number, target: number, metricType: string | undefined): string {
  if (metricType === "Value")
    return `${value} / ${target} = ${Number(ratioOf(value, target).toFixed(3))} times the ready pods`;
  return `${value} / ${target} per pod = ${counted(replicasFor(value, { target }, 1), "replica")}`;
}

/** By the name that its author gave it, if there is one, and then as the HPA knows it. */
export const metricLabel = (metric: string, trigger: { name?: string } | undefined): string =>
  trigger?.name ? `${trigger.name} (${metric})` : metric;

const activity = (active: boolean): string => (active ? "active" : "idle");

export const metricsIn = (outcomes: readonly Outcome[]): TriggerMetric[] =>
  outcomes.flatMap(({ metrics }) => metrics ?? []);

interface Worked {
  /** What the HPA would be served. */
  metrics: Pick<TriggerMetric, "name" | "value">[];
  lines: string[];
}

function triggerLines(
  outcomes: readonly Outcome[],
  describe: (metric: TriggerMetric, outcome: Outcome) => string,
  label = metricLabel,
): string[] {
  return outcomes.flatMap((outcome) => {
    const note = outcome.reading?.note ? `; ${outcome.reading.note}` : "";
    return (outcome.metrics ?? []).map(
      (metric) => `${label(metric.name, outcome.trigger.spec)}: ${describe(metric, outcome)}${note}`,
    );
  });
}

/** The range that the controller would give the HPA. */
export function describeRange(inputs: Omit<LimitInputs, "current">): string {
  const { min, max } = rangeOf(limitsOf({ ...inputs, current: 1 }));
  if (max.replicas === 0) return "The workload is held at 0 replicas.";
  return `The HPA keeps between ${Math.max(min.replicas, 1)} and ${counted(max.replicas, "replica")}.`;
}

/** Leaves out the triggers that failed. Throws if the formula fails. */
export function workScaledObject(
  { spec, formula }: Definition<ScaledObjectSpec>,
  outcomes: readonly Outcome[],
): Worked {
  if (!formula) {
    const lines = triggerLines(
      outcomes,
      ({ value, target, active }, { trigger }) =>
        `${target ? replicaArithmetic(value, target, trigger.spec.metricType) : value} (${activity(active)})`,
    );
    return { metrics: metricsIn(outcomes), lines };
  }
  const inputs = triggerLines(
    outcomes,
    ({ value }, { trigger }) => `${trigger.spec.name ?? "unnamed"} = ${value}`,
    (metric) => metric,
  );
  if (outcomes.some(({ error }) => error)) return { metrics: [], lines: inputs };
  const composite = evaluateComposite(spec, formula, outcomes, undefined);
  if (composite.state === "failed") throw composite.error;
  if (composite.state === "fallback")
    return { metrics: [], lines: [...inputs, "The formula gives nil, so the fallback applies."] };
  const { target, metricType } = compositeTarget(spec);
  const result = `${COMPOSITE_METRIC}: ${formulaOf(spec)} gives ${replicaArithmetic(composite.value, target, metricType)} (${activity(composite.active)})`;
  return {
    metrics: [{ name: COMPOSITE_METRIC, value: composite.value }],
    lines: [...inputs, result],
  };
}

export const describeValues = (outcomes: readonly Outcome[]): string[] =>
  triggerLines(outcomes, ({ value, active }) => `${value} (${activity(active)})`);

export const describeDemand = ({ create, working }: Demand): string[] => [
  ...working,
  `This reading would start ${counted(create, "Job")}.`,
];
