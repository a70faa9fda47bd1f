// Follows a parsed path through a document. `undefined` means that the document has nothing there.
import { MetricError } from "../../contract/index.js";
import { parseFlag } from "../../contract/values.js";
import type { Condition, Modifier, Step } from "./json-path.js";

// Some steps copy their input, so a short path could otherwise take for ever and block every other read.
const MAX_WORK = 2_000_000;
/** Making a list, an object or an object's member takes about as long as this many steps. */
const WORK_TO_BUILD = 16;
const MAX_DEPTH = 200;

const isObject = (value: unknown): value is Record<string, unknown> =>
  value instanceof Object && !Array.isArray(value);

const flagIn = (text: string): boolean | undefined =>
  text.length > "false".length ? undefined : parseFlag(text.toLowerCase());

const isTrue = (value: unknown): boolean =>
  typeof value === "string" ? flagIn(value) === true : !(value instanceof Object) && !!value;

/** The operands that start with a tilde. */
const KINDS = new Map<string, (value: unknown) => boolean>([
  ["~true", isTrue],
  ["~false", (value) => (typeof value === "string" ? flagIn(value) === false : !value)],
  ["~null", (value) => value === null || value === undefined],
  ["~*", (value) => value !== undefined],
]);

class Walker {
  #work = 0;

  follow(path: readonly Step[], start: unknown): unknown {
    let value = start;
    for (const [index, step] of path.entries()) {
      this.#spend(1);
      if ("pattern" in step) return this.#followMatch(step.pattern, path.slice(index + 1), value);
      value = this.#take(step, value);
      if (value === undefined) break;
    }
    return value;
  }

  #spend(work: number): void {
    this.#work += work;
    if (this.#work <= MAX_WORK) return;
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      "valueLocation takes too many steps on this answer; simplify it",
    );
  }

  #keys(value: unknown): string[] {
    const keys = isObject(value) ? Object.keys(value) : [];
    this.#spend(keys.length * 4);
    return keys;
  }

  #members(value: unknown): unknown[] {
    if (isObject(value)) return this.#keys(value).map((key) => value[key]);
    const items: unknown[] = Array.isArray(value) ? value : [];
    this.#spend(items.length);
    return items;
  }

  #entries(value: unknown): [string, unknown][] {
    return isObject(value) ? this.#keys(value).map((key) => [key, value[key]]) : [];
  }

  #objectOf(entries: (readonly [string, unknown])[]): object {
    this.#spend((entries.length + 1) * WORK_TO_BUILD);
    return Object.fromEntries(entries);
  }

  /** `*` is any text and `?` any character. */
  #matches(pattern: string, text: string): boolean {
    this.#spend(WORK_TO_BUILD + (pattern.length + 1) * (text.length + 1));
    const [parts, characters] = [pattern.match(/\\?./gsu) ?? [], [...text]];
    // Whether the parts so far can end after each number of characters.
    let reached = [true, ...characters.map(() => false)];
    for (const part of parts) {
      const [before, first] = [reached, reached.indexOf(true)];
      const fits = (character?: string): boolean =>
        part === "?" || part.replace(/^\\(?=.)/s, "") === character;
      reached = before.map((_, at) =>
        part === "*" ? first >= 0 && at >= first : !!before[at - 1] && fits(characters[at - 1]),
      );
    }
    return reached.at(-1) === true;
  }

  /** Through the first matching key under which the rest of the path exists. */
  #followMatch(pattern: string, rest: readonly Step[], value: unknown): unknown {
    for (const [key, member] of this.#entries(value)) {
      const found = this.#matches(pattern, key) ? this.follow(rest, member) : undefined;
      if (found !== undefined) return found;
    }
    return undefined;
  }

  #take(step: Exclude<Step, { pattern: string }>, value: unknown): unknown {
    const isFound = (found: unknown): boolean => found !== undefined;
    if ("key" in step) {
      // Enumerable, so that neither an array's `length` nor anything inherited passes for data.
      const present = value instanceof Object && Object.prototype.propertyIsEnumerable.call(value, step.key);
      return present ? (value as Record<string, unknown>)[step.key] : undefined;
    }
    if ("literal" in step) return step.literal;
    if ("list" in step) {
      this.#spend(WORK_TO_BUILD);
      return step.list.map((path) => this.follow(path, value)).filter(isFound);
    }
    if ("object" in step) {
      const members = step.object.map(([name, path]) => [name, this.follow(path, value)] as const);
      return this.#objectOf(members.filter(([, found]) => isFound(found)));
    }
    if ("modifier" in step) {
      if (step.path) return this.#dig(step.path, value, []);
      return step.modifier === "flatten"
        ? this.#flatten(value, step.deep)
        : this.#modify(step.modifier, value);
    }
    if (!Array.isArray(value)) return undefined;
    if ("length" in step) return value.length;
    this.#spend(value.length + WORK_TO_BUILD);
    if ("first" in step) return value.find((item) => this.#holds(step.first, item));
    const { where, each } = step;
    const items: unknown[] = where ? value.filter((item) => this.#holds(where, item)) : value;
    return items.map((item) => this.follow(each, item)).filter(isFound);
  }

  #holds({ path, operator, operand, number = NaN }: Condition, item: unknown): boolean {
    const found = this.follow(path, item);
    if (operator === undefined) return found !== undefined;
    const isKind = KINDS.get(operand);
    if (isKind) return isKind(found) !== (operator === "!=");
    if (operator.endsWith("%"))
      return typeof found === "string" && this.#matches(operand, found) === (operator === "%");
    if (typeof found !== "number" && typeof found !== "string" && typeof found !== "boolean") return false;
    // The document's type decides how the two compare, as in GJSON.
    const [left, right] = typeof found === "number" ? [found, number] : [String(found), operand];
    if (operator === "!=") return left !== right;
    if (left === right) return operator.endsWith("=");
    return operator.startsWith("<") ? left < right : operator.startsWith(">") && left > right;
  }

  #dig(path: readonly Step[], value: unknown, found: unknown[], depth = 0): unknown[] {
    this.#spend(depth > MAX_DEPTH ? Infinity : 1);
    const here = this.follow(path, value);
    if (here !== undefined) found.push(here);
    for (const member of this.#members(value)) this.#dig(path, member, found, depth + 1);
    return found;
  }

  #flatten(value: unknown, deep = false): unknown {
    if (!Array.isArray(value)) return value;
    this.#spend(WORK_TO_BUILD);
    for (const item of value) this.#spend(Array.isArray(item) ? item.length + 1 : 1);
    let flat: unknown = value.flat();
    while (deep && (flat as unknown[]).some(Array.isArray)) flat = this.#flatten(flat);
    return flat;
  }

  #modify(modifier: Modifier, value: unknown): unknown {
    this.#spend(WORK_TO_BUILD);
    switch (modifier) {
      case "keys":
        return isObject(value) ? this.#keys(value) : this.#members(value).map(() => null);
      case "values":
        return value instanceof Object ? this.#members(value) : [value];
      case "reverse":
        if (Array.isArray(value)) return this.#members(value).toReversed();
        return isObject(value) ? this.#objectOf(this.#entries(value).reverse()) : value;
      case "join":
        if (!Array.isArray(value)) return value;
        return this.#objectOf(this.#members(value).flatMap((item) => this.#entries(item)));
      case "group": {
        const groups: [string, unknown][][] = [];
        for (const [key, column] of this.#entries(value)) {
          const cells: unknown[] = Array.isArray(column) ? column : [];
          this.#spend(cells.length * WORK_TO_BUILD);
          cells.forEach((cell, row) => (groups[row] ??= []).push([key, cell]));
        }
        return groups.map((members) => this.#objectOf(members));
      }
      case "fromstr":
        if (typeof value !== "string") return value;
        this.#spend(value.length);
        try {
          return JSON.parse(value);
        } catch {
          // An exception is slow.
          this.#spend(10 * WORK_TO_BUILD);
          return undefined;
        }
      default:
        // The others only change how the JSON is written, which does not change a number.
        return value;
    }
  }
}

export const follow = (path: readonly Step[], document: unknown): unknown =>
  new Walker().follow(path, document);
