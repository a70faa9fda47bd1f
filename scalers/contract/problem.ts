// What is wrong with a manifest, as data. Status, the webhook, `check` and `explain` render it, and nothing
// reads its wording.

export type FieldPath = readonly (string | number)[];
export type Severity = "error" | "warning" | "note";

/** Each code's usual severity. The codes are part of `check -o json`, and docs/check.md lists them. */
const SEVERITIES = {
  /** The manifest is wrong, and only an edit of it helps. */
  invalid: "error",
  /** The manifest is right, and Plimsoll lacks the feature. */
  unsupported: "error",
  /** Something that the manifest refers to is missing or wrong. It may yet arrive. */
  reference: "error",
  /** Another object already does this one's work. */
  conflict: "error",
  /** In the cluster, it does not work right now. */
  failing: "error",
  /** It cannot be judged from here. */
  unchecked: "warning",
  /** A setting is not read. */
  ignored: "warning",
  /** A valid setting probably does not do what its author meant. */
  trap: "warning",
  /** A password is written where a Secret should hold it. */
  secret: "warning",
  /** The workload's manifest sets the count too, so each apply undoes the scaling. */
  replicas: "warning",
  /** It runs only if the operator allows it with a flag. */
  permission: "warning",
  /** It runs, but not as in KEDA. */
  difference: "note",
  /** What a schedule will do. */
  schedule: "note",
  /** What serves an HPA's metric. */
  served: "note",
} as const satisfies Record<string, Severity>;

export type ProblemCode = keyof typeof SEVERITIES;
export const PROBLEM_CODES = Object.keys(SEVERITIES);

export interface Problem {
  code: ProblemCode;
  severity: Severity;
  /** The field at fault, from the root of the object. Empty for the whole object. */
  path: FieldPath;
  /** Names its subject, so that it reads without the path. It holds no secret. */
  message: string;
  remedy?: string;
  /** Absent when the field's value is at fault. Otherwise it is about which fields are set, whatever they hold. */
  cause?: "missing" | "unknown" | "combination";
  /** Other fields that take part, so that a change to one of them may mend it too. */
  related?: readonly FieldPath[];
}

export type ProblemDetails = Partial<Pick<Problem, "severity" | "remedy" | "cause" | "related">>;

export const problem = (
  code: ProblemCode,
  path: FieldPath,
  message: string,
  details: ProblemDetails = {},
): Problem => ({ code, path, message, ...details, severity: details.severity ?? SEVERITIES[code] });

export function formatPath(path: FieldPath): string {
  return path
    .map((step, depth) => (typeof step === "number" ? `[${step}]` : depth ? `.${step}` : step))
    .join("");
}

/** `predicate` reads on from the field's name, as in "must be a number". */
export const fieldProblem = (
  code: ProblemCode,
  path: FieldPath,
  predicate: string,
  details?: ProblemDetails,
): Problem => problem(code, path, `${formatPath(path)} ${predicate}`, details);

/** Moves a problem whose paths start at `parent` to paths that start at the object. */
export const under = (parent: FieldPath, found: Problem): Problem => ({
  ...found,
  path: [...parent, ...found.path],
  ...(found.related && { related: found.related.map((path) => [...parent, ...path]) }),
});

export const isError = ({ severity }: { severity: string }): boolean => severity === "error";

export const describeProblem = ({ message, remedy }: Pick<Problem, "message" | "remedy">): string =>
  remedy ? `${message}; ${remedy}` : message;

/** For where there is no line to point at: the field comes first, and only once. */
export function locateProblem(found: Problem): string {
  const field = formatPath(found.path);
  const text = describeProblem(found);
  return text.startsWith(field) ? text : `${field}: ${text}`;
}

const MOST_DESCRIBED = 5;

/** One line, for a condition or an error. */
export const describeProblems = (problems: readonly Problem[]): string =>
  problems.slice(0, MOST_DESCRIBED).map(describeProblem).join("; ");
