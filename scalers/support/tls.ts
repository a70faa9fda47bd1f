import { X509Certificate } from "node:crypto";
import { type ConnectionOptions, createSecureContext, rootCertificates } from "node:tls";
import { messageOf, misconfigured } from "../contract/index.js";

/** PEM text, as KEDA's `ca`, `cert` and `key` parameters hold it. */
export interface TlsSettings {
  ca?: string;
  cert?: string;
  key?: string;
  keyPassword?: string;
  unsafeSsl?: boolean;
}

/** Built once per client: parsing the system roots again for each connection takes tens of milliseconds. */
export function tlsOptions(
  { ca, cert, key, keyPassword, unsafeSsl }: TlsSettings,
  trustedBesideCa: readonly string[] = rootCertificates,
): ConnectionOptions {
  const rejectUnauthorized = !unsafeSsl;
  if (ca === undefined && cert === undefined && key === undefined) return { rejectUnauthorized };
  try {
    // Node skips a `ca` that it cannot parse, and the handshake would then blame the server's certificate.
    if (ca !== undefined) new X509Certificate(ca);
    const trusted = ca === undefined ? undefined : [...trustedBesideCa, ca];
    return {
      rejectUnauthorized,
      secureContext: createSecureContext({ ca: trusted, cert, key, passphrase: keyPassword }),
    };
  } catch (error) {
    throw misconfigured(
      `ca, cert and key must be PEM text, and the key must fit the cert: ${messageOf(error)}`,
    );
  }
}
