import { MetricError } from "../../scalers/contract/index.js";

const MAX_MESSAGE_LENGTH = 1_000;
// Blanking a shorter one would garble the message, and give the secret away by the holes.
const SHORTEST_SECRET = 4;

/** The last check on an error before it reaches status, Events and logs: a library or plug-in may quote a secret. */
export function redact({ code, message }: MetricError, secrets: readonly string[]): MetricError {
  const clean = secrets
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), message);
  return new MetricError(
    code,
    clean.length > MAX_MESSAGE_LENGTH ? `${clean.slice(0, MAX_MESSAGE_LENGTH)}…` : clean,
  );
}
