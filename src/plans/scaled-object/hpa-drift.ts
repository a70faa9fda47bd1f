// Compares HPAs as the API server would store them, so that its defaults and spellings are not taken for drift.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { hashOf } from "../../base/hash.js";
import type { Behavior, Hpa } from "../../resources/hpa.js";
import { DEFAULT_BEHAVIOR } from "../../resources/hpa-formula.js";
import { controllerOf } from "../../resources/object.js";
import { VERSION_LABEL } from "../inherited.js";
import { abridge } from "./abridge.js";

const QUANTITY_FIELDS = new Set(["value", "averageValue", "tolerance"]);

function withDefaults(behavior: Behavior | undefined): object | undefined {
  return (
    behavior && {
      scaleUp: { ...DEFAULT_BEHAVIOR.scaleUp, ...behavior.scaleUp },
      scaleDown: { ...DEFAULT_BEHAVIOR.scaleDown, ...behavior.scaleDown },
    }
  );
}

function canonical(value: unknown): string {
  return JSON.stringify(value, (key, field: unknown) => {
    if (typeof field === "string" && QUANTITY_FIELDS.has(key)) return parseQuantity(field) ?? field;
    if (typeof field !== "object" || field === null || Array.isArray(field)) return field;
    return Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

function specOf({ spec }: Hpa): string {
  return canonical({
    ...spec,
    metrics: spec.metrics?.map(canonical).sort(),
    behavior: withDefaults(spec.behavior),
  });
}

/** Others' labels and annotations are no reason to write. The version label is left out, or each upgrade would rewrite every HPA. */
function includes(actual: Record<string, string> = {}, wanted: Record<string, string> = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => key === VERSION_LABEL || actual[key] === value);
}

export function hasDrifted(actual: Hpa, desired: Hpa): boolean {
  return (
    specOf(actual) !== specOf(desired) ||
    controllerOf(actual)?.uid !== controllerOf(desired)?.uid ||
    !includes(abridge(actual.metadata.labels), abridge(desired.metadata.labels)) ||
    !includes(abridge(actual.metadata.annotations), abridge(desired.metadata.annotations))
  );
}

/** Whether the specs differ in nothing but a higher minimum, and perhaps a higher maximum. */
export function onlyRaises(actual: Hpa, desired: Hpa): boolean {
  const { minReplicas = 1, maxReplicas } = desired.spec;
  return (
    minReplicas > (actual.spec.minReplicas ?? 1) &&
    maxReplicas >= actual.spec.maxReplicas &&
    specOf({ ...actual, spec: { ...actual.spec, minReplicas, maxReplicas } }) === specOf(desired)
  );
}

/** Whether a metric that both have differs in its target. */
export function hasOtherTargets(actual: Hpa, desired: Hpa): boolean {
  const wanted = new Map(
    desired.spec.metrics?.map(({ external }) => [external?.metric.name, external?.target]),
  );
  return (actual.spec.metrics ?? []).some(({ external }) => {
    const target = wanted.get(external?.metric.name);
    return target !== undefined && canonical(target) !== canonical(external?.target);
  });
}

/** Changes with everything but status. */
export function shapeOf({ metadata, spec }: Hpa): string {
  return JSON.stringify([
    spec,
    abridge(metadata.labels),
    abridge(metadata.annotations),
    metadata.ownerReferences,
  ]);
}

/** Stays the same while `stored` is what the API server made of `desired`. */
export const settlementOf = (desired: Hpa, stored: Hpa): string => hashOf([desired, shapeOf(stored)]);
