// The client's side of a SCRAM login (RFC 5802), without channel binding.
import { createHash, createHmac, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { misconfigured } from "../../contract/index.js";

// RFC 7677 sets the least. A server that asked for millions would hold a thread that name lookups need too.
const ITERATIONS = { least: 4096, most: 100_000 };
const HASHES = { "SCRAM-SHA-1": "sha1", "SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512" };

export interface ScramLogin {
  mechanism: keyof typeof HASHES;
  username: string;
  /** As the server expects it to be prepared. */
  password: string;
}

const fieldsIn = (message: string): Record<string, string | undefined> =>
  Object.fromEntries(message.split(",").map((field) => [field.slice(0, 1), field.slice(2)]));

/** `exchange` sends a message to `server` and returns its answer. It is called twice. */
export async function scram(
  { mechanism, username, password }: ScramLogin,
  server: string,
  exchange: (message: string) => Promise<string>,
  nonce = randomBytes(24).toString("hex"),
): Promise<void> {
  const hash = HASHES[mechanism];
  const hmac = (key: Buffer, text: string): Buffer => createHmac(hash, key).update(text).digest();
  const untrusted = misconfigured(`${server} did not complete a safe ${mechanism} login`);

  const opening = `n=${username.replaceAll("=", "=3D").replaceAll(",", "=2C")},r=${nonce}`;
  const challenge = await exchange(`n,,${opening}`);
  const { r: bothNonces, s: salt = "", i = "" } = fieldsIn(challenge);
  const iterations = /^\d+$/.test(i) ? Number(i) : 0;
  if (!bothNonces?.startsWith(nonce) || iterations < ITERATIONS.least || iterations > ITERATIONS.most)
    throw untrusted;

  const keyBytes = createHash(hash).digest().length;
  const salted = await promisify(pbkdf2)(password, Buffer.from(salt, "base64"), iterations, keyBytes, hash);
  const answer = `c=biws,r=${bothNonces}`;
  const transcript = `${opening},${challenge},${answer}`;
  const clientKey = hmac(salted, "Client Key");
  const signature = hmac(createHash(hash).update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, index) => byte ^ signature.readUInt8(index)));

  const verdict = await exchange(`${answer},p=${proof.toString("base64")}`);
  // Only a server that knows the password can compute this.
  if (fieldsIn(verdict).v !== hmac(hmac(salted, "Server Key"), transcript).toString("base64"))
    throw untrusted;
}
