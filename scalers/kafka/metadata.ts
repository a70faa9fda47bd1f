// Which broker leads which partition. One request refreshes it for the topics of all triggers.
import { abortable, type Address, formatAddress, MetricError } from "../kit/index.js";
import { anyOf } from "../kit/net/any-of.js";
import { type Broker, METADATA, type TopicMetadata } from "./apis.js";
import { type Brokers, MOST_BROKERS, tooManyBrokers } from "./brokers.js";

export interface Layout {
  /** The address that gave it, to which a connection is therefore open. */
  source: Address;
  brokers: ReadonlyMap<number, Broker>;
  topics: ReadonlyMap<string, TopicMetadata>;
}

/** How long new partitions can go unnoticed. A leader that has moved is noticed at once. */
const MAX_AGE_MS = 30_000;
/** So that a missing topic, however many triggers name it, costs the cluster little. */
const MAX_AGE_OF_ERRORS_MS = 2_000;
const FORGET_TOPIC_MS = 600_000;
const REFRESH_TIMEOUT_MS = 8_000;
const MOST_ASKED = 8;

export class ClusterMetadata {
  /** When each topic was last asked for. */
  readonly #wanted = new Map<string, number>();
  #layout: Layout;
  #fetchedAt = -Infinity;
  #refresh: Promise<void> | undefined;

  constructor(
    private readonly bootstrap: readonly Address[],
    private readonly brokers: Brokers,
  ) {
    this.#layout = { source: bootstrap[0] as Address, brokers: new Map(), topics: new Map() };
  }

  async layoutFor(topics: readonly string[], signal: AbortSignal): Promise<Layout> {
    for (const topic of topics) this.#wanted.set(topic, performance.now());
    // A refresh that was already under way may not have asked for these topics.
    for (let tries = 0; tries < 2 && !this.#covers(topics); tries++)
      await abortable((this.#refresh ??= this.#fetch().finally(() => (this.#refresh = undefined))), signal);
    return this.#layout;
  }

  /** For when a broker has disowned what this layout says. */
  discard(layout: Layout): void {
    if (layout === this.#layout) this.#fetchedAt = -Infinity;
  }

  #covers(topics: readonly string[]): boolean {
    const age = performance.now() - this.#fetchedAt;
    const found = topics.map((topic) => this.#layout.topics.get(topic));
    const maxAgeMs = found.some((topic) => topic?.errorCode) ? MAX_AGE_OF_ERRORS_MS : MAX_AGE_MS;
    return age < maxAgeMs && found.every(Boolean);
  }

  async #fetch(): Promise<void> {
    for (const [topic, askedAt] of this.#wanted)
      if (performance.now() - askedAt > FORGET_TOPIC_MS) this.#wanted.delete(topic);
    const topics = [...this.#wanted.keys()];
    // The brokers come first, so that a bootstrap address in front of them can be hung up on.
    const known = [...this.#layout.brokers.values()];
    const isLast = (address: Address): number =>
      Number(formatAddress(address) === formatAddress(this.#layout.source));
    const candidates = [
      ...known.sort((a, b) => isLast(b) - isLast(a)).slice(0, MOST_ASKED),
      ...this.bootstrap,
    ];
    const deadline = AbortSignal.timeout(REFRESH_TIMEOUT_MS);
    const { source, answer } = await anyOf(candidates, deadline, async (source, signal) => ({
      source,
      answer: await this.brokers.ask(source, METADATA, topics, { signal }),
    })).catch((error: unknown) => {
      if (!deadline.aborted) throw error;
      throw new MetricError("UNAVAILABLE", `${this.bootstrap.map(formatAddress).join(", ")} gave no answer`);
    });
    if (answer.brokers.length > MOST_BROKERS) throw tooManyBrokers();
    this.#layout = {
      source,
      brokers: new Map(answer.brokers.map((broker) => [broker.nodeId, broker])),
      topics: new Map(answer.topics.map((topic) => [topic.topic, topic])),
    };
    this.#fetchedAt = performance.now();
    await this.brokers.keepOnly([source, ...answer.brokers]);
  }
}
