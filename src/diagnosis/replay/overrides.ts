// `--set PATH=VALUE`, with paths as Helm writes them.
import { parse } from "yaml";
import { UsageError } from "../../base/usage-error.js";
import { valueAt } from "../../rules/fields.js";

export interface Override {
  written: string;
  path: (string | number)[];
  /** `undefined` removes the field. */
  value: unknown;
}

const KEY = String.raw`(?:\\.|[^\\.[\]=])+`;
const ASSIGNMENT = new RegExp(String.raw`^\.?(${KEY}(?:\.${KEY}|\[\d+\])*)=(.*)$`, "s");

export function parseOverride(written: string): Override {
  const [, field, text] = ASSIGNMENT.exec(written) ?? [];
  if (field === undefined || text === undefined)
    throw new UsageError(`--set ${written} must be FIELD=VALUE, such as triggers[0].metadata.threshold=20`);
  const keys = (field.match(new RegExp(KEY, "g")) ?? []).map((key) =>
    /^\d+$/.test(key) ? Number(key) : key.replace(/\\(.)/g, "$1"),
  );
  // Labels and annotations are flat, so a further dot is part of the name.
  if (keys[0] === "metadata" && keys.length > 2) keys.push(keys.splice(2).join("."));
  const path = keys[0] === "spec" || keys[0] === "metadata" ? keys : ["spec", ...keys];
  // These hold only text, which YAML would misread: a query's braces, or a cron expression's star.
  const isText =
    ["metadata", "annotations", "labels"].includes(String(path.at(-2))) || path.at(-1) === "formula";
  if (text === "null") return { written, path, value: undefined };
  try {
    return { written, path, value: isText ? text : parse(text) };
  } catch {
    throw new UsageError(`--set ${written}: the value is not valid YAML`);
  }
}

const replaces = (later: Override, earlier: Override): boolean =>
  later.path.every((key, at) => key === earlier.path[at]);

/** The later of two for one field would win without a word, as it would over one for a field inside it. */
export function parseOverrides(flags: readonly string[]): Override[] {
  const overrides = flags.map(parseOverride);
  overrides.forEach((later, index) => {
    const earlier = overrides.slice(0, index).find((each) => replaces(later, each));
    if (earlier)
      throw new UsageError(
        `--set ${earlier.written} and --set ${later.written} set the same field; give one, or run replay for each`,
      );
  });
  return overrides;
}

export const removesNothing = (root: unknown, { path, value }: Override): boolean =>
  value === undefined && valueAt(root, path) === undefined;

/** The flags that make both changes to `root` in one run, with none that would be refused. */
export function combined(root: unknown, first: readonly string[], then: readonly Override[]): string[] {
  return [
    ...first.filter((flag) => !then.some((later) => replaces(later, parseOverride(flag)))),
    ...then.filter((later) => !removesNothing(root, later)).map(({ written }) => written),
  ];
}

/** A changed copy. */
export function withOverride<T>(root: T, { written, path, value }: Override): T {
  const change = (node: unknown, [key, ...rest]: Override["path"]): unknown => {
    if (key === undefined) return value;
    const child = change(valueAt(node, [key]), rest);
    if (typeof key === "string" && !Array.isArray(node)) {
      const fields = Object.entries({ ...(node as object), [key]: child });
      return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
    }
    const items: unknown[] = Array.isArray(node) ? node : [];
    if (typeof key === "string" || key > items.length)
      throw new UsageError(
        `--set ${written}: the list has no item ${key}; its ${items.length} are counted from [0]`,
      );
    return items.toSpliced(key, 1, ...(child === undefined ? [] : [child]));
  };
  return change(root, path) as T;
}
