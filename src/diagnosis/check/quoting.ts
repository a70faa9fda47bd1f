// Values that were written without quotes where text is wanted.
import { type FieldPath, fieldProblem, formatPath, type Problem } from "../../../scalers/contract/problem.js";
import type { FileObject } from "../../sources/manifest-text.js";
import { isRecord } from "../../sources/manifest-values.js";
import { valueAt } from "../../rules/fields.js";

function leavesUnder(object: unknown, path: FieldPath): FieldPath[] {
  const value = valueAt(object, path);
  if (typeof value !== "object" || value === null) return [path];
  const steps = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  return steps.flatMap((step) => leavesUnder(object, [...path, step]));
}

/** Kubernetes takes only text in names, labels and annotations, and KEDA's CRDs only text in a trigger's metadata. */
export function quotingProblems({ object, unquoted, ambiguities }: FileObject): Problem[] {
  const unquotedIn = (path: FieldPath): FieldPath[] => {
    const values = valueAt(object, path);
    return Object.entries(isRecord(values) ? values : {})
      .filter(([key, value]) => ["number", "boolean"].includes(typeof value) || unquoted([...path, key]))
      .map(([key]) => [...path, key]);
  };
  const triggers = valueAt(object, ["spec", "triggers"]);
  const forKeda = [
    ...(Array.isArray(triggers) ? triggers : []).map((_, index) => ["spec", "triggers", index, "metadata"]),
    ["spec", "advanced", "scalingModifiers"],
  ];
  const refused = [
    ...["name", "namespace"].map((field) => ["metadata", field]).filter(unquoted),
    ...["labels", "annotations"].flatMap((field) => unquotedIn(["metadata", field])),
    // The reader keeps these as text, so the rules cannot see that the cluster would get a number.
    ...leavesUnder(object, ["spec", "jobTargetRef"]).filter(unquoted),
  ];
  const isRefused = new Set(refused.map(formatPath));
  return [
    ...refused.map((path) =>
      fieldProblem("invalid", path, "needs quotes; the API server takes only text here"),
    ),
    ...ambiguities().filter(({ path }) => !isRefused.has(formatPath(path))),
    ...forKeda
      .flatMap(unquotedIn)
      .map((path) => fieldProblem("difference", path, "has no quotes, which KEDA's own CRDs refuse")),
  ];
}
