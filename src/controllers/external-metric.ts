// Keeps each ExternalMetric's status telling the truth. It writes nothing else.
import { externalMetricKind } from "../rules/definition-kinds.js";
import { stepExternalMetric } from "../plans/external-metric.js";
import { allowingNoSeries } from "../readings/no-series.js";
import { outcomeOf } from "../readings/outcome.js";
import { busyPodsMetric } from "../resources/annotations.js";
import type { ExternalMetricStatus } from "../resources/external-metric.js";
import { SCALED_OBJECT } from "../resources/kinds.js";
import { keyOf, objectKey } from "../resources/object.js";
import type { Context } from "./context.js";
import type { Reconciler } from "./runtime/controller.js";
import { scheduleFor, WAIT_FOR_SCHEDULES_MS } from "./schedules.js";

/** The backend is read for status only when no query has caused a read for this long. */
const OLDEST_READING_MS = 60_000;

export function externalMetricReconciler(context: Context): Reconciler<ExternalMetricStatus> {
  const {
    readings: { catalog, cache },
    clock,
  } = context;
  const sparing = context.source.store(SCALED_OBJECT).index((object) => {
    const metric = busyPodsMetric(object);
    return metric && objectKey(object.metadata.namespace, metric);
  });
  return {
    async reconcile(writer) {
      const { object } = writer;
      const definition = await catalog.find(externalMetricKind, writer.namespace, writer.name);
      if (!definition || object.metadata.deletionTimestamp) return undefined;
      const [trigger] = definition.problem === undefined ? definition.triggers : [];
      const arrivedAfter = clock.monotonic() - OLDEST_READING_MS;
      const namesBusyPods = sparing.get(keyOf(object)).length > 0;
      const clash = catalog.metricNames.clashOf(object);
      const outcome =
        trigger &&
        (await outcomeOf(trigger, (binding) =>
          clash
            ? Promise.reject(clash)
            : cache.poll(namesBusyPods ? allowingNoSeries(binding) : binding, { arrivedAfter }),
        ));
      const schedule = await scheduleFor(context, writer);
      if (schedule === "unseen") return WAIT_FOR_SCHEDULES_MS;
      const { status, nextMs } = stepExternalMetric({ object, definition, outcome, schedule });
      await writer.setStatus(status);
      return nextMs;
    },
  };
}
