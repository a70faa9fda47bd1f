// `serve`: turns the flags into the settings of one of the two apps.
import { readFileSync } from "node:fs";
import type { ClusterSettings, LeaseOptions } from "../app.js";
import { DEFAULT_NAMESPACE, policyFrom, type PolicySettings } from "../catalog/policy.js";
import { runUntilSignalled, type Start } from "../lifecycle.js";
import type { ReadingSettings } from "../readings/readings.js";
import type { LogLevel } from "../telemetry/log.js";
import { createTelemetry, type Telemetry } from "../telemetry/telemetry.js";

export interface ServeFlags extends PolicySettings {
  logLevel: LogLevel;
  bindAddress?: string;
  healthPort?: number;
  memoryBudget?: number;
  resolvConf?: string;
  noKedaMetrics?: boolean;
  kubeconfig?: string;
  namespace?: string;
  serviceName: string;
  watchNamespace?: string[];
  securePort: number;
  tlsCertFile?: string;
  tlsPrivateKeyFile?: string;
  authOutageGrace: number;
  shutdownDelay: number;
  noWebhook?: boolean;
  noControllers?: boolean;
  dryRun?: boolean;
  kedaNamespace?: string[];
  leaveToKeda?: string[];
  kedaOperator?: string;
  kedaOperatorSecret: string;
  leaderElectResourceName?: string;
  leaderElectLeaseDuration: number;
  leaderElectRenewDeadline: number;
  leaderElectRetryPeriod: number;
  forwardTo?: string;
  forwardCaFile?: string;
  forwardServerName?: string;
  forwardTokenFile?: string;
  forwardClientCertFile?: string;
  forwardClientKeyFile?: string;
  forwardTimeout: number;
  filename?: string[];
  port: number;
  allowUnauthenticatedRemote?: boolean;
}

const LOOPBACK = /^(localhost|::1|127(\.\d+){3})$/;

function leaseFrom(flags: ServeFlags): LeaseOptions {
  const {
    leaderElectLeaseDuration: durationMs,
    leaderElectRenewDeadline: renewDeadlineMs,
    leaderElectRetryPeriod: retryMs,
  } = flags;
  if (!(durationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryMs && retryMs > 0)) {
    throw new Error(
      "the Lease's duration must exceed its renew deadline, and that must exceed 1.2 retry periods",
    );
  }
  return { name: flags.leaderElectResourceName, durationMs, renewDeadlineMs, retryMs };
}

function forwardFrom(flags: ServeFlags): ClusterSettings["forward"] {
  if (flags.forwardTo === undefined) return undefined;
  if (flags.forwardCaFile === undefined)
    throw new Error("--forward-to needs --forward-ca-file, to verify the other adapter");
  return {
    url: flags.forwardTo,
    caFile: flags.forwardCaFile,
    serverName: flags.forwardServerName,
    tokenFile: flags.forwardTokenFile,
    certFile: flags.forwardClientCertFile,
    keyFile: flags.forwardClientKeyFile,
    timeoutMs: flags.forwardTimeout,
  };
}

function kedaForwardFrom(flags: ServeFlags): ClusterSettings["kedaForward"] {
  const { kedaOperator: address, kedaOperatorSecret, forwardTimeout: timeoutMs } = flags;
  if (address === undefined) return undefined;
  if (!/^[^/\s]+:\d+$/.test(address))
    throw new Error("--keda-operator must be HOST:PORT, such as keda-operator.keda.svc:9666");
  const [, namespace, name] = /^([^/\s]+)\/([^/\s]+)$/.exec(kedaOperatorSecret) ?? [];
  if (!namespace || !name) throw new Error("--keda-operator-secret must be NAMESPACE/NAME");
  return { address, secret: { namespace, name }, timeoutMs };
}

function leftToKedaFrom({ leaveToKeda = [] }: ServeFlags): string[] {
  // A name that matches nothing would hand its namespace to Plimsoll without a word.
  const wrong = leaveToKeda.find((name) => !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name));
  if (wrong !== undefined)
    throw new Error(
      `--leave-to-keda takes names of namespaces, with commas between, and "${wrong}" is not one`,
    );
  return [...new Set(leaveToKeda)].sort();
}

function readingsFrom({ memoryBudget, resolvConf, filename }: ServeFlags): ReadingSettings {
  // Later, a file that cannot be read counts as an empty one, and would hide a typing mistake.
  if (resolvConf !== undefined) readFileSync(resolvConf);
  // Elsewhere than in a pod, the system has more sources of names than these files, such as a VPN's.
  const asInPod = !filename && process.platform === "linux";
  return {
    memoryBudgetBytes: memoryBudget,
    resolvConf: resolvConf ?? (asInPod ? "/etc/resolv.conf" : undefined),
  };
}

async function inCluster(flags: ServeFlags, telemetry: Telemetry): Promise<Start> {
  const {
    namespace = DEFAULT_NAMESPACE,
    serviceName,
    tlsCertFile: certFile,
    tlsPrivateKeyFile: keyFile,
  } = flags;
  const watchNamespaces = flags.watchNamespace?.length
    ? [...new Set(flags.watchNamespace)].sort()
    : undefined;
  const settings: ClusterSettings = {
    kubeconfig: flags.kubeconfig,
    host: flags.bindAddress,
    securePort: flags.securePort,
    healthPort: flags.healthPort ?? 8080,
    watchNamespaces,
    policy: await policyFrom(flags, namespace),
    readings: readingsFrom(flags),
    certificates: { namespace, serviceName, certFile, keyFile, webhook: !flags.noWebhook },
    outageGraceMs: flags.authOutageGrace,
    shutdownDelayMs: flags.shutdownDelay,
    forward: forwardFrom(flags),
    leftToKeda: leftToKedaFrom(flags),
    kedaForward: kedaForwardFrom(flags),
    controllers: flags.noControllers
      ? undefined
      : {
          lease: leaseFrom(flags),
          dryRun: flags.dryRun ?? false,
          kedaNamespaces: flags.kedaNamespace,
          kedaMetrics: !flags.noKedaMetrics,
        },
  };
  const { startClusterApp } = await import("../app.js");
  return () => startClusterApp(settings, telemetry);
}

async function fromFiles(paths: string[], flags: ServeFlags, telemetry: Telemetry): Promise<Start> {
  const { bindAddress: host = "127.0.0.1", namespace = "default", port, healthPort } = flags;
  if (!LOOPBACK.test(host) && !flags.allowUnauthenticatedRemote) {
    throw new Error(
      `with -f there is no TLS or authentication; to listen on ${host} all the same, add --allow-unauthenticated-remote`,
    );
  }
  const settings = { paths, namespace, host, port, healthPort, policy: await policyFrom(flags) };
  const { startFileApp } = await import("../file-app.js");
  return () => startFileApp({ ...settings, readings: readingsFrom(flags) }, telemetry);
}

export async function serve(flags: ServeFlags): Promise<void> {
  const telemetry = createTelemetry(flags.logLevel);
  const load = (): Promise<Start> =>
    flags.filename ? fromFiles(flags.filename, flags, telemetry) : inCluster(flags, telemetry);
  await runUntilSignalled(load, flags.shutdownDelay, telemetry);
}
