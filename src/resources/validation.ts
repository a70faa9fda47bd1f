import type { z } from "zod";
import {
  type FieldPath,
  fieldProblem,
  type Problem,
  type ProblemDetails,
} from "../../scalers/contract/problem.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import type { Kind } from "./kinds.js";
import type { CelRule } from "./fields.js";
import type { Manifest } from "./object.js";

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
  problems?(spec: Spec, object: Manifest): Iterable<Problem>;
}

export type Validated<Spec> =
  { spec: Spec; problems?: undefined } | { spec?: undefined; problems: Problem[] };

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

/** `predicate` reads on from the field's name. */
export const invalidSpec = (path: FieldPath, predicate: string, details?: ProblemDetails): Problem =>
  fieldProblem("invalid", ["spec", ...path], predicate, details);

/** A rule across the fields of a spec is broken. The first field is the one to point at. */
export const brokenRule = ([field = "", ...others]: readonly string[], rule: string): Problem =>
  invalidSpec(field.split("."), `is refused: ${rule}`, {
    related: others.map((other) => ["spec", ...other.split(".")]),
  });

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
  if (object.tooLarge) return { problems: [invalidSpec([], `is too large: ${object.tooLarge}`)] };
  const parsed = parseFields(resource.spec, object.spec, ["spec"]);
  const problems = parsed.problems ?? [...(resource.problems?.(parsed.spec, object) ?? [])];
  return problems.length === 0 ? parsed : { problems };
}

/** `at` is where the value is in its document. */
export function parseFields<Spec>(schema: z.ZodType<Spec>, value: unknown, at: FieldPath): Validated<Spec> {
  const parsed = schema.safeParse(value, { error: plainMessage, reportInput: true });
  if (parsed.success) return { spec: parsed.data };
  const problems = parsed.error.issues.flatMap((issue) => {
    const path = [...at, ...(issue.path as FieldPath)];
    if (issue.code === "unrecognized_keys")
      return issue.keys.map((key) =>
        fieldProblem("invalid", [...path, key], "is not a known field", { cause: "unknown" }),
      );
    return fieldProblem("invalid", path, issue.message, {
      cause: issue.input === undefined ? "missing" : undefined,
    });
  });
  return { problems };
}
