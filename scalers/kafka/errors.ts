// Kafka's error codes, as messages that say what to mend.
import { MetricError } from "../kit/index.js";

/** Those that these requests can meet. With a remedy a person must act, and otherwise waiting may help. */
const ERRORS: Record<number, [name: string, remedy?: string]> = {
  3: ["UNKNOWN_TOPIC_OR_PARTITION"],
  5: ["LEADER_NOT_AVAILABLE"],
  6: ["NOT_LEADER_OR_FOLLOWER"],
  7: ["REQUEST_TIMED_OUT"],
  14: ["COORDINATOR_LOAD_IN_PROGRESS"],
  15: ["COORDINATOR_NOT_AVAILABLE"],
  16: ["NOT_COORDINATOR"],
  17: ["INVALID_TOPIC_EXCEPTION", "check the topic's name"],
  24: ["INVALID_GROUP_ID", "check consumerGroup"],
  29: ["TOPIC_AUTHORIZATION_FAILED", "give this user Describe on the topic"],
  30: ["GROUP_AUTHORIZATION_FAILED", "give this user Describe on the group"],
  33: ["UNSUPPORTED_SASL_MECHANISM", "set sasl to a mechanism that the broker has enabled"],
  34: ["ILLEGAL_SASL_STATE", "this listener may not use SASL"],
  56: ["KAFKA_STORAGE_ERROR"],
  58: ["SASL_AUTHENTICATION_FAILED", "check the credentials"],
  69: ["GROUP_ID_NOT_FOUND", "check consumerGroup"],
  78: ["OFFSET_NOT_AVAILABLE"],
};
/** A broker also says this of a partition that has just moved away from it. */
const UNKNOWN_TOPIC = 3;

/** `subject` completes "Kafka answered … for". The broker's own message is never repeated. */
export function requireSuccess(errorCode: number | undefined, subject: string): void {
  if (!errorCode) return;
  const [name, remedy] = ERRORS[errorCode] ?? [`error ${errorCode}`];
  const advice = errorCode === UNKNOWN_TOPIC ? "check the topic's name" : remedy;
  throw new MetricError(
    remedy ? "FAILED_PRECONDITION" : "UNAVAILABLE",
    `Kafka answered ${name} for ${subject}${advice ? `; ${advice}` : ""}`,
  );
}

export const incomplete = (what: string): MetricError =>
  new MetricError("UNAVAILABLE", `Kafka gave no ${what}, so the lag is not known`);
