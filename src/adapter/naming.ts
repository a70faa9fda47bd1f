// The name under which a rule publishes a series.
import { RE2JS } from "re2js";
import type { RuleSpec } from "./schema.js";

/** `undefined` if the rule leaves the series out. */
export type Naming = (series: string) => string | undefined;

type Attempt = <T>(path: (string | number)[], work: () => T) => T | undefined;

/** As in Go, `$1_x` means a group called `1_x`, and a group that does not exist is empty. */
const REFERENCE = /\$(?:(\$)|\{(\w+)\}|(\w+))/g;

function groupOf(pattern: RE2JS, name: string): number | undefined {
  const named: Record<string, number> = pattern.namedGroups();
  const index = /^\d+$/.test(name) ? Number(name) : Object.hasOwn(named, name) ? named[name] : undefined;
  return index !== undefined && index <= pattern.groupCount() ? index : undefined;
}

function defaultName(pattern: RE2JS): string {
  if (pattern.groupCount() > 1) throw new Error("is required when name.matches has more than one group");
  return `$${pattern.groupCount()}`;
}

/** `attempt` turns what its work throws into a problem of that field. */
export function compileNaming({ seriesFilters, name }: RuleSpec, attempt: Attempt): Naming | undefined {
  const filters = seriesFilters.map(({ is, isNot }, index) =>
    attempt(["seriesFilters", index], () => {
      if (!is === !isNot) throw new Error("needs exactly one of is and isNot");
      const filter = RE2JS.compile(is || isNot);
      return (series: string): boolean => filter.test(series) === Boolean(is);
    }),
  );
  const pattern = attempt(["name", "matches"], () => RE2JS.compile(name.matches || ".*"));
  const as = pattern && attempt(["name", "as"], () => name.as || defaultName(pattern));
  if (!pattern || !as) return undefined;

  return (series) => {
    const match = pattern.matcher(series);
    if (!filters.every((passes) => passes?.(series)) || !match.find()) return undefined;
    return as.replace(REFERENCE, (_, dollar?: string, braced?: string, bare?: string) => {
      const group = groupOf(pattern, braced ?? bare ?? "");
      return dollar ?? (group === undefined ? "" : (match.group(group) ?? ""));
    });
  };
}
