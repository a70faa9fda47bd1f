// `serve`: checks the flags, and starts one of the two apps.
import { readFileSync } from "node:fs";
import type { Command } from "commander";
import type { AdapterFlags } from "../adapter/index.js";
import type { ClusterFlags } from "../app.js";
import { UsageError } from "../base/usage-error.js";
import { policyFrom, type PolicySettings } from "../catalog/policy.js";
import { type App, runUntilSignalled, type Settings } from "../lifecycle.js";
import type { LogLevel } from "../telemetry/log.js";
import { createTelemetry, type Telemetry } from "../telemetry/telemetry.js";
import { commandWith } from "./flags.js";
import { serveFlags } from "./serve-flags.js";

interface ServeFlags extends ClusterFlags, PolicySettings, AdapterFlags {
  logLevel: LogLevel;
  memoryBudget?: number;
  resolvConf?: string;
  filename?: string[];
  port: number;
  allowUnauthenticatedRemote?: boolean;
}

const LOOPBACK = /^(localhost|::1|127(\.\d+){3})$/;

function checkClusterFlags(flags: ServeFlags): void {
  const { leaderElectRenewDeadline: renewMs, leaderElectRetryPeriod: retryMs, kedaOperator } = flags;
  if (
    !flags.noControllers &&
    !(flags.leaderElectLeaseDuration > renewMs && renewMs > 1.2 * retryMs && retryMs > 0)
  )
    throw new UsageError(
      "the Lease's duration must exceed its renew deadline, and that must exceed 1.2 retry periods",
    );
  // A name that matches nothing would hand its namespace to Plimsoll without a word.
  const wrong = flags.leaveToKeda?.find((name) => !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name));
  if (wrong !== undefined)
    throw new UsageError(
      `--leave-to-keda takes names of namespaces, with commas between, and "${wrong}" is not one`,
    );
  if (kedaOperator === undefined) return;
  if (!/^[^/\s]+:\d+$/.test(kedaOperator))
    throw new UsageError("--keda-operator must be HOST:PORT, such as keda-operator.keda.svc:9666");
  if (!/^[^/\s]+\/[^/\s]+$/.test(flags.kedaOperatorSecret))
    throw new UsageError("--keda-operator-secret must be NAMESPACE/NAME");
}

async function settingsFrom(flags: ServeFlags, { log }: Telemetry): Promise<Settings> {
  const { filename, resolvConf, adapterConfig } = flags;
  // Later, a file that cannot be read counts as an empty one, and would hide a typing mistake.
  if (resolvConf !== undefined) readFileSync(resolvConf);
  // Elsewhere than in a pod, the system has more sources of names than these files, such as a VPN's.
  const asInPod = !filename && process.platform === "linux";
  const settings: Settings = {
    policy: await policyFrom(flags, filename ? undefined : flags.namespace),
    readings: {
      memoryBudgetBytes: flags.memoryBudget,
      resolvConf: resolvConf ?? (asInPod ? "/etc/resolv.conf" : undefined),
    },
  };
  if (adapterConfig === undefined) return settings;
  const { openAdapter } = await import("../adapter/index.js");
  return {
    ...settings,
    adapter: await openAdapter(adapterConfig, flags, (message) => log.warn({}, message)),
  };
}

async function start(flags: ServeFlags, telemetry: Telemetry): Promise<App> {
  const { filename: paths, bindAddress: host = "127.0.0.1", namespace = "default", port, healthPort } = flags;
  if (!paths) checkClusterFlags(flags);
  else if (!LOOPBACK.test(host) && !flags.allowUnauthenticatedRemote)
    throw new UsageError(
      `with -f there is no TLS or authentication; to listen on ${host} all the same, add --allow-unauthenticated-remote`,
    );
  const settings = await settingsFrom(flags, telemetry);
  if (!paths) return (await import("../app.js")).startClusterApp(flags, settings, telemetry);
  const { startFileApp } = await import("../file-app.js");
  return startFileApp({ ...settings, paths, namespace, host, port, healthPort }, telemetry);
}

async function serve(flags: ServeFlags): Promise<void> {
  const telemetry = createTelemetry(flags.logLevel);
  await runUntilSignalled(() => start(flags, telemetry), flags.shutdownDelay, telemetry);
}

export const serveCommand = (): Command =>
  commandWith(
    "serve",
    "serve the external and custom metrics APIs, in a cluster or from files",
    serveFlags(),
  ).action(serve);
