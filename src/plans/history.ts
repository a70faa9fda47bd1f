// Turns what the controllers did, and what an HPA did, into the entries of a history.
import { counted } from "../base/counted.js";
import { reportName } from "../catalog/trigger.js";
import type { Outcome } from "../readings/outcome.js";
import type { Hpa } from "../resources/hpa.js";
import type { ScaledObject } from "../resources/scaled-object.js";
import { type Change, MAX_CHANGES, type MetricValue } from "../resources/scaling-history.js";
import { conditionOf, SCALING_ACTIVE, SCALING_LIMITED } from "./conditions.js";
import { hasJustScaled, hpaFailure, limitNames, replicasOf, type HpaReading } from "./hpa-status.js";
import { countRunning, demandOf } from "./scaled-job/quota.js";
import type { Observed as ObservedJobs } from "./scaled-job/step.js";
import type { Scale } from "./scaled-object/types.js";
import type { Time } from "./step.js";

const LONGEST_MESSAGE = 300;
const LONGEST_NAME = 63;
const MOST_VALUES = 100;

const cut = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, length - 1)}…`;

/** Names come from users and from backends, so their size is limited here. */
export const bounded = (change: Change): Change => ({
  ...change,
  message: cut(change.message, LONGEST_MESSAGE),
  values: change.values
    .slice(0, MOST_VALUES)
    .map((each) => ({ ...each, name: cut(each.name, LONGEST_NAME) })),
});

export function valuesOf(outcomes: readonly Outcome[], per: MetricValue["per"]): MetricValue[] {
  return outcomes.flatMap(({ trigger, metrics }) =>
    (metrics ?? [{ name: reportName(trigger), value: undefined, target: trigger.target }]).map(
      ({ name, value, target }) => ({
        name: trigger.spec.name || name,
        value,
        target,
        per: target === undefined || (per === "pod" && trigger.spec.metricType === "Value") ? undefined : per,
      }),
    ),
  );
}

export const changeOfScale = (
  { from, to, reason }: Scale,
  outcomes: readonly Outcome[],
  now: number,
): Change => ({
  time: new Date(now).toISOString(),
  from,
  to,
  by: "Plimsoll",
  reason: reason.code,
  message: reason.message,
  values: valuesOf(outcomes, "pod"),
});

export const changeOfHealth = (failure: string | undefined, count: number, time: string): Change => ({
  time,
  from: count,
  to: count,
  by: "Plimsoll",
  reason: failure === undefined ? "Recovered" : "Failing",
  message: failure === undefined ? "recovered" : `failing: ${failure}`,
  values: [],
});

/** For an HPA of a user's own, whose conditions have their times. One that has not run yet was not failing. */
export function changeOfHpaHealth(before: Hpa | undefined, hpa: Hpa): Change | undefined {
  const [was, is] = [before, hpa].map((each) => hpaFailure(each, [SCALING_ACTIVE]));
  const time = conditionOf(hpa.status, SCALING_ACTIVE)?.lastTransitionTime;
  if (!before || !time || Boolean(was) === Boolean(is)) return undefined;
  return { ...changeOfHealth(is?.cause, replicasOf(hpa) ?? 0, time), by: "HPA" };
}

/** A batch of `planned` Jobs before its first one. Each Job that is created raises `to`. */
export function startOfBatch(observed: ObservedJobs, planned: number, time: Time): Change {
  const { definition, snapshot, outcomes } = observed;
  const running = countRunning(snapshot.jobs);
  const demand = definition.problem === undefined ? demandOf(definition, observed, time) : undefined;
  return {
    time: new Date(time.now).toISOString(),
    from: running,
    to: running,
    by: "Plimsoll",
    reason: "JobsCreated",
    // The sum differs where only a schedule's minimum was due, or the rest of an earlier batch.
    message: demand?.create === planned ? demand.working.join("; ") : `${counted(planned, "Job")} still due`,
    values: valuesOf(outcomes, "Job"),
  };
}

function whyHpaScaled(
  hpa: Hpa,
  metrics: readonly HpaReading[],
  owner: ScaledObject | undefined,
): Pick<Change, "reason" | "message"> {
  const { minReplicas = 1, maxReplicas } = hpa.spec;
  const from = hpa.status?.currentReplicas ?? 0;
  const names = limitNames(hpa, owner);
  // The HPA then reads no metric, and its other conditions are from an earlier sync.
  if (from > maxReplicas) return { reason: "AboveMaximum", message: `lowered by ${names.TooManyReplicas}` };
  if (from < minReplicas) return { reason: "BelowMinimum", message: `raised by ${names.TooFewReplicas}` };
  const [deciding] = metrics.toSorted((a, b) => b.ratio - a.ratio);
  const { status, reason = "" } = conditionOf(hpa.status, SCALING_LIMITED) ?? {};
  const limit = status === "True" ? `, limited by ${names[reason] ?? reason}` : "";
  const name = deciding?.shown.name ?? "its metrics";
  return deciding?.isFallback
    ? { reason: "Fallback", message: `followed the fallback of ${name}${limit}` }
    : { reason: "Metric", message: `followed ${name}${limit}` };
}

const rescaleOf = (hpa: Hpa): string | false =>
  hasJustScaled(hpa) &&
  [hpa.status?.lastScaleTime, hpa.status?.currentReplicas, hpa.status?.desiredReplicas].join();

/** Only a difference between two versions counts, so a list at start-up is no news. */
export const isNewRescale = (before: Hpa | undefined, after: Hpa): boolean =>
  before !== undefined && hasJustScaled(after) && rescaleOf(before) !== rescaleOf(after);

/** `inputs` are the values that went into a formula, which the HPA never sees. */
export function changeOfHpa(
  hpa: Hpa,
  metrics: readonly HpaReading[],
  owner?: ScaledObject,
  inputs: readonly MetricValue[] = [],
): Change {
  const { lastScaleTime = "", currentReplicas: from = 0, desiredReplicas: to = 0 } = hpa.status ?? {};
  return {
    time: lastScaleTime,
    from,
    to,
    by: "HPA",
    ...whyHpaScaled(hpa, metrics, owner),
    values: [...metrics.map(({ shown }) => shown), ...inputs],
  };
}

/** Those of `changes` that `stored` lacks. Every replica sees the HPA's, so a new leader may know some already. */
export function unrecorded(stored: readonly Change[], changes: readonly Change[]): Change[] {
  const identity = ({ time, from, to, by }: Change): string => [time, from, to, by].join();
  const known = new Set(stored.map(identity));
  // Anything older may have been recorded, and have dropped out since.
  const oldest = stored.length < MAX_CHANGES ? -Infinity : Date.parse(stored[0]?.time ?? "");
  return changes.filter((change) => !known.has(identity(change)) && !(Date.parse(change.time) < oldest));
}
