import { Store } from "../kube/store.js";
import type { Hpa } from "../resources/hpa.js";
import {
  CLUSTER_TRIGGER_AUTHENTICATION,
  EVENT_SOURCES,
  EXTERNAL_METRIC,
  type Kind,
  SCALED_JOB,
  SCALED_OBJECT,
  TRIGGER_AUTHENTICATION,
} from "../resources/kinds.js";
import { registerKedaMetrics } from "../telemetry/exporters/keda.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import type { Context } from "./context.js";
import { externalMetricReconciler } from "./external-metric.js";
import { recordHealth } from "./history/health-changes.js";
import { followHpaChanges } from "./history/hpa-changes.js";
import { HistoryRecorder } from "./history/recorder.js";
import { registerObjectGauges, type Watched } from "./object-gauges.js";
import { registerQuotaGauges } from "./quota/gauges.js";
import { Quotas } from "./quota/quotas.js";
import { quotaReconcilers } from "./quota/reconciler.js";
import { Manager, type ManagerOptions } from "./runtime/manager.js";
import { JobWatcher } from "./scaled-job/job-watcher.js";
import { ScaledJobReconciler } from "./scaled-job/reconciler.js";
import { watchHpas } from "./scaled-object/hpas.js";
import { ScaledObjectReconciler } from "./scaled-object/reconciler.js";
import { Targets } from "./scaled-object/targets.js";
import { followEdges, scheduleReconciler } from "./schedules.js";
import { deletionFacts, NO_SCALED_JOBS, unserved } from "./unserved.js";

export interface Controllers {
  manager: Manager;
  /** Every replica watches them, not only the leader. */
  hpas?: Store<Hpa>;
}

export interface ControllerFlags {
  noKedaMetrics?: boolean;
  noScaledJobs?: boolean;
  noBusyPods?: boolean;
}

export function startControllers(
  options: ManagerOptions & ControllerFlags & Pick<Context, "readings" | "namespaces">,
): Controllers {
  const { cluster, source, readings, namespaces, noScaledJobs, telemetry } = options;
  const { clock, log, registry } = telemetry;
  const manager: Manager = new Manager({
    ...options,
    onStatusWritten: (...written) => recordHealth(context, watched, ...written),
    beforeRelease: () => history.flush(),
  });
  const [runs, refresh] = [manager.runs.bind(manager), manager.refresh.bind(manager)];
  const history = new HistoryRecorder(manager, telemetry);
  const quotas = new Quotas(source, refresh);
  const context = { ...options, manager, history, quotas, clock, clusterTime: () => cluster.client.now() };
  const hpas = watchHpas(context);
  const targets = new Targets(context, hpas);
  const watcher = noScaledJobs ? undefined : new JobWatcher(context);
  const watched: Watched = { hpas, jobs: watcher?.jobs ?? new Store() };
  const externalMetrics = externalMetricReconciler(context);
  const isMember = (kind: Kind, namespace: string | undefined): boolean =>
    (kind !== SCALED_JOB || !noScaledJobs) && runs(kind, namespace);

  manager.start([
    { kind: EXTERNAL_METRIC, reconcilerFor: () => externalMetrics },
    {
      kind: SCALED_OBJECT,
      watches: [hpas],
      reconcilerFor: () => new ScaledObjectReconciler(context, targets),
    },
    watcher
      ? {
          kind: SCALED_JOB,
          watches: [watcher.jobs],
          reconcilerFor: () => new ScaledJobReconciler(context, watcher),
        }
      : { kind: SCALED_JOB, reconcilerFor: () => unserved(NO_SCALED_JOBS) },
    ...SCHEDULE_KINDS.map((kind) => ({ kind, reconcilerFor: () => scheduleReconciler(context) })),
    ...quotaReconcilers(context, isMember),
    ...[TRIGGER_AUTHENTICATION, CLUSTER_TRIGGER_AUTHENTICATION].map((kind) => ({
      kind,
      reconcilerFor: () => unserved(),
    })),
    ...EVENT_SOURCES.map((kind) => ({
      kind,
      objects: cluster.inform({ kind, namespaces, optional: true, project: deletionFacts }),
      reconcilerFor: () => unserved(),
    })),
  ]);
  readings.catalog.onCredentialChange(refresh);
  followEdges(context);
  followHpaChanges(context, hpas, log);
  registerObjectGauges(context, watched, registry);
  registerQuotaGauges(context, registry);
  if (!options.noKedaMetrics) registerKedaMetrics(readings, runs, registry);
  return { manager, hpas };
}
