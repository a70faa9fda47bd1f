import type { AdapterConfig } from "../../adapter/config.js";
import type { AdapterFlags } from "../../adapter/index.js";
import type { PolicySettings } from "../../catalog/policy.js";
import type { ClusterOptions } from "../user-cluster.js";

export interface CheckOptions extends PolicySettings, AdapterFlags, ClusterOptions {
  /** What `adapterConfig` holds. */
  adapterRules?: AdapterConfig;
  serverNamespace?: string;
  kedaNamespace?: string[];
  /** In files, that of objects with none. In a cluster, the only one to check. */
  namespace?: string;
  /** The time at which to show what schedules do. The default is now. */
  at?: number;
}
