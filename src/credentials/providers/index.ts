import { isLinkLocal, linkLocalRefusal } from "../../../scalers/contract/addresses.js";
import { podIdentityRefused } from "../../../scalers/contract/prepare.js";
import { refusal } from "../../../scalers/contract/refusals.js";
import { CONFIG_MAP, SECRET } from "../../resources/kinds.js";
import type { AuthenticationSpec } from "../../resources/trigger-authentication.js";
import { type CredentialScope, needsFlag, type ProviderContext, type Supply } from "../provider.js";
import { boundTokens, keysOf, variables } from "./cluster.js";
import { oauth2 } from "./oauth2.js";

/** In KEDA's order: a later source replaces an earlier one. A store's code loads on first use. */
export async function suppliesOf(
  spec: AuthenticationSpec,
  namespace: string | undefined,
  scope: CredentialScope,
): Promise<Supply[]> {
  const context: ProviderContext = {
    scope,
    namespace: namespace ?? scope.clusterObjectNamespace,
    isClusterWide: namespace === undefined,
    requirePodIdentity() {
      if (!scope.permissions.podIdentity) throw refusal(podIdentityRefused(scope.namespace));
    },
    requireHost(host) {
      if (!scope.permissions.linkLocal && isLinkLocal(host)) throw needsFlag(linkLocalRefusal(host).message);
    },
  };
  // As in KEDA, a file stands in for every other source.
  if (spec.filePath) return (await import("./file.js")).file(spec.filePath, context);
  const { hashiCorpVault: vault, azureKeyVault: azure, gcpSecretManager: gcp, awsSecretManager: aws } = spec;
  return [
    await variables(spec.env, context),
    await keysOf(CONFIG_MAP)(spec.configMapTargetRef, context),
    await keysOf(SECRET)(spec.secretTargetRef, context),
    vault && (await (await import("./vault.js")).vault(vault, context)),
    azure && (await (await import("./azure-key-vault.js")).azureKeyVault(azure, context)),
    gcp && (await (await import("./gcp-secret-manager.js")).gcpSecretManager(gcp, context)),
    aws && (await (await import("./aws-secrets-manager.js")).awsSecretsManager(aws, context)),
    await boundTokens(spec.boundServiceAccountToken, context),
    spec.oauth2 && (await oauth2(spec.oauth2, context)),
  ].flatMap((supplies) => supplies ?? []);
}
