// Amazon MSK takes, as its OAuth token, a signed URL for the action of connecting.
import type { LookupFunction } from "node:net";
import type { AwsIdentity } from "../kit/aws/identity.js";
import { Sha256, SignatureV4 } from "../kit/aws/sdk/signature.js";
import { AwsSession } from "../kit/aws/session.js";
import type { TokenLogin } from "./sasl.js";

const TOKEN_SECONDS = 900;

export function mskLogin(identity: AwsIdentity, lookup: LookupFunction): TokenLogin & { close(): void } {
  const session = new AwsSession(identity, lookup);
  return {
    mechanism: "OAUTHBEARER",
    extensions: {},
    async token(signal) {
      const { region } = session;
      const hostname = `kafka.${region}.amazonaws.com`;
      const credentials = await session.credentials(signal);
      const signer = new SignatureV4({ service: "kafka-cluster", region, credentials, sha256: Sha256 });
      const request = { method: "GET", protocol: "https:", hostname, path: "/", headers: { host: hostname } };
      const { query } = await signer.presign(
        { ...request, query: { Action: "kafka-cluster:Connect" } },
        { expiresIn: TOKEN_SECONDS },
      );
      const search = new URLSearchParams({ ...(query as Record<string, string>), "User-Agent": "plimsoll" });
      return Buffer.from(`https://${hostname}/?${search.toString()}`).toString("base64url");
    },
    refused: () => void session.refused(),
    close: () => session.close(),
  };
}
