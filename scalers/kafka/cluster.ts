// Reads a consumer group's committed offsets, and what the same partitions hold. It joins no group.
import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import { type Address, MetricError, misconfigured, type Reader } from "../kit/index.js";
import { isRefusal } from "../kit/net/redialer.js";
import {
  type Broker,
  type ByTopic,
  FIND_COORDINATOR,
  LIST_OFFSETS,
  MOST_PARTITIONS,
  OFFSET_FETCH,
  type TopicPartition,
} from "./apis.js";
import { Brokers, type Dialling } from "./brokers.js";
import { incomplete, requireSuccess } from "./errors.js";
import type { Partition } from "./lag.js";
import { Markers } from "./markers.js";
import { ClusterMetadata, type Layout } from "./metadata.js";

export interface Selection {
  group: string;
  /** With none, every topic in which the group has committed an offset. */
  topics: readonly string[];
  /** Inclusive ranges of partitions. The default is all of them. */
  partitions?: readonly (readonly [number, number])[];
  /** Whether messages count in a partition where the group has never committed. */
  fromStart: boolean;
}

type Offsets = (place: TopicPartition) => number;

function partitionsIn(
  { topics }: Layout,
  topic: string,
  { partitions: ranges }: Selection,
): { partition: number; leader: number }[] {
  const found = topics.get(topic);
  requireSuccess(found?.errorCode, `the topic ${topic}`);
  if (!found?.partitions.length) throw incomplete(`partitions for the topic ${topic}`);
  const chosen = found.partitions.filter(
    ({ partition }) => ranges?.some(([first, last]) => first <= partition && partition <= last) ?? true,
  );
  if (chosen.length > 0) return chosen;
  throw misconfigured(`partitionLimitation names no partition of the topic ${topic}`);
}

function placesByLeader(layout: Layout, selection: Selection): Map<Broker, TopicPartition[]> {
  const places = new Map<Broker, TopicPartition[]>();
  let count = 0;
  for (const topic of selection.topics) {
    for (const { partition, leader: id } of partitionsIn(layout, topic, selection)) {
      const leader = layout.brokers.get(id);
      if (!leader) throw incomplete(`leader for partition ${partition} of ${topic}`);
      if (++count > MOST_PARTITIONS)
        throw new MetricError(
          "RESOURCE_EXHAUSTED",
          `the trigger has more than the limit of ${MOST_PARTITIONS} partitions`,
        );
      if (!places.get(leader)?.push({ topic, partition })) places.set(leader, [{ topic, partition }]);
    }
  }
  return places;
}

/** A partition that the answer leaves out is an error, and not a lag of 0. */
function offsetsIn(answer: ByTopic<{ offset: number }>, what: string, least = -Infinity): Offsets {
  const offsets = new Map<string, number>();
  for (const { topic, partitions } of answer) {
    for (const { partition, offset, errorCode } of partitions) {
      requireSuccess(errorCode, `partition ${partition} of ${topic}`);
      offsets.set(`${partition} ${topic}`, offset);
    }
  }
  return ({ topic, partition }) => {
    const offset = offsets.get(`${partition} ${topic}`);
    if (offset === undefined || offset < least)
      throw incomplete(`${what} for partition ${partition} of ${topic}`);
    return offset;
  };
}

export class KafkaCluster {
  readonly #brokers: Brokers;
  readonly #metadata: ClusterMetadata;
  readonly #markers: Markers;
  readonly #coordinators = new LRUCache<string, Address>({ max: 10_000 });

  constructor(bootstrap: readonly Address[], dialling: Dialling) {
    this.#brokers = new Brokers(dialling);
    this.#metadata = new ClusterMetadata(bootstrap, this.#brokers);
    this.#markers = new Markers(this.#brokers);
  }

  async partitions(selection: Selection, reader: Reader): Promise<Partition[]> {
    const { signal } = reader;
    // The request to each broker listens to it.
    setMaxListeners(0, signal);
    const layout = await this.#metadata.layoutFor(selection.topics, signal);
    // The broker has answered for these, and asking again at once would only repeat it.
    for (const topic of selection.topics)
      requireSuccess(layout.topics.get(topic)?.errorCode, `the topic ${topic}`);
    try {
      return await this.#read(selection, layout, reader);
    } catch (error) {
      if (isRefusal(error)) throw error;
      // Leaders and coordinators move whenever a broker restarts, and that should fail no read.
      this.#metadata.discard(layout);
      this.#coordinators.delete(selection.group);
      signal.throwIfAborted();
      return this.#read(selection, await this.#metadata.layoutFor(selection.topics, signal), reader);
    }
  }

  close(): Promise<void> {
    return this.#brokers.close();
  }

  async #read(selection: Selection, known: Layout, reader: Reader): Promise<Partition[]> {
    const { group } = selection;
    const isFirst = !this.#coordinators.has(group);
    const topics =
      selection.topics.length > 0 ? selection.topics : await this.#topicsOf(group, known, reader);
    const layout = await this.#metadata.layoutFor(topics, reader.signal);
    const places = placesByLeader(layout, { ...selection, topics });
    // Logins can be slow, so the leaders' go on while the coordinator is found and asked.
    if (isFirst) for (const leader of places.keys()) this.#brokers.dial(leader, reader.signal);

    // In this order, so that a commit in between cannot put the group ahead of the end.
    const commits = await this.#commits(group, layout, reader, [...places.values()].flat());
    const committedAt = offsetsIn(commits, "committed offset");
    const read = [...places].map(([leader, led]) =>
      this.#readAt(leader, led, committedAt, selection, reader),
    );
    return (await Promise.all(read)).flat();
  }

  async #readAt(
    leader: Broker,
    places: TopicPartition[],
    committedAt: Offsets,
    { fromStart }: Selection,
    reader: Reader,
  ): Promise<Partition[]> {
    const offsets = async (edge: "start" | "end", places: TopicPartition[]): Promise<Offsets> =>
      offsetsIn(
        places.length > 0 ? await this.#brokers.ask(leader, LIST_OFFSETS, { edge, places }, reader) : [],
        `${edge} offset`,
        0,
      );
    const endAt = await offsets("end", places);
    const isBehind = (place: TopicPartition): boolean =>
      committedAt(place) < 0 ? fromStart && endAt(place) > 0 : committedAt(place) < endAt(place);
    // Retention may have deleted what the group is behind by.
    const startAt = await offsets("start", places.filter(isBehind));
    const tails = places.map((place) => {
      const end = endAt(place);
      const offset = isBehind(place) ? Math.min(Math.max(committedAt(place), startAt(place)), end) : end;
      return { ...place, offset, end };
    });
    const waiting = tails.filter(({ offset, end }) => offset < end);
    await this.#markers.lookAt(waiting, leader, reader);
    return tails.map((tail) => {
      const { topic, partition, offset, end } = tail;
      const committed = committedAt(tail);
      const unread = offset < end ? end - offset - this.#markers.countIn(tail) : 0;
      return { topic, partition, end, unread, committed: committed < 0 ? undefined : committed };
    });
  }

  async #topicsOf(group: string, layout: Layout, reader: Reader): Promise<string[]> {
    const topics = (await this.#commits(group, layout, reader)).map(({ topic }) => topic);
    if (topics.length > 0) return topics;
    throw misconfigured(`the group ${group} has committed no offset; check its name, or set topic`);
  }

  async #commits(
    group: string,
    { source }: Layout,
    reader: Reader,
    places?: TopicPartition[],
  ): Promise<ByTopic<{ offset: number }>> {
    let coordinator = this.#coordinators.get(group);
    if (!coordinator) {
      const found = await this.#brokers.ask(source, FIND_COORDINATOR, group, reader);
      requireSuccess(found.errorCode, `the group ${group}`);
      this.#coordinators.set(group, (coordinator = found.coordinator));
    }
    const { topics, errorCode } = await this.#brokers.ask(
      coordinator,
      OFFSET_FETCH,
      { group, places },
      reader,
    );
    requireSuccess(errorCode, `the group ${group}`);
    return topics;
  }
}
