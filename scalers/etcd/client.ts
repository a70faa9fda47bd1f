// Reads and watches one key through etcd's gRPC API. Loaded on first use, as it imports the gRPC library.
import type { LookupFunction } from "node:net";
import { type ListenContext, MetricError, type ReadContext } from "../contract/index.js";
import { type GrpcCall, GrpcClient, type GrpcServer } from "../kit/net/grpc.js";
import { grpcMethod } from "../kit/net/protobuf.js";
import { isRefusal } from "../kit/net/redialer.js";

export interface Endpoint {
  members: GrpcServer[];
  login?: { name: string; password: string };
}

type Call = Pick<GrpcCall, "signal" | "account" | "deadline">;

const range = grpcMethod<{ key: Buffer }, { pairs: { value: Buffer }[] }>(
  "/etcdserverpb.KV/Range",
  { key: [1, "bytes"] },
  { pairs: [2, { value: [5, "bytes"] }, "repeated"] },
);
const authenticate = grpcMethod<Endpoint["login"], { token: string }>(
  "/etcdserverpb.Auth/Authenticate",
  { name: [1, "string"], password: [2, "string"] },
  { token: [2, "string"] },
);
const watch = grpcMethod<object, { created: boolean; canceled: boolean; events: unknown[] }>(
  "/etcdserverpb.Watch/Watch",
  { create: [1, { key: [1, "bytes"], progressNotify: [4, "bool"] }] },
  { created: [3, "bool"], canceled: [4, "bool"], events: [11, {}, "repeated"] },
);

const CHECK_LOGIN = "check username and password";
const remedies = {
  INVALID_ARGUMENT: CHECK_LOGIN,
  UNAUTHENTICATED: CHECK_LOGIN,
  PERMISSION_DENIED: "let the user read the key",
};
const WATCH_START_MS = 10_000;

export class EtcdClient {
  /** The one that answered last comes first. */
  #members: GrpcClient[];
  /** A member that is cut off from its leader then refuses at once, and ends its watches. */
  #headers: { hasleader: "true"; token?: string } = { hasleader: "true" };

  constructor(
    private readonly endpoint: Endpoint,
    lookup: LookupFunction,
  ) {
    this.#members = endpoint.members.map((member) => new GrpcClient(member, "etcd", lookup));
  }

  async get(
    key: string,
    context: Omit<Call, "deadline"> & Pick<ReadContext, "timeoutMs">,
  ): Promise<string | undefined> {
    const end = Date.now() + context.timeoutMs;
    let failure: unknown;
    for (const [index, member] of this.#members.entries()) {
      // Each gets a share of the time, so that one that hangs leaves some for the others.
      const share = Math.max(1, Math.ceil((end - Date.now()) / (this.#members.length - index)));
      try {
        const value = await this.#getFrom(member, key, {
          signal: context.signal,
          account: context.account,
          deadline: Date.now() + share,
        });
        this.#members = [member, ...this.#members.filter((other) => other !== member)];
        return value;
      } catch (error) {
        if (isRefusal(error) || context.signal.aborted) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  /** Settles when the watch ends, or has been silent for `silenceMs`. */
  async watch(key: string, silenceMs: number, context: ListenContext): Promise<void> {
    // This finds a member that answers, and renews the token.
    await this.get(key, { signal: context.signal, timeoutMs: WATCH_START_MS });
    context.signal.throwIfAborted();
    const end = new AbortController();
    const stop = (why: string) => (): void =>
      end.abort(new MetricError("UNAVAILABLE", `the watch of etcd ${why}`));
    const silence = setTimeout(stop("has gone silent"), silenceMs);
    const cancel = stop("was cancelled");
    context.signal.addEventListener("abort", cancel);
    try {
      await this.#members[0]?.stream(
        watch,
        { create: { key: Buffer.from(key), progressNotify: true } },
        end.signal,
        ({ created, canceled, events }) => {
          silence.refresh();
          if (canceled) cancel();
          else if (created || events.length > 0) context.onChange();
        },
        this.#headers,
      );
    } finally {
      clearTimeout(silence);
      context.signal.removeEventListener("abort", cancel);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#members.map((member) => member.close()));
  }

  async #getFrom(member: GrpcClient, key: string, call: Call): Promise<string | undefined> {
    const { login } = this.endpoint;
    const ask = async (): Promise<string | undefined> => {
      const reply = await member.call(
        range,
        { key: Buffer.from(key) },
        { ...call, headers: this.#headers, remedies },
      );
      return reply.pairs[0]?.value.toString();
    };
    try {
      return await ask();
    } catch (error) {
      // Logging in only when asked covers the first read, an expired token, and a server with logins turned off.
      if (!login || !isRefusal(error)) throw error;
    }
    const { token } = await member.call(authenticate, login, { ...call, remedies });
    this.#headers = { hasleader: "true", token };
    return ask();
  }
}
