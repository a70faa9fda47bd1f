import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { isServedCount } from "../../plans/hpa-status.js";
import { readingPeriodOf } from "../../plans/target-wait/follow.js";
import { sizingOf, targetWaitOf } from "../../resources/target-wait.js";
import { scaledObjectKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import { loadScalers } from "../../catalog/scalers.js";
import { conditionOf } from "../../plans/conditions.js";
import { pausesOf } from "../../plans/pauses.js";
import { BUSY_PODS_CONDITION } from "../../plans/scaled-object/busy-pods.js";
import { cooldownEndsAt } from "../../plans/scaled-object/activation.js";
import { mayTake } from "../../rules/admission.js";
import type { Outcome } from "../../readings/outcome.js";
import { BUSY_PODS, CONTROL_PREFIX, isOn } from "../../resources/annotations.js";
import { type Hpa, HPA_HELD } from "../../resources/hpa.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import { COMPOSITE_METRIC, SCALED_OBJECT_LABEL, triggerIndexOf } from "../../resources/names.js";
import {
  formulaOf,
  hpaNameOf,
  type ScaledObject,
  scaledObjects,
  type ScaledObjectSpec,
} from "../../resources/scaled-object.js";
import { metricLabel, workScaledObject } from "../arithmetic.js";
import { waitReportOf } from "../target-wait.js";
import { checkDefinition, isCurrent } from "./definition.js";
import { whatFailureDoes } from "./fallback.js";
import { checkPods } from "./pods.js";
import { checkHpa, describeValue, externalSources } from "./hpa.js";
import {
  checkStoredReading,
  describePause,
  describeSchedule,
  isInWindow,
  refusalOf,
  storedFailures,
} from "./polled.js";
import {
  failedReading,
  FROM_STATUS,
  MAY_NOT_QUERY,
  queryMetric,
  reportOf,
  reportReading,
} from "./reading.js";
import { checkApiService, checkController, seeThatItIsWatched } from "./server.js";
import type { Readiness } from "../pods.js";
import { span } from "../span.js";
import { BrokenLink, type Chain } from "./chain.js";
import { checkStatusWrites, checkWrites } from "./writes.js";

interface Found {
  object: ScaledObject;
  definition: Definition<ScaledObjectSpec>;
  /** The target's, if this user may see it. */
  replicas?: number;
  /** Its own, if it has one. Absent if this user may not read HPAs. */
  hpas?: Hpa[];
}

/** The API serves only a formula's result, so what went into it comes from status. */
function describeInputs(chain: Chain, { object, definition }: Found): string[] {
  const inputs = definition.triggers.flatMap(({ index, spec }) => {
    const report = isCurrent(object) ? reportOf(object.status, index) : undefined;
    const value = report?.error === undefined ? parseQuantity(report?.value ?? "") : `nil (${report.error})`;
    return value === undefined ? [] : `${spec.name ?? "unnamed"} = ${value}, read ${chain.ago(report?.time)}`;
  });
  return inputs.length > 0
    ? [...inputs, `the inputs are ${FROM_STATUS}`]
    : ["status does not hold its inputs"];
}

async function checkReading(chain: Chain, found: Found): Promise<void> {
  const { object, definition, hpas } = found;
  const { name, spec, triggers, formula } = definition;
  if (triggers.length === 0) return chain.ok("reading", "the HPA reads cpu and memory by itself");
  const consequence = await whatFailureDoes(chain, object, spec, found.replicas);
  // In fallback the API answers with a made-up value, so only status tells of the failure.
  if (conditionOf(object.status, "Fallback")?.status === "True")
    throw failedReading([...storedFailures(object, triggers), consequence], object.status);

  const sources = externalSources(hpas?.[0]);
  const expected = formula ? [COMPOSITE_METRIC] : triggers.flatMap(({ metricName }) => metricName ?? []);
  const names = sources.length > 0 ? sources.map(({ metric }) => metric.name) : expected;
  const labelOf = (metric: string): string =>
    metricLabel(metric, spec.triggers[triggerIndexOf(metric) ?? -1]);
  const lines: string[] = formula
    ? [`the formula is ${formulaOf(spec)}`, ...describeInputs(chain, found)]
    : [];
  for (const [index, metric] of names.entries()) {
    const live = await queryMetric(chain, metric, `${SCALED_OBJECT_LABEL}=${name}`, object.status, [
      consequence,
    ]);
    if (!live) {
      const work = (outcomes: Outcome[]): string[] => workScaledObject(definition, outcomes).lines;
      return void checkStoredReading(chain, object, triggers, work, { consequence, because: MAY_NOT_QUERY });
    }
    lines.push(describeValue(chain, labelOf(metric), live, sources[index]));
    if (isServedCount(object, metric)) {
      const report = reportOf(object.status, triggerIndexOf(metric) ?? -1);
      const backlog = report?.value && `, which was ${parseQuantity(report.value)} ${chain.ago(report.time)}`;
      lines.push(`that is the target wait's count, which is served in place of the backlog${backlog ?? ""}`);
    }
  }
  const notes =
    object.status?.triggers?.flatMap(({ metric, note }) => (note ? `${labelOf(metric)}: ${note}` : [])) ?? [];
  if (names.length > 0) reportReading(chain, [...lines, ...notes], notes.length > 0);
  else chain.unchecked("reading", "the names of its metrics are not known until it has an HPA");
}

async function checkOwnHpa(chain: Chain, { object, definition, hpas }: Found): Promise<void> {
  const [refusal, held] = [refusalOf(object), conditionOf(object.status, HPA_HELD)?.message];
  if ((refusal ?? held) !== undefined)
    throw new BrokenLink(
      "HPA",
      [
        hpas?.[0] ? "its HPA is out of date" : "the controller keeps no HPA for it",
        refusal ?? [],
        held ?? [],
      ].flat(),
      "Clear what the message names; the controller looks again within seconds.",
    );
  if (!hpas) return chain.unchecked("HPA", "you may not read HPAs");
  if (hpas[0]) return checkHpa(chain, hpas[0], object);
  throw new BrokenLink(
    "HPA",
    `${hpaNameOf(definition.name, definition.spec)} does not exist`,
    `The controller creates it within seconds. If it does not, ${seeThatItIsWatched(chain)}`,
  );
}

function describeActivity(chain: Chain, { object, definition: { spec }, replicas }: Found): string {
  const { status, metadata } = object;
  const active = isCurrent(object) ? conditionOf(status, "Active") : undefined;
  if (isInWindow(object))
    return `${active?.status === "True" ? "active" : "not active"}, and held by a schedule`;
  if (active?.status === "True")
    return `active, so ${sizingOf(object) ? "the target wait" : "the HPA"} decides the count`;
  if (active?.status !== "False") return "the controller has not recorded whether a trigger is active";
  if (active.reason === "ScalerCooldown") {
    const lastActiveAt = status?.lastActiveTime ? Date.parse(status.lastActiveTime) : undefined;
    const endsAt = cooldownEndsAt({
      ...spec,
      createdAt: Date.parse(metadata.creationTimestamp ?? ""),
      lastActiveAt,
    });
    return `cooling down: no trigger is active, and it scales to ${spec.idleReplicaCount ?? 0} in about ${span(endsAt - chain.cluster.now())}`;
  }
  if (replicas !== 0) return "idle: no trigger is active";
  const wait = targetWaitOf(object);
  const period = wait ? readingPeriodOf(object, spec, wait) : spec.pollingInterval;
  return `at zero: it wakes when a trigger is above its activation value, which is looked at every ${period} s`;
}

/** A scaler may leave work out of its value, such as lag that does not move, and still count it as activity. */
export async function describeHiddenWork({
  object,
  definition,
}: Pick<Found, "object" | "definition">): Promise<string[]> {
  const scalers = await loadScalers();
  const lines = (definition.formula ? [] : definition.triggers).map(async ({ index, spec }) => {
    const { metric = "", activity } = reportOf(object.status, index) ?? {};
    if (activity === undefined) return [];
    const parameters = Object.entries((await scalers.get(spec.type))?.parameters ?? {});
    const name = parameters.find(([, { role }]) => role === "activation")?.[0] ?? "its activation value";
    return `${metricLabel(metric, spec)} has a value of 0, but a backlog of ${parseQuantity(activity)} keeps it active; raise ${name} to let it sleep with that much`;
  });
  return (await Promise.all(lines)).flat();
}

/** As the controller recorded them. */
function describeLimits({ status }: ScaledObject): string[] {
  const { min, max, minBy, maxBy } = status?.range ?? {};
  return [minBy ? `at least ${min}, by ${minBy}` : [], maxBy ? `at most ${max}, by ${maxBy}` : []].flat();
}

export async function explainScaledObject(chain: Chain, object: ScaledObject): Promise<void> {
  const pauses = pausesOf(object, SCALED_OBJECT.kind);
  const isStopped = pauses[0]?.stops === "all";
  const target = scaledObjects.spec.safeParse(object.spec).data?.scaleTargetRef;
  const readiness = async (): Promise<Readiness | undefined> =>
    target && chain.pods.readiness(chain.namespace, target);
  chain.subject.isAsleep = async () => !isStopped && (await readiness())?.wanted === 0;
  checkApiService(chain);
  const definition = await checkDefinition(chain, scaledObjectKind, object);
  const replicas = (await readiness())?.wanted;
  await checkStatusWrites(chain, object);
  const { byKeda } = await checkController(chain, object);
  // A refused HPA has a link of its own.
  if (!byKeda && refusalOf(object) === undefined) checkWrites(object);
  const pauseLines = pauses.flatMap((pause) => describePause(object, pause));
  if (isStopped && !conditionOf(object.status, HPA_HELD)) {
    checkPods(chain, definition.spec.scaleTargetRef, await readiness());
    return chain.ok("state", ...pauseLines);
  }

  const named = await chain.cluster.get<Hpa>(
    HPA,
    chain.namespace,
    hpaNameOf(definition.name, definition.spec),
  );
  const found: Found = { object, definition, replicas, hpas: named?.filter((hpa) => mayTake(hpa, object)) };
  // A held HPA is served values that are not the backend's.
  if (!conditionOf(object.status, HPA_HELD)) await checkReading(chain, found);
  const wait = waitReportOf(object);
  const sentences = wait?.message.split(/(?<=\.) /) ?? [];
  if (wait?.remedy) chain.warning("wait", sentences, wait.remedy);
  else if (wait) chain.ok("wait", ...sentences);
  await checkOwnHpa(chain, found);
  const sparing = conditionOf(object.status, BUSY_PODS_CONDITION);
  if (sparing?.status === "Unknown")
    throw new BrokenLink(
      "state",
      sparing.message ?? "",
      `Mend what the message names, or remove the annotation ${BUSY_PODS}.`,
    );
  chain.ok(
    "state",
    describeActivity(chain, found),
    ...(await describeHiddenWork(found)),
    ...describeLimits(object),
    ...(sparing?.status === "True" ? [`${sparing.message}; scaling in spares them`] : []),
    ...(isOn(object, "force-activation") ? [`${CONTROL_PREFIX}force-activation keeps it active`] : []),
    ...pauseLines,
    ...describeSchedule(object),
  );
}
