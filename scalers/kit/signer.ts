// Proves who sends an HTTP request, for backends that take a cloud's identity or an OAuth token.
import type { LookupFunction } from "node:net";
import type { AwsIdentity } from "./aws/identity.js";
import { awsSigner } from "./aws/signature.js";
import type { AzureIdentity } from "./azure/identity.js";
import { azureTokens } from "./azure/tokens.js";
import type { GcpIdentity } from "./gcp/identity.js";
import { gcpTokens } from "./gcp/tokens.js";
import { type OAuthClient, oauthTokens } from "./oauth.js";
import type { RequestSigner } from "./http/auth.js";
import type { TokenCache } from "./token-cache.js";

/** Plain JSON, for an endpoint. */
export type Signing =
  | { aws: { identity: AwsIdentity; service: string } }
  | { azure: { identity: AzureIdentity; scope: string } }
  | { gcp: { identity: GcpIdentity; scope: string } }
  | { oauth: OAuthClient };

export const bearerSigner = (tokens: TokenCache<string>): RequestSigner => ({
  sign: async (_url, headers, signal) => ({
    ...headers,
    authorization: `Bearer ${await tokens.get(signal)}`,
  }),
  refused: ({ authorization = "" }) => tokens.refused(authorization.slice("Bearer ".length)),
  close: () => tokens.close(),
});

/** Loads nothing and contacts nobody until the first request. */
export function signerFor(signing: Signing, lookup: LookupFunction): RequestSigner {
  if ("aws" in signing) return awsSigner(signing.aws.service, signing.aws.identity, lookup);
  if ("azure" in signing)
    return bearerSigner(azureTokens(signing.azure.identity, signing.azure.scope, lookup));
  if ("gcp" in signing) return bearerSigner(gcpTokens(signing.gcp.identity, signing.gcp.scope, lookup));
  return bearerSigner(oauthTokens(signing.oauth, lookup));
}
