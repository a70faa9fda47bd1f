// Shows how a reading becomes a count.
import type { Definition } from "../catalog/definition.js";
import { demandFor, type Load } from "../controllers/scaled-job/demand.js";
import { compositeTarget, evaluateComposite } from "../readings/composite.js";
import type { Outcome, TriggerMetric } from "../readings/outcome.js";
import { COMPOSITE_METRIC } from "../resources/names.js";
import type { ScaledJobSpec } from "../resources/scaled-job.js";
import { formulaOf, type ScaledObjectSpec } from "../resources/scaled-object.js";

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The HPA's own sum, before its tolerance, bounds and behavior. */
export function replicaArithmetic(value: number, target: number, metricType: string | undefined): string {
  const ratio = Math.round(value * 1000) / Math.round(target * 1000);
  if (metricType === "Value")
    return `${value} / ${target} = ${Number(ratio.toFixed(3))} times the ready pods`;
  return `${value} / ${target} per pod = ${counted(Math.ceil(ratio), "replica")}`;
}

const activity = (active: boolean): string => (active ? "active" : "idle");

export interface Worked {
  /** What the HPA would be served. */
  metrics: Pick<TriggerMetric, "name" | "value">[];
  lines: string[];
}

function triggerLines(
  outcomes: readonly Outcome[],
  describe: (metric: TriggerMetric, outcome: Outcome) => string,
): string[] {
  return outcomes.flatMap((outcome) => {
    const note = outcome.reading?.note ? `; ${outcome.reading.note}` : "";
    return (outcome.metrics ?? []).map((metric) => `${metric.name}: ${describe(metric, outcome)}${note}`);
  });
}

/** Leaves out the triggers that failed. Throws if the formula fails. */
export function workScaledObject(
  { spec, formula }: Definition<ScaledObjectSpec>,
  outcomes: readonly Outcome[],
): Worked {
  const bounds = `The HPA keeps between ${Math.max(spec.minReplicaCount ?? 0, 1)} and ${counted(spec.maxReplicaCount, "replica")}.`;
  if (!formula) {
    const lines = triggerLines(
      outcomes,
      ({ value, target = 1, active }, { trigger }) =>
        `${replicaArithmetic(value, target, trigger.spec.metricType)} (${activity(active)})`,
    );
    return { metrics: outcomes.flatMap(({ metrics }) => metrics ?? []), lines: [...lines, bounds] };
  }
  const inputs = triggerLines(
    outcomes,
    ({ value }, { trigger }) => `${trigger.spec.name ?? "unnamed"} = ${value}`,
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
    lines: [...inputs, result, bounds],
  };
}

export function workScaledJob(
  spec: ScaledJobSpec,
  outcomes: readonly Outcome[],
  jobs: Pick<Load, "running" | "pending">,
): Worked {
  const metrics = outcomes.flatMap((outcome) => outcome.metrics ?? []);
  const { create, working } = demandFor(spec, {
    ...jobs,
    metrics,
    someFailed: outcomes.some(({ error }) => error),
  });
  const readings = triggerLines(outcomes, ({ value, active }) => `${value} (${activity(active)})`);
  return { metrics, lines: [...readings, ...working, `This reading would start ${counted(create, "Job")}.`] };
}
