import type { z } from "zod";
import { didYouMean } from "../../scalers/contract/spelling.js";
import type { Kind } from "./kinds.js";
import type { CelRule } from "./fields.js";
import type { Manifest } from "./object.js";

export type FieldPath = readonly (string | number)[];

/** `message` reads on from the field's name. */
export interface Finding {
  path: FieldPath;
  message: string;
}

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "date";
  jsonPath: string;
  priority?: number;
}

/** Everything about one custom resource: its CRD and its validation both come from here. */
export interface Resource<Spec> extends Kind {
  description: string;
  shortNames: string[];
  spec: z.ZodType<Spec>;
  status: z.ZodType;
  columns: PrinterColumn[];
  objectRules?: CelRule[];
  /** Rules across fields. The CRD holds most of them too, but files and KEDA's own CRDs do not. */
  problems?(spec: Spec, object: Manifest): Finding[];
}

export type Validated<Spec> =
  { spec: Spec; problems?: undefined } | { spec?: undefined; problems: Finding[] };

export const column = (
  name: string,
  jsonPath: string,
  type: PrinterColumn["type"] = "string",
): PrinterColumn => ({
  name,
  type,
  jsonPath,
});

export const conditionColumn = (type: string): PrinterColumn =>
  column(type, `.status.conditions[?(@.type=="${type}")].status`);

export const AGE_COLUMN = column("Age", ".metadata.creationTimestamp", "date");

export function formatPath(path: FieldPath): string {
  return path
    .map((step, depth) => (typeof step === "number" ? `[${step}]` : depth ? `.${step}` : step))
    .join("");
}

export const describeFindings = (findings: readonly Finding[]): string =>
  findings
    .slice(0, 5)
    .map(({ path, message }) => `${formatPath(path)} ${message}`)
    .join("; ");

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  int: "a whole number",
  number: "a number, without quotes",
  boolean: "true or false, without quotes",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is required";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case "invalid_value": {
      const choices = issue.values.map(String).filter(Boolean);
      return `must be one of ${choices.join(", ")}${typeof issue.input === "string" ? didYouMean(issue.input, choices) : ""}`;
    }
    case "too_small":
      return `must be at least ${issue.minimum}`;
    case "too_big":
      return `must be at most ${issue.maximum}${issue.origin === "string" ? " characters long" : ""}`;
    default:
      return undefined;
  }
}

export function validate<Spec>(resource: Resource<Spec>, object: Manifest): Validated<Spec> {
  const parsed = resource.spec.safeParse(object.spec, { error: plainMessage });
  const problems = parsed.success
    ? (resource.problems?.(parsed.data, object) ?? [])
    : parsed.error.issues.map(({ path, message }) => ({ path: ["spec", ...(path as FieldPath)], message }));
  return parsed.success && problems.length === 0 ? { spec: parsed.data } : { problems };
}
