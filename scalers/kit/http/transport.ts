// Keep-alive connections straight to one origin.
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import type { LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import type { Account } from "../../contract/index.js";
import { keepAliveAgent } from "./agent.js";

export interface HttpRequest {
  url: URL;
  headers?: Readonly<Record<string, string>>;
  signal: AbortSignal;
  /** The read's. A request that reads share, such as one for a token, has none, and its answer must be small. */
  account?: Account;
  /** Gives what to keep of a 200's body. */
  sift?: (body: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;
}

/** A response whose body is still arriving. */
export interface OpenResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: AsyncIterable<Buffer>;
}

export interface Transport {
  start(method: string, request: HttpRequest, body?: string | Uint8Array): Promise<OpenResponse>;
  close(): void;
}

/** Most answers have arrived whole, and iterating over a stream would be a twentieth of their poll. */
async function* inOnePiece(response: IncomingMessage): AsyncGenerator<Buffer> {
  const whole = response.read() as Buffer | null;
  // Node frees the connection in its next tick. A request made before that would open another.
  await new Promise((resolve) => process.nextTick(resolve));
  if (whole) yield whole;
}

/** A class, because V8 keeps an object literal's getter, and so the whole request, until a full garbage collection. */
class DirectResponse implements OpenResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;

  constructor(private readonly message: IncomingMessage) {
    this.status = message.statusCode ?? 0;
    this.headers = message.headers;
  }

  get body(): AsyncIterable<Buffer> {
    return this.message.complete ? inOnePiece(this.message) : this.message;
  }
}

export class DirectTransport implements Transport {
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  #closed = false;

  /** Without `tls` it speaks plain HTTP. */
  constructor(tls: ConnectionOptions | undefined, lookup: LookupFunction) {
    this.#protocol = tls ? https : http;
    this.#agent = keepAliveAgent(this.#protocol.Agent, { ...tls, lookup });
  }

  start(method: string, request: HttpRequest, body?: string | Uint8Array): Promise<OpenResponse> {
    const { url, headers, signal } = request;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      let answered = false;
      const outgoing = this.#protocol.request(url, { agent: this.#agent, method, headers });
      // Node's own `signal` option adds several listeners to each request, which shows in the CPU time of a poll.
      const abort = (): void => void outgoing.destroy(new Error("the request was aborted"));
      signal.addEventListener("abort", abort);
      outgoing.on("close", () => signal.removeEventListener("abort", abort));
      outgoing.on("response", (response) => {
        answered = true;
        resolve(new DirectResponse(response));
      });
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is reused. That says nothing of its health.
        const stale = !answered && outgoing.reusedSocket && error.code === "ECONNRESET";
        if (stale && !this.#closed) resolve(this.start(method, request, body));
        else reject(error);
      });
      outgoing.end(body);
    });
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }
}
