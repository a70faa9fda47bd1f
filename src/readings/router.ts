// The MetricsService: finds the definition that a query means, and answers from the cache.
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import type { Catalog } from "../catalog/catalog.js";
import { type DefinitionKind, externalMetricKind, scaledObjectKind } from "../rules/definition-kinds.js";
import { type Definition, describeDefinition } from "../catalog/definition.js";
import type { Schedules } from "../catalog/schedules.js";
import type { Trigger } from "../catalog/trigger.js";
import { type ExternalMetricSpec, servedName } from "../resources/external-metric.js";
import { EXTERNAL_METRIC, type Kind, SCALED_OBJECT } from "../resources/kinds.js";
import { COMPOSITE_METRIC, SCALED_OBJECT_LABEL, triggerIndexOf } from "../resources/names.js";
import type { Condition, Manifest } from "../resources/object.js";
import type { ScaledObject } from "../resources/scaled-object.js";
import { describeWindows, WINDOW_PAUSES } from "../resources/schedule-effect.js";
import { matches, requiredValue, type Selector } from "../resources/selector.js";
import { DEFAULT_MAX_AGE_MS, type ReadingCache } from "./cache.js";
import { withCallOptions } from "./call-options.js";
import { isLarge, turnToAnswer } from "./large-answers.js";
import type { SharedLimits } from "./read-attempt.js";
import { withCappedSum } from "./reading.js";
import { ScaledObjectQueries } from "./scaled-object-query.js";
import type { CallOptions, GetMetricRequest, GetMetricResponse, MetricsService } from "./service.js";

const MAX_SELECTOR_STEPS = 500_000;

const scheduledReason = (status: unknown): string | undefined =>
  (status as { conditions?: Condition[] } | undefined)?.conditions?.find(({ type }) => type === "Scheduled")
    ?.reason;

export class MetricRouter implements Pick<MetricsService, "getMetric"> {
  readonly #scaledObjects: ScaledObjectQueries;

  constructor(
    private readonly catalog: Catalog,
    private readonly cache: ReadingCache,
    private readonly limits: SharedLimits,
    private readonly schedules: Schedules,
    private readonly scheduleTime = () => limits.clock.now(),
  ) {
    this.#scaledObjects = new ScaledObjectQueries(cache, catalog.source.live, limits.clock);
  }

  getMetric(request: GetMetricRequest, options?: CallOptions): Promise<GetMetricResponse> {
    return withCallOptions(this.limits.clock, this.#route(request), options);
  }

  #route({ namespace, name: asked, selector }: GetMetricRequest): Promise<GetMetricResponse> {
    const name = asked.toLowerCase();
    const owner = requiredValue(selector, SCALED_OBJECT_LABEL);
    if (owner === undefined || (name !== COMPOSITE_METRIC && triggerIndexOf(name) === undefined)) {
      const [object] = this.catalog.metricNames.find(namespace, name);
      if (!object) return Promise.reject(this.#absence(externalMetricKind, namespace, name));
      return this.#ask(externalMetricKind, namespace, object.metadata.name, (definition) =>
        this.#externalMetric(object, definition, name, selector),
      );
    }
    return this.#ask(scaledObjectKind, namespace, owner, (definition) => {
      const object = this.catalog.source.store(SCALED_OBJECT).get(namespace, owner) as
        ScaledObject | undefined;
      const answer = (): Promise<GetMetricResponse> => this.#scaledObjects.answer(definition, name, object);
      // The leader needs a while to disable thousands of HPAs, and there may be none. Status says when it is done.
      return object && this.schedules.mayExist && scheduledReason(object.status) !== WINDOW_PAUSES
        ? this.#refuseInPause(SCALED_OBJECT, object).then(answer)
        : answer();
    });
  }

  async #ask<Spec>(
    kind: DefinitionKind<Spec>,
    namespace: string,
    name: string,
    answer: (definition: Definition<Spec>) => Promise<GetMetricResponse>,
  ): Promise<GetMetricResponse> {
    const definition = await this.catalog.find(kind, namespace, name);
    if (!definition) throw this.#absence(kind, namespace, name);
    try {
      if (definition.problem !== undefined) throw misconfigured(definition.problem);
      return await answer(definition);
    } catch (cause) {
      const { code, message } = asMetricError(cause);
      // NOT_FOUND is kept for names that nothing here defines, which may be forwarded.
      throw new MetricError(
        code === "NOT_FOUND" ? "FAILED_PRECONDITION" : code,
        `${describeDefinition(definition)}: ${message}`,
      );
    }
  }

  #absence({ resource }: DefinitionKind<unknown>, namespace: string, name: string): MetricError {
    const renamed = this.catalog.source.store(resource).get(namespace, name);
    if (renamed)
      return new MetricError(
        "NOT_FOUND",
        `ExternalMetric ${namespace}/${name} is served as ${servedName(renamed)}, its metricName`,
      );
    const error = this.catalog.source.explainAbsence(resource, namespace, name);
    if (resource.kind !== EXTERNAL_METRIC.kind || triggerIndexOf(name) === undefined) return error;
    return new MetricError(
      error.code,
      `${error.message}; a ScaledObject's metric needs the selector ${SCALED_OBJECT_LABEL}=NAME`,
    );
  }

  /** An HPA holds its count while it gets no value, so a pause need not edit HPAs that users wrote. */
  async #refuseInPause(kind: Kind, object: Manifest): Promise<void> {
    const effect = await this.schedules.effectOn(kind, object, this.scheduleTime());
    if (effect?.pause) throw new MetricError("UNAVAILABLE", `it is paused by ${describeWindows(effect)}`);
    // A replica that has just started may have no schedules yet, and only status remembers the pause.
    const unseen = this.schedules.whyUnseen(object.metadata.namespace);
    if (unseen && scheduledReason(object.status) === WINDOW_PAUSES)
      throw new MetricError("UNAVAILABLE", `it stays paused until schedules can be seen: ${unseen.message}`);
  }

  async #externalMetric(
    object: Manifest,
    { namespace, spec, triggers }: Definition<ExternalMetricSpec>,
    name: string,
    selector: Selector,
  ): Promise<GetMetricResponse> {
    const { binding, error } = triggers[0] as Trigger;
    if (!binding) throw error;
    const clash = this.catalog.metricNames.clashOf(object);
    if (clash) throw clash;
    if (this.schedules.mayExist) await this.#refuseInPause(EXTERNAL_METRIC, object);
    const freshness = {
      caller: `${name}?${selector.text}`,
      maxAgeMs: spec.maxAge ?? DEFAULT_MAX_AGE_MS,
      staleOnErrorMs: spec.staleOnError ?? 0,
      isStrict: spec.maxAge !== undefined,
    };
    const { series, timestamp, bytes, lowerBound, note } = await this.cache.query(binding, freshness);
    const steps = series.length * selector.requirements.length;
    if (steps > MAX_SELECTOR_STEPS) {
      throw new MetricError(
        "RESOURCE_EXHAUSTED",
        `the selector's ${selector.requirements.length} terms times the ${series.length} series are over ` +
          `the limit of ${MAX_SELECTOR_STEPS}; use fewer of either`,
      );
    }
    if (isLarge(bytes, steps)) await turnToAnswer(this.limits, namespace);
    const values = withCappedSum(series.filter(({ labels }) => matches(selector, labels)));
    return { name, timestamp, values, lowerBound: lowerBound ? note : undefined };
  }
}
