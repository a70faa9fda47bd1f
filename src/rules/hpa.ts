// What Kubernetes refuses in an HPA: in one that users write, and in the parts of one that a ScaledObject supplies.
import { z } from "zod";
import { type FieldPath, fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import { HPA } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import type { ScaledObjectSpec } from "../resources/scaled-object.js";
import { isResourceTrigger } from "../resources/trigger.js";
import { valueAt } from "./fields.js";

function whole(least: number, most?: number): z.ZodType {
  const message = `must be a whole number from ${least} ${most ? `to ${most}` : "up"}`;
  return z
    .int(message)
    .min(least, message)
    .max(most ?? 2 ** 31 - 1, message);
}

const oneOf = (...words: string[]): z.ZodType => z.enum(words, `must be one of ${words.join(", ")}`);

const quantity = (expected: string, fits: (value: number) => boolean): z.ZodType =>
  z.custom((written) => fits(parseQuantity(String(written)) ?? NaN), `must be ${expected}`);

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const dnsLabel = z
  .string()
  .regex(new RegExp(`^(?!.{64})${LABEL}$`), 'must be lower-case letters, digits and "-"');
const dnsName = z
  .string()
  .regex(new RegExp(`^${LABEL}(\\.${LABEL})*$`), 'must be lower-case letters, digits, "-" and "."');
const pathSegment = z.string("must be text").regex(/^(?!\.\.?$)[^/%]+$/, 'must be a name without "/" or "%"');

const policy = z.object({ type: oneOf("Pods", "Percent"), value: whole(1), periodSeconds: whole(1, 1_800) });
const scalingRules = z
  .object({
    stabilizationWindowSeconds: whole(0, 3_600),
    selectPolicy: oneOf("Max", "Min", "Disabled"),
    policies: z.array(policy, "must be a list").min(1, "must not be empty; leave it out for the default"),
    tolerance: quantity("a number from 0 up, such as 0.05", (value) => value >= 0),
  })
  .partial();
const behavior = z.object({ scaleUp: scalingRules, scaleDown: scalingRules }).partial().optional();
const scaleTargetRef = z.object({ kind: pathSegment, name: pathSegment });

const positive = quantity("a quantity above 0", (value) => value > 0).optional();
const external = z.object({
  metric: z.object({ name: pathSegment }),
  target: z
    .object({ type: oneOf("Value", "AverageValue", "Utilization"), value: positive, averageValue: positive })
    .refine(
      ({ value, averageValue }) => (value === undefined) !== (averageValue === undefined),
      "must have either value or averageValue",
    ),
});
const metric = z
  .object({
    type: oneOf("External", "Object", "Pods", "Resource", "ContainerResource"),
    external: external.optional(),
  })
  .refine(({ type, external }) => (type === "External") === (external !== undefined), {
    path: ["type"],
    error: "must be External when external is set, and only then",
  });

const hpa = z.object({
  apiVersion: z.literal(HPA.apiVersion, `must be ${HPA.apiVersion}`),
  spec: z.object({
    scaleTargetRef,
    // 0 is allowed from Kubernetes 1.37, and before that behind a feature gate.
    minReplicas: whole(0).optional(),
    maxReplicas: whole(1),
    metrics: z.array(metric),
    behavior,
  }),
});

const scaledObject = z.object({
  scaleTargetRef,
  advanced: z
    .object({
      horizontalPodAutoscalerConfig: z
        .object({ name: dnsName.or(z.literal("")).optional(), behavior })
        .optional(),
    })
    .optional(),
});

function refusals(schema: z.ZodType, value: unknown, at: FieldPath): Problem[] {
  return (schema.safeParse(value).error?.issues ?? []).map((issue) => {
    const path = issue.path as FieldPath;
    return valueAt(value, path) === undefined
      ? fieldProblem("invalid", [...at, ...path], "is required", { cause: "missing" })
      : fieldProblem("invalid", [...at, ...path], issue.message);
  });
}

/** The places in an HPA that name an external metric. None for an object of another kind. */
export function externalMetricPaths(object: Manifest): FieldPath[] {
  const metrics = object.kind === HPA.kind && valueAt(object, ["spec", "metrics"]);
  return (Array.isArray(metrics) ? metrics : [])
    .map((_, index) => ["spec", "metrics", index, "external"])
    .filter((path) => valueAt(object, path) !== undefined);
}

export function hpaProblems(object: Manifest): Problem[] {
  const [min, max] = [
    ["spec", "minReplicas"],
    ["spec", "maxReplicas"],
  ];
  const problems = refusals(hpa, object, []);
  if (Number(valueAt(object, min)) > Math.max(Number(valueAt(object, max)), 1))
    problems.push(fieldProblem("invalid", min, "must not exceed maxReplicas", { related: [max] }));
  return problems;
}

/** The CRD takes these values, so the ScaledObject would be stored and its HPA refused. */
export const generatedHpaProblems = (spec: ScaledObjectSpec): Problem[] => [
  ...refusals(scaledObject, spec, ["spec"]),
  ...spec.triggers.flatMap((trigger, index) => {
    const container = isResourceTrigger(trigger) && trigger.metadata.containerName?.trim();
    return container
      ? refusals(dnsLabel, container, ["spec", "triggers", index, "metadata", "containerName"])
      : [];
  }),
];
