import type { Sample } from "../contract/index.js";

export const MODES = [
  "QueueLength",
  "MessageRate",
  "DeliverGetRate",
  "PublishedToDeliveredRatio",
  "ExpectedQueueConsumptionTime",
] as const;

export type Mode = (typeof MODES)[number];

/** The rates are per second. */
export interface QueueState {
  messages: number;
  published: number;
  delivered: number;
}

export function sampleOf(mode: Mode, { messages, published, delivered }: QueueState): Sample {
  // With no deliveries the two ratios have no divisor. They assume one a second, and any work is activity.
  const stalled = (value: number): Sample => ({ value, activity: messages + published > 0 ? Infinity : 0 });
  switch (mode) {
    case "QueueLength":
      return { value: messages };
    case "MessageRate":
      return { value: published, activity: Math.max(published, messages) };
    case "DeliverGetRate":
      // Nothing is delivered while the workload sleeps, so the messages must wake it.
      return { value: delivered, activity: Math.max(delivered, messages) };
    case "PublishedToDeliveredRatio":
      return delivered > 0 ? { value: published / delivered } : stalled(published);
    case "ExpectedQueueConsumptionTime":
      return delivered > 0
        ? { value: messages && Math.max(0, published - delivered + messages) / delivered }
        : stalled(published + messages);
  }
}
