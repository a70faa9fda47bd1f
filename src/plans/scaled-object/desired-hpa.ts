// The HPA that a ScaledObject stands for. It comes from the manifest, so a backend that is down changes nothing.
import { formatQuantity } from "../../../scalers/kit/quantity.js";
import type { Definition } from "../../catalog/definition.js";
import type { Trigger } from "../../catalog/trigger.js";
import { compositeTarget } from "../../readings/composite.js";
import type { Outcome } from "../../readings/outcome.js";
import { HPA_EXCLUDED_LABELS } from "../../resources/annotations.js";
import type { Behavior, Hpa, HpaMetric } from "../../resources/hpa.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import {
  COMPOSITE_METRIC,
  SCALED_OBJECT_LABEL,
  triggerIndexOf,
  unresolvedMetricName,
} from "../../resources/names.js";
import type { KubeObject } from "../../resources/object.js";
import { resourceMetric } from "../../resources/resource-trigger.js";
import { hpaNameOf, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import { isResourceTrigger } from "../../resources/trigger.js";
import type { HpaRange } from "../count.js";
import { inheritedLabels, ownerReferenceTo } from "../inherited.js";
import type { Target } from "./types.js";

export interface HpaInput {
  object: KubeObject;
  definition: Definition<ScaledObjectSpec>;
  target: Target;
  /** Used only for triggers whose backend names the metrics. */
  outcomes: readonly Outcome[];
  existing?: Hpa;
  range: HpaRange;
  /** The controller lowers the count itself. An HPA with no `behavior` would raise it again to its recent highest. */
  keepsLoweredCount?: boolean;
}

function externalMetric(
  owner: string,
  name: string,
  target: number,
  metricType: string | undefined,
): HpaMetric {
  const quantity = formatQuantity(target);
  return {
    type: "External",
    external: {
      metric: { name, selector: { matchLabels: { [SCALED_OBJECT_LABEL]: owner } } },
      target:
        metricType === "Value"
          ? { type: "Value", value: quantity }
          : { type: "AverageValue", averageValue: quantity },
    },
  };
}

function triggerMetrics({ definition, outcomes, existing }: HpaInput, trigger: Trigger): HpaMetric[] {
  const { index, metricName, target, spec } = trigger;
  const metric = (name: string, value: number): HpaMetric =>
    externalMetric(definition.name, name, value, spec.metricType);
  if (metricName !== undefined && target !== undefined && !trigger.invalid)
    return [metric(metricName, target)];

  const named = outcomes.find((outcome) => outcome.trigger === trigger)?.metrics;
  if (named) return named.map((each) => metric(each.name, each.target ?? 1));
  // Leaving the trigger out would let the HPA scale down on the others alone.
  const known = existing?.spec.metrics?.filter(
    ({ external }) => external && triggerIndexOf(external.metric.name) === index,
  );
  return known?.length ? known : [metric(unresolvedMetricName(index), 1)];
}

function behaviorOf({ definition, range, keepsLoweredCount }: HpaInput): Behavior | undefined {
  let behavior = definition.spec.advanced?.horizontalPodAutoscalerConfig?.behavior;
  if (keepsLoweredCount) behavior ??= { scaleUp: { stabilizationWindowSeconds: 0 } };
  for (const [isPaused, direction] of [
    [range.scaleInPaused, "scaleDown"],
    [range.scaleOutPaused, "scaleUp"],
  ] as const) {
    if (isPaused)
      behavior = { ...behavior, [direction]: { ...behavior?.[direction], selectPolicy: "Disabled" } };
  }
  return behavior;
}

export function desiredHpa(input: HpaInput): Hpa {
  const { object, definition, target, range } = input;
  const { name, namespace, spec, formula, triggers } = definition;
  const composite = formula && compositeTarget(spec);
  const metrics = [
    ...(composite
      ? [externalMetric(name, COMPOSITE_METRIC, composite.target, composite.metricType)]
      : triggers.flatMap((trigger) => triggerMetrics(input, trigger))),
    ...spec.triggers.filter(isResourceTrigger).map(resourceMetric),
  ];
  const hpaName = hpaNameOf(name, spec);
  return {
    apiVersion: HPA.apiVersion,
    kind: HPA.kind,
    metadata: {
      name: hpaName,
      namespace,
      labels: { ...inheritedLabels(object, hpaName, HPA_EXCLUDED_LABELS), [SCALED_OBJECT_LABEL]: name },
      annotations: object.metadata.annotations,
      ownerReferences: [ownerReferenceTo(SCALED_OBJECT, object)],
    },
    spec: {
      scaleTargetRef: { apiVersion: target.kind.apiVersion, kind: target.kind.kind, name: target.name },
      minReplicas: range.minReplicas,
      maxReplicas: range.maxReplicas,
      metrics: metrics.sort((a, b) => a.type.localeCompare(b.type)),
      behavior: behaviorOf(input),
    },
  };
}
