// Paths into a JSON or YAML document. For JSON, the part of GJSON's syntax that leads to one number.
import { type MetricError, misconfigured } from "../contract/index.js";
import { parseDecimal } from "../contract/values.js";

interface Condition {
  path: Step[];
  operator: string;
  operand: string;
}

export type Step = { key: string } | { length: true } | { first: Condition } | { every: Condition };

const KEY = String.raw`(?:\\.|[^\\.|*?@#[{!])(?:\\.|[^\\.|*?])*`;
const FIELD = String.raw`(?:\\.|[^\\()=!<>%"\s])*`;
const OPERAND = String.raw`"(?:\\.|[^\\"])*"|[\w.+-]+`;
const QUERY = String.raw`#\( *(?<field>${FIELD}) *(?<operator>[=!<>]=|[=<>]) *(?<operand>${OPERAND}) *\)(?<every>#\|#$)?`;
const STEP = new RegExp(String.raw`^(?:(?<key>${KEY})|(?<length>#$)|${QUERY})(?:[.|](?=.)|$)`, "s");

function unsupported(rest: string): MetricError {
  return misconfigured(
    `valueLocation is not understood from "${rest.slice(0, 40)}" on. It takes keys, indexes, a final #, ` +
      '#(field=="x") and a final #(field=="x")#|#; GJSON wildcards, modifiers, multipaths and % are not supported',
  );
}

function unquoted(operand: string): string {
  try {
    return operand.startsWith('"') ? (JSON.parse(operand) as string) : operand;
  } catch {
    throw unsupported(operand);
  }
}

export function parseJsonPath(path: string): Step[] {
  const steps: Step[] = [];
  for (let rest = path; rest !== "";) {
    const match = STEP.exec(rest);
    if (!match?.groups) throw unsupported(rest);
    rest = rest.slice(match[0].length);
    const { key, length, field = "", operator = "", operand = "", every } = match.groups;
    if (key !== undefined) steps.push({ key: key.replace(/\\(.)/gs, "$1") });
    else if (length) steps.push({ length: true });
    else {
      const condition = { path: parseJsonPath(field), operator, operand: unquoted(operand) };
      steps.push(...(every ? [{ every: condition }, { length: true as const }] : [{ first: condition }]));
    }
  }
  return steps;
}

export const parseYamlPath = (path: string): Step[] => path.split(".").map((key) => ({ key }));

function holds({ path, operator, operand }: Condition, item: unknown): boolean {
  const found = follow(path, item);
  if (typeof found !== "number" && typeof found !== "string" && typeof found !== "boolean") return false;
  // The document's type decides how the two compare, as in GJSON.
  const [left, right] =
    typeof found === "number" ? [found, parseDecimal(operand) ?? NaN] : [String(found), operand];
  if (operator === "!=") return left !== right;
  if (left === right) return operator.endsWith("=");
  return operator.startsWith("<") ? left < right : operator.startsWith(">") && left > right;
}

function take(step: Step, value: unknown): unknown {
  if ("key" in step) {
    // Enumerable, so that neither an array's `length` nor anything inherited passes for data.
    const present = value instanceof Object && Object.prototype.propertyIsEnumerable.call(value, step.key);
    return present ? (value as Record<string, unknown>)[step.key] : undefined;
  }
  if (!Array.isArray(value)) return undefined;
  if ("length" in step) return value.length;
  return "first" in step
    ? value.find((item) => holds(step.first, item))
    : value.filter((item) => holds(step.every, item));
}

/** Undefined where the document has nothing. */
export function follow(path: readonly Step[], document: unknown): unknown {
  return path.reduce((value, step) => take(step, value), document);
}
