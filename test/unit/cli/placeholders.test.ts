import { expect, test } from "vitest";
import { credentials, hpa, jobTemplate, scaledJob, scaledObject, secret } from "../../lab/objects.js";
import { checked, deployment, prometheus } from "./fixtures.js";

const X = "${X}";
const app = (trigger, spec) => [deployment("app"), scaledObject("app", [trigger], spec)];
const authentication = (spec) => [{ ...credentials("db", {})[1], spec }];
const redis = (metadata) => app({ type: "redis", metadata: { listName: X, ...metadata } });
const cron = { timezone: X, start: X, end: "0 9 * * *", desiredReplicas: "1" };
const autoscaler = hpa("app", "m", "1");
const fromEnv = {
  type: "postgresql",
  metadata: { connectionFromEnv: "APP_DB", query: "select 1", targetQueryValue: "1" },
};
const withVariables = (container) => [deployment("app", container), scaledObject("app", [fromEnv])];
const env = [{ name: `${X}_DB`, value: "postgres://db/app" }];

test.each([
  ["a number", app(prometheus(), { maxReplicaCount: X })],
  ["a target", app(prometheus({ threshold: X }))],
  ["a trigger's type", app({ type: X })],
  ["a value that the scaler itself refuses", app({ type: "cron", metadata: cron })],
  ["an address", redis({ address: X })],
  ["a host and port", redis({ host: X, port: X })],
  [
    "a Secret's key",
    [secret("db", { a: "b" }), authentication({ secretTargetRef: [{ parameter: "p", name: "db", key: X }] })],
  ],
  [
    "a key in the Secret itself",
    [
      secret("db", { [X]: "b" }),
      authentication({ secretTargetRef: [{ parameter: "p", name: "db", key: "a" }] }),
    ],
  ],
  ["the name of a workload's variable", withVariables({ env })],
  ["the name of a Job's variable", [scaledJob("app", [fromEnv], { jobTargetRef: jobTemplate({ env }) })]],
  [
    "a prefix of variables",
    [
      secret("db", { DB: "postgres://db/app" }),
      withVariables({ envFrom: [{ prefix: X, secretRef: { name: "db" } }] }),
    ],
  ],
  ["an HPA's bound", [{ ...autoscaler, spec: { ...autoscaler.spec, maxReplicas: X } }]],
])("a placeholder excuses %s", async (_, objects) => {
  expect((await checked(objects)).errors).toEqual([]);
});

test.each([
  [
    "a Vault with no secrets",
    authentication({ hashiCorpVault: { address: `https://vault.${X}` } }),
    /hashiCorpVault.secrets is required/,
  ],
  [
    "a file outside a ClusterTriggerAuthentication",
    authentication({ filePath: X }),
    /filePath works only in/,
  ],
  [
    "Vault beside it",
    authentication({ podIdentity: { provider: X }, hashiCorpVault: { address: "https://vault" } }),
    /hashiCorpVault.secrets is required/,
  ],
  ["a misspelt field", app(prometheus(), { maxReplicas: X }), /maxReplicas is not a known field/],
  ["a missing target", app(prometheus({ query: X, threshold: undefined })), /threshold is required/],
  [
    "a missing target beside a value that does not parse",
    app(prometheus({ serverAddress: X, threshold: undefined })),
    /threshold is required/,
  ],
  ["a missing variable", withVariables({ env: [{ name: "OTHER", value: X }] }), /names APP_DB/],
  ["a missing address", redis({}), /set address/],
  [
    "a wrong host beside it",
    app({
      type: "postgresql",
      metadata: {
        host: "http://db",
        port: "5432",
        userName: "u",
        dbName: "d",
        sslmode: "disable",
        query: `select ${X}`,
        targetQueryValue: "1",
      },
    }),
    /host must be/,
  ],
  ["a missing port", redis({ host: X }), /set address/],
  [
    "a trigger elsewhere",
    app({ type: "solace" }, { fallback: { failureThreshold: 3, replicas: X } }),
    /solace/,
  ],
])("a placeholder does not excuse %s", async (_, objects, expected) => {
  expect((await checked(objects)).errors).toEqual([expect.stringMatching(expected)]);
});
