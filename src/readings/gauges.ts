// One series per trigger, worked out at scrape time, so that a deleted object leaves none behind.
import { Gauge } from "prom-client";
import type { Catalog } from "../catalog/catalog.js";
import { reportName, type Trigger } from "../catalog/trigger.js";
import { EXTERNAL_METRIC } from "../resources/kinds.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { ReadingCache } from "./cache.js";
import { sumOf } from "./reading.js";

type Known = ReturnType<ReadingCache["peek"]>;

export function registerTriggerGauges(
  catalog: Catalog,
  cache: ReadingCache,
  { clock, registry }: Telemetry,
): void {
  function register(
    name: string,
    help: string,
    measure: (known: Known, trigger: Trigger) => number | undefined,
  ): void {
    new Gauge({
      name,
      help,
      // Not `namespace`, which Prometheus uses for the namespace of the scraped pod.
      labelNames: ["kind", "object_namespace", "name", "metric"],
      registers: [registry],
      collect() {
        this.reset();
        for (const { kind, namespace, name: owner, triggers } of catalog.definitions()) {
          for (const trigger of triggers) {
            const value = measure(trigger.binding && cache.peek(trigger.binding), trigger);
            const metric = kind === EXTERNAL_METRIC.kind ? owner : reportName(trigger);
            if (value !== undefined)
              this.set({ kind, object_namespace: namespace, name: owner, metric }, value);
          }
        }
      },
    });
  }

  register(
    "plimsoll_metric_value",
    "The last value, summed over its series.",
    (known) => known?.reading && sumOf(known.reading.series),
  );
  register(
    "plimsoll_metric_age_seconds",
    "Time since the last good reading.",
    (known) => known?.reading && (clock.monotonic() - known.reading.arrivedAt) / 1000,
  );
  register(
    "plimsoll_metric_failing",
    "1 while the trigger cannot be resolved, or its last read failed.",
    (known, { error }) => (error ? 1 : known && Number(known.failure !== undefined)),
  );
}
