// HPAs on both sides of each of Kubernetes' rules. test/e2e/webhook.test.ts has the real API server judge them.
import { hpa, scaledObject } from "./objects.js";

const cron = {
  type: "cron",
  metadata: { timezone: "UTC", start: "0 8 * * *", end: "0 9 * * *", desiredReplicas: "1" },
};
const policy = (change) => ({ policies: [{ type: "Pods", value: 1, periodSeconds: 60, ...change }] });

function written(spec, name = "case") {
  const object = hpa("case", "queue", "5");
  return JSON.parse(JSON.stringify({ ...object, metadata: { name }, spec: { ...object.spec, ...spec } }));
}

const RULES = [
  [true, { stabilizationWindowSeconds: 0 }],
  [true, { stabilizationWindowSeconds: 3_600 }],
  [false, { stabilizationWindowSeconds: 3_601 }],
  [false, { stabilizationWindowSeconds: 7_200 }],
  [true, { selectPolicy: "Disabled" }],
  [false, { selectPolicy: "max" }],
  [false, { policies: [] }],
  [true, policy({ type: "Percent", value: 900, periodSeconds: 1_800 })],
  [false, policy({ type: "Percentage" })],
  [false, policy({ value: 0 })],
  [false, policy({ periodSeconds: 0 })],
  [false, policy({ periodSeconds: 1_801 })],
  [true, { tolerance: "50m" }],
  [false, { tolerance: "5%" }],
];

const withConfig = (config) =>
  scaledObject("case", [cron], { advanced: { horizontalPodAutoscalerConfig: config } });

const withContainer = (container) => [
  scaledObject("case", [
    cron,
    { type: "cpu", metricType: "AverageValue", metadata: { value: "1", containerName: container } },
  ]),
  written({
    metrics: [
      {
        type: "ContainerResource",
        containerResource: { name: "cpu", container, target: { type: "AverageValue", averageValue: "1" } },
      },
    ],
  }),
];

const withTarget = (name) => [
  scaledObject("case", [cron], { scaleTargetRef: { name } }),
  written({ scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name } }),
];

/** Each has a title, whether Kubernetes takes it, a ScaledObject, and an HPA with what that would put in its own. */
export const GENERATED_HPAS = [
  ...RULES.map(([isValid, rules], index) => {
    const behavior = { [index % 2 ? "scaleUp" : "scaleDown"]: rules };
    return [JSON.stringify(behavior), isValid, withConfig({ behavior }), written({ behavior })];
  }),
  ["a dot in its name", true, withConfig({ name: "my.hpa" }), written({}, "my.hpa")],
  ["capitals in its name", false, withConfig({ name: "MyHpa" }), written({}, "MyHpa")],
  ["a container's name", true, ...withContainer("my-app")],
  ["a container's name that none can have", false, ...withContainer("my_app")],
  ["a slash in its target's name", false, ...withTarget("deployment/app")],
];

const external = (change, type = "External") => ({
  metrics: [
    { type, external: { metric: { name: "queue" }, target: { type: "Value", value: "5" }, ...change } },
  ],
});

/** Each has a title, whether Kubernetes takes it, and an HPA. */
export const WRITTEN_HPAS = [
  [true, external({})],
  [false, external({}, "Pods")],
  [false, external({ metric: { name: "a/b" } })],
  [false, external({ metric: {} })],
  [false, external({ target: { type: "Value" } })],
  [false, external({ target: { type: "Value", value: "0" } })],
  [false, external({ target: { type: "Value", value: "5 items" } })],
  [false, external({ target: { type: "Average", averageValue: "5" } })],
  [false, external({ target: { type: "Value", value: "5", averageValue: "5" } })],
  [true, external({ target: { type: "AverageValue", averageValue: 5 } })],
  [false, { minReplicas: -1 }],
  [false, { minReplicas: 5, maxReplicas: 4 }],
  [false, { maxReplicas: 0 }],
  [false, { scaleTargetRef: { apiVersion: "apps/v1", name: "app" } }],
  ...RULES.map(([isValid, scaleDown]) => [isValid, { behavior: { scaleDown } }]),
].map(([isValid, spec]) => [JSON.stringify(spec), isValid, written(spec)]);
