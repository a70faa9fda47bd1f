import { describe, test } from "vitest";
import { awsSqsQueue } from "../../../scalers/aws-sqs-queue.js";
import { conformanceChecks } from "../../../scalers/contract/conformance.js";
import { postgresql } from "../../../scalers/postgresql/index.js";
import { prometheus } from "../../../scalers/prometheus.js";

const postgresWith = (sslmode) => ({
  scaler: postgresql,
  trigger: ({ port, secret }) => ({
    metadata: { query: "SELECT 1" },
    auth: { connection: `postgres://app:${secret}@127.0.0.1:${port}/shop?sslmode=${sslmode}` },
  }),
});

const subjects = {
  "aws-sqs-queue": {
    scaler: awsSqsQueue,
    trigger: ({ port, secret }) => ({
      metadata: { queueURL: "orders", awsRegion: "eu-west-1", awsEndpoint: `http://127.0.0.1:${port}` },
      auth: { awsAccessKeyID: "test", awsSecretAccessKey: secret, awsSessionToken: secret },
    }),
  },
  "postgresql, offering TLS": postgresWith("prefer"),
  "postgresql, without TLS": postgresWith("disable"),
  prometheus: {
    scaler: prometheus,
    trigger: ({ port, secret }) => ({
      metadata: { serverAddress: `http://127.0.0.1:${port}`, query: "up", authModes: "bearer" },
      auth: { bearerToken: secret },
    }),
  },
};

describe.concurrent.each(Object.entries(subjects))("%s", (_name, subject) => {
  for (const { name, run } of conformanceChecks(subject)) test(name, run);
});
