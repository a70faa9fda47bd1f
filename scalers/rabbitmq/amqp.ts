import type { LookupFunction } from "node:net";
import type { ChannelModel } from "amqplib";
import { messageOf, type MetricError, misconfigured } from "../contract/index.js";
import { formatAddress } from "../kit/net/address.js";
import { connectionError, Redialer } from "../kit/net/redialer.js";
import { clearTextRefused, handshakeUnfinished, NOT_TLS } from "../kit/net/tls-mismatch.js";
import { tlsOptions } from "../kit/net/tls.js";
import type { AmqpEndpoint } from "./endpoint.js";
import type { Broker } from "./query.js";

/** No message is ever fetched, so frames are small. A TLS alert reads as one of 129 KiB, and then as a hang-up. */
const MAX_FRAME_BYTES = 256 * 1024;

const QUEUE_REFUSALS = new Map([
  [403, "may not be read by this user; grant a permission on it"],
  [404, "does not exist"],
  [405, "is exclusive to another connection; read it through the management API"],
]);

export async function connectAmqp(endpoint: AmqpEndpoint, lookup: LookupFunction): Promise<Broker> {
  const { connect, credentials } = await import("./library.js");
  const { host, port, vhost, login, tls } = endpoint;
  const address = formatAddress(endpoint);
  const broken = (error: unknown): MetricError => connectionError(address, "AMQP", error);
  const options = {
    ...(tls && tlsOptions(tls)),
    credentials:
      tls?.cert !== undefined && !login?.password
        ? credentials.external()
        : credentials.plain(login?.username ?? "guest", login?.password ?? "guest"),
    lookup,
    noDelay: true,
    clientProperties: { connection_name: "plimsoll" },
  };
  const target = {
    protocol: tls ? "amqps" : "amqp",
    hostname: host,
    port,
    vhost: encodeURIComponent(vhost),
    maxFrameSize: MAX_FRAME_BYTES,
  };

  function handshakeError(error: unknown): MetricError {
    const message = messageOf(error);
    if (/^Handshake terminated by server: 403|^SASL mechanism/.test(message)) {
      return misconfigured(
        `${address} refused the ${options.credentials.mechanism} login; check the credentials`,
      );
    }
    if (tls && NOT_TLS.test(message)) return handshakeUnfinished(address, "host");
    if (!tls && /^Socket closed abruptly|ECONNRESET/.test(message)) return clearTextRefused(address, "host");
    return message.startsWith("Expected ConnectionOpenOk")
      ? misconfigured(`${address} refused the vhost "${vhost}"; check its name and the user's permissions`)
      : broken(error);
  }

  const redialer = new Redialer<ChannelModel>({
    async dial({ signal, lost }) {
      const socketOptions = { ...options, signal };
      const connection = await connect(target, socketOptions).catch((error: unknown) => {
        throw handshakeError(error);
      });
      const onEnd = (error: unknown): void => lost(broken(error ?? {}));
      return connection.on("error", onEnd).on("close", onEnd);
    },
    hangUp: (connection) => connection.close(),
  });

  // A refusal closes its channel, so each read has its own.
  async function readyMessages(connection: ChannelModel, queue: string): Promise<number> {
    try {
      const channel = await connection.createChannel();
      channel.on("error", () => {});
      const { messageCount } = await channel.checkQueue(queue);
      await channel.close();
      return messageCount;
    } catch (error) {
      const refusal = QUEUE_REFUSALS.get((error as { code: number }).code);
      throw refusal ? misconfigured(`the queue "${queue}" in vhost "${vhost}" ${refusal}`) : broken(error);
    }
  }

  return {
    async read({ queueName }, { signal }) {
      const value = await redialer.use(signal, (connection) => readyMessages(connection, queueName));
      return { samples: [{ value }] };
    },
    close: () => redialer.close(),
  };
}
