// The MetricsService: finds the definition that a query means, and answers from the cache.
import { asMetricError } from "../../scalers/contract/errors.js";
import { abortable, MetricError, misconfigured } from "../../scalers/contract/index.js";
import { type Cancel, endOfTurn } from "../base/clock.js";
import type { Catalog } from "../catalog/catalog.js";
import { type DefinitionKind, externalMetricKind, scaledObjectKind } from "../rules/definition-kinds.js";
import { type Definition, describeDefinition } from "../catalog/definition.js";
import type { Schedules } from "../catalog/schedules.js";
import type { Trigger } from "../catalog/trigger.js";
import type { ExternalMetricSpec } from "../resources/external-metric.js";
import { EXTERNAL_METRIC, type Kind, SCALED_OBJECT } from "../resources/kinds.js";
import { COMPOSITE_METRIC, SCALED_OBJECT_LABEL, triggerIndexOf } from "../resources/names.js";
import type { Condition, Manifest } from "../resources/object.js";
import type { ScaledObject } from "../resources/scaled-object.js";
import { describeWindows, WINDOW_PAUSES } from "../resources/schedule-effect.js";
import { matches, requiredValue, type Selector } from "../resources/selector.js";
import { DEFAULT_MAX_AGE_MS, type ReadingCache } from "./cache.js";
import type { SharedLimits } from "./read-attempt.js";
import { withCappedSum } from "./reading.js";
import { ScaledObjectQueries } from "./scaled-object-query.js";
import type { CallOptions, GetMetricRequest, GetMetricResponse, MetricsService } from "./service.js";

const MAX_SELECTOR_STEPS = 500_000;
/** Past either, filtering and serializing an answer takes milliseconds, so namespaces take turns at it. */
const LARGE_BYTES = 128 * 1024;
const LARGE_STEPS = 10_000;
/** Each waiting query keeps its reading in memory, even once the cache has a newer one. */
const LONGEST_WAIT_FOR_TURN_MS = 3_000;

const scheduledReason = (status: unknown): string | undefined =>
  (status as { conditions?: Condition[] } | undefined)?.conditions?.find(({ type }) => type === "Scheduled")
    ?.reason;

export class MetricRouter implements MetricsService {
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

  getMetric(request: GetMetricRequest, { deadlineMs, signal }: CallOptions = {}): Promise<GetMetricResponse> {
    let answer = this.#route(request);
    if (deadlineMs !== undefined) answer = this.#within(deadlineMs, answer);
    if (!signal) return answer;
    return abortable(answer, signal).catch((error: unknown) => {
      throw signal.aborted ? new MetricError("CANCELLED", "the caller left") : error;
    });
  }

  #within<T>(deadlineMs: number, work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const expire = (): void =>
        reject(new MetricError("DEADLINE_EXCEEDED", `no value within ${deadlineMs / 1000} s`));
      let isSettled = false;
      let cancel: Cancel | undefined;
      const settle = (): void => {
        isSettled = true;
        cancel?.();
        resolve(work);
      };
      work.then(settle, settle);
      // Most calls have ended by then, and need no timer.
      void endOfTurn().then(() => isSettled || (cancel = this.limits.clock.after(deadlineMs, expire)));
    });
  }

  #route({ namespace, name: asked, selector }: GetMetricRequest): Promise<GetMetricResponse> {
    const name = asked.toLowerCase();
    const owner = requiredValue(selector, SCALED_OBJECT_LABEL);
    if (owner === undefined || (name !== COMPOSITE_METRIC && triggerIndexOf(name) === undefined)) {
      return this.#ask(externalMetricKind, namespace, name, (definition) =>
        this.#externalMetric(definition, selector),
      );
    }
    return this.#ask(scaledObjectKind, namespace, owner, (definition) => {
      const object = this.catalog.source.store(SCALED_OBJECT).get(namespace, owner) as
        ScaledObject | undefined;
      const answer = (): Promise<GetMetricResponse> =>
        this.#scaledObjects.answer(definition, name, object?.status?.health);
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

  async #takeTurn(namespace: string): Promise<void> {
    const patience = new AbortController();
    const cancel = this.limits.clock.after(LONGEST_WAIT_FOR_TURN_MS, () => {
      const message =
        "the query waited too long inside Plimsoll, behind other large answers, which are written one at a " +
        "time; make the metric return less, or ask less often";
      patience.abort(new MetricError("RESOURCE_EXHAUSTED", message));
    });
    await this.limits.turns.take(namespace, patience.signal).finally(cancel);
  }

  #absence({ resource }: DefinitionKind<unknown>, namespace: string, name: string): MetricError {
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
    { namespace, name, spec, triggers }: Definition<ExternalMetricSpec>,
    selector: Selector,
  ): Promise<GetMetricResponse> {
    const { binding, error } = triggers[0] as Trigger;
    if (!binding) throw error;
    const object = this.schedules.mayExist && this.catalog.source.store(EXTERNAL_METRIC).get(namespace, name);
    if (object) await this.#refuseInPause(EXTERNAL_METRIC, object);
    const freshness = {
      caller: `${name}?${selector.text}`,
      maxAgeMs: spec.maxAge ?? DEFAULT_MAX_AGE_MS,
      staleOnErrorMs: spec.staleOnError ?? 0,
    };
    const { series, timestamp, bytes } = await this.cache.query(binding, freshness);
    const steps = series.length * selector.requirements.length;
    if (steps > MAX_SELECTOR_STEPS) {
      throw new MetricError(
        "RESOURCE_EXHAUSTED",
        `the selector's ${selector.requirements.length} terms times the ${series.length} series are over ` +
          `the limit of ${MAX_SELECTOR_STEPS}; use fewer of either`,
      );
    }
    if (bytes > LARGE_BYTES || steps > LARGE_STEPS) await this.#takeTurn(namespace);
    return {
      name,
      timestamp,
      values: withCappedSum(series.filter(({ labels }) => matches(selector, labels))),
    };
  }
}
