// Turns a response into a value or an error. No error quotes the body: whoever writes a definition could
// otherwise read any service in the cluster.
import { type IncomingHttpHeaders, STATUS_CODES } from "node:http";
import { z } from "zod";
import { MAX_SERIES, MetricError, misconfigured } from "../../contract/index.js";

// Some services give the end of a rate limit as a Unix time, and others as the seconds until then.
const EARLIEST_UNIX_TIME = 1e9;

/** Dynatrace gives that time in microseconds. */
const inSeconds = (time: number): number =>
  time > EARLIEST_UNIX_TIME * 1000 && Number.isFinite(time) ? inSeconds(time / 1000) : time;

/** How long the server asks to be left alone, by `Retry-After` or by a used-up `X-RateLimit`. */
export function retryAfterMs(headers: IncomingHttpHeaders, now = Date.now()): number | undefined {
  // A time is on the server's clock, which may differ from ours.
  const serverNow = Date.parse(headers.date ?? "") || now;
  const after = headers["retry-after"];
  const reset = Number(headers["x-ratelimit-remaining"] === "0" ? headers["x-ratelimit-reset"] : NaN);
  const untilRetry = after ? Number(after) * 1000 || Date.parse(after) - serverNow : NaN;
  const untilReset = inSeconds(reset) * 1000 - (reset > EARLIEST_UNIX_TIME ? serverNow : 0);
  return [untilRetry, untilReset].find((wait) => wait > 0 && Number.isFinite(wait));
}

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return "check the credentials";
  if (status === 404) return "check the address and its path";
  return status >= 300 && status < 400 ? "this redirect is not followed, so give the final address" : "";
}

/** With the response's headers, the error also carries any request to wait. */
export function statusError(
  url: URL,
  status: number,
  remedy?: string,
  headers: IncomingHttpHeaders = {},
): MetricError {
  const answered = `${url.host} answered ${status} ${STATUS_CODES[status] ?? ""}`.trim();
  // GitHub reports a rate limit with 403.
  const wait = [403, 429, 503].includes(status) ? retryAfterMs(headers) : undefined;
  if (wait !== undefined) {
    const advice = status === 503 ? "it asks for a pause" : "its rate limit is used up, so poll less often";
    return new MetricError("UNAVAILABLE", `${answered}; ${advice}`, { retryAfterMs: wait });
  }
  const advice = remedy ?? adviceFor(status);
  const passing = status >= 500 || status === 429 || status === 408;
  return new MetricError(
    passing ? "UNAVAILABLE" : "FAILED_PRECONDITION",
    answered + (advice && `; ${advice}`),
  );
}

export function parseJson(url: URL, body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    // The parser's own message quotes the body.
    throw misconfigured(`${url.host} did not answer with JSON; check the address and its path`);
  }
}

/** Every value is text, an attribute's name starts with `@`, and names lose their namespace prefix. */
export async function parseXml(url: URL, body: string): Promise<unknown> {
  const { XMLParser } = await import("fast-xml-parser");
  const parser = new XMLParser({
    parseTagValue: false,
    removeNSPrefix: true,
    ignoreAttributes: false,
    attributeNamePrefix: "@",
  });
  try {
    // A DOCTYPE can define entities that expand without limit. Validation catches a document that was cut short.
    if (!body.includes("<!DOCTYPE")) return parser.parse(body, true);
  } catch {
    // The parser's own message quotes the body.
  }
  throw misconfigured(`${url.host} did not answer with XML; check the address and its path`);
}

/** A list whose items are not looked at. */
export const uncheckedList = z.custom<unknown[]>(Array.isArray);

/**
 * Use it in place of `z.array`, which would gather an issue for each of a million bad items.
 * This checks the length first, and stops at the first bad item.
 */
export function listOf<T>(item: z.ZodType<T>, most = MAX_SERIES): z.ZodType<T[]> {
  return uncheckedList.transform((items, context) => {
    if (items.length > most) {
      const message = `the answer lists ${items.length} items and the limit is ${most}; ask for less`;
      throw new MetricError("RESOURCE_EXHAUSTED", message);
    }
    const checked: T[] = [];
    for (const each of items) {
      const result = item.safeParse(each);
      if (!result.success) {
        context.addIssue({ code: "custom" });
        return z.NEVER;
      }
      checked.push(result.data);
    }
    return checked;
  });
}

/** A list of series, each of which is checked later, in `mapInTurns`. */
export const uncheckedSeries = listOf(z.unknown());

/** Far cheaper than `z.record`, which copies the labels into a hash table. */
export const labelsSchema = z.custom<Record<string, string>>(
  (value) =>
    typeof value === "object" &&
    value !== null &&
    Object.values(value).every((text) => typeof text === "string"),
);

/** An XML element that may appear any number of times. */
export function repeated<T>(item: z.ZodType<T>, most?: number): z.ZodType<T[]> {
  return z.preprocess((found) => [found].flat(), listOf(item, most)).default([]);
}
