// A value that is yet to be filled in excuses the errors about that value, and no others.
import {
  type FieldPath,
  fieldProblem,
  formatPath,
  isError,
  type Problem,
} from "../../../scalers/contract/problem.js";
import { isRecord } from "../../sources/manifest-values.js";
import { inDoubt } from "./doubt.js";
import { listAt, valueAt } from "../../rules/fields.js";

/** Helm's and Jinja's `{{ }}`, and the `${NAME}` of Flux and envsubst. */
export const holdsPlaceholder = (value: unknown): boolean =>
  /\{\{-?\s*([.$(]|[a-zA-Z_][\w.]*[\s|}])|\$\{[a-zA-Z_]/.test(JSON.stringify(value) ?? "");

/** As examples mark what their reader must replace: `<YOUR_QUEUE>`. No tool is expected to fill it in. */
const BLANK = /(?<!\?P?)<[a-z][\w.-]*>|^<[a-z][\w .-]*>$/i;

const blankIn = (value: unknown): string | undefined =>
  typeof value === "string" ? BLANK.exec(value)?.[0] : undefined;

// Only the blank is quoted, because the rest of the value may be a password.
const unfilled = (code: Problem["code"], path: FieldPath, blank: string): Problem =>
  fieldProblem(code, path, `holds the placeholder "${blank}"`, { remedy: "replace it with the real value" });

const unrendered = (path: FieldPath): Problem =>
  fieldProblem("unchecked", path, "holds a placeholder", { remedy: "check the rendered manifest" });

export function unlessPlaceholder(object: unknown, found: Problem): Problem {
  // No value mends a field that is missing, unknown or set beside the wrong one.
  if (!isError(found) || found.cause) return found;
  // Outside a trigger, a field is unsupported whatever it holds.
  if (found.code === "unsupported" && !found.path.some((step) => step === "type" || step === "metadata"))
    return found;
  for (const path of [found.path, ...(found.related ?? [])]) {
    const value = valueAt(object, path);
    if (typeof value === "string" && holdsPlaceholder(value)) return unrendered(path);
    const blank = blankIn(value);
    if (blank) return unfilled(found.code === "reference" ? found.code : "invalid", path, blank);
  }
  // A broken reference or a plug-in's refusal points at a whole mapping, so any of its values may be the cause.
  const mapping = found.code !== "unsupported" && valueAt(object, found.path);
  const [key] =
    Object.entries(isRecord(mapping) ? mapping : {}).find(
      ([, value]) => typeof value === "string" && holdsPlaceholder(value),
    ) ?? [];
  return key === undefined ? found : inDoubt(found, `unless the placeholder in ${key} is the cause`);
}

/** The trigger parameters that are nothing but a placeholder, and raised no error: `<QUEUE>` is a valid name. */
export function unnoticedPlaceholders(object: unknown, known: readonly Problem[]): Problem[] {
  const triggers = listAt(object, "spec", "triggers").map((_, index) => ["spec", "triggers", index]);
  const noticed = new Set(known.filter(isError).map(({ path }) => formatPath(path)));
  return [["spec"], ...triggers].flatMap((trigger) =>
    Object.entries(valueAt(object, [...trigger, "metadata"]) ?? {}).flatMap(([key, value]) => {
      const path = [...trigger, "metadata", key];
      if (typeof value !== "string" || noticed.has(formatPath(path))) return [];
      if (blankIn(value) === value) return [unfilled("trap", path, value)];
      return /^(\{\{[^{}]*\}\}|\$\{[^{}]*\})$/.test(value) && holdsPlaceholder(value)
        ? [unrendered(path)]
        : [];
    }),
  );
}

const KEYED = [["data"], ["stringData"], ["spec", "encryptedData"]];

/** Whether a key or a variable that seems to be missing from the object may be there once it is filled in. */
export function hasUnfilledNames(object: unknown): boolean {
  const keys = KEYED.flatMap((path) => Object.keys(valueAt(object, path) ?? {}));
  const spec = valueAt(object, ["spec", "jobTargetRef"]) ?? valueAt(object, ["spec"]);
  const variables = listAt(spec, "template", "spec", "containers").flatMap((container) => [
    ...listAt(container, "env").map((variable) => valueAt(variable, ["name"])),
    ...listAt(container, "envFrom").map((source) => valueAt(source, ["prefix"])),
  ]);
  return holdsPlaceholder([keys, variables]);
}
