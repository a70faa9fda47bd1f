import { createPrivateKey, X509Certificate } from "node:crypto";

/** Both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Certificate {
  /** Normalized, so equal certificates have equal text. */
  cert: string;
  notBefore: number;
  notAfter: number;
}

export interface Authority extends Certificate, KeyPair {}

/** Puts a pair into service, or throws and leaves the previous one. */
export type Serve = (pair: KeyPair, issuerExpiry?: number) => void;

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The first certificate in the text. */
export function readCertificate(pem: string): Certificate {
  const parsed = new X509Certificate(pem);
  return {
    cert: parsed.toString(),
    notBefore: Date.parse(parsed.validFrom),
    notAfter: Date.parse(parsed.validTo),
  };
}

/** Leaves out what does not parse, as the API server does. */
export function readBundle(pem: string): Certificate[] {
  return (pem.match(PEM_CERTIFICATE) ?? []).flatMap((block) => {
    try {
      return [readCertificate(block)];
    } catch {
      return [];
    }
  });
}

export function readAuthority({ cert, key }: KeyPair): Authority {
  const parsed = new X509Certificate(cert);
  if (!parsed.ca) throw new Error("the certificate is not a CA's");
  if (!parsed.checkPrivateKey(createPrivateKey(key))) throw new Error("the key is not the certificate's");
  return { ...readCertificate(cert), key };
}
