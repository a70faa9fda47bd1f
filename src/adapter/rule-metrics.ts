// Answers a query by the rule that publishes its metric.
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import { DEFAULT_MAX_AGE_MS, type ReadingCache } from "../readings/cache.js";
import { isLarge, turnToAnswer } from "../readings/large-answers.js";
import type { SharedLimits } from "../readings/read-attempt.js";
import { type Reading, withCappedSum } from "../readings/reading.js";
import type {
  GetCustomMetricRequest,
  GetCustomMetricResponse,
  GetMetricRequest,
  GetMetricResponse,
} from "../readings/service.js";
import { type Kind, NAMESPACE } from "../resources/kinds.js";
import type { AdapterConfig } from "./config.js";
import type { Prometheus } from "./prometheus.js";
import { fillIn, type Matcher, matchersOf } from "./promql.js";
import { NO_NAMESPACE_REMEDY, type Rule } from "./rule.js";
import type { SeriesLists } from "./series-lists.js";

export interface RuleMetricsOptions {
  file: { config: AdapterConfig };
  prometheus: Prometheus;
  lists: SeriesLists;
  cache: ReadingCache;
  limits: SharedLimits;
  /** Whether even a short query goes in a request's body. */
  post: boolean;
  onQuery?: (promql: string, rule: Rule) => void;
}

/** A rule that publishes the metric, and the series behind it. */
export interface Publisher {
  rule: Rule;
  series: string;
  /** The label that names the objects, in a custom metric. */
  label?: string;
}

function inRule(what: string, error: unknown): MetricError {
  const { code, message } = asMetricError(error);
  return new MetricError(code === "NOT_FOUND" ? "FAILED_PRECONDITION" : code, `${what}: ${message}`);
}

/** The rules that may publish the metric, the winner of a clash first. With no kind, the metric is external. */
export function candidatesFor(config: AdapterConfig, name: string, kind?: Kind): Omit<Publisher, "series">[] {
  const fits = ({ onlyName = name }: Rule): boolean => (kind ? onlyName : onlyName.toLowerCase()) === name;
  const rules = (kind ? config.rules : config.externalRules).filter(fits).reverse();
  return rules.flatMap((rule) => (kind ? rule.labelsOf(kind).map((label) => ({ rule, label })) : [{ rule }]));
}

export class RuleMetrics {
  constructor(private readonly options: RuleMetricsOptions) {}

  /** `undefined` if surely no rule publishes it. An external metric's name is in lower case. */
  async find(name: string, kind?: Kind): Promise<Publisher | undefined> {
    // The cached lists are tried first. Only a name that they lack waits for a relist.
    return (await this.#search(name, kind, false)) ?? this.#search(name, kind, true);
  }

  async #search(
    name: string,
    kind: Kind | undefined,
    waitsForRelist: boolean,
  ): Promise<Publisher | undefined> {
    const { file, lists } = this.options;
    const searches = candidatesFor(file.config, name, kind).map(({ rule, label }) => ({
      rule,
      label,
      found: lists
        .published(rule, label, waitsForRelist)
        .then((seriesByName) => seriesByName.get(name))
        .catch((error: unknown) => inRule(`cannot list the series of the adapter's ${rule.title}`, error)),
    }));
    let failure: MetricError | undefined;
    for (const { rule, label, found } of searches) {
      const series = await found;
      if (typeof series === "string") return { rule, label, series };
      // If the rule for exactly this name fails, a more general rule must not answer in its place.
      if (series && rule.onlyName !== undefined) throw series;
      failure ??= series;
    }
    if (failure && waitsForRelist) throw failure;
    return undefined;
  }

  async external(publisher: Publisher, request: GetMetricRequest): Promise<GetMetricResponse> {
    const { series, timestamp, lowerBound, note } = await this.#read(
      publisher,
      request,
      request.namespace,
      [],
    );
    return {
      name: request.name,
      timestamp,
      values: withCappedSum(series),
      lowerBound: lowerBound ? note : undefined,
    };
  }

  /** With no names, every object that Prometheus knows. */
  async custom(
    publisher: Publisher,
    request: GetCustomMetricRequest,
    kind: Kind,
    names: readonly string[],
  ): Promise<GetCustomMetricResponse> {
    const asker = kind === NAMESPACE && names.length === 1 ? names.join() : request.namespace;
    const objects = [{ label: publisher.label ?? "", values: names }];
    const { series, timestamp, lowerBound, note } = await this.#read(publisher, request, asker, objects);
    return {
      kind,
      timestamp,
      lowerBound: lowerBound ? note : undefined,
      values: series.map(({ labels, value }) => ({ objectName: labels.name ?? "", value })),
    };
  }

  async #read(
    { rule, series, label: objectLabel }: Publisher,
    { namespace: name, name: metric, selector }: GetMetricRequest,
    asker: string,
    objects: readonly Matcher[],
  ): Promise<Reading> {
    const { prometheus, cache, limits, post, onQuery } = this.options;
    try {
      const labels = rule.labelsOf(NAMESPACE);
      const [label] = labels;
      const isConfined = name !== "" && rule.namespaced;
      if (isConfined && !label)
        throw misconfigured(`it has no label for the namespace; ${NO_NAMESPACE_REMEDY}`);
      const namespace = isConfined ? { labels, name } : undefined;
      const confinement = isConfined && label ? [{ label, values: [name] }] : [];
      const matchers = [...matchersOf(selector), ...confinement, ...objects];
      const promql = fillIn(rule.metricsQuery, series, matchers, objectLabel);
      onQuery?.(promql, rule);
      const binding = prometheus.bind({ promql, post, namespace, objectLabel }, asker, metric);
      const reading = await cache.query(binding, {
        caller: "",
        maxAgeMs: DEFAULT_MAX_AGE_MS,
        staleOnErrorMs: 0,
      });
      if (isLarge(reading.bytes)) await turnToAnswer(limits, asker);
      return reading;
    } catch (error) {
      throw inRule(`${metric}, by the adapter's ${rule.title}`, error);
    }
  }
}
