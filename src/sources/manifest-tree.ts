// Looks things up in a parsed YAML document, in time that is linear in its size.
import { type Document, isMap, isScalar, isSeq, type Node, type Pair, visit, type YAMLMap } from "yaml";
import type { FieldPath } from "../../scalers/contract/problem.js";

const pairsByKey = new WeakMap<YAMLMap, Map<string, Pair>>();

function pairAt(map: YAMLMap, key: string): Pair | undefined {
  if (map.items.length < 20) return map.items.find((pair) => String(pair.key) === key);
  const pairs = pairsByKey.get(map) ?? new Map(map.items.map((pair) => [String(pair.key), pair]));
  pairsByKey.set(map, pairs);
  return pairs.get(key);
}

/** The deepest node on the path, and the key that leads to it. */
export function descend(root: unknown, path: FieldPath): { node: unknown; marker: unknown } {
  let [node, marker] = [root, root];
  for (const step of path) {
    const pair = isMap(node) ? pairAt(node, String(step)) : undefined;
    const next: unknown = isSeq(node) ? node.items[Number(step)] : pair?.value;
    if (!next) break;
    [node, marker] = [next, pair?.key ?? next];
  }
  return { node, marker };
}

export function findNode(
  document: Document,
  fits: (node: Node, isKey: boolean) => boolean,
): Node | undefined {
  let found: Node | undefined;
  visit(document, {
    Node(key, node) {
      if (fits(node, key === "key")) found = node;
      return found && visit.BREAK;
    },
  });
  return found;
}

/** The parser's own test compares each key with every other. */
export function repeatedKey(node: Node | undefined): Node | undefined {
  const seen = new Set<unknown>();
  const keys = isMap(node) ? node.items.map(({ key }) => key).filter(isScalar) : [];
  return keys.find(({ value }) => seen.size === seen.add(value).size);
}
