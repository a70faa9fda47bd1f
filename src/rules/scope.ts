// What a trigger is judged within: the operator's policy, and the object that holds it.
import type { Scaler, TriggerContext } from "../../scalers/contract/index.js";
import type { Permissions } from "../../scalers/contract/prepare.js";
import type { CredentialPolicy, CredentialScope } from "../credentials/provider.js";
import type { Fetch } from "../sources/source.js";

/** The scalers by trigger type. A built-in one is loaded by the first `get`. */
export interface Scalers {
  keys(): Iterable<string>;
  get(type: string): Promise<Scaler> | Scaler | undefined;
}

/** What the operator decides with flags. */
export interface Policy extends CredentialPolicy {
  scalers: Scalers;
  defaultTimeoutMs: number;
  /** The namespaces that may use the pod's cloud identity; `*` is all of them. */
  podIdentityNamespaces: readonly string[];
  allowLinkLocal: boolean;
}

export interface TriggerScope extends Policy, CredentialScope {
  permissions: Permissions;
  owner: string;
  series: TriggerContext["series"];
  needsTarget: boolean;
  /** The default is true. */
  wantsWorkInProgress?: boolean;
  /** Wins over the trigger's own. */
  timeoutMs?: number;
  /** Whether a value from outside the manifest is yet to be filled in. Only files hold such values. */
  isPlaceholder?: (value: string) => boolean;
}

/** The part that differs between the kinds that hold triggers. */
export type KindScope = Pick<
  TriggerScope,
  "series" | "needsTarget" | "wantsWorkInProgress" | "timeoutMs" | "envSourceContainerName" | "podSpec"
>;

export const mayUsePodIdentity = ({ podIdentityNamespaces }: Policy, namespace: string): boolean =>
  podIdentityNamespaces.some((allowed) => allowed === "*" || allowed === namespace);

export function triggerScope<Spec>(
  kind: { scope(spec: Spec, namespace: string, fetch: Fetch): KindScope },
  spec: Spec,
  { namespace, name }: { namespace: string; name: string },
  fetch: Fetch,
  policy: Policy,
): TriggerScope {
  return {
    ...policy,
    ...kind.scope(spec, namespace, fetch),
    fetch,
    namespace,
    owner: name,
    permissions: { podIdentity: mayUsePodIdentity(policy, namespace), linkLocal: policy.allowLinkLocal },
  };
}
