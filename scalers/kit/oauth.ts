// OAuth 2.0 token endpoints, and KEDA's parameters for the client credentials grant.
import type { LookupFunction } from "node:net";
import { z } from "zod";
import {
  type Caution,
  conflictingParameters,
  type Declaration,
  httpUrl,
  list,
  MetricError,
  misconfigured,
  missingParameter,
  text,
  type TriggerContext,
  type Values,
} from "../contract/index.js";
import { statusError } from "./http/answers.js";
import { basicAuthorization, HttpClient, type HttpResponse } from "./http/client.js";
import type { TlsSettings } from "./net/tls.js";
import { type Grant, TokenCache } from "./token-cache.js";

/** A TriggerAuthentication's `oauth2` block supplies these too. */
export const oauthParameters = {
  oauthTokenURI: { schema: httpUrl().optional(), from: ["auth"], doc: "The OAuth token endpoint." },
  clientID: { schema: text().optional(), from: ["auth"], doc: "The OAuth client." },
  clientSecret: { schema: text().optional(), from: ["auth"], secret: true, doc: "That client's secret." },
  scopes: { schema: list().optional(), from: ["auth"], aliases: ["scope"], doc: "The scopes to ask for." },
  endpointParams: {
    schema: text().optional(),
    from: ["auth"],
    secret: true,
    doc: "More fields for the token request, as in `audience=a&resource=b`.",
  },
} as const satisfies Declaration;

/** Plain JSON, for an endpoint. */
export interface OAuthClient {
  tokenUrl: string;
  clientId: string;
  clientSecret?: string;
  scopes?: readonly string[];
  /** URL-encoded. */
  fields?: string;
  tls?: TlsSettings;
}

/** For `prepare`. Undefined when the trigger has none of the parameters. */
export function oauthClientOf(
  { oauthTokenURI, clientID, clientSecret, scopes, endpointParams }: Values<typeof oauthParameters>,
  trigger: TriggerContext,
  tls?: TlsSettings,
): OAuthClient | undefined {
  if ((oauthTokenURI ?? clientID ?? clientSecret) === undefined) return undefined;
  if (oauthTokenURI === undefined || clientID === undefined)
    throw missingParameter(
      ["oauthTokenURI", "clientID"],
      "OAuth needs both oauthTokenURI and clientID, or a TriggerAuthentication's oauth2",
    );
  trigger.requireHost(new URL(oauthTokenURI).hostname);
  return { tokenUrl: oauthTokenURI, clientId: clientID, clientSecret, scopes, fields: endpointParams, tls };
}

/** For a scaler whose `authModes` may list `oauth`. */
export function oauthModeSigning(
  values: Values<typeof oauthParameters> & { authModes?: string[]; ca?: string },
  trigger: TriggerContext,
): { oauth: OAuthClient } | undefined {
  const { authModes = [], ca } = values;
  if (!authModes.includes("oauth")) return undefined;
  if (authModes.includes("bearer") || authModes.includes("basic"))
    throw conflictingParameters("authModes", "authModes may have only one of bearer, basic and oauth");
  const oauth = oauthClientOf(values, trigger, { ca });
  if (oauth) return { oauth };
  throw missingParameter(
    ["oauthTokenURI", "authModes"],
    "authModes has oauth, which needs a TriggerAuthentication's oauth2",
  );
}

export const oauthModeCaution: Caution = {
  text: "an OAuth client is set and is not used, because authModes does not list oauth",
  remedy: "add oauth to authModes",
  parameter: "authModes",
  ignored: true,
  when: ({ has, values: { authModes } }) =>
    has("oauthTokenURI") && (Array.isArray(authModes) ? !authModes.includes("oauth") : !has("authModes")),
};

// RFC 6749 lets an issuer leave the lifetime out.
const ASSUMED_SECONDS = 300;

const granted = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().positive().catch(ASSUMED_SECONDS),
});

// Only the codes in a refusal are repeated: its description may quote what was sent.
const REFUSAL_CODES = [
  /AADSTS\d+/,
  /\b(invalid_(request|client|grant|scope|target)|unauthorized_client|unsupported_grant_type|access_denied)\b/,
];

/** Reads a token endpoint's answer. `remedy` follows a refusal. */
export function tokenIn(url: URL, { status, headers, body }: HttpResponse, remedy: string): Grant<string> {
  if (status !== 200) {
    const code = REFUSAL_CODES.map((pattern) => pattern.exec(body)?.[0]).find(Boolean);
    if (!code || status >= 500 || status === 429) throw statusError(url, status, undefined, headers);
    throw misconfigured(`${url.host} refused to give a token, with ${code}; ${remedy}`);
  }
  const answer = granted.safeParse(jsonOrNothing(body)).data;
  if (!answer) throw new MetricError("UNAVAILABLE", `${url.host} answered without an access token`);
  return { value: answer.access_token, expiresInMs: answer.expires_in * 1000 };
}

/** For text that may hold a secret, which the parser's own error would quote. */
export function jsonOrNothing(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

export interface SingleRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string | URLSearchParams;
  tls?: TlsSettings;
  lookup: LookupFunction;
  signal: AbortSignal;
}

/** On a connection of its own, because the next token is wanted long after an idle one has closed. */
export async function requestOnce(url: URL, request: SingleRequest): Promise<HttpResponse> {
  const { body, method = body ? "POST" : "GET", tls = {}, lookup, signal } = request;
  const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "application/json";
  const headers = { accept: "application/json", ...(body && { "content-type": type }), ...request.headers };
  const http = new HttpClient(url.origin, tls, lookup);
  try {
    return await http.send(method, { url, headers, signal }, body?.toString());
  } finally {
    http.close();
  }
}

export function oauthTokens(client: OAuthClient, lookup: LookupFunction): TokenCache<string> {
  const { clientId, clientSecret, scopes = [], tls } = client;
  const url = new URL(client.tokenUrl);
  return new TokenCache(url.host, async (signal) => {
    const body = new URLSearchParams(client.fields);
    if (!body.has("grant_type")) body.set("grant_type", "client_credentials");
    if (scopes.length > 0) body.set("scope", scopes.join(" "));
    const login = [clientId, clientSecret ?? ""].map(encodeURIComponent).join(":");
    const headers = { authorization: basicAuthorization(login) };
    let answer = await requestOnce(url, { headers, body, tls, lookup, signal });
    // The RFC allows the secret in a header or in the form, and many issuers take only one of the two.
    if ([400, 401, 403].includes(answer.status)) {
      body.set("client_id", clientId);
      if (clientSecret !== undefined) body.set("client_secret", clientSecret);
      answer = await requestOnce(url, { body, tls, lookup, signal });
    }
    return tokenIn(url, answer, "check the OAuth client, its secret and its scopes");
  });
}
