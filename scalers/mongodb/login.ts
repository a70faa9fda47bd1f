import { createHash } from "node:crypto";
import saslprep from "@mongodb-js/saslprep";
import { scram } from "../kit/net/scram.js";
import type { Target } from "./uri.js";
import type { Document, Wire } from "./wire.js";

/** The database that knows the user. */
export const authSourceOf = ({ options, database }: Target): string =>
  options.authsource ?? (database || "admin");

async function logInWithScram(
  wire: Wire,
  target: Target,
  mechanism: "SCRAM-SHA-1" | "SCRAM-SHA-256",
): Promise<void> {
  const { username = "", password: given = "" } = target;
  // With SHA-1, MongoDB takes a digest of the login for the password.
  const password =
    mechanism === "SCRAM-SHA-1"
      ? createHash("md5").update(`${username}:mongo:${given}`).digest("hex")
      : saslprep(given);
  let reply: Document | undefined;
  async function exchange(message: string): Promise<string> {
    const step = reply
      ? { saslContinue: 1, conversationId: reply.conversationId }
      : { saslStart: 1, mechanism, options: { skipEmptyExchange: true } };
    reply = await wire.command(authSourceOf(target), { ...step, payload: Buffer.from(message) });
    return String(reply.payload);
  }
  await scram({ mechanism, username, password }, wire.address, exchange);
  if (!reply?.done) await exchange("");
}

/** `offered` lists the mechanisms that the server has for this user. */
export async function logIn(wire: Wire, target: Target, offered: readonly string[] = []): Promise<void> {
  const { username, password = "", options } = target;
  const usual = offered.includes("SCRAM-SHA-256") ? "SCRAM-SHA-256" : "SCRAM-SHA-1";
  const mechanism = options.authmechanism?.toUpperCase() ?? usual;
  if (mechanism === "MONGODB-X509") {
    await wire.command("$external", { authenticate: 1, mechanism, user: username });
  } else if (mechanism === "PLAIN") {
    const payload = Buffer.from(`\0${username}\0${password}`);
    await wire.command(options.authsource ?? (target.database || "$external"), {
      saslStart: 1,
      mechanism,
      payload,
    });
  } else if (username)
    await logInWithScram(wire, target, mechanism === "SCRAM-SHA-1" ? mechanism : "SCRAM-SHA-256");
}
