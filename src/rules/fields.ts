// Small tools for writing rules.
import type { FieldPath } from "../../scalers/contract/problem.js";

export function valueAt(root: unknown, path: FieldPath): unknown {
  return path.reduce<unknown>(
    (value, step) =>
      typeof value === "object" && value !== null && Object.hasOwn(value, step)
        ? (value as Record<string | number, unknown>)[step]
        : undefined,
    root,
  );
}

export const listAt = (root: unknown, ...path: string[]): unknown[] => [valueAt(root, path) ?? []].flat();
