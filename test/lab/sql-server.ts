// A stand-in for SQL Server. It runs no SQL. Its welcome is an example of the [MS-TDS] specification, and its other
// tokens follow section 2.2.7 there. mssql-examples.test.ts holds it to the examples.
import { once } from "node:events";
import { createServer } from "node:net";
import { Duplex } from "node:stream";
import { createSecureContext, createServer as createTlsServer, TLSSocket } from "node:tls";
import { onTestFinished } from "vitest";
import { FEDERATED_LOGIN_RESPONSE } from "./tds-examples.js";

const PACKET = { batch: 1, answer: 4, attention: 6, login: 16, prelogin: 18 };
const ENCRYPTION = { on: 1, unsupported: 2, required: 3 };

const bytes = (...parts) =>
  Buffer.concat(parts.flat().map((part) => Buffer.from(typeof part === "number" ? [part] : part)));
const u16 = (value) => Buffer.from(Uint16Array.of(value).buffer);
const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const ucs2 = (text) => Buffer.from(text, "utf16le");
const shortText = (text) => bytes(text.length, ucs2(text));
const longText = (text) => bytes(u16(text.length), ucs2(text));
const sized = (token, ...parts) => bytes(token, u16(bytes(...parts).length), ...parts);

export const done = (status = 0, command = 0, rows = 0) =>
  bytes(0xfd, u16(status), u16(command), u32(rows), u32(0));
export const failure = (number, message) =>
  bytes(sized(0xaa, u32(number), 1, 14, longText(message), shortText("lab"), shortText(""), u32(1)), done(2));
/** The example's notices, settings and LOGINACK. What follows them answers a kind of login that is not used here. */
const LOGIN_ACK = FEDERATED_LOGIN_RESPONSE.subarray(
  8,
  FEDERATED_LOGIN_RESPONSE.indexOf("ae0240000000", "hex"),
);
const TRANSACTION = Buffer.from("0100000033000000", "hex");
const CHANGE = {
  begun: sized(0xe3, 8, 8, TRANSACTION, 0),
  rolledBack: sized(0xe3, 10, 0, 8, TRANSACTION),
  reset: sized(0xe3, 18, 0, 0),
};
const FEDAUTH_ACK = bytes(0xae, 2, u32(0), 0xff);
export const redirect = (host, port) => {
  const route = bytes(0, u16(port), longText(host));
  return bytes(LOGIN_ACK, sized(0xe3, 20, u16(route.length), route, u16(0)), done());
};

/** How each type is described in COLMETADATA, and how its cells are written. */
const TYPES = {
  int: [bytes(0x26, 4), (value) => bytes(4, u32(value))],
  bigint: [bytes(0x26, 8), (value) => bytes(8, Buffer.from(BigInt64Array.of(value).buffer))],
  float: [bytes(0x6d, 8), (value) => bytes(8, Buffer.from(Float64Array.of(value).buffer))],
  bit: [bytes(0x68, 1), (value) => bytes(1, value)],
  // decimal(9, 2)
  decimal: [bytes(0x6a, 5, 9, 2), (value) => bytes(5, 1, u32(Math.round(value * 100)))],
  // varchar(3)
  varchar: [bytes(0xa7, u16(3), 9, 4, 0xd0, 0, 0x34), (value) => bytes(u16(value.length), value)],
  nvarchar: [
    bytes(0xe7, u16(200), 9, 4, 0xd0, 0, 0x34),
    (value) => bytes(u16(2 * value.length), ucs2(value)),
  ],
};

/** `columns` maps names to types. `status` 1 means that another result follows. `flags` 1 is nullable. */
export function result(columns, rows, status = 0, flags = 1) {
  const types = Object.values(columns).map((type) => TYPES[type]);
  const described = Object.keys(columns).map((name, n) =>
    bytes(u32(0), u16(flags), types[n][0], shortText(name)),
  );
  const written = rows.map((row) => {
    const cells = row.flatMap((cell, n) => (cell === null ? [] : [types[n][1](cell)]));
    // A row with a NULL has a bitmap in place of those cells. One byte is enough for eight columns.
    const nulls = row.reduce((bits, cell, n) => bits | (Number(cell === null) << n), 0);
    return nulls ? bytes(0xd2, nulls, cells) : bytes(0xd1, cells);
  });
  // The end of a SELECT, with its count of rows.
  return bytes(0x81, u16(types.length), described, bytes(written), done(status | 0x10, 0xc1, rows.length));
}

function send(stream, type, data) {
  for (let at = 0; at === 0 || at < data.length; at += 4_088) {
    const part = data.subarray(at, at + 4_088);
    const isLast = at + 4_088 >= data.length;
    stream.write(bytes(type, Number(isLast), u16(part.length + 8).reverse(), 0, 0, 1, 0, part));
  }
}

/** Returns a function that takes what arrives, and calls back with each whole message. */
function messages(onMessage) {
  let pending = Buffer.alloc(0);
  const parts = [];
  return (chunk) => {
    pending = bytes(pending, chunk);
    while (pending.length >= 8 && pending.length >= pending.readUInt16BE(2)) {
      const packet = pending.subarray(0, pending.readUInt16BE(2));
      pending = pending.subarray(packet.length);
      parts.push(packet.subarray(8));
      if (packet[1] & 1) onMessage(packet[0], bytes(parts.splice(0)), packet[1]);
    }
  };
}

function loginIn(data) {
  const field = (at) =>
    data.subarray(data.readUInt16LE(at), data.readUInt16LE(at) + 2 * data.readUInt16LE(at + 2));
  const password = field(44).map((byte) => (((byte ^ 0xa5) << 4) | ((byte ^ 0xa5) >> 4)) & 0xff);
  const [user, database] = [40, 68].map((at) => field(at).toString("utf16le"));
  const login = {
    user,
    password: password.toString("utf16le"),
    database,
    isReadOnly: Boolean(data[26] & 0x20),
  };
  // Extensions are an id, a length and data. The one for a token has a byte of options and the token's length first.
  if (!(data[27] & 0x10)) return login;
  for (
    let at = data.readUInt32LE(data.readUInt16LE(56));
    data[at] !== 0xff;
    at += 5 + data.readUInt32LE(at + 1)
  )
    if (data[at] === 2) login.token = data.toString("utf16le", at + 10, at + 10 + data.readUInt32LE(at + 6));
  return login;
}

/**
 * `answer(sql)` gives tokens, or nothing to hang, and `replicaState(sql)` does so for a secondary.
 * `admit(login)` may give tokens in place of a welcome. With `tls` it
 * requires encryption, from the first byte if `strict`.
 */
export async function startSqlServer({
  answer,
  replicaState = () => done(),
  admit = () => undefined,
  tls,
  strict = false,
}) {
  const server = { logins: [], batches: [], resets: 0, sockets: new Set() };

  function serve(socket) {
    server.sockets.add(socket.on("error", () => {}).on("close", () => server.sockets.delete(socket)));
    socket.setNoDelay();
    let stream = socket;
    let receive = messages(onMessage);
    let inner;
    let isInTransaction = false;
    socket.on("data", (chunk) => receive(chunk));

    // Until the handshake is over, its records travel inside PRELOGIN packets.
    function startTls() {
      let isShaking = true;
      const write = (chunk, _encoding, written) => {
        if (isShaking) send(socket, PACKET.prelogin, chunk);
        else socket.write(chunk);
        written();
      };
      inner = new Duplex({ read() {}, write });
      stream = new TLSSocket(inner, { isServer: true, secureContext: createSecureContext(tls) });
      stream.on("error", () => socket.destroy()).on("data", messages(onMessage));
      stream.once("secure", () =>
        setImmediate(() => {
          isShaking = false;
          receive = (chunk) => inner.push(chunk);
        }),
      );
    }

    function onMessage(type, data, status) {
      const reply = (tokens) => tokens && send(stream, PACKET.answer, tokens);
      if (type === PACKET.prelogin && inner) return inner.push(data);
      if (type === PACKET.prelogin) {
        const encryption = tls && !strict ? ENCRYPTION.required : ENCRYPTION.unsupported;
        // The answer in the login tests of Microsoft's go-mssqldb.
        reply(bytes(Buffer.from("000010000601001600010600170001ff0c0007d00000", "hex"), encryption, 1));
        if (encryption === ENCRYPTION.required) startTls();
      } else if (type === PACKET.login) {
        const login = { ...loginIn(data), isEncrypted: Boolean(stream.encrypted) };
        server.logins.push(login);
        reply(admit(login) ?? bytes(LOGIN_ACK, login.token ? FEDAUTH_ACK : [], done()));
      } else if (type === PACKET.attention) {
        // The batch ends first, and then the attention is acknowledged.
        reply(done(2));
        reply(done(0x20));
      } else {
        const sql = data.toString("utf16le", data.readUInt32LE(0));
        if (sql.startsWith("IF DATABASEPROPERTYEX")) return reply(replicaState(sql));
        if (status & 8) server.resets++;
        if (!sql.startsWith("set ") || status & 8) server.batches.push(sql);
        // Each request must name the connection's transaction.
        if (data.subarray(10, 18).equals(TRANSACTION) !== isInTransaction)
          return reply(failure(3989, "the request has no valid transaction descriptor"));
        if (!/^(set |BEGIN TRAN|IF @@TRANCOUNT)/.test(sql)) return reply(answer(sql));
        const wasInTransaction = isInTransaction && !(status & 8);
        isInTransaction = sql.includes("BEGIN TRAN") || (wasInTransaction && !sql.includes("ROLLBACK"));
        const change =
          isInTransaction === wasInTransaction ? [] : isInTransaction ? CHANGE.begun : CHANGE.rolledBack;
        reply(bytes(status & 8 ? CHANGE.reset : [], change, done()));
      }
    }
  }

  const listener = strict
    ? createTlsServer({ ...tls, ALPNProtocols: ["tds/8.0"] }, serve)
    : createServer(serve);
  await once(listener.listen(0, "127.0.0.1"), "listening");
  server.hangUp = () => server.sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => void [listener.close(), server.hangUp()]);
  return Object.assign(server, { port: listener.address().port });
}
