// An ExternalMetric that one of a ScaledObject's annotations names.
import { misconfigured } from "../../../scalers/contract/index.js";
import type { Binding, Trigger } from "../../catalog/trigger.js";
import { EXTERNAL_METRIC } from "../../resources/kinds.js";
import { externalMetricKind } from "../../rules/definition-kinds.js";
import type { Context } from "../context.js";

/** Where a reading is compared with the pods or with another reading, only a very recent one is shared. */
export const FRESH_MS = 500;

export async function bindingOfMetric(
  { readings, source }: Context,
  namespace: string,
  name: string,
): Promise<Binding> {
  const definition = await readings.catalog.find(externalMetricKind, namespace, name);
  if (!definition) throw source.explainAbsence(EXTERNAL_METRIC, namespace, name);
  if (definition.problem !== undefined) throw misconfigured(definition.problem);
  const { binding, error } = definition.triggers[0] as Trigger;
  if (!binding) throw error;
  return binding;
}
