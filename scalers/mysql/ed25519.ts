// MariaDB's ed25519 login signs with a key that is made from a password of any length. Node takes only 32 bytes.
import { createHash } from "node:crypto";
import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";

const { BASE, Fn: scalars } = ed25519.Point;

const sha512 = (...parts: Uint8Array[]): Buffer => createHash("sha512").update(Buffer.concat(parts)).digest();
const scalarOf = (bytes: Uint8Array): bigint => scalars.create(bytesToNumberLE(bytes));

/** RFC 8032, section 5.1.6, with the password as the private key. */
export function signWithPassword(password: string, message: Buffer): Buffer {
  const digest = sha512(Buffer.from(password));
  const pruned = (bytesToNumberLE(digest.subarray(0, 32)) & (2n ** 254n - 8n)) | (2n ** 254n);
  const secret = scalars.create(pruned);
  const nonce = scalarOf(sha512(digest.subarray(32), message));
  const commitment = BASE.multiply(nonce).toBytes();
  const challenge = scalarOf(sha512(commitment, BASE.multiply(secret).toBytes(), message));
  return Buffer.concat([commitment, numberToBytesLE(scalars.create(nonce + challenge * secret), 32)]);
}
