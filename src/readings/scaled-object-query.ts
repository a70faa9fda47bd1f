// Answers the HPA that a ScaledObject generated.
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import type { Definition } from "../catalog/definition.js";
import { backlogIndexOf, sizingOf } from "../resources/target-wait.js";
import type { LiveCluster } from "../sources/source.js";
import type { Trigger } from "../catalog/trigger.js";
import {
  type Fallback,
  fallbackReplicas,
  isFallingBack,
  needsCurrentReplicas,
} from "../resources/fallback.js";
import { HOLD_REASONS, HPA_HELD } from "../resources/hpa.js";
import { type Scaling, valueFor } from "../resources/hpa-formula.js";
import { COMPOSITE_METRIC, triggerIndexOf } from "../resources/names.js";
import {
  hpaNameOf,
  type ScaledObject,
  type ScaledObjectSpec,
  type ScaledObjectStatus,
} from "../resources/scaled-object.js";
import type { Clock } from "../base/clock.js";
import { DEFAULT_MAX_AGE_MS, type ReadingCache } from "./cache.js";
import { compositeTarget, evaluateComposite } from "./composite.js";
import { describeFailure, type Outcome, outcomeOf } from "./outcome.js";
import { NO_LABELS, servable } from "./reading.js";
import type { GetMetricResponse } from "./service.js";

type ScaledObjectDefinition = Definition<ScaledObjectSpec>;
type Health = ScaledObjectStatus["health"];

interface Served extends Partial<Scaling> {
  /** It rests on a count that was cut short. */
  lowerBound?: boolean;
  name: string;
  value: number;
  timestamp: number;
  /** It is what a target wait would size by. */
  isBacklog?: boolean;
}

function noSuchMetric(name: string, { formula, triggers }: ScaledObjectDefinition): MetricError {
  const names = formula ? [COMPOSITE_METRIC] : triggers.flatMap(({ metricName }) => metricName ?? []);
  return misconfigured(`it has no metric ${name}${names.length > 0 ? `, only ${names.join(", ")}` : ""}`);
}

export class ScaledObjectQueries {
  constructor(
    private readonly cache: ReadingCache,
    private readonly live: LiveCluster | undefined,
    private readonly clock: Clock,
  ) {}

  /** `name` is in lower case. The object's status has the leader's count of failures, its holds and its sizing. */
  async answer(
    definition: ScaledObjectDefinition,
    name: string,
    object: ScaledObject | undefined,
  ): Promise<GetMetricResponse> {
    const status = object?.status;
    const held = status?.conditions?.find(({ type }) => type === HPA_HELD);
    if (held?.reason === HOLD_REASONS.both) throw new MetricError("UNAVAILABLE", held.message ?? HPA_HELD);
    const served = await this.#served(definition, name, status?.health);
    let { value } = served;
    const sizing = served.isBacklog && object && sizingOf(object);
    if (sizing)
      value = await (sizing.replicas === undefined
        ? this.#steadyValue(definition, served)
        : this.#valueFor(sizing.replicas, definition, served));
    if (held?.reason === HOLD_REASONS.in || served.lowerBound)
      value = await this.#withoutScaleIn(definition, { ...served, value });
    if (held?.reason === HOLD_REASONS.out)
      value = Math.min(value, await this.#steadyValue(definition, served));
    return { name: served.name, timestamp: served.timestamp, values: [{ labels: NO_LABELS, value }] };
  }

  async #served(definition: ScaledObjectDefinition, name: string, health: Health): Promise<Served> {
    const { spec, formula, triggers } = definition;
    if (formula && name === COMPOSITE_METRIC) {
      const outcomes = await Promise.all(triggers.map((trigger) => this.#read(definition, trigger)));
      const composite = evaluateComposite(spec, formula, outcomes, health);
      if (composite.state === "failed") throw composite.error;
      if (composite.state === "fallback") return this.#fallback(definition, name, compositeTarget(spec));
      const timestamp = Math.min(
        this.clock.now(),
        ...outcomes.flatMap(({ reading }) => reading?.timestamp ?? []),
      );
      const lowerBound = outcomes.some(({ reading }) => reading?.lowerBound);
      return {
        name,
        value: composite.value,
        timestamp,
        lowerBound,
        isBacklog: true,
        ...compositeTarget(spec),
      };
    }

    const wanted = triggerIndexOf(name);
    const trigger = triggers.find(({ index }) => index === wanted);
    // After an edit the HPA still holds the old name and target for a moment, and must not get the new value.
    if (!trigger || (trigger.metricName && trigger.metricName.toLowerCase() !== name))
      throw noSuchMetric(name, definition);

    const outcome = await this.#read(definition, trigger);
    if (!outcome.error) {
      const metric = outcome.metrics.find((each) => each.name.toLowerCase() === name);
      if (!metric) throw noSuchMetric(name, definition);
      const isBacklog =
        !formula && trigger.index === backlogIndexOf(spec.triggers) && metric === outcome.metrics[0];
      return {
        name: metric.name,
        value: metric.value,
        target: metric.target,
        metricType: trigger.spec.metricType,
        timestamp: outcome.reading.timestamp,
        lowerBound: outcome.reading.lowerBound,
        isBacklog,
      };
    }
    if (!isFallingBack(spec.fallback, health, trigger)) {
      throw new MetricError(outcome.error.code, describeFailure(outcome, outcome.error));
    }
    return this.#fallback(definition, name, { target: trigger.target, metricType: trigger.spec.metricType });
  }

  async #read({ namespace, name, spec }: ScaledObjectDefinition, trigger: Trigger): Promise<Outcome> {
    const maxAgeMs = Math.max(
      DEFAULT_MAX_AGE_MS,
      trigger.spec.useCachedMetrics ? spec.pollingInterval * 1000 : 0,
    );
    const outcome = await outcomeOf(trigger, (binding) =>
      this.cache.query(binding, { caller: name, maxAgeMs, staleOnErrorMs: 0 }),
    );
    if (!outcome.error || !outcome.ifAsleep) return outcome;
    const replicas = await this.live?.replicas(namespace, spec.scaleTargetRef);
    return replicas === (spec.idleReplicaCount ?? 0) ? outcome.ifAsleep : outcome;
  }

  /** The value at which the HPA keeps the count that it has. */
  async #steadyValue(
    { namespace, spec }: ScaledObjectDefinition,
    { value, target, metricType }: Served,
  ): Promise<number> {
    if (!this.live || target === undefined) return value;
    // A Value target is a multiple of the pods that there are.
    const replicas = metricType === "Value" ? 1 : await this.live.replicas(namespace, spec.scaleTargetRef);
    return servable(valueFor(replicas, { target, metricType }, 1));
  }

  async #withoutScaleIn(definition: ScaledObjectDefinition, served: Served): Promise<number> {
    const { value, metricType } = served;
    const steady = await this.#steadyValue(definition, served);
    if (!this.live || metricType !== "Value" || value <= steady) return Math.max(value, steady);
    // While few pods are ready, even a value above a Value target asks for fewer than there are.
    const current = await this.live.replicas(definition.namespace, definition.spec.scaleTargetRef);
    return value < (await this.#valueFor(current, definition, served)) ? steady : value;
  }

  async #fallback(
    { namespace, name, spec }: ScaledObjectDefinition,
    metricName: string,
    scaling: Partial<Scaling>,
  ): Promise<Served> {
    const { live } = this;
    if (!live) throw misconfigured("fallback needs a cluster");
    const fallback = spec.fallback as Fallback;
    const target = scaling.target ?? (await live.hpaTarget(namespace, hpaNameOf(name, spec), metricName));
    if (target === undefined)
      throw misconfigured(`fallback needs the target of ${metricName}, which the HPA does not hold`);
    const current = needsCurrentReplicas(fallback) ? await live.replicas(namespace, spec.scaleTargetRef) : 0;
    const value = await this.#valueFor(
      fallbackReplicas(fallback, current),
      { namespace, spec },
      { ...scaling, target },
    );
    return { ...scaling, target, name: metricName, value, timestamp: this.clock.now() };
  }

  /** The value that makes the HPA's own arithmetic come out at `replicas`. */
  async #valueFor(
    replicas: number,
    { namespace, spec }: Pick<ScaledObjectDefinition, "namespace" | "spec">,
    { target = 1, metricType }: Partial<Scaling>,
  ): Promise<number> {
    const pods = metricType === "Value" ? await this.live?.readyPods(namespace, spec.scaleTargetRef) : 1;
    if (!pods) throw new MetricError("UNAVAILABLE", "metricType Value needs a ready pod");
    return servable(valueFor(replicas, { target, metricType }, pods));
  }
}
