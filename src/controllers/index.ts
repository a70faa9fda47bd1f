import { messageOf } from "../../scalers/contract/index.js";
import { clusterTime } from "../kube/client.js";
import type { Store } from "../kube/store.js";
import { registerKedaMetrics } from "../readings/keda-metrics.js";
import type { Readings } from "../readings/readings.js";
import type { Hpa } from "../resources/hpa.js";
import { CLUSTER_TRIGGER_AUTHENTICATION, EVENT_SOURCES, TRIGGER_AUTHENTICATION } from "../resources/kinds.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import type { Context } from "./context.js";
import { externalMetricReconciler } from "./external-metric.js";
import { followHpaChanges } from "./history/hpa-changes.js";
import { HistoryRecorder } from "./history/recorder.js";
import { eventSourceReconciler, leftoverFinalizerReconciler } from "./leftover-finalizer.js";
import { registerObjectGauges } from "./object-gauges.js";
import { Manager, type ManagerOptions } from "./runtime/manager.js";
import { ScaledJobReconciler } from "./scaled-job/reconciler.js";
import { ScaledObjectReconciler } from "./scaled-object/reconciler.js";
import { scheduleReconciler, ScheduleTimers } from "./schedules.js";

export interface Controllers {
  manager: Manager;
  /** Every replica watches them, not only the leader. */
  hpas?: Store<Hpa>;
}

export function startControllers(
  options: ManagerOptions & { readings: Readings; namespaces?: readonly string[]; kedaMetrics: boolean },
): Controllers {
  const { cluster, source, readings, namespaces } = options;
  const { clock, log, registry } = options.telemetry;
  const context: Context = {
    cluster,
    source,
    readings,
    namespaces,
    memoryBudgetBytes: readings.backends.limits.budget.limit,
    history: new HistoryRecorder(() => manager, options.telemetry),
    clock,
    clusterTime: () => clusterTime(cluster.client, clock),
  };
  const scaledObjects = new ScaledObjectReconciler(context);
  const scaledJobs = new ScaledJobReconciler(context);
  const reconcilers = [
    externalMetricReconciler(context),
    scaledObjects,
    scaledJobs,
    ...SCHEDULE_KINDS.map((kind) => scheduleReconciler(kind, context)),
    leftoverFinalizerReconciler(TRIGGER_AUTHENTICATION),
    leftoverFinalizerReconciler(CLUSTER_TRIGGER_AUTHENTICATION),
    ...EVENT_SOURCES.map((kind) => eventSourceReconciler(kind, context)),
  ];
  const manager: Manager = new Manager(reconcilers, options);
  readings.catalog.onCredentialChange((kind, key) => manager.refresh(kind, key));
  new ScheduleTimers(context, (kind, key) => manager.refresh(kind, key));
  const { hpas } = scaledObjects;
  followHpaChanges(context, hpas, (error) =>
    log.warn({ cause: messageOf(error) }, "cannot record an HPA's change"),
  );
  const runs = manager.runs.bind(manager);
  registerObjectGauges(context, { hpas, jobs: scaledJobs.jobs, runs }, registry);
  if (options.kedaMetrics) registerKedaMetrics(readings, runs, registry);
  return { manager, hpas };
}
