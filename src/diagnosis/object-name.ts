import { UsageError } from "../base/usage-error.js";

export interface Named {
  kind: string;
  namespace: string;
  name: string;
}

export interface NamedKind {
  kind: string;
  plural: string;
  shortNames: readonly string[];
}

/** Splits `KIND/NAME` as kubectl does. A bare name may be of any of the kinds. */
export function parseObjectName<K extends NamedKind>(
  text: string,
  kinds: readonly K[],
): { kinds: readonly K[]; name: string } {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1).toLowerCase();
  if (name === "") throw new UsageError("the name is empty");
  if (slash === -1) return { kinds, name };
  const typed = text.slice(0, slash).toLowerCase().replace(/\..*/, "");
  const kind = kinds.find((each) =>
    [each.kind.toLowerCase(), each.plural, ...each.shortNames].includes(typed),
  );
  if (!kind)
    throw new UsageError(
      `"${typed}" is not one of ${kinds.map((each) => each.kind.toLowerCase()).join(", ")}`,
    );
  return { kinds: [kind], name };
}
