// The TargetWait condition: whether items are on time, the sum behind the count, and what would meet the target.
import { describeProblems } from "../../../scalers/contract/problem.js";
import { counted } from "../../base/counted.js";
import type { Condition, KubeObject } from "../../resources/object.js";
import {
  COMPLETED,
  coveringMinimum,
  type Figures,
  malformedTargetWait,
  NO_BACKLOG,
  NO_POD_RATE,
  POD_RATE_REMEDY,
  TARGET_WAIT_CONDITION,
} from "../../resources/target-wait.js";
import { condition } from "../conditions.js";
import type { Count } from "../count.js";
import { isStuck, type Timing } from "./rule.js";
import type { Sizing } from "./sizing.js";

export interface Report {
  sizing: Sizing;
  timing: Timing;
  figures: Figures;
  replicas: number;
  startingFor: readonly number[];
  /** The pods that should have been created long since. */
  missing: number;
  /** The most that the backend's partitions allow, if more were wanted. */
  consumers?: number;
  counterError?: string;
}

const unknown = (reason: string, message: string): Condition =>
  condition(TARGET_WAIT_CONDITION, undefined, reason, message);

export const notSized = {
  invalid: (object: KubeObject): Condition =>
    unknown(
      "Invalid",
      `The triggers' thresholds decide, because ${describeProblems(malformedTargetWait(object)) || NO_BACKLOG}`,
    ),
  noPodRate: unknown("NoPodRate", `${NO_POD_RATE}; ${POD_RATE_REMEDY}`),
  unread: unknown("BacklogUnknown", "The backlog cannot be read, so the wait is not known"),
  unpolled: unknown("BacklogUnknown", "The backlog is not read while the object is paused or not ready"),
  learning: (counterError: string | undefined): Condition =>
    counterError === undefined
      ? unknown("Learning", "The trigger's threshold decides until busy pods have shown how fast they work")
      : unknown(
          "CounterUnknown",
          `The trigger's threshold decides until ${COMPLETED} can be read: ${counterError}`,
        ),
};

const short = (value: number): number => Number(value.toPrecision(2));
const pods = (count: number): number => Math.round(count * 10) / 10;

export const describeWait = (seconds: number): string =>
  seconds < 600 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;

const describeRate = (rate: number): string =>
  rate >= 0.1 || rate === 0
    ? `${rate >= 100 ? Math.round(rate) : short(rate)}/s`
    : rate >= 1 / 600
      ? `${short(rate * 60)}/m`
      : `${short(rate * 3_600)}/h`;

function describeSum({ sizing, replicas }: Report): string {
  const { arrivalRate, podRate, forArrivals, forBacklog, spare, needed } = sizing;
  const backlog =
    forBacklog < 0
      ? `- ${pods(Math.min(-forBacklog, forArrivals))} while the queue has room`
      : `+ ${pods(forBacklog)} to clear the backlog`;
  const sum = Math.ceil(Math.max(forArrivals + forBacklog, 0));
  return (
    `Items arrive at ${describeRate(arrivalRate)} and a pod finishes ${describeRate(podRate)}, so it takes ` +
    `${pods(forArrivals)} pods to keep up ${backlog} = ${sum}` +
    (Math.ceil(spare) > sum ? `, raised to ${needed} for the next surge` : "") +
    (replicas > Math.max(needed, 1) ? `, held at ${replicas} for now.` : ".")
  );
}

function describeStart({ timing, figures }: Report, { range }: Count): string {
  const { start } = figures;
  if (start === undefined)
    return `No pod has shown its start-up time yet, so ${describeWait(timing.start)} is assumed.`;
  const minimum = coveringMinimum(figures);
  const advice =
    minimum > Math.max(range.min.replicas, 1) && minimum <= range.max.replicas
      ? `; a minimum of ${minimum} would have covered the last day's surges`
      : "";
  return `Pods take ${describeWait(start)} to start${advice}.`;
}

/** Why more pods are not on their way, if they are not. */
function obstacle(report: Report, { allowed }: Count): [reason: string, message: string] | undefined {
  const { figures, replicas, consumers, startingFor, missing, timing } = report;
  if (figures.usefulPods !== undefined)
    return [
      "Saturated",
      `More pods no longer raise the throughput of ${describeRate(figures.throughput ?? 0)}, so none are added; look at what they share, such as a database.`,
    ];
  if (missing > 0)
    return [
      "PodsNotReady",
      `${counted(missing, "pod")} should have been created by now; see the workload's Events, and any ResourceQuota.`,
    ];
  if (allowed.replicas < replicas && allowed.reason)
    return [
      "Limited",
      `It needs ${replicas} pods, and is limited to ${allowed.replicas} by ${allowed.reason.name}.`,
    ];
  if (consumers !== undefined)
    return ["TooFewPartitions", `Only ${counted(consumers, "consumer")} can work at once; add partitions.`];
  const stuck = startingFor.filter((age) => isStuck(age, timing)).length;
  return stuck > 0
    ? ["PodsNotReady", `${counted(stuck, "pod")} should have been ready by now; see kubectl describe pod.`]
    : undefined;
}

export function targetWaitCondition(report: Report, count: Count): Condition {
  const { sizing, timing, counterError } = report;
  const isOnTime = sizing.wait <= timing.target;
  const [reason = "CatchingUp", why] = obstacle(report, count) ?? [];
  const sentences = [
    `The expected wait is ${describeWait(sizing.wait)}, and the target ${describeWait(timing.target)}.`,
    why,
    describeSum(report),
    describeStart(report, count),
    counterError && `Nothing scales in until ${COMPLETED} can be read: ${counterError}`,
  ];
  return condition(
    TARGET_WAIT_CONDITION,
    isOnTime,
    isOnTime ? "OnTime" : reason,
    sentences.filter(Boolean).join(" "),
  );
}
