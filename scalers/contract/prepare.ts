// Takes a trigger from text to the endpoint and query that its scaler reads, under the operator's policy.
import { isLinkLocal, linkLocalRefusal } from "./addresses.js";
import { messageOf, misconfigured } from "./errors.js";
import { ENV_SUFFIX, type ParameterSources, type ParsedParameters, parseParameters } from "./parameters.js";
import type { PodIdentity, Prepared, Scaler, TriggerContext } from "./scaler.js";

export interface TriggerInput extends ParameterSources {
  namespace: string;
  owner: string;
  podIdentity?: PodIdentity;
}

export interface Permissions {
  podIdentity: boolean;
  linkLocal: boolean;
}

function contextFor(input: TriggerInput, permissions: Permissions): TriggerContext {
  const { namespace, owner, series, podIdentity, env } = input;
  const metadata = Object.entries(input.metadata).flatMap(([key, value]): [string, string][] => {
    if (!key.endsWith(ENV_SUFFIX)) return [[key, value]];
    const variable = Object.hasOwn(env, value) ? env[value] : undefined;
    return variable ? [[key, variable]] : [];
  });
  return {
    namespace,
    owner,
    series,
    podIdentity,
    metadata: Object.fromEntries(metadata),
    requirePodIdentity() {
      if (permissions.podIdentity) return;
      throw misconfigured(
        `namespace ${namespace} may not use Plimsoll's own cloud identity; ` +
          `the operator can permit it with --allow-pod-identity=${namespace}`,
      );
    },
    requireHost(host) {
      if (!permissions.linkLocal && isLinkLocal(host)) throw linkLocalRefusal(host);
    },
  };
}

/** Throws FAILED_PRECONDITION with everything that is wrong. */
export function prepareTrigger(
  scaler: Scaler,
  input: TriggerInput,
  permissions: Permissions,
  { values, errors, warnings }: ParsedParameters = parseParameters(scaler, input),
): Prepared<unknown, unknown> {
  const problems = errors.map(({ message }) => message);
  if (problems.length === 0) {
    try {
      return scaler.prepare(values, contextFor(input, permissions));
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  // A misplaced or misspelt key is the likely cause of whatever failed.
  throw misconfigured([...problems, ...warnings.map(({ message }) => message)].join("; "));
}
