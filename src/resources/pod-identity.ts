// `podIdentity`, which a TriggerAuthentication has for its triggers, and each cloud's store for itself.
import { z } from "zod";
import type { Problem } from "../../scalers/contract/problem.js";
import { celRules } from "./fields.js";
import { invalidSpec } from "./validation.js";

const TENANT_NEEDED = "identityAuthorityHost needs identityTenantId";
const ROLE_OR_WORKLOAD = "roleArn and identityOwner: workload exclude each other";
const ROLE_NEEDED = "externalID needs roleArn";

// Helm renders an unset value as "", so that means unset in every field.
export const podIdentity = z
  .object({
    provider: z.enum(["", "none", "aws", "aws-eks", "azure-workload", "gcp"]),
    roleArn: z.string().optional(),
    externalID: z.string().optional(),
    identityOwner: z.enum(["", "keda", "workload"]).optional(),
    identityId: z.string().optional(),
    identityTenantId: z.string().optional(),
    identityAuthorityHost: z.string().optional(),
  })
  .meta(
    celRules(
      {
        rule: "self.?identityAuthorityHost.orValue('') == '' || self.?identityTenantId.orValue('') != ''",
        message: TENANT_NEEDED,
      },
      {
        rule: "self.?roleArn.orValue('') == '' || self.?identityOwner.orValue('') != 'workload'",
        message: ROLE_OR_WORKLOAD,
      },
      { rule: "self.?externalID.orValue('') == '' || self.?roleArn.orValue('') != ''", message: ROLE_NEEDED },
    ),
  );

export type PodIdentitySpec = z.output<typeof podIdentity>;

export function identityProvider(
  identity: PodIdentitySpec | undefined,
): Exclude<PodIdentitySpec["provider"], "" | "none"> | undefined {
  const provider = identity?.provider;
  return !provider || provider === "none" ? undefined : provider;
}

/** The same rules as the CRD's, which files and KEDA's own CRDs do not apply. */
export function* identityProblems(at: string[], identity: PodIdentitySpec | undefined): Iterable<Problem> {
  const broken = (rule: string): Problem => invalidSpec(at, `is refused: ${rule}`, { cause: "combination" });
  if (identity?.identityAuthorityHost && !identity.identityTenantId) yield broken(TENANT_NEEDED);
  if (identity?.roleArn && identity.identityOwner === "workload") yield broken(ROLE_OR_WORKLOAD);
  if (identity?.externalID && !identity.roleArn) yield broken(ROLE_NEEDED);
}
