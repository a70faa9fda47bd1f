import type { ZodOptional } from "zod";
import { type Difference, duration, type TextSchema } from "../contract/index.js";
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS } from "../contract/limits.js";

/** The `defaultTimeoutMs` of a hosted service's API, which may take many seconds on a good day. */
export const SLOW_API_TIMEOUT_MS = 30_000;

/** `timeoutParameter` for a scaler that has a `defaultTimeoutMs`. */
export const timeoutParameterFor = (
  defaultMs = DEFAULT_TIMEOUT_MS,
): { schema: ZodOptional<TextSchema<number>>; doc: string } => ({
  schema: duration().optional(),
  doc: `How long a read may take: ${defaultMs / 1000}s unless set, and never more than ${MAX_TIMEOUT_MS / 1000}s. A bare number is milliseconds.`,
});

/** Return its value from `prepare` as `timeoutMs`. */
export const timeoutParameter = timeoutParameterFor();

/** For a scaler that has no deadline in KEDA. */
export const deadlineDifference: Difference = {
  text: "a read fails after --backend-timeout, 3 s by default, where KEDA waits without limit",
  remedy: "set timeout for a slow backend",
  parameter: "timeout",
  when: ({ metadata }) => !metadata.timeout,
};
