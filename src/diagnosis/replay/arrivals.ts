// The items that arrive in each second, from a `seconds,arrivals` file or from a recorded rate.
import { parse } from "csv-parse/sync";
import { messageOf } from "../../../scalers/contract/index.js";
import { parseDecimal } from "../../../scalers/contract/values.js";
import { readText } from "../../sources/manifest-files.js";
import { seededRandom } from "./queue.js";

export interface Bucket {
  /** In seconds. */
  start: number;
  seconds: number;
  arrivals: number;
}

const MAX_DAYS = 31;
const MAX_ITEMS = 200_000_000;
/** The year 2286. Grafana and JavaScript write times in milliseconds, which are far above this. */
const MAX_UNIX_SECONDS = 1e10;

export function requireSimulable(seconds: number, items = 0): void {
  if (seconds > MAX_DAYS * 86_400)
    throw new Error(`the arrivals span ${Math.ceil(seconds / 86_400)} days, and the limit is ${MAX_DAYS}`);
  if (items > MAX_ITEMS)
    throw new Error(
      `that is ${Math.round(items).toLocaleString("en")} arrivals, and the limit is ${MAX_ITEMS.toLocaleString("en")}; ` +
        "replay a shorter time, or divide the arrivals, the pod rate and the threshold by the same number",
    );
}

/** Each item gets a random second of its bucket. Fractions of an item carry over to the next bucket. */
export function spread(buckets: readonly Bucket[], length: number): Uint32Array {
  requireSimulable(
    length,
    buckets.reduce((sum, { arrivals }) => sum + arrivals, 0),
  );
  const perSecond = new Uint32Array(length);
  const random = seededRandom(2);
  let due = 0.5;
  for (const { start, seconds, arrivals } of buckets)
    for (due += arrivals; due >= 1; due--) (perSecond[Math.floor(start + random() * seconds)] as number)++;
  return perSecond;
}

/** Spreadsheets that separate with semicolons write `0,5`, and may write `1.234` for a thousand and more. */
function numberIn(cell: string, isDecimalComma: boolean): number | undefined {
  if (isDecimalComma && /^[1-9]\d{0,2}[.,]\d{3}$/.test(cell)) return undefined;
  return parseDecimal(isDecimalComma ? cell.replace(",", ".") : cell);
}

function rowsOf(text: string): { line: number; start: number; arrivals: number }[] {
  const lines = text.split(/\r\n?|\n/);
  const headerAt = lines.findIndex(
    (line) => /\bseconds\b/i.test(line) && /\barrivals\b/i.test(line) && /[,;\t|]/.test(line),
  );
  const first = lines[Math.max(headerAt, 0)] ?? "";
  const delimiter = ["\t", ";", "|"].find((each) => first.includes(each)) ?? ",";
  // A title or a comment is blanked and not removed, so that lines keep their numbers.
  const table = lines
    .map((line, index) => (index < headerAt || line.startsWith("# ") ? "" : line))
    .join("\n");
  const records = parse(table, {
    delimiter,
    trim: true,
    relax_column_count: true,
    skip_empty_lines: true,
    info: true,
  }) as unknown as { record: string[]; info: { lines: number } }[];
  const header = headerAt < 0 ? ["seconds", "arrivals"] : (records.shift()?.record ?? []);
  const columns = [/\bseconds\b/i, /\barrivals\b/i].map((name) =>
    header.findIndex((cell) => name.test(cell)),
  );
  return records
    .filter(({ record }) => record.some((cell) => cell !== ""))
    .map(({ record, info: { lines: line } }) => {
      if (record.slice(header.length).some((cell) => cell !== ""))
        throw new Error(
          `line ${line} has ${record.length} columns, and not ${header.length}; write numbers such as 1234.5`,
        );
      const [start = 0, arrivals = 0] = columns.map((column) => {
        const cell = record[column] ?? "";
        const value = numberIn(cell, delimiter === ";");
        if (value !== undefined && value >= 0) return value;
        const remedy = headerAt < 0 ? "the header must be seconds,arrivals" : "write a number such as 1234";
        throw new Error(
          `line ${line} has ${JSON.stringify(cell.slice(0, 40))} for ${header[column]}; ${remedy}`,
        );
      });
      if (start >= MAX_UNIX_SECONDS)
        throw new Error(
          `line ${line} has ${start} for seconds, which looks like milliseconds or less; write seconds`,
        );
      return { line, start, arrivals };
    });
}

/** A bucket is as long as most rows are apart, so a row that is left out counts as no arrivals. */
export function parseArrivals(text: string, warn: (message: string) => void): Bucket[] {
  const rows = rowsOf(text).sort((a, b) => a.start - b.start);
  if (rows.length < 2) throw new Error("it needs at least two rows of seconds,arrivals");
  const counts = new Map<number, number>();
  const gaps = rows.slice(1).map(({ line, start }, index) => {
    const gap = Math.round((start - (rows[index]?.start ?? 0)) * 1000) / 1000;
    if (gap === 0) throw new Error(`line ${line} repeats the second ${start}; add up its rows`);
    counts.set(gap, (counts.get(gap) ?? 0) + 1);
    return gap;
  });
  const usual = [...counts].sort((a, b) => b[1] - a[1] || a[0] - b[0])[0]?.[0] ?? 1;
  if (gaps.some((gap) => gap >= 2 * usual))
    warn(
      `most rows of the arrivals are ${usual} s apart; where they are further apart, nothing arrives in between`,
    );
  return rows.map(({ start, arrivals }, index) => ({
    start,
    arrivals,
    seconds: Math.min(gaps[index] ?? usual, usual),
  }));
}

export async function readArrivals(path: string, warn: (message: string) => void): Promise<Bucket[]> {
  try {
    const text = await readText(path);
    if (text.includes("\0")) throw new Error("it is not UTF-8 text; save it as CSV in UTF-8");
    return parseArrivals(text, warn);
  } catch (error) {
    throw new Error(`--arrivals ${path}: ${messageOf(error)}`, { cause: error });
  }
}
