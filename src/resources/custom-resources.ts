import { externalMetrics } from "./external-metric.js";
import { scaledJobs } from "./scaled-job.js";
import { scaledObjects } from "./scaled-object.js";
import { QUOTA_KINDS } from "./scaling-quota.js";
import { SCHEDULE_KINDS } from "./scaling-schedule.js";
import { clusterTriggerAuthentications, triggerAuthentications } from "./trigger-authentication.js";
import type { Resource } from "./validation.js";

export const customResources: readonly Resource<unknown>[] = [
  externalMetrics,
  scaledObjects,
  scaledJobs,
  triggerAuthentications,
  clusterTriggerAuthentications,
  ...SCHEDULE_KINDS,
  ...QUOTA_KINDS,
];
