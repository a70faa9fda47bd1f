// InfluxDB 2 answers a Flux query in annotated CSV. Its maker's library opens its own connections, which would
// bypass the checks on addresses and sizes.
import { Turn } from "../kit/in-turns.js";
import { type Account, type HttpApi, MetricError, misconfigured, toMetricValue } from "../kit/index.js";
import { requireFewCells, type Row } from "./rows.js";

/** They are in the group key, and do not tell one series from another. */
const NOT_LABELS = ["_start", "_stop", "_time", "_value"];

const notCsv = (): MetricError =>
  misconfigured("the server did not answer as InfluxDB 2 does; check serverURL");

// csv-parse sees no limit until a line ends, and 8 MB of commas hold the thread for seconds there.
function* linesOf(csv: string): Generator<string[]> {
  let cells: string[] = [];
  const cell = /("[^"]*(?:""[^"]*){0,1000}"|[^",\r\n]*)(,|\r?\n|$)/y;
  for (let count = 0; cell.lastIndex < csv.length; count++) {
    requireFewCells(count);
    const [, text, end] = cell.exec(csv) ?? [];
    if (text === undefined) throw notCsv();
    cells.push(text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text);
    if (end === ",") continue;
    yield cells;
    cells = [];
  }
  if (cells.length > 0) yield [...cells, ""];
}

/** Each table starts with its annotations, which say which columns are in its group key, and then its header. */
export async function rowsIn(csv: string, account: Account): Promise<Row[]> {
  const turn = new Turn(account);
  const rows: (Row & { result?: string })[] = [];
  let defaults: string[] = [];
  let isGrouped: string[] | undefined;
  let columns: string[] | undefined;
  for (const cells of linesOf(csv)) {
    if (turn.isOver) await turn.next();
    if (cells.length === 1 && cells[0] === "") continue;
    if (cells[0]?.startsWith("#")) {
      if (cells[0] === "#group") isGrouped = cells;
      if (cells[0] === "#default") defaults = cells;
      columns = undefined;
    } else if (!isGrouped || cells.length !== isGrouped.length) {
      throw notCsv();
    } else if (!columns) {
      columns = cells;
      // A query that fails after its first rows has already been answered with 200.
      if (columns[1] === "error")
        throw new MetricError("UNAVAILABLE", "the query failed; try it in InfluxDB");
      if (!columns.includes("_value"))
        throw misconfigured("the query must put its number in the column _value");
    } else {
      const labels: Record<string, string> = {};
      const row: (typeof rows)[number] = { labels, result: cells[1] || defaults[1] };
      for (const [index, name] of columns.entries()) {
        const text = cells[index] ?? "";
        if (name === "_value" && text !== "") row.value = toMetricValue(text, "_value");
        if (name === "_time") row.time = Date.parse(text) || undefined;
        if (isGrouped[index] === "true" && !NOT_LABELS.includes(name)) labels[name] = text;
      }
      rows.push(row);
    }
  }
  // Each yield() is a result, and the series of two may have equal group keys.
  if (rows.every(({ result }) => result === rows[0]?.result)) return rows;
  return rows.map(({ result = "", ...row }) => ({ ...row, labels: { ...row.labels, result } }));
}

export async function readFlux(api: HttpApi, text: string, org: string, account: Account): Promise<Row[]> {
  const { body } = await api.text({
    path: "/api/v2/query",
    search: { org },
    headers: { accept: "application/csv" },
    json: { query: text, type: "flux", dialect: { annotations: ["datatype", "group", "default"] } },
    remedies: {
      400: "check that query is valid Flux",
      401: "check authToken",
      404: "check organizationName, the query's bucket, and that authToken may read it",
    },
  });
  return rowsIn(body, account);
}
