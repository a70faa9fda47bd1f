// A socket to hand to a protocol library, which would otherwise buffer whatever a server sends.
import { once } from "node:events";
import { type LookupFunction, Socket } from "node:net";
import { Duplex } from "node:stream";
import { connect, type ConnectionOptions, type PeerCertificate, TLSSocket } from "node:tls";
import { accountOf } from "../../contract/account.js";
import { type Account, MAX_RESPONSE_BYTES, MetricError, misconfigured } from "../../contract/index.js";
import { backendInput } from "../loop-share.js";
import { responseTooLarge } from "../values/limits.js";
import { type Address, formatAddress, serverNameOf } from "./address.js";
import { clearTextRefused, handshakeUnfinished, NOT_TLS } from "./tls-mismatch.js";

const PROBE_AFTER_MS = 30_000;
const LARGE_BYTES = 16 * 1024;
// All that a TLS server says to clear text: an alert, of two bytes.
const TLS_ALERT = /^15030[0-4]0002[0-9a-f]{4}$/;

export interface Dialling {
  /** The one from `connect`'s context. */
  lookup: LookupFunction;
  /** From `tlsOptions`, for a server that speaks TLS from the first byte. */
  tls?: ConnectionOptions;
  /** Destroys the socket when it fires, at any time. */
  signal?: AbortSignal;
  /** The parameter that turns TLS on. With it, TLS on one side only gives an error that says so. */
  tlsParameter?: string;
  /** When to give up on the TLS handshake, on `performance.now()`. Some servers without TLS never answer one. */
  deadline?: number;
}

/**
 * Whatever the server sends, it ends this connection and nothing more: an answer has a limit on its size and
 * counts against its reader's memory, and an exception in a listener for "data" destroys the socket.
 * Every end of the connection but `end()` is an "error" event, and is then in `errored`.
 */
export class BoundedSocket extends Duplex {
  #socket = this.#watch(new Socket());
  #reading = false;
  #received = 0;
  #mostBytes: number;
  /** The likely cause if the server hangs up now. It is set until the server has shown that it agrees about TLS. */
  #mismatch: (() => MetricError) | undefined;
  #account: Account | undefined;

  /** `unreadable` is the message for an answer that makes the library throw. `usualBytes` bounds each answer. */
  constructor(
    private readonly unreadable = "the answer is not in the backend's protocol",
    readonly usualBytes = MAX_RESPONSE_BYTES,
  ) {
    super();
    this.#mostBytes = usualBytes;
    // Without a listener, an error would end the process.
    this.on("error", () => {});
  }

  get encrypted(): boolean {
    return this.#socket instanceof TLSSocket;
  }

  /** Write nothing until this has resolved. */
  async open(
    { host, port }: Address,
    { lookup, tls, signal, tlsParameter, deadline }: Dialling,
  ): Promise<this> {
    signal?.throwIfAborted();
    const abort = (): void => void this.destroy(signal?.reason as Error);
    signal?.addEventListener("abort", abort);
    this.once("close", () => signal?.removeEventListener("abort", abort));
    const keepAlive = { keepAlive: true, keepAliveInitialDelay: PROBE_AFTER_MS };
    this.#socket.connect({ host, port, lookup, noDelay: true, ...keepAlive });
    await this.#next("connect");
    const mismatch = tls ? handshakeUnfinished : clearTextRefused;
    if (tlsParameter) this.#mismatch = () => mismatch(formatAddress({ host, port }), tlsParameter);
    if (!tls) return this;
    const giveUp = (): void => void this.destroy(this.#mismatch?.());
    const timer =
      deadline === undefined ? undefined : setTimeout(giveUp, Math.max(1, deadline - performance.now()));
    await this.startTls(host, tls).finally(() => clearTimeout(timer));
    this.#mismatch = undefined;
    return this;
  }

  /** Sends a request and returns the first chunk of the answer, before any library reads the socket. */
  async exchange(request: Uint8Array): Promise<Buffer> {
    this.#socket.write(request);
    return (await this.#next("data")) as Buffer;
  }

  async startTls(host: string, options: ConnectionOptions): Promise<void> {
    const servername = serverNameOf(host);
    this.#socket = this.#watch(connect({ servername, ...options, socket: this.#socket, host }));
    if (this.#reading) this.#passOnData();
    await this.#next("secureConnect");
  }

  /** Call before each request, with the read's account. It starts the count that bounds one answer. */
  expectAnswer(account?: Account | AbortSignal, mostBytes = this.usualBytes): void {
    this.#mostBytes = mostBytes;
    this.#received = 0;
    this.#account = account instanceof AbortSignal ? accountOf(account) : account;
  }

  // Libraries call these as they would on a socket of their own.

  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }

  unref(): this {
    this.#socket.unref();
    return this;
  }

  getPeerCertificate(): PeerCertificate {
    return (this.#socket as TLSSocket).getPeerCertificate();
  }

  override emit(event: string | symbol, ...values: unknown[]): boolean {
    if (event !== "data") return super.emit(event, ...values);
    try {
      return super.emit(event, ...values);
    } catch (error) {
      // Libraries parse inside their listener, where a message that they do not know would end the process.
      this.destroy(error instanceof MetricError ? error : misconfigured(this.unreadable));
      return true;
    }
  }

  override _read(): void {
    if (!this.#reading) this.#passOnData();
    this.#reading = true;
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this.#socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)));
    done();
  }

  override _final(): void {
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy();
    done(error);
  }

  #passOnData(): void {
    const socket = this.#socket;
    socket.on("data", (chunk: Buffer) => {
      try {
        if (this.#mismatch && TLS_ALERT.test(chunk.toString("hex", 0, 8))) throw this.#mismatch();
        this.#mismatch = undefined;
        this.#received += chunk.length;
        if (this.#received > this.#mostBytes) throw responseTooLarge(this.#mostBytes);
        this.#account?.charge(chunk.length);
        if (!this.destroyed) this.push(chunk);
        if (this.#received <= LARGE_BYTES) return;
        // A library parses rows as they come, and Node would hand it megabytes from each socket in one go.
        socket.pause();
        void backendInput.admit(chunk.length).then(() => socket.resume());
      } catch (error) {
        this.destroy(error as Error);
      }
    });
  }

  #watch<S extends Socket>(socket: S): S {
    return socket
      .on("error", (error: NodeJS.ErrnoException) => {
        const mayBeTls = error.code === "ECONNRESET" || error.code === "EPIPE" || NOT_TLS.test(error.message);
        this.destroy((mayBeTls && this.#mismatch?.()) || error);
      })
      .on("close", () => this.destroy(this.#mismatch?.() ?? new Error("the server closed the connection")));
  }

  async #next(event: string): Promise<unknown> {
    const closed = new Promise<never>((_resolve, reject) => {
      this.once("close", () => reject(this.errored ?? new Error("the connection was closed")));
    });
    const [result] = (await Promise.race([once(this.#socket, event), closed])) as unknown[];
    return result;
  }
}
