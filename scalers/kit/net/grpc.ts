// A client for one gRPC server. It imports the gRPC library, so load it with `import()`.
import type { LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { Client, Metadata, type MethodDefinition, type ServiceError, status } from "@grpc/grpc-js";
import { type Account, MetricError } from "../../contract/index.js";
import { type Address, formatAddress, serverNameOf } from "./address.js";
import { SocketOwningCredentials } from "./grpc-credentials.js";
import { type Proxy, proxyFor, requireAllowedName } from "./proxy.js";
import { connectionError, type Line, Redialer } from "./redialer.js";
import { resolveAll } from "./resolve.js";
import { clearTextRefused, handshakeUnfinished } from "./tls-mismatch.js";
import { tlsOptions, type TlsSettings } from "./tls.js";

// Decoding cannot be interrupted, and a message can hold an item in every two bytes.
const MAX_MESSAGE_BYTES = 512 * 1024;
const RESOLVE_AGAIN_MS = 60_000;
const LONGEST_PAUSE_MS = 300_000;
const REFUSALS = [
  status.INVALID_ARGUMENT,
  status.NOT_FOUND,
  status.PERMISSION_DENIED,
  status.FAILED_PRECONDITION,
  status.UNIMPLEMENTED,
  status.UNAUTHENTICATED,
];

/** Plain JSON, for an endpoint. Without `tls` the connection is not encrypted. */
export interface GrpcServer extends Address {
  tls?: TlsSettings;
  /** The name to expect in the certificate, if it is not `host`. */
  serverName?: string;
  /** For a service whose messages are opaque bytes, and larger than most. */
  maxMessageBytes?: number;
}

export type GrpcMethod<Request, Reply> = Pick<
  MethodDefinition<Request, Reply>,
  "path" | "requestSerialize" | "responseDeserialize"
>;

export interface GrpcCall {
  /** The read's. */
  signal: AbortSignal;
  account?: Account;
  /** A time on `Date.now()`. */
  deadline: number;
  headers?: Readonly<Record<string, string>>;
  /** What to tell the user for a status, such as `{ NOT_FOUND: "check namespace" }`. */
  remedies?: Partial<Record<keyof typeof status, string>>;
}

function metadataOf(headers: GrpcCall["headers"] = {}): Metadata {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  return metadata;
}

export class GrpcClient {
  readonly address: string;
  readonly #tls: ConnectionOptions | undefined;
  readonly #proxy: Proxy | undefined;
  readonly #channels = new Redialer({ dial: (line) => this.#dial(line), maxAgeMs: RESOLVE_AGAIN_MS });
  #credentials: SocketOwningCredentials | undefined;
  /** The server has asked for no calls until then. */
  #pause: { until: number; message: string } | undefined;

  /** `service` completes "see …'s log". `tlsParameter` is the one that turns TLS on. */
  constructor(
    private readonly server: GrpcServer,
    private readonly service: string,
    private readonly lookup: LookupFunction,
    private readonly tlsParameter = "tls",
  ) {
    const { tls, serverName: host = server.host } = server;
    this.address = formatAddress(server);
    this.#tls = tls && { host, servername: serverNameOf(host), ...tlsOptions(tls) };
    this.#proxy = proxyFor("https", server);
  }

  call<Request, Reply>(method: GrpcMethod<Request, Reply>, request: Request, call: GrpcCall): Promise<Reply> {
    const { path, requestSerialize, responseDeserialize } = method;
    const { signal, deadline, headers, remedies } = call;
    const metadata = metadataOf(headers);
    return this.#use(signal, async (client) => {
      const bytes = await new Promise<Buffer>((resolve, reject) => {
        const unparsed = (reply: Buffer): Buffer => reply;
        client.makeUnaryRequest(
          path,
          requestSerialize,
          unparsed,
          request,
          metadata,
          { deadline },
          (error, reply) => (error ? reject(this.#failure(path, error, remedies)) : resolve(reply as Buffer)),
        );
      });
      call.account?.charge(bytes.length);
      return responseDeserialize(bytes);
    });
  }

  /** Settles when the server ends the stream, or the signal does. */
  stream<Request, Reply>(
    { path, requestSerialize, responseDeserialize }: GrpcMethod<Request, Reply>,
    request: Request,
    signal: AbortSignal,
    onReply: (reply: Reply) => void,
    headers?: GrpcCall["headers"],
    remedies?: GrpcCall["remedies"],
  ): Promise<void> {
    return this.#use(signal, async (client) => {
      signal.throwIfAborted();
      const stream = client.makeServerStreamRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        metadataOf(headers),
      );
      const cancel = (): void => stream.cancel();
      signal.addEventListener("abort", cancel);
      try {
        await new Promise((resolve, reject) => {
          stream.on("data", onReply).on("end", resolve);
          stream.on("error", (error: ServiceError) => reject(this.#failure(path, error, remedies)));
        });
      } finally {
        signal.removeEventListener("abort", cancel);
      }
    });
  }

  close(): Promise<void> {
    return this.#channels.close();
  }

  #use<T>(signal: AbortSignal, work: (client: Client) => Promise<T>): Promise<T> {
    const retryAfterMs = (this.#pause?.until ?? 0) - Date.now();
    if (this.#pause && retryAfterMs > 0)
      return Promise.reject(new MetricError("UNAVAILABLE", this.#pause.message, { retryAfterMs }));
    return this.#channels.use(signal, work);
  }

  // The library's resolver would bypass `lookup`, so it is given addresses.
  async #dial({ signal }: Line): Promise<Client> {
    const proxy = this.#proxy;
    if (proxy) await requireAllowedName(this.lookup, this.server.host);
    const { host, port } = proxy ?? this.server;
    const found = await resolveAll(this.lookup, host).catch((error: unknown) => {
      throw connectionError(formatAddress({ host, port }), "gRPC", error);
    });
    signal.throwIfAborted();
    const family = found.some((entry) => entry.family === 4) ? 4 : 6;
    const addresses = found
      .filter((entry) => entry.family === family)
      .map(({ address }) => formatAddress({ host: address, port }));
    const credentials = new SocketOwningCredentials(this.#tls, signal, proxy && { proxy, to: this.address });
    this.#credentials = credentials;
    const client = new Client(`ipv${family}:${addresses.join()}`, credentials, {
      "grpc.default_authority": this.address,
      "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
      "grpc.max_receive_message_length": this.server.maxMessageBytes ?? MAX_MESSAGE_BYTES,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
    });
    signal.addEventListener("abort", () => client.close());
    return client;
  }

  // The error's `cause` is the name of the status.
  // The details are the server's words, which may repeat a secret from the request, unless it was never reached.
  #failure(
    path: string,
    { code, details, metadata }: ServiceError,
    remedies: GrpcCall["remedies"] = {},
  ): MetricError {
    if (details.startsWith("round_robin: No connection established")) {
      if (this.#credentials?.isMismatched)
        return (this.#tls ? handshakeUnfinished : clearTextRefused)(this.address, this.tlsParameter);
      const cause = details
        .slice(0, 500)
        .replace(/^.*Last error: (Error[^:]*: )?| \(\d{4}-.*|\.? Resolution note.*/gs, "");
      return new MetricError("UNAVAILABLE", `cannot connect to ${this.address}: ${cause.trim()}`);
    }
    const name = status[code] as keyof typeof status | undefined;
    const failed = `${path.split("/").at(-1)} at ${this.address} failed with ${name ?? "an unknown status"}`;
    if (code === status.DEADLINE_EXCEEDED) return new MetricError("DEADLINE_EXCEEDED", failed);
    // This is how gRPC's servers say how long to wait (gRFC A6).
    const retryAfterMs = Math.min(Number(metadata.get("grpc-retry-pushback-ms")[0]), LONGEST_PAUSE_MS);
    if (code === status.RESOURCE_EXHAUSTED && retryAfterMs > 0) {
      this.#pause = {
        until: Date.now() + retryAfterMs,
        message: `${failed}; its rate limit is used up, so poll less often`,
      };
      return new MetricError("UNAVAILABLE", this.#pause.message, { retryAfterMs });
    }
    const kind = REFUSALS.includes(code) ? "FAILED_PRECONDITION" : "UNAVAILABLE";
    return new MetricError(kind, `${failed}; ${(name && remedies[name]) ?? `see ${this.service}'s log`}`, {
      cause: name,
    });
  }
}
