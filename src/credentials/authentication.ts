// What can be told from a TriggerAuthentication alone. Pure.
import type { KubeObject, Manifest } from "../resources/object.js";
import {
  ALLOWED_NAMESPACES,
  type AuthenticationSpec,
  clusterTriggerAuthentications,
  listedParameters,
  triggerAuthentications,
} from "../resources/trigger-authentication.js";
import type { TriggerSpec } from "../resources/trigger.js";
import { type Validated, validate } from "../resources/validation.js";
import { type Reference, referenceTo } from "../sources/source.js";
import { oauthValues } from "./providers/oauth2.js";

export function authenticationOf(
  namespace: string,
  { kind, name }: NonNullable<TriggerSpec["authenticationRef"]>,
): Reference {
  return kind === clusterTriggerAuthentications.kind
    ? referenceTo(clusterTriggerAuthentications, undefined, name)
    : referenceTo(triggerAuthentications, namespace, name);
}

const validated = new WeakMap<Manifest, Validated<AuthenticationSpec>>();

/** Once for each version of the object, which a thousand triggers may share. */
export function validateAuthentication(object: Manifest): Validated<AuthenticationSpec> {
  const outcome = validated.get(object) ?? validate(triggerAuthentications, object);
  validated.set(object, outcome);
  return outcome;
}

/** The names in its annotation, where `*` stands for all. Without the annotation no namespace may use it. */
export const allowedNamespaces = ({ metadata }: KubeObject): string[] =>
  String(metadata.annotations?.[ALLOWED_NAMESPACES] ?? "")
    // In a block of text, YAML leaves a comment in the value.
    .replace(/#.*/g, "")
    .split(/[\s,]+/)
    .filter(Boolean);

export function allows(object: KubeObject, namespace: string): boolean {
  const names = allowedNamespaces(object);
  // Beside something like `!billing`, a `*` was not meant for all.
  const allowsAll = names.includes("*") && names.every((name) => name === "*" || isNamespaceName(name));
  return allowsAll || names.includes(namespace);
}

/** The command that lets these namespaces use a ClusterTriggerAuthentication, beside those that it lists. */
export function commandToAllow(object: KubeObject, namespaces: readonly string[]): string {
  // Someone will paste this into a shell, so it holds nothing but names.
  const names = [...allowedNamespaces(object), ...namespaces].filter(isNamespaceName);
  const list = [...new Set(names)].sort().join();
  return `kubectl annotate --overwrite clustertriggerauthentication ${object.metadata.name} ${ALLOWED_NAMESPACES}=${list}`;
}

export const isNamespaceName = (name: string): boolean => /^(?!-)[a-z\d-]+(?<!-)$/.test(name);

/** The parameters that it supplies, apart from those in a file. */
export function declaredParameters(spec: AuthenticationSpec): string[] {
  const { oauth2 } = spec;
  const fromOauth = oauth2 ? Object.keys(oauthValues(oauth2, oauth2.clientSecret && "secret")) : [];
  return [...listedParameters(spec), ...fromOauth];
}
