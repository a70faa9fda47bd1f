// A transaction ends with a marker, which takes an offset and is never delivered. A consumer that commits its last
// message's offset plus one therefore stays behind for ever. Only the records themselves show that nothing waits.
import { LRUCache } from "lru-cache";
import type { Reader } from "../kit/index.js";
import { type Broker, FETCH, type TopicPartition } from "./apis.js";
import type { Brokers } from "./brokers.js";

/** The offsets that a group has yet to commit in one partition. */
export interface Tail extends TopicPartition {
  offset: number;
  end: number;
}

/** A longer tail is taken for messages without a look. */
const MOST_MARKERS = 8;
const LOOK_AGAIN_MS = 120_000;

// Where the fields are in the header of a batch of records. Its length counts from the field after it.
const [LENGTH_AT, COUNTED_FROM, MAGIC_AT, ATTRIBUTES_AT, HEADER_BYTES] = [8, 12, 16, 21, 23];
const [IS_TRANSACTIONAL, IS_MARKER] = [0x10, 0x20];

/** Counts the markers before the first message. `isPlain` is set if that was written outside a transaction. */
export function leadingMarkers(records: Buffer, { offset, end }: Tail): { count: number; isPlain: boolean } {
  let count = 0;
  for (let at = 0; at + HEADER_BYTES <= records.length && count < end - offset; count++) {
    const attributes = records[at + MAGIC_AT] === 2 ? records.readInt16BE(at + ATTRIBUTES_AT) : 0;
    if (!(attributes & IS_MARKER)) return { count, isPlain: !(attributes & IS_TRANSACTIONAL) };
    const markerAt = Number(records.readBigInt64BE(at));
    if (markerAt < offset + count || markerAt >= end) break;
    at += COUNTED_FROM + records.readUInt32BE(at + LENGTH_AT);
  }
  return { count, isPlain: false };
}

const keyOf = ({ topic, partition, offset, end }: Tail): string => `${partition} ${offset} ${end} ${topic}`;

export class Markers {
  /** Records never change, so an idle partition is fetched once. */
  readonly #counts = new LRUCache<string, number>({ max: 50_000 });
  /** The topics that have no transactions, or that this user may not read. */
  readonly #skipped = new LRUCache<string, true>({ max: 10_000, ttl: LOOK_AGAIN_MS });

  constructor(private readonly brokers: Brokers) {}

  /** How many of the tail's offsets are known to be markers. */
  countIn(tail: Tail): number {
    return this.#counts.get(keyOf(tail)) ?? 0;
  }

  /** If the look fails, the tails count as messages, which errs on the safe side. */
  async lookAt(tails: readonly Tail[], leader: Broker, reader: Reader): Promise<void> {
    const unknown = tails.filter(
      (tail) =>
        tail.end - tail.offset <= MOST_MARKERS &&
        !this.#skipped.has(tail.topic) &&
        !this.#counts.has(keyOf(tail)),
    );
    if (unknown.length === 0) return;
    const topics = await this.brokers.ask(leader, FETCH, unknown, reader).catch(() => []);
    const answers = new Map(
      topics.flatMap(({ topic, partitions }) =>
        partitions.map((each) => [`${each.partition} ${topic}`, each] as const),
      ),
    );
    for (const tail of unknown) {
      const answer = answers.get(`${tail.partition} ${tail.topic}`);
      const found = answer?.errorCode === 0 ? leadingMarkers(answer.records, tail) : undefined;
      if (!found || found.isPlain) this.#skipped.set(tail.topic, true);
      // A large first batch can leave no room for the other partitions' records.
      if (found && answer?.records.length) this.#counts.set(keyOf(tail), found.count);
    }
    reader.signal.throwIfAborted();
  }
}
