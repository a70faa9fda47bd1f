// One Redis server, on one connection that all reads share.
import type { LookupFunction } from "node:net";
import {
  type Account,
  type Address,
  BoundedSocket,
  connectionError,
  formatAddress,
  type Line,
  MAX_RESPONSE_BYTES,
  MetricError,
  misconfigured,
  Redialer,
  tlsOptions,
  type TlsSettings,
} from "../kit/index.js";
import { type Replication, ReplicationWatch } from "../kit/replication.js";
import { encodeCommand, ErrorReply, type Reply, ReplyParser } from "./protocol.js";

export interface Login {
  database: number;
  username?: string;
  password?: string;
  tls?: TlsSettings;
  /** Sentinels have parameters of their own for the login. */
  isSentinel?: boolean;
}

export type RedisServer = Address & Login;

/** Resolves with an ErrorReply when the server refuses the command. */
export type Send = (command: readonly string[], account?: Account) => Promise<Reply>;

export interface Connection {
  send: Send;
  /** Absent where the server cannot be asked. */
  replication?: ReplicationWatch;
}

/** Only XRANGE answers with what users have stored. */
const MOST_OTHER_BYTES = 1024 * 1024;

const LOGIN_REFUSED = /^(WRONGPASS|NOAUTH|ERR (AUTH|invalid password))/;
const REFUSALS: [RegExp, string][] = [
  [/^NOPERM/, "denies this user the key, or a command that the trigger's page lists"],
  [/^ERR DB index/, "has no such database; check databaseIndex"],
  [
    /^(MOVED|ASK|ERR SELECT is not allowed)/,
    "is part of a Redis Cluster; use redis-cluster or redis-cluster-streams",
  ],
  [/^ERR no such key/, "has no such stream"],
  [
    /^ERR unknown (sub)?command/,
    "lacks a command that this trigger needs; check the trigger's type and address",
  ],
];
// How Redis 6 and later, and then earlier ones, answer a password that they do not need.
const NEEDS_NO_PASSWORD = /^ERR (AUTH .*without any password configured|Client sent AUTH, but no password)/;

/** Throws for an ErrorReply, without repeating its text. */
export function accepted(
  server: Address & Pick<Login, "isSentinel">,
  reply: Reply,
): Exclude<Reply, ErrorReply> {
  if (!(reply instanceof ErrorReply)) return reply;
  if (LOGIN_REFUSED.test(reply.message)) {
    const names = server.isSentinel ? "sentinelUsername and sentinelPassword" : "username and password";
    throw misconfigured(`${formatAddress(server)} refused the login; check ${names}`);
  }
  const refusal = REFUSALS.find(([pattern]) => pattern.test(reply.message));
  if (refusal) throw misconfigured(`${formatAddress(server)} ${refusal[1]}`);
  const kind = /^(LOADING|BUSY|MASTERDOWN|CLUSTERDOWN|WRONGTYPE|DENIED)\b/.exec(reply.message)?.[0];
  throw new MetricError("UNAVAILABLE", `${formatAddress(server)} answered with ${kind ?? "an error"}`);
}

function commandsOver(socket: BoundedSocket): Send {
  const waiting: { resolve(reply: Reply): void; account?: Account; mostBytes?: number }[] = [];
  // Replies come in order, so the next bytes belong to the oldest command.
  const expectNext = (): void => socket.expectAnswer(waiting[0]?.account, waiting[0]?.mostBytes);
  const parser = new ReplyParser((reply) => {
    const waiter = waiting.shift();
    if (!waiter) throw new Error("a reply to nothing");
    waiter.resolve(reply);
    expectNext();
  });
  socket.on("data", (chunk: Buffer) => parser.write(chunk));
  // A command on a broken connection never settles. The Redialer fails its read.
  return (command, account) =>
    new Promise((resolve) => {
      const mostBytes = command[0] === "XRANGE" ? MAX_RESPONSE_BYTES : undefined;
      if (waiting.push({ resolve, account, mostBytes }) === 1) expectNext();
      socket.write(encodeCommand(command));
    });
}

async function logIn(send: Send, server: RedisServer): Promise<void> {
  const { username, password, database } = server;
  if (password !== undefined) {
    const reply = await send(username === undefined ? ["AUTH", password] : ["AUTH", username, password]);
    if (!(reply instanceof ErrorReply && NEEDS_NO_PASSWORD.test(reply.message))) accepted(server, reply);
  }
  if (database !== 0) accepted(server, await send(["SELECT", String(database)]));
}

/** Redis takes a link for down once it has been silent for repl-timeout. An idle master still sends pings. */
async function replicationOf(send: Send, server: RedisServer): Promise<Replication> {
  const info = await send(["INFO", "replication"]);
  // A script that runs for long holds up every command, which is no refusal to tell.
  if (info instanceof ErrorReply && info.message.startsWith("BUSY")) accepted(server, info);
  if (typeof info !== "string") return { role: "unknown" };
  if (!/^role:(slave|replica)\b/m.test(info)) return { role: "primary" };
  const isCutOff = /^master_link_status:down/m.test(info);
  const stale = `${formatAddress(server)} is a replica that is not connected to its master`;
  return { role: "replica", stale: isCutOff ? stale : undefined };
}

export function connectRedis(server: RedisServer, lookup: LookupFunction): Redialer<Connection> {
  const address = formatAddress(server);
  const tls = server.tls && tlsOptions(server.tls);
  const broken = (error: unknown): MetricError => connectionError(address, "Redis's protocol", error);

  async function open({ signal, lost, deadline }: Line): Promise<Send> {
    const socket = new BoundedSocket(`${address} does not speak Redis's protocol`, MOST_OTHER_BYTES);
    socket.on("error", (error) => lost(broken(error)));
    await socket
      .open(server, { lookup, tls, signal, deadline, tlsParameter: "enableTLS or tls" })
      .catch((error: unknown) => {
        throw broken(error);
      });
    const send = commandsOver(socket);
    await logIn(send, server);
    return send;
  }

  return new Redialer<Connection>({
    async dial(line) {
      let { lost } = line;
      const send = await open({ ...line, lost: (reason) => lost(reason) });
      if (server.isSentinel) return { send };
      // Twemproxy hangs up on INFO. So it is tried before reads share the connection, and a new one does without.
      const tried = await new Promise<Replication | undefined>((resolve, reject) => {
        lost = () => resolve(undefined);
        replicationOf(send, server).then(resolve, reject);
      });
      if (!tried) return { send: await open(line) };
      lost = line.lost;
      if (tried.role === "unknown") return { send };
      return { send, replication: new ReplicationWatch(() => replicationOf(send, server)) };
    },
  });
}
