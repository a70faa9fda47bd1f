import type { LookupFunction } from "node:net";
import type { RequestSigner } from "../http/auth.js";
import type { AwsIdentity } from "./identity.js";
import { AwsSession } from "./session.js";

/** Signature Version 4. `service` is the name that AWS signs with, such as `aps` or `monitoring`. */
export function awsSigner(service: string, identity: AwsIdentity, lookup: LookupFunction): RequestSigner {
  const session = new AwsSession(identity, lookup);
  return {
    async sign(url, headers, signal, { method, body } = { method: "GET" }) {
      const { Sha256, SignatureV4 } = await import("./sdk/signature.js");
      const credentials = await session.credentials(signal);
      const signature = new SignatureV4({ service, region: session.region, credentials, sha256: Sha256 });
      const { protocol, host, hostname, pathname: path, searchParams } = url;
      const query = Object.fromEntries(
        [...searchParams.keys()].map((name) => [name, searchParams.getAll(name)]),
      );
      const request = { method, protocol, hostname, path, query, body, headers: { host, ...headers } };
      return (await signature.sign(request)).headers;
    },
    refused: (headers) => session.refused(headers["x-amz-security-token"]),
    close: () => session.close(),
  };
}
