// Asks a scaler whether a trigger's parameters fit together. The problems' paths start at the trigger.
import { isDeepStrictEqual } from "node:util";
import type { Prepared } from "../../scalers/contract/index.js";
import { contextFor, podIdentityRefused } from "../../scalers/contract/prepare.js";
import { type Problem, problem } from "../../scalers/contract/problem.js";
import { problemIn } from "../../scalers/contract/refusals.js";
import type { Parameters } from "./parameters.js";
import type { TriggerScope } from "./scope.js";

export interface Preparation {
  /** Only if the trigger may be read. */
  prepared?: Prepared<unknown, unknown>;
  problems: Problem[];
}

function attempt(
  { scaler, sources, supplies }: Parameters,
  values: Record<string, unknown>,
  { namespace, owner, wantsWorkInProgress, permissions }: TriggerScope,
): { prepared?: Preparation["prepared"]; refusal?: Problem; usesIdentity: boolean } {
  const podIdentity = supplies.authentication?.podIdentity;
  const context = contextFor({ ...sources, namespace, owner, podIdentity, wantsWorkInProgress }, permissions);
  let usesIdentity = false;
  try {
    // It goes on without the permission, so that a mistake is found before the operator is asked for one.
    const prepared = scaler.prepare(values, {
      ...context,
      requirePodIdentity: () => void (usesIdentity = true),
    });
    return { prepared, usesIdentity };
  } catch (error) {
    return { refusal: problemIn(error), usesIdentity };
  }
}

const STAND_IN = "1";

/**
 * With values out of sight, a refusal counts only if it names parameters that are in sight, and is the same
 * whether the hidden ones are set or not.
 */
function refusalInSight(parameters: Parameters, scope: TriggerScope): Problem[] {
  const { scaler, parsed, supplies } = parameters;
  if (!supplies.declared || supplies.declared.podIdentity) return [];
  const { refusal } = attempt(parameters, parsed.values, scope);
  if (!refusal || refusal.path.length < 2) return [];
  const named = [refusal.path, ...(refusal.related ?? [])].flatMap((path) => parameters.nameAt(path) ?? []);
  if (named.some((name) => parameters.isHidden(name))) return [];

  const values = { ...parsed.values };
  for (const [name, { schema }] of Object.entries(scaler.parameters)) {
    if (!parameters.isHidden(name)) continue;
    const standIn = schema.safeParse(STAND_IN);
    if (!standIn.success) return [];
    values[name] = standIn.data;
  }
  return isDeepStrictEqual(attempt(parameters, values, scope).refusal, refusal) ? [refusal] : [];
}

export function prepare(parameters: Parameters, scope: TriggerScope): Preparation {
  const { scaler, parsed, supplies } = parameters;
  const judged = (refusal: Problem): Problem => parameters.blank(parameters.attribute(refusal));
  if (!parameters.isComplete) return { problems: refusalInSight(parameters, scope).map(judged) };

  const { prepared, refusal, usesIdentity } = attempt(parameters, parsed.values, scope);
  if (refusal) {
    const mayLackVariable = refusal.cause === "missing" || refusal.path.length < 2;
    return { problems: mayLackVariable && parsed.unset.length > 0 ? parsed.unset : [judged(refusal)] };
  }
  if (usesIdentity && !scope.permissions.podIdentity)
    return { problems: [podIdentityRefused(scope.namespace)] };
  const provider = supplies.declared?.podIdentity;
  if (usesIdentity || provider === undefined) return { prepared, problems: [] };
  const message = `authenticationRef asks for podIdentity ${provider}, which this ${scaler.type} trigger does not use`;
  return { prepared, problems: [problem("ignored", ["authenticationRef"], message)] };
}
