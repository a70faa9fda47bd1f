// cpu and memory triggers.
import type { Problem } from "../../scalers/contract/problem.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import type { HpaMetric, MetricTarget } from "./hpa.js";
import { isResourceTrigger, type TriggerSpec } from "./trigger.js";
import { invalidSpec } from "./validation.js";

/** They must have a metricType that fits their value, and only they may have Utilization. */
export function metricTypeProblem(trigger: TriggerSpec, index: number): Problem | [] {
  const { metadata, metricType } = trigger;
  const value = metadata.value?.trim() ?? "";
  const typeAt = ["triggers", index, "metricType"];
  const valueMustBe = (expected: string): Problem =>
    invalidSpec(["triggers", index, "metadata", "value"], `must be ${expected}`, {
      related: [["spec", ...typeAt]],
    });
  if (!isResourceTrigger(trigger))
    return metricType === "Utilization"
      ? invalidSpec(typeAt, "may be Utilization only for cpu and memory")
      : [];
  if (metadata.type) {
    return invalidSpec(["triggers", index, "metadata", "type"], "is not read", {
      remedy: "move it to the trigger's metricType",
      cause: "unknown",
    });
  }
  if (metricType !== "Utilization" && metricType !== "AverageValue")
    return invalidSpec(typeAt, "must be Utilization or AverageValue for cpu and memory");
  if (metricType === "Utilization" && !/^[1-9]\d{0,8}$/.test(value))
    return valueMustBe("a whole percentage, such as 60");
  return (parseQuantity(value) ?? 0) > 0 ? [] : valueMustBe("a quantity above 0, such as 500m or 256Mi");
}

export function resourceMetric({ type: name, metadata, metricType }: TriggerSpec): HpaMetric {
  const value = metadata.value?.trim();
  const container = metadata.containerName?.trim();
  const target: MetricTarget =
    metricType === "Utilization"
      ? { type: "Utilization", averageUtilization: Number(value) }
      : { type: "AverageValue", averageValue: value };
  return container
    ? { type: "ContainerResource", containerResource: { name, container, target } }
    : { type: "Resource", resource: { name, target } };
}
