import { messageOf, MetricError } from "../contract/index.js";

export interface ServerError extends Error {
  /** The SQLSTATE. */
  code: string;
}

const MAX_QUOTED = 300;
// Connection trouble, rollbacks, exhausted resources, locks, cancellation and shutdown, I/O, internal errors.
const PASSING_CLASSES = /^(08|40|53|55P03|57|58|XX)/;
const REMEDIES: Record<string, string> = {
  "25006": "the query must only read",
  "28P01": "check the user and password",
  "42501": "grant the user SELECT on it",
  "57014": "make the query faster or raise timeout",
};

export function isServerError(error: unknown): error is ServerError {
  return error instanceof Error && "severity" in error && "code" in error && typeof error.code === "string";
}

/** `during` says what failed. The server's message is about the user's own SQL or login, so it is quoted. */
export function explain(error: unknown, during: string, password: string | undefined): MetricError {
  if (error instanceof MetricError) return new MetricError(error.code, `${during}: ${error.message}`);
  const whole = messageOf(error);
  // The holes would give a very short password away.
  const message = (password && password.length >= 4 ? whole.replaceAll(password, "***") : whole).slice(
    0,
    MAX_QUOTED,
  );
  if (isServerError(error)) {
    const state = error.code.slice(0, 5);
    const remedy = REMEDIES[state];
    return new MetricError(
      PASSING_CLASSES.test(state) ? "UNAVAILABLE" : "FAILED_PRECONDITION",
      `${during}: ${message} (SQLSTATE ${state})${remedy ? `; ${remedy}` : ""}`,
    );
  }
  const untrusted = error instanceof Error && "code" in error && /CERT|VERIFY/.test(String(error.code));
  return untrusted
    ? new MetricError("FAILED_PRECONDITION", `${during}: ${message}; check ca, and the host's name`)
    : new MetricError("UNAVAILABLE", `${during}: ${message}`);
}
