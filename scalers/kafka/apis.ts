// The requests that a lag takes, and their answers, as kafka.apache.org/protocol gives them.
import { type Decoder, type Encoded, int8, int32, int64, list, sized, string } from "./encoding.js";

export interface Api<Request, Answer> {
  name: string;
  key: number;
  versions: readonly [oldest: number, newest: number];
  /** In all the lists of one answer. */
  mostItems: number;
  encode(request: Request, version: number): Encoded;
  decode(answer: Decoder, version: number): Answer;
}

export interface Broker {
  nodeId: number;
  host: string;
  port: number;
}

export interface TopicMetadata {
  topic: string;
  errorCode: number;
  partitions: { partition: number; leader: number }[];
}

export interface TopicPartition {
  topic: string;
  partition: number;
}

/** What an answer says of each partition, by topic. */
export type ByTopic<Fields> = {
  topic: string;
  partitions: ({ partition: number; errorCode: number } & Fields)[];
}[];

/** In one trigger. */
export const MOST_PARTITIONS = 20_000;

const MOST_TOPICS = 20_000;
const FEW_ITEMS = 1_000;
/** Each partition may be in a topic of its own. */
const ITEMS_OF_ONE_TRIGGER = 2 * MOST_PARTITIONS;
const NONE = -1;
/** Counts the messages of open transactions too, as KEDA's client does. */
const READ_UNCOMMITTED = int8(0);
const THROTTLE_TIME_BYTES = 4;

function byTopic<P extends TopicPartition>(
  places: readonly P[],
  fields: (place: P) => Encoded = () => [],
): Encoded {
  const topics = new Map(places.map(({ topic }): [string, Encoded[]] => [topic, []]));
  for (const place of places) topics.get(place.topic)?.push([int32(place.partition), fields(place)]);
  return list([...topics].map(([topic, partitions]) => [string(topic), list(partitions)]));
}

function topicsIn<Fields extends { errorCode: number }>(
  answer: Decoder,
  fields: () => Fields,
): ByTopic<Fields> {
  return answer.list(() => ({
    topic: answer.string(),
    partitions: answer.list(() => ({ partition: answer.int32(), ...fields() })),
  }));
}

const brokerIn = (answer: Decoder): Broker => ({
  nodeId: answer.int32(),
  host: answer.string(),
  port: answer.int32(),
});

/** The start of each partition's records from `offset` on. A broker may still send its first batch whole. */
export const FETCH: Api<readonly (TopicPartition & { offset: number })[], ByTopic<{ records: Buffer }>> = {
  name: "Fetch",
  key: 1,
  // From version 10 on, a broker also serves topics that are compressed with zstd.
  versions: [4, 10],
  mostItems: ITEMS_OF_ONE_TRIGGER,
  encode(places, version) {
    const [waitMs, leastBytes, mostBytes, bytesPerPartition] = [0, 0, 1024 * 1024, 1024];
    const [session, leaderEpoch, logStart] = [[int32(0), int32(NONE)], int32(NONE), int64(NONE)];
    const since = (first: number, field: Encoded): Encoded => (version >= first ? field : []);
    return [
      [int32(NONE), int32(waitMs), int32(leastBytes), int32(mostBytes), READ_UNCOMMITTED, since(7, session)],
      byTopic(places, ({ offset }) => [
        since(9, leaderEpoch),
        int64(offset),
        since(5, logStart),
        int32(bytesPerPartition),
      ]),
      since(7, list([])),
    ];
  },
  decode(answer, version) {
    answer.skip(THROTTLE_TIME_BYTES + (version >= 7 ? 6 : 0)); // and the session's error and id
    return topicsIn(answer, () => {
      const errorCode = answer.int16();
      answer.skip(version >= 5 ? 24 : 16); // the high watermark, the last stable offset and the log's start
      answer.skipList(16); // aborted transactions
      return { errorCode, records: answer.bytes() };
    });
  },
};

export const LIST_OFFSETS: Api<
  { places: readonly TopicPartition[]; edge: "start" | "end" },
  ByTopic<{ offset: number }>
> = {
  name: "ListOffsets",
  key: 2,
  versions: [1, 3],
  mostItems: ITEMS_OF_ONE_TRIGGER,
  encode({ places, edge }, version) {
    const timestamp = int64(edge === "start" ? -2 : -1);
    return [int32(NONE), version >= 2 ? READ_UNCOMMITTED : [], byTopic(places, () => timestamp)];
  },
  decode(answer, version) {
    if (version >= 2) answer.skip(THROTTLE_TIME_BYTES);
    return topicsIn(answer, () => {
      const errorCode = answer.int16();
      answer.skip(8); // the timestamp
      return { errorCode, offset: answer.int64() };
    });
  },
};

export const METADATA: Api<readonly string[], { brokers: Broker[]; topics: TopicMetadata[] }> = {
  name: "Metadata",
  key: 3,
  // Version 4 is the first that can be told not to create the topics.
  versions: [4, 6],
  // It answers for all the triggers on the cluster.
  mostItems: 200_000,
  encode: (topics) => [list(topics.map(string)), int8(0)],
  decode(answer, version) {
    answer.skip(THROTTLE_TIME_BYTES);
    const brokers = answer.list(() => {
      const broker = brokerIn(answer);
      answer.string(); // its rack
      return broker;
    }, FEW_ITEMS);
    answer.string(); // the cluster's id
    answer.int32(); // its controller
    const topics = answer.list(() => {
      const [errorCode, topic] = [answer.int16(), answer.string()];
      answer.skip(1); // whether it is internal
      const partitions = answer.list(() => {
        answer.int16(); // an error, which matters only if there is no leader
        const found = { partition: answer.int32(), leader: answer.int32() };
        for (let lists = version >= 5 ? 3 : 2; lists > 0; lists--) answer.skipList(4); // replicas
        return found;
      });
      return { topic, errorCode, partitions };
    }, MOST_TOPICS);
    return { brokers, topics };
  },
};

/** Without `places`, it lists every partition in which the group has an offset. */
export const OFFSET_FETCH: Api<
  { group: string; places?: readonly TopicPartition[] },
  { topics: ByTopic<{ offset: number }>; errorCode: number }
> = {
  name: "OffsetFetch",
  key: 9,
  versions: [3, 4],
  mostItems: ITEMS_OF_ONE_TRIGGER,
  encode: ({ group, places }) => [string(group), places ? byTopic(places) : int32(NONE)],
  decode(answer) {
    answer.skip(THROTTLE_TIME_BYTES);
    const topics = topicsIn(answer, () => {
      const offset = answer.int64();
      answer.skip(answer.int16()); // the consumer's own note
      return { offset, errorCode: answer.int16() };
    });
    return { topics, errorCode: answer.int16() };
  },
};

export const FIND_COORDINATOR: Api<string, { errorCode: number; coordinator: Broker }> = {
  name: "FindCoordinator",
  key: 10,
  versions: [1, 2],
  mostItems: 0,
  encode: (group) => [string(group), int8(0)],
  decode(answer) {
    answer.skip(THROTTLE_TIME_BYTES);
    const errorCode = answer.int16();
    answer.string(); // the error's message
    return { errorCode, coordinator: brokerIn(answer) };
  },
};

/** The answer is an error code. */
export const SASL_HANDSHAKE: Api<string, number> = {
  name: "SaslHandshake",
  key: 17,
  versions: [1, 1],
  mostItems: 0,
  encode: string,
  decode: (answer) => answer.int16(),
};

export const API_VERSIONS: Api<undefined, { key: number; oldest: number; newest: number }[]> = {
  name: "ApiVersions",
  key: 18,
  versions: [0, 0],
  mostItems: FEW_ITEMS,
  encode: () => [],
  decode(answer) {
    answer.int16(); // an error, which leaves the list empty
    return answer.list(() => ({ key: answer.int16(), oldest: answer.int16(), newest: answer.int16() }));
  },
};

/** A `lifetimeMs` of 0 has no end. */
export const SASL_AUTHENTICATE: Api<string, { errorCode: number; message: string; lifetimeMs: number }> = {
  name: "SaslAuthenticate",
  key: 36,
  versions: [0, 1],
  mostItems: 0,
  encode: (message) => sized(Buffer.from(message)),
  decode(answer, version) {
    const errorCode = answer.int16();
    answer.string(); // the error's message, which may quote the password
    const message = answer.bytes().toString("utf8", 0, 4096);
    return { errorCode, message, lifetimeMs: version >= 1 ? answer.int64() : 0 };
  },
};
