import { createPrivateKey } from "node:crypto";
import { lookup } from "node:dns";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { BoundedSocket, MAX_RESPONSE_BYTES } from "../../../scalers/public.js";
import { tlsOptions } from "../../../scalers/kit/net/tls.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";

/** To a server that answers each write of a number with that many bytes. */
async function dial(signal) {
  const server = createServer((peer) =>
    peer.on("error", () => {}).on("data", (size) => peer.write(Buffer.alloc(Number(size)))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = await new BoundedSocket("unreadable").open(
    { host: "127.0.0.1", port: server.address().port },
    { lookup, signal },
  );
  onTestFinished(() => void [socket.destroy(), server.close()]);
  return socket;
}

function ask(socket, size, account) {
  socket.expectAnswer(account);
  socket.write(String(size));
  return new Promise((resolve, reject) => {
    socket.removeAllListeners("data").on("error", reject);
    socket.on("data", (chunk) => (size -= chunk.length) === 0 && resolve());
  });
}

test("each answer may reach the limit, is charged to its reader, and may not pass the limit", async () => {
  const socket = await dial();
  let charged = 0;
  await ask(socket, MAX_RESPONSE_BYTES);
  await ask(socket, MAX_RESPONSE_BYTES, { charge: (bytes) => (charged += bytes) });
  expect(charged).toBe(MAX_RESPONSE_BYTES);
  await expect(ask(socket, MAX_RESPONSE_BYTES + 1)).rejects.toThrow("larger than the limit");
});

test("a parser that throws ends only the connection", async () => {
  const socket = await dial();
  socket.on("data", () => JSON.parse("")).write("1");
  expect((await once(socket, "error"))[0].message).toBe("unreadable");
});

test("the signal destroys it", async () => {
  const abort = new AbortController();
  const socket = await dial(abort.signal);
  abort.abort(new Error("given up"));
  expect(socket.errored.message).toBe("given up");
});

test("a key's wrong or missing password is named", async () => {
  const { cert, key: clear } = await serverCertificate(await createAuthority("lab"));
  const key = createPrivateKey(clear).export({
    type: "pkcs8",
    format: "pem",
    cipher: "aes-256-cbc",
    passphrase: "right",
  });
  expect(tlsOptions({ cert, key, keyPassword: "right" }).secureContext).toBeDefined();
  for (const keyPassword of ["wrong", undefined])
    expect(() => tlsOptions({ cert, key, keyPassword })).toThrow("check keyPassword");
  expect(() => tlsOptions({ cert: "text", key, keyPassword: "right" })).toThrow("must be PEM text");
});
