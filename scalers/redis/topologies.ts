// Finds the server that holds a key: the only one, the master that sentinels name, or a cluster's node.
import type { LookupFunction } from "node:net";
import { LRUCache } from "lru-cache";
import { type Address, formatAddress, MetricError, misconfigured, parseAddress } from "../kit/index.js";
import {
  accepted,
  type Connection,
  connectRedis,
  type Login,
  type RedisServer,
  type Send,
} from "./connection.js";
import { Nodes, type RedisReader } from "./nodes.js";
import { ErrorReply, type Reply, textOf } from "./protocol.js";

/** Throws when the server refuses the command. */
export type Run = (...command: string[]) => Promise<Reply>;

type Work<T> = (run: Run, replication?: Connection["replication"]) => Promise<T>;

export interface RedisClient {
  /** Runs `work` against the server that holds the key. It may be run again, at another server. */
  withKey<T>(key: string, reader: RedisReader, work: Work<T>): Promise<T>;
  close(): Promise<void>;
}

export interface ClusterEndpoint {
  addresses: Address[];
  login: Login;
}

export interface SentinelEndpoint extends ClusterEndpoint {
  master: string;
  sentinelLogin: Login;
}

const runOn =
  (server: Address & Pick<Login, "isSentinel">, send: Send, reader: RedisReader): Run =>
  async (...command) =>
    accepted(server, await send(command, reader.account));

export function singleServer(server: RedisServer, lookup: LookupFunction): RedisClient {
  const line = connectRedis(server, lookup);
  return {
    withKey: (_key, reader, work) =>
      line.use(
        reader.signal,
        ({ send, replication }) => work(runOn(server, send, reader), replication),
        reader.deadline,
      ),
    close: () => line.close(),
  };
}

/** An IPv6 address comes without brackets, and a cluster leaves the host out when it is the one that was asked. */
function addressNamedBy(server: Address, host: string, port: string): Address {
  const found = parseAddress(formatAddress({ host: host || server.host, port: Number(port) }));
  if (found) return found;
  throw new MetricError("UNAVAILABLE", `${formatAddress(server)} named a server without a usable address`);
}

export function sentinelMaster(endpoint: SentinelEndpoint, lookup: LookupFunction): RedisClient {
  const [sentinels, masters] = [new Nodes(endpoint.sentinelLogin, lookup), new Nodes(endpoint.login, lookup)];

  async function masterKnownTo(sentinel: Address, reader: RedisReader): Promise<Address> {
    const reply = await sentinels.use(sentinel, reader, ({ send }) =>
      runOn({ ...sentinel, isSentinel: true }, send, reader)(
        "SENTINEL",
        "GET-MASTER-ADDR-BY-NAME",
        endpoint.master,
      ),
    );
    if (Array.isArray(reply)) return addressNamedBy(sentinel, textOf(reply[0]), textOf(reply[1]));
    throw misconfigured(`${formatAddress(sentinel)} knows no master of that name; check sentinelMaster`);
  }

  return {
    // Asked on every read, because a former master goes on answering, with old data.
    async withKey(_key, reader, work) {
      const master = await sentinels.any(endpoint.addresses, reader, masterKnownTo);
      return masters.use(master, reader, ({ send, replication }) =>
        work(runOn(master, send, reader), replication),
      );
    },
    close: async () => void (await Promise.all([sentinels.close(), masters.close()])),
  };
}

const MOST_REDIRECTS = 5;
const REDIRECT = /^(MOVED|ASK) \d+ (.*):(\d+)$/;

/** `isMigrating`: the key has gone ahead of its slot, and its new node serves it only after ASKING. */
class Redirect extends Error {
  constructor(
    readonly to: Address,
    readonly isMigrating: boolean,
  ) {
    super("redirected");
  }
}

/** A cluster's replicas redirect to their master, so none is ever read. */
export function clusterNodes({ addresses, login }: ClusterEndpoint, lookup: LookupFunction): RedisClient {
  const nodes = new Nodes({ ...login, database: 0 }, lookup);
  const homes = new LRUCache<string, Address>({ max: 10_000 });

  const runAt =
    ({ to, isMigrating }: Redirect, send: Send, reader: RedisReader): Run =>
    async (...command) => {
      // Written in the same turn as the command, so that no other read comes between the two.
      if (isMigrating) void send(["ASKING"]);
      const reply = await send(command, reader.account);
      const [, kind, host = "", port = ""] =
        (reply instanceof ErrorReply && REDIRECT.exec(reply.message)) || [];
      if (kind) throw new Redirect(addressNamedBy(to, host, port), kind === "ASK");
      return accepted(to, reply);
    };

  async function follow<T>(key: string, from: Address, reader: RedisReader, work: Work<T>): Promise<T> {
    let place = new Redirect(from, false);
    for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
      // Returned and not thrown, since the connection is sound and should be kept.
      const outcome = await nodes.use(place.to, reader, ({ send }) =>
        work(runAt(place, send, reader)).catch((error: Error) =>
          error instanceof Redirect ? error : Promise.reject(error),
        ),
      );
      if (!(outcome instanceof Redirect)) return outcome;
      place = outcome;
      if (!place.isMigrating) homes.set(key, place.to);
    }
    throw new MetricError("UNAVAILABLE", "the cluster's nodes disagree on which of them holds the key");
  }

  return {
    async withKey(key, reader, work) {
      const home = homes.get(key);
      if (home) {
        try {
          return await follow(key, home, reader, work);
        } catch {
          // It may have failed over, which the listed nodes will know.
          homes.delete(key);
        }
      }
      return nodes.any(addresses, reader, (node, own) => follow(key, node, own, work));
    },
    close: () => nodes.close(),
  };
}
