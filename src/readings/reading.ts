// Makes what a scaler measured safe to hand to an HPA.
import { notOneSeries } from "../../scalers/contract/errors.js";
import {
  MAX_SERIES,
  type Measurement,
  MetricError,
  misconfigured,
  type Sample,
} from "../../scalers/contract/index.js";
import { roundToMilli } from "../../scalers/kit/quantity.js";
import type { Binding } from "../catalog/trigger.js";

/** The HPA sums thousandths in an int64, and reads an overflow as "scale to the minimum". */
export const MAX_VALUE = 1e15;

/** Each becomes a metric of the HPA, an entry in status and series on /metrics. */
const MAX_NAMED_METRICS = 100;

/** One object, so that an unchanged answer is recognized and not serialized again. */
export const NO_LABELS = Object.freeze({});

export interface Series {
  value: number;
  labels: Readonly<Record<string, string>>;
  /** The backend's value if it is below 0. It is served as 0, but a formula takes it as it is. */
  negative?: number;
  /** What the activation is compared with. */
  activity: number;
  /** The backend's count of finished items, which only grows unless the backend resets it. */
  completed?: number;
  surelyWaiting?: number;
  backlog?: number;
  consumers?: Sample["consumers"];
  metric?: Sample["metric"];
}

export interface Values {
  series: readonly Series[];
  /** What a person should know about how the values came about. */
  note?: string;
  /** Why a 0 may be false. See `whileAsleep`. */
  doubt?: string;
  /** The true values may be higher, and the note says why. They may scale out and wake, never in. */
  lowerBound?: boolean;
  /** Roughly the memory that the series take. */
  bytes: number;
}

export interface Reading extends Values {
  /** Wall time of arrival. */
  timestamp: number;
  /** On the monotonic clock. */
  begunAt: number;
  arrivedAt: number;
}

export const sumOf = (series: readonly { value: number }[]): number =>
  series.reduce((sum, { value }) => sum + value, 0);

/** A little work must not look like none, so a positive value never rounds to 0. */
export const servable = (value: number): number =>
  value > 0 ? Math.max(roundToMilli(Math.min(value, MAX_VALUE)), 0.001) : 0;

export function withCappedSum<T extends { value: number }>(series: readonly T[]): readonly T[] {
  const sum = sumOf(series);
  return sum <= MAX_VALUE
    ? series
    : series.map((each) => ({ ...each, value: Math.floor((each.value / sum) * MAX_VALUE) }));
}

type Shape = Pick<Binding, "scaler" | "series" | "allowsNoSeries"> & { needsTarget?: boolean };

function checkShape(
  { samples }: Measurement,
  { scaler, series, allowsNoSeries, needsTarget = true }: Shape,
): void {
  if (samples.length > MAX_SERIES) {
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the query returned ${samples.length} series, over the limit of ${MAX_SERIES}`,
    );
  }
  if (samples.length === 0 && !allowsNoSeries) throw misconfigured("the query returned no data");
  if (samples.some(({ value }) => !Number.isFinite(value)))
    throw misconfigured("the value is not a finite number");
  // NaN is not above any activation, so it would count as idle. Infinity means active whatever the activation.
  if (
    samples.some(
      ({ activity }) => activity !== undefined && activity !== Infinity && !Number.isFinite(activity),
    )
  )
    throw misconfigured("the activity is not a finite number");
  if (series === "many") return;
  if (scaler.backendNamesMetrics) {
    if (samples.length > MAX_NAMED_METRICS)
      throw misconfigured(
        `the backend names ${samples.length} metrics, over the limit of ${MAX_NAMED_METRICS}`,
      );
    if (samples.every(({ metric }) => metric && (!needsTarget || roundToMilli(metric.target) > 0))) return;
    throw misconfigured("the backend must give each metric a name and a target of at least 0.001");
  }
  if (samples.length > 1) throw notOneSeries(samples.length);
}

const SERIES_BYTES = 160;
const STRING_BYTES = 32;

// V8 stores a string with two bytes a character, unless all of it is Latin-1.
const bytesOfText = (text: string): number =>
  STRING_BYTES + text.length * (Buffer.byteLength(text) === text.length ? 1 : 2);

function bytesOf({ labels, metric }: Sample): number {
  let bytes = SERIES_BYTES + (metric ? bytesOfText(String(metric.name)) : 0);
  for (const name in labels) bytes += bytesOfText(name) + bytesOfText(String(labels[name]));
  return bytes;
}

export function toValues(measurement: Measurement, binding: Shape): Values {
  checkShape(measurement, binding);
  const { samples, noData, doubt, lowerBound } = measurement;
  const notes = [
    noData && (doubt ? `no data: ${doubt}` : "no data"),
    lowerBound && `a lower bound: ${lowerBound === true ? "not everything could be counted" : lowerBound}`,
    samples.some(({ value }) => value < 0) && "a negative value is served as 0",
    sumOf(samples.filter(({ value }) => value > 0)) > MAX_VALUE && "the value is capped at 1e15",
  ];
  return {
    series: samples.map(
      ({
        value,
        labels = NO_LABELS,
        activity = value,
        completed,
        surelyWaiting,
        backlog,
        consumers,
        metric,
      }) => ({
        value: servable(value),
        negative: value < 0 ? roundToMilli(Math.max(value, -MAX_VALUE)) : undefined,
        labels,
        activity,
        // A broken counter must not stop scaling on the value.
        completed: Number.isFinite(completed) && Number(completed) >= 0 ? completed : undefined,
        surelyWaiting: Number.isFinite(surelyWaiting) ? surelyWaiting : undefined,
        backlog: Number.isFinite(backlog) ? servable(Number(backlog)) : undefined,
        consumers,
        metric,
      }),
    ),
    note: notes.filter(Boolean).join("; ") || undefined,
    doubt,
    lowerBound: lowerBound ? true : undefined,
    bytes: samples.reduce((sum, sample) => sum + bytesOf(sample), 0),
  };
}
