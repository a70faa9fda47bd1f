// Logs in on a new connection.
import { misconfigured } from "../kit/index.js";
import { scram } from "../kit/net/scram.js";
import { SASL_AUTHENTICATE, SASL_HANDSHAKE } from "./apis.js";
import { requireSuccess } from "./errors.js";
import type { Send } from "./wire.js";

export interface PasswordLogin {
  mechanism: "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512";
  username: string;
  password: string;
}

export interface TokenLogin {
  mechanism: "OAUTHBEARER";
  token(signal: AbortSignal): Promise<string>;
  /** Drops a token that was refused, so that the next login gets a new one. */
  refused(token: string): void;
  extensions: Readonly<Record<string, string>>;
}

export type Login = PasswordLogin | TokenLogin;

/** Resolves with how long the broker will honour the login. */
export async function logIn(send: Send, login: Login, signal: AbortSignal): Promise<number> {
  let lifetimeMs = Infinity;
  async function exchange(message: string): Promise<string> {
    const answer = await send(SASL_AUTHENTICATE, message);
    requireSuccess(answer.errorCode, "the login");
    lifetimeMs = answer.lifetimeMs || Infinity;
    return answer.message;
  }

  requireSuccess(await send(SASL_HANDSHAKE, login.mechanism), login.mechanism);
  if (login.mechanism === "OAUTHBEARER") {
    const token = await login.token(signal);
    const fields = [["auth", `Bearer ${token}`], ...Object.entries(login.extensions)];
    const message = `n,,\x01${fields.map((field) => `${field.join("=")}\x01`).join("")}\x01`;
    try {
      // A refusal of a token comes as a message with no error code (RFC 7628).
      if ((await exchange(message)) !== "")
        throw misconfigured("Kafka refused the login; check the credentials");
    } catch (error) {
      login.refused(token);
      throw error;
    }
  } else if (login.mechanism === "PLAIN") await exchange(`\0${login.username}\0${login.password}`);
  else await scram({ ...login, mechanism: login.mechanism }, "Kafka", exchange);
  return lifetimeMs;
}
