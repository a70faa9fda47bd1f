// The text of /metrics, in parts. With thousands of objects, `registry.metrics()` holds the thread for so long that
// reads time out, and builds the whole text in memory several times over.
import { setImmediate } from "node:timers/promises";
import type { Registry } from "prom-client";
import { type Point, type ScrapedMetric, scrapedMetrics } from "./scraped.js";

const LINES_PER_PART = 500;
const SPECIAL = /[\\"\n]/;

const escaped = (text: string): string =>
  SPECIAL.test(text) ? text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n") : text;

function lineOf(name: string, { labels, value }: Point): string {
  let pairs = "";
  for (const key in labels) pairs += `${pairs && ","}${key}="${escaped(String(labels[key]))}"`;
  return `${name}${pairs && `{${pairs}}`} ${String(value).replace("Infinity", "Inf")}\n`;
}

async function* partsOf(texts: string[], scraped: [ScrapedMetric, Point[]][]): AsyncGenerator<string> {
  yield `${texts.join("\n")}\n`;
  for (const [{ name, help, type = "gauge" }, points] of scraped) {
    yield `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
    for (let from = 0; from < points.length; from += LINES_PER_PART) {
      if (from > 0) await setImmediate();
      yield points
        .slice(from, from + LINES_PER_PART)
        .map((point) => lineOf(name, point))
        .join("");
    }
  }
}

/** The values are all taken before this resolves, and those of one group are of one moment. */
export async function exposition(registry: Registry): Promise<AsyncIterable<string>> {
  const scraped: [ScrapedMetric, Point[]][] = [];
  const texts: Promise<string>[] = [];
  let group: string | undefined;
  for (const registered of registry.getMetricsAsArray()) {
    const metric = scrapedMetrics.get(registered);
    if (metric?.group !== group) await setImmediate();
    group = metric?.group;
    if (metric) scraped.push([metric, metric.points()]);
    else texts.push(registry.getSingleMetricAsString(registered.name));
  }
  return partsOf(await Promise.all(texts), scraped);
}
