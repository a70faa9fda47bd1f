// Raw JSON over one keep-alive agent. The typed clients of @kubernetes/client-node drop unknown fields,
// shake hands for every call and have no deadline, so only its KubeConfig is used, for credentials.
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import { abortable, messageOf } from "../../scalers/contract/index.js";
import { keepAliveAgent } from "../../scalers/kit/http/agent.js";
import { retryAfterMs } from "../../scalers/kit/http/answers.js";
import { LoopShare } from "../../scalers/kit/loop-share.js";
import { jsonOrNothing } from "../../scalers/kit/oauth.js";
import type { KubeObject } from "../resources/object.js";
import { version } from "../version.js";
import { ApiError, errorOf, type Failure } from "./errors.js";
import { type ListPage, readList } from "./list-reader.js";

export interface RequestOptions {
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Runs at the last moment before the request leaves, and throws to stop it. */
  beforeSend?: () => void;
}

export interface ListOptions<T> extends RequestOptions {
  /** Keeps only what is used of each object, as it arrives. */
  project?: (object: never) => T;
}

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export const MERGE_PATCH = "application/merge-patch+json";
/** For `accept`: the answer has no spec, which can be large. */
export const METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
export const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/**
 * For `query`: the API server lists from its cache, which may be a moment behind, as the HPA controller's is.
 * Otherwise it may read the whole namespace from etcd to match one selector. Never base a deletion on such a list.
 */
export const FROM_CACHE = { resourceVersion: "0" };
const REQUEST_TIMEOUT_MS = 10_000;
const PAGE_SIZE = "250";

/** With no path: the pod's ServiceAccount, or else what `kubectl` would use. */
export function loadKubeConfig(path: string | undefined): KubeConfig {
  const config = new KubeConfig();
  if (path) config.loadFromFile(path);
  else if (process.env.KUBERNETES_SERVICE_HOST && !process.env.KUBECONFIG) config.loadFromCluster();
  else config.loadFromDefault();
  return config;
}

export class KubeClient {
  readonly server: string;
  /** How far the API server's clock is ahead of this machine's, when the difference is beyond doubt. */
  #clockSkewMs = 0;
  /** Apart from the backends' input, so that their answers do not delay a watch. */
  readonly #input = new LoopShare();
  readonly #config: KubeConfig;
  // Not limited here: every caller bounds its own concurrency, and a shared queue would let one starve the Lease.
  readonly #agent = keepAliveAgent(https.Agent, { maxFreeSockets: 32 });

  constructor(config: KubeConfig) {
    const server = config.getCurrentCluster()?.server;
    if (!server?.startsWith("https://")) {
      throw new Error(
        "found no cluster with an https:// address; pass --kubeconfig, or use -f PATH for files",
      );
    }
    this.server = server.replace(/\/$/, "");
    this.#config = config;
  }

  /** Wall time by the API server's clock, which replicas agree on although their own clocks may differ. */
  now(): number {
    return Date.now() + this.#clockSkewMs;
  }

  /** Rejects with an ApiError. */
  async request<T>(method: Method, path: string, options: RequestOptions = {}): Promise<T> {
    const call = new Call(options);
    try {
      const body = await text(await this.#open(method, path, options, call.signal));
      await this.#input.admit(body.length);
      return JSON.parse(body) as T;
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  /** `undefined` when there is no such object. */
  async find<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    try {
      return await this.request<T>("GET", path, options);
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  /** A whole list, a few objects at a time. The last part has the list's `resourceVersion`. */
  async *pages<T = KubeObject>(path: string, options: RequestOptions = {}): AsyncGenerator<ListPage<T>> {
    let next: string | undefined;
    do {
      const query = { ...options.query, limit: PAGE_SIZE, continue: next };
      for await (const part of this.page<T>(path, { ...options, query })) {
        next = part.metadata.continue;
        yield part;
      }
    } while (next);
  }

  /** One page in parts, as it arrives. The timeout counts from the last object, so a large page is not cut off. */
  async *page<T>(path: string, options: RequestOptions): AsyncGenerator<ListPage<T>> {
    const call = new Call(options);
    try {
      for await (const part of readList<T>(await this.#open("GET", path, options, call.signal))) {
        call.extend();
        yield part;
      }
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  async list<T = KubeObject>(path: string, { project, ...options }: ListOptions<T> = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<never>(path, options))
      for (const object of page.items) items.push(project ? project(object) : object);
    return items;
  }

  /** Calls `onLine` with each JSON line of a long answer, such as a watch, until it ends. */
  async stream(
    path: string,
    options: RequestOptions,
    { onOpen, onLine }: { onOpen: () => void; onLine: (line: unknown) => void },
  ): Promise<void> {
    const call = new Call(options);
    try {
      const response = await this.#open("GET", path, options, call.signal);
      onOpen();
      for await (const lines of wholeLines(response)) {
        await this.#input.admit(lines.length);
        call.signal.throwIfAborted();
        for (const line of lines.split("\n")) onLine(JSON.parse(line));
      }
    } catch (error) {
      const explained = call.explain(error);
      call.abort();
      throw explained;
    } finally {
      call.end();
    }
  }

  /** After silence the idle connections are probably dead too, and each would cost another timeout. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  close(): void {
    this.#agent.destroy();
  }

  async #open(
    method: Method,
    path: string,
    options: RequestOptions,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    // Asked each time, because tokens and client certificates rotate.
    const credentials: https.RequestOptions = { headers: {} };
    await abortable(this.#config.applyToHTTPSOptions(credentials), signal);

    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(options.query ?? {}))
      if (value) url.searchParams.set(name, value);
    const body = options.body === undefined ? undefined : JSON.stringify(options.body);
    const headers = {
      ...(credentials.headers as Record<string, string>),
      accept: options.accept ?? "application/json",
      "user-agent": `plimsoll/${version}`,
      ...(body && {
        "content-type": options.contentType ?? (method === "PATCH" ? MERGE_PATCH : "application/json"),
        "content-length": Buffer.byteLength(body),
      }),
    };
    const agent = this.#config.getCurrentCluster()?.proxyUrl ? credentials.agent : this.#agent;

    const sentAt = Date.now();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = https.request(url, { ...credentials, agent, method, headers, signal }, resolve);
      request.on("error", (error) => {
        if (request.reusedSocket) this.dropIdleConnections();
        reject(error);
      });
      const send = (): void => {
        try {
          options.beforeSend?.();
          request.end(body);
        } catch (error) {
          request.destroy(error as Error);
        }
      };
      // A handshake can outlast a Lease, so the last check comes after it.
      request.once("socket", (socket) =>
        request.reusedSocket ? send() : socket.once("secureConnect", send),
      );
    });
    this.#compareClocks(sentAt, Date.parse(response.headers.date ?? ""));
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    // Proxies and unknown paths answer in plain text.
    const failure = jsonOrNothing(await text(response)) as Failure | undefined;
    throw errorOf({ ...failure, code: status }, retryAfterMs(response.headers));
  }

  #compareClocks(sentAt: number, serverTime: number): void {
    // The Date header counts whole seconds, and a slow answer says little of when it was stamped.
    if (Number.isNaN(serverTime) || Date.now() - sentAt > 1_000) return;
    const skew = serverTime + 500 - Date.now();
    if (Math.abs(skew - this.#clockSkewMs) > 2_000) this.#clockSkewMs = Math.abs(skew) > 2_000 ? skew : 0;
  }
}

/** The lines that each chunk completes. While its caller waits, readline would gather a thousand lines of any size. */
async function* wholeLines(body: IncomingMessage): AsyncGenerator<string> {
  let begun = "";
  for await (const chunk of body.setEncoding("utf8") as AsyncIterable<string>) {
    const end = chunk.lastIndexOf("\n");
    if (end >= 0) yield begun + chunk.slice(0, end);
    begun = end >= 0 ? chunk.slice(end + 1) : begun + chunk;
  }
  if (begun) yield begun;
}

/** One call's deadline. `AbortSignal.any` would leak on a long-lived signal in Node 20. */
class Call {
  readonly #abort = new AbortController();
  readonly signal = this.#abort.signal;
  readonly #timer: NodeJS.Timeout;
  readonly #parent: AbortSignal | undefined;

  constructor({ signal, timeoutMs = REQUEST_TIMEOUT_MS }: RequestOptions) {
    const timeOut = (): void =>
      this.#abort.abort(new ApiError(0, "Timeout", `the API server gave no answer in ${timeoutMs / 1000} s`));
    this.#timer = setTimeout(timeOut, timeoutMs);
    this.#parent = signal;
    if (signal?.aborted) this.abort();
    signal?.addEventListener("abort", this.abort);
  }

  readonly abort = (): void => this.#abort.abort(new ApiError(0, "Cancelled", "the request was cancelled"));

  explain(error: unknown): ApiError {
    if (error instanceof ApiError) return error;
    if (this.signal.aborted) return this.signal.reason as ApiError;
    // A JSON error would quote the body, which may be a Secret.
    const cause = error instanceof SyntaxError ? "its answer was cut short" : messageOf(error);
    return new ApiError(0, "Unreachable", `cannot reach the API server: ${cause}`);
  }

  /** Starts the timeout again. */
  extend(): void {
    this.#timer.refresh();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#parent?.removeEventListener("abort", this.abort);
  }
}
