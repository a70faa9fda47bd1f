// Reads the answer to an instant query, in Prometheus' format, which Loki shares. No error repeats text from it.
import { z } from "zod";
import { notOneSeries } from "../../contract/errors.js";
import {
  type Account,
  type Measurement,
  MetricError,
  misconfigured,
  toMetricValue,
  type TriggerContext,
} from "../../contract/index.js";
import { requireSeriesCount } from "../values/limits.js";
import { labelsSchema, parseJson, statusError, uncheckedList } from "./answers.js";
import type { HttpResponse } from "./client.js";
import type { ApiResponse } from "./connection.js";

const point = z.tuple([z.number(), z.string()]);
const series = z.object({ metric: labelsSchema.default({}), value: point.optional() });
const success = z.object({
  status: z.literal("success"),
  data: z.discriminatedUnion("resultType", [
    z.object({ resultType: z.literal("vector"), result: uncheckedList.nullable() }),
    z.object({ resultType: z.literal("scalar"), result: point }),
    z.object({ resultType: z.enum(["matrix", "string", "streams"]) }),
  ]),
});

type Series = z.output<typeof series>;

const NOT_FINITE = ["NaN", "+Inf", "-Inf"];
const REMEDIES = new Map([
  ["bad_data", "the query or a parameter is not valid"],
  ["execution", "the query could not be evaluated; try it in Prometheus to see why"],
  ["timeout", "the query took too long, so simplify it"],
  ["canceled", "the query was cancelled"],
  ["unavailable", "its storage is not ready"],
  ["internal", "see its log"],
]);

export function queryFailure(url: URL, { status, headers, body }: HttpResponse): MetricError {
  if (status === 401)
    return statusError(url, status, "check the credentials, and that authModes lists their mode");
  const type = /"errorType": ?"(\w+)"/.exec(body)?.[1] ?? "";
  const remedy = REMEDIES.get(type);
  const [, line, column] = /\b(\d{1,5}):(\d{1,5}): parse error/.exec(body) ?? [];
  const place = line === undefined ? "" : `, at line ${line}, column ${column}`;
  return statusError(url, status, remedy && `${type}: ${remedy}${place}`, headers);
}

export function seriesIn(url: URL, response: HttpResponse, service: string): Series[] {
  if (response.status < 200 || response.status > 299) throw queryFailure(url, response);
  const { data } = success.safeParse(parseJson(url, response.body)).data ?? {};
  const refuse = (): never => {
    throw misconfigured(`${url.host} did not answer as ${service} does; check serverAddress`);
  };
  switch (data?.resultType) {
    case "vector":
      requireSeriesCount(data.result?.length ?? 0, "aggregate with sum()");
      return (data.result ?? []).map((item) => series.safeParse(item).data ?? refuse());
    case "scalar":
      return [{ metric: {}, value: data.result }];
    case "matrix":
      throw misconfigured(
        "the query returns a range; reduce it with a function such as rate() or avg_over_time()",
      );
    case "streams":
      throw misconfigured(
        "the query returns log lines; count them with a function such as count_over_time()",
      );
    case "string":
      throw misconfigured("the query returns a string; it must return a number");
    default:
      return refuse();
  }
}

const identityOf = ({ metric }: Series): string =>
  Object.keys(metric)
    .sort()
    .map((name) => (name === "__name__" ? "" : `${name}=${metric[name]}\0`))
    .join("");

/** Drops the metric's name, unless it is all that tells two series apart. */
function dropNames(found: Series[]): void {
  const hasOneName = found.every(({ metric }) => metric.__name__ === found[0]?.metric.__name__);
  if (hasOneName || new Set(found.map(identityOf)).size === found.length)
    // After a `delete` or a copy, V8 keeps the labels in a hash table, which is slow and several times as large.
    for (const { metric } of found) Object.defineProperty(metric, "__name__", { enumerable: false });
}

/** Up to this many, the answer is parsed, and the host refuses it if it takes one. */
const FEW_SERIES = 100;
const LARGE_CHARACTERS = 2 ** 20;

/** Counts without parsing, which is far cheaper. The marker cannot be inside a label, whose quotes are escaped. */
function refuseTooMany(body: string, wanted: TriggerContext["series"]): void {
  const marker = '"metric":{';
  let count = 0;
  for (let at = body.indexOf(marker); at !== -1; at = body.indexOf(marker, at + 1)) count++;
  requireSeriesCount(count, "aggregate with sum()");
  if (wanted === "one" && count > FEW_SERIES) throw notOneSeries(count);
}

export async function readAnswer(
  response: ApiResponse,
  account: Account,
  ignoreNullValues: boolean,
  service = "Prometheus",
  wanted: TriggerContext["series"] = "many",
): Promise<Measurement> {
  refuseTooMany(response.body, wanted);
  const found = seriesIn(response.url, response, service);
  // Going through the labels can take as long as their parse did.
  const isLarge = response.body.length > LARGE_CHARACTERS;
  if (isLarge) await account.takeTurn();
  const values = found.map(({ value }) => {
    if (value === undefined) {
      throw misconfigured(
        "the query returns a histogram; reduce it with a function such as histogram_count()",
      );
    }
    return NOT_FINITE.includes(value[1]) ? undefined : toMetricValue(value[1], "the query's result");
  });
  if (!ignoreNullValues && (values.length === 0 || values.includes(undefined))) {
    const what = values.length === 0 ? "no series" : "NaN or an infinity";
    throw new MetricError(
      "UNAVAILABLE",
      `the query returns ${what}; if that means 0, set ignoreNullValues: "true"`,
      { noSeries: values.length === 0 && !isPartial(response) },
    );
  }
  if (values.length === 0) return { samples: [{ value: 0 }], noData: true };
  dropNames(found);
  // The host goes through them once more.
  if (isLarge) await account.takeTurn();
  const samples = found.map(({ metric }, index) => ({ value: values[index] ?? 0, labels: metric }));
  return values.includes(undefined) ? { samples, noData: true } : { samples };
}

/** Thanos warns of a store that did not answer, and VictoriaMetrics has a flag. PromQL's own warnings are advice. */
const PARTIAL = /"isPartial":\s*true|"warnings":\s*\[(\s*"PromQL (?:[^"\\]|\\.)*",)*\s*"(?!PromQL )/;

export const isPartial = ({ body }: Pick<HttpResponse, "body">): boolean => PARTIAL.test(body);
