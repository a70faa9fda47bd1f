import { Histogram, type Registry } from "prom-client";
import { addTo } from "../base/counts.js";
import { pointsBy, registerScraped } from "../telemetry/scraped.js";

export class QueryMetrics {
  // prom-client validates and hashes labels on each call, so the counts are kept here.
  readonly #byCode = new Map<string, number>();
  readonly #duration: Histogram;

  constructor(registry: Registry) {
    registerScraped(registry, {
      name: "plimsoll_queries_total",
      help: "Metric queries, by HTTP status code.",
      type: "counter",
      points: () => pointsBy("code", this.#byCode),
    });
    this.#duration = new Histogram({
      name: "plimsoll_query_duration_seconds",
      help: "Time to answer a metric query, access checks included.",
      buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
      registers: [registry],
    });
  }

  record(code: number, seconds: number): void {
    addTo(this.#byCode, String(code), 1);
    this.#duration.observe(seconds);
  }
}
