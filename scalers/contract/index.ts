export { abortable } from "./abort.js";
export { type Account, chargeBytes, chargedTo, takeTurn } from "./account.js";
export { type Code, messageOf, MetricError, misconfigured } from "./errors.js";
export { MAX_RESPONSE_BYTES, MAX_SERIES } from "./limits.js";
export {
  conflictingParameters,
  invalidParameter,
  missingParameter,
  unsupportedParameter,
} from "./refusals.js";
export * from "./scaler.js";
export {
  decimal,
  duration,
  flag,
  httpUrl,
  integer,
  list,
  oneOf,
  pairs,
  parsed,
  text,
  type TextSchema,
  toMetricValue,
} from "./values.js";
