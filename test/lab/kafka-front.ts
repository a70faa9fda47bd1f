// A stand-in listener in front of each broker of the mock cluster, which has neither TLS nor SASL. It follows Kafka's
// protocol guide and RFCs 4616, 5802 and 7628. It also counts requests, and lets a test damage an answer.
import { createHash, createHmac, pbkdf2Sync } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";

export const API = { Fetch: 1, ListOffsets: 2, Metadata: 3, OffsetFetch: 9, FindCoordinator: 10 };
const [HANDSHAKE, API_VERSIONS, AUTHENTICATE] = [17, 18, 36];
const AUTHENTICATION_FAILED = 58;

const int = (bytes) => (value) =>
  Buffer.from(
    BigInt.asUintN(bytes * 8, BigInt(value))
      .toString(16)
      .padStart(bytes * 2, "0"),
    "hex",
  );
export const [int16, int32, int64] = [int(2), int(4), int(8)];
export const string = (text) => Buffer.concat([int16(text.length), Buffer.from(text)]);
export const sized = (...parts) => Buffer.concat([int32(Buffer.concat(parts).length), ...parts]);

export function onMessages(socket, onMessage) {
  let held = Buffer.alloc(0);
  socket
    .on("error", () => {})
    .on("data", (chunk) => {
      held = Buffer.concat([held, chunk]);
      while (held.length >= 4 && held.length >= 4 + held.readInt32BE()) {
        const end = 4 + held.readInt32BE();
        onMessage(held.subarray(4, end));
        held = held.subarray(end);
      }
    });
}

/** Each yields the server's next message, and returns its last, or `undefined` to refuse. */
function* authenticate(mechanism, first, { username, password, acceptsToken, iterations = 4096 }) {
  if (mechanism === "PLAIN") return first.endsWith(`\0${username}\0${password}`) ? "" : undefined;
  if (mechanism === "OAUTHBEARER") {
    const [header, ...pairs] = first.split("\x01").filter(Boolean);
    const { auth, ...extensions } = Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));
    if (header === "n,," && acceptsToken(auth.replace("Bearer ", ""), extensions)) return "";
    yield '{"status":"invalid_token"}';
    return undefined;
  }
  const hash = `sha${mechanism.slice(-3)}`;
  const hmac = (key, text) => createHmac(hash, key).update(text).digest();
  const bare = first.slice("n,,".length);
  const challenge = `r=${bare.split(",r=")[1]}server,s=${btoa("salt")},i=${iterations}`;
  const [final, proof] = (yield challenge).split(",p=");
  const salted = pbkdf2Sync(password, "salt", iterations, mechanism.slice(-3) / 8, hash);
  const [clientKey, transcript] = [hmac(salted, "Client Key"), [bare, challenge, final].join()];
  const signature = hmac(createHash(hash).update(clientKey).digest(), transcript);
  const expected = Buffer.from(clientKey.map((byte, index) => byte ^ signature[index])).toString("base64");
  if (!bare.startsWith(`n=${username},`) || proof !== expected) return undefined;
  return `v=${hmac(hmac(salted, "Server Key"), transcript).toString("base64")}`;
}

/** Options: `tls` (a server's) and `login` (see `authenticate`, and `lifetimeMs`). */
export async function startKafkaFront(kafka, { tls: secure, login } = {}) {
  const front = {
    requests: [],
    connections: 0,
    sockets: new Set(),
    /** Takes the API's key and an answer's body, and returns the body to send. */
    alter: (_key, body) => body,
  };
  const advertised = (port) => Buffer.concat([Buffer.from("127.0.0.1"), int32(port)]).toString("latin1");
  const withOwnPorts = (body) =>
    Buffer.from(
      kafka.ports.reduce(
        (text, port, at) => text.split(advertised(port)).join(advertised(ports[at])),
        body.toString("latin1"),
      ),
      "latin1",
    );
  const withSasl = (body) =>
    Buffer.concat([
      int16(0),
      int32(body.readInt32BE(2) + 2),
      ...[HANDSHAKE, AUTHENTICATE].flatMap((key) => [int16(key), int16(0), int16(1)]),
      body.subarray(6),
    ]);

  function serve(client, port) {
    front.connections++;
    front.sockets.add(client);
    const broker = net
      .connect({ port, host: "127.0.0.1", noDelay: true })
      .on("close", () => client.destroy());
    client.setNoDelay().on("close", () => (front.sockets.delete(client), broker.destroy()));
    const keys = [];
    let [mechanism, exchange, loggedIn] = [undefined, undefined, !login];
    onMessages(broker, (message) => {
      const [key, body] = [keys.shift(), message.subarray(4)];
      const answer = key === API_VERSIONS && body.readInt16BE() === 0 ? withSasl(body) : withOwnPorts(body);
      client.write(sized(message.subarray(0, 4), front.alter(key, answer)));
    });
    onMessages(client, (message) => {
      const [key, version] = [message.readInt16BE(), message.readInt16BE(2)];
      const body = message.subarray(10 + Math.max(message.readInt16BE(8), 0));
      const reply = (...parts) => client.write(sized(message.subarray(4, 8), ...parts));
      front.requests.push({ key, body });
      if (key === HANDSHAKE) {
        mechanism = body.subarray(2).toString();
        return reply(int16(0), int32(1), string(mechanism));
      }
      if (key === AUTHENTICATE) {
        const said = body.subarray(4).toString();
        const { value, done } = (exchange ??= authenticate(mechanism, said, login)).next(said);
        loggedIn = done && value !== undefined;
        const lifetime = version > 0 ? [int64(login.lifetimeMs ?? 0)] : [];
        const error =
          value === undefined ? [int16(AUTHENTICATION_FAILED), string(`bad ${said}`)] : [int16(0), int16(-1)];
        return reply(...error, sized(Buffer.from(value ?? "")), ...lifetime);
      }
      if (!loggedIn && key !== API_VERSIONS) return client.destroy();
      keys.push(key);
      broker.write(sized(message));
    });
  }

  const ports = await Promise.all(
    kafka.ports.map(async (port) => {
      const server = (secure ? tls : net).createServer(secure ?? {}, (client) => serve(client, port));
      await once(server.listen(0, "127.0.0.1").unref(), "listening");
      return server.address().port;
    }),
  );
  return Object.assign(front, {
    servers: ports.map((port) => `127.0.0.1:${port}`).join(),
    count: (key) => front.requests.filter((request) => request.key === key).length,
  });
}
