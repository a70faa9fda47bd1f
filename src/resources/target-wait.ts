// A ScaledObject's target wait: its annotations, and the figures that the leader keeps in status.
import { type Problem, problem } from "../../scalers/contract/problem.js";
import { parseDecimal, parseDuration } from "../../scalers/contract/values.js";
import type { Condition, KubeObject, Manifest } from "./object.js";
import { isResourceTrigger, type TriggerSpec } from "./trigger.js";

export const TARGET_WAIT = "plimsoll.dev/target-wait";
export const COMPLETED = "plimsoll.dev/completed";
export const POD_RATE = "plimsoll.dev/pod-rate";

export interface TargetWait {
  seconds: number;
  /** The ExternalMetric that counts finished items. */
  completed?: string;
  /** Items a second. */
  podRate?: number;
}

const SECONDS_IN: Record<string, number> = { s: 1, sec: 1, m: 60, min: 60, h: 3_600 };

/** Such as `2/s`, `30/m` or `0.5/h`, in items a second. */
export function parseRate(text: string): number | undefined {
  const [, amount = "", unit = ""] = /^([\d.]+) ?\/ ?(s|sec|m|min|h)$/.exec(text) ?? [];
  const rate = (parseDecimal(amount) ?? 0) / (SECONDS_IN[unit] ?? 1);
  return rate > 0 && rate <= 1e9 ? rate : undefined;
}

/** In seconds. A bare number is refused, since it could be in any unit. */
export function parseWait(text: string): number | undefined {
  const ms = (/[a-z]$/.test(text) && parseDuration(text)) || 0;
  return ms >= 1_000 && ms <= 86_400_000 ? ms / 1000 : undefined;
}

export const WAIT_FORMAT = "a duration from 1s to 24h with its unit, such as 30s";
export const RATE_FORMAT = "a rate above 0 with its unit, such as 2/s, 30/m or 5/h";

/** Helm renders an unset value as an empty one. */
const written = ({ metadata }: KubeObject, name: string): string | undefined =>
  metadata.annotations?.[name]?.trim() || undefined;

export const hasTargetWait = (object: KubeObject): boolean => written(object, TARGET_WAIT) !== undefined;

export function malformedTargetWait(object: KubeObject): Problem[] {
  const formats = [
    [TARGET_WAIT, parseWait, WAIT_FORMAT],
    [POD_RATE, parseRate, RATE_FORMAT],
  ] as const;
  return formats.flatMap(([name, parse, format]) => {
    const text = written(object, name);
    if (text === undefined || parse(text) !== undefined) return [];
    return problem("invalid", ["metadata", "annotations", name], `the annotation ${name} must be ${format}`);
  });
}

/** Nothing if it is absent or malformed. */
export function targetWaitOf(object: KubeObject): TargetWait | undefined {
  const text = written(object, TARGET_WAIT);
  const seconds = text === undefined ? undefined : parseWait(text);
  if (seconds === undefined) return undefined;
  const rate = written(object, POD_RATE);
  const podRate = rate === undefined ? undefined : parseRate(rate);
  if (rate !== undefined && podRate === undefined) return undefined;
  return { seconds, completed: written(object, COMPLETED), podRate };
}

/** The trigger whose value is the backlog where there is no formula, or -1. */
export const backlogIndexOf = (triggers: readonly TriggerSpec[]): number =>
  triggers.findIndex((trigger) => trigger.type !== "cron" && !isResourceTrigger(trigger));

export const NO_BACKLOG = `${TARGET_WAIT} needs a trigger that counts the waiting items`;
export const NO_POD_RATE = `${TARGET_WAIT} cannot learn how fast a pod works, so the trigger's threshold decides`;
export const POD_RATE_REMEDY =
  `add ${POD_RATE} with what one busy pod finishes, such as 2/s, ` +
  `or ${COMPLETED} with an ExternalMetric that counts finished items`;

/** For people: whether the target is met, and why. */
export const TARGET_WAIT_CONDITION = "TargetWait";
/**
 * For programs: its message is `name=number` pairs. They are in a condition because KEDA's CRDs would prune a field of
 * their own. While it is there, the HPA is served a count in place of the backlog.
 */
export const SIZING_CONDITION = "Sizing";

/** Times are in seconds, and rates in items a second. */
export interface Figures {
  podRate: number;
  start?: number;
  arrivalRate?: number;
  wait?: number;
  /** The count that the HPA is to reach. Without it the leader sets the count, and the HPA is to keep what it finds. */
  replicas?: number;
  spare?: number;
  /** This many pods finish `throughput`, and more did not help. */
  usefulPods?: number;
  throughput?: number;
  /** The most pods that a surge needed and did not find on that `day` since 1970, and on the day before. */
  surge?: number;
  earlierSurge?: number;
  day?: number;
}

export function sizingCondition(figures: Figures): Condition {
  const message = (Object.entries(figures) as [string, number | undefined][])
    .flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${Number.isInteger(value) ? value : Number(value.toPrecision(3))}`,
    )
    .join(" ");
  return { type: SIZING_CONDITION, status: "True", reason: "PodRateKnown", message };
}

export function figuresIn(status: { conditions?: Condition[] } | undefined): Figures | undefined {
  const message = status?.conditions?.find(({ type }) => type === SIZING_CONDITION)?.message;
  if (message === undefined) return undefined;
  const pairs = message.split(" ").map((pair) => pair.split("="));
  const numbers = pairs.map(([name = "", value]) => [name, Number(value)] as const);
  const figures: Partial<Figures> = Object.fromEntries(numbers.filter(([, it]) => it >= 0 && it < Infinity));
  return figures.podRate ? (figures as Figures) : undefined;
}

/** The minimum that would have covered the last day's surges, or 0 if they found their pods. */
export const coveringMinimum = (figures: Figures | undefined): number =>
  Math.max(figures?.surge ?? 0, figures?.earlierSurge ?? 0);

/** The figures by which the object is sized now, if it is. */
export function sizingOf(object: Manifest<{ conditions?: Condition[] }>): Figures | undefined {
  const figures = figuresIn(object.status);
  return figures && targetWaitOf(object) && figures;
}
