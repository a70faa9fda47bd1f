import { describe, test } from "vitest";
import { azureServiceBus } from "../../../scalers/azure-servicebus/index.js";
import { conformanceChecks } from "../../../scalers/contract/conformance.js";
import { cron } from "../../../scalers/cron/index.js";
import { external, externalPush } from "../../../scalers/external/index.js";
import { kubernetesWorkload } from "../../../scalers/kubernetes-workload.js";
import { metricsApi } from "../../../scalers/metrics-api/index.js";
import { rabbitmq } from "../../../scalers/rabbitmq/index.js";
import { redis } from "../../../scalers/redis/index.js";

const rabbitOver = (scheme) => ({
  scaler: rabbitmq,
  trigger: ({ port, secret }) => ({
    metadata: { host: `${scheme}://app:${secret}@127.0.0.1:${port}`, queueName: "q" },
  }),
});
const redisWith = (enableTLS) => ({
  scaler: redis,
  trigger: ({ port, secret }) => ({
    metadata: { address: `127.0.0.1:${port}`, listName: "jobs", enableTLS },
    auth: { password: secret },
  }),
});
const grpc = (scaler, enableTLS) => ({
  scaler,
  trigger: ({ port, secret }) => ({
    metadata: { scalerAddress: `127.0.0.1:${port}`, enableTLS, tokenFromEnv: "TOKEN" },
    env: { TOKEN: secret },
  }),
});
const metricsIn = (format) => ({
  scaler: metricsApi,
  trigger: ({ port, secret }) => ({
    metadata: {
      url: `http://127.0.0.1:${port}/`,
      valueLocation: "jobs",
      format,
      authModes: "apiKey",
      method: "query",
    },
    auth: { apiKey: secret },
  }),
});

const subjects = {
  "rabbitmq over amqp": rabbitOver("amqp"),
  "rabbitmq over amqps": rabbitOver("amqps"),
  "rabbitmq over http": rabbitOver("http"),
  redis: redisWith("false"),
  "redis over TLS": redisWith("true"),
  external: grpc(external, "false"),
  "external-push over TLS": grpc(externalPush, "true"),
  "metrics-api, JSON": metricsIn("json"),
  "metrics-api, YAML": metricsIn("yaml"),
  "metrics-api, Prometheus": metricsIn("prometheus"),
  "metrics-api, from a Service's endpoints": {
    scaler: metricsApi,
    backend: "cluster",
    trigger: () => ({
      metadata: { url: "http://web", valueLocation: "n", aggregateFromKubeServiceEndpoints: "true" },
    }),
  },
  "azure-servicebus": {
    scaler: azureServiceBus,
    trigger: ({ port, secret }) => ({
      metadata: { queueName: "orders" },
      auth: {
        connection: `Endpoint=sb://127.0.0.1:${port}/;SharedAccessKeyName=n;SharedAccessKey=${secret}`,
      },
    }),
  },
  "kubernetes-workload": {
    scaler: kubernetesWorkload,
    backend: "cluster",
    trigger: () => ({ metadata: { podSelector: "app=web" } }),
  },
  cron: {
    scaler: cron,
    backend: "none",
    trigger: () => ({
      metadata: { timezone: "UTC", start: "0 6 * * *", end: "0 20 * * *", desiredReplicas: "3" },
    }),
  },
};

describe.concurrent.each(Object.entries(subjects))("%s", (_name, subject) => {
  for (const { name, run } of conformanceChecks(subject)) test(name, run);
});
