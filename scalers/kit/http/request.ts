// What a scaler asks of an HTTP API, and the URL that this comes to.
import type { IncomingHttpHeaders } from "node:http";
import { misconfigured } from "../../contract/index.js";
import type { HttpRequest } from "./transport.js";

type Scalar = string | number | boolean;

export interface ApiRequest {
  /** Goes after the server's own path. Build it with `urlPath` if it holds a user's text. */
  path?: string;
  /** In place of `path`: a whole URL, such as a link to the next page. It must be on the same server. */
  url?: string;
  /** URL parameters. A list repeats its name, and `undefined` is left out. */
  search?: Readonly<Record<string, Scalar | readonly Scalar[] | undefined>>;
  /** GET, or POST if there is a body. The request must be safe to repeat. */
  method?: string;
  /** Names are in lower case. */
  headers?: Readonly<Record<string, string>>;
  /** A body to send as JSON. */
  json?: unknown;
  body?: string;
  /** What to tell the user for an HTTP status, such as `{ 404: "check queueName" }`. */
  remedies?: Readonly<Record<number, string>>;
  /** A status that counts as success beside 200 and 201, such as 202 for a query that has only started. */
  alsoSucceeds?: number;
  /** Keep the answer with its ETag, and next time ask only whether it has changed. */
  conditional?: boolean;
  /** Takes out of a successful answer, as it arrives, what need not be kept. See `readLongList`. */
  sift?: HttpRequest["sift"];
}

/** As in urlPath`/queues/${name}`: each value stays one segment, whatever characters it has. */
export function urlPath(fixed: TemplateStringsArray, ...values: Scalar[]): string {
  const segments = values.map((value) => {
    // No escape stops a URL parser from reading these as steps through the path.
    if (/^\.{0,2}$/.test(String(value))) throw misconfigured(`"${value}" cannot be a name in a URL's path`);
    return encodeURIComponent(value);
  });
  return String.raw({ raw: fixed }, ...segments);
}

export function urlOf(server: URL, { path, url: whole, search }: ApiRequest): URL {
  const url = whole === undefined ? new URL(server) : (URL.parse(whole) ?? URL.parse(whole, server.href));
  // The credentials are for this server only, and only its address has been checked.
  if (url?.origin !== server.origin) {
    throw misconfigured(`${server.host} links to another server, and that link is not followed`);
  }
  if (path !== undefined && whole === undefined) url.pathname = server.pathname.replace(/\/$/, "") + path;
  if (search) {
    const parameters = new URLSearchParams(url.search);
    for (const [name, value] of Object.entries(search)) {
      if (value === undefined) continue;
      parameters.delete(name);
      for (const each of [value].flat()) parameters.append(name, String(each));
    }
    // A signature such as SigV4 does not read "+" as a space.
    url.search = parameters.toString().replaceAll("+", "%20");
  }
  return url;
}

/** The page that a `Link` header calls next. */
export function nextLink(_page: unknown, headers: IncomingHttpHeaders): ApiRequest | undefined {
  const url = /<([^<>]*)>[^<]*?\brel="?next\b/.exec(String(headers.link))?.[1];
  return url === undefined ? undefined : { url, search: undefined };
}
