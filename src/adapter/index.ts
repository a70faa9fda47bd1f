// Starts serving prometheus-adapter's rules. Only a command that has --adapter-config loads this.
import type { Clock } from "../base/clock.js";
import type { Readings } from "../readings/readings.js";
import { DEFAULT_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { type LoginFlags, loginFrom } from "./login.js";
import { Prometheus } from "./prometheus.js";
import { RuleMetrics, type RuleMetricsOptions } from "./rule-metrics.js";
import { RulesFile } from "./rules-file.js";
import { SeriesLists } from "./series-lists.js";
import { UsageError } from "../base/usage-error.js";

export interface AdapterFlags extends LoginFlags {
  adapterConfig?: string;
  prometheusUrl?: string;
  prometheusVerb?: string;
  metricsRelistInterval?: number;
  metricsMaxAge?: number;
  backendTimeout: number;
}

export interface Adapter {
  file: RulesFile;
  start(readings: Readings, clock: Clock, onQuery?: RuleMetricsOptions["onQuery"]): RuleMetrics;
}

const DEFAULT_RELIST_MS = 600_000;

const EXAMPLE_URL = "http://prometheus.monitoring.svc:9090";

function serverOf({ prometheusUrl }: AdapterFlags, { config }: RulesFile): string {
  const url = prometheusUrl ?? config.prometheusUrl;
  if (url === undefined)
    throw new UsageError(`--adapter-config needs --prometheus-url, such as ${EXAMPLE_URL}`);
  if (/^https?:$/.test(URL.parse(url)?.protocol ?? "")) return url;
  // The URL is not quoted, since it may hold a password.
  if (prometheusUrl !== undefined)
    throw new UsageError(`--prometheus-url must be an http:// or https:// URL, such as ${EXAMPLE_URL}`);
  throw new Error(
    "prometheus.url, .port and .path in the chart's values do not add up to an http:// or https:// URL; mend them, or give --prometheus-url",
  );
}

/** Rejects if the flags or the file are wrong. */
export async function openAdapter(
  path: string,
  flags: AdapterFlags,
  warn: (message: string) => void,
): Promise<Adapter> {
  const file = await RulesFile.open(path, warn);
  const login = await loginFrom(flags);
  const url = serverOf(flags, file);
  const intervalMs = flags.metricsRelistInterval ?? file.config.relistMs ?? DEFAULT_RELIST_MS;
  const { metricsMaxAge: maxAgeMs = intervalMs } = flags;
  if (maxAgeMs < intervalMs)
    throw new UsageError("--metrics-max-age may not be less than --metrics-relist-interval");

  return {
    file,
    start(readings, clock, onQuery) {
      const {
        cache,
        backends: { limits },
      } = readings;
      const prometheus = new Prometheus(url, login, readings, flags.backendTimeout || DEFAULT_TIMEOUT_MS);
      const lists = new SeriesLists(prometheus, cache, clock, { intervalMs, maxAgeMs });
      return new RuleMetrics({
        file,
        prometheus,
        lists,
        limits,
        cache,
        post: flags.prometheusVerb === "POST",
        onQuery,
      });
    },
  };
}
