// Certificates for tests, made independently of the product's own code.
import "reflect-metadata";
import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY = 86_400_000;

async function issue(issuer, { commonName, organizations = [], notBefore, notAfter }, extensions) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const subject = [
    ...organizations.map((name) => ({ O: [name] })),
    ...(commonName ? [{ CN: [commonName] }] : []),
  ];
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(8).toString("hex")}`,
    subject,
    issuer: issuer?.subject ?? subject,
    notBefore: notBefore ?? new Date(Date.now() - DAY),
    notAfter: notAfter ?? new Date(Date.now() + 30 * DAY),
    publicKey: keys.publicKey,
    signingKey: issuer?.signingKey ?? keys.privateKey,
    signingAlgorithm: ALGORITHM,
    extensions,
  });
  return {
    cert: `${certificate.toString("pem")}\n`,
    key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }),
    subject,
    signingKey: keys.privateKey,
  };
}

/** A root, or an intermediate under `issuer`. The result's `cert` and `key` are PEM. */
export function createAuthority(commonName, { issuer, ...options } = {}) {
  return issue(issuer, { commonName, ...options }, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
  ]);
}

export function serverCertificate(issuer, hosts = ["localhost", "127.0.0.1"], options = {}) {
  return issue(issuer, { commonName: hosts[0], ...options }, [
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.SubjectAlternativeNameExtension(
      hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value })),
    ),
  ]);
}

export function clientCertificate(issuer, commonName, options = {}) {
  return issue(issuer, { commonName, ...options }, [
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
  ]);
}
