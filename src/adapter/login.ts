// How the rules' queries reach Prometheus: prometheus-adapter's --prometheus-* flags.
import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { header, type RequestSigner } from "../../scalers/kit/http/auth.js";
import type { TlsSettings } from "../../scalers/kit/net/tls.js";
import { asUsage, UsageError } from "../base/usage-error.js";

export interface LoginFlags {
  prometheusHeader?: string[];
  prometheusTokenFile?: string;
  prometheusCaFile?: string;
  prometheusClientTlsCertFile?: string;
  prometheusClientTlsKeyFile?: string;
  prometheusAuthIncluster?: boolean;
  prometheusAuthConfig?: string;
}

export interface Login {
  headers: Record<string, string>;
  tls: TlsSettings;
  signer: RequestSigner;
}

const textOf = (file: string | undefined): string | undefined => file && readFileSync(file, "utf8");

function headersFrom(pairs: readonly string[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const pair of pairs) {
    const [name = "", ...value] = pair.split("=");
    for (const [key, text] of Object.entries(header("--prometheus-header", name, value.join("="))))
      headers[key] = Object.hasOwn(headers, key) ? `${headers[key]}, ${text}` : text;
  }
  return headers;
}

/** Gives what a Kubernetes client would send, for a Prometheus behind kube-rbac-proxy. */
async function kubeCredentials(flags: LoginFlags): Promise<(() => Promise<RequestOptions>) | undefined> {
  const { prometheusAuthIncluster: inCluster, prometheusAuthConfig: file } = flags;
  if (inCluster && file)
    throw new UsageError("give --prometheus-auth-incluster or --prometheus-auth-config, not both");
  if (!inCluster && !file) return undefined;
  const config = (await import("../kube/client.js")).loadKubeConfig(file);
  return async () => {
    const options: RequestOptions = { headers: {} };
    await config.applyToHTTPSOptions(options);
    return options;
  };
}

/** Rejects if a file cannot be read. */
export async function loginFrom(flags: LoginFlags): Promise<Login> {
  const { prometheusTokenFile: tokenFile, prometheusClientTlsCertFile, prometheusClientTlsKeyFile } = flags;
  if (!prometheusClientTlsCertFile !== !prometheusClientTlsKeyFile)
    throw new UsageError(
      "give both --prometheus-client-tls-cert-file and --prometheus-client-tls-key-file, or neither",
    );
  const kube = await kubeCredentials(flags);
  const { ca, cert, key, rejectUnauthorized } = (await kube?.()) ?? {};

  // Asked for each request, because the kubelet replaces a mounted token every hour.
  async function authorization(): Promise<string | undefined> {
    if (tokenFile) return `Bearer ${(await readFile(tokenFile, "utf8")).trim()}`;
    const { headers, auth } = (await kube?.()) ?? {};
    if (auth) return `Basic ${Buffer.from(auth).toString("base64")}`;
    return (headers as Record<string, string> | undefined)?.Authorization;
  }
  await authorization();
  return {
    headers: asUsage(() => headersFrom(flags.prometheusHeader ?? [])),
    tls: {
      ca: textOf(flags.prometheusCaFile) ?? (ca as Buffer | undefined)?.toString(),
      cert: textOf(prometheusClientTlsCertFile) ?? (cert as Buffer | undefined)?.toString(),
      key: textOf(prometheusClientTlsKeyFile) ?? (key as Buffer | undefined)?.toString(),
      unsafeSsl: rejectUnauthorized === false && !flags.prometheusCaFile,
    },
    signer: {
      async sign(_url, headers) {
        const value = await authorization();
        return value ? { ...headers, ...header("the token", "authorization", value) } : headers;
      },
    },
  };
}
