// Takes a trigger from text to the endpoint and query that its scaler reads, under the operator's policy.
import { isLinkLocal, linkLocalRefusal } from "./addresses.js";
import { messageOf, misconfigured } from "./errors.js";
import { ENV_SUFFIX, type ParameterSources, parseParameters } from "./parameters.js";
import { describeProblem, type Problem, problem } from "./problem.js";
import { refusal } from "./refusals.js";
import type { PodIdentity, Prepared, Scaler, TriggerContext, WorkInProgress } from "./scaler.js";

export interface TriggerInput extends ParameterSources {
  namespace: string;
  owner: string;
  podIdentity?: PodIdentity;
  /** The default is true. */
  wantsWorkInProgress?: boolean;
}

export interface Permissions {
  podIdentity: boolean;
  linkLocal: boolean;
}

export const podIdentityRefused = (namespace: string): Problem =>
  problem(
    "permission",
    ["type"],
    `${namespace ? `namespace ${namespace}` : "its namespace"} may not use Plimsoll's own cloud identity`,
    { remedy: `the operator can permit it with --allow-pod-identity=${namespace || "NAMESPACE"}` },
  );

export function contextFor(input: TriggerInput, permissions: Permissions): TriggerContext {
  const { namespace, owner, series, podIdentity, env, wantsWorkInProgress = true } = input;
  const metadata = Object.entries(input.metadata).flatMap(([key, value]): [string, string][] => {
    if (!key.endsWith(ENV_SUFFIX)) return [[key, value]];
    const variable = Object.hasOwn(env, value.trim()) ? env[value.trim()] : undefined;
    return variable ? [[key, variable]] : [];
  });
  return {
    namespace,
    owner,
    series,
    podIdentity,
    wantsWorkInProgress,
    metadata: Object.fromEntries(metadata),
    requirePodIdentity() {
      if (!permissions.podIdentity) throw refusal(podIdentityRefused(namespace));
    },
    requireHost(host) {
      if (!permissions.linkLocal && isLinkLocal(host)) throw linkLocalRefusal(host);
    },
  };
}

export const workInProgressOf = (
  scaler: Scaler,
  values: Record<string, unknown>,
  { wantsWorkInProgress = true }: Pick<TriggerInput, "wantsWorkInProgress">,
): WorkInProgress =>
  scaler.workInProgress?.(values, { wantsWorkInProgress }) ??
  (scaler.omitsWorkInProgress?.(values) ? "omitted" : "unknown");

/** For a scaler's tests. Throws FAILED_PRECONDITION with everything that is wrong. */
export function prepareTrigger(
  scaler: Scaler,
  input: TriggerInput,
  permissions: Permissions,
): Prepared<unknown, unknown> {
  const { values, errors, warnings, unset } = parseParameters(scaler, input);
  const problems = errors.map(describeProblem);
  if (problems.length === 0) {
    try {
      return scaler.prepare(values, contextFor(input, permissions));
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  // A misplaced or misspelt key is the likely cause of whatever failed.
  throw misconfigured([...problems, ...[...unset, ...warnings].map(describeProblem)].join("; "));
}
