// Why a poll changed the count, in the words of the history and of the Event.
import { CONTROL_PREFIX, isOn } from "../../resources/annotations.js";
import { conditionOf, COOLING, SCHEDULED } from "../conditions.js";
import type { Count, Demand } from "../count.js";
import { isAsleep } from "./activation.js";
import type { Assessment } from "./assessment.js";
import { MINIMUM } from "./limits.js";
import type { Polled, Scale } from "./types.js";

type Why = Scale["reason"];

function whyActive(
  { object, definition, outcomes = [], streamedActive }: Polled,
  { fallingBack }: Assessment,
): [code: string, by: string] | undefined {
  if (isOn(object, "force-activation")) return ["ForceActivation", `${CONTROL_PREFIX}force-activation`];
  if (streamedActive) return ["Pushed", "an external-push trigger"];
  if (definition.formula && !fallingBack) return ["FormulaActive", "the formula"];
  const names = outcomes.flatMap(({ trigger, metrics = [] }) =>
    metrics.filter(({ active }) => active).map(({ name }) => trigger.spec.name || name),
  );
  if (names.length > 0 && !definition.formula) return ["TriggerActive", names.join(", ")];
  return fallingBack ? ["Fallback", "the fallback"] : undefined;
}

/** Status is still that of the last poll, so it tells what kept the workload awake until now. */
function whyIdle({ object: { status }, schedule }: Polled): Why {
  if (conditionOf(status, "Active")?.reason === COOLING.reason)
    return { code: "CooldownEnded", message: "the cooldown ended with no trigger active" };
  if (conditionOf(status, SCHEDULED)?.status === "True" && !schedule?.windows.length)
    return { code: "WindowClosed", message: "a schedule's window closed with no trigger active" };
  return { code: "NotActive", message: "no trigger was active" };
}

export function whyScaled(
  observed: Polled,
  count: Count,
  assessment: Assessment | undefined,
  { setTo }: Demand,
): Why {
  const current = observed.target.replicas;
  const { reason = MINIMUM } = count;
  const verb = count.replicas > current ? "raised" : "lowered";
  if (count.isIdle && verb === "lowered") return whyIdle(observed);
  const active = assessment?.activity === "active" ? whyActive(observed, assessment) : undefined;
  const wakes = isAsleep(observed.definition.spec, current);
  // A floor is the cause by itself. Any other limit only says how far the work could take the count.
  const isByWork = verb === "raised" && (wakes ? !reason.code.endsWith("Floor") : !count.reason);
  if (setTo !== undefined && !wakes && (!count.reason || setTo > count.replicas === (verb === "raised")))
    return { code: "TargetWait", message: `${verb} by the target wait` };
  if (active && isByWork) return { code: active[0], message: `${wakes ? "woken" : verb} by ${active[1]}` };
  return { code: reason.code, message: `${verb} by ${reason.name}` };
}
