import { type Account, invalidParameter, misconfigured, toMetricValue } from "../contract/index.js";
import { parseJson } from "../kit/http/answers.js";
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

function parseLenientJson(url: URL, body: string, lines = false): unknown {
  const json = lines
    ? `[${body
        .split("\n")
        .filter((line) => line.trim())
        .join()}]`
    : body;
  try {
    return JSON.parse(json);
  } catch {
    // A null is no more a metric than NaN is, so the rest of the document can be read.
    return parseJson(
      url,
      json.replace(NOT_A_NUMBER, (text, word) => (word ? "null" : text)),
    );
  }
}

async function yamlIn(url: URL, body: string): Promise<unknown> {
  const document = await parseYaml(body, url.host);
  if (document !== undefined) return document;
  throw misconfigured(`${url.host} did not answer with YAML; check the address and its path`);
}

async function find(location: Location, url: URL, body: string, account?: Account): Promise<unknown> {
  if (location.format === "prometheus") return findSample(location.selector, body, account);
  const found = follow(
    location.path,
    location.format === "json" ? parseLenientJson(url, body, location.lines) : await yamlIn(url, body),
  );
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
