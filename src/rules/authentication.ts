// A TriggerAuthentication by itself: what it refers to, and what it needs the operator to allow.
import { podIdentityRefused } from "../../scalers/contract/prepare.js";
import { type FieldPath, type Problem, problem, type ProblemCode } from "../../scalers/contract/problem.js";
import { allowedNamespaces, isNamespaceName } from "../credentials/authentication.js";
import { fetchRequired, lookUp } from "../credentials/stored-values.js";
import { CONFIG_MAP, type Kind, SECRET, SERVICE_ACCOUNT } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import { identityProvider } from "../resources/pod-identity.js";
import { CLOUD_STORES } from "../resources/secret-stores.js";
import {
  ALLOWED_NAMESPACES,
  type AuthenticationSpec,
  clusterTriggerAuthentications,
} from "../resources/trigger-authentication.js";
import { type Fetch, referenceTo } from "../sources/source.js";
import { valueAt } from "./fields.js";
import { mayUsePodIdentity, type Policy } from "./scope.js";
import { brokenReference, follow } from "./unseen.js";

function annotationProblems(object: Manifest): Problem[] {
  const allowed = allowedNamespaces(object);
  const path = ["metadata", "annotations", ALLOWED_NAMESPACES];
  if (object.kind !== clusterTriggerAuthentications.kind)
    return allowed.length > 0
      ? [
          problem(
            "ignored",
            path,
            `${ALLOWED_NAMESPACES} has an effect only on a ClusterTriggerAuthentication`,
          ),
        ]
      : [];
  const remedy = 'list whole names, as in shop,billing, or write "*" for all';
  if (allowed.length === 0) {
    const message = `${ALLOWED_NAMESPACES} lists no namespace, so none may use it, where KEDA lets all`;
    return [problem("difference", path, message, { severity: "warning", remedy })];
  }
  return allowed
    .filter((name) => name !== "*" && !isNamespaceName(name))
    .map((name) =>
      problem("trap", path, `${ALLOWED_NAMESPACES} lists "${name}", which no namespace is called`, {
        remedy,
      }),
    );
}

type KeyReference = { name: string; key: string };

/** The keys of Secrets that it logs in with, to a store or an OAuth server, and where it names them. */
function loginKeys(spec: AuthenticationSpec): [FieldPath, KeyReference][] {
  return [...CLOUD_STORES.map(([store]) => [store, "credentials"]), ["oauth2"]].flatMap((login) =>
    Object.keys(valueAt(spec, login) ?? {}).flatMap((field): [FieldPath, KeyReference][] => {
      const found = valueAt(spec, [...login, field, "valueFrom", "secretKeyRef"]);
      return found ? [[[...login, field], found as KeyReference]] : [];
    }),
  );
}

export async function authenticationProblems(
  spec: AuthenticationSpec,
  object: Manifest,
  { fetch, policy }: { fetch: Fetch; policy: Policy },
): Promise<Problem[]> {
  const { namespace } = object.metadata;
  const home = namespace ?? policy.clusterObjectNamespace;
  const keyProblems = (
    code: ProblemCode,
    path: FieldPath,
    kind: Kind,
    { name, key }: KeyReference,
  ): Promise<Problem[]> =>
    lookUp({ ...policy, fetch }, referenceTo(kind, home, name), key).then(
      ({ missing }) => (missing ? [problem(code, ["spec", ...path], missing)] : []),
      (error) => brokenReference(["spec", ...path], error),
    );
  const references = [
    // Whether a parameter is needed depends on the trigger, whose own review says so.
    ...spec.configMapTargetRef.map((it, at) =>
      keyProblems("ignored", ["configMapTargetRef", at], CONFIG_MAP, it),
    ),
    ...spec.secretTargetRef.map((it, at) => keyProblems("ignored", ["secretTargetRef", at], SECRET, it)),
    ...loginKeys(spec).map(([path, it]) => keyProblems("reference", path, SECRET, it)),
    ...spec.boundServiceAccountToken.map(({ serviceAccountName: name }, at) =>
      follow(
        ["spec", "boundServiceAccountToken", at],
        fetchRequired(fetch, referenceTo(SERVICE_ACCOUNT, home, name)),
      ),
    ),
  ];
  const problems = [...annotationProblems(object), ...(await Promise.all(references)).flat()];
  if (!identityProvider(spec.podIdentity) || mayUsePodIdentity(policy, namespace ?? "*")) return problems;
  return [...problems, { ...podIdentityRefused(namespace ?? ""), path: ["spec", "podIdentity"] }];
}
