import { type Account, invalidParameter, misconfigured, toMetricValue } from "../contract/index.js";
import { parseJson } from "../kit/http/answers.js";
import { Turn } from "../kit/in-turns.js";
import { parseQuantity } from "../kit/quantity.js";
import { findSample, parseSelector, type Selector } from "./exposition.js";
import { follow } from "../kit/values/follow-path.js";
import { parseJsonPath, parseYamlPath, type Step } from "../kit/values/json-path.js";
import { parseYaml } from "../kit/values/yaml.js";

export const FORMATS = ["json", "yaml", "prometheus"] as const;

const MAX_LOCATION_LENGTH = 1_024;

export type Location = { written: string } & (
  { format: "json" | "yaml"; path: Step[]; lines?: boolean } | { format: "prometheus"; selector: Selector }
);

export function parseLocation(format: (typeof FORMATS)[number], written: string): Location {
  if (written.length > MAX_LOCATION_LENGTH) {
    throw invalidParameter("valueLocation", `valueLocation is longer than ${MAX_LOCATION_LENGTH} characters`);
  }
  if (format === "prometheus") return { written, format, selector: parseSelector(written) };
  return {
    written,
    format,
    ...(format === "json" ? parseJsonPath(written) : { path: parseYamlPath(written) }),
  };
}

// Python and others write these where JSON has no number. The first half skips over strings.
const NOT_A_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|(-?\b(?:NaN|Infinity|Inf)\b)/gis;

/** A null is no more a metric than NaN is, so the rest of the document can be read. */
async function withNulls(json: string, turn: Turn): Promise<string> {
  let [mended, from] = ["", 0];
  for (const { 1: word, index } of json.matchAll(NOT_A_NUMBER)) {
    if (turn.isOver) await turn.next();
    if (!word) continue;
    mended += `${json.slice(from, index)}null`;
    from = index + word.length;
  }
  return mended + json.slice(from);
}

async function parseLenientJson(
  url: URL,
  body: string,
  lines: boolean | undefined,
  turn: Turn,
): Promise<unknown> {
  const json = lines
    ? `[${body
        .split("\n")
        .filter((line) => line.trim())
        .join()}]`
    : body;
  if (turn.isOver) await turn.next();
  try {
    return JSON.parse(json);
  } catch {
    return parseJson(url, await withNulls(json, turn));
  }
}

async function yamlIn(url: URL, body: string, account?: Account): Promise<unknown> {
  const document = await parseYaml(body, url.host, account);
  if (document !== undefined) return document;
  throw misconfigured(`${url.host} did not answer with YAML; check the address and its path`);
}

async function find(location: Location, url: URL, body: string, account?: Account): Promise<unknown> {
  if (location.format === "prometheus") return findSample(location.selector, body, account);
  const turn = new Turn(account);
  const document = await (location.format === "json"
    ? parseLenientJson(url, body, location.lines, turn)
    : yamlIn(url, body, account));
  // Following the path can take as long as the parse did.
  if (turn.isOver) await turn.next();
  const found = follow(location.path, document);
  return typeof found === "string" ? (parseQuantity(found.trim()) ?? NaN) : found;
}

export async function valueIn(
  location: Location,
  url: URL,
  body: string,
  account?: Account,
): Promise<number> {
  const found = await find(location, url, body, account);
  if (found === undefined)
    throw misconfigured(`the answer from ${url.host} has nothing at ${location.written}`);
  return toMetricValue(found, `the value at ${location.written}`);
}
