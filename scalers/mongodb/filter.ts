// Turns Extended JSON into the filter to send. JSON.parse alone would keep only the last of two equal keys, such as
// two $or, where the server takes both.
import { EJSON } from "bson";
import { misconfigured } from "../kit/index.js";

// The keys with which Extended JSON writes a value that JSON lacks.
const TYPED =
  /^\$(oid|date|number(Int|Long|Double|Decimal)|binary|uuid|timestamp|regularExpression|m(in|ax)Key|symbol)$/;
const STRING = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;

/** The library writes whatever a Map's `entries` yields, so this one can repeat a key. */
class Fields extends Map<string, unknown> {
  constructor(private readonly fields: [string, unknown][]) {
    super();
  }

  override entries(): MapIterator<[string, unknown]> {
    return this.fields.values();
  }
}

/** Puts a number and a space before each key, which makes it unique and keeps its place. */
function numbered(json: string): string {
  let count = 0;
  return json.replace(STRING, (whole, text: string, colon?: string) =>
    colon ? `"${count++} ${text}":` : whole,
  );
}

const fieldsOf = (object: object): [string, unknown][] =>
  Object.entries(object).map(([key, value]) => [key.slice(key.indexOf(" ") + 1), value]);

const unnumbered = (value: unknown): unknown =>
  typeof value === "object" && value !== null
    ? Object.fromEntries(fieldsOf(value).map(([key, inner]) => [key, unnumbered(inner)]))
    : value;

function typedValue(value: object): unknown {
  const written = unnumbered(value) as Record<string, unknown>;
  const { $binary: base64, $type: subType } = written;
  // The library reads only the newer form of a binary value.
  const typed: unknown = EJSON.deserialize(
    typeof base64 === "string" ? { $binary: { base64, subType } } : written,
    { relaxed: false },
  );
  if (typed instanceof Date && Number.isNaN(typed.getTime())) throw new Error("not a date");
  return typed;
}

/** The library would read the operator $regex as a value too, and drop the operators beside it. */
function withTypes(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withTypes);
  const fields = fieldsOf(value);
  if (fields.some(([key]) => TYPED.test(key))) return typedValue(value);
  return new Fields(fields.map(([key, inner]) => [key, withTypes(inner)]));
}

/** `query` is valid JSON. */
export function filterIn(query: string): unknown {
  try {
    return withTypes(JSON.parse(numbered(query)));
  } catch {
    throw misconfigured(
      "query holds a value that is not valid Extended JSON; check each $oid, $date and the like",
    );
  }
}
