// Keys of Secrets and ConfigMaps.
import { misconfigured } from "../../scalers/contract/index.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import { SECRET } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import type { SecretValue } from "../resources/secret-stores.js";
import { describeReference, type Fetch, type Reference, referenceTo } from "../sources/source.js";
import type { CredentialPolicy, Found, ProviderContext } from "./provider.js";

export interface DataObject extends KubeObject {
  data?: Record<string, string>;
  /** Only in files: the API server folds it into `data`. */
  stringData?: Record<string, string>;
}

export type DataScope = CredentialPolicy & { fetch: Fetch };

/** So that a thousand triggers on one large value hold one copy of it. */
const decoded = new WeakMap<object, Map<string, string>>();

function decode(reference: Reference, key: string, encoded: string): string {
  try {
    return Buffer.from(atob(encoded), "latin1").toString();
  } catch {
    throw misconfigured(
      `data.${key} of ${describeReference(reference)} is not base64; use stringData for plain text`,
    );
  }
}

export function valueIn(
  reference: Reference,
  { data = {}, stringData = {} }: DataObject,
  key: string,
): string | undefined {
  const isSecret = reference.kind === SECRET.kind;
  if (isSecret && Object.hasOwn(stringData, key)) return String(stringData[key]);
  if (!Object.hasOwn(data, key)) return undefined;
  if (!isSecret) return String(data[key]);
  const values = decoded.get(data) ?? new Map<string, string>();
  const value = values.get(key) ?? decode(reference, key, String(data[key]));
  decoded.set(data, values.set(key, value));
  return value;
}

export async function fetchRequired<T extends KubeObject>(fetch: Fetch, reference: Reference): Promise<T> {
  const object = await fetch<T>(reference);
  if (!object) throw misconfigured(`${describeReference(reference)} does not exist`);
  return object;
}

export const isOutOfReach = (policy: CredentialPolicy, { kind, namespace }: Reference): boolean =>
  policy.restrictSecretAccess === true && kind === SECRET.kind && namespace !== policy.clusterObjectNamespace;

/** The key's value, or a message that says that it is missing. Rejects if the object is. */
export async function lookUp(scope: DataScope, reference: Reference, key: string): Promise<Found> {
  if (isOutOfReach(scope, reference))
    throw misconfigured(
      `${describeReference(reference)} is not read under --restrict-secret-access; ` +
        `put it in namespace ${scope.clusterObjectNamespace} and use a ClusterTriggerAuthentication`,
    );
  const object = await fetchRequired<DataObject>(scope.fetch, reference);
  const value = valueIn(reference, object, key);
  if (value !== undefined) return { value };
  const keys = [object.data, object.stringData].flatMap((values) => Object.keys(values ?? {}));
  return { missing: `${describeReference(reference)} has no key "${key}"${didYouMean(key, keys)}` };
}

export async function requiredValue(scope: DataScope, reference: Reference, key: string): Promise<string> {
  const { value, missing } = await lookUp(scope, reference, key);
  if (value === undefined) throw misconfigured(missing);
  return value;
}

/** Part of a login. It is trimmed, as every parameter is. */
export async function secretValue(
  { scope, namespace }: ProviderContext,
  { valueFrom }: SecretValue,
): Promise<string> {
  const { name, key } = valueFrom.secretKeyRef;
  return (await requiredValue(scope, referenceTo(SECRET, namespace, name), key)).trim();
}
