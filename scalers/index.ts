import { awsSqsQueue } from "./aws-sqs-queue.js";
import { azureServiceBus } from "./azure-servicebus/index.js";
import type { Scaler } from "./contract/index.js";
import { cron } from "./cron/index.js";
import { external, externalPush } from "./external/index.js";
import { kubernetesWorkload } from "./kubernetes-workload.js";
import { metricsApi } from "./metrics-api/index.js";
import { postgresql } from "./postgresql/index.js";
import { prometheus } from "./prometheus.js";
import { rabbitmq } from "./rabbitmq/index.js";
import { redis } from "./redis/index.js";

export const builtInScalers: readonly Scaler[] = [
  awsSqsQueue,
  azureServiceBus,
  cron,
  external,
  externalPush,
  kubernetesWorkload,
  metricsApi,
  postgresql,
  prometheus,
  rabbitmq,
  redis,
];
