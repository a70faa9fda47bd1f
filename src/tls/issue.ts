// Loaded on demand: a server with mounted certificates never pays for this library.
import "reflect-metadata";
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { KeyPair } from "./certificate.js";

const HOUR_MS = 3_600_000;
const AUTHORITY_LIFE_MS = 10 * 365 * 24 * HOUR_MS;
const SERVING_LIFE_MS = 30 * 24 * HOUR_MS;
const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ECDSA, true, ["sign", "verify"]);

/** Begins an hour ago, for the sake of clocks that run behind. */
const validity = (now: number, lifeMs: number): { notBefore: Date; notAfter: Date } => ({
  notBefore: new Date(now - HOUR_MS),
  notAfter: new Date(now + lifeMs),
});

const toPem = (certificate: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair => ({
  cert: `${certificate.toString("pem")}\n`,
  key: KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString(),
});

export async function createAuthority(now: number): Promise<KeyPair> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    // Clients look an issuer up by name, and a caBundle may hold several of these.
    name: `CN=plimsoll-ca-${randomBytes(4).toString("hex")}`,
    ...validity(now, AUTHORITY_LIFE_MS),
    keys,
    signingAlgorithm: ECDSA,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys.privateKey);
}

export async function createServingPair(authority: KeyPair, hosts: string[], now: number): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.cert);
  // A CA that an operator put there may have an RSA key, or another curve.
  const signingAlgorithm = { hash: "SHA-256", ...(issuer.publicKey.algorithm as webcrypto.Algorithm) };
  const der = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" });
  const keyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    subject: "CN=plimsoll",
    issuer: issuer.subjectName,
    ...validity(now, SERVING_LIFE_MS),
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, signingAlgorithm, false, ["sign"]),
    signingAlgorithm,
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: "dns", value }))),
      ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
    ],
  });
  return toPem(certificate, keys.privateKey);
}
