// What is wrong between an autoscaler in the files and the workload that it names.
import { type Problem, problem } from "../../../scalers/contract/problem.js";
import { HPA, SCALED_OBJECT } from "../../resources/kinds.js";
import { valueAt } from "../../rules/fields.js";
import { describeReference, type Reference, referenceTo } from "../../sources/source.js";
import { holdsPlaceholder } from "./placeholders.js";
import { type Item, placeOf, type Repository, targetOf } from "./repository.js";

const TARGET = ["spec", "scaleTargetRef"];

/** A workload that has the missing one's name with a prefix, or with the suffix that the autoscaler has too. */
function renamed(repository: Repository, item: Item, { kind, name }: Reference): Item | undefined {
  const isScaled = (workload: Item): boolean =>
    [SCALED_OBJECT, HPA].some(
      (autoscaler) =>
        repository.scaling(
          autoscaler.kind,
          workload,
          referenceTo(workload.object, undefined, workload.object.metadata.name),
        ).length > 0,
    );
  return repository.withNamePart(kind, name, item).find((workload) => {
    const other = workload.object.metadata.name;
    const suffix = other.slice(other.lastIndexOf(name) + name.length);
    return item.object.metadata.name.endsWith(suffix) && !workload.isLeftOut && !isScaled(workload);
  });
}

/** `problems` are the object's others, of which this may replace one. */
export function withTargetProblems(repository: Repository, item: Item, problems: Problem[]): Problem[] {
  const target = targetOf(item);
  if (!target || holdsPlaceholder(target)) return problems;
  const workload = repository.nearest(target, item.file);
  if (workload) {
    if (valueAt(workload.object, ["spec", "replicas"]) === undefined) return problems;
    const message = `${describeReference(target)} at ${placeOf(workload)} sets spec.replicas, so each apply or sync resets the count`;
    return [...problems, problem("replicas", TARGET, message, { remedy: "remove spec.replicas there" })];
  }
  const meant = renamed(repository, item, target)?.object.metadata.name;
  if (meant === undefined) return problems;
  const missing = problem(
    "reference",
    [...TARGET, "name"],
    `${describeReference(target)} is not in the files; did you mean "${meant}"?`,
    {
      remedy:
        "kustomize's namePrefix and nameSuffix change a ScaledObject's target only with a nameReference for it",
    },
  );
  const others = problems.filter(
    ({ code, message }) => code !== "unchecked" || message !== repository.describeAbsence(target),
  );
  return [...others, repository.kustomizations.judge(item.object, missing)];
}
