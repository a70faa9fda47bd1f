import { type Parameter, parsed } from "../contract/index.js";
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS } from "../contract/limits.js";
import { parseDuration } from "../contract/values.js";

/** Return its value from `prepare` as `timeoutMs`. */
export const timeoutParameter = {
  schema: parsed(`a duration from 1ms to ${MAX_TIMEOUT_MS / 1000}s`, (value) => {
    const milliseconds = parseDuration(value) ?? 0;
    return milliseconds > 0 && milliseconds <= MAX_TIMEOUT_MS ? milliseconds : undefined;
  }).optional(),
  doc: `How long a read may take: ${DEFAULT_TIMEOUT_MS / 1000}s unless set. A bare number is milliseconds.`,
} satisfies Parameter;
