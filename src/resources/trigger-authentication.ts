import { z } from "zod";
import type { Problem } from "../../scalers/contract/problem.js";
import { requiredText } from "./fields.js";
import { CLUSTER_TRIGGER_AUTHENTICATION, TRIGGER_AUTHENTICATION } from "./kinds.js";
import type { Manifest } from "./object.js";
import { identityProblems, podIdentity } from "./pod-identity.js";
import { secretStores, storeProblems } from "./secret-stores.js";
import { column, invalidSpec, type Resource } from "./validation.js";

/** On a ClusterTriggerAuthentication: the only namespaces that may use it, or `*`. */
export const ALLOWED_NAMESPACES = "plimsoll.dev/allowed-namespaces";

// Each is looked up for every trigger that uses the TriggerAuthentication.
const MAX_PARAMETERS = 1_000;

const keyReferences = z
  .array(z.object({ parameter: requiredText(), name: requiredText(), key: requiredText() }))
  .default([]);

const spec = z.object({
  secretTargetRef: keyReferences.describe("Parameters from Secrets."),
  configMapTargetRef: keyReferences.describe("Parameters from ConfigMaps."),
  env: z
    .array(
      z.object({ parameter: requiredText(), name: requiredText(), containerName: z.string().optional() }),
    )
    .default([])
    .describe("Parameters from the workload's environment."),
  boundServiceAccountToken: z
    .array(z.object({ parameter: requiredText(), serviceAccountName: requiredText() }))
    .default([])
    .describe("Parameters that hold a short-lived ServiceAccount token."),
  podIdentity: podIdentity.optional(),
  ...secretStores.shape,
});

export type AuthenticationSpec = z.output<typeof spec>;

/** The parameters that its sources name one by one. */
export const listedParameters = (authentication: AuthenticationSpec): string[] =>
  Object.values(authentication)
    .flatMap(
      (source) => (typeof source === "object" && "secrets" in source ? source.secrets : source) as object[],
    )
    .flatMap((entry) => (typeof entry === "object" && "parameter" in entry ? [String(entry.parameter)] : []));

function* problems(authentication: AuthenticationSpec, { kind }: Manifest): Iterable<Problem> {
  yield* identityProblems(["podIdentity"], authentication.podIdentity);
  yield* storeProblems(authentication, kind === CLUSTER_TRIGGER_AUTHENTICATION.kind);
  if (listedParameters(authentication).length > MAX_PARAMETERS)
    yield invalidSpec([], `has more than the limit of ${MAX_PARAMETERS} parameters; split it`);
}

const shared = {
  spec,
  status: z.object({ scaledobjects: z.string().optional(), scaledjobs: z.string().optional() }),
  problems,
  columns: [
    column("PodIdentity", ".spec.podIdentity.provider"),
    column("Secret", ".spec.secretTargetRef[*].name"),
    column("Env", ".spec.env[*].name"),
    column("VaultAddress", ".spec.hashiCorpVault.address"),
  ],
};

export const triggerAuthentications: Resource<AuthenticationSpec> = {
  ...TRIGGER_AUTHENTICATION,
  ...shared,
  description: "Credentials for the triggers in its namespace.",
  shortNames: ["ta", "triggerauth"],
};

export const clusterTriggerAuthentications: Resource<AuthenticationSpec> = {
  ...CLUSTER_TRIGGER_AUTHENTICATION,
  ...shared,
  description: "Credentials for triggers in any namespace.",
  shortNames: ["cta", "clustertriggerauth"],
};
