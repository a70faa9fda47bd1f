// Finds the autoscalers that a name and `-l` mean, for `status`, `history` and `explain`.
import { didYouMean } from "../../scalers/contract/spelling.js";
import { externalMetrics } from "../resources/external-metric.js";
import type { ScaleTargetRef } from "../resources/hpa.js";
import { DEPLOYMENT, HPA, type Kind, SCALED_OBJECT, STATEFUL_SET } from "../resources/kinds.js";
import { controllerOf, type Manifest } from "../resources/object.js";
import { scaledJobs } from "../resources/scaled-job.js";
import { scaledObjects } from "../resources/scaled-object.js";
import { matches, parseSelector } from "../resources/selector.js";
import { type Named, type NamedKind, parseObjectName } from "./object-name.js";
import type { Scope } from "./scope.js";

/** The kinds that change a count, and so have a history. */
export const SCALING_KINDS: (Kind & NamedKind)[] = [
  scaledObjects,
  scaledJobs,
  { ...HPA, shortNames: ["hpa"] },
];

/** Where several have one name, the first is the likeliest to be meant: its chain takes in the others'. */
const KINDS: (Kind & NamedKind)[] = [...SCALING_KINDS, externalMetrics];

/** An alert usually names the Deployment, so an autoscaler is also found by its workload's name. */
const WORKLOADS: NamedKind[] = [
  { ...DEPLOYMENT, shortNames: ["deploy"] },
  { ...STATEFUL_SET, shortNames: ["sts"] },
  { kind: "Rollout", plural: "rollouts", shortNames: ["ro"] },
];

export interface Autoscaler extends Named {
  object: Manifest;
}

/** Such as `so/web`. */
export const shortNameOf = ({ kind, name }: Named): string =>
  `${KINDS.find((each) => each.kind === kind)?.shortNames[0]}/${name}`;

function workloadOf({ object: { spec } }: Autoscaler): { kind: string; name?: string } {
  const { kind, name } = (spec as { scaleTargetRef?: Partial<ScaleTargetRef> })?.scaleTargetRef ?? {};
  return { kind: kind || DEPLOYMENT.kind, name };
}

/** A role may give the right to get an object, and not to list its kind. Then only the one named `orOnly` is found. */
async function visible(scope: Scope, kind: Kind, orOnly: string | undefined): Promise<Autoscaler[]> {
  const objects =
    (await scope.list<Manifest>(kind)) ??
    (orOnly && scope.namespace ? await scope.cluster.get<Manifest>(kind, scope.namespace, orOnly) : []);
  return (objects ?? []).map((object) => {
    const { namespace = "", name } = object.metadata;
    return { kind: kind.kind, namespace, name, object };
  });
}

/** The ScaledObject that generated an HPA, for a user who may only get it. */
async function unlistedOwner(scope: Scope, { kind, object }: Autoscaler): Promise<Autoscaler | undefined> {
  const owner = controllerOf(object);
  if (kind !== HPA.kind || owner?.kind !== SCALED_OBJECT.kind) return undefined;
  return (await visible(scope, SCALED_OBJECT, owner.name)).find(
    (each) => each.object.metadata.uid === owner.uid,
  );
}

/**
 * `text` is NAME or KIND/NAME, and it is an error if nothing has it. Those that have the name come before those that
 * scale a workload of that name. A ScaledObject stands for the HPA that it generated.
 */
export async function findAutoscalers(
  scope: Scope,
  text?: string,
  labels = "",
  kinds = KINDS,
): Promise<Autoscaler[]> {
  const wanted = text === undefined ? undefined : parseObjectName(text, [...kinds, ...WORKLOADS]);
  const all = (await Promise.all(kinds.map((kind) => visible(scope, kind, wanted?.name)))).flat();
  const byUid = new Map(all.map((each) => [each.object.metadata.uid, each]));
  const ownerOf = ({ kind, object }: Autoscaler): Autoscaler | undefined =>
    kind === HPA.kind ? byUid.get(controllerOf(object)?.uid ?? "") : undefined;
  const selector = parseSelector(labels);
  const selected = all.filter(({ object }) => matches(selector, object.metadata.labels ?? {}));
  if (!wanted) return selected.filter((each) => !ownerOf(each));

  const isWanted = ({ kind, name }: { kind: string; name?: string }): boolean =>
    name === wanted.name && wanted.kinds.some((each) => each.kind.toLowerCase() === kind.toLowerCase());
  const found = [...selected.filter(isWanted), ...selected.filter((each) => isWanted(workloadOf(each)))];
  const owners = found.map(async (each) => ownerOf(each) ?? (await unlistedOwner(scope, each)) ?? each);
  const byObject = new Map(
    (await Promise.all(owners)).map((each) => [`${each.namespace} ${shortNameOf(each)}`, each]),
  );
  if (found.length > 0) return [...byObject.values()];
  const others = selected.map(({ name }) => name).filter((name) => name !== wanted.name);
  if (scope.warning) throw new Error(`you can see no autoscaler named ${text}; ${scope.warning}`);
  const hint = didYouMean(wanted.name, others) || "; is -n right?";
  throw new Error(`${scope.place}, there is no autoscaler named ${text}${hint}`);
}
