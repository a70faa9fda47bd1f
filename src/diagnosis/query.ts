// `query`: one reading from files, by the same path as the server's.
import type { AdapterFlags } from "../adapter/index.js";
import type { Scaler } from "../../scalers/contract/index.js";
import { describeProblem } from "../../scalers/contract/problem.js";
import { toValueList } from "../api/value-list.js";
import { type DefinitionKind, scaledJobKind, scaledObjectKind } from "../rules/definition-kinds.js";
import { annotationTraps } from "../rules/traps.js";
import { type Definition, describeDefinition, type Policy, type Resolved } from "../catalog/definition.js";
import { pausesOf } from "../plans/pauses.js";
import { describeEffect } from "../plans/schedule-status.js";
import { demandFor } from "../plans/scaled-job/demand.js";
import { failureMessages } from "../plans/trigger-status.js";
import { outcomeOf } from "../readings/outcome.js";
import { createReadings, type Readings } from "../readings/readings.js";
import { annotationProblem } from "../resources/annotations.js";
import { externalMetrics } from "../resources/external-metric.js";
import { SCALED_OBJECT_LABEL } from "../resources/names.js";
import type { Manifest } from "../resources/object.js";
import { type ScaledJobSpec, scaledJobs } from "../resources/scaled-job.js";
import { type ScaledObjectSpec, scaledObjects } from "../resources/scaled-object.js";
import { parseSelector, requiredValue } from "../resources/selector.js";
import { targetWaitOf } from "../resources/target-wait.js";
import { createTelemetry } from "../telemetry/telemetry.js";
import { describeDemand, describeRange, describeValues, metricsIn, workScaledObject } from "./arithmetic.js";
import { loadFiles, locate, quotaNotes, unusableSettings } from "./from-files.js";
import { policyFrom, type PolicySettings } from "../catalog/policy.js";
import { type Answer, describeSeries, QUERIED_KINDS, queryServed } from "./query-served.js";
import { UsageError } from "../base/usage-error.js";

const SIZED_BY_WAIT =
  "Once a pod's rate is known, its target wait decides the count, and not this threshold.";

export interface QueryOptions extends PolicySettings, AdapterFlags {
  filename?: string[];
  namespace?: string;
  selector?: string;
  /** The unfinished Jobs to assume for a ScaledJob, and how many of them are pending. */
  running: number;
  pending: number;
  /** The time for schedules and cron triggers. The default is now. */
  at?: number;
}

export interface QueryResult extends Answer {
  /** What the object's annotations, schedules and quotas hold back. */
  pauses?: string[];
  /** Set if a trigger failed. The lines then show those that did answer. */
  failure?: Error;
}

/** The triggers' values and the arithmetic of a ScaledObject or a ScaledJob. */
async function queryScaled(
  { catalog, cache, schedules }: Readings,
  object: Manifest,
  at: number,
  jobs: QueryOptions,
  warn: (message: string) => void,
): Promise<QueryResult> {
  const { namespace = "", name } = object.metadata;
  const isJob = object.kind === scaledJobs.kind;
  const kind: DefinitionKind<unknown> = isJob ? scaledJobKind : scaledObjectKind;
  const definition = await (catalog.find(kind, namespace, name) as Promise<Resolved<unknown>>);
  const failure = (message: string): Error => new Error(`${describeDefinition(definition)}: ${message}`);
  if (definition.problem !== undefined) throw failure(definition.problem);
  const badAnnotation = annotationProblem(object);
  if (badAnnotation) throw failure(describeProblem(badAnnotation));
  const unusable = isJob ? [] : unusableSettings(object, definition.spec as ScaledObjectSpec);
  for (const found of [...unusable, ...annotationTraps(object)]) warn(describeProblem(found));
  const outcomes = await Promise.all(
    definition.triggers.map((trigger) =>
      outcomeOf(trigger, (binding) => cache.poll(binding, { arrivedAfter: -Infinity })),
    ),
  );
  const failures = failureMessages(outcomes);
  const pauses = pausesOf(object, kind.resource.kind);
  const isPaused = pauses[0]?.stops === "all";
  const schedule = isPaused ? undefined : await schedules.effectOn(kind.resource, object, at);

  const { metrics, lines } = isJob
    ? { metrics: metricsIn(outcomes), lines: describeValues(outcomes) }
    : workScaledObject(definition as Definition<ScaledObjectSpec>, outcomes);
  if (isJob && !isPaused) {
    const load = { ...jobs, schedule, metrics: metricsIn(outcomes), someFailed: failures.length > 0 };
    lines.push(...describeDemand(demandFor(definition.spec as ScaledJobSpec, load)));
  } else if (!isPaused && !schedule?.pause && (metrics.length > 0 || !definition.formula))
    lines.push(describeRange({ object, schedule, spec: definition.spec as ScaledObjectSpec, outcomes }));

  const timestamp = Date.now();
  const items = metrics.flatMap(
    ({ name: metric, value }) =>
      toValueList({ name: metric, timestamp, values: [{ labels: {}, value }] }).items,
  );
  return {
    valueList: { ...toValueList({ name, timestamp, values: [] }), items },
    lines: failures.length === 0 || metrics.length > 0 ? lines : [],
    pauses: [
      ...pauses.map(({ text }) => `It is ${text}.`),
      ...(!isJob && targetWaitOf(object) ? [SIZED_BY_WAIT] : []),
      ...(schedule ? [`${describeEffect(schedule)}.`] : []),
      ...quotaNotes(catalog.source, object),
    ],
    failure: failures.length > 0 ? failure(failures.join("; ")) : undefined,
  };
}

/** Only cron triggers are told another time. Other backends get the true one, which their signatures need. */
function withCronAt(policy: Policy, at: number): Policy {
  const get = async (): Promise<Scaler> => {
    const cron = (await policy.scalers.get("cron")) as Scaler;
    return {
      ...cron,
      read: (client, query, context) => cron.read(client, query, { ...context, now: () => at }),
    };
  };
  return {
    ...policy,
    scalers: { ...policy.scalers, get: (type) => (type === "cron" ? get() : policy.scalers.get(type)) },
  };
}

export async function queryFiles(
  text: string,
  options: QueryOptions,
  warn: (message: string) => void,
  promql: (line: string) => void,
): Promise<QueryResult> {
  const source = await loadFiles(options, warn);
  const { at = Date.now() } = options;
  const readings = createReadings(
    source,
    withCronAt(await policyFrom(options), at),
    createTelemetry("error"),
    {
      scheduleTime: () => at,
      waitsForSlowReads: true,
    },
  );

  async function queryObject(): Promise<QueryResult> {
    const selector = parseSelector(options.selector ?? "");
    // The HPA's way of asking: a metric's name, and the ScaledObject in the selector.
    const owner = requiredValue(selector, SCALED_OBJECT_LABEL);
    const wanted = owner === undefined ? text : `${scaledObjects.kind}/${owner}`;
    const object = locate(source, wanted, options.namespace, QUERIED_KINDS);
    const { namespace = "", name } = object.metadata;
    if (owner !== undefined || object.kind === externalMetrics.kind) {
      const response = await readings.service.getMetric({
        namespace,
        name: owner === undefined ? name : text,
        selector,
      });
      return { valueList: toValueList(response), ...describeSeries(response, selector.text) };
    }
    if (options.selector)
      throw new UsageError(`-l picks among an ExternalMetric's series, and ${name} is a ${object.kind}`);
    return queryScaled(readings, object, at, options, warn);
  }

  try {
    const result: QueryResult =
      (await queryServed(text, source, readings, options, { warn, promql })) ?? (await queryObject());
    const triggers = readings.catalog.definitions().flatMap((definition) => definition.triggers);
    if (!result.failure) triggers.flatMap(({ warnings }) => warnings).forEach(warn);
    return result;
  } finally {
    await readings.cache.close();
  }
}
