// Where a connection's password comes from.
import type { LookupFunction } from "node:net";
import type { AwsIdentity } from "../kit/aws/identity.js";
import { AwsSession } from "../kit/aws/session.js";
import type { AzureIdentity } from "../kit/azure/identity.js";
import { azureTokens } from "../kit/azure/tokens.js";
import type { Server } from "./target.js";

const AZURE_SCOPE = "https://ossrdbms-aad.database.windows.net/.default";

export interface Login {
  password?: string;
  aws?: AwsIdentity;
  azure?: AzureIdentity;
}

export interface PasswordSource {
  /** Asked for each new connection, because a token lasts only minutes. */
  passwordFor(server: Server, signal: AbortSignal): Promise<string | undefined>;
  /** Drops a token that the server has refused, so that the next connection gets a new one. */
  refused?(token: string): void;
  close?(): void;
}

async function rdsTokens(
  identity: AwsIdentity,
  username: string,
  lookup: LookupFunction,
): Promise<PasswordSource> {
  const { Signer } = await import("../kit/aws/sdk/rds.js");
  const session = new AwsSession(identity, lookup);
  return {
    async passwordFor({ host, port }, signal) {
      const credentials = await session.credentials(signal);
      return new Signer({
        hostname: host,
        port,
        username,
        region: session.region,
        credentials,
      }).getAuthToken();
    },
    refused: () => void session.refused(),
    close: () => session.close(),
  };
}

export async function passwordSource(
  { password, aws, azure }: Login,
  user: string,
  lookup: LookupFunction,
): Promise<PasswordSource> {
  if (aws) return rdsTokens(aws, user, lookup);
  if (azure) {
    const tokens = azureTokens(azure, AZURE_SCOPE, lookup);
    return {
      passwordFor: (_server, signal) => tokens.get(signal),
      refused: (token) => void tokens.refused(token),
    };
  }
  return { passwordFor: () => Promise.resolve(password) };
}
