// Reads the grammar of expr-lang, which KEDA uses, and builds each term as it goes.
import { call } from "./calls.js";
import { Names } from "./names.js";
import { binary, choice, index, ordering, ORDERINGS, slice, unary } from "./operators.js";
import { binding, type Constant, limitDepth, needsOf, type Term, term } from "./term.js";
import { type Token, tokenize } from "./tokens.js";
import { formulaError, typeOf } from "./values.js";

const LOOSEST_FIRST = [
  "|",
  "or,||",
  "and,&&",
  "==,!=,<,>,<=,>=,in,not in",
  "..",
  "+,-",
  "*,/,%",
  "**,^",
  "??",
];
const STRENGTH = new Map(
  LOOSEST_FIRST.flatMap((level, strength) => level.split(",").map((operator) => [operator, strength])),
);
const POWER = LOOSEST_FIRST.indexOf("**,^");
const PRODUCT = LOOSEST_FIRST.indexOf("*,/,%");
/** The loosest operator that a prefix takes into its operand: `-a ** 2` is `-(a ** 2)`. */
const PREFIXES = new Map(Object.entries({ not: PRODUCT, "!": PRODUCT, "-": POWER, "+": POWER }));
const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));

const literal = (constant: Constant): Term => ({ ...term(typeOf(constant), [], () => constant), constant });

export class Parser {
  readonly #tokens: Token[];
  readonly #names: Names;
  #at = 0;
  #depth = 0;

  /** A trigger may have the name of a keyword. */
  constructor(text: string, triggers: readonly string[]) {
    this.#tokens = tokenize(text);
    this.#names = new Names(text, triggers);
  }

  formula(): Term {
    const whole = this.#block();
    if (this.#peek().kind !== "end") throw this.#unexpected();
    const [name] = whole.needs;
    if (!name) return whole;
    throw formulaError(`${name} has a meaning only in the condition of count(), filter() and the like`);
  }

  #peek(ahead = 0): Token {
    return this.#tokens[this.#at + ahead] ?? { kind: "end", text: "", position: 0 };
  }

  #take(text: string): boolean {
    const found = this.#peek().text === text;
    if (found) this.#at++;
    return found;
  }

  #require(text: string): void {
    if (!this.#take(text)) throw this.#unexpected(text);
  }

  #name(): string {
    const { kind, text } = this.#peek();
    if (kind !== "name") throw this.#unexpected("a name");
    this.#at++;
    return text;
  }

  #unexpected(wanted?: string): Error {
    const { kind, text, position } = this.#peek();
    const found = kind === "end" ? "it ends too soon" : `unexpected "${text}" at character ${position}`;
    return formulaError(wanted ? `${found}; expected ${wanted}` : found);
  }

  #deeper(read: () => Term): Term {
    limitDepth(++this.#depth);
    const inner = read();
    this.#depth--;
    return inner;
  }

  /** Items up to a closing bracket. A comma may follow the last. */
  #until<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.#take(close)) {
      items.push(item());
      if (!this.#take(",") && this.#peek().text !== close) throw this.#unexpected(`, or ${close}`);
    }
    return items;
  }

  /** Nothing in a formula has an effect, so the parts before the last `;` are only checked. */
  #block(): Term {
    const parts = [this.#expression()];
    while (this.#take(";") && this.#peek().kind !== "end") parts.push(this.#expression());
    return { ...(parts.at(-1) as Term), needs: needsOf(parts), constant: undefined };
  }

  #enclosed(open: string, close: string): Term {
    this.#require(open);
    const inner = this.#block();
    this.#require(close);
    return inner;
  }

  #expression(): Term {
    if (this.#peek(2).text === "=" && this.#take("let")) return this.#deeper(() => this.#let());
    const test = this.#operation(0);
    if (!this.#take("?")) return test;
    return this.#deeper(() => {
      // `a ?: b` leaves the first branch out, and between conditions that is `a or b`.
      if (this.#take(":")) return binary("or", test, this.#expression());
      const then = this.#expression();
      this.#require(":");
      return choice("?", test, then, this.#expression());
    });
  }

  #let(): Term {
    const name = this.#name();
    if (this.#names.triggers.includes(name))
      throw formulaError(`let cannot declare ${name}, which is a trigger's name`);
    this.#require("=");
    const value = this.#expression();
    this.#require(";");
    this.#names.declared.push({ name, type: value.type });
    const body = binding([name], this.#block());
    this.#names.declared.pop();
    return term(body.type, [value, body], (scope) => body.run(scope, [value.evaluate(scope)]));
  }

  #if(): Term {
    const test = this.#expression();
    const then = this.#enclosed("{", "}");
    this.#require("else");
    return choice("if", test, then, this.#take("if") ? this.#if() : this.#enclosed("{", "}"));
  }

  /** Operands joined by operators of at least this strength. */
  #operation(weakest: number): Term {
    let left = this.#prefixed();
    for (let previous = ""; ;) {
      const isNotIn = this.#peek().text === "not" && this.#peek(1).text === "in";
      const operator = isNotIn ? "not in" : this.#peek().text;
      const strength = STRENGTH.get(operator) ?? -1;
      if (strength < weakest) return left;
      this.#at += isNotIn ? 2 : 1;
      if (previous === "??" && operator !== "??" && operator !== "|")
        throw formulaError(
          `?? followed by ${operator} is ambiguous; add parentheses, as in (a ?? b) ${operator} c`,
        );
      previous = operator;
      // Powers group from the right.
      const right = (): Term =>
        this.#deeper(() => this.#operation(strength === POWER ? strength : strength + 1));
      if (operator === "|") left = this.#call(this.#name(), left);
      else if (!ORDERINGS.has(operator)) left = binary(operator, left, right());
      else {
        const links = [{ operator, right: right() }];
        for (let next; ORDERINGS.has((next = this.#peek().text)) && this.#take(next);)
          links.push({ operator: next, right: right() });
        left = ordering(left, links);
      }
    }
  }

  #prefixed(): Term {
    const operator = this.#peek().text;
    const weakest = PREFIXES.get(operator);
    if (weakest === undefined) return this.#withIndexes(this.#operand());
    this.#at++;
    return unary(
      operator,
      this.#deeper(() => this.#operation(weakest)),
    );
  }

  #operand(): Term {
    const { kind, text } = this.#peek();
    if (text === "(") return this.#enclosed("(", ")");
    if (text === "{") return this.#startsMap() ? this.#map() : this.#enclosed("{", "}");
    // In a predicate, `.size` is short for `#.size`.
    if (text === ".") return this.#names.resolve("#");
    if (this.#take("[")) {
      const elements = this.#until("]", () => this.#expression());
      return term("list", elements, (scope) => elements.map(({ evaluate }) => evaluate(scope)));
    }
    if (kind === "symbol" || kind === "end")
      throw this.#unexpected(`a value after ${this.#peek(-1).text || "the start"}`);
    this.#at++;
    if (kind === "string") return literal(text.slice(1, -1));
    if (kind === "number") return literal(numberIn(text));
    const constant = CONSTANTS.get(text);
    if (constant !== undefined) return literal(constant);
    if (text === "if" && !this.#names.triggers.includes(text)) return this.#deeper(() => this.#if());
    return this.#peek().text === "(" ? this.#call(text) : this.#names.resolve(text);
  }

  #startsMap(): boolean {
    return this.#peek(1).text === "}" || this.#peek(2).text === ":";
  }

  #map(): Term {
    this.#require("{");
    const entries = this.#until("}", (): [Term, Term] => {
      const { kind, text } = this.#peek();
      this.#at++;
      this.#require(":");
      return [literal(kind === "string" ? text.slice(1, -1) : text), this.#expression()];
    });
    return term(
      "map",
      entries.flat(),
      (scope) => new Map(entries.map(([key, value]) => [key.evaluate(scope), value.evaluate(scope)])),
    );
  }

  #call(name: string, ...piped: Term[]): Term {
    this.#require("(");
    return call(name, [...piped, ...this.#until(")", () => this.#expression())]);
  }

  #withIndexes(operand: Term): Term {
    // Once a chain has a `?.`, nil passes through the rest of it.
    let optional = false;
    for (let of = operand; ;) {
      const asks = this.#take("?.");
      optional ||= asks;
      if (this.#take("[")) of = this.#indexOrSlice(of, optional);
      else if (asks || this.#take(".")) of = this.#index(of, literal(this.#name()), optional);
      else return of;
    }
  }

  #indexOrSlice(of: Term, optional: boolean): Term {
    const from = this.#peek().text === ":" ? undefined : this.#expression();
    if (from && this.#take("]")) return this.#index(of, from, optional);
    this.#require(":");
    const to = this.#peek().text === "]" ? undefined : this.#expression();
    this.#require("]");
    return slice(of, from, to);
  }

  #index(of: Term, key: Term, optional: boolean): Term {
    // A mistyped name in $env["NAME"] would otherwise be nil, which `??` hides.
    const namesTrigger = of === this.#names.env && key.constant !== undefined && !optional;
    return namesTrigger ? this.#names.trigger(String(key.constant)) : index(of, key, optional);
  }
}

function numberIn(text: string): number {
  const number = Number(text.replaceAll("_", ""));
  if (Number.isNaN(number)) throw formulaError(`${text} is not a number`);
  if (number === Infinity) throw formulaError("a number in it is too large");
  return number;
}
