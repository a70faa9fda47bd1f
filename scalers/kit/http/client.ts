// The transport under every HTTP call that a scaler makes. Scalers use it through `HttpApi`.
import type { IncomingHttpHeaders } from "node:http";
import type { LookupFunction } from "node:net";
import {
  type Account,
  MAX_RESPONSE_BYTES,
  messageOf,
  MetricError,
  misconfigured,
} from "../../contract/index.js";
import { backendInput } from "../loop-share.js";
import { formatAddress } from "../net/address.js";
import { addressOf, proxyFor } from "../net/proxy.js";
import { tlsOptions, type TlsSettings } from "../net/tls.js";
import { responseTooLarge } from "../values/limits.js";
import { requireRoomToParse } from "./parse-cost.js";
import { DirectTransport, type HttpRequest, type Transport } from "./transport.js";

export type { HttpRequest };

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** What the servers of Go, nginx, Apache and Tomcat answer to plain HTTP on their TLS port. */
const WANTS_TLS = /HTTP request (to an|was sent to) HTTPS|plain HTTP to an SSL-enabled|requires TLS/;

/** Where only one side speaks TLS, Node's own message is about a record or a socket. */
function causeOf(error: unknown, { protocol }: URL): string {
  const message = messageOf(error);
  if (protocol === "http:") {
    const gaveNoHttp = /socket hang up|other side closed|ECONNRESET|Expected HTTP\//.test(message);
    return gaveNoHttp ? `${message}; if it expects TLS, start its address with https://` : message;
  }
  return /wrong version number|packet length too long/.test(message)
    ? "it does not speak TLS; turn TLS on there, or start its address with http://"
    : message;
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
    const { url, signal, sift, account = smallAnswerFrom(url) } = request;
    // Firewalls in front of hosted backends refuse a request that has none.
    const headers = { "user-agent": "plimsoll", ...request.headers };
    try {
      const response = await (await this.#transport).start(method, { url, headers, signal }, body);
      const kept = sift && response.status === 200 ? sift(response.body) : response.body;
      const text = await readBounded(kept, account);
      if (response.status === 400 && url.protocol === "http:" && WANTS_TLS.test(text))
        throw misconfigured(`${url.host} expects TLS; start its address with https://`);
      return { status: response.status, headers: response.headers, body: text };
    } catch (error) {
      if (error instanceof MetricError) throw error;
      throw new MetricError(
        "UNAVAILABLE",
        `cannot read from ${url.host}${this.#route}: ${causeOf(error, url)}`,
      );
    }
  }

  close(): void {
    this.#transport.then((transport) => transport.close()).catch(() => {});
  }
}

function smallAnswerFrom({ host }: URL): Account {
  let received = 0;
  return {
    charge(bytes) {
      if ((received += bytes) > 2 ** 20)
        throw new MetricError("RESOURCE_EXHAUSTED", `${host} sent more than the limit of 1 MiB`);
    },
    async takeTurn() {},
  };
}

/** The caller will parse the answer, which from this size on takes milliseconds. */
const LARGE_BYTES = 128 * 1024;

/** Node reads all that every socket has before it does anything else, so large downloads take turns too. */
const BYTES_PER_TURN = 512 * 1024;

/** The bytes count against the account, and large answers take turns. */
export async function readBounded(body: AsyncIterable<Buffer>, account: Account): Promise<string> {
  // Decoded as it arrives. V8 gives the memory of strings back to the system, where malloc keeps that of Buffers.
  const utf8 = new TextDecoder();
  let text = "";
  let size = 0;
  let nextTurnAt = BYTES_PER_TURN;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_RESPONSE_BYTES) throw responseTooLarge();
    account.charge(chunk.length);
    text += utf8.decode(chunk, { stream: true });
    if (size < nextTurnAt) continue;
    nextTurnAt = size + BYTES_PER_TURN;
    await account.takeTurn();
  }
  text += utf8.decode();
  if (size <= LARGE_BYTES) {
    await backendInput.admit(size);
    return text;
  }
  await account.takeTurn();
  requireRoomToParse(text, (bytes) => account.charge(bytes));
  await account.takeTurn();
  return text;
}

export const basicAuthorization = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;
