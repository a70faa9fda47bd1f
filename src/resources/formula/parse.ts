// Teaches jsep the grammar of expr-lang. Its settings are global, and nothing else here uses it.
import jsep from "jsep";
import { messageOf } from "../../../scalers/contract/index.js";
import { formulaError } from "./terms.js";

export const MAX_FORMULA_LENGTH = 4_096;
export const MAX_DEPTH = 64;

export interface Binary {
  type: "BinaryExpression";
  operator: string;
  left: Node;
  right: Node;
}

export interface Call {
  type: "CallExpression";
  callee: Node;
  arguments: Node[];
}

export type Node =
  | Binary
  | Call
  | { type: "Literal"; value: number | boolean | string | null }
  | { type: "Identifier"; name: string }
  | { type: "UnaryExpression"; operator: string; argument: Node }
  | { type: "ConditionalExpression"; test: Node; consequent: Node; alternate: Node }
  | { type: "ArrayExpression"; elements: (Node | null)[] }
  | { type: "MemberExpression"; object: Node; property: Node }
  | { type: "Parentheses" | "Braces"; inner: Node }
  | { type: "Compound" | "ThisExpression" };

const LOOSEST_FIRST = ["or ||", "and &&", "== != < > <= >=", "+ -", "* / %", "** ^", "??"];
const BRACKETS: Readonly<Record<string, [close: string, type: string]>> = {
  "(": [")", "Parentheses"],
  "{": ["}", "Braces"],
};

jsep.removeAllBinaryOps();
LOOSEST_FIRST.forEach((operators, level) => {
  for (const operator of operators.split(" ")) jsep.addBinaryOp(operator, level + 1, operators === "** ^");
});
jsep.removeUnaryOp("~");
jsep.addUnaryOp("not");
jsep.removeLiteral("null");
jsep.addLiteral("nil", null);
jsep.addIdentifierChar("#");

// jsep knows no braces, and forgets parentheses, on which some precedence rules depend.
jsep.hooks.add("gobble-token", function (env) {
  const bracket = BRACKETS[this.char];
  if (!bracket) return;
  const [close, type] = bracket;
  this.index++;
  const inner = this.gobbleExpression();
  if (!inner) this.throwError("Expected an expression");
  if (this.char !== close) this.throwError(`Expected ${close}`);
  this.index++;
  env.node = { type, inner };
});

// Digits may be grouped, as in 1_000.
jsep.hooks.add("gobble-token", function (env) {
  const [digits] = /^\d+(_\d+)+(\.\d+)?/.exec(this.expr.slice(this.index)) ?? [];
  if (digits === undefined) return;
  this.index += digits.length;
  env.node = { type: "Literal", value: Number(digits.replaceAll("_", "")) };
});

// jsep would take `max(a b)` for two arguments.
jsep.hooks.add("after-expression", function () {
  if (!",:)]}".includes(this.char)) this.throwError(`Unexpected ${JSON.stringify(this.char)}`);
});

/** Throws FAILED_PRECONDITION. */
export function parse(text: string): Node {
  if (text.trim() === "") throw formulaError("it is empty");
  if (text.length > MAX_FORMULA_LENGTH) {
    throw formulaError(`it is longer than the limit of ${MAX_FORMULA_LENGTH} characters`);
  }
  // Before parsing, which takes many stack frames for each bracket.
  let depth = 0;
  for (const character of text) {
    if ("([{".includes(character) && ++depth > MAX_DEPTH) {
      throw formulaError(`its brackets nest deeper than the limit of ${MAX_DEPTH}`);
    }
    if (")]}".includes(character)) depth--;
  }
  try {
    // jsep would take a pasted no-break space for a letter.
    return jsep(text.replace(/\s/g, " ")) as Node;
  } catch (error) {
    throw formulaError(messageOf(error).replace(/^[A-Z]/, (letter) => letter.toLowerCase()));
  }
}
