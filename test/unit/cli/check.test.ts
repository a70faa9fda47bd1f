import { describe, expect, test } from "vitest";
import { toYaml } from "../../lab/command.js";
import {
  AWS_KEYS,
  credentials,
  externalMetric,
  hpa,
  jobTemplate,
  postgresTrigger,
  scaledJob,
  scaledObject,
  secret,
} from "../../lab/objects.js";
import { checked, deployment, inNamespace, prometheus } from "./fixtures.js";

const KEDA = "keda.sh/v1alpha1";
const app = (triggers, spec, annotations) => [
  deployment("app"),
  scaledObject("app", [triggers].flat(), spec, annotations),
];
const job = (triggers, spec) => [
  scaledJob("encode", [triggers].flat(), { rollout: { strategy: "gradual" }, ...spec }),
];
const authentication = (name, spec) => ({
  apiVersion: KEDA,
  kind: "TriggerAuthentication",
  metadata: { name },
  spec,
});
const database = postgresTrigger("select 1");
const timedDatabase = { ...database, metadata: { ...database.metadata, timeout: "2s" } };
const fromEnv = { type: "postgresql", metadata: { ...timedDatabase.metadata, connectionFromEnv: "DB" } };
const sqs = (metadata) => ({
  type: "aws-sqs-queue",
  metadata: { queueURL: "https://sqs.eu-west-1.amazonaws.com/1/orders", awsRegion: "eu-west-1", ...metadata },
  authenticationRef: { name: "aws" },
});
const [dbSecret, dbAuthentication] = credentials("db", { connection: "postgres://u:hunter2@db/shop" });
const withEnv = (container) => [deployment("app", container), scaledObject("app", [fromEnv])];
const annotated = (annotations) => app(prometheus(), {}, annotations);
const hpaWith = (spec, apiVersion = "autoscaling/v2") => {
  const sound = hpa("app", "m", "5");
  return [externalMetric("m", prometheus()), { ...sound, apiVersion, spec: { ...sound.spec, ...spec } }];
};

test("a sound object has no findings", async () => {
  const { lines, objects } = await checked([app(timedDatabase), dbSecret, dbAuthentication]);
  expect(lines).toEqual([]);
  expect(objects.map(({ kind, verdict }) => `${kind} ${verdict}`)).toEqual([
    "ScaledObject supported",
    "TriggerAuthentication supported",
  ]);
});

test("every mistake in an object is reported at its own line", async () => {
  const { lines, objects } = await checked(`apiVersion: ${KEDA}
kind: ScaledObject
metadata:
  name: app
  namesapce: shop
spec:
  scaleTargetRef: {name: app}
  poolingInterval: 5
  maxReplicaCount: "ten"
  triggers:
    - type: prometheus
      metadata:
        serverAddress: prometheus:9090
        query: up
        treshold: 5
    - type: solace
`);
  expect(objects[0].verdict).toBe("unsupported");
  expect(lines).toEqual([
    'app.yaml:5 error invalid: metadata.namesapce is not a known field; did you mean "namespace"?',
    "app.yaml:7 warning unchecked: Deployment app is not in the files",
    'app.yaml:8 error invalid: spec.poolingInterval is not a known field; did you mean "pollingInterval"?',
    "app.yaml:9 error invalid: spec.maxReplicaCount must be a number, without quotes",
    "app.yaml:12 error invalid: metadata.threshold is required",
    'app.yaml:13 error invalid: serverAddress must be an http:// or https:// URL, not "prometheus:9090"',
    expect.stringMatching(/^app.yaml:14 note difference: an empty answer holds/),
    expect.stringMatching(/^app.yaml:15 note difference: .*treshold has no quotes/),
    'app.yaml:15 warning ignored: metadata.treshold is unknown and ignored; did you mean "threshold"?',
    expect.stringMatching(/^app.yaml:16 error unsupported: the trigger type "solace" is not supported/),
  ]);
});

describe("the one finding", () => {
  const cases = [
    [
      "a missing target value",
      app(prometheus({ threshold: "" })),
      /error invalid: metadata.threshold is required$/,
    ],
    [
      "a formula with an unknown name",
      app(
        { ...prometheus(), name: "a" },
        { advanced: { scalingModifiers: { formula: "a + b", target: "1" } } },
      ),
      /error invalid: .*formula/,
    ],
    [
      "a link-local address",
      app(prometheus({ serverAddress: "http://169.254.0.1" })),
      /error invalid: .*--allow-link-local/,
    ],
    [
      "an old apiVersion",
      [{ ...app(prometheus())[1], apiVersion: "keda.k8s.io/v1alpha1" }],
      /error invalid: apiVersion must be keda.sh/,
    ],
    [
      "a misspelt kind",
      [{ ...app(prometheus())[1], kind: "ScaleObject" }],
      /error invalid: kind .*"ScaledObject"/,
    ],
    [
      "a name in capitals",
      [externalMetric("Orders", prometheus())],
      /error invalid: metadata.name must be lower-case/,
    ],
    [
      "a Vault with no secrets",
      [authentication("vault", { hashiCorpVault: { address: "http://vault" } })],
      /error invalid: spec.hashiCorpVault.secrets is required/,
    ],
    [
      "a CloudEventSource",
      [{ apiVersion: "eventing.keda.sh/v1alpha1", kind: "CloudEventSource", metadata: { name: "a" } }],
      /error unsupported/,
    ],
    [
      "an absent TriggerAuthentication",
      app(timedDatabase),
      /warning unchecked: TriggerAuthentication db is not in the files$/,
    ],
    [
      "an absent Secret",
      [app(timedDatabase), dbAuthentication],
      /warning unchecked: Secret db is not in the files$/,
    ],
    [
      "a Secret in another namespace",
      [inNamespace("a", dbSecret), inNamespace("b", dbAuthentication)],
      /warning .*there is one in namespace a$/,
    ],
    [
      "a misspelt key",
      [secret("db", { conection: "x" }), dbAuthentication],
      /warning ignored: Secret db has no key "connection"; did you mean "conection"/,
    ],
    [
      "an absent ConfigMap",
      [authentication("a", { configMapTargetRef: [{ parameter: "p", name: "settings", key: "k" }] })],
      /warning unchecked: ConfigMap settings/,
    ],
    [
      "a misspelt target",
      [deployment("app"), scaledObject("ap", [prometheus()])],
      /warning unchecked: Deployment ap .*did you mean "app"/,
    ],
    [
      "a misspelt container",
      app(prometheus(), { scaleTargetRef: { name: "app", envSourceContainerName: "man" } }),
      /warning ignored: .*no container named "man"/,
    ],
    ["an unset variable", withEnv({}), /error reference: metadata.connectionFromEnv names DB, which/],
    [
      "a variable that an absent Secret may set",
      withEnv({ envFrom: [{ secretRef: { name: "env" } }] }),
      /warning unchecked: Secret env/,
    ],
    [
      "a variable of an absent workload",
      [scaledObject("app", [fromEnv])],
      /warning unchecked: Deployment app/,
    ],
    [
      "an HPA's undefined metric",
      [externalMetric("orders", prometheus()), hpa("app", "Order", "5")],
      /warning unchecked: ExternalMetric order .*did you mean "orders"/,
    ],
    [
      "an HPA beside a ScaledObject",
      [app(prometheus()), externalMetric("m", prometheus()), hpa("app", "m", "5")],
      /error conflict: the HPA app already scales/,
    ],
    [
      "two ScaledObjects on one target",
      [app(prometheus()), scaledObject("b", [prometheus()], { scaleTargetRef: { name: "app" } })],
      /error conflict: the ScaledObject app already/,
    ],
    [
      "one name twice in a file",
      [externalMetric("m", prometheus()), externalMetric("m", prometheus())],
      /error conflict: it is also defined at app.yaml:1/,
    ],
    [
      "cpu with no request",
      app(
        { type: "cpu", metricType: "Utilization", metadata: { value: "60" } },
        { minReplicaCount: 1, cooldownPeriod: undefined },
      ),
      /warning reference: .*resources.requests.cpu/,
    ],
    [
      "a non-zero idleReplicaCount",
      app(prometheus(), { minReplicaCount: 3, idleReplicaCount: 1 }),
      /note difference: spec.idleReplicaCount holds steady/,
    ],
    [
      "a pause that says no",
      toYaml(annotated({ "autoscaling.keda.sh/paused": "X" })).replace(": X", ': "no"'),
      /error invalid: .*paused must be "true" or "false", not "no"/,
    ],
    [
      "a static fallback that can scale a workload in",
      app(prometheus(), { fallback: { failureThreshold: 3, replicas: 2 } }),
      /warning trap: .*fallback.replicas is a fixed count, so a failing trigger scales a busier workload in/,
    ],
    [
      "a cron trigger that KEDA's HPA may miss",
      app(
        {
          type: "cron",
          metadata: { timezone: "UTC", start: "0 8 * * *", end: "0 9 * * *", desiredReplicas: "12" },
        },
        { maxReplicaCount: 20 },
      ),
      /note difference: .*exact floor/,
    ],
    [
      "a misspelt pause",
      annotated({ "autoscaling.keda.sh/pause": "true" }),
      /warning ignored: .*did you mean "autoscaling.keda.sh\/paused"/,
    ],
    [
      "a pause with the wrong prefix",
      annotated({ "keda.sh/paused": "true" }),
      /warning ignored: .*did you mean "autoscaling.keda.sh\/paused"/,
    ],
    ["an unquoted pause", annotated({ "autoscaling.keda.sh/paused": true }), /error invalid: .*needs quotes/],
    [
      "a paused count that is no number",
      annotated({ "autoscaling.keda.sh/paused-replicas": "none" }),
      /error invalid: .*whole number/,
    ],
    ["an unquoted number", app(prometheus({ threshold: 5 })), /note difference: .*KEDA's own CRDs refuse/],
    ["a range query", app(prometheus({ query: "up[5m]" })), /note difference: a range result/],
    [
      "a query with no timeout",
      [app(database), dbSecret, dbAuthentication],
      /note difference: .*KEDA waits without limit/,
    ],
    [
      "a cron window in the hour of a clock change",
      app({
        type: "cron",
        metadata: { timezone: "Europe/Berlin", start: "30 2 * * *", end: "0 9 * * *", desiredReplicas: "1" },
      }),
      /note difference: start takes effect once/,
    ],
    [
      "the server's own identity",
      inNamespace("shop", app({ ...sqs({ identityOwner: "operator" }), authenticationRef: undefined })),
      /warning permission: .*--allow-pod-identity=shop/,
    ],
    [
      "the default ignoreNullValues",
      app(prometheus({ ignoreNullValues: undefined })),
      /note difference: an empty answer holds/,
    ],
    [
      "the default rollout",
      job(prometheus(), { rollout: undefined }),
      /note difference: spec.rollout.strategy is not set, so .* finish/,
    ],
    [
      "a value without work in progress",
      [job(sqs({ scaleOnInFlight: "false" })), credentials("aws", AWS_KEYS)],
      /note difference: .*omits work in progress/,
    ],
    [
      "that value under the strategy default",
      [
        job(sqs({ scaleOnInFlight: "false" }), { scalingStrategy: { strategy: "default" } }),
        credentials("aws", AWS_KEYS),
      ],
      /warning trap: .*omits work in progress.*too few start/,
    ],
    [
      "a value with work in progress under accurate",
      [
        job(sqs({ scaleOnInFlight: "true" }), { scalingStrategy: { strategy: "accurate" } }),
        credentials("aws", AWS_KEYS),
      ],
      /warning trap: .*includes work in progress/,
    ],
    [
      "custom with no percentage",
      job(prometheus(), { scalingStrategy: { strategy: "custom" } }),
      /warning trap: .*is ignored until customScalingRunningJobPercentage/,
    ],
    ["an old HPA", hpaWith({}, "autoscaling/v2beta2"), /error invalid: apiVersion must be autoscaling\/v2$/],
    [
      "an HPA with no maximum",
      hpaWith({ maxReplicas: undefined }),
      /error invalid: spec.maxReplicas is required/,
    ],
    ["an HPA's crossed bounds", hpaWith({ minReplicas: 11 }), /error invalid: .*must not exceed maxReplicas/],
    [
      "a misspelt field of a Job",
      job(prometheus(), { jobTargetRef: { ...jobTemplate(), backofLimit: 4 } }),
      /warning ignored: .*did you mean "backoffLimit"/,
    ],
    [
      "a Job that always restarts",
      toYaml(job(prometheus())).replace("Never", "Always"),
      /error invalid: .*restartPolicy must be Never or OnFailure/,
    ],
    [
      "a pause that kubectl reads as false",
      toYaml(annotated({ "autoscaling.keda.sh/paused": "X" })).replace(": X", ": no"),
      /error invalid: .*needs quotes/,
    ],
    [
      "text that kubectl reads as false",
      toYaml(externalMetric("m", prometheus())).replace("query: up", "query: no"),
      /warning trap: spec.metadata.query has no quotes, so kubectl reads it as false/,
    ],
    [
      "keys in capitals",
      `apiVersion: ${KEDA}\nKind: ScaledObject\nMetadata: {name: a}\n`,
      /error unreadable: kind is missing; write "Kind" as "kind"/,
    ],
    [
      "an object in a Template",
      [{ apiVersion: "template.openshift.io/v1", kind: "Template", objects: app(prometheus()) }],
      /warning unchecked: this object is inside another/,
    ],
  ];
  test.each(cases)("for %s", async (_, objects, expected) => {
    expect((await checked(objects)).lines).toEqual([expect.stringMatching(expected)]);
  });
});

test("a parameter that the TriggerAuthentication does not name is missing, even with its Secret absent", async () => {
  const trigger = { type: "rabbitmq", metadata: { queueName: "q" }, authenticationRef: { name: "broker" } };
  const { lines } = await checked([app(trigger), credentials("broker", { hots: "amqp://broker" })[1]]);
  expect(lines).toContainEqual(expect.stringMatching(/error reference: host is required/));
});

test("a near miss among a TriggerAuthentication's parameters is pointed out", async () => {
  const { lines } = await checked([
    app(timedDatabase),
    credentials("db", { conection: "postgres://db/shop" }),
  ]);
  expect(lines).toContainEqual(
    expect.stringMatching(/warning ignored: .*"conection".*did you mean "connection"/),
  );
});

test("pod identity is a difference until the flag allows it", async () => {
  const objects = inNamespace(
    "shop",
    externalMetric("orders", sqs()),
    authentication("aws", { podIdentity: { provider: "aws" } }),
  );
  expect((await checked(objects)).summary).toMatchObject({ different: 2, errors: 0 });
  expect((await checked(objects, { allowPodIdentity: ["shop"] })).lines).toEqual([]);
});

test("an HPA that is handed over is no conflict", async () => {
  const handedOver = app(
    prometheus(),
    { advanced: { horizontalPodAutoscalerConfig: { name: "app" } } },
    { "scaledobject.keda.sh/transfer-hpa-ownership": "true" },
  );
  expect(
    (await checked([handedOver, externalMetric("m", prometheus()), hpa("app", "m", "5")])).lines,
  ).toEqual([]);
});

test.each([
  ["a malformed connection string", [app(database), credentials("db", { connection: "hunter2 'x" })]],
  [
    "a refused host",
    [
      app({ type: "redis", metadata: { listName: "l" }, authenticationRef: { name: "r" } }),
      credentials("r", { address: "169.254.0.1:6379" }),
    ],
    "169.254.0.1",
  ],
  ["data that is not base64", [{ ...secret("db"), data: { connection: "hunter2!" } }, dbAuthentication]],
  [
    "a password read as an alias",
    "apiVersion: keda.sh/v1alpha1\nkind: Secret\nstringData:\n  password: *hunter2\n",
  ],
  [
    "a password read as a block",
    "apiVersion: keda.sh/v1alpha1\nkind: Secret\nstringData:\n  password: |hunter2\n",
  ],
])("the error for %s holds no secret", async (_, content, value = "hunter2") => {
  const report = await checked(content);
  expect(report.errors).not.toEqual([]);
  expect(JSON.stringify(report)).not.toContain(value);
});
