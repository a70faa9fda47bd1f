import { ByteBudget } from "../base/byte-budget.js";
import { Catalog } from "../catalog/catalog.js";
import type { Policy } from "../catalog/definition.js";
import { Schedules } from "../catalog/schedules.js";
import { KeptSecrets } from "../credentials/kept-secrets.js";
import type { ObjectSource } from "../sources/source.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { Backends, type BackendSettings } from "./backend.js";
import { ReadingCache } from "./cache.js";
import { definedKey } from "./no-series.js";
import { MetricRouter } from "./router.js";
import type { MetricsService } from "./service.js";

export interface ReadingSettings extends Omit<BackendSettings, "allowLinkLocal" | "budget"> {
  /** The default follows from the container's memory limit. */
  memoryBudgetBytes?: number;
  /** The time by which a schedule pauses queries. The default is the cluster's. */
  scheduleTime?: () => number;
  /** For a command, which reads once. A server leaves slow reads to the background. */
  waitsForSlowReads?: boolean;
}

/** Everything between a source of definitions and a value. */
export interface Readings {
  catalog: Catalog;
  schedules: Schedules;
  secrets: KeptSecrets;
  backends: Backends;
  cache: ReadingCache;
  /** Answers from ExternalMetrics and ScaledObjects. */
  service: Pick<MetricsService, "getMetric">;
  /** Lets the cache keep readings that no definition stands behind. */
  keepAlso: (isRead: (key: string) => boolean) => void;
}

export function createReadings(
  source: ObjectSource,
  policy: Policy,
  telemetry: Telemetry,
  settings: ReadingSettings = {},
): Readings {
  const budget = source.budget ?? new ByteBudget(settings.memoryBudgetBytes);
  const backends = new Backends(telemetry, source.live, {
    ...settings,
    budget,
    allowLinkLocal: policy.allowLinkLocal,
  });
  const secrets = new KeptSecrets({
    clock: telemetry.clock,
    lookup: backends.lookup,
    live: source.live,
    patienceMs: policy.defaultTimeoutMs,
    budget,
  });
  const catalog = new Catalog(source, policy, secrets);
  const readers = [(key: string) => catalog.isRead(definedKey(key))];
  const slowMs = settings.waitsForSlowReads ? Infinity : policy.defaultTimeoutMs;
  const cache = new ReadingCache(backends, telemetry, (key) => readers.some((isRead) => isRead(key)), slowMs);
  const schedules = new Schedules(source, backends.limits.turns);
  const service = new MetricRouter(
    catalog,
    cache,
    backends.limits,
    schedules,
    settings.scheduleTime ?? settings.clusterTime,
  );
  return {
    catalog,
    schedules,
    secrets,
    backends,
    cache,
    service,
    keepAlso: (isRead) => readers.push(isRead),
  };
}
