// Each metric's value and target. An HPA has the newest, status has the exact total, and a spec has only the target.
import { parseParameters } from "../../../scalers/contract/parameters.js";
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { loadScalers } from "../../catalog/scalers.js";
import { metricsSeenBy } from "../../plans/hpa-status.js";
import { conditionOf, SCALING_ACTIVE } from "../../plans/conditions.js";
import type { Hpa } from "../../resources/hpa.js";
import { triggerIndexOf } from "../../resources/names.js";
import type { ScaledJob } from "../../resources/scaled-job.js";
import type { MetricValue } from "../../resources/scaling-history.js";
import type { TriggerReport, TriggerSpec } from "../../resources/trigger.js";
import { targetOf } from "../../rules/trigger.js";

/** Beside an error, status keeps a value that is no longer true. */
export const storedValue = (
  report: Pick<TriggerReport, "value" | "error"> | undefined,
): number | undefined => (report?.error === undefined ? parseQuantity(report?.value ?? "") : undefined);

export const triggerValue = ({ status }: ScaledJob, index: number | undefined): number | undefined =>
  storedValue(status?.triggers?.find(({ metric }) => triggerIndexOf(metric) === index));

/** The one that decides the count comes first. */
export function valuesOfHpa(
  hpa: Hpa,
  owner: ScaledJob | undefined,
  lastRead: (metric: string) => number | undefined,
): MetricValue[] {
  // An HPA that has stopped may still hold the figures of its last good sync.
  const isReading = conditionOf(hpa.status, SCALING_ACTIVE)?.status === "True";
  return metricsSeenBy(isReading ? hpa : { ...hpa, status: undefined }, owner, lastRead)
    .toSorted((a, b) => b.ratio - a.ratio)
    .map(({ shown }) => shown);
}

/** For an object with no HPA. */
export async function valuesOfTriggers(
  object: ScaledJob,
  triggers: readonly TriggerSpec[],
  per: MetricValue["per"],
): Promise<MetricValue[]> {
  const values = await Promise.all(
    triggers.map(async ({ name, type, metadata, metricType }, index): Promise<MetricValue> => {
      const scaler = await (await loadScalers()).get(type);
      const parsed = scaler && parseParameters(scaler, { series: "one", metadata, auth: {}, env: {} });
      return {
        name: name || type,
        value: triggerValue(object, index),
        target: parsed && targetOf(scaler, parsed.values),
        per: metricType === "Value" ? undefined : per,
      };
    }),
  );
  const ratio = ({ value = -1, target = 1 }: MetricValue): number => value / target;
  return values.sort((a, b) => ratio(b) - ratio(a));
}
