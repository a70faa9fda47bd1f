// Which series each rule publishes, and under what name. Every list is read alone, and only once it is needed.
import { type Clock, endOfTurn } from "../base/clock.js";
import type { ReadingCache } from "../readings/cache.js";
import type { Prometheus } from "./prometheus.js";
import { havingLabel } from "./promql.js";
import type { Rule } from "./rule.js";

export interface Relist {
  intervalMs: number;
  maxAgeMs: number;
}

interface Published {
  names: string;
  seriesByName: Promise<Map<string, string>>;
}

const NAMES_PER_TURN = 200;

async function publish(rule: Rule, names: string, ignoreCase: boolean): Promise<Map<string, string>> {
  const seriesByName = new Map<string, string>();
  let count = 0;
  for (const [series] of names.matchAll(/\S+/g)) {
    const name = rule.nameOf(series);
    if (name) seriesByName.set(ignoreCase ? name.toLowerCase() : name, series);
    if (++count % NAMES_PER_TURN === 0) await endOfTurn();
  }
  return seriesByName;
}

export class SeriesLists {
  readonly #published = new WeakMap<Rule, Map<string | undefined, Published>>();

  constructor(
    private readonly prometheus: Prometheus,
    private readonly cache: ReadingCache,
    private readonly clock: Clock,
    private readonly relist: Relist,
  ) {}

  /**
   * The series that the rule publishes, by name, among those with the label. An external rule needs no label, and
   * the HPA asks for its names in lower case. Rejects if the list has never been read.
   */
  async published(rule: Rule, label: string | undefined, waitsForRelist: boolean): Published["seriesByName"] {
    const { intervalMs, maxAgeMs } = this.relist;
    const selector = label ? havingLabel(rule.seriesQuery, label) : rule.seriesQuery;
    const binding = this.prometheus.bind({ selector, maxAgeMs }, "", `the series of ${rule.title}`);
    const { reading: earlier, failure } = this.cache.peek(binding) ?? {};
    const latest = this.cache
      .poll(binding, { arrivedAfter: this.clock.monotonic() - intervalMs })
      .catch((error: Error) => earlier ?? error);
    // A list that failed last time may hang, so it is tried again in the background.
    const list = failure ? (earlier ?? failure.error) : earlier && !waitsForRelist ? earlier : await latest;
    if (list instanceof Error) throw list;
    return this.#publish(rule, label, list.series[0]?.labels.names ?? "");
  }

  #publish(rule: Rule, label: string | undefined, names: string): Published["seriesByName"] {
    const byLabel = this.#published.get(rule) ?? new Map<string | undefined, Published>();
    let published = byLabel.get(label);
    if (published?.names !== names) published = { names, seriesByName: publish(rule, names, !label) };
    // The same text from a newer list is then compared by identity, which costs nothing.
    published.names = names;
    this.#published.set(rule, byLabel.set(label, published));
    return published.seriesByName;
  }
}
