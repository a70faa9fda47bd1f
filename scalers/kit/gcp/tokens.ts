// Access tokens from Google, for a service account's key or for the pod's own identity.
import { lookup as systemLookup } from "node:dns";
import { readFile } from "node:fs/promises";
import type { LookupFunction } from "node:net";
import { z } from "zod";
import { messageOf, MetricError, misconfigured } from "../../contract/index.js";
import { statusError } from "../http/answers.js";
import type { HttpResponse } from "../http/client.js";
import { signedJwt } from "../jwt.js";
import { jsonOrNothing, requestOnce, tokenIn } from "../oauth.js";
import { type Grant, TokenCache } from "../token-cache.js";
import { type GcpIdentity, parseServiceAccountKey, type ServiceAccountKey } from "./identity.js";

export const CLOUD_PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform";
export const MONITORING_READ_SCOPE = "https://www.googleapis.com/auth/monitoring.read";

const TOKEN_SECONDS = 3_600;
const POD_FILE = "GOOGLE_APPLICATION_CREDENTIALS";

interface Call {
  lookup: LookupFunction;
  signal: AbortSignal;
}

/** The origin of an API such as `monitoring`. An operator can replace it with the variable that gcloud reads. */
export function googleApi(service: string): string {
  const replaced = process.env[`CLOUDSDK_API_ENDPOINT_OVERRIDES_${service.toUpperCase()}`];
  return replaced ? new URL(replaced).origin : `https://${service}.googleapis.com`;
}

function assertionOf({ email, privateKey, keyId, tokenUrl }: ServiceAccountKey, scope: string): string {
  // Google refuses an assertion from the future, so allow for a clock that runs ahead.
  const iat = Math.floor(Date.now() / 1000) - 10;
  const claims = { iss: email, scope, aud: tokenUrl, iat, exp: iat + TOKEN_SECONDS };
  const assertion = signedJwt(claims, privateKey, keyId);
  if (assertion) return assertion;
  throw misconfigured("the private_key of the Google service account is not a PEM key");
}

async function tokenForKey(key: ServiceAccountKey, scope: string, call: Call): Promise<Grant<string>> {
  const url = new URL(key.tokenUrl);
  const body = new URLSearchParams({
    grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
    assertion: assertionOf(key, scope),
  });
  return tokenIn(url, await requestOnce(url, { body, ...call }), "check the service account's key");
}

/** Workload Identity Federation, which is how a pod outside GKE has a Google identity. */
const federation = z.object({
  type: z.literal("external_account"),
  audience: z.string(),
  subject_token_type: z.string(),
  token_url: z.url(),
  service_account_impersonation_url: z.url().optional(),
  credential_source: z.object({ file: z.string() }),
});

const impersonated = z.object({ accessToken: z.string(), expireTime: z.coerce.date() });

async function federatedToken(
  file: z.output<typeof federation>,
  scope: string,
  call: Call,
): Promise<Grant<string>> {
  const { audience, subject_token_type, service_account_impersonation_url: impersonation } = file;
  const exchangeUrl = new URL(file.token_url);
  const body = new URLSearchParams({
    grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
    requested_token_type: "urn:ietf:params:oauth:token-type:access_token",
    audience,
    scope: impersonation ? CLOUD_PLATFORM_SCOPE : scope,
    subject_token_type,
    subject_token: (await readFile(file.credential_source.file, "utf8")).trim(),
  });
  const exchanged = await requestOnce(exchangeUrl, { body, ...call });
  const grant = tokenIn(exchangeUrl, exchanged, "check the workload identity pool's provider");
  if (!impersonation) return grant;

  const url = new URL(impersonation);
  const headers = { authorization: `Bearer ${grant.value}` };
  const answer = await requestOnce(url, {
    headers,
    body: JSON.stringify({ scope: scope.split(" ") }),
    ...call,
  });
  const token = impersonated.safeParse(jsonOrNothing(answer.body)).data;
  if (!token) throw statusError(url, answer.status, "let the pod's identity impersonate the service account");
  return { value: token.accessToken, expiresInMs: token.expireTime.getTime() - Date.now() };
}

/** Its address is link-local, and comes from the operator or from Google, never from a definition. */
async function askMetadataServer(path: string, signal: AbortSignal): Promise<[URL, HttpResponse]> {
  const host = process.env.GCE_METADATA_HOST || "metadata.google.internal";
  const url = new URL(`http://${host}/computeMetadata/v1/${path}`);
  try {
    const headers = { "metadata-flavor": "Google" };
    const answer = await requestOnce(url, { headers, lookup: systemLookup, signal });
    if (answer.status !== 200)
      throw statusError(url, answer.status, "check the ServiceAccount's IAM binding");
    return [url, answer];
  } catch (error) {
    throw new MetricError("UNAVAILABLE", `Plimsoll's pod has no Google identity: ${messageOf(error)}`);
  }
}

async function podCredentialFile(): Promise<string | undefined> {
  const path = process.env[POD_FILE];
  return path ? readFile(path, "utf8") : undefined;
}

async function podToken(scope: string, call: Call): Promise<Grant<string>> {
  const json = await podCredentialFile();
  if (json === undefined) {
    const query = new URLSearchParams({ scopes: scope.replaceAll(" ", ",") });
    const path = `instance/service-accounts/default/token?${query.toString()}`;
    return tokenIn(...(await askMetadataServer(path, call.signal)), "");
  }
  const federated = federation.safeParse(jsonOrNothing(json)).data;
  return federated
    ? federatedToken(federated, scope, call)
    : tokenForKey(parseServiceAccountKey(POD_FILE, json), scope, call);
}

export function gcpTokens({ key }: GcpIdentity, scope: string, lookup: LookupFunction): TokenCache<string> {
  return new TokenCache("Google's token service", (signal) =>
    key ? tokenForKey(key, scope, { lookup, signal }) : podToken(scope, { lookup, signal }),
  );
}

/** The identity's own project. It may ask the metadata server, so keep the result. */
export async function gcpProject({ key }: GcpIdentity, signal: AbortSignal): Promise<string> {
  if (key?.project) return key.project;
  if (key) throw misconfigured("the Google service account's key has no project_id");
  const inFile = z
    .object({ project_id: z.string() })
    .safeParse(jsonOrNothing((await podCredentialFile()) ?? ""));
  const known = process.env.CLOUDSDK_CORE_PROJECT || inFile.data?.project_id;
  return known ?? (await askMetadataServer("project/project-id", signal))[1].body.trim();
}
