import { Counter, Histogram, type Registry } from "prom-client";

export class QueryMetrics {
  // prom-client validates and hashes labels on each call, so counts reach it only at a scrape.
  readonly #unscraped = new Map<number, number>();
  readonly #duration: Histogram;

  constructor(registry: Registry) {
    const queries = new Counter({
      name: "plimsoll_queries_total",
      help: "Metric queries, by HTTP status code.",
      labelNames: ["code"],
      registers: [registry],
      collect: (): void => {
        for (const [code, count] of this.#unscraped) queries.inc({ code }, count);
        this.#unscraped.clear();
      },
    });
    this.#duration = new Histogram({
      name: "plimsoll_query_duration_seconds",
      help: "Time to answer a metric query, access checks included.",
      buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
      registers: [registry],
    });
  }

  record(code: number, seconds: number): void {
    this.#unscraped.set(code, (this.#unscraped.get(code) ?? 0) + 1);
    this.#duration.observe(seconds);
  }
}
