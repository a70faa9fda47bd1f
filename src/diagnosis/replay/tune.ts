// `--tune`: the settings that are tried, and which of them is best.
import { COMPLETED, POD_RATE, TARGET_WAIT, targetWaitOf } from "../../resources/target-wait.js";
import { backlogTriggerOf, type Load, type Served } from "./closed-loop.js";
import type { Variant, Variants } from "./variants.js";

/** A run is on time if no more than this share of its items is late. */
export const ON_TIME = 0.01;
/** The thresholds to try, as shares of the textbook one, which is the target wait times a pod's rate. */
const THRESHOLD_SHARES = [1, 0.7, 0.5, 1 / 3, 1 / 5, 1 / 10, 1 / 20];
const SHORT_WINDOW_SECONDS = 60;
const SCALE_DOWN_WINDOW =
  "advanced.horizontalPodAutoscalerConfig.behavior.scaleDown.stabilizationWindowSeconds";

export interface Trial {
  label: string;
  /** As `--set` takes them. */
  set: string[];
}

const annotation = (name: string, value: string): string =>
  `metadata.annotations.${name.replaceAll(".", "\\.")}=${value}`;

/** A scaler may have several parameters for a target, of which its other parameters choose one. */
async function thresholdFieldOf(base: Variant, variants: Variants): Promise<string | undefined> {
  if (base.definition.formula) return "advanced.scalingModifiers.target";
  const trigger = backlogTriggerOf(base.definition);
  const scaler = trigger && (await variants.policy.scalers.get(trigger.spec.type));
  if (!trigger || !scaler) return undefined;
  const other = Math.ceil(trigger.target ?? 0) + 1;
  const names = Object.keys(scaler.parameters).filter((name) => scaler.parameters[name]?.role === "target");
  const isWritten = (name: string): number => Number(trigger.spec.metadata?.[name] !== undefined);
  for (const name of names.sort((a, b) => isWritten(b) - isWritten(a))) {
    const field = `triggers[${trigger.index}].metadata.${name}`;
    const changed = await variants.change(base, [`${field}=${other}`]).catch(() => undefined);
    if (changed && backlogTriggerOf(changed.definition)?.target === other) return field;
  }
  return undefined;
}

export async function thresholdTrials(base: Variant, load: Load, variants: Variants): Promise<Trial[]> {
  const field = await thresholdFieldOf(base, variants);
  if (field === undefined) return [];
  const textbook = load.targetSeconds * load.podRate;
  const thresholds = new Set(THRESHOLD_SHARES.map((share) => Math.max(Math.round(share * textbook), 1)));
  const withoutWait = targetWaitOf(base.object) ? [annotation(TARGET_WAIT, "null")] : [];
  return [...thresholds].flatMap((threshold) => {
    const [label, set] = [`threshold ${threshold}`, [...withoutWait, `${field}=${threshold}`]];
    return [
      { label, set },
      {
        label: `${label}, scaling in after ${SHORT_WINDOW_SECONDS} s`,
        set: [...set, `${SCALE_DOWN_WINDOW}=${SHORT_WINDOW_SECONDS}`],
      },
    ];
  });
}

export function targetWaitTrial({ object, definition }: Variant, { targetSeconds, podRate }: Load): Trial {
  const hasCounter = object.metadata.annotations?.[COMPLETED] || backlogTriggerOf(definition)?.countsFinished;
  const [amount, unit] = podRate >= 0.1 ? [podRate, "s"] : [podRate * 3_600, "h"];
  const rate = hasCounter ? [] : [annotation(POD_RATE, `${Number(amount.toPrecision(4))}/${unit}`)];
  // A written interval would keep it from reading as often as it needs.
  const interval = (object.spec as { pollingInterval?: number }).pollingInterval
    ? ["pollingInterval=null"]
    : [];
  return {
    label: `target wait ${targetSeconds}s`,
    set: [annotation(TARGET_WAIT, `${targetSeconds}s`), ...rate, ...interval],
  };
}

/** The index of the cheapest run that is on time, or else of the least late. */
export function bestOf(runs: readonly Served[]): number {
  const lateness = ({ late }: Served): number => Math.max(late, ON_TIME);
  const [best] = runs.toSorted((a, b) => lateness(a) - lateness(b) || a.podHours - b.podHours);
  return best ? runs.indexOf(best) : 0;
}
