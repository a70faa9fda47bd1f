// Cluster mode: the wiring, and the order of start-up and shutdown.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { Access } from "./api/access.js";
import { Forwarder, type ForwarderOptions } from "./api/forward.js";
import type { KedaForwardOptions } from "./api/keda-forward.js";
import { ApiServer } from "./api/server.js";
import type { WebhookOptions } from "./api/webhook/route.js";
import { hashOf } from "./base/hash.js";
import { ClusterSource } from "./sources/cluster-source.js";
import type { Policy } from "./catalog/definition.js";
import { WarmUp } from "./catalog/warm-up.js";
import { type Controllers, startControllers } from "./controllers/index.js";
import type { ManagerOptions } from "./controllers/runtime/manager.js";
import { clusterTime, KubeClient, loadKubeConfig } from "./kube/client.js";
import { Cluster } from "./kube/cluster.js";
import type { LeaseSettings } from "./kube/lease.js";
import type { App } from "./lifecycle.js";
import { createReadings, type ReadingSettings } from "./readings/readings.js";
import { startProbeServer } from "./telemetry/probes.js";
import type { Telemetry } from "./telemetry/telemetry.js";
import { type CertificateOptions, startCertificates } from "./tls/index.js";

export type LeaseOptions = Omit<LeaseSettings, "namespace" | "name" | "identity"> & { name?: string };

export interface ClusterSettings {
  kubeconfig?: string;
  /** The default is every address. */
  host?: string;
  securePort: number;
  healthPort: number;
  watchNamespaces?: readonly string[];
  policy: Policy;
  readings?: ReadingSettings;
  certificates: Pick<CertificateOptions, "namespace" | "serviceName" | "certFile" | "keyFile" | "webhook">;
  outageGraceMs: number;
  shutdownDelayMs: number;
  forward?: Omit<ForwarderOptions, "telemetry" | "shared">;
  /** The namespaces whose keda.sh objects KEDA goes on running. */
  leftToKeda?: readonly string[];
  kedaForward?: KedaForwardOptions;
  controllers?: Pick<ManagerOptions, "dryRun" | "kedaNamespaces"> & {
    lease: LeaseOptions;
    kedaMetrics: boolean;
  };
}

const FINISH_REQUESTS_MS = 15_000;
/** The longest that the controllers wait for this replica to be able to answer. */
const HEAD_START_MS = 1_000;

/** Installations that watch different namespaces each have a leader, so by default each has its own Lease. */
function leaseOf(options: LeaseOptions, { certificates, watchNamespaces }: ClusterSettings): LeaseSettings {
  const shard = watchNamespaces ? `-${hashOf(watchNamespaces).slice(0, 8)}` : "";
  return {
    ...options,
    namespace: certificates.namespace,
    name: options.name ?? certificates.serviceName + shard,
    identity: `${hostname()}_${randomUUID()}`,
  };
}

/** Resolves soon after the ports are open. The API server need not be there yet. */
export async function startClusterApp(settings: ClusterSettings, telemetry: Telemetry): Promise<App> {
  const { host, watchNamespaces: namespaces, leftToKeda = [] } = settings;
  const cluster = new Cluster(new KubeClient(loadKubeConfig(settings.kubeconfig)), telemetry);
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
    clusterTime: () => clusterTime(cluster.client, telemetry.clock),
  });
  const warmUp = new WarmUp(readings.catalog, telemetry.clock);

  const access = new Access({ cluster, telemetry, outageGraceMs: settings.outageGraceMs });
  const forwarder =
    settings.forward && new Forwarder({ ...settings.forward, telemetry, shared: readings.backends.limits });
  // It loads gRPC, so it is imported only when it is wanted.
  const kedaForwarder =
    settings.kedaForward &&
    new (await import("./api/keda-forward.js")).KedaForwarder(
      settings.kedaForward,
      cluster.client,
      telemetry,
    );
  const keda = kedaForwarder && { namespaces: leftToKeda, forwarder: kedaForwarder };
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
      hpas: controllers?.hpas,
    }),
  };
  const api = new ApiServer({
    service: readings.service,
    budget,
    telemetry,
    access,
    forwarder,
    keda,
    webhook,
    anotherLeads: () => controllers?.manager.following ?? false,
  });
  const certificates = startCertificates({
    ...settings.certificates,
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

  const securePort = await api.listen({ host, port: settings.securePort });
  const probes = await startProbeServer({ host, port: settings.healthPort, telemetry, notReady });
  telemetry.log.info({ securePort, healthPort: probes.port, apiServer: cluster.client.server }, "listening");
  // The HPAs are waiting for answers, and the controllers' watches would compete with the ones that those need.
  const headStartEndsAt = telemetry.clock.monotonic() + HEAD_START_MS;
  while ((notReady().length > 0 || !warmUp.isDone) && telemetry.clock.monotonic() < headStartEndsAt)
    await delay(10);
  controllers =
    settings.controllers &&
    startControllers({
      ...settings.controllers,
      leftToKeda,
      lease: leaseOf(settings.controllers.lease, settings),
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
      await Promise.all([controllers?.manager.stop(), api.drain(), delay(settings.shutdownDelayMs)]);
      await api.close(FINISH_REQUESTS_MS);
      forwarder?.close();
      kedaForwarder?.close();
      cluster.close();
      readings.secrets.close();
      await Promise.all([readings.cache.close(), probes.close()]);
    },
  };
}
