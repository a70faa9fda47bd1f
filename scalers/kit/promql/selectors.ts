// The series that a query reads, and the steps that may lose them, by Prometheus' own grammar.
import { parser } from "@prometheus-io/lezer-promql";

type Node = ReturnType<typeof parser.parse>["topNode"];

export interface Selector {
  /** As in `jobs{queue="mail"}`. */
  text: string;
  /** Only its name and its targets, without the labels that a target may have had no use for yet. */
  broad: string;
  /** What the query takes from it before any filter: the selector, or a function such as rate() of its range. */
  input: string;
  /** The selector with one more matcher. */
  narrowed(matcher: string): string;
}

/** A part of the query that is no filter, and yet can turn series into none. */
export interface Step {
  /** Has a series only if the step has lost them all. */
  test: string;
  fault: string;
}

const NAME_MATCHER = /^["'`]?__name__["'`]?\s*=/;
const TARGET_MATCHER = /^["'`]?(job|instance|__name__)["'`]?\s*[=!]/;
const ARITHMETIC = /^(Add|Sub|Mul|Div|Mod|Pow|Atan2)$/;
const FILTER = /^(Eql|Neq|Gtr|Gte|Lss|Lte|And|Unless|Topk|Bottomk)$/;

function childrenOf(node: Node | null): Node[] {
  const children: Node[] = [];
  for (let child = node?.firstChild; child; child = child.nextSibling)
    if (child.name !== "LineComment") children.push(child);
  return children;
}

const functionOf = (node: Node): string =>
  (node.name === "FunctionCall" && node.firstChild?.firstChild?.name) || "";

const readsSeries = (node: Node): boolean =>
  node.name === "VectorSelector" || (functionOf(node) !== "Scalar" && childrenOf(node).some(readsSeries));

const hasFilter = (node: Node): boolean => FILTER.test(node.name) || childrenOf(node).some(hasFilter);

/** Whether the query itself says what it means that this part has no series. */
function mayBeAbsent(node: Node): boolean {
  if (functionOf(node).startsWith("Absent")) return true;
  if (node.parent?.name !== "BinaryExpr") return false;
  const parts = childrenOf(node.parent);
  const [left, operator, right = node] = [parts[0], parts[1]?.name, parts.at(-1)];
  if (operator === "Unless") return node.from === right.from;
  return operator === "Or" && node.from === left?.from && !readsSeries(right);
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

function selectorOf(node: Node, textOf: (node: Node) => string): Selector {
  const identifier = node.getChild("Identifier");
  const name = identifier ? textOf(identifier) : "";
  const having = (matchers: string[]): string => name + (matchers.length > 0 ? `{${matchers.join()}}` : "");
  const matchers = childrenOf(node.getChild("LabelMatchers"));
  const isName = (matcher: Node): boolean =>
    matcher.name === "QuotedLabelName" || NAME_MATCHER.test(textOf(matcher));
  const ofTargets = matchers.filter((matcher) => isName(matcher) || TARGET_MATCHER.test(textOf(matcher)));
  const text = textOf(node);
  return {
    text,
    broad: name || matchers.some(isName) ? having(ofTargets.map(textOf)) : text,
    input: textOf(inputOf(node)),
    narrowed: (matcher) => having([...matchers.map(textOf), matcher]),
  };
}

function stepOf(node: Node, textOf: (node: Node) => string): Step | undefined {
  const losing = (inputs: (Node | null | undefined)[], fault: string): Step | undefined => {
    const present = inputs.flatMap((input) => (input && readsSeries(input) ? `count(${textOf(input)})` : []));
    if (present.length < inputs.length) return undefined;
    return { test: [`absent(${textOf(node)})`, ...present].join(" and on () "), fault };
  };
  const parts = childrenOf(node);
  // What a filter leaves of one side may well have no partner on the other.
  if (node.name === "BinaryExpr" && parts[1] && ARITHMETIC.test(parts[1].name) && !hasFilter(node))
    return losing(
      [parts[0], parts.at(-1)],
      `the labels on the two sides of ${textOf(parts[1])} do not match`,
    );
  if (!functionOf(node)) return undefined;
  const inputs = childrenOf(node.getChild("FunctionCallBody"));
  if (functionOf(node) === "HistogramQuantile")
    return losing([inputs.at(-1)], "what histogram_quantile is given has no le label");
  const subquery = inputs.find(({ name }) => name === "SubqueryExpr");
  return subquery && losing([subquery.firstChild], `${textOf(node)} has too few samples in its range`);
}

export function partsOf(query: string): { selectors: Selector[]; steps: Step[] } {
  const textOf = ({ from, to }: Node): string => query.slice(from, to);
  const selectors = new Map<string, Selector>();
  const steps: Step[] = [];
  parser.parse(query).iterate({
    enter({ node }) {
      if (mayBeAbsent(node)) return false;
      if (node.name === "VectorSelector") {
        const selector = selectorOf(node, textOf);
        selectors.set(selector.input, selector);
        return false;
      }
      const step = stepOf(node, textOf);
      if (step) steps.push(step);
      return true;
    },
  });
  return { selectors: [...selectors.values()], steps };
}
