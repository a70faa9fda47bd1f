import { readFile } from "node:fs/promises";
import { messageOf } from "../../scalers/contract/index.js";
import type { KeyPair } from "./certificate.js";
import type { CertificateSource, Serve } from "./source.js";

/** Reads the files each time: the kubelet swaps a symlink above them, which a watch on a file would miss. */
export class MountedCertificate implements CertificateSource {
  #served: KeyPair | undefined;

  constructor(
    private readonly certFile: string,
    private readonly keyFile: string,
    private readonly serve: Serve,
  ) {}

  async refresh(): Promise<string | undefined> {
    try {
      const [cert, key] = await Promise.all([
        readFile(this.certFile, "utf8"),
        readFile(this.keyFile, "utf8"),
      ]);
      if (cert === this.#served?.cert && key === this.#served.key) return undefined;
      this.serve({ cert, key });
      this.#served = { cert, key };
      return undefined;
    } catch (error) {
      return `cannot use ${this.certFile} and ${this.keyFile} as a PEM certificate and its key: ${messageOf(error)}`;
    }
  }
}
