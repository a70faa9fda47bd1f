// The requests of one read. Each has the read's deadline, and counts against its namespace's memory.
import type { IncomingHttpHeaders } from "node:http";
import type { z } from "zod";
import { MetricError, misconfigured, type Reader } from "../../contract/index.js";
import { parseJson, parseXml, statusError } from "./answers.js";
import type { ApiResponse, HttpConnection } from "./connection.js";
import { type ApiRequest, nextLink, urlOf } from "./request.js";

const MAX_PAGES = 100;
/** Those that lead to the next page. GitHub's others are ten times the size of an empty list's entry. */
const KEPT_HEADER = /^etag$|link|token|next|page|cursor/;

type Format = "json" | "xml";

export interface Paging<T> {
  /** What to change in the request to get the next page, or `undefined` at the last. The default follows `Link`. */
  next?(this: void, page: T, headers: IncomingHttpHeaders, pagesRead: number): ApiRequest | undefined;
  format?: Format;
  /** Past this many the list fails, which `countInTime` takes as a lower bound. The default is 100. */
  maxPages?: number;
}

export class HttpApi {
  constructor(
    readonly connection: HttpConnection,
    /** Completes "did not answer as … does". */
    private readonly service: string,
    private readonly reader: Reader,
  ) {}

  /** The same server, for calls that end with another signal. */
  within(reader: Reader): HttpApi {
    return new HttpApi(this.connection, this.service, reader);
  }

  /** A successful JSON answer that fits the schema. */
  async json<T>(schema: z.ZodType<T>, request: ApiRequest = {}): Promise<T> {
    return (await this.#document("json", schema, request)).value;
  }

  /** A successful XML answer that fits the schema. See `parseXml` for its shape. */
  async xml<T>(schema: z.ZodType<T>, request: ApiRequest = {}): Promise<T> {
    return (await this.#document("xml", schema, request)).value;
  }

  /** Every page of a list, in order. */
  async *pages<T>(
    schema: z.ZodType<T>,
    first: ApiRequest,
    paging: Paging<NoInfer<T>> = {},
  ): AsyncIterable<T> {
    const { next = nextLink, format = "json", maxPages = MAX_PAGES } = paging;
    for (let request = first, count = 1; count <= maxPages; count++) {
      const { value, headers } = await this.#document(format, schema, request);
      yield value;
      const change = next(value, headers, count);
      if (!change) return;
      // A link is a whole URL. Anything else adds to the first request's parameters.
      const search = change.url === undefined ? { ...first.search, ...change.search } : change.search;
      request = { ...first, ...change, search };
    }
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the list from ${this.connection.url.host} has more than ${maxPages} pages; narrow what the trigger asks for`,
    );
  }

  /** A successful answer, unparsed. */
  async text(request: ApiRequest = {}): Promise<ApiResponse> {
    return successful(await this.send(request), request);
  }

  /** An answer with any status. */
  async send(request: ApiRequest = {}): Promise<ApiResponse> {
    return this.connection.send(urlOf(this.connection.url, request), request, this.reader);
  }

  /** For a part of an answer, or one from `send`. */
  check<T>(schema: z.ZodType<T>, value: unknown): T {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const { host } = this.connection.url;
    throw misconfigured(`${host} did not answer as ${this.service} does; check the address and its path`);
  }

  async #document<T>(
    format: Format,
    schema: z.ZodType<T>,
    request: ApiRequest,
  ): Promise<{ value: T; headers: IncomingHttpHeaders }> {
    const { connection } = this;
    const url = urlOf(connection.url, request);
    const found = request.conditional ? connection.kept.get(url.href) : undefined;
    const kept = found?.schema === schema ? found : undefined;
    const headers = { ...request.headers, ...(kept && { "if-none-match": String(kept.headers.etag) }) };
    const response = await connection.send(url, { ...request, headers }, this.reader);
    if (kept && response.status === 304) {
      return { value: kept.value as T, headers: { ...kept.headers, ...response.headers } };
    }

    const { body } = successful(response, request);
    const value = this.check(schema, format === "json" ? parseJson(url, body) : await parseXml(url, body));
    if (request.conditional && response.headers.etag) {
      const needed = Object.entries(response.headers).filter(([name]) => KEPT_HEADER.test(name));
      connection.kept.set(url.href, { schema, value, headers: Object.fromEntries(needed) });
    }
    return { value, headers: response.headers };
  }
}

function successful(response: ApiResponse, { remedies, alsoSucceeds }: ApiRequest): ApiResponse {
  const { url, status, headers } = response;
  // The other 2xx codes are not a whole answer. Azure DevOps, for one, sends its login page with 203.
  if (status === 200 || status === 201 || status === alsoSucceeds) return response;
  throw statusError(url, status, remedies?.[status], headers);
}
