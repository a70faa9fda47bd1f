// A DQL query on Grail. It is started, and then polled until it has a result.
import { setTimeout as delay } from "node:timers/promises";
import { uncheckedSeries } from "../kit/http/answers.js";
import { mapInTurns } from "../kit/in-turns.js";
import {
  type HttpApi,
  listOf,
  MAX_SERIES,
  type Measurement,
  measurementOf,
  MetricError,
  misconfigured,
  type Reader,
  type Sample,
  textLabels,
  toMetricValue,
  z,
} from "../kit/index.js";

export interface DqlQuery {
  dql: string;
  fetchSeconds: number;
  waitMs: number;
  tries?: number;
}

const PATH = "/platform/storage/query/v1/query";
/** Grail holds a request this long for the result, so most queries need no poll. */
const HOLD_MS = 5_000;
const SHORTEST_WAIT_MS = 100;
const remedies = {
  400: "check that query is valid DQL",
  403: "give the token storage:buckets:read, and the right to read the query's table",
  404: "check that host is the platform's, such as https://abc12345.apps.dynatrace.com",
  410: "the result was not fetched in time, so shorten queryPollingWait",
};

const words = z.string().default("");
const notification = z.object({ notificationType: words, severity: words, message: words });
const metadata = z.object({ grail: z.object({ notifications: listOf(notification).nullish() }).nullish() });

// The API's reference has the metadata in the result, and the tests of Dynatrace's CLI have it beside the result.
const progress = z.object({
  state: z.enum(["NOT_STARTED", "RUNNING", "SUCCEEDED", "RESULT_GONE", "CANCELLED", "FAILED"]),
  requestToken: z.string().nullish(),
  result: z.object({ records: uncheckedSeries, metadata: metadata.nullish() }).nullish(),
  metadata: metadata.nullish(),
});

/** Past a limit, Grail succeeds with what it has read so far. Not every deployment gives its notifications a type. */
const saysCutShort = ({ notificationType, severity, message }: z.infer<typeof notification>): boolean =>
  severity !== "INFO" && /limit|timeout|stopped/i.test(notificationType || message);

function sampleOf(item: unknown): Sample {
  const record = (item ?? {}) as Record<string, unknown>;
  const { r } = record;
  if (r === undefined) throw misconfigured("query must name its number r, as in summarize r = count()");
  if (r === null) throw misconfigured("r is null; if that means 0, add | fieldsAdd r = coalesce(r, 0)");
  // A long integer arrives as text.
  return { value: toMetricValue(r, "r"), labels: textLabels(record, "r") };
}

export async function readDql(
  api: HttpApi,
  query: DqlQuery,
  { signal, account }: Reader,
): Promise<Measurement> {
  const { dql, fetchSeconds, waitMs, tries = Infinity } = query;
  // One record more than the limit shows that there are too many.
  const limits = { fetchTimeoutSeconds: fetchSeconds, maxResultRecords: MAX_SERIES + 1 };
  const json = { query: dql, ...limits, requestTimeoutMilliseconds: HOLD_MS };
  let answer = await api.json(progress, { path: `${PATH}:execute`, json, remedies, alsoSucceeds: 202 });
  const search = { "request-token": answer.requestToken ?? "", "request-timeout-milliseconds": HOLD_MS };
  for (let polls = 0; answer.state !== "SUCCEEDED" || !answer.result; polls++) {
    if (["FAILED", "CANCELLED", "RESULT_GONE"].includes(answer.state))
      throw new MetricError("UNAVAILABLE", `the query ended as ${answer.state}; try it in Dynatrace`);
    if (polls >= tries)
      throw new MetricError("UNAVAILABLE", `no result after ${tries} polls; raise queryPollingTries`);
    if (polls > 0) await delay(Math.max(waitMs, SHORTEST_WAIT_MS), undefined, { signal });
    answer = await api.json(progress, { path: `${PATH}:poll`, search, remedies, alsoSucceeds: 202 });
  }

  const notifications = [answer.result, answer].flatMap((each) => each.metadata?.grail?.notifications ?? []);
  const whenEmpty = "the query gives no record; end it with summarize, which always gives one";
  const samples = await mapInTurns(answer.result.records, account, sampleOf);
  return measurementOf(samples, whenEmpty, notifications.some(saysCutShort));
}
