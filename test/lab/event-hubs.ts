// A stand-in on loopback for an Event Hubs namespace, whose emulator is only published as a container. It speaks
// AMQP 1.0 through rhea, and answers `$cbs` and `$management` with the fields that Azure's Go SDK sends and reads.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import rhea from "rhea";
import { onTestFinished } from "vitest";

const KEY = "bGlzdGVuLW9ubHk=";

/** `partitions` are [first, last] sequence numbers of the hub `orders`. With `tls` it takes `entra`'s tokens too. */
export async function startEventHubs(partitions, { tls, entra } = {}) {
  function accepts(token) {
    if (!token.startsWith("SharedAccessSignature "))
      return entra?.issued.get(token)?.scope === "https://eventhubs.azure.net//.default";
    const { sr, sig, se, skn } = Object.fromEntries(new URLSearchParams(token.split(" ")[1]));
    const expected = createHmac("sha256", KEY)
      .update(`${encodeURIComponent(sr)}\n${se}`)
      .digest("base64");
    return skn === "listen" && sig === expected && se > Date.now() / 1000 && sr.includes("127.0.0.1");
  }

  function answer(node, { application_properties: asked, body }, connection) {
    if (node === "$cbs") {
      const type = body.startsWith("SharedAccessSignature ") ? "servicebus.windows.net:sastoken" : "jwt";
      connection.isClaimed = asked.operation === "put-token" && asked.type === type && accepts(body);
      return [connection.isClaimed ? 202 : 401];
    }
    if (!connection.isClaimed || !accepts(asked.security_token)) return [401];
    if (asked.operation !== "READ" || asked.name !== "orders") return [404];
    if (asked.type === "com.microsoft:eventhub") {
      const ids = rhea.types.wrap_array(Object.keys(hubs.partitions), 0xa1);
      return [
        200,
        {
          name: "orders",
          created_at: new Date(0),
          partition_count: hubs.partitions.length,
          partition_ids: ids,
        },
      ];
    }
    const [first, last, isEmpty = last < 0] = hubs.partitions[asked.partition];
    const properties = {
      ...{
        name: "orders",
        partition: asked.partition,
        last_enqueued_offset: `${last}`,
        last_enqueued_time_utc: new Date(0),
      },
      begin_sequence_number: rhea.types.wrap_long(first),
      last_enqueued_sequence_number: rhea.types.wrap_long(last),
      is_partition_empty: isEmpty,
    };
    return [200, properties];
  }

  const container = rhea.create_container();
  container.sasl_server_mechanisms.enable_anonymous();
  for (const event of ["error", "disconnected"]) container.on(event, () => {});
  container.on("sender_open", ({ sender }) => [
    sender.set_source(sender.source),
    sender.set_target(sender.target),
  ]);
  container.on("receiver_open", ({ receiver }) => receiver.set_target(receiver.target));
  container.on("message", ({ message, receiver, connection }) => {
    const [status, body] =
      hubs.tamper(
        answer(receiver.target.address, message, connection),
        message.application_properties,
        receiver,
      ) ?? [];
    const sender = connection.find_sender(({ target }) => target.address === message.reply_to);
    if (status)
      sender.send({
        correlation_id: message.message_id,
        application_properties: { [hubs.statusKey]: rhea.types.wrap_int(status) },
        body,
      });
  });
  const server = container.listen({
    host: "127.0.0.1",
    port: 0,
    ...(tls && { transport: "tls", cert: tls.cert, key: tls.key }),
  });
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server, "listening");
  const hangUp = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => void [server.close(), hangUp()]);

  const { port } = server.address();
  const hubs = {
    ...{ partitions, port, sockets, hangUp, statusKey: "status-code" },
    /** May change an answer, as [status, body]. Nothing is no answer. */
    tamper: (answer) => answer,
    connection: `Endpoint=sb://127.0.0.1:${port}/;SharedAccessKeyName=listen;SharedAccessKey=${KEY};UseDevelopmentEmulator=${!tls}`,
  };
  return hubs;
}
