// Connections to servers that share a login, one for each address that has been in use lately.
import type { LookupFunction } from "node:net";
import { LRUCache } from "lru-cache";
import {
  type Address,
  connectionError,
  formatAddress,
  MetricError,
  type Reader,
  type Redialer,
} from "../kit/index.js";
import { anyOf } from "../kit/net/any-of.js";
import { resolveAll } from "../kit/net/resolve.js";
import { type Connection, connectRedis, type Login } from "./connection.js";

const MOST_NODES = 64;

export interface RedisReader extends Reader {
  /** When to give up on what is optional or stuck, while there is still time to say so. On `performance.now()`. */
  deadline: number;
}

export class Nodes {
  readonly #lines = new LRUCache<string, Redialer<Connection>>({
    max: MOST_NODES,
    dispose: (line) => void line.close(),
  });
  /** The one that answered last, so that one silent server does not slow every read. */
  #sound: Address | undefined;
  #closed = false;

  constructor(
    private readonly login: Login,
    private readonly lookup: LookupFunction,
  ) {}

  async use<T>(
    node: Address,
    { signal, deadline }: RedisReader,
    work: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    const key = formatAddress(node);
    // Another server may have named this one, and a socket would dial an address without asking `lookup` if it may.
    if (!this.#lines.has(key))
      await resolveAll(this.lookup, node.host).catch((error: unknown) =>
        Promise.reject(connectionError(key, "Redis's protocol", error)),
      );
    if (this.#closed) throw new MetricError("UNAVAILABLE", "the client is closed");
    const line = this.#lines.get(key) ?? connectRedis({ ...this.login, ...node }, this.lookup);
    this.#lines.set(key, line);
    return line.use(signal, work, deadline);
  }

  any<T>(
    nodes: readonly Address[],
    reader: RedisReader,
    work: (node: Address, reader: RedisReader) => Promise<T>,
  ): Promise<T> {
    const soundFirst = nodes.toSorted((a, b) => Number(b === this.#sound) - Number(a === this.#sound));
    return anyOf(soundFirst, reader.signal, async (node, signal) => {
      const answer = await work(node, { ...reader, signal });
      this.#sound = node;
      return answer;
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#lines.values()].map((line) => line.close()));
  }
}
