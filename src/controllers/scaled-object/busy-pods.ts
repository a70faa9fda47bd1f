// Reads which of a workload's pods are busy, and marks them.
import pLimit from "p-limit";
import { messageOf } from "../../../scalers/contract/index.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import { type BusyPods, type Mark, planSparing, podFacts } from "../../plans/scaled-object/busy-pods.js";
import { allowingNoSeries } from "../../readings/no-series.js";
import type { Series } from "../../readings/reading.js";
import type { ScaleTargetRef } from "../../resources/hpa.js";
import { pathOf, POD, STATEFUL_SET } from "../../resources/kinds.js";
import type { Workload } from "../../resources/workload.js";
import type { Context } from "../context.js";
import { findLive, isRefusal, isReportable, listLive, type ObjectWriter } from "../runtime/object-writer.js";
import { bindingOfMetric, FRESH_MS } from "./named-metric.js";

const PATCHES_AT_ONCE = 4;
const TURNED_OFF =
  "this installation marks no busy pods (--no-busy-pods); remove the annotation, or set the chart's busyPods to true";

async function readSeries(context: Context, namespace: string, name: string): Promise<readonly Series[]> {
  const binding = allowingNoSeries(await bindingOfMetric(context, namespace, name));
  const arrivedAfter = context.clock.monotonic() - FRESH_MS;
  const { series, lowerBound, doubt, note } = await context.readings.cache.poll(binding, { arrivedAfter });
  if (lowerBound || doubt) throw new Error(`a busy pod may be missing from ${name} (${doubt ?? note})`);
  return series;
}

/** With no `metric`, it only lists the pods. */
export async function readBusyPods(
  context: Context,
  writer: ObjectWriter,
  { kind, scale }: ScaleTarget,
  metric: string | undefined,
): Promise<BusyPods> {
  const { namespace } = writer;
  const labelSelector = scale.status?.selector;
  if (context.noBusyPods || !labelSelector) {
    if (metric === undefined) return { pods: [], series: [] };
    return {
      error: context.noBusyPods ? TURNED_OFF : `the ${kind.kind}'s /scale gives no selector for its pods`,
    };
  }
  let series: readonly Series[];
  try {
    series = metric === undefined ? [] : await readSeries(context, namespace, metric);
  } catch (error) {
    return { error: messageOf(error) };
  }
  try {
    const pods = await listLive(writer, POD, { query: { labelSelector }, project: podFacts });
    if (kind.kind !== STATEFUL_SET.kind) return { pods, series };
    const workload = await findLive<Workload>(writer, kind, scale.metadata.name);
    return { pods, series, firstOrdinal: workload?.spec?.ordinals?.start ?? 0 };
  } catch (error) {
    if (!isReportable(error)) throw error;
    return { error: messageOf(error) };
  }
}

/** Pods that Plimsoll may not read or patch keep their marks, since they must not keep the new target from scaling. */
export async function unmarkPodsOf(
  context: Context,
  writer: ObjectWriter,
  target: ScaleTargetRef,
): Promise<void> {
  try {
    const scale = await writer.read((_, options) =>
      context.source.workloads.scaleOf(writer.namespace, target, options),
    );
    await markPods(
      writer,
      planSparing(undefined, await readBusyPods(context, writer, scale, undefined)).marks,
    );
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
}

export async function markPods(writer: ObjectWriter, marks: readonly Mark[]): Promise<void> {
  const limit = pLimit(PATCHES_AT_ONCE);
  const mark = ({ pod, isBusy, annotations }: Mark): Promise<unknown> =>
    writer.write(`mark the pod ${pod} as ${isBusy ? "busy" : "idle"}`, {
      method: "PATCH",
      path: pathOf(POD, writer.namespace, pod),
      body: { metadata: { annotations } },
    });
  const results = await Promise.allSettled(marks.map((each) => limit(mark, each)));
  // Only once all have ended, so that no patch outlives its run.
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
