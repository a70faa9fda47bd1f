import { STATUS_CODES } from "node:http";
import { asMetricError, MetricError, misconfigured } from "../../contract/errors.js";
import type { RateLimit } from "../http/rate-limit.js";

interface SdkError extends Error {
  $metadata?: { httpStatusCode?: number };
}

const REMEDIES: [RegExp, string][] = [
  [/QueueDoesNotExist|NonExistentQueue|InvalidAddress/, "check queueURL and awsRegion"],
  [/ResourceNotFound/, "check its name and the region"],
  [/Validation|InvalidParameter|InvalidArgument|InvalidRequest/, "check the parameters"],
  [/Expired/, "the temporary credentials have run out, so replace them"],
  [/InvalidClientTokenId|UnrecognizedClient|InvalidSecurity/, "check awsAccessKeyID and awsSessionToken"],
  [/Signature/, "check awsSecretAccessKey and the server's clock"],
  [/IdentityToken/, "check the account's OIDC provider for this cluster"],
];

/** Whether an error's name says that the credentials were refused. A revoked session gets AccessDenied. */
export const isAboutCredentials = (name = ""): boolean =>
  /Expired|InvalidClientTokenId|UnrecognizedClient|InvalidSecurity|AccessDenied/.test(name);

/** AWS says that a call came too soon, and not how long to wait. Its SDKs wait for up to 20 s. */
const THROTTLING = { firstMs: 1_000, longestMs: 20_000 };

/** Throws `error`. If that is throttling, every trigger with these credentials waits before it calls that service. */
export function failUnder(limit: RateLimit, error: MetricError): never {
  // A table's or a stream's own throughput says nothing of the others.
  if (error.retryAfterMs === undefined || error.message.includes("ThroughputExceeded")) throw error;
  return limit.backOff(error.message, THROTTLING);
}

/**
 * `action` is the IAM action that failed. Only the error's name is repeated: its message is the body of a
 * response from an endpoint that the definition may have chosen.
 */
export function awsError(error: unknown, action: string): MetricError {
  if (error instanceof MetricError || !(error instanceof Error)) return asMetricError(error);
  const status = (error as SdkError).$metadata?.httpStatusCode;
  if (status === undefined) return asMetricError(error);
  if (status < 300)
    return misconfigured(`the answer to ${action} is not in AWS's format; check the endpoint`);
  return awsRefusal(action, status, "$fault" in error ? error.name : undefined);
}

/** The same for an answer that no SDK has read. */
export function awsRefusal(action: string, status: number, name = ""): MetricError {
  const named = /^(?!Unknown)[A-Z][A-Za-z.]{2,60}$/.test(name);
  const failure = `${action} failed with ${named ? name : `${status} ${STATUS_CODES[status] ?? ""}`.trim()}`;
  if (status === 429 || /Throttl|LimitExceeded|ThroughputExceeded/.test(failure))
    return new MetricError("UNAVAILABLE", failure, { retryAfterMs: THROTTLING.firstMs });
  if (status >= 500) return new MetricError("UNAVAILABLE", failure);
  const remedy = REMEDIES.find(([pattern]) => pattern.test(failure))?.[1];
  const lastResort =
    status === 403 || /AccessDenied/.test(failure) ? `allow ${action} in IAM` : "check the endpoint";
  return misconfigured(`${failure}; ${remedy ?? lastResort}`);
}
