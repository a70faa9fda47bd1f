// Parses a path into a JSON or YAML document. For JSON the syntax is GJSON's, as in KEDA.
import { invalidParameter, type MetricError } from "../../contract/index.js";
import { parseDecimal } from "../../contract/values.js";

const MODIFIERS = [
  "this",
  "valid",
  "ugly",
  "pretty",
  "reverse",
  "keys",
  "values",
  "flatten",
  "join",
  "group",
  "fromstr",
  "tostr",
  "dig",
] as const;
const OPERATOR = /^(?:[=!<>]=|!%|[=<>%])/;
const OPENING = "([{";
const CLOSING = ")]}";

export type Modifier = (typeof MODIFIERS)[number];

export interface Condition {
  path: Step[];
  /** Without one, the path only has to exist. */
  operator?: string;
  operand: string;
  /** The operand as a number, if it is one. */
  number?: number;
}

export type Step =
  | { key: string }
  /** A key with `*` or `?`. */
  | { pattern: string }
  | { length: true }
  | { first: Condition }
  /** The items that meet the condition, or all of them, each followed along the path. */
  | { each: Step[]; where?: Condition }
  | { modifier: Modifier; deep?: boolean; path?: Step[] }
  | { list: Step[][] }
  | { object: [name: string, path: Step[]][] }
  | { literal: unknown };

const notUnderstood = (rest: string): MetricError =>
  invalidParameter(
    "valueLocation",
    `valueLocation is not understood from "${rest.slice(0, 40)}" on`,
    "it must be a GJSON path",
  );

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw notUnderstood(text);
  }
}

/** The first of `wanted` outside escapes, quotes and brackets, or the text's length. */
function indexOutside(text: string, wanted: string): number {
  for (let at = 0, depth = 0, quoted = false; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === "\\") at++;
    else if (character === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (depth === 0 && wanted.includes(character)) return at;
    else if (OPENING.includes(character)) depth++;
    else if (CLOSING.includes(character)) depth--;
  }
  return text.length;
}

function splitOutside(text: string, separator: string): string[] {
  const at = indexOutside(text, separator);
  return at === text.length ? [text] : [text.slice(0, at), ...splitOutside(text.slice(at + 1), separator)];
}

function parseCondition(text: string): Condition {
  const at = indexOutside(text, "=!<>%");
  const field = text.slice(0, at).trim();
  const path = field === "" ? [] : parseSteps(field);
  if (at === text.length) return { path, operand: "" };
  const operator = OPERATOR.exec(text.slice(at))?.[0];
  if (operator === undefined) throw notUnderstood(text);
  const written = text.slice(at + operator.length).trim();
  const operand = written.startsWith('"') ? String(parseJson(written)) : written;
  return { path, operator, operand, number: parseDecimal(operand) };
}

function parseMember(text: string): [string, Step[]] {
  const named = /^("(?:\\.|[^\\"])*"):(.*)$/s.exec(text);
  const path = parseSteps(named?.[2] ?? text);
  const last = path.at(-1);
  return [named?.[1] ? String(parseJson(named[1])) : last && "key" in last ? last.key : "_", path];
}

function parseKey(text: string): Step {
  if (!/^(?:\\.|[^\\])+$/s.test(text)) throw notUnderstood(text);
  const isPattern = /[*?]/.test(text.replace(/\\./gs, ""));
  return isPattern ? { pattern: text } : { key: text.replace(/\\(.)/gs, "$1") };
}

/** One step, or the condition of a step that goes on in each item. */
function parseStep(text: string): Step {
  if (text === "#") return { length: true };
  if (/^#[([]/.test(text)) {
    const [, condition, every] = /^#[([](.*)[)\]](#?)$/s.exec(text) ?? [];
    if (condition === undefined) throw notUnderstood(text);
    return every ? { each: [], where: parseCondition(condition) } : { first: parseCondition(condition) };
  }
  if (/^\[.*\]$/s.test(text)) return { list: splitOutside(text.slice(1, -1), ",").map(parseSteps) };
  if (/^\{.*\}$/s.test(text)) return { object: splitOutside(text.slice(1, -1), ",").map(parseMember) };
  if (/^[[{]/.test(text)) throw notUnderstood(text);
  if (text.startsWith("!")) return { literal: parseJson(text.slice(1)) };
  // Any other name that starts with @ is a key, such as @odata.count.
  const [, name, argument = ""] = /^@(\w+)(?::(.*))?$/s.exec(text) ?? [];
  const modifier = MODIFIERS.find((known) => known === name);
  if (modifier === "dig") return { modifier, path: parseSteps(argument) };
  return modifier ? { modifier, deep: /"deep"\s*:\s*true/.test(argument) } : parseKey(text);
}

function endOfStep(text: string): number {
  if (text.startsWith("@dig:")) return indexOutside(text, "|");
  if (/^(?:#[([]|[[{!]|@\w+:)/.test(text)) return indexOutside(text, ".|");
  // In a key, quotes and brackets are ordinary characters.
  return /^(?:\\.?|[^\\.|])*/s.exec(text)?.[0].length ?? 0;
}

function parseSteps(text: string): Step[] {
  const end = endOfStep(text);
  if (end === 0 || end === text.length - 1) throw notUnderstood(text);
  const step = parseStep(text.slice(0, end));
  if (end === text.length) return [step];
  const rest = text.slice(end + 1);
  if (text[end] === "|" || !("length" in step || "each" in step)) return [step, ...parseSteps(rest)];
  // After # or #(…)#, a dot goes on in each item, and the next | returns to the list of the results.
  const pipe = indexOutside(rest, "|");
  const mapping = { where: "each" in step ? step.where : undefined, each: parseSteps(rest.slice(0, pipe)) };
  return pipe === rest.length ? [mapping] : [mapping, ...parseSteps(rest.slice(pipe + 1))];
}

/** A path that starts with `..` takes each line of the answer as an item of a list. */
export function parseJsonPath(text: string): { path: Step[]; lines: boolean } {
  const lines = text.startsWith("..");
  return { path: parseSteps(lines ? text.slice(2) : text), lines };
}

export const parseYamlPath = (path: string): Step[] => path.split(".").map((key) => ({ key }));
