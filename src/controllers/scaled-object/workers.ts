// Reads what a target wait needs besides the triggers: the workload's pods, and the count of finished items.
import { messageOf } from "../../../scalers/contract/index.js";
import { FROM_CACHE } from "../../kube/client.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import type { Workers } from "../../plans/target-wait/input.js";
import { type Pods, podTimes, summarizePods } from "../../plans/target-wait/pods.js";
import { sumOf } from "../../readings/reading.js";
import { POD } from "../../resources/kinds.js";
import type { Context } from "../context.js";
import { isReportable, listLive } from "../runtime/object-writer.js";
import { bindingOfMetric, FRESH_MS } from "./named-metric.js";
import type { Writer } from "./writes.js";

/** Times are monotonic. */
export interface PodListing {
  pods?: Pods;
  selector?: string;
  listedAt: number;
  /** The workload's count, and since when it has had it. */
  replicas: number;
  changedAt: number;
}

const RELIST_MS = 60_000;

/** Pods are listed at each poll while some are starting, less often the longer that takes, and else once a minute. */
function isDue(last: PodListing, replicas: number, now: number): boolean {
  if (last.replicas !== replicas) return true;
  const isSettled = !last.pods || (last.pods.ready === replicas && last.pods.starting.length === 0);
  return now - last.listedAt >= (isSettled ? RELIST_MS : Math.min((now - last.changedAt) / 20, RELIST_MS));
}

export async function listPods(
  writer: Writer,
  last: PodListing | undefined,
  { replicas, now }: { replicas: number; now: number },
  scale: ScaleTarget | undefined,
  readScale: () => Promise<ScaleTarget>,
): Promise<PodListing> {
  const selector = scale || !last ? (scale ?? (await readScale())).scale.status?.selector : last.selector;
  if (last && selector === last.selector && !isDue(last, replicas, now)) return last;
  const listing = {
    selector,
    listedAt: now,
    replicas,
    changedAt: last?.replicas === replicas ? last.changedAt : now,
  };
  if (replicas === 0) return { ...listing, pods: summarizePods([]) };
  if (!selector) return listing;
  try {
    const query = { labelSelector: selector, ...FROM_CACHE };
    const pods = await listLive(writer, POD, { query, project: podTimes });
    return { ...listing, pods: summarizePods(pods.filter((pod) => pod !== undefined)) };
  } catch (error) {
    if (!isReportable(error)) throw error;
    return listing;
  }
}

/** Never rejects. */
export async function readCompleted(
  context: Context,
  namespace: string,
  metric: string,
): Promise<Pick<Workers, "completed" | "completedAt">> {
  try {
    const binding = await bindingOfMetric(context, namespace, metric);
    const arrivedAfter = context.clock.monotonic() - FRESH_MS;
    const { series, lowerBound, note, arrivedAt } = await context.readings.cache.poll(binding, {
      arrivedAfter,
    });
    // When the missing part returned, it would look like a burst of finished work, and so like fast workers.
    if (lowerBound) return { completed: { error: `${metric} is ${note}` } };
    return { completed: sumOf(series), completedAt: arrivedAt / 1000 };
  } catch (error) {
    return { completed: { error: messageOf(error) } };
  }
}
