// What Plimsoll keeps in the cluster. The CA Secret is an ordinary `kubernetes.io/tls` Secret: `tls.crt` holds one
// CA certificate and `tls.key` its key, both in PEM. Former CAs live only in the caBundle. Releases run side by
// side during an upgrade, so this layout must stay readable, and other keys in the Secret are left alone.
import { messageOf } from "../../scalers/contract/index.js";
import type { Condition, KubeObject } from "../resources/object.js";
import { type Authority, type Certificate, type KeyPair, readAuthority, readBundle } from "./certificate.js";

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export interface ApiService extends KubeObject {
  spec: { service?: { namespace: string; name: string } | null; caBundle?: string };
  status?: { conditions?: Condition[] };
}

export interface StoredAuthority {
  authority?: Authority;
  /** Set when the Secret holds something else, which is never overwritten. */
  unreadable?: string;
}

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (base64 = ""): string => Buffer.from(base64, "base64").toString();

export function authorityIn(secret: Secret | undefined): StoredAuthority {
  const pair = { cert: decode(secret?.data?.["tls.crt"]), key: decode(secret?.data?.["tls.key"]) };
  if (!pair.cert && !pair.key) return {};
  try {
    return { authority: readAuthority(pair) };
  } catch (error) {
    return { unreadable: messageOf(error) };
  }
}

export const secretData = ({ cert, key }: KeyPair): Record<string, string> => ({
  "tls.crt": encode(cert),
  "tls.key": encode(key),
});

export const decodeBundle = (caBundle: string | undefined): Certificate[] => readBundle(decode(caBundle));

export const encodeBundle = (certificates: readonly Certificate[]): string =>
  encode(certificates.map(({ cert }) => cert).join(""));
