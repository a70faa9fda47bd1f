// Which pods a scale-in must spare, and the marks that make their ReplicaSet remove the others first.
import { counted } from "../../base/counted.js";
import type { Series } from "../../readings/reading.js";
import { BUSY_MARK, BUSY_PODS, busyPodsMetric, DELETION_COST } from "../../resources/annotations.js";
import { type Condition, controllerOf } from "../../resources/object.js";
import type { ScaledObject } from "../../resources/scaled-object.js";
import type { Pod } from "../../resources/workload.js";
import { condition, conditionOf } from "../conditions.js";
import type { Limit } from "../count.js";

/** It stays in status for as long as a pod may have a mark. */
export const BUSY_PODS_CONDITION = "BusyPods";
const HIGHEST_COST = String(2 ** 31 - 1);

export interface PodFacts {
  name: string;
  /** It is neither finished nor being deleted. */
  isLive: boolean;
  /** A ReplicaSet removes pods of a lower rank first, whatever their cost. */
  rank: number;
  replicaSet?: string;
  cost?: string;
  /** Present on a marked pod: the cost that it had before, or "". */
  costBeforeMark?: string;
}

export type BusyPods =
  | {
      pods: readonly PodFacts[];
      series: readonly Pick<Series, "labels" | "value">[];
      /** Only for a StatefulSet, which removes its highest ordinal whatever the cost. */
      firstOrdinal?: number;
      error?: undefined;
    }
  | { error: string };

export interface Mark {
  pod: string;
  isBusy: boolean;
  /** For a merge patch. */
  annotations: Record<string, string | null>;
}

export interface Sparing {
  /** The fewest replicas that spare every busy pod. */
  spare: number | "unknown";
  marks: Mark[];
  condition?: Condition;
}

export function podFacts({ metadata, spec, status }: Pod): PodFacts {
  const { phase = "Pending", conditions = [] } = status ?? {};
  const isReady = conditions.some((each) => each.type === "Ready" && each.status === "True");
  const owner = controllerOf({ metadata });
  return {
    name: metadata.name,
    replicaSet: owner?.kind === "ReplicaSet" ? owner.name : undefined,
    isLive: !metadata.deletionTimestamp && phase !== "Succeeded" && phase !== "Failed",
    rank: (spec?.nodeName ? 6 : 0) + 2 * ["Pending", "Unknown", "Running"].indexOf(phase) + Number(isReady),
    cost: metadata.annotations?.[DELETION_COST],
    costBeforeMark: metadata.annotations?.[BUSY_MARK],
  };
}

export const mayHaveMarks = (object: ScaledObject): boolean =>
  busyPodsMetric(object) !== undefined || conditionOf(object.status, BUSY_PODS_CONDITION) !== undefined;

function markOf({ name: pod, cost, costBeforeMark }: PodFacts, isBusy: boolean): Mark | [] {
  const hasMark = costBeforeMark !== undefined;
  // Another program may have set the cost since.
  const isIntact = hasMark && cost === HIGHEST_COST;
  if (isBusy ? isIntact : !hasMark) return [];
  const annotations = isBusy
    ? { [DELETION_COST]: HIGHEST_COST, [BUSY_MARK]: cost ?? "" }
    : { [DELETION_COST]: (isIntact ? costBeforeMark : cost) || null, [BUSY_MARK]: null };
  return { pod, isBusy, annotations };
}

/** The ReplicaSets of one workload differ only in the hash that ends their names. */
function isRollingOut(live: readonly PodFacts[], busy: ReadonlySet<PodFacts>): boolean {
  const workloadOf = (replicaSet?: string): string | undefined => replicaSet?.replace(/-[^-]*$/, "");
  const working = new Set([...busy].map(({ replicaSet }) => workloadOf(replicaSet)));
  const replicaSets = [...new Set(live.map(({ replicaSet }) => replicaSet))];
  return replicaSets.filter((name) => working.has(workloadOf(name))).length > working.size;
}

function fewestReplicas(
  live: readonly PodFacts[],
  busy: ReadonlySet<PodFacts>,
  firstOrdinal: number | undefined,
): number {
  if (firstOrdinal !== undefined)
    return [...busy].reduce(
      (most, { name }) => Math.max(most, Number(/\d+$/.exec(name)?.[0] ?? 0) - firstOrdinal + 1),
      0,
    );
  // A scale-in is shared between ReplicaSets by their sizes, and not by their pods' costs.
  if (isRollingOut(live, busy)) return live.length;
  // A busy pod that is not ready would go before an idle one that is, so that one has to stay too.
  const weakest = [...busy].reduce((least, { rank }) => Math.min(least, rank), Infinity);
  return live.filter((pod) => busy.has(pod) || pod.rank > weakest).length;
}

/** With no `metric`, the annotation or the object has gone, and the marks go too. */
export function planSparing(metric: string | undefined, seen: BusyPods): Sparing {
  const unknown = (why: string): Sparing => {
    const message =
      metric === undefined
        ? `Cannot unmark its pods: ${why}`
        : `Nothing scales in until ${BUSY_PODS} can be followed: ${why}`;
    return {
      spare: metric === undefined ? 0 : "unknown",
      marks: [],
      condition: condition(BUSY_PODS_CONDITION, undefined, "BusyPodsUnknown", message),
    };
  };
  if (seen.error !== undefined) return unknown(seen.error);
  const { pods, series, firstOrdinal } = seen;
  const live = pods.filter(({ isLive }) => isLive);
  if (metric === undefined) return { spare: 0, marks: live.flatMap((pod) => markOf(pod, false)) };

  const working = series.filter(({ value }) => value > 0).map(({ labels }) => labels);
  // A row whose pod is NULL has no label at all, and stands for the work that nobody has taken.
  if (
    working.some((labels) => Object.keys(labels).length > 0) &&
    series.every(({ labels }) => labels.pod === undefined)
  )
    return unknown(`no series of ${metric} has the label pod`);
  const names = new Set(working.map(({ pod }) => pod));
  const busy = new Set(live.filter(({ name }) => names.has(name)));
  const strays = names.size > busy.size ? `; ${metric} also has a value that names none of its pods` : "";
  const marks = firstOrdinal === undefined ? live.flatMap((pod) => markOf(pod, busy.has(pod))) : [];
  return {
    spare: fewestReplicas(live, busy, firstOrdinal),
    // A scale-in between two of the patches should find too many pods marked, and not too few.
    marks: marks.sort((a, b) => Number(b.isBusy) - Number(a.isBusy)),
    condition: condition(
      BUSY_PODS_CONDITION,
      busy.size > 0,
      busy.size > 0 ? "PodsBusy" : "NoPodBusy",
      `It has ${counted(busy.size, "busy pod")}${strays}`,
    ),
  };
}

/** Busy pods keep a workload from scaling in, and never scale it out. */
export function busyPodsLimit(spare: Sparing["spare"] | undefined, current: number): Limit[] {
  if (spare === "unknown")
    return [
      { min: current, reason: { code: "BusyPodsUnknown", name: "pods that may be busy" }, kind: "hold" },
    ];
  return spare
    ? [{ min: Math.min(spare, current), reason: { code: "BusyPods", name: "its busy pods" } }]
    : [];
}
