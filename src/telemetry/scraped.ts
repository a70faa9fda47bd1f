// Metrics that are worked out at each scrape. Nothing is kept between scrapes, so they cost no memory or CPU
// meanwhile, and a deleted object leaves no series behind.
import { Gauge, type Registry } from "prom-client";

export interface Point {
  labels: Record<string, string | number>;
  value: number;
}

export interface ScrapedMetric {
  name: string;
  help: string;
  type?: "gauge" | "counter";
  /** Other work may run between two groups. Metrics that are registered in a row without one are a group too. */
  group?: string;
  /** No two may have the same labels. */
  points: () => Point[];
}

/** By the gauge that stands for each in a registry. */
export const scrapedMetrics = new WeakMap<object, ScrapedMetric>();

export function registerScraped(registry: Registry, metric: ScrapedMetric): void {
  const { name, help, type = "gauge", points } = metric;
  const get = (): Promise<object> =>
    Promise.resolve({ name, help, type, aggregator: "sum", values: points() });
  scrapedMetrics.set(Object.assign(new Gauge({ name, help, registers: [registry] }), { get }), metric);
}

/** A gauge that is 1 or 0. */
export const registerFlag = (registry: Registry, name: string, help: string, isSet: () => boolean): void =>
  registerScraped(registry, { name, help, points: () => [{ labels: {}, value: Number(isSet()) }] });

/** One point for each value of the label. */
export const pointsBy = (label: string, values: Iterable<[string, number]>): Point[] =>
  Array.from(values, ([key, value]) => ({ labels: { [label]: key }, value }));
