import type { ClusterSource } from "../sources/cluster-source.js";
import type { Cluster } from "../kube/cluster.js";
import type { Readings } from "../readings/readings.js";
import type { Clock } from "../base/clock.js";
import type { HistoryRecorder } from "./history/recorder.js";
import type { Quotas } from "./quota/quotas.js";
import type { Manager } from "./runtime/manager.js";

/** What reconcilers read from. They write only through their ObjectWriter. */
export interface Context {
  cluster: Cluster;
  /** The default is all of them. */
  namespaces?: readonly string[];
  /** Plimsoll has no right to change pods. */
  noBusyPods?: boolean;
  source: ClusterSource;
  readings: Readings;
  quotas: Quotas;
  manager: Pick<Manager, "enqueue" | "refresh" | "runs">;
  /** Hears of each change once it has been made. */
  history: HistoryRecorder;
  clock: Clock;
  /** Wall time by the API server's clock, so that leaders whose clocks differ agree on a cooldown. */
  clusterTime: () => number;
}
