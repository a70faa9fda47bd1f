import { toValueList } from "../api/value-list.js";
import { type DefinitionKind, scaledJobKind, scaledObjectKind } from "../catalog/definition-kinds.js";
import { type Definition, describeDefinition } from "../catalog/definition.js";
import { FileSource } from "../catalog/file-source.js";
import { listManifestFiles, readManifestFiles } from "../catalog/manifest-files.js";
import { describeProblem } from "../catalog/manifest-text.js";
import { describeReference, type Reference } from "../catalog/source.js";
import { failureMessages } from "../controllers/trigger-status.js";
import { type Outcome, outcomeOf } from "../readings/outcome.js";
import { createReadings, type Readings } from "../readings/readings.js";
import { externalMetrics } from "../resources/external-metric.js";
import { SCALED_OBJECT_LABEL } from "../resources/names.js";
import { scaledJobs } from "../resources/scaled-job.js";
import { scaledObjects } from "../resources/scaled-object.js";
import { parseSelector, requiredValue, type Selector } from "../resources/selector.js";
import { createTelemetry } from "../telemetry/telemetry.js";
import { type Worked, workScaledJob, workScaledObject } from "./arithmetic.js";
import { parseObjectName } from "./object-name.js";
import { policyFrom } from "./policy-flags.js";
import type { QueryFlags } from "./query-flags.js";

const printJson = (value: unknown): void => console.log(JSON.stringify(value, null, 2));

function locate(
  source: FileSource,
  text: string,
  namespace: string | undefined,
  selector: Selector,
): Required<Pick<Reference, "kind" | "namespace" | "name">> {
  // The HPA's way of asking: a metric's name, and the ScaledObject in the selector.
  const owner = requiredValue(selector, SCALED_OBJECT_LABEL);
  const { kinds, name } = parseObjectName(text, [externalMetrics, scaledObjects, scaledJobs]);
  const found = source
    .references()
    .filter((each) => namespace === undefined || each.namespace === namespace)
    .filter((each) =>
      (owner === undefined ? kinds : [scaledObjects]).some(
        (it) => it.kind === each.kind && it.apiVersion === each.apiVersion,
      ),
    )
    .filter((each) => each.name === (owner ?? name));
  if (found.length > 1)
    throw new Error(`${text} could be ${found.map(describeReference).join(" or ")}; give KIND/NAME or -n`);
  const fallbackKind = kinds[0] ?? externalMetrics;
  if (!found[0] && owner === undefined)
    throw source.explainAbsence(fallbackKind, namespace ?? "default", name);
  return {
    kind: owner === undefined ? (found[0]?.kind ?? "") : externalMetrics.kind,
    namespace: found[0]?.namespace ?? namespace ?? "default",
    name,
  };
}

async function queryMetric(
  { service }: Readings,
  namespace: string,
  name: string,
  selector: Selector,
  { output }: QueryFlags,
): Promise<void> {
  const response = await service.getMetric({ namespace, name, selector });
  if (output === "json") return printJson(toValueList(response));
  if (response.values.length === 0) console.error(`No series of ${response.name} matches ${selector.text}.`);
  for (const { labels, value } of response.values) {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
    console.log(`${response.name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}`);
  }
}

async function queryTriggers<Spec>(
  { catalog, cache }: Readings,
  kind: DefinitionKind<Spec>,
  { namespace, name }: { namespace: string; name: string },
  { output }: QueryFlags,
  work: (definition: Definition<Spec>, outcomes: Outcome[]) => Worked,
): Promise<void> {
  const definition = await catalog.find(kind, namespace, name);
  if (!definition) throw catalog.source.explainAbsence(kind.resource, namespace, name);
  if (definition.problem !== undefined)
    throw new Error(`${describeDefinition(definition)}: ${definition.problem}`);
  const outcomes = await Promise.all(
    definition.triggers.map((trigger) =>
      outcomeOf(trigger, (binding) => cache.poll(binding, { arrivedAfter: -Infinity })),
    ),
  );
  const failures = failureMessages(outcomes);
  const { metrics, lines } = work(definition, outcomes);
  if (output === "text" && metrics.length + Number(failures.length === 0) > 0) console.log(lines.join("\n"));
  if (failures.length > 0) throw new Error(`${describeDefinition(definition)}: ${failures.join("; ")}`);
  if (output === "text") return;
  const timestamp = Date.now();
  const items = metrics.flatMap(
    (metric) =>
      toValueList({ name: metric.name, timestamp, values: [{ labels: {}, value: metric.value }] }).items,
  );
  printJson({ ...toValueList({ name, timestamp, values: [] }), items });
}

export async function query(text: string, flags: QueryFlags): Promise<void> {
  const selector = parseSelector(flags.selector ?? "");
  const source = new FileSource(flags.namespace ?? "default");
  source.load(await readManifestFiles(await listManifestFiles(flags.filename)));
  const target = locate(source, text, flags.namespace, selector);
  const readings = createReadings(source, await policyFrom(flags), createTelemetry("error"));
  try {
    if (target.kind === scaledObjects.kind)
      await queryTriggers(readings, scaledObjectKind, target, flags, workScaledObject);
    else if (target.kind === scaledJobs.kind)
      await queryTriggers(readings, scaledJobKind, target, flags, ({ spec }, outcomes) =>
        workScaledJob(spec, outcomes, flags),
      );
    else await queryMetric(readings, target.namespace, target.name, selector, flags);
    const warnings = readings.catalog
      .definitions()
      .flatMap(({ triggers }) => triggers.flatMap((trigger) => trigger.warnings));
    for (const warning of [...source.problems.map(describeProblem), ...warnings])
      console.error(`warning: ${warning}`);
  } finally {
    await readings.cache.close();
  }
}
