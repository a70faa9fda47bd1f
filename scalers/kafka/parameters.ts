import {
  type Address,
  brokerTlsParameters,
  type Declaration,
  flag,
  integer,
  oneOf,
  parseAddress,
  parsed,
  text,
} from "../kit/index.js";
import { splitList } from "../contract/values.js";
import { timeoutParameterFor } from "../kit/timeout.js";
import { loginParameters } from "./login.js";

/** A first read logs in twice in a row, and a hosted cluster can take a second for each. */
export const DEFAULT_TIMEOUT_MS = 10_000;

const DEFAULT_PORT = 9092;
const TOPIC_NAME = /^[\w.-]{1,249}$/;

/** `undefined` if there is no item, or one does not parse. */
function allOf<T>(value: string, parse: (item: string) => T | undefined): T[] | undefined {
  const items = splitList(value).map(parse);
  return items.length > 0 && items.every((item) => item !== undefined) ? items : undefined;
}

const servers = parsed("addresses such as a:9092,b:9092", (value) =>
  allOf<Address>(value, (item) => parseAddress(item) ?? parseAddress(`${item}:${DEFAULT_PORT}`)),
);

const topics = parsed("topic names, separated by commas", (value) =>
  allOf(value, (item) => (TOPIC_NAME.test(item) ? item : undefined)),
);

const ranges = parsed("numbers and ranges such as 1,4-7", (value) =>
  allOf(value, (item): [number, number] | undefined => {
    const [, first, last = first] = /^(\d{1,9})(?:\s*-\s*(\d{1,9}))?$/.exec(item) ?? [];
    return Number(first) <= Number(last) ? [Number(first), Number(last)] : undefined;
  }),
);

const off = flag().default(false);

export const parameters = {
  bootstrapServers: { schema: servers, from: ["metadata", "env"], doc: "Brokers to learn the cluster from." },
  consumerGroup: { schema: text(), from: ["metadata", "env"], doc: "The group whose lag is read." },
  topic: {
    schema: topics.optional(),
    from: ["metadata", "env"],
    doc: "The default is every topic in which the group has committed an offset.",
  },
  lagThreshold: { schema: integer().default(10), role: "target", doc: "The lag per replica." },
  activationLagThreshold: {
    schema: integer().default(0),
    role: "activation",
    doc: "The trigger is active above this lag.",
  },
  offsetResetPolicy: {
    schema: oneOf(["latest", "earliest"]).default("latest"),
    doc: "The consumer's setting. A partition with no committed offset counts as 1, or with `earliest` as all that it holds.",
  },
  scaleToZeroOnInvalidOffset: { schema: off, doc: "A partition with no committed offset counts as 0." },
  allowIdleConsumers: { schema: off, doc: "Ask for more replicas than there are partitions." },
  limitToPartitionsWithLag: {
    schema: off,
    doc: "Ask for no more replicas than there are partitions with lag.",
  },
  ensureEvenDistributionOfPartitions: {
    schema: off,
    doc: "Ask only for counts that divide the number of partitions.",
  },
  excludePersistentLag: {
    schema: off,
    doc: "Leave out a partition whose committed offset has not moved for 15 s.",
  },
  partitionLimitation: { schema: ranges.optional(), doc: "Count only these partitions of `topic`." },
  version: { schema: text().optional(), doc: "Not used: each broker is asked which versions it speaks." },
  fullMetadata: {
    schema: flag().optional(),
    doc: "Not used: only the topics that triggers name are ever asked for.",
  },
  timeout: timeoutParameterFor(DEFAULT_TIMEOUT_MS),
  ...brokerTlsParameters,
  tls: { ...brokerTlsParameters.tls, from: ["metadata", "auth"] },
  ...loginParameters,
} as const satisfies Declaration;
