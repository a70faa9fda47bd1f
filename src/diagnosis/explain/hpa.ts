// What the HPA asks for, and what it made of the answer.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { conditionOf, SCALING_ACTIVE, SCALING_LIMITED } from "../../plans/conditions.js";
import { askedBy, hasScaledToZero, hpaFailure, limitNames } from "../../plans/hpa-status.js";
import type { Hpa, HpaMetric } from "../../resources/hpa.js";
import { HPA_PERIOD_MS } from "../../resources/hpa-formula.js";
import type { ScaledObject } from "../../resources/scaled-object.js";
import { replicaArithmetic } from "../arithmetic.js";
import { counted } from "../../base/counted.js";
import { valueTargetFault } from "../pods.js";
import { checkPods } from "./pods.js";
import type { Value } from "./reading.js";
import { describeTolerance, TOLERANCE_REMEDY } from "./tolerance.js";
import { BrokenLink, type Chain } from "./chain.js";

export type ExternalSource = NonNullable<HpaMetric["external"]>;

const REMEDIES: Record<string, string> = {
  FailedGetScale: "Correct the HPA's scaleTargetRef, or create the workload.",
  ScalingDisabled:
    "An HPA never scales up from zero, unless it went there itself with minReplicas: 0. Scale the workload to 1, or use a ScaledObject.",
  AmbiguousSelector: "Keep one HPA per workload, and give each workload's pods labels of their own.",
  FailedGetResourceMetric:
    "cpu and memory come from metrics-server: see that it runs and that the containers set requests.",
  FailedGetExternalMetric:
    "The HPA asks again every 15 s. If this stays, see that the HPA controller's role allows external.metrics.k8s.io.",
};

export const externalSources = (hpa: Hpa | undefined): ExternalSource[] =>
  hpa?.spec.metrics?.flatMap(({ external }) => external ?? []) ?? [];

/** Such as `orders: 371 / 100 per pod = 4 replicas, read 2 s ago`. */
export function describeValue(
  chain: Chain,
  label: string,
  { value, series, time }: Value,
  source?: ExternalSource,
): string {
  const { averageValue, value: total } = source?.target ?? {};
  const target = parseQuantity(averageValue ?? total ?? "");
  const sum = target ? replicaArithmetic(value, target, averageValue ? "AverageValue" : "Value") : value;
  return `${label}: ${sum}${series > 1 ? `, summed over ${series} series` : ""}, read ${chain.ago(time)}`;
}

function describeLimit(
  hpa: Hpa,
  owner: ScaledObject | undefined,
): [detail: string, remedy: string] | undefined {
  const { minReplicas = 1, maxReplicas } = hpa.spec;
  // The controller's own figure also counts a target wait.
  const recorded = conditionOf(owner?.status, SCALING_LIMITED)?.message;
  const { reason } = conditionOf(hpa.status, SCALING_LIMITED) ?? {};
  const { replicas: asked } = askedBy(hpa);
  const isAtMaximum = reason === "TooManyReplicas" && minReplicas < maxReplicas && asked > maxReplicas;
  const seen = isAtMaximum
    ? `wants ${asked}, has ${maxReplicas}: limited by ${limitNames(hpa, owner)[reason]}`
    : undefined;
  if ((recorded ?? seen) === undefined) return undefined;
  const limit = owner?.status?.range?.maxBy ?? (owner ? "maxReplicaCount" : "the HPA's maxReplicas");
  return [
    `it ${recorded ?? seen}`,
    `Work may pile up. Raise ${limit}, or the target if each pod can do more.`,
  ];
}

/** `owner` is the ScaledObject that generated it, and that wakes the workload from zero. */
export async function checkHpa(chain: Chain, hpa: Hpa, owner?: ScaledObject): Promise<void> {
  const { name } = hpa.metadata;
  const { scaleTargetRef: target, minReplicas = 1, maxReplicas } = hpa.spec;
  const pods = await chain.pods.readiness(chain.namespace, target);
  const failure = hpaFailure(hpa);
  const fault = valueTargetFault(hpa, pods);
  // A lack of pods makes an HPA's own metrics fail, and is then the cause.
  if (pods?.trouble && (failure ?? fault)) checkPods(chain, target, pods);
  if (owner && (failure?.reason === "ScalingDisabled" || pods?.wanted === 0)) {
    const limit = describeLimit(hpa, owner);
    const detail = `${name} rests while ${target.kind} ${target.name} is at zero`;
    return limit ? chain.warning("HPA", [detail, limit[0]], limit[1]) : chain.ok("HPA", detail);
  }
  if (fault)
    throw new BrokenLink(
      "HPA",
      fault,
      `See why the pods are not ready (kubectl get pods -n ${chain.namespace}), or use an AverageValue target, which does not depend on them.`,
    );
  if (failure) {
    const remedy = REMEDIES[failure.reason] ?? `See: kubectl describe hpa ${name} -n ${chain.namespace}`;
    throw new BrokenLink("HPA", `${name} reports ${failure.cause}`, remedy, failure);
  }
  if (hasScaledToZero(hpa))
    return chain.ok(
      "HPA",
      `${name} has scaled ${target.kind} ${target.name} to zero, and wakes it when a metric rises`,
    );

  const { currentReplicas = 0, desiredReplicas = 0, conditions = [] } = hpa.status ?? {};
  const holdsBack = conditions.filter(
    ({ type, status, reason }) =>
      (type === SCALING_LIMITED && status === "True") || reason?.endsWith("Stabilized"),
  );
  const details = [
    `${name} wants ${counted(desiredReplicas, "replica")} of ${target.kind} ${target.name}, which has ${currentReplicas}; it keeps between ${minReplicas} and ${maxReplicas}`,
    ...holdsBack.map(({ reason, message }) => `${reason}: ${message}`),
  ];
  const tolerated = describeTolerance(hpa);
  const [doubt, remedy = TOLERANCE_REMEDY] = describeLimit(hpa, owner) ?? [tolerated];
  if (!conditionOf(hpa.status, SCALING_ACTIVE))
    chain.unchecked("HPA", `${name} has not run yet; Kubernetes runs it every ${HPA_PERIOD_MS / 1000} s`);
  else if (doubt) chain.warning("HPA", [...details, doubt], remedy);
  else chain.ok("HPA", ...details);
  checkPods(chain, target, pods);
}
