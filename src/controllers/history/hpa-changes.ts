// Notices the changes that HPAs make. Their status tells of each one until the next sync.
import { type Log, messageOf } from "../../../scalers/contract/index.js";
import type { Store } from "../../kube/store.js";
import { changeOfHpa, changeOfHpaHealth, isNewRescale, valuesOf } from "../../plans/history.js";
import { externalMetricNames, metricsSeenBy } from "../../plans/hpa-status.js";
import type { Trigger } from "../../catalog/trigger.js";
import { evaluateComposite } from "../../readings/composite.js";
import { type Outcome, outcomeOfReading } from "../../readings/outcome.js";
import { sumOf } from "../../readings/reading.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import { COMPOSITE_METRIC } from "../../resources/names.js";
import { controllerOf } from "../../resources/object.js";
import type { ScaledObject } from "../../resources/scaled-object.js";
import { externalMetricKind, scaledObjectKind } from "../../rules/definition-kinds.js";
import type { Context } from "../context.js";

/** What this replica last read. Nothing is read for the history's sake. */
function lastOutcomes({ readings }: Context, triggers: readonly Trigger[]): Outcome[] {
  return triggers.flatMap((trigger): Outcome[] => {
    const { reading, failure } = (trigger.binding && readings.cache.peek(trigger.binding)) ?? {};
    const error = trigger.error ?? failure?.error;
    return error ? [{ trigger, error }] : reading ? [outcomeOfReading(trigger, reading)] : [];
  });
}

async function recordOwned(context: Context, hpa: Hpa, owner: ScaledObject): Promise<void> {
  const { namespace = "", name } = owner.metadata;
  const resolved = await context.readings.catalog.find(scaledObjectKind, namespace, name);
  const definition = resolved?.problem === undefined ? resolved : undefined;
  const outcomes = lastOutcomes(context, definition?.triggers ?? []);
  const read = new Map(
    outcomes.flatMap(({ metrics = [] }) => metrics.map((each) => [each.name, each.value])),
  );
  if (definition?.formula) {
    const composite = evaluateComposite(definition.spec, definition.formula, outcomes, owner.status?.health);
    if (composite.state === "value") read.set(COMPOSITE_METRIC, composite.value);
  }
  const metrics = metricsSeenBy(hpa, owner, (metric) => read.get(metric));
  const inputs = definition?.formula ? valuesOf(outcomes, undefined) : [];
  context.history.record(SCALED_OBJECT, owner, changeOfHpa(hpa, metrics, owner, inputs));
}

async function recordUsersOwn(context: Context, hpa: Hpa, names: readonly string[]): Promise<void> {
  const read = new Map<string, number>();
  for (const name of names) {
    const { catalog } = context.readings;
    const [{ metadata } = hpa] = catalog.metricNames.find(hpa.metadata.namespace, name);
    const found = await catalog.find(externalMetricKind, metadata.namespace ?? "", metadata.name);
    const [outcome] = lastOutcomes(context, found && found.problem === undefined ? found.triggers : []);
    if (outcome?.reading) read.set(name, sumOf(outcome.reading.series));
  }
  const metrics = metricsSeenBy(hpa, undefined, (metric) => read.get(metric.toLowerCase()));
  context.history.record(HPA, hpa, changeOfHpa(hpa, metrics));
}

/** The ExternalMetrics that an HPA of a user's own scales on. With none, it is no concern of Plimsoll's. */
export const metricsServedTo = ({ readings }: Context, hpa: Hpa): string[] =>
  externalMetricNames(hpa).filter(
    (name) => readings.catalog.metricNames.find(hpa.metadata.namespace, name).length > 0,
  );

/** Runs on every replica, so that one which is about to lead misses nothing. */
export function followHpaChanges(context: Context, hpas: Store<Hpa>, log: Log): void {
  const onError = (error: unknown): void =>
    log.warn({ cause: messageOf(error) }, "cannot record an HPA's change");
  hpas.onChange((before, hpa) => {
    const health = hpa && changeOfHpaHealth(before, hpa);
    if (health && metricsServedTo(context, hpa).length > 0) context.history.record(HPA, hpa, health);
    if (!hpa || !isNewRescale(before, hpa)) return;
    const reference = controllerOf(hpa);
    const owner =
      reference && context.source.store(SCALED_OBJECT).get(hpa.metadata.namespace, reference.name);
    const names = metricsServedTo(context, hpa);
    if (owner && owner.metadata.uid === reference.uid)
      recordOwned(context, hpa, owner as ScaledObject).catch(onError);
    else if (names.length > 0) recordUsersOwn(context, hpa, names).catch(onError);
  });
}
