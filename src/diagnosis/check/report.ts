// The result of a check. Its JSON form is stable, and docs/check.md describes it.
import { formatPath, isError, type Problem, type Severity } from "../../../scalers/contract/problem.js";
import type { Plan } from "./plan.js";

export type Verdict = "supported" | "different" | "unsupported" | "invalid";

export interface Place {
  file?: string;
  line?: number;
  /** The file that `file` was rendered from. */
  source?: string;
}

export interface Entry extends Place {
  severity: Severity | "ok";
  code: string;
  field?: string;
  message: string;
  remedy?: string;
}

export interface ObjectReport extends Place {
  kind: string;
  namespace?: string;
  name: string;
  verdict: Verdict;
  findings: Entry[];
}

export interface Findings {
  /** About files or the cluster, and not one object. */
  findings: Entry[];
  objects: ObjectReport[];
  /** Only for a cluster that has something to move from KEDA. */
  plan?: Plan;
}

export interface Report extends Findings {
  summary: Record<Verdict | "objects" | "errors" | "warnings", number>;
}

function verdictOf(problems: readonly Pick<Entry, "severity" | "code">[]): Verdict {
  const errors = problems.filter(isError);
  if (errors.length > 0) return errors.some(({ code }) => code === "unsupported") ? "unsupported" : "invalid";
  return problems.some(({ code }) => code === "difference" || code === "permission")
    ? "different"
    : "supported";
}

export function objectReport(
  { kind, namespace, name }: Pick<ObjectReport, "kind" | "namespace" | "name">,
  problems: readonly Problem[],
  placeOf: (path: Problem["path"]) => Place = () => ({}),
): ObjectReport {
  const told = new Set<string>();
  const findings = problems
    .filter(({ code, message, path }) => {
      // An object that cannot be seen is named once, however many fields refer to it.
      const key = code === "unchecked" ? message : `${formatPath(path)} ${message}`;
      return told.size < told.add(key).size;
    })
    .map(({ severity, code, path, message, remedy }) => ({
      severity,
      code,
      ...placeOf(path),
      field: formatPath(path),
      message,
      remedy,
    }))
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return { kind, namespace, name, ...placeOf([]), verdict: verdictOf(problems), findings };
}

/** Leaves out the findings that have the `muted` codes. An object with a muted error is still invalid. */
export function buildReport(parts: readonly Findings[], muted: readonly string[] = []): Report {
  const heard = (part: { findings: Entry[] }): Entry[] =>
    part.findings.filter(({ code }) => !muted.includes(code));
  const findings = parts.flatMap(heard);
  const objects = parts
    .flatMap((part) => part.objects)
    .map((object) => ({
      ...object,
      findings: heard(object),
      verdict: object.verdict === "different" ? verdictOf(heard(object)) : object.verdict,
    }));
  const all = [...findings, ...objects.flatMap((object) => object.findings)];
  const rated = (wanted: Severity): number => all.filter(({ severity }) => severity === wanted).length;
  const verdicts = { supported: 0, different: 0, unsupported: 0, invalid: 0 };
  for (const { verdict } of objects) verdicts[verdict]++;
  const summary = {
    objects: objects.length,
    ...verdicts,
    errors: rated("error"),
    warnings: rated("warning"),
  };
  return { findings, objects, summary, plan: parts.at(-1)?.plan };
}
