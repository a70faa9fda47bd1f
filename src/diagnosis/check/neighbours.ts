// Which objects in the files keep an object company, and what only files can get wrong about that.
import { dirname } from "node:path";
import { type Problem, problem } from "../../../scalers/contract/problem.js";
import type { AdapterConfig } from "../../adapter/config.js";
import { candidatesFor } from "../../adapter/rule-metrics.js";
import { describeNameClash, servedName } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, LIMIT_RANGE, SCALED_OBJECT } from "../../resources/kinds.js";
import { SCALED_OBJECT_LABEL } from "../../resources/names.js";
import { hpaNameOf, scaledObjects } from "../../resources/scaled-object.js";
import type { LimitRange, Others } from "../../rules/admission.js";
import { valueAt } from "../../rules/fields.js";
import { externalMetricPaths } from "../../rules/hpa.js";
import { referenceTo } from "../../sources/source.js";
import { inDoubt } from "./doubt.js";
import { areAppliedTogether, type Item, placeOf, type Repository } from "./repository.js";

const TARGET = ["spec", "scaleTargetRef"];
const ELSEWHERE = "if both go to one cluster";

/** An object of the same kind and name is another overlay's copy, and no neighbour. */
const neighbours = (item: Item, others: Item[]): Item[] =>
  others.filter(
    ({ object }) => object.kind !== item.object.kind || object.metadata.name !== item.object.metadata.name,
  );

const isBeside = (a: Item, b: Item): boolean => areAppliedTogether(a, b) && a.namespace === b.namespace;

export function repetition(repository: Repository, item: Item): Problem[] {
  const { object, namespace, file } = item;
  const twins = repository.named(referenceTo(object, namespace, object.metadata.name), dirname(file));
  const twin = twins
    .slice(0, Math.max(twins.indexOf(item), 0))
    .find((other) => other.file === file && isBeside(item, other));
  const sibling = twins.find((other) => other.file < file && isBeside(item, other));
  const other = twin ?? sibling;
  if (!other) return [];
  const found = problem(
    "conflict",
    ["metadata", "name"],
    `it is also defined at ${placeOf(other)}; keep one`,
  );
  return [twin ? found : inDoubt(found, ELSEWHERE)];
}

/** `undefined` for anything but a ScaledObject whose spec parses. */
function othersOf(repository: Repository, item: Item, counts: (other: Item) => boolean): Others | undefined {
  const { object, namespace } = item;
  const spec =
    object.kind === SCALED_OBJECT.kind ? scaledObjects.spec.safeParse(object.spec).data : undefined;
  if (!spec) return undefined;
  const objectsOf = (items: Item[]): Item["object"][] =>
    neighbours(item, items)
      .filter(counts)
      .map((each) => each.object);
  const hpaName = hpaNameOf(object.metadata.name, spec);
  const namesakes = repository.named(referenceTo(HPA, namespace, hpaName));
  return {
    hpas: objectsOf([...namesakes, ...repository.scaling(HPA.kind, item)]) as Hpa[],
    scaledObjects: objectsOf([
      ...repository.scaling(SCALED_OBJECT.kind, item),
      ...repository.withHpaName(hpaName, item),
    ]),
    limitRanges: () =>
      Promise.resolve(repository.ofKind(LIMIT_RANGE.kind, item).map((each) => each.object as LimitRange)),
  };
}

/** A conflict is an error among the objects that are applied together, and a warning among the rest. */
export async function amongNeighbours(
  repository: Repository,
  item: Item,
  review: (others: Others | undefined) => Promise<Problem[]>,
): Promise<Problem[]> {
  const isConflict = ({ code }: Problem): boolean => code === "conflict";
  let problems = await review(othersOf(repository, item, () => true));
  if (problems.some(isConflict)) {
    const certain = await review(othersOf(repository, item, (other) => isBeside(item, other)));
    problems = certain.some(isConflict)
      ? certain
      : problems.map((found) => (isConflict(found) ? inDoubt(found, ELSEWHERE) : found));
  }
  // A workload that is not in the files is only unchecked, so this one is there and lacks a resource request.
  const lacksRequest = ({ code, path }: Problem): boolean =>
    code === "reference" && path.join() === TARGET.join();
  return problems.map((found) =>
    lacksRequest(found) ? inDoubt(found, "unless a LimitRange or a patch sets it") : found,
  );
}

/** The metrics of an HPA that nothing in the files defines. */
export function undefinedMetrics(
  repository: Repository,
  { object, namespace, file }: Item,
  rules?: AdapterConfig,
): Problem[] {
  return externalMetricPaths(object).flatMap((external) => {
    const path = [...external, "metric", "name"];
    const name = valueAt(object, path);
    if (typeof name !== "string") return [];
    const owner = valueAt(object, [...external, "metric", "selector", "matchLabels", SCALED_OBJECT_LABEL]);
    const reference =
      typeof owner === "string"
        ? referenceTo(SCALED_OBJECT, namespace, owner)
        : referenceTo(EXTERNAL_METRIC, namespace, name.toLowerCase());
    const isDefined =
      typeof owner === "string"
        ? repository.nearest(reference, file)
        : repository.servedAs(name.toLowerCase(), { namespace, file }).length > 0 ||
          (rules && candidatesFor(rules, name.toLowerCase()).length > 0);
    return isDefined ? [] : [problem("unchecked", path, repository.describeAbsence(reference))];
  });
}

export function nameClash(repository: Repository, item: Item): Problem[] {
  if (item.object.kind !== EXTERNAL_METRIC.kind) return [];
  const rivals = neighbours(item, repository.servedAs(servedName(item.object).toLowerCase(), item));
  const certain = rivals.find((other) => isBeside(item, other));
  const rival = certain ?? rivals[0];
  if (!rival) return [];
  const found = problem("conflict", ["spec", "metricName"], describeNameClash(rival.object));
  return [certain ? found : inDoubt(found, ELSEWHERE)];
}

export function secondHpa(repository: Repository, item: Item): Problem[] {
  const rivals = neighbours(item, repository.scaling(HPA.kind, item));
  const certain = rivals.find((other) => isBeside(item, other));
  const rival = certain ?? rivals[0];
  if (!rival) return [];
  const message = `${HPA.kind} ${rival.object.metadata.name} at ${placeOf(rival)} scales this workload too`;
  const found = problem("conflict", TARGET, message, { remedy: "put all metrics in one" });
  return [certain ? found : inDoubt(found, ELSEWHERE)];
}
