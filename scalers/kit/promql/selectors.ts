// The series that a query reads, by Prometheus' own grammar.
import { parser } from "@prometheus-io/lezer-promql";

type Node = ReturnType<typeof parser.parse>["topNode"];

export interface Selector {
  /** As in `jobs{queue="mail"}`. */
  text: string;
  /** Only its name and its targets, without the labels that a target may have had no use for yet. */
  broad: string;
  /** What the query takes from it before any filter: the selector, or a function such as rate() of its range. */
  input: string;
}

const TARGET_MATCHER = /^(job|instance|__name__)\s*[=!]/;

/** Series there can only take away from the answer, so their absence does not explain an empty one. */
function onlyRemoves(node: Node): boolean {
  if (node.name === "FunctionCall") return /^Absent/.test(node.firstChild?.firstChild?.name ?? "");
  const { parent } = node;
  return parent?.name === "BinaryExpr" && node.from > (parent.getChild("Unless")?.from ?? Infinity);
}

function inputOf(selector: Node): Node {
  let node = selector;
  let isRange = false;
  while (node.parent && /^(MatrixSelector|OffsetExpr|StepInvariantExpr)$/.test(node.parent.name)) {
    node = node.parent;
    isRange ||= node.name === "MatrixSelector";
  }
  return isRange ? (node.parent?.parent ?? selector) : node;
}

export function selectorsIn(query: string): Selector[] {
  const textOf = ({ from, to }: Node): string => query.slice(from, to);
  const found = new Map<string, Selector>();
  parser.parse(query).iterate({
    enter({ node }) {
      if (onlyRemoves(node)) return false;
      if (node.name !== "VectorSelector") return true;
      const name = node.getChild("Identifier");
      const matchers = node.getChild("LabelMatchers")?.getChildren("UnquotedLabelMatcher") ?? [];
      const ofTargets = matchers.map(textOf).filter((matcher) => TARGET_MATCHER.test(matcher));
      const text = textOf(node);
      const broad = name ? textOf(name) + (ofTargets.length > 0 ? `{${ofTargets.join()}}` : "") : text;
      const input = textOf(inputOf(node));
      found.set(input, { text, broad, input });
      return false;
    },
  });
  return [...found.values()];
}
