// The sockets under the API: TLS, limits on clients, and an orderly end.
import { constants, createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import http, { IncomingMessage, ServerResponse, STATUS_CODES } from "node:http";
import https from "node:https";
import { type AddressInfo, Server as NetServer, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { SecureContextOptions } from "node:tls";
import type { Express } from "express";
import { Connections } from "./connections.js";
import { PLAIN_JSON } from "./content.js";
import { type ApiOptions, createApp } from "./routes.js";
import { StatusError } from "./status.js";

const CLIENT_LIMITS = { maxConnections: 2_048, slowClientMs: 5_000 };
const MAX_HEADER_KIB = 64;
// Longer than the aggregator's 90 s, so that it never reuses a connection just as this end closes it.
const IDLE_MS = 120_000;
const IDLE_SWEEP_MS = 100;
const REQUEST_TIMEOUT = "ERR_HTTP_REQUEST_TIMEOUT";

const TLS_CONTEXT: SecureContextOptions = {
  minVersion: "TLSv1.2",
  // Access judges client certificates for each request. The handshake only collects them.
  ca: [],
  // A resumed session forgets the client's intermediates, and a renegotiated one could change its certificate.
  secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
};

export class ApiServer {
  readonly #app: Express;
  readonly #server: http.Server;
  readonly #sockets = new Set<Socket>();
  /**
   * The aggregator pools connections that it dialled and did not need. Node takes them for slow requests, but a
   * 408 would pass for the answer to the next query.
   */
  readonly #spares = new WeakSet<Socket>();

  constructor(options: ApiOptions, { maxConnections, slowClientMs } = CLIENT_LIMITS) {
    const { log } = options.telemetry;
    const app = (this.#app = createApp(options));
    const settings = {
      ...messageClassesOf(app),
      maxHeaderSize: MAX_HEADER_KIB * 1024,
      headersTimeout: slowClientMs,
      requestTimeout: slowClientMs,
      connectionsCheckingInterval: slowClientMs / 5,
      keepAliveTimeout: IDLE_MS,
      requireHostHeader: false,
    };
    const handshake = { requestCert: true, rejectUnauthorized: false, handshakeTimeout: slowClientMs };
    const server = (this.#server = options.access
      ? https.createServer({ ...settings, ...handshake, ...TLS_CONTEXT }, app)
      : http.createServer(settings, app));
    const { access } = options;
    const connections = new Connections(
      maxConnections,
      (tls) => !access || (tls !== undefined && access.knows(tls)),
      () => log.warn({ limit: maxConnections }, "closing connections past the limit"),
    );
    // The size limit is enough. A count would silently drop the groups of a user who has many.
    server.maxHeadersCount = 0;
    server.timeout = IDLE_MS;
    const track = (socket: Socket): void => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    };
    server
      .on("connection", track)
      .on("connection", (tcp: Socket) => connections.add(tcp))
      .on("secureConnection", track)
      .on("secureConnection", (tls: Socket) => connections.secured(tls))
      .on("checkExpectation", app)
      .on("clientError", (error: NodeJS.ErrnoException, socket: Socket) => {
        if (error.code === REQUEST_TIMEOUT && socket.bytesRead === 0) this.#spares.add(socket);
        else refuseClient(error, socket);
      })
      // Unheard, a failed accept would end the process. `listen` reports its own failure.
      .on("error", ({ message }) => server.listening && log.warn({ cause: message }, "cannot accept"));
  }

  /** Resolves to the bound port. */
  async listen({ host, port }: { host?: string; port: number }): Promise<number> {
    await once(this.#server.listen(port, host), "listening");
    const bound = this.#server.address() as AddressInfo;
    this.#app.locals.loopbackOnly = bound.address.startsWith("127.") || bound.address === "::1";
    return bound.port;
  }

  /** For new connections; open ones go on. Throws on a bad pair, and the old one stays. */
  setCertificate({ cert, key }: { cert: string | Buffer; key: string | Buffer }): void {
    if (!(this.#server instanceof https.Server)) throw new Error("a plain HTTP server takes no certificate");
    // OpenSSL itself accepts an empty pair, or a key of another type, and then fails every handshake.
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
      throw new Error("the private key does not belong to the certificate");
    }
    this.#server.setSecureContext({ ...TLS_CONTEXT, cert, key });
  }

  /** Keeps serving, but ends each connection with its next answer, so that callers move to other replicas. */
  drain(): Promise<void> {
    this.#app.locals.draining = true;
    return Promise.resolve();
  }

  /** Stops accepting, and resolves once every request is answered or `graceMs` have passed. */
  async close(graceMs: number): Promise<void> {
    await this.drain();
    const server = this.#server;
    // The HTTP server's own `close` cuts idle connections at once, with any request that is on its way,
    // and counts an answer that is still being sent as idle.
    const closed = new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
    const sweep = setInterval(() => {
      // After pending input has been read.
      setImmediate(() => {
        if ([...this.#sockets].every((socket) => socket.writableLength === 0)) server.closeIdleConnections();
        for (const socket of this.#sockets)
          if (this.#spares.has(socket) && socket.bytesRead === 0) socket.destroy();
      });
    }, IDLE_SWEEP_MS);
    const deadline = setTimeout(() => this.#sockets.forEach((socket) => socket.destroy()), graceMs);
    await closed;
    clearInterval(sweep);
    clearTimeout(deadline);
    server.close();
  }
}

/**
 * express gives each request and response its own prototypes, which makes V8 run Node's HTTP code several
 * times slower. Messages that are born with those prototypes leave it nothing to change.
 */
function messageClassesOf(app: Express): http.ServerOptions {
  class ApiRequest extends IncomingMessage {}
  class ApiResponse extends ServerResponse {}
  app.request = Object.setPrototypeOf(ApiRequest.prototype, app.request) as Express["request"];
  app.response = Object.setPrototypeOf(ApiResponse.prototype, app.response) as Express["response"];
  return { IncomingMessage: ApiRequest, ServerResponse: ApiResponse as typeof ServerResponse };
}

function statusOfClientError(code = ""): StatusError | undefined {
  if (code === "HPE_HEADER_OVERFLOW") {
    return new StatusError(431, `the URL and headers are larger than the limit of ${MAX_HEADER_KIB} KiB`);
  }
  if (code === REQUEST_TIMEOUT) {
    return new StatusError(408, "the request took too long to arrive");
  }
  return code.startsWith("HPE_") ? new StatusError(400, "the request is not valid HTTP/1.1") : undefined;
}

function refuseClient(error: NodeJS.ErrnoException, socket: Duplex): void {
  // Each further piece of a refused request raises the error again.
  if (socket.writableEnded) return;
  const status = statusOfClientError(error.code);
  if (!status || !socket.writable || socket.writableNeedDrain) return void socket.destroy();
  const body = JSON.stringify(status);
  const head = [
    `HTTP/1.1 ${status.code} ${STATUS_CODES[status.code]}`,
    "Connection: close",
    `Content-Type: ${PLAIN_JSON}`,
    `Content-Length: ${body.length}`,
  ];
  // TLS holds a write back while the handshake's last one is on its way, and closing at once would lose it.
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy());
}
