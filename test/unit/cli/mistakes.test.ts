// Mistakes that the API server would let through, and that `check` must not.
import { expect, test } from "vitest";
import { GENERATED_HPAS, WRITTEN_HPAS } from "../../lab/hpa-cases.js";
import { deployment as withReplicas, externalMetric, hpa, scaledObject } from "../../lab/objects.js";
import { checked, deployment, inNamespace, prometheus } from "./fixtures.js";

test.for([...GENERATED_HPAS, ...WRITTEN_HPAS])("an HPA with %s", async ([, isValid, object]) => {
  expect((await checked([object])).errors).toHaveLength(isValid ? 0 : 1);
});

test("a window that Kubernetes refuses is named with its limit", async () => {
  const behavior = { scaleDown: { stabilizationWindowSeconds: 7_200 } };
  const { errors } = await checked([
    scaledObject("app", [prometheus()], { advanced: { horizontalPodAutoscalerConfig: { behavior } } }),
  ]);
  expect(errors).toEqual([
    expect.stringMatching(/scaleDown.stabilizationWindowSeconds must be a whole number from 0 to 3600$/),
  ]);
});

test.for([
  ["redis", "password", "hunter2", true],
  ["rabbitmq", "host", "amqp://guest:hunter2@rabbit/", true],
  ["mysql", "connectionString", "app:hunter2@tcp(db:3306)/shop", true],
  ["postgresql", "connection", "host=db password=hunter2", true],
  ["metrics-api", "url", "http://api/depth?api_key=hunter2", true],
  ["prometheus", "customHeaders", "Authorization=Bearer hunter2", true],
  ["rabbitmq", "host", "amqp://rabbit:5672/", false],
  ["rabbitmq", "host", "amqp://guest:${PASSWORD}@rabbit/", false],
  ["redis", "password", "${PASSWORD}", false],
  ["redis", "passwordFromEnv", "REDIS_PASSWORD", false],
  ["prometheus", "query", 'sum(job:logins:rate5m{token="a",password=~"b"} @ end())', false],
])("in %s, whether %s: %s is a password", async ([type, key, value, isSecret]) => {
  const { lines } = await checked([externalMetric("app", { type, metadata: { [key]: value } })]);
  expect(lines.filter((line) => line.includes(`warning secret: metadata.${key} holds`))).toHaveLength(
    Number(isSecret),
  );
  expect(lines.join()).not.toContain("hunter2");
});

test("a query that was pasted from prometheus-adapter's rules is a warning", async () => {
  const query = "sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)";
  const { lines } = await checked([externalMetric("app", prometheus({ query }))]);
  expect(lines).toContainEqual(expect.stringMatching(/warning trap: metadata.query holds <<.Series>>/));
});

const scaler = (name, target = "worker") =>
  scaledObject(name, [prometheus()], { scaleTargetRef: { name: target } });

test.for([
  ["a prefix", [deployment("prod-worker"), scaler("prod-worker")], "prod-worker"],
  ["a prefix that only the workload has", [deployment("eu-prod-worker"), scaler("worker")], "eu-prod-worker"],
  ["the autoscaler's own suffix", [deployment("worker-prod"), scaler("scaler-prod")], "worker-prod"],
])("a target that is there with %s is an error that suggests it", async ([, objects, meant]) => {
  const { lines } = await checked(objects);
  expect(lines).toEqual([
    expect.stringContaining(
      `error reference: Deployment worker is not in the files; did you mean "${meant}"?`,
    ),
  ]);
});

test.for([
  ["has another suffix", [deployment("worker-canary"), scaler("worker")]],
  [
    "has an autoscaler of its own",
    [deployment("email-worker"), scaler("email", "email-worker"), scaler("worker")],
  ],
  [
    "is in another namespace",
    [...inNamespace("a", deployment("prod-worker")), ...inNamespace("b", scaler("worker"))],
  ],
])("a missing target stays a warning beside a workload that %s", async ([, objects]) => {
  expect((await checked(objects)).lines).toEqual([
    expect.stringMatching(/warning unchecked: Deployment \S*worker is not/),
  ]);
});

test.for([
  ["a ScaledObject", [scaler("worker")]],
  ["an HPA", [hpa("worker", "queue", "5"), externalMetric("queue", prometheus())]],
])("spec.replicas under %s is a warning", async ([, objects]) => {
  const { lines } = await checked([withReplicas("worker", 3), withReplicas("unscaled", 3), ...objects]);
  expect(lines).toEqual([
    expect.stringMatching(/warning replicas: Deployment worker at app.yaml:1 sets spec.replicas/),
  ]);
});

test(
  "the last of many namespaces with the same names is judged like the first",
  { timeout: 60_000 },
  async () => {
    const objects = Array.from({ length: 250 }, (_, index) =>
      inNamespace(`n${index}`, deployment("worker"), scaler("a")),
    );
    const { lines } = await checked([...objects.flat(), ...inNamespace("n249", scaler("b"))]);
    expect(lines).toEqual([expect.stringMatching(/error conflict: the ScaledObject a already scales/)]);
  },
);
