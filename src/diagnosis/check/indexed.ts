import { dirname } from "node:path";

/** Where an object is. With no namespace, it may go to any. */
export interface Whereabouts {
  namespace?: string;
  file?: string;
}

export type Lookup<Item> = (key: string, from?: Whereabouts) => Item[];

/** Thousands of overlays may repeat a name. A look-up that gave them all would make `check` quadratic. */
const MOST_PER_GROUP = 200;

export const mayShareNamespace = (a: string | undefined, b: string | undefined): boolean =>
  a === undefined || b === undefined || a === b;

const folderOf = ({ file = "" }: Whereabouts): string => `folder ${dirname(file)}`;

function groupsOf<Item extends Whereabouts>(
  items: readonly Item[],
  keysOf: (item: Item) => string[],
): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items)
    for (const key of keysOf(item))
      for (const scope of ["all", `namespace ${item.namespace ?? ""}`, folderOf(item)]) {
        const group = groups.get(`${scope}\n${key}`);
        // A literal has room for one item, and an array that was pushed to for 17. Most groups have one.
        if (!group) groups.set(`${scope}\n${key}`, [item]);
        else if (group.length < MOST_PER_GROUP) group.push(item);
      }
  return groups;
}

/**
 * Finds the items that have a key and may share the namespace: those in the same folder, and the first of the rest.
 * The index is built by the first look-up, since many checks make none.
 */
export function indexed<Item extends Whereabouts>(
  items: readonly Item[],
  keysOf: (item: Item) => string[],
): Lookup<Item> {
  let built: Map<string, Item[]> | undefined;
  return (key, from = {}) => {
    const groups = (built ??= groupsOf(items, keysOf));
    const { namespace } = from;
    const scopes = namespace === undefined ? ["all"] : [`namespace ${namespace}`, "namespace "];
    const found = [folderOf(from), ...scopes].flatMap((scope) => groups.get(`${scope}\n${key}`) ?? []);
    return [...new Set(found)].filter((item) => mayShareNamespace(item.namespace, namespace));
  };
}
