// `azureKeyVault`.
import { z } from "zod";
import { misconfigured } from "../../../scalers/contract/index.js";
import { azureCloudNamed, azureScope, inCloud } from "../../../scalers/kit/azure/clouds.js";
import {
  azureApplication,
  type AzureIdentity,
  azureIdentityOf,
} from "../../../scalers/kit/azure/identity.js";
import { azureTokens } from "../../../scalers/kit/azure/tokens.js";
import type { Grant } from "../../../scalers/kit/token-cache.js";
import type { AuthenticationSpec } from "../../resources/trigger-authentication.js";
import { resolveIdentity } from "../pod-identity.js";
import type { Provider, ProviderContext, SecretContent, StoreCall } from "../provider.js";
import { secretValue } from "../stored-values.js";
import { getWithToken, WHOLE } from "./content.js";

type Spec = NonNullable<AuthenticationSpec["azureKeyVault"]>;

interface Login {
  identity: AzureIdentity;
  scope: string;
}

const KNOWN_CLOUDS = ["AzureUSGovernmentCloud", "AzureChinaCloud"] as const;

const answerShape = z.object({
  value: z.string(),
  attributes: z.object({ exp: z.number().nullish() }).optional(),
});

function isUnder(vault: URL, resource: string): boolean {
  // Entra also takes an application's ID for a resource, and that says nothing of which hosts are its.
  const { protocol, hostname } = URL.parse(resource) ?? {};
  return protocol === "https:" && vault.hostname.endsWith(`.${hostname}`);
}

async function loginOf(
  { cloud: named, podIdentity, credentials }: Spec,
  vault: URL,
  context: ProviderContext,
): Promise<Login> {
  // KEDA's client learns the cloud from the vault, so a manifest need not name it.
  const cloud = named?.type
    ? azureCloudNamed(named.type)
    : (KNOWN_CLOUDS.find((each) => isUnder(vault, inCloud(each, "keyVault", {}))) ?? "AzurePublicCloud");
  const resource = inCloud(cloud, "keyVault", { keyVaultResourceURL: named?.keyVaultResourceURL });
  const scope = azureScope(resource);

  const own = azureIdentityOf({ ...context, podIdentity: await resolveIdentity(context.scope, podIdentity) });
  if (own || !credentials) {
    // The token opens every vault that the pod may read, so it goes to no host but a vault's.
    if (!isUnder(vault, resource))
      throw misconfigured(`with podIdentity, azureKeyVault.vaultUri must be a vault of ${resource}`);
    return { identity: own ?? {}, scope };
  }
  const application = {
    tenantId: credentials.tenantId,
    clientId: credentials.clientId,
    clientSecret: await secretValue(context, credentials.clientSecret),
    authorityHost: inCloud(cloud, "authority", { activeDirectoryEndpoint: named?.activeDirectoryEndpoint }),
  };
  return { identity: azureApplication(application, context), scope };
}

async function read(login: Login, url: URL, call: StoreCall): Promise<Grant<SecretContent>> {
  const tokens = call.shared(["azure", login], () => azureTokens(login.identity, login.scope, call.lookup));
  const { value, attributes } = await getWithToken(url, tokens, answerShape, call);
  const leftMs = (attributes?.exp ?? 0) * 1000 - Date.now();
  // Key Vault goes on serving a secret past its date, so the date only limits how long it outlasts an outage.
  return { value: { keys: { [WHOLE]: value } }, expiresInMs: leftMs > 60_000 ? leftMs : undefined };
}

export const azureKeyVault: Provider<"azureKeyVault"> = async (spec, context) => {
  const vault = new URL(spec.vaultUri);
  context.requireHost(vault.hostname);
  const login = await loginOf(spec, vault, context);
  return spec.secrets.map(({ parameter, name, version = "" }) => {
    const path = [name, version].filter(Boolean).map(encodeURIComponent).join("/");
    const url = new URL(`${vault.origin}/secrets/${path}?api-version=7.4`);
    return {
      parameter,
      key: WHOLE,
      secret: {
        name: `the Key Vault secret ${name}`,
        id: ["azure", login, url],
        read: (call) => read(login, url, call),
      },
    };
  });
};
