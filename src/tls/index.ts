import { Gauge } from "prom-client";
import { sleep } from "../base/clock.js";
import { type KeyPair, readCertificate } from "./certificate.js";
import { GeneratedCertificates } from "./generated.js";
import { reloader } from "./mounted.js";
import type { Installation } from "./shared-object.js";
import { WebhookConfiguration } from "./webhook-configuration.js";
import { UsageError } from "../base/usage-error.js";

export interface CertificateFlags {
  serviceName: string;
  tlsCertFile?: string;
  tlsPrivateKeyFile?: string;
  /** Leaves the ValidatingWebhookConfiguration that is named like the Service alone. */
  noWebhook?: boolean;
}

interface CertificateOptions extends CertificateFlags, Installation {
  /** Puts the pair into service, or throws. */
  onCertificate: (pair: KeyPair) => void;
}

export interface CertificateStatus {
  /** A certificate is being served. Once true, it stays true. */
  readonly ready: boolean;
  /** What is wrong now. The previous certificate, if any, is still served. */
  readonly problem: string | undefined;
  /** Where kube-apiserver calls the webhook. */
  readonly webhook?: { readonly paths: readonly string[] };
}

const CHECK_EVERY_MS = 1_000;

/** Keeps a valid certificate in service until the cluster connection is closed. */
export function startCertificates(options: CertificateOptions): CertificateStatus {
  const { cluster, telemetry, tlsCertFile: certFile, tlsPrivateKeyFile: keyFile } = options;
  if (!certFile !== !keyFile)
    throw new UsageError("give both --tls-cert-file and --tls-private-key-file, or neither");

  let pause = new AbortController();
  const wake = (): void => pause.abort();
  const webhook = options.noWebhook ? undefined : new WebhookConfiguration(options, wake);
  const status = {
    ready: false,
    problem: "no certificate yet" as string | undefined,
    webhook,
  };
  const expiry = new Gauge({
    name: "plimsoll_certificate_expiry_timestamp_seconds",
    help: "When the serving certificate, and the generated CA that signed it, expire.",
    labelNames: ["certificate"],
    registers: [telemetry.registry],
  });
  const serve = (pair: KeyPair, issuerExpiry?: number): void => {
    const { notAfter } = readCertificate(pair.cert);
    options.onCertificate(pair);
    status.ready = true;
    expiry.labels("serving").set(notAfter / 1000);
    if (issuerExpiry) expiry.labels("ca").set(issuerExpiry / 1000);
    telemetry.log.info({ expires: new Date(notAfter).toISOString() }, "serving a new certificate");
  };

  cluster.stopped.addEventListener("abort", wake);
  const reload = certFile && keyFile ? reloader(certFile, keyFile, serve) : undefined;
  const generated = reload ? undefined : new GeneratedCertificates(options, serve, wake);

  async function run(): Promise<void> {
    while (!cluster.stopped.aborted) {
      pause = new AbortController();
      const problem = await (reload?.() ?? generated?.refresh());
      if (problem && !cluster.stopped.aborted) telemetry.log.warn({}, problem);
      status.problem = problem ?? (status.ready ? undefined : "waiting for the CA Secret and the APIService");
      // The webhook fails open, so trouble with it is no reason to be unready.
      const trouble = await webhook?.refresh(generated?.observed);
      if (trouble && !cluster.stopped.aborted) telemetry.log.warn({}, trouble);
      await sleep(telemetry.clock, CHECK_EVERY_MS, pause.signal);
    }
  }
  void run();
  return status;
}
