// The ScaledObject as written, and as `--set` changes it.
import { describeProblems } from "../../../scalers/contract/problem.js";
import { describeDefinition, type Policy, resolveDefinition } from "../../catalog/definition.js";
import { policyFrom, type PolicySettings } from "../../catalog/policy.js";
import type { Trigger } from "../../catalog/trigger.js";
import { phaseOf } from "../../plans/scaled-object/step.js";
import { type Kind, SCALED_JOB } from "../../resources/kinds.js";
import { type ScaledObject, scaledObjects } from "../../resources/scaled-object.js";
import { scaledObjectKind } from "../../rules/definition-kinds.js";
import { listAt, valueAt } from "../../rules/fields.js";
import { annotationTraps } from "../../rules/traps.js";
import type { FileSource } from "../../sources/file-source.js";
import { locate, unusableSettings } from "../from-files.js";
import { combined, type Override, parseOverrides, removesNothing, withOverride } from "./overrides.js";
import type { Scenario } from "./simulate.js";
import { UsageError } from "../../base/usage-error.js";

export interface VariantSettings extends PolicySettings {
  namespace?: string;
  set?: string[];
  /** In place of the address in prometheus triggers. */
  serverAddress?: string;
}

export interface Variant extends Pick<Scenario, "object" | "definition"> {
  /** How it differs from the object as written. */
  set: string[];
}

export interface Variants {
  /** As written and, with `--set`, as changed. */
  given: [Variant, ...Variant[]];
  change(base: Variant, set: string[]): Promise<Variant>;
  policy: Policy;
}

export const nameOf = ({ spec, index }: Trigger): string => `trigger ${spec.name || index} (${spec.type})`;

async function resolve(source: FileSource, policy: Policy, object: ScaledObject): Promise<Variant> {
  // Without a way to keep secrets, this contacts no secret store.
  const definition = await resolveDefinition(
    scaledObjectKind,
    object,
    (wanted) => source.fetch(wanted),
    policy,
  );
  const failure = (message: string): Error => new Error(`${describeDefinition(definition)}: ${message}`);
  if (definition.problem !== undefined) throw failure(definition.problem);
  const phase = phaseOf({ object, definition });
  if (phase.name === "invalid") throw failure(phase.problem);
  if (definition.triggers.length === 0)
    throw failure("cpu and memory depend on the pods that ran, so they cannot be replayed");
  for (const trigger of definition.triggers) {
    if (trigger.invalid) throw failure(`${nameOf(trigger)}: ${trigger.error.message}`);
    if (trigger.target === undefined && !definition.formula)
      throw failure(`${nameOf(trigger)}: its target is not in the files, so it cannot be replayed`);
  }
  const unusable = unusableSettings(object, definition.spec);
  if (unusable.length > 0) throw failure(describeProblems(unusable));
  return { object, definition, set: [] };
}

export const warningsOf = ({ object, definition }: Variant): string[] => [
  ...definition.triggers.flatMap(({ warnings }) => warnings),
  ...annotationTraps(object).map(({ message }) => message),
];

/** A mistyped field would otherwise give two equal runs, and the conclusion that it does not matter. */
function requireEffect(overrides: readonly Override[], before: Variant, after: Variant): void {
  const ignored = warningsOf(after).find((warning) => !warningsOf(before).includes(warning));
  if (ignored) throw new UsageError(`--set: ${ignored}`);
  const idle = overrides.find((each) => removesNothing(before.object, each));
  if (idle) throw new UsageError(`--set ${idle.written}: the object has no such field to remove`);
  const { labels, annotations } = after.object.metadata;
  const read = { metadata: { labels, annotations }, spec: after.definition.spec };
  for (const { written, path, value } of overrides)
    if (value !== undefined && valueAt(read, path) === undefined)
      throw new UsageError(`--set ${written}: that is not a field that a replay reads`);
}

function withServerAddress(object: ScaledObject, value: string | undefined): ScaledObject {
  if (value === undefined) return object;
  return listAt(object, "spec", "triggers").reduce<ScaledObject>((changed, trigger, index) => {
    const path = ["spec", "triggers", index, "metadata", "serverAddress"];
    return valueAt(trigger, ["type"]) === "prometheus"
      ? withOverride(changed, { written: "", path, value })
      : changed;
  }, object);
}

export async function variantsOf(
  source: FileSource,
  text: string,
  options: VariantSettings,
): Promise<Variants> {
  const overrides = parseOverrides(options.set ?? []);
  const isKind = ({ kind }: Kind): boolean =>
    source.references().some((each) => each.name === text && each.kind === kind);
  if (isKind(SCALED_JOB) && !isKind(scaledObjects))
    throw new Error(`${text} is a ScaledJob, and only a ScaledObject can be replayed`);
  const stored = locate(source, text, options.namespace, [scaledObjects]) as ScaledObject;
  const policy = await policyFrom(options);
  const written = await resolve(source, policy, withServerAddress(stored, options.serverAddress));
  const change: Variants["change"] = async (base, set) => {
    const changes = parseOverrides(set);
    const variant = await resolve(source, policy, changes.reduce(withOverride, base.object));
    return { ...variant, set: combined(written.object, base.set, changes) };
  };
  if (overrides.length === 0) return { given: [written], change, policy };
  const changed = await change(written, options.set ?? []);
  requireEffect(overrides, written, changed);
  return { given: [written, changed], change, policy };
}
