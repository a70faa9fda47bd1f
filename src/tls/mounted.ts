import { readFile } from "node:fs/promises";
import { messageOf } from "../../scalers/contract/index.js";
import type { KeyPair, Serve } from "./certificate.js";

/** Reads the files at each call: the kubelet swaps a symlink above them, which a watch on a file would miss. */
export function reloader(certFile: string, keyFile: string, serve: Serve): () => Promise<string | undefined> {
  let served: KeyPair | undefined;
  return async () => {
    try {
      const [cert, key] = await Promise.all([readFile(certFile, "utf8"), readFile(keyFile, "utf8")]);
      if (cert !== served?.cert || key !== served.key) serve({ cert, key });
      served = { cert, key };
      return undefined;
    } catch (error) {
      return `cannot use ${certFile} and ${keyFile} as a PEM certificate and its key: ${messageOf(error)}`;
    }
  };
}
