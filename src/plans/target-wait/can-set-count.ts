import { backlogIndexOf } from "../../resources/target-wait.js";
import { isResourceTrigger } from "../../resources/trigger.js";
import { conditionOf, WRITE_BLOCKED } from "../conditions.js";
import type { WaitInput } from "./input.js";

/**
 * The leader can lower the count itself only if nothing else has a say in it. A `behavior` and other triggers are the
 * HPA's to follow, so then the count goes into status, from where every replica serves it.
 */
export function canSetCount({
  object,
  definition: { spec, formula },
  outcomes,
  hpa,
  hpaFailure,
}: WaitInput): boolean {
  const backlogIndex = backlogIndexOf(spec.triggers);
  // An external scaler may give several metrics, of which the first is the backlog.
  const hasSecondMetric = !formula && outcomes.some(({ metrics = [] }) => metrics.length > 1);
  const hasOtherMetrics =
    hasSecondMetric ||
    spec.triggers.some((trigger, index) =>
      formula
        ? isResourceTrigger(trigger)
        : index !== backlogIndex && (trigger.type !== "cron" || trigger.metricType === "Value"),
    );
  // A cron trigger is a floor and needs no HPA, unless it fails and its floor is unknown.
  const lacksFloor = outcomes.some(({ trigger, error }) => error && trigger.spec.type === "cron");
  const isHpaReady = hpaFailure === undefined || hpa?.spec.behavior !== undefined;
  // Where a policy refuses the controller's writes to the workload, the HPA's may still go through.
  const isBlocked = conditionOf(object.status, WRITE_BLOCKED)?.reason === "WriteFailed";
  return (
    isHpaReady &&
    !isBlocked &&
    !hasOtherMetrics &&
    !lacksFloor &&
    !spec.advanced?.horizontalPodAutoscalerConfig?.behavior
  );
}
