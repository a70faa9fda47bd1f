import { createPrivateKey, X509Certificate } from "node:crypto";
import { type ConnectionOptions, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { messageOf, misconfigured } from "../../contract/index.js";

/** PEM text, as KEDA's `ca`, `cert` and `key` parameters hold it. */
export interface TlsSettings {
  ca?: string;
  cert?: string;
  key?: string;
  keyPassword?: string;
  unsafeSsl?: boolean;
  /** The name that the server's certificate must have, if it is not the one that is dialled. */
  serverName?: string;
}

// Each takes tens of milliseconds and a MiB to build, and a CA is often shared by many clients.
const contexts = new LRUCache<string, SecureContext>({ max: 32, ttl: 60_000, ttlAutopurge: true });

function canDecrypt(key: string, passphrase = ""): boolean {
  try {
    return Boolean(createPrivateKey({ key, passphrase }));
  } catch {
    return false;
  }
}

export function tlsOptions(
  { ca, cert, key, keyPassword, unsafeSsl, serverName }: TlsSettings,
  trustedBesideCa: readonly string[] = rootCertificates,
): ConnectionOptions {
  const checks = { rejectUnauthorized: !unsafeSsl, ...(serverName && { servername: serverName }) };
  if (ca === undefined && cert === undefined && key === undefined) return checks;
  try {
    // Node skips a `ca` that it cannot parse, and the handshake would then blame the server's certificate.
    if (ca !== undefined) new X509Certificate(ca);
    const trusted = ca === undefined ? undefined : [...trustedBesideCa, ca];
    const id = JSON.stringify([ca, cert, key, keyPassword, trustedBesideCa.length]);
    // An intermediate, or the server's own certificate, is as good an anchor as a root.
    const options = { ca: trusted, cert, key, passphrase: keyPassword, allowPartialTrustChain: true };
    const secureContext = contexts.get(id) ?? createSecureContext(options);
    contexts.set(id, secureContext);
    return { ...checks, secureContext };
  } catch (error) {
    // A wrong password fails in several ways, depending on what the key decrypts to.
    if (key?.includes("ENCRYPTED") && !canDecrypt(key, keyPassword))
      throw misconfigured("key cannot be decrypted; check keyPassword, or sslpassword for PostgreSQL");
    throw misconfigured(
      `ca, cert and key must be PEM text, and the key must fit the cert: ${messageOf(error)}`,
    );
  }
}
