// Picks one sample from Prometheus's text format.
import { type Account, invalidParameter, misconfigured } from "../contract/index.js";
import { Turn } from "../kit/in-turns.js";
import { patternCompiler, requirePattern } from "../kit/pattern.js";

interface Matcher {
  label: string;
  operator: string;
  value: string;
}

export interface Selector {
  name: string;
  matchers: Matcher[];
}

const MAX_LINE_LENGTH = 65_536;
const NAME = /^[a-zA-Z_:][\w:]*/;
const MATCHER =
  /^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(?:"((?:\\.|[^\\"])*)"|'((?:\\.|[^\\'])*)')\s*(?:,|(?=\}))/;

const unescaped = (text: string): string =>
  text.replace(/\\([\\"'n])/g, (_escape, character: string) => (character === "n" ? "\n" : character));

/** Reads `name{a="b"}` from the start of a selector or of a sample's line. */
function parseSeries(text: string): (Selector & { rest: string }) | undefined {
  const name = NAME.exec(text)?.[0];
  if (name === undefined) return undefined;
  const matchers: Matcher[] = [];
  let rest = text.slice(name.length).trimStart();
  if (!rest.startsWith("{")) return { name, matchers, rest };

  rest = rest.slice(1);
  for (let match; (match = MATCHER.exec(rest)); rest = rest.slice(match[0].length)) {
    const [, label = "", operator = "", doubleQuoted, singleQuoted = ""] = match;
    matchers.push({ label, operator, value: unescaped(doubleQuoted ?? singleQuoted) });
  }
  rest = rest.trimStart();
  return rest.startsWith("}") ? { name, matchers, rest: rest.slice(1).trimStart() } : undefined;
}

export function parseSelector(text: string): Selector {
  const series = parseSeries(text);
  if (series?.rest === "") {
    for (const { operator, value } of series.matchers)
      if (operator.endsWith("~")) requirePattern("valueLocation", value);
    return { name: series.name, matchers: series.matchers };
  }
  throw invalidParameter(
    "valueLocation",
    'valueLocation must be a metric name with optional labels, such as jobs{queue="mail"}',
  );
}

async function labelTests(
  matchers: Matcher[],
  account?: Account,
): Promise<((labels: Map<string, string>) => boolean)[]> {
  const usesPatterns = matchers.some(({ operator }) => operator.endsWith("~"));
  const compile = usesPatterns && (await patternCompiler("valueLocation", account));
  return matchers.map(({ label, operator, value }) => {
    const matches = compile && operator.endsWith("~") ? compile(value) : (text: string) => text === value;
    return (labels) => matches(labels.get(label) ?? "") !== operator.startsWith("!");
  });
}

/** The first matching sample's value, as text. */
export async function findSample(
  { name, matchers }: Selector,
  body: string,
  account?: Account,
): Promise<string | undefined> {
  const tests = await labelTests(matchers, account);
  const turn = new Turn(account);
  for (const [untrimmed] of body.matchAll(/[^\n]+/g)) {
    if (turn.isOver) await turn.next();
    const line = untrimmed.trim();
    if (!line.startsWith(name) || NAME.exec(line)?.[0] !== name) continue;
    const series = line.length <= MAX_LINE_LENGTH ? parseSeries(line) : undefined;
    if (!series)
      throw misconfigured(`a line of ${name} is not in Prometheus's text format, or is over 64 KiB`);
    const labels = new Map(series.matchers.map(({ label, value }) => [label, value]));
    if (tests.every((test) => test(labels))) return series.rest.split(/\s/, 1)[0];
  }
  return undefined;
}
