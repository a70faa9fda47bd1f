// One HTTP server with its credentials: what the reads of all its triggers share.
import type { IncomingHttpHeaders } from "node:http";
import { LRUCache } from "lru-cache";
import { abortable, type ConnectContext, misconfigured, type Reader } from "../../contract/index.js";
import { type Address, formatAddress } from "../net/address.js";
import { resolveAll } from "../net/resolve.js";
import type { TlsSettings } from "../net/tls.js";
import { signerFor, type Signing } from "../signer.js";
import { retryAfterMs } from "./answers.js";
import type { RequestSigner } from "./auth.js";
import { HttpClient, type HttpResponse } from "./client.js";
import { RateLimit } from "./rate-limit.js";
import type { ApiRequest } from "./request.js";

const MAX_REDIRECTS = 5;
const MAX_KEPT_CHARACTERS = 2 * 1024 * 1024;
/** Beside 401, AWS and Azure Storage refuse a token with 403, and Azure DevOps with its sign-in page. */
const REFUSALS = [401, 403, 203, 302];

/** Plain JSON, for an endpoint. */
export interface HttpServer {
  /** With any path and URL parameters that every request has. */
  url: string;
  /** Sent with every request. Names are in lower case. */
  headers?: Record<string, string>;
  tls?: TlsSettings;
  /** A cloud identity or an OAuth client that vouches for each request. */
  signing?: Signing;
  /** It is never reached through the egress proxy. */
  direct?: boolean;
  /**
   * A hosted service that rations calls. At any sign of its limit, all triggers with these credentials wait.
   * Without this they do so only if there are credentials, and a 403 or 429 says for how long.
   */
  rationed?: boolean;
}

export interface ApiResponse extends HttpResponse {
  url: URL;
}

/** The answer to a conditional request, as its schema left it. */
export interface KeptAnswer {
  schema: object;
  value: unknown;
  headers: IncomingHttpHeaders;
}

interface Closable {
  close(): Promise<void>;
}

export class HttpConnection {
  readonly url: URL;
  /** May be replaced with renewed credentials. */
  headers: Readonly<Record<string, string>>;
  readonly #http: HttpClient;
  readonly #signer: RequestSigner | undefined;
  #kept: LRUCache<string, KeptAnswer> | undefined;
  #companion: Closable | undefined;
  readonly #limit: RateLimit | undefined;

  constructor(
    private readonly server: HttpServer,
    private readonly lookup: ConnectContext["lookup"],
    signer?: RequestSigner,
    /** What `signer` was made from. */
    identity?: unknown,
  ) {
    this.#signer = signer ?? (server.signing && signerFor(server.signing, lookup));
    this.url = new URL(server.url);
    this.headers = server.headers ?? {};
    this.#http = new HttpClient(this.url.origin, server.tls ?? {}, lookup, server);
    const { origin, searchParams } = this.url;
    // Azure's shared access signature is in the URL.
    const credentials = [
      searchParams.get("sig"),
      ...Object.entries(this.headers),
      server.signing,
      server.tls?.cert,
      identity,
    ].filter(Boolean);
    // Triggers without credentials have nothing in common, and one of them must not be able to stop the others.
    if (server.rationed || credentials.length > 0)
      this.#limit = new RateLimit([origin, credentials], !!server.rationed);
  }

  get kept(): LRUCache<string, KeptAnswer> {
    return (this.#kept ??= new LRUCache({
      maxSize: MAX_KEPT_CHARACTERS,
      sizeCalculation: ({ value, headers }, url) => JSON.stringify([url, value, headers]).length,
    }));
  }

  /** The one client for another protocol of this server, such as gRPC. It is made on first use, and closes with this. */
  companion<T extends Closable>(create: (server: HttpServer, lookup: ConnectContext["lookup"]) => T): T {
    return (this.#companion ??= create(this.server, this.lookup)) as T;
  }

  /** Follows a few redirects within the origin of `url`. The response may have any status. */
  async send(url: URL, request: ApiRequest, { signal, account }: Reader): Promise<ApiResponse> {
    const body = request.json === undefined ? request.body : JSON.stringify(request.json);
    const method = request.method ?? (body === undefined ? "GET" : "POST");
    const unsigned = { ...this.headers, ...request.headers };
    if (request.json !== undefined) unsigned["content-type"] ??= "application/json";

    for (let redirects = 0, isRetry = false; redirects <= MAX_REDIRECTS;) {
      this.#limit?.refuseDuringPause();
      const headers = this.#signer
        ? await abortable(this.#signer.sign(url, unsigned, signal, { method, body }), signal)
        : unsigned;
      const sent = { url, headers, signal, account, sift: request.sift };
      const response = Object.assign(await this.#http.send(method, sent, body), { url });
      const next = redirectOf(method, response);
      if (next) {
        url = next;
        redirects++;
        continue;
      }
      this.#limit?.note(url, response);
      const isRefused = REFUSALS.includes(response.status) && retryAfterMs(response.headers) === undefined;
      if (isRetry || !isRefused || !this.#signer?.refused?.(headers)) return response;
      isRetry = true;
    }
    throw misconfigured(`${url.host} redirects more than ${MAX_REDIRECTS} times; give the final address`);
  }

  /** GETs `url` from one of the machines behind the server's name, such as a pod of a Service. */
  async sendTo(machine: Address, url: URL, reader: Reader): Promise<ApiResponse> {
    // The address comes from an answer, so `prepare` has not checked it.
    await abortable(resolveAll(this.lookup, machine.host), reader.signal);
    const direct = new URL(`${url.protocol}//${formatAddress(machine)}${url.pathname}${url.search}`);
    // With this header, TLS checks the machine's certificate against the server's name.
    return this.send(direct, { headers: { host: url.host } }, reader);
  }

  close(): void {
    this.#http.close();
    this.#signer?.close?.();
    void this.#companion?.close();
  }
}

function redirectOf(method: string, { url, status, headers }: ApiResponse): URL | undefined {
  // The older codes would turn a POST into a GET without its query.
  const follows = status === 307 || status === 308 || (method === "GET" && status >= 301 && status <= 303);
  const next = follows && headers.location ? URL.parse(headers.location, url.href) : null;
  return next?.origin === url.origin ? next : undefined;
}
