// What /metrics says about each trigger, and about the memory budget.
import type { ByteBudget } from "../../base/byte-budget.js";
import { addTo } from "../../base/counts.js";
import { hashOf } from "../../base/hash.js";
import type { Catalog } from "../../catalog/catalog.js";
import type { Definition } from "../../catalog/definition.js";
import { reportName, type Trigger } from "../../catalog/trigger.js";
import { EXTERNAL_METRIC } from "../../resources/kinds.js";
import { type Point, registerScraped } from "../scraped.js";
import type { Telemetry } from "../telemetry.js";
import type { ReadingCache } from "../../readings/cache.js";
import { sumOf } from "../../readings/reading.js";
import type { Readings } from "../../readings/readings.js";

type Known = ReturnType<ReadingCache["peek"]>;

/** Past this, one namespace could make the scrape too slow or too large for everyone. */
export const MAX_REPORTED_TRIGGERS = 5_000;
const LONGEST_LABEL = 256;

/** For text that a user chose. Long values stay distinct. */
export const labelValue = (text: string): string =>
  text.length <= LONGEST_LABEL ? text : `${text.slice(0, LONGEST_LABEL - 9)}~${hashOf(text).slice(0, 8)}`;

/** The definitions that get series of their own, and how many triggers each namespace has in all. */
export function reportedDefinitions(catalog: Catalog): {
  definitions: Definition<unknown>[];
  triggers: Map<string, number>;
} {
  const triggers = new Map<string, number>();
  const definitions = catalog
    .definitions()
    .filter((each) => addTo(triggers, each.namespace, each.triggers.length) <= MAX_REPORTED_TRIGGERS);
  return { definitions, triggers };
}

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
    registerScraped(registry, {
      name,
      help,
      group: name,
      points() {
        const points: Point[] = [];
        for (const { kind, namespace, name: owner, triggers } of reportedDefinitions(catalog).definitions) {
          for (const trigger of triggers) {
            const value = measure(trigger.binding && cache.peek(trigger.binding), trigger);
            if (value === undefined) continue;
            const metric = kind === EXTERNAL_METRIC.kind ? owner : labelValue(reportName(trigger));
            // Not `namespace`, which Prometheus uses for the namespace of the scraped pod.
            points.push({ labels: { kind, object_namespace: namespace, name: owner, metric }, value });
          }
        }
        return points;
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
  registerScraped(registry, {
    name: "plimsoll_triggers_over_report_limit",
    help: `How far a namespace is over the ${MAX_REPORTED_TRIGGERS} triggers that get series of their own.`,
    points: () =>
      [...reportedDefinitions(catalog).triggers]
        .filter(([, count]) => count > MAX_REPORTED_TRIGGERS)
        .map(([namespace, count]) => ({
          labels: { object_namespace: namespace },
          value: count - MAX_REPORTED_TRIGGERS,
        })),
  });
}

function registerBudgetGauges(budget: ByteBudget, { registry }: Telemetry): void {
  registerScraped(registry, {
    name: "plimsoll_memory_budget_bytes",
    help: "The memory that objects, credentials, answers and cached readings may take together.",
    points: () => [{ labels: {}, value: budget.limit }],
  });
  registerScraped(registry, {
    name: "plimsoll_memory_budget_used_bytes",
    help: "What each namespace holds of the memory budget.",
    points: () =>
      budget.usage().map(([namespace, value]) => ({ labels: { object_namespace: namespace }, value })),
  });
}

export function exportReadings({ catalog, cache, backends }: Readings, telemetry: Telemetry): void {
  registerTriggerGauges(catalog, cache, telemetry);
  registerBudgetGauges(backends.limits.budget, telemetry);
}
