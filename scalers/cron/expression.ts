// KEDA's cron dialect. Libraries differ on steps and on the two day fields, so they get plain lists from here.

interface Field {
  min: number;
  max: number;
  names?: readonly string[];
}

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const FIELDS: readonly Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: MONTHS },
  { min: 0, max: 6, names: WEEKDAYS },
];
/** Room to list every value of every field. Each term is expanded, so a megabyte of them would take seconds. */
export const MAX_LENGTH = 1_000;
const TERM = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/;
const UNRESTRICTED = /^[*?](\/0*1)?$/;

function numberOf(word: string, { min, names = [] }: Field): number {
  if (/^\d+$/.test(word)) return Number(word);
  return names.includes(word) ? min + names.indexOf(word) : NaN;
}

function expandTerm(term: string, field: Field): number[] | undefined {
  const match = TERM.exec(term);
  if (!match) return undefined;
  const [, from, to, every] = match;
  const first = from === undefined ? field.min : numberOf(from, field);
  const openEnded = from === undefined || every !== undefined;
  const last = to === undefined ? (openEnded ? field.max : first) : numberOf(to, field);
  const step = Number(every ?? 1);
  if (!(field.min <= first && first <= last && last <= field.max && step >= 1)) return undefined;
  const values: number[] = [];
  for (let value = first; value <= last; value += step) values.push(value);
  return values;
}

function expandField(text: string, field: Field): number[] | "*" | undefined {
  if (text === "*") return text;
  const terms = text.split(",");
  const expanded = terms.map((term) => expandTerm(term, field));
  if (!expanded.every((values) => values !== undefined)) return undefined;
  if (terms.some((term) => UNRESTRICTED.test(term))) return "*";
  return [...new Set(expanded.flat())].sort((a, b) => a - b);
}

/** Five fields, each `*` or a list of numbers. Undefined if `text` is malformed or names no real date. */
export function parseExpression(text: string): string | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const words = text.toLowerCase().split(/\s+/);
  if (words.length !== FIELDS.length) return undefined;
  const fields = FIELDS.map((field, index) => expandField(words[index] ?? "", field));
  if (fields.includes(undefined)) return undefined;

  const [, , days, months, weekdays] = fields;
  if (Array.isArray(days) && Array.isArray(months) && weekdays === "*") {
    if (months.every((month) => Math.min(...days) > (LONGEST_MONTHS[month - 1] ?? 0))) return undefined;
  }
  return fields.map(String).join(" ");
}

export function runsEveryHour(expression: string): boolean {
  const hours = expression.split(" ")[1] ?? "";
  return hours === "*" || hours.split(",").length === 24;
}

export const runsEveryDay = (expression: string): boolean => expression.endsWith(" * * *");
