// Turns a syntax tree into closures. No text is ever run as code.
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { binary, call, choice, count, ORDERINGS, unary } from "./operations.js";
import type { Binary, Call, Node } from "./parse.js";
import { condition, expect, formulaError, operand, type Term } from "./terms.js";

export const MAX_OPERATOR_DEPTH = 256;
const TIGHTER_THAN_UNARY = ["**", "^", "??"];

const isOrdering = (node: Node): node is Binary =>
  node.type === "BinaryExpression" && ORDERINGS.has(node.operator);

/** jsep binds a prefix to the next token, but `-a ** 2` means `-(a ** 2)`. */
function liftPrefix(node: Node): Node {
  if (node.type !== "BinaryExpression" || !TIGHTER_THAN_UNARY.includes(node.operator)) return node;
  const left = liftPrefix(node.left);
  return left.type === "UnaryExpression" ? { ...left, argument: { ...node, left: left.argument } } : node;
}

export class Compiler {
  #depth = 0;
  #inPredicate = false;

  constructor(
    private readonly text: string,
    private readonly variables: readonly string[],
  ) {}

  compile(node: Node): Term {
    if (++this.#depth > MAX_OPERATOR_DEPTH) {
      throw formulaError(
        `it chains more than ${MAX_OPERATOR_DEPTH} operations; use sum([...]) for long sums`,
      );
    }
    const term = this.#term(liftPrefix(node));
    this.#depth--;
    return term;
  }

  #term(node: Node): Term {
    switch (node.type) {
      case "Literal":
        return literal(node.value);
      case "Identifier":
        return node.name === "#" ? this.#element() : this.#variable(node.name);
      case "ThisExpression":
        return this.#variable("this");
      case "MemberExpression":
        return this.#variable(quotedName(node.object, node.property));
      case "Parentheses":
        return this.compile(node.inner);
      case "UnaryExpression":
        return unary(node.operator, this.compile(node.argument));
      case "BinaryExpression":
        return ORDERINGS.has(node.operator)
          ? this.#ordering(node)
          : binary(node.operator, this.#leftOf(node), this.compile(node.right));
      case "ConditionalExpression":
        return choice(this.compile(node.test), this.compile(node.consequent), this.compile(node.alternate));
      case "ArrayExpression":
        return this.#list(node.elements);
      case "CallExpression":
        return this.#call(node);
      case "Braces":
        throw formulaError("braces belong around the condition of count(), as in count([a, b], {# > 1})");
      case "Compound":
        throw formulaError("it must be one expression");
    }
  }

  #variable(name: string): Term {
    if (!this.variables.includes(name)) throw formulaError(`unknown name "${name}"${this.#adviceFor(name)}`);
    return {
      type: "number",
      evaluate: ({ values }) => (Object.hasOwn(values, name) ? (values[name] ?? null) : null),
    };
  }

  #adviceFor(name: string): string {
    const { text, variables } = this;
    const hyphenated = variables.find((known) => known.startsWith(`${name}-`) && text.includes(known));
    if (hyphenated) return `; "-" subtracts, so write $env["${hyphenated}"]`;
    if (variables.length === 0) return "; give each trigger a name";
    return didYouMean(name, variables) || `; the triggers are ${variables.join(", ")}`;
  }

  #element(): Term {
    if (!this.#inPredicate) throw formulaError("# has a meaning only in the condition of count()");
    return { type: "number", evaluate: ({ element }) => element ?? null };
  }

  #leftOf({ operator, left }: Binary): Term {
    const lifted = liftPrefix(left);
    if (operator !== "??" && lifted.type === "BinaryExpression" && lifted.operator === "??") {
      throw formulaError(
        `?? followed by ${operator} is ambiguous; add parentheses, as in (a ?? b) ${operator} c`,
      );
    }
    return this.compile(lifted);
  }

  /** `a < b < c` means `a < b and b < c`. */
  #ordering(last: Binary): Term {
    const links = [last];
    let first = last;
    while (isOrdering(first.left)) links.unshift((first = first.left));
    const start = operand(this.#leftOf(first), first.operator);
    const steps = links.map(({ operator, right }) => ({
      compare: ORDERINGS.get(operator),
      next: operand(this.compile(right), operator),
    }));
    // Each operand is evaluated once, or nested chains would double the work at every level.
    return condition((scope) => {
      let value = start(scope);
      return steps.every(({ compare, next }) => {
        const previous = value;
        value = next(scope);
        return compare?.(previous, value);
      });
    });
  }

  #list(nodes: (Node | null)[]): Term {
    const elements = nodes.map((node) => {
      if (!node) throw formulaError("a list has two commas in a row");
      return expect("number", this.compile(node), "a list");
    });
    return { type: "list", evaluate: (scope) => elements.map((element) => element(scope)) };
  }

  #call({ callee, arguments: nodes }: Call): Term {
    if (callee.type !== "Identifier") throw formulaError("only a function's name can come before (");
    if (callee.name === "count") return this.#count(nodes);
    return call(
      callee.name,
      nodes.map((node) => this.compile(node)),
    );
  }

  #count([list, predicate, ...rest]: Node[]): Term {
    if (!list || !predicate || rest.length > 0) {
      throw formulaError("count() takes a list and a condition, as in count([a, b], {# > 1})");
    }
    // Each level would multiply the work, so that a short formula could run for hours.
    if (this.#inPredicate) throw formulaError("count() cannot be used in the condition of another count()");
    const elements = this.compile(list);
    this.#inPredicate = true;
    const holds = this.compile(predicate.type === "Braces" ? predicate.inner : predicate);
    this.#inPredicate = false;
    return count(elements, holds);
  }
}

function literal(value: number | boolean | string | null): Term {
  if (typeof value === "string")
    throw formulaError("quoted text is not a value; write numbers and names bare");
  if (typeof value === "boolean") return condition(() => value);
  if (value === Infinity) throw formulaError("a number in it is too large");
  return { type: "number", evaluate: () => value };
}

function quotedName(object: Node, property: Node): string {
  const isEnv = object.type === "Identifier" && object.name === "$env";
  if (isEnv && property.type === "Literal" && typeof property.value === "string") return property.value;
  throw formulaError('fields and indexes are not supported, except $env["trigger-name"]');
}
