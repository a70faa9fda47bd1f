// Follows a trigger's references as far as they can be followed. The problems' paths start at the trigger.
import { misconfigured, type PodIdentity } from "../../scalers/contract/index.js";
import { ENV_SUFFIX } from "../../scalers/contract/parameters.js";
import { describeProblems, type Problem, problem } from "../../scalers/contract/problem.js";
import { refusal } from "../../scalers/contract/refusals.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import {
  allowedNamespaces,
  allows,
  authenticationOf,
  declaredParameters,
  validateAuthentication,
} from "../credentials/authentication.js";
import { variable } from "../credentials/environment.js";
import { resolveIdentity } from "../credentials/pod-identity.js";
import type { Renewal, Supply } from "../credentials/provider.js";
import { suppliesOf } from "../credentials/providers/index.js";
import { fetchRequired } from "../credentials/stored-values.js";
import type { Manifest } from "../resources/object.js";
import { identityProvider } from "../resources/pod-identity.js";
import { ALLOWED_NAMESPACES, type AuthenticationSpec } from "../resources/trigger-authentication.js";
import type { TriggerSpec } from "../resources/trigger.js";
import { describeReference, type Reference } from "../sources/source.js";
import type { TriggerScope } from "./scope.js";
import { brokenReference, Unseen } from "./unseen.js";

/** What a trigger takes from outside its own manifest. */
export interface Supplies {
  /** Absent if its TriggerAuthentication could not be followed to the end. `renewal` is by parameter. */
  authentication?: { auth: Record<string, string>; podIdentity?: PodIdentity; renewal?: Renewal };
  /** Absent if the workload's variables could not be. */
  env?: Record<string, string>;
  /** What the TriggerAuthentication sets, whether or not the values can be seen. Absent if it cannot be seen itself. */
  declared?: { parameters: readonly string[]; podIdentity?: string };
  problems: Problem[];
  /** Keys and variables that the TriggerAuthentication names, and that are not there. */
  missing: string[];
  /** The first error met. */
  failure?: unknown;
  /** The TriggerAuthentication is in sight and uses no workload, so a review of it meets that error too. */
  failsWithinAuthentication?: boolean;
}

const AT = ["authenticationRef"];

/** A key that is not there is the error of a trigger that lacks something, and a warning for one that does not. */
export function withMissingKeys(problems: readonly Problem[], { missing }: Supplies): Problem[] {
  const isLacking = ({ code }: Problem): boolean => code === "reference";
  if (missing.length === 0 || !problems.some(isLacking))
    return [...problems, ...missing.map((message) => problem("ignored", AT, message))];
  return [
    ...missing.map((message) => problem("reference", AT, message)),
    ...problems.filter((found) => !isLacking(found) || found.cause !== "missing"),
  ];
}

const isFilledIn = (values: Record<string, string>, { isPlaceholder }: TriggerScope): boolean =>
  !Object.values(values).some((value) => isPlaceholder?.(value));

function notAllowed(object: Manifest, described: string, namespace: string): Error {
  // A file may leave the namespace to kubectl.
  if (namespace === "" && allowedNamespaces(object).length > 0)
    return refusal(
      problem("unchecked", [], `${described} has ${ALLOWED_NAMESPACES}, and this object names no namespace`),
    );
  return misconfigured(
    `${described} may not be used in ${namespace ? `namespace ${namespace}` : "any namespace"}; ` +
      `its owner can add the namespace to its annotation ${ALLOWED_NAMESPACES}`,
  );
}

/** With neither `value` nor `missing`, it is in a store that only the server reads. */
interface Given {
  parameter: string;
  value?: string;
  missing?: string;
  warning?: string;
  /** For what is renewed: its first value, and when the latest was issued. */
  first?: string;
  at?: number;
}

async function readStore(supply: Supply, { keep }: TriggerScope): Promise<Given> {
  if (!("secret" in supply)) return supply;
  const { parameter, key, secret } = supply;
  if (!keep) return { parameter };
  const { keys, warning, renewal } = await keep(secret);
  const first = renewal && (renewal.first[key] ?? "");
  if (Object.hasOwn(keys, key)) return { parameter, warning, value: keys[key], first, at: renewal?.at };
  const missing = `${secret.name} has no key "${key}"${didYouMean(key, Object.keys(keys))}`;
  return { parameter, warning, missing };
}

function declare(supplies: Supplies, { podIdentity }: AuthenticationSpec, parameters: string[]): void {
  supplies.declared = { parameters, podIdentity: identityProvider(podIdentity) };
}

async function takeValues(
  supplies: Supplies,
  spec: AuthenticationSpec,
  reference: Reference,
  scope: TriggerScope,
): Promise<void> {
  const offered = await suppliesOf(spec, reference.namespace, scope);
  // All are asked for before any is awaited, so that slow stores do not add up.
  const all = await Promise.all(offered.map((supply) => readStore(supply, scope)));
  const podIdentity = await resolveIdentity(scope, spec.podIdentity);
  const warnings = new Set(all.flatMap(({ warning }) => warning ?? []));
  if (spec.filePath && declaredParameters(spec).length > 0)
    warnings.add(`${describeReference(reference)} has filePath, so its other sources are not read`);
  supplies.problems.push(...[...warnings].map((message) => problem("ignored", AT, message)));

  // A later source replaces an earlier one.
  const given = [...new Map(all.map((each) => [each.parameter, each])).values()];
  const valuesOf = (field: "value" | "first"): Record<string, string> =>
    Object.fromEntries(
      given.flatMap((each) => (each[field] === undefined ? [] : [[each.parameter, each[field]]])),
    );
  const auth = valuesOf("value");
  const unread = given
    .filter(({ value, missing }) => value === undefined && !missing)
    .map(({ parameter }) => parameter);
  const isFileUnread = spec.filePath && !scope.keep;
  supplies.missing = given.flatMap(({ missing }) => missing ?? []);
  if (!isFileUnread) declare(supplies, spec, [...Object.keys(auth), ...unread]);
  if (isFileUnread || unread.length > 0) {
    const names = isFileUnread ? "its file of parameters" : `${unread.join(", ")} from the secret store`;
    supplies.problems.push(problem("unchecked", AT, `only the server reads ${names}`, { severity: "note" }));
  } else if (isFilledIn(auth, scope)) {
    const times = given.flatMap(({ at }) => at ?? []);
    const renewal = times.length > 0 ? { first: valuesOf("first"), at: Math.max(...times) } : undefined;
    supplies.authentication = { auth, podIdentity, renewal };
  }
}

async function authenticate(supplies: Supplies, reference: Reference, scope: TriggerScope): Promise<void> {
  const object = await fetchRequired<Manifest>(scope.fetch, reference);
  const { spec, problems } = validateAuthentication(object);
  const isKeptOut = reference.namespace === undefined && !allows(object, scope.namespace);
  // A namespace that is kept out learns nothing else about it, and causes no call. A file may name no namespace.
  if (spec && !spec.filePath && !(isKeptOut && scope.namespace))
    declare(supplies, spec, declaredParameters(spec));
  if (isKeptOut) throw notAllowed(object, describeReference(reference), scope.namespace);
  if (!spec) throw misconfigured(`${describeReference(reference)}: ${describeProblems(problems)}`);
  await takeValues(supplies, spec, reference, scope).catch((error) => {
    // A refusal is about this definition, so the TriggerAuthentication's own review does not meet it.
    supplies.failsWithinAuthentication = spec.env.length === 0 && error instanceof Unseen;
    throw error;
  });
}

export async function gatherSupplies(spec: TriggerSpec, scope: TriggerScope): Promise<Supplies> {
  const supplies: Supplies = { problems: [], missing: [] };
  const failAt = (path: string[], error: unknown): void => {
    supplies.failure ??= error;
    supplies.problems.push(...brokenReference(path, error));
  };
  const named = spec.authenticationRef && authenticationOf(scope.namespace, spec.authenticationRef);
  if (named) await authenticate(supplies, named, scope).catch((error) => failAt(AT, error));
  else [supplies.authentication, supplies.declared] = [{ auth: {} }, { parameters: [] }];

  const keys = Object.keys(spec.metadata).filter((key) => key.endsWith(ENV_SUFFIX));
  try {
    const found = new Map<string, string>();
    for (const name of keys.flatMap((key) => spec.metadata[key]?.trim() || [])) {
      const value = await variable(scope, scope.envSourceContainerName, name);
      if (value !== undefined) found.set(name, value);
    }
    if (isFilledIn(Object.fromEntries(found), scope)) supplies.env = Object.fromEntries(found);
  } catch (error) {
    failAt(["metadata", keys[0] ?? ""], error);
  }
  return supplies;
}
