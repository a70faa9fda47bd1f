// Turns an AWS identity into credentials, and keeps them until shortly before they expire.
import { readFile } from "node:fs/promises";
import type { LookupFunction } from "node:net";
import type { Credentials, STSClientConfig } from "@aws-sdk/client-sts";
import { MetricError, misconfigured } from "../../contract/index.js";
import { TokenCache } from "../token-cache.js";
import { awsError } from "./errors.js";
import { type AwsIdentity, type AwsKeys, type AwsRole, regionOf } from "./identity.js";
import { awsTransport } from "./transport.js";

export type AwsCredentials = AwsKeys & { expiration?: Date };

// Credentials without an expiry may come from a file that is replaced.
const ASSUMED_LIFETIME_MS = 20 * 60_000;
const SESSION_NAME = "plimsoll";

function fromSts(granted: Credentials | undefined): AwsCredentials {
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = granted ?? {};
  if (!AccessKeyId || !SecretAccessKey)
    throw new MetricError("UNAVAILABLE", "STS answered without credentials");
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: SessionToken,
    expiration: Expiration,
  };
}

export class AwsSession {
  /** What every SDK client of this identity needs, apart from `credentials`. */
  readonly clientConfig;
  readonly region: string;
  readonly #identity: AwsIdentity;
  readonly #cache = new TokenCache<AwsCredentials>("AWS's token service", async (signal) => {
    const { role } = this.#identity;
    const value = await (role ? this.#assume(role, signal) : this.#base());
    const expiresInMs = value.expiration ? value.expiration.getTime() - Date.now() : ASSUMED_LIFETIME_MS;
    return { value, expiresInMs };
  });

  constructor(identity: AwsIdentity, lookup: LookupFunction) {
    this.#identity = identity;
    this.region = regionOf(identity);
    this.clientConfig = {
      region: this.region,
      requestHandler: awsTransport(lookup),
      // The second attempt corrects a skewed clock. Further retries are the host's.
      maxAttempts: 2,
      defaultsMode: "standard",
    } satisfies STSClientConfig;
  }

  credentials(signal?: AbortSignal): Promise<AwsCredentials> {
    return this.#cache.get(signal);
  }

  /** Returns whether other credentials are worth a try. A key from the manifest would only come back the same. */
  refused(sessionToken = this.#cache.current?.sessionToken): boolean {
    if (this.#identity.keys && !this.#identity.role) return false;
    const { current } = this.#cache;
    return !current || current.sessionToken !== sessionToken || this.#cache.refused(current);
  }

  close(): void {
    this.clientConfig.requestHandler.close();
  }

  async #base(): Promise<AwsCredentials> {
    // The SDK writes on the object that it is given, and the host compares endpoints.
    if (this.#identity.keys) return { ...this.#identity.keys };
    const { defaultProvider } = await import("./sdk/credentials.js");
    try {
      return await defaultProvider({ clientConfig: this.clientConfig })();
    } catch (error) {
      if (error instanceof Error && error.name === "CredentialsProviderError") {
        throw misconfigured(
          `Plimsoll's pod has no AWS identity; give its ServiceAccount a role (${error.message})`,
        );
      }
      throw awsError(error, "sts:AssumeRoleWithWebIdentity");
    }
  }

  async #assume(role: AwsRole, abortSignal: AbortSignal): Promise<AwsCredentials> {
    const { STS } = await import("./sdk/credentials.js");
    // Never `awsEndpoint`: that would hand the pod's token to a host of the definition's choosing.
    const sts = new STS({ ...this.clientConfig, credentials: () => this.#base() });
    const request = { RoleArn: role.arn, RoleSessionName: SESSION_NAME };

    const tokenFile = role.tryWebIdentity ? process.env.AWS_WEB_IDENTITY_TOKEN_FILE : undefined;
    let earlierFailure = "";
    if (tokenFile) {
      try {
        const WebIdentityToken = await readFile(tokenFile, "utf8");
        const granted = await sts.assumeRoleWithWebIdentity(
          { ...request, WebIdentityToken },
          { abortSignal },
        );
        return fromSts(granted.Credentials);
      } catch (error) {
        earlierFailure = `${awsError(error, "sts:AssumeRoleWithWebIdentity").message}. Then `;
      }
    }
    try {
      const granted = await sts.assumeRole({ ...request, ExternalId: role.externalId }, { abortSignal });
      return fromSts(granted.Credentials);
    } catch (error) {
      const { code, message, retryAfterMs } = awsError(error, "sts:AssumeRole");
      throw new MetricError(code, `cannot assume the role: ${earlierFailure}${message}`, { retryAfterMs });
    }
  }
}
