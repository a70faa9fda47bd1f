// The SASL parameters, and the login that they describe.
import type { LookupFunction } from "node:net";
import { type AwsIdentity, awsIdentity, awsIdentityParameters, awsRegion } from "../kit/aws/identity.js";
import {
  conflictingParameters,
  type Declaration,
  httpUrl,
  invalidParameter,
  list,
  missingParameter,
  oneOf,
  pairs,
  text,
  type TriggerContext,
  unsupportedParameter,
  type Values,
} from "../kit/index.js";
import type { OAuthClient } from "../kit/oauth.js";
import type { Login, PasswordLogin } from "./sasl.js";

const PASSWORD_MECHANISMS = {
  plaintext: "PLAIN",
  scram_sha256: "SCRAM-SHA-256",
  scram_sha512: "SCRAM-SHA-512",
} as const;

export const loginParameters = {
  sasl: {
    schema: oneOf([
      "none",
      "plaintext",
      "scram_sha256",
      "scram_sha512",
      "oauthbearer",
      "aws_msk_iam",
      "gssapi",
    ]).default("none"),
    from: ["metadata", "auth"],
    doc: "How to log in. `plaintext` is SASL PLAIN. `gssapi` is refused.",
  },
  username: { schema: text().optional(), from: ["auth"], doc: "The user, or the OAuth client." },
  password: { schema: text().optional(), from: ["auth"], secret: true, doc: "Its password or secret." },
  saslTokenProvider: {
    schema: oneOf(["bearer", "aws_msk_iam"]).default("bearer"),
    from: ["metadata", "auth"],
    doc: "Where the token for `oauthbearer` comes from.",
  },
  oauthTokenEndpointUri: { schema: httpUrl().optional(), from: ["auth"], doc: "The OAuth token endpoint." },
  scopes: { schema: list().optional(), from: ["auth"], doc: "The OAuth scopes to ask for." },
  oauthExtensions: {
    schema: pairs().optional(),
    from: ["auth"],
    doc: "Sent with the token, such as Confluent Cloud's `logicalCluster=lkc-1`.",
  },
  awsRegion: { schema: awsRegion.optional(), doc: "The region of an MSK cluster." },
  ...awsIdentityParameters,
} as const satisfies Declaration;

/** Plain JSON, for an endpoint. */
export type LoginSettings =
  PasswordLogin | { oauth: OAuthClient; extensions: Record<string, string> } | { aws: AwsIdentity };

type LoginValues = Values<typeof loginParameters> & { isEncrypted: boolean };

function mskLogin(values: LoginValues, trigger: TriggerContext): LoginSettings {
  if (!values.isEncrypted) throw conflictingParameters(["tls", "sasl"], "MSK IAM needs tls: enable");
  if (values.awsRegion === undefined) throw missingParameter("awsRegion", "MSK IAM needs awsRegion");
  const aws = awsIdentity(values, trigger);
  if (aws) return { aws };
  throw missingParameter(
    ["awsAccessKeyID", "awsRoleArn"],
    "MSK IAM needs AWS keys, a role or podIdentity aws",
  );
}

export function loginSettings(values: LoginValues, trigger: TriggerContext): LoginSettings | undefined {
  const {
    sasl,
    username,
    password,
    oauthTokenEndpointUri: tokenUrl,
    oauthExtensions: extensions = {},
  } = values;
  if (sasl === "none") return undefined;
  if (sasl === "gssapi")
    throw unsupportedParameter(
      "sasl",
      "sasl gssapi (Kerberos) is not supported",
      "use SCRAM, OAuth or a client certificate",
    );
  if (sasl === "aws_msk_iam" || (sasl === "oauthbearer" && values.saslTokenProvider === "aws_msk_iam"))
    return mskLogin(values, trigger);
  if (username === undefined || password === undefined)
    throw missingParameter(["username", "password"], `sasl ${sasl} needs username and password`);
  if (sasl !== "oauthbearer") return { mechanism: PASSWORD_MECHANISMS[sasl], username, password };
  if (tokenUrl === undefined)
    throw missingParameter("oauthTokenEndpointUri", "sasl oauthbearer needs oauthTokenEndpointUri");
  if (
    !Object.entries(extensions).every(
      ([name, value]) => /^(?!auth$)\w+$/.test(name) && /^[ -~]*$/.test(value),
    )
  )
    throw invalidParameter(
      "oauthExtensions",
      "oauthExtensions must be printable ASCII, and none may be named auth",
    );
  trigger.requireHost(new URL(tokenUrl).hostname);
  return {
    oauth: { tokenUrl, clientId: username, clientSecret: password, scopes: values.scopes },
    extensions,
  };
}

export async function openLogin(
  settings: LoginSettings,
  lookup: LookupFunction,
): Promise<Login & { close?(): void }> {
  if ("mechanism" in settings) return settings;
  if ("aws" in settings) return (await import("./msk.js")).mskLogin(settings.aws, lookup);
  const tokens = (await import("../kit/oauth.js")).oauthTokens(settings.oauth, lookup);
  return {
    mechanism: "OAUTHBEARER",
    token: (signal) => tokens.get(signal),
    refused: (token) => void tokens.refused(token),
    extensions: settings.extensions,
  };
}
