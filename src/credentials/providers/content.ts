// What the stores have in common.
import type { z } from "zod";
import { MetricError } from "../../../scalers/contract/index.js";
import { statusError } from "../../../scalers/kit/http/answers.js";
import { jsonOrNothing, requestOnce } from "../../../scalers/kit/oauth.js";
import type { TokenCache } from "../../../scalers/kit/token-cache.js";
import { isRecord } from "../../sources/manifest-values.js";
import type { StoreCall } from "../provider.js";

const REMEDIES: Record<number, string> = {
  403: "let the identity read the secret",
  404: "check the secret's name and version",
};

/** The key of a secret that is one piece of text. */
export const WHOLE = "";

/** A port or a switch is often stored without quotes, and a chain of certificates as a list. */
export function keysIn(fields: Record<string, unknown>): Record<string, string> {
  const entries = Object.entries(fields).flatMap(([key, field]): [string, string][] => {
    const lines = [field].flat();
    const isText = lines.every((line) => ["string", "number", "boolean"].includes(typeof line));
    return isText ? [[key, lines.join("\n")]] : [];
  });
  return Object.fromEntries(entries);
}

/** Undefined unless the text is a JSON object. */
export function keysInJson(json: string): Record<string, string> | undefined {
  const fields = jsonOrNothing(json);
  return isRecord(fields) ? keysIn(fields) : undefined;
}

/** The answer to a GET with a bearer token, in the given shape. */
export async function getWithToken<T>(
  url: URL,
  tokens: TokenCache<string>,
  shape: z.ZodType<T>,
  { lookup, signal }: StoreCall,
): Promise<T> {
  const headers = { authorization: `Bearer ${await tokens.get(signal)}` };
  const { status, body } = await requestOnce(url, { headers, lookup, signal });
  if (status === 401) tokens.discard();
  if (status !== 200) throw statusError(url, status, REMEDIES[status]);
  const answer = shape.safeParse(jsonOrNothing(body));
  if (answer.success) return answer.data;
  throw new MetricError("UNAVAILABLE", `${url.host} answered without a secret`);
}
