// An autoscaler's state in one word, from what the cluster stores about it. Pure. The faults come in the order of
// the links of `explain`, so that both name the same cause.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { conditionOf, COOLING, SCALING_LIMITED, SCHEDULED, WRITE_BLOCKED } from "../../plans/conditions.js";
import { askedBy, hasScaledToZero, hpaFailure, isAtMaximum } from "../../plans/hpa-status.js";
import { pausesOf } from "../../plans/pauses.js";
import type { Status } from "../../plans/step.js";
import { failureIn, type Reporting, reportsIn, whyNotReady } from "../../plans/trouble.js";
import type { ExternalMetricStatus } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import type { Condition, Manifest } from "../../resources/object.js";
import { ownBoundsOf } from "../../resources/own-bounds.js";
import type { ScaledJob } from "../../resources/scaled-job.js";
import { kedaWroteLast, neglectOf } from "../neglect.js";
import type { Outage } from "../outage.js";
import { type PodTrouble, valueTargetFault } from "../pods.js";
import { waitReportOf } from "../target-wait.js";

/** Trouble first, which is the order of the rows. */
export const STATES = [
  ...(["Failing", "Fallback", "AtMaximum", "Limited", "Warning"] as const),
  ...(["Paused", "Scheduled", "LeftToKEDA", "Pending", "Active", "CoolingDown", "Idle"] as const),
];

export interface Verdict {
  state: (typeof STATES)[number];
  /** Set where a failure leaves no pod to do the work. Any other failure only holds the count. */
  impact?: "CannotWake" | "NoReadyPod";
  cause?: string;
  since?: string;
  /** What the failing trigger or metric gave last. */
  lastValue?: number;
}

export interface Count {
  /** What the workload wants, or a ScaledJob's unfinished Jobs. Absent if it is hidden from the user, or missing. */
  replicas?: number;
  ready?: number;
  min: number;
  max: number;
}

export interface Surroundings {
  /** A fault of Plimsoll's own that reaches this autoscaler, and whether it keeps workloads from waking. */
  outage?: Outage & { stopsWaking: boolean };
  pods?: PodTrouble;
}

export type ExternalMetric = Manifest<ExternalMetricStatus>;

export const isFailing = ({ state }: Verdict): boolean => state === "Failing" || state === "Fallback";

const ifTrue = (status: Status | undefined, type: string): Condition | undefined =>
  status?.conditions?.find((each) => each.type === type && each.status === "True");

const failing = ({ cause, since }: Pick<Verdict, "cause" | "since">, stopsWaking = false): Verdict => ({
  state: "Failing",
  impact: stopsWaking ? "CannotWake" : undefined,
  cause,
  since,
});

export function storedFailure(status: Reporting | undefined, isAsleep = false): Verdict | undefined {
  const cause = failureIn(status);
  if (cause === undefined) return undefined;
  const lastValue = parseQuantity(reportsIn(status).find(({ error }) => error)?.value ?? "");
  return { ...failing({ cause, since: status?.troubleSince }, isAsleep), lastValue };
}

/** What goes wrong after the reading. A lack of pods comes first, since it makes an HPA's own metrics fail. */
function laterFailure(
  hpa: Hpa | undefined,
  { ready, replicas }: Count,
  pods: PodTrouble | undefined,
): Verdict | undefined {
  if (pods) return { ...failing(pods), impact: ready === 0 ? "NoReadyPod" : undefined };
  const fault = valueTargetFault(hpa, { wanted: replicas, ready });
  if (fault) return failing({ cause: fault });
  const failure = hpaFailure(hpa);
  return failure && failing({ ...failure, cause: `the HPA reports ${failure.cause}` }, replicas === 0);
}

export interface ScaledSurroundings extends Surroundings {
  kind: string;
  hpa?: Hpa;
  /** KEDA's operator watches its namespace, or --leave-to-keda names that. */
  isLeftToKeda: boolean;
  pollMs: number;
  now: number;
}

function scaledFailure(
  object: ScaledJob,
  count: Count,
  around: ScaledSurroundings,
  isStopped: boolean,
): Verdict | undefined {
  const { status } = object;
  const { outage, hpa, pods } = around;
  const isAsleep = count.replicas === 0 && !isStopped;
  if (outage && !isStopped) return failing(outage, isAsleep && outage.stopsWaking);
  const neglect = neglectOf(object, isStopped ? Infinity : around.pollMs, around.now);
  const isOnFallback = ifTrue(status, "Fallback") && !whyNotReady(status) && !ifTrue(status, WRITE_BLOCKED);
  // While it is paused, status keeps the last reports of its triggers.
  const stored = storedFailure(isStopped ? { ...status, triggers: [] } : status, isAsleep);
  if (stored) return isOnFallback ? { ...stored, state: "Fallback" } : stored;
  const waiting = ifTrue(status, WRITE_BLOCKED)?.message;
  if (waiting !== undefined) return failing({ cause: waiting }, isAsleep);
  if (neglect) return failing(neglect, isAsleep);
  // At zero a generated HPA is off, and just after a wake it still says so.
  return laterFailure(
    hpaFailure(hpa)?.reason === "ScalingDisabled" || count.replicas === 0 ? undefined : hpa,
    count,
    pods,
  );
}

/** For a ScaledObject or a ScaledJob. */
export function stateOfScaled(object: ScaledJob, count: Count, around: ScaledSurroundings): Verdict {
  const { status } = object;
  if (around.isLeftToKeda || kedaWroteLast(object)) {
    const unready = whyNotReady(status);
    return (
      laterFailure(undefined, count, around.pods) ?? {
        state: "LeftToKEDA",
        cause: unready && `not Ready: ${unready}`,
      }
    );
  }
  const [pause] = ifTrue(status, "Paused") ? pausesOf(object, around.kind) : [];
  const failure = scaledFailure(object, count, around, pause?.stops === "all");
  if (failure) return failure;
  if (pause) return { state: "Paused", cause: pause.annotation };

  const wait = waitReportOf(object);
  const limited = ifTrue(status, SCALING_LIMITED);
  const held = {
    cause: [limited?.message, wait?.message].filter(Boolean).join(". ") || undefined,
    since: ifTrue(around.hpa?.status, SCALING_LIMITED)?.lastTransitionTime,
  };
  if (
    !status?.schedule?.pause &&
    isAtMaximum(count.replicas, count.min, ownBoundsOf(around.kind, object).max)
  )
    return { state: "AtMaximum", ...held };
  if (limited && limited.reason !== "ScheduleCeiling") return { state: "Limited", ...held };
  if (wait?.remedy) return { state: "Warning", cause: wait.message };
  const noted = status?.triggers?.find(({ note }) => note);
  if (noted)
    return { state: "Warning", cause: `${noted.metric}: ${noted.note}`, since: status?.troubleSince };
  const window = ifTrue(status, SCHEDULED);
  if (window) return { state: "Scheduled", cause: window.message };

  const active = conditionOf(status, "Active");
  const hidden = status?.triggers?.find(({ activity }) => activity);
  const cause = hidden && `${hidden.metric} has a backlog of ${hidden.activity} that its value leaves out`;
  if (active?.status === "True") return { state: "Active", cause: wait?.message ?? cause };
  if (active?.status !== "False") return { state: "Pending" };
  return { state: active.reason === COOLING.reason ? "CoolingDown" : "Idle" };
}

/** For an HPA of a user's own. Its ExternalMetrics know more of a failure than it does. */
export function stateOfHpa(
  hpa: Hpa,
  count: Count,
  metrics: readonly ExternalMetric[],
  { outage, pods }: Surroundings,
): Verdict {
  const { replicas, min, max } = count;
  if (outage) return failing(outage, replicas === 0);
  const first = (
    judge: (status: ExternalMetricStatus | undefined) => Verdict | undefined,
  ): Verdict | undefined =>
    metrics.flatMap(({ metadata, status }) => {
      const verdict = judge(status);
      return verdict ? { ...verdict, cause: `${metadata.name}: ${verdict.cause}` } : [];
    })[0];
  const window = first((status) => {
    const open = ifTrue(status, SCHEDULED);
    return open && { state: "Scheduled", cause: open.message };
  });
  // A paused metric has no value, so the HPA reports a failure that is none.
  const failure =
    first((status) => storedFailure(status, replicas === 0)) ??
    laterFailure(window ? undefined : hpa, count, pods);
  if (failure) return failure;
  if (window) return window;
  if (isAtMaximum(replicas, min, max)) {
    const wanted = askedBy(hpa).replicas;
    const since = ifTrue(hpa.status, SCALING_LIMITED)?.lastTransitionTime;
    return { state: "AtMaximum", cause: wanted > max ? `wants ${wanted}, has ${max}` : undefined, since };
  }
  const noted = first((status) =>
    status?.note ? { state: "Warning", cause: status.note, since: status.troubleSince } : undefined,
  );
  return noted ?? { state: !hpa.status?.conditions ? "Pending" : hasScaledToZero(hpa) ? "Idle" : "Active" };
}
