// Turns the rows of a SQL query into series.
import {
  type Account,
  MAX_SERIES,
  MetricError,
  misconfigured,
  type Sample,
  toMetricValue,
  type TriggerContext,
} from "../../contract/index.js";
import { mapInTurns } from "../in-turns.js";
import { MAX_CELLS, type Table } from "./driver.js";

const VALUE_COLUMN = "value";

function numberIn(cell: string | null | undefined): number {
  if (cell === null) throw misconfigured("the query returns NULL; if that means 0, write COALESCE(…, 0)");
  if (cell?.includes(":")) {
    throw misconfigured(
      "the query returns a time or text; convert it to seconds, as extract(epoch FROM …) does in PostgreSQL",
    );
  }
  return toMetricValue(cell, "the query's result");
}

async function labelledSamples({ columns, rows }: Table, account: Account): Promise<Sample[]> {
  const valueIndex = columns.indexOf(VALUE_COLUMN);
  if (valueIndex < 0) {
    throw misconfigured(
      `the query returns ${columns.length} columns; name the number with AS ${VALUE_COLUMN}`,
    );
  }
  if (new Set(columns).size < columns.length)
    throw misconfigured("two columns have one name; rename one with AS");
  if (rows.length > MAX_SERIES) {
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the query returns more than the limit of ${MAX_SERIES} rows`,
    );
  }
  if (rows.length * columns.length > MAX_CELLS)
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the query returns more than the limit of ${MAX_CELLS} cells`,
    );
  const identities = new Set<string>();
  const samples = await mapInTurns(rows, account, (row) => {
    identities.add(JSON.stringify(row.toSpliced(valueIndex, 1)));
    const labels = columns
      .map((name, index) => [name, index === valueIndex ? null : row[index]])
      .filter((label): label is [string, string] => typeof label[1] === "string");
    return { value: numberIn(row[valueIndex]), labels: Object.fromEntries(labels) };
  });
  if (identities.size < samples.length) {
    throw misconfigured("two rows have the same labels; combine them with GROUP BY");
  }
  return samples;
}

export async function samplesIn(
  table: Table,
  series: TriggerContext["series"],
  account: Account,
): Promise<Sample[]> {
  const { columns, rows } = table;
  if (columns.length === 0) throw misconfigured("the query returns no column; it must be a SELECT");
  // Otherwise it could pass for no pod being busy.
  if (rows[0] === undefined && typeof table.lowerBound === "string")
    throw new MetricError("UNAVAILABLE", `the query returns no row, and ${table.lowerBound}`);
  if (rows[0] === undefined) {
    throw misconfigured(
      columns.length === 1
        ? "the query returns no row; if that means 0, write SELECT COALESCE((…), 0)"
        : "the query returns no row; LEFT JOIN from a list of the labels, and write COALESCE(…, 0)",
      { noSeries: columns.length > 1 && columns.includes(VALUE_COLUMN) },
    );
  }
  if (columns.length === 1) return [{ value: numberIn(rows[0][0]) }];
  if (series === "many") return labelledSamples(table, account);
  throw misconfigured(`the query returns ${columns.length} columns; it must return one`);
}
