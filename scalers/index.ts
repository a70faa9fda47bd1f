import { awsSqsQueue } from "./aws-sqs-queue.js";
import type { Scaler } from "./contract/index.js";
import { postgresql } from "./postgresql/index.js";
import { prometheus } from "./prometheus.js";

export const builtInScalers: readonly Scaler[] = [awsSqsQueue, postgresql, prometheus];
