// Which Azure identity a trigger asks for. Pure.
import {
  invalidParameter,
  misconfigured,
  type TriggerContext,
  unsupportedParameter,
} from "../../contract/index.js";
import type { AzureCloud } from "./clouds.js";
import type { AzureIdentity } from "./tokens.js";

const MICROSOFT_AUTHORITIES = [
  "login.microsoftonline.com",
  "login.microsoftonline.us",
  "login.chinacloudapi.cn",
  "login.partner.microsoftonline.cn",
];

export type { AzureIdentity };

const hostIn = (authority: string): string => authority.toLowerCase().replace(/^https:\/\/|\/$/g, "");

function trustedAuthority(written: string): string {
  const host = hostIn(written);
  if (MICROSOFT_AUTHORITIES.includes(host)) return `https://${host}`;
  // Whoever receives the pod's federated token can become every identity that trusts it.
  throw misconfigured(
    `podIdentity.identityAuthorityHost must be one of ${MICROSOFT_AUTHORITIES.join(", ")}; ` +
      "for another authority, leave it out and have the operator set AZURE_AUTHORITY_HOST",
  );
}

/** It becomes part of the token endpoint's path. */
function checkedTenant(name: string, tenant: string): string {
  if (/^[a-z\d][a-z\d.-]*$/i.test(tenant)) return tenant;
  throw misconfigured(`${name} must be a tenant's ID or domain name`);
}

/** For `prepare`. Undefined unless the trigger asks for azure-workload; throws without the operator's consent. */
export function azureIdentityOf(
  trigger: Pick<TriggerContext, "podIdentity" | "requirePodIdentity">,
): AzureIdentity | undefined {
  if (trigger.podIdentity?.provider !== "azure-workload") return undefined;
  trigger.requirePodIdentity();
  const { identityId, identityTenantId, identityAuthorityHost } = trigger.podIdentity;
  return {
    clientId: identityId || undefined,
    tenantId: identityTenantId ? checkedTenant("podIdentity.identityTenantId", identityTenantId) : undefined,
    authorityHost: identityAuthorityHost ? trustedAuthority(identityAuthorityHost) : undefined,
  };
}

/** Like `azureIdentityOf`, for a service that only Azure has. It refuses another cloud's podIdentity. */
export function onlyAzureIdentityOf(trigger: TriggerContext): AzureIdentity | undefined {
  const identity = azureIdentityOf(trigger);
  if (identity || !trigger.podIdentity) return identity;
  throw unsupportedParameter(
    [],
    `podIdentity ${trigger.podIdentity.provider} is not supported here; use azure-workload`,
  );
}

/**
 * For `prepare`. The authority receives the application's secret. So whoever may only use a TriggerAuthentication
 * must not choose it in metadata. `secret` names that parameter, which is looked for in metadata and variables first.
 */
export function requireOwnAuthority(
  authority: string,
  secret: string,
  cloud: AzureCloud,
  { metadata }: TriggerContext,
): void {
  const isWritten = (key: string): boolean => Boolean(metadata[key]?.trim());
  if (
    cloud !== "Private" ||
    !isWritten("activeDirectoryEndpoint") ||
    MICROSOFT_AUTHORITIES.includes(hostIn(authority))
  )
    return;
  if (isWritten(secret) || isWritten(`${secret}FromEnv`)) return;
  throw invalidParameter(
    ["activeDirectoryEndpoint", secret],
    `metadata.activeDirectoryEndpoint is not one of Microsoft's, and would receive the TriggerAuthentication's ${secret}`,
    "move it to the TriggerAuthentication",
  );
}

/**
 * For `prepare`: an application with a secret of its own. Its authority may be any HTTPS host, such as
 * `inCloud(cloud, "authority", { activeDirectoryEndpoint })`, because nothing of the pod's is sent there.
 */
export function azureApplication(
  { tenantId, clientId, clientSecret, authorityHost }: Required<AzureIdentity>,
  trigger: Pick<TriggerContext, "requireHost">,
): AzureIdentity {
  const authority = URL.parse(authorityHost);
  if (authority?.protocol !== "https:")
    throw misconfigured("activeDirectoryEndpoint must be an https:// URL");
  trigger.requireHost(authority.hostname);
  return { tenantId: checkedTenant("tenantId", tenantId), clientId, clientSecret, authorityHost };
}
