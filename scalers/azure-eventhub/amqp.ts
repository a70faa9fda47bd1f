// Requests and their answers over one AMQP 1.0 connection.
import { randomUUID } from "node:crypto";
import type { LookupFunction } from "node:net";
import type { EventContext, Message, Sender } from "rhea";
import {
  type Address,
  BoundedSocket,
  connectionError,
  formatAddress,
  type Line,
  MetricError,
  tlsOptions,
} from "../kit/index.js";

/** The list of a hub's partitions is the longest answer. */
const MOST_BYTES = 64 * 1024;

export interface Answer {
  status: number;
  body: unknown;
}

/** `node` is where the request goes, such as `$management`. */
export type Ask = (node: string, properties: Record<string, string>, body: unknown) => Promise<Answer>;

/** What ends a connection, or a link that it cannot do without. */
const ENDINGS = [
  "error",
  "protocol_error",
  "disconnected",
  "connection_error",
  "connection_close",
  "session_close",
  "sender_close",
  "receiver_close",
  "rejected",
];

/** Azure may refuse a request by closing its link or the connection. Its reason then stands for a status. */
const STATUSES = new Map([
  ["amqp:unauthorized-access", 401],
  ["com.microsoft:entity-disabled", 403],
  ["amqp:not-found", 404],
  ["com.microsoft:server-busy", 503],
  ["amqp:resource-limit-exceeded", 503],
]);

function statusIn({ delivery, receiver, sender, session, error }: Partial<EventContext>): number | undefined {
  const reason: unknown =
    delivery?.remote_state?.error ?? receiver?.error ?? sender?.error ?? session?.error ?? error;
  return STATUSES.get((reason as { condition?: string } | undefined)?.condition ?? "");
}

/** For what a request was rejected with. Throws it again unless it is such a refusal. */
export function asAnswer(error: MetricError & Partial<Answer>): Answer {
  if (error.status === undefined) throw error;
  return { status: error.status, body: undefined };
}

export async function dialAmqp(
  address: Address,
  isEncrypted: boolean,
  lookup: LookupFunction,
  { signal, lost }: Line,
): Promise<Ask> {
  const { newContainer } = await import("./library.js");
  const name = formatAddress(address);
  const socket = new BoundedSocket(undefined, MOST_BYTES);
  await socket
    .open(address, { lookup, signal, tls: isEncrypted ? tlsOptions({}) : undefined })
    .catch((error: unknown) => {
      throw connectionError(name, "AMQP", error);
    });

  const container = newContainer();
  for (const ending of ENDINGS) {
    container.on(ending, (event: Partial<EventContext>) => {
      const status = statusIn(event);
      const error = connectionError(name, "AMQP", socket.errored ?? {});
      lost(status ? Object.assign(error, { status }) : error);
    });
  }
  const waiting = new Map<unknown, (answer: Answer) => void>();
  container.on("message", ({ message }: EventContext) => {
    const {
      correlation_id: id,
      application_properties: properties,
      body,
    } = message as Omit<Message, "body"> & { body: unknown };
    // Azure's SDKs take either spelling.
    waiting.get(id)?.({ status: Number(properties?.["status-code"] ?? properties?.statusCode), body });
    waiting.delete(id);
  });
  const connection = container.connect({
    ...address,
    hostname: address.host,
    // A name without a password makes the login anonymous. Each request proves who sends it.
    username: "anonymous",
    reconnect: false,
    connection_details: () => ({
      ...address,
      connect(_port: number, _host: string, _options: unknown, connected: () => void) {
        setImmediate(connected);
        return socket;
      },
    }),
  });

  const links = new Map<string, { sender: Sender; replyTo: string }>();
  function linkTo(node: string): { sender: Sender; replyTo: string } {
    const replyTo = randomUUID();
    connection.open_receiver({ name: replyTo, source: { address: node }, target: { address: replyTo } });
    const link = { sender: connection.open_sender({ target: { address: node } }), replyTo };
    links.set(node, link);
    return link;
  }

  return (node, properties, body) => {
    if (socket.destroyed) throw new MetricError("UNAVAILABLE", `${name} closed the connection`);
    const { sender, replyTo } = links.get(node) ?? linkTo(node);
    const id = randomUUID();
    socket.expectAnswer();
    sender.send({ message_id: id, reply_to: replyTo, to: node, application_properties: properties, body });
    return new Promise((resolve) => waiting.set(id, resolve));
  };
}
