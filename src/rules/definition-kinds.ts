// What differs between the three kinds that hold triggers.
import { messageOf, misconfigured } from "../../scalers/contract/index.js";
import { type ExternalMetricSpec, externalMetrics } from "../resources/external-metric.js";
import { compileFormula, type Formula } from "../resources/formula.js";
import { type ScaledJobSpec, scaledJobs } from "../resources/scaled-job.js";
import { formulaOf, type ScaledObjectSpec, scaledObjects } from "../resources/scaled-object.js";
import { isResourceTrigger, type TriggerSpec } from "../resources/trigger.js";
import type { Resource } from "../resources/validation.js";
import type { Fetch } from "../sources/source.js";
import { targetPodSpec } from "../credentials/target-pod.js";
import type { KindScope } from "./scope.js";

export interface DefinitionKind<Spec> {
  resource: Resource<Spec>;
  triggers(spec: Spec): readonly TriggerSpec[];
  scope(spec: Spec, namespace: string, fetch: Fetch): KindScope;
  /** Throws if the formula does not compile. */
  formula?(spec: Spec): Formula | undefined;
}

export const externalMetricKind: DefinitionKind<ExternalMetricSpec> = {
  resource: externalMetrics,
  triggers: (spec) => [spec],
  scope: ({ timeout }) => ({
    series: "many",
    needsTarget: false,
    timeoutMs: timeout,
    podSpec: () =>
      Promise.reject(
        misconfigured(
          "an ExternalMetric has no workload to take variables or a role from; use a secretTargetRef or roleArn",
        ),
      ),
  }),
};

export const scaledObjectKind: DefinitionKind<ScaledObjectSpec> = {
  resource: scaledObjects,
  triggers: (spec) => spec.triggers,
  scope: (spec, namespace, fetch) => ({
    series: "one",
    needsTarget: !formulaOf(spec),
    envSourceContainerName: spec.scaleTargetRef.envSourceContainerName,
    podSpec: () => targetPodSpec(fetch, namespace, spec.scaleTargetRef),
  }),
  formula(spec) {
    const text = formulaOf(spec);
    const names = spec.triggers.flatMap((trigger) =>
      trigger.name && !isResourceTrigger(trigger) ? [trigger.name] : [],
    );
    try {
      return text === undefined ? undefined : compileFormula(text, names);
    } catch (error) {
      throw misconfigured(`spec.advanced.scalingModifiers.formula: ${messageOf(error)}`);
    }
  },
};

export const scaledJobKind: DefinitionKind<ScaledJobSpec> = {
  resource: scaledJobs,
  triggers: (spec) => spec.triggers,
  scope: ({ envSourceContainerName, jobTargetRef, scalingStrategy }) => ({
    series: "one",
    needsTarget: true,
    // These two start Jobs on top of those that run. The others subtract the running Jobs from the value.
    wantsWorkInProgress: scalingStrategy?.strategy !== "accurate" && scalingStrategy?.strategy !== "eager",
    envSourceContainerName,
    podSpec: () => Promise.resolve(jobTargetRef.template.spec ?? {}),
  }),
};
