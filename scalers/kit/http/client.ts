// The transport under every HTTP call that a scaler makes. Scalers use it through `HttpApi`.
import type { IncomingHttpHeaders } from "node:http";
import type { LookupFunction } from "node:net";
import { chargeBytes, MAX_RESPONSE_BYTES, messageOf, MetricError, takeTurn } from "../../contract/index.js";
import { formatAddress } from "../net/address.js";
import { addressOf, proxyFor } from "../net/proxy.js";
import { tlsOptions, type TlsSettings } from "../net/tls.js";
import { responseTooLarge } from "../values/limits.js";
import { DirectTransport, type HttpRequest, type Transport } from "./transport.js";

export type { HttpRequest };

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/**
 * Keep-alive requests to one origin, through the egress proxy if it has one. It follows no redirect, which could
 * take credentials elsewhere.
 */
export class HttpClient {
  readonly #transport: Promise<Transport>;
  /** For messages. */
  readonly #route: string;

  constructor(origin: string, tls: TlsSettings, lookup: LookupFunction, { direct = false } = {}) {
    const url = new URL(origin);
    const secure = url.protocol === "https:" ? tlsOptions(tls) : undefined;
    const proxy = direct ? undefined : proxyFor(secure ? "https" : "http", addressOf(url));
    this.#route = proxy ? ` through the proxy ${formatAddress(proxy)}` : "";
    this.#transport = proxy
      ? import("./proxied.js").then(
          ({ ProxiedTransport }) => new ProxiedTransport(proxy, secure ?? {}, lookup),
        )
      : Promise.resolve(new DirectTransport(secure, lookup));
    // A request reports the failure.
    this.#transport.catch(() => {});
  }

  get(request: HttpRequest): Promise<HttpResponse> {
    return this.send("GET", request);
  }

  /** Only for requests that are safe to repeat. */
  async send(method: string, request: HttpRequest, body?: string | Uint8Array): Promise<HttpResponse> {
    const { url, signal } = request;
    // Firewalls in front of hosted backends refuse a request that has none.
    const headers = { "user-agent": "plimsoll", ...request.headers };
    try {
      const response = await (await this.#transport).start(method, { url, headers, signal }, body);
      return {
        status: response.status,
        headers: response.headers,
        body: await readBounded(response.body, signal),
      };
    } catch (error) {
      if (error instanceof MetricError) throw error;
      throw new MetricError("UNAVAILABLE", `cannot read from ${url.host}${this.#route}: ${messageOf(error)}`);
    }
  }

  close(): void {
    this.#transport.then((transport) => transport.close()).catch(() => {});
  }
}

const utf8 = new TextDecoder();

/** The caller will parse the answer, which from this size on takes milliseconds. */
const LARGE_BYTES = 128 * 1024;

/** Node reads all that every socket has before it does anything else, so large downloads take turns too. */
const BYTES_PER_TURN = 512 * 1024;

/** What a parser makes of `{}` or `<a/>`. On Node 20, 8 MiB of `{},` took 250 MiB, and of nested `[` 400 MiB. */
const BYTES_PER_NODE = 96;

/** At most this many objects, lists and elements. Brackets inside strings count too, which errs on the safe side. */
function countNodes(body: Buffer): number {
  let nodes = 0;
  for (let index = 0; index < body.length; index++) {
    const byte = body[index];
    // These are {, [ and <.
    if (byte === 0x7b || byte === 0x5b || byte === 0x3c) nodes++;
  }
  return nodes;
}

/** With a read's signal, the bytes count against its namespace, and large answers take turns. */
export async function readBounded(body: AsyncIterable<Buffer>, signal?: AbortSignal): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  let nextTurnAt = BYTES_PER_TURN;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_RESPONSE_BYTES) throw responseTooLarge();
    if (signal) chargeBytes(signal, chunk.length);
    chunks.push(chunk);
    if (!signal || size < nextTurnAt) continue;
    nextTurnAt = size + BYTES_PER_TURN;
    await takeTurn(signal);
  }
  if (!signal || size <= LARGE_BYTES) return utf8.decode(Buffer.concat(chunks));
  await takeTurn(signal);
  const whole = Buffer.concat(chunks);
  // A parse cannot be cut short, so what it will take is charged before it begins.
  chargeBytes(signal, countNodes(whole) * BYTES_PER_NODE);
  return utf8.decode(whole);
}

export const basicAuthorization = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;

export { parseJson, statusError } from "./answers.js";
