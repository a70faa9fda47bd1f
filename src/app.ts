// Cluster mode: the wiring, and the order of start-up and shutdown.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { podsInCluster } from "./adapter/pods.js";
import { ResourceNames } from "./adapter/resource-names.js";
import { BothApis } from "./adapter/service.js";
import { Access } from "./api/access.js";
import { Forwarder, type ForwardFlags } from "./api/forward.js";
import type { KedaForwardFlags } from "./api/keda-forward.js";
import { ApiServer } from "./api/server.js";
import type { WebhookOptions } from "./api/webhook/route.js";
import { hashOf } from "./base/hash.js";
import { ClusterSource } from "./sources/cluster-source.js";
import { DEFAULT_NAMESPACE } from "./catalog/policy.js";
import { WarmUp } from "./catalog/warm-up.js";
import { type ControllerFlags, type Controllers, startControllers } from "./controllers/index.js";
import { KubeClient, loadKubeConfig } from "./kube/client.js";
import { Cluster } from "./kube/cluster.js";
import type { LeaseSettings } from "./kube/lease.js";
import type { App, Settings } from "./lifecycle.js";
import { createReadings } from "./readings/readings.js";
import { exportReadings } from "./telemetry/exporters/readings.js";
import { startProbeServer } from "./telemetry/probes.js";
import type { Telemetry } from "./telemetry/telemetry.js";
import { type CertificateFlags, startCertificates } from "./tls/index.js";

export interface ClusterFlags extends CertificateFlags, ControllerFlags, ForwardFlags, KedaForwardFlags {
  kubeconfig?: string;
  namespace?: string;
  bindAddress?: string;
  securePort: number;
  healthPort?: number;
  watchNamespace?: string[];
  authOutageGrace: number;
  shutdownDelay: number;
  noControllers?: boolean;
  dryRun?: boolean;
  kedaNamespace?: string[];
  leaveToKeda?: string[];
  leaderElectResourceName?: string;
  leaderElectLeaseDuration: number;
  leaderElectRenewDeadline: number;
  leaderElectRetryPeriod: number;
}

const FINISH_REQUESTS_MS = 15_000;
/** The longest that the controllers wait for this replica to be able to answer. */
const HEAD_START_MS = 1_000;

/** Installations that watch different namespaces each have a leader, so by default each has its own Lease. */
function leaseOf(flags: ClusterFlags, namespaces: readonly string[] | undefined): LeaseSettings {
  const shard = namespaces ? `-${hashOf(namespaces).slice(0, 8)}` : "";
  return {
    namespace: flags.namespace ?? DEFAULT_NAMESPACE,
    name: flags.leaderElectResourceName ?? flags.serviceName + shard,
    identity: `${hostname()}_${randomUUID()}`,
    durationMs: flags.leaderElectLeaseDuration,
    renewDeadlineMs: flags.leaderElectRenewDeadline,
    retryMs: flags.leaderElectRetryPeriod,
  };
}

/** Resolves soon after the ports are open. The API server need not be there yet. */
export async function startClusterApp(
  flags: ClusterFlags,
  settings: Settings,
  telemetry: Telemetry,
): Promise<App> {
  const { bindAddress: host, healthPort = 8080, namespace = DEFAULT_NAMESPACE } = flags;
  const namespaces = flags.watchNamespace?.length ? [...new Set(flags.watchNamespace)].sort() : undefined;
  const leftToKeda = [...new Set(flags.leaveToKeda)].sort();
  const cluster = new Cluster(new KubeClient(loadKubeConfig(flags.kubeconfig)), telemetry);
  const source = new ClusterSource(
    cluster,
    telemetry.clock,
    namespaces,
    leftToKeda,
    settings.policy.restrictSecretAccess,
    settings.readings?.memoryBudgetBytes,
  );
  const readings = createReadings(source, settings.policy, telemetry, {
    ...settings.readings,
    clusterTime: () => cluster.client.now(),
  });
  exportReadings(readings, telemetry);
  const warmUp = new WarmUp(readings.catalog, telemetry.clock);
  const service = new BothApis({
    definitions: readings.service,
    rules: settings.adapter?.start(readings, telemetry.clock),
    resources: new ResourceNames(cluster.client),
    findPods: podsInCluster(cluster, telemetry.clock, namespaces),
    live: source.live,
    clock: telemetry.clock,
    namespaces,
  });
  void settings.adapter?.file.follow(telemetry.clock, telemetry.log, cluster.stopped);

  const access = new Access({ cluster, telemetry, outageGraceMs: flags.authOutageGrace });
  const forwarder =
    flags.forwardTo === undefined ? undefined : new Forwarder(flags, telemetry, readings.backends.limits);
  // It loads gRPC, so it is imported only when it is wanted.
  const kedaModule = flags.kedaOperator === undefined ? undefined : await import("./api/keda-forward.js");
  const keda = kedaModule && {
    namespaces: leftToKeda,
    forwarder: new kedaModule.KedaForwarder(flags, cluster.client, telemetry),
  };
  if (leftToKeda.length > 0 && !keda && !forwarder)
    telemetry.log.warn(
      {},
      "without --keda-operator or --forward-to, the HPAs left to KEDA get no metrics here",
    );
  const { budget } = readings.backends.limits;
  let controllers: Controllers | undefined = undefined;
  const webhook: WebhookOptions = {
    telemetry,
    watchNamespaces: namespaces,
    leftToKeda,
    paths: () => certificates.webhook?.paths ?? [],
    runs: (kind, namespace) => controllers?.manager.owns(kind, namespace) ?? false,
    surroundings: () => ({
      client: cluster.client,
      source,
      policy: settings.policy,
      schedules: readings.schedules,
      hpas: controllers?.hpas,
    }),
  };
  const api = new ApiServer({
    service,
    budget,
    telemetry,
    access,
    forwarder,
    keda,
    webhook,
    anotherLeads: () => controllers?.manager.following ?? false,
  });
  const certificates = startCertificates({
    ...flags,
    namespace,
    cluster,
    telemetry,
    onCertificate: (pair) => api.setCertificate(pair),
  });

  // Once ready, it stays ready: with no ready replica, discovery fails and namespaces stop deleting.
  let started = false;
  let stopping = false;
  function notReady(): string[] {
    if (stopping) return ["shutting down"];
    if (started) return [];
    const reasons = [
      ...(access.ready ? [] : [access.problem ?? "waiting for the authentication ConfigMap"]),
      ...(certificates.ready ? [] : [certificates.problem ?? "waiting for a certificate"]),
      ...source.awaited.map((resource) => `waiting for the list of ${resource}`),
    ];
    started = reasons.length === 0;
    return reasons;
  }

  const securePort = await api.listen({ host, port: flags.securePort });
  const probes = await startProbeServer({ host, port: healthPort, telemetry, notReady });
  telemetry.log.info({ securePort, healthPort: probes.port, apiServer: cluster.client.server }, "listening");
  // The HPAs are waiting for answers, and the controllers' watches would compete with the ones that those need.
  const headStartEndsAt = telemetry.clock.monotonic() + HEAD_START_MS;
  while ((notReady().length > 0 || !warmUp.isDone) && telemetry.clock.monotonic() < headStartEndsAt)
    await delay(10);
  if (!flags.noControllers)
    controllers = startControllers({
      ...flags,
      leftToKeda,
      lease: leaseOf(flags, namespaces),
      cluster,
      source,
      readings,
      namespaces,
      telemetry,
    });

  return {
    async stop() {
      stopping = true;
      // The Lease goes at once. The port stays open until the Service has stopped sending queries here.
      await Promise.all([controllers?.manager.stop(), api.drain(), delay(flags.shutdownDelay)]);
      await api.close(FINISH_REQUESTS_MS);
      forwarder?.close();
      keda?.forwarder.close();
      cluster.close();
      readings.secrets.close();
      await Promise.all([readings.cache.close(), probes.close()]);
    },
  };
}
