// The two requests that rules make of Prometheus, a list of series and a query, and what is kept of the answers.
import { z } from "zod";
import {
  type Account,
  type Measurement,
  MetricError,
  misconfigured,
  type Sample,
} from "../../scalers/contract/index.js";
import { parseJson } from "../../scalers/kit/http/answers.js";
import type { HttpApi } from "../../scalers/kit/http/api.js";
import { isPartial, queryFailure, seriesIn } from "../../scalers/kit/http/prometheus-answer.js";
import { Turn } from "../../scalers/kit/in-turns.js";
import { SERIES_NAME } from "./promql.js";

export interface NamesQuestion {
  selector: string;
  /** How far back a series may have had its last sample. */
  maxAgeMs: number;
}

export interface ValuesQuestion {
  promql: string;
  post: boolean;
  /** A series is dropped if the first of these labels that it has names another namespace. */
  namespace?: { labels: readonly string[]; name: string };
  /** The label that names each series' object. An external metric has none. */
  objectLabel?: string;
}

/** Proxies commonly refuse a URL of over 8 KiB, and escapes can make a query three times as long. */
const LONGEST_QUERY_IN_URL = 2_000;

const nameList = z.object({ data: z.array(z.string()).nullish() });

/**
 * Asks for the names alone, so the answer does not grow with the number of series. They are kept as the text of
 * one label, which lets the cache hold them like any reading, against the memory budget.
 */
export async function readNames(
  api: HttpApi,
  { selector, maxAgeMs }: NamesQuestion,
  now: number,
): Promise<Measurement> {
  const search = { "match[]": selector, start: Math.floor((now - maxAgeMs) / 1000) };
  const response = await api.send({ path: "/api/v1/label/__name__/values", search });
  if (response.status !== 200) throw queryFailure(response.url, response);
  const { data } = api.check(nameList, parseJson(response.url, response.body));
  // A name goes into a query as it is, and any exporter can choose one.
  const names = (data ?? []).filter((name) => SERIES_NAME.test(name));
  return { samples: [{ value: names.length, labels: { names: names.join(" ") } }] };
}

/** One sample for each object whose value is known. Of several, the highest counts, so that none scales in wrongly. */
function byObject(samples: readonly Sample[], label: string): Measurement {
  const highest = new Map<string, number>();
  for (const { labels, value } of samples) {
    const name = labels?.[label];
    if (name !== undefined) highest.set(name, Math.max(highest.get(name) ?? -Infinity, value));
  }
  // What `or vector(0)` leaves describes no object, and is no mistake in the rule.
  const isFiller = ({ labels = {}, value }: Sample): boolean =>
    value === 0 && Object.keys(labels).length === 0;
  if (highest.size === 0 && !samples.every(isFiller))
    throw misconfigured(
      `no series of the result has the label ${label}; end metricsQuery with by (<<.GroupBy>>)`,
    );
  const known = [...highest].filter(([, value]) => Number.isFinite(value));
  if (known.length === 0 && highest.size > 0) throw notFinite();
  return { samples: known.map(([name, value]) => ({ value, labels: { name } })) };
}

const notFinite = (): MetricError =>
  new MetricError("UNAVAILABLE", "the query returns NaN or an infinity, so the value is unknown");

export async function readValues(
  api: HttpApi,
  question: ValuesQuestion,
  account: Account,
): Promise<Measurement> {
  const { promql: query, namespace, objectLabel } = question;
  const response = await api.send({
    path: "/api/v1/query",
    ...(question.post || query.length > LONGEST_QUERY_IN_URL
      ? {
          headers: { "content-type": "application/x-www-form-urlencoded" },
          body: String(new URLSearchParams({ query })),
        }
      : { search: { query } }),
  });
  const turn = new Turn(account);
  const found = seriesIn(response.url, response, "Prometheus");
  if (turn.isOver) await turn.next();
  // A query need not use <<.LabelMatchers>>, so the matcher for the namespace may never have reached it.
  const own = found.filter(
    ({ metric }) =>
      !namespace ||
      (namespace.labels.map((label) => metric[label]).find(Boolean) ?? namespace.name) === namespace.name,
  );
  // Number reads Prometheus' +Inf and -Inf as NaN, and so too a histogram, which has no value.
  const samples = own.map(({ metric, value }) => ({ labels: metric, value: Number(value?.[1]) }));
  const lowerBound = isPartial(response);
  if (objectLabel) return { ...byObject(samples, objectLabel), lowerBound };
  if (own.length === 0 && found.length > 0) {
    throw misconfigured(
      `every series of the result has another ${namespace?.labels.join(" or ")} label; to serve them in any namespace, set resources.namespaced: false`,
    );
  }
  // The HPA adds the series up, so leaving one out would give a lower number.
  if (samples.some(({ value }) => Number.isNaN(value))) throw notFinite();
  return { samples, lowerBound };
}
