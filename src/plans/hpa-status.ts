// What an HPA's status says of its metrics and its count. The history, the gauges and `plimsoll status` all read it here.
import { parseQuantity, roundToMilli } from "../../scalers/kit/quantity.js";
import { failuresOf } from "../resources/fallback.js";
import type { Hpa, HpaMetric, MetricTarget } from "../resources/hpa.js";
import { replicasFor } from "../resources/hpa-formula.js";
import { SCALED_OBJECT } from "../resources/kinds.js";
import { triggerIndexOf } from "../resources/names.js";
import { controllerOf } from "../resources/object.js";
import { ownBoundsOf } from "../resources/own-bounds.js";
import type { ScaledObject, ScaledObjectSpec } from "../resources/scaled-object.js";
import type { MetricValue } from "../resources/scaling-history.js";
import { backlogIndexOf, sizingOf } from "../resources/target-wait.js";
import { conditionOf, SCALING_ACTIVE } from "./conditions.js";
import { rangeOf } from "./count.js";

export interface HpaReading {
  /** Its name in the HPA. */
  metric: string;
  shown: MetricValue;
  /** The highest decides the count. It is -1 for a metric that the HPA could not read. */
  ratio: number;
  /** The HPA was served the fallback's value, and not the backend's. */
  isFallback: boolean;
}

const STORED = { code: "Stored", name: "status" };
const SOURCES = ["external", "resource", "containerResource", "pods", "object"] as const;

const amountOf = (given: Partial<MetricTarget> | undefined, type: string): number | undefined =>
  type === "Utilization"
    ? given?.averageUtilization
    : parseQuantity((type === "Value" ? given?.value : given?.averageValue) ?? "");

/** For the HPAs that people write themselves: the ExternalMetrics that it would use. */
export const externalMetricNames = (hpa: Hpa): string[] =>
  controllerOf(hpa)?.kind === SCALED_OBJECT.kind
    ? []
    : (hpa.spec.metrics ?? []).flatMap(({ external }) => external?.metric.name.toLowerCase() ?? []);

/** The status of the one sync in which the HPA changed the count. The next sync replaces it. */
export const hasJustScaled = ({ status }: Hpa): boolean =>
  conditionOf(status, "AbleToScale")?.reason === "SucceededRescale" &&
  status?.currentReplicas !== status?.desiredReplicas;

/** An HPA with a minimum of 0 wakes its workload itself. Before the condition existed, it only went on running. */
export const hasScaledToZero = ({ spec, status }: Hpa): boolean =>
  conditionOf(status, "ScaledToZero")?.status === "True" ||
  (spec.minReplicas === 0 &&
    !status?.currentReplicas &&
    !status?.desiredReplicas &&
    conditionOf(status, SCALING_ACTIVE)?.status === "True");

/** The HPA wraps a cause in the steps that led to it, with Go's dump of the selector among them. */
const causeIn = (message: string): string =>
  message
    .replace(/^the HPA (controller )?was unable to [^:]*: /, "")
    .replace(/^(failed to get \S+ (external )?metric: |invalid metrics \(.*?\), first error is: )+/, "")
    .replace(/^unable to get external metric [^/]*\/(.+?)\/(nil|&LabelSelector\{.*?,\}): /, "$1: ")
    .replace(/unable to fetch metrics from \w+ metrics API: /, "");

export interface HpaFailure {
  reason: string;
  cause: string;
  since?: string;
}

export function hpaFailure(
  hpa: Hpa | undefined,
  types = ["AbleToScale", SCALING_ACTIVE],
): HpaFailure | undefined {
  const failed = types.map((type) => conditionOf(hpa?.status, type)).find((each) => each?.status === "False");
  if (!failed) return undefined;
  const { reason = "", message = "", lastTransitionTime: since } = failed;
  return { reason, cause: `${reason}: ${causeIn(message)}`, since };
}

/** The count that the HPA's metrics asked for at its last sync, and the ratio behind it. NaN if one was unknown. */
export function askedBy(hpa: Hpa): { replicas: number; ratio: number } {
  // The HPA rounds an average up to a thousandth.
  const ratios = metricsSeenBy(hpa).map(({ ratio, shown: { per, target = 1 } }) =>
    ratio < 0 ? NaN : per ? ratio - 0.001 / target : ratio,
  );
  const ratio = Math.max(...ratios);
  return { replicas: Math.ceil(ratio * (hpa.status?.currentReplicas ?? 0)), ratio };
}

/** The workload's count at the HPA's last sync, if there has been one. The API server leaves out a zero. */
export function replicasOf(hpa: Hpa | undefined): number | undefined {
  if (!hpa?.status) return undefined;
  if (hasJustScaled(hpa)) return hpa.status.desiredReplicas;
  const isAtZero =
    conditionOf(hpa.status, SCALING_ACTIVE)?.reason === "ScalingDisabled" || hasScaledToZero(hpa);
  return hpa.status.currentReplicas ?? (isAtZero ? 0 : undefined);
}

/** The bounds that a ScaledObject's or ScaledJob's status shows to be in force. */
export function storedRange(kind: string, object: ScaledObject): { min: number; max: number } {
  const { range, schedule } = object.status ?? {};
  const own = { ...ownBoundsOf(kind, object), reason: STORED };
  const { min, max } = rangeOf([
    own,
    { min: schedule?.minReplicas, max: schedule?.maxReplicas, ...range, reason: STORED },
  ]);
  return { min: min.replicas, max: max.replicas };
}

/** A count that is pinned to its maximum is as someone meant it. */
export const isAtMaximum = (replicas: number | undefined, min: number, max: number): boolean =>
  replicas !== undefined && replicas >= max && Math.max(min, 1) < max;

/**
 * The HPA stores a total divided by the pods that exist, rounded up, and does not store how many those were. So a
 * total that Plimsoll read is taken if it fits what the HPA stored, and otherwise the total is an estimate.
 */
function totalOf(
  { spec, status }: Hpa,
  average: number,
  target: number,
  read: number | undefined,
): Pick<MetricValue, "value" | "estimated"> {
  const { currentReplicas = 0, desiredReplicas } = status ?? {};
  if (average === 0) return { value: 0 };
  if (read !== undefined) {
    const fits = (pods: number): boolean => Math.abs(read / pods - average) < 0.0011;
    const asked = Math.min(
      Math.max(replicasFor(read, { target }, 1), spec.minReplicas ?? 1),
      spec.maxReplicas,
    );
    if (fits(currentReplicas) || (asked === desiredReplicas && fits(Math.round(read / average))))
      return { value: read };
  }
  return { value: Number((average * currentReplicas).toPrecision(4)), estimated: true };
}

/** The owner's spec may be invalid, so it is read with care. */
const specOf = (owner: ScaledObject | undefined): Partial<ScaledObjectSpec> => owner?.spec ?? {};

/** What holds the HPA back, by the reason of its ScalingLimited condition. Its owner's status says what set its range. */
export function limitNames({ spec }: Hpa, owner: ScaledObject | undefined): Record<string, string> {
  const { minReplicas = 1, maxReplicas } = spec;
  const { range } = owner?.status ?? {};
  const own = owner ? ownBoundsOf(SCALED_OBJECT.kind, owner) : { min: minReplicas, max: maxReplicas };
  // KEDA's CRDs drop the range, and then only the number is known.
  const min = minReplicas === (own.min || 1) ? "the minimum" : `a minimum of ${minReplicas}`;
  const max = maxReplicas === own.max ? "the maximum" : `a maximum of ${maxReplicas}`;
  return {
    TooFewReplicas: (range?.min === minReplicas && range.minBy) || min,
    TooManyReplicas: (range?.max === maxReplicas && range.maxBy) || max,
    ScaleUpLimit: "the scale-up policy",
    ScaleDownLimit: "the scale-down policy",
  };
}

function isServedFallback(owner: ScaledObject | undefined, metric: string): boolean {
  if (conditionOf(owner?.status, "Fallback")?.status !== "True") return false;
  const index = triggerIndexOf(metric);
  return index === undefined
    ? specOf(owner).fallback?.behavior !== "scalingModifiers"
    : failuresOf(owner?.status?.health, index) > 0;
}

export function isServedCount(owner: ScaledObject | undefined, metric: string): boolean {
  const index = triggerIndexOf(metric);
  return (
    Boolean(owner && sizingOf(owner)) &&
    (index === undefined || index === backlogIndexOf(specOf(owner).triggers ?? []))
  );
}

/** In the order of the HPA's spec. `lastRead` gives Plimsoll's own last value of an external metric. */
export function metricsSeenBy(
  hpa: Hpa,
  owner?: ScaledObject,
  lastRead: (metric: string) => number | undefined = () => undefined,
): HpaReading[] {
  return (hpa.spec.metrics ?? []).flatMap((spec: HpaMetric, index): HpaReading[] => {
    const kind = SOURCES.find((each) => spec[each]);
    const source = kind && spec[kind];
    if (!source) return [];
    const metric = "metric" in source ? source.metric.name : source.name;
    const { type } = source.target;
    const target = amountOf(source.target, type);
    const stored = amountOf(hpa.status?.currentMetrics?.[index]?.[kind]?.current, type);
    // With no pod to divide by, the HPA stores an overflow.
    const current = stored !== undefined && stored >= 0 && stored <= 1e15 ? roundToMilli(stored) : undefined;
    const isExternal = kind === "external";
    const isTotal = type === "AverageValue" && (isExternal || kind === "object");
    const isFallback = isExternal && isServedFallback(owner, metric);

    const shown: MetricValue = {
      name: specOf(owner).triggers?.[triggerIndexOf(metric) ?? -1]?.name || metric,
      target,
      ...(isTotal && { per: "pod" }),
      ...(type === "Utilization" && { percent: true }),
    };
    // A selector in a user's own HPA picks some series, and what Plimsoll read is the sum of all.
    const read = isExternal && (owner || !spec.external?.metric.selector) ? lastRead(metric) : undefined;
    if (current === undefined || !target)
      return [{ metric, shown: { ...shown, value: read }, ratio: -1, isFallback }];
    // Under a target wait the HPA is served a count, and only Plimsoll knows the backlog.
    if (isExternal && !isFallback && isServedCount(owner, metric))
      return [{ metric, shown: { ...shown, value: read }, ratio: current / target, isFallback }];
    const value = isFallback ? {} : isTotal ? totalOf(hpa, current, target, read) : { value: current };
    return [{ metric, shown: { ...shown, ...value }, ratio: current / target, isFallback }];
  });
}
