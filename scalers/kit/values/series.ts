// Turns what a user's query gives into a measurement.
import { type Measurement, MetricError, type Sample } from "../../contract/index.js";

/** A series that the backend lists, with its value if it has one. */
export type Series = Partial<Sample>;

/** The text fields of a row, but for the one that holds its number. */
export function textLabels(row: Record<string, unknown>, valueField?: string): Record<string, string> {
  const isLabel = (field: [string, unknown]): field is [string, string] =>
    field[0] !== valueField && typeof field[1] === "string";
  return Object.fromEntries(Object.entries(row).filter(isLabel));
}

/**
 * A series without a value may only be late, so the others are then a lower bound. So they are if the backend
 * says that it cut the answer short. With no value at all the read fails, and `whenEmpty` is the message.
 */
export function measurementOf(series: readonly Series[], whenEmpty: string, isCutShort = false): Measurement {
  const samples = series.filter((each): each is Sample => each.value !== undefined);
  if (samples.length === 0) throw new MetricError("UNAVAILABLE", whenEmpty, { noSeries: !isCutShort });
  if (isCutShort) return { samples, lowerBound: "the backend gave only part of the query's result" };
  return samples.length < series.length
    ? { samples, lowerBound: "one of the query's series has no value" }
    : { samples };
}
