// What a ScaledObject must pass in the company of other objects. These rules apply until it is admitted for
// its workload, so that a newcomer can never stop one that is at work.
import { type Problem, problem } from "../../scalers/contract/problem.js";
import { HPA_OWNERSHIP, TRANSFER_HPA } from "../resources/annotations.js";
import type { Hpa } from "../resources/hpa.js";
import { SCALED_OBJECT } from "../resources/kinds.js";
import { MAX_LABEL_LENGTH, SCALED_OBJECT_LABEL } from "../resources/names.js";
import { controllerOf, type KubeObject, type Manifest } from "../resources/object.js";
import { HPA_NAME_TOO_LONG, hpaNameOf, type ScaledObjectSpec } from "../resources/scaled-object.js";
import { isAdmitted, isBuiltInWorkload, targetKeyOf } from "../resources/scale-target.js";
import { isResourceTrigger, type TriggerSpec } from "../resources/trigger.js";
import type { Container, PodSpec } from "../resources/workload.js";

export interface LimitRange extends KubeObject {
  spec?: {
    limits?: { type?: string; default?: Record<string, string>; defaultRequest?: Record<string, string> }[];
  };
}

/** What else is in the ScaledObject's namespace. */
export interface Others {
  /** At least those on its workload, and the one that has its HPA's name. */
  hpas: readonly Hpa[];
  /** At least those on its workload. It may be among them itself. */
  scaledObjects: readonly Manifest[];
  /** Asked only when a trigger is a percentage of a request. `undefined` if the workload cannot be seen. */
  requests(): Promise<{ pod: PodSpec; limitRanges: readonly LimitRange[] } | undefined>;
}

const TARGET = ["spec", "scaleTargetRef"];
const HPA_NAME = "advanced.horizontalPodAutoscalerConfig.name";
const TRANSFER = `the annotation ${TRANSFER_HPA}: "true"`;

/** Whether the HPA that has the ScaledObject's HPA name may be written to. */
export function mayTake(hpa: Hpa, object: KubeObject): boolean {
  const { name, annotations } = object.metadata;
  const owner = controllerOf(hpa);
  // By name, because a restore from a backup changes every UID.
  if (owner?.kind === SCALED_OBJECT.kind) return owner.name === name;
  const orphaned = !owner && hpa.metadata.labels?.[SCALED_OBJECT_LABEL] === name;
  return orphaned || annotations?.[TRANSFER_HPA] === "true";
}

const seniority = (object: Manifest): string =>
  `${isAdmitted(object) ? 0 : 1} ${object.metadata.creationTimestamp} ${object.metadata.name}`;

function describeHpa(hpa: Hpa): string {
  const owner = controllerOf(hpa);
  return `the HPA ${hpa.metadata.name}${owner ? ` of ${owner.kind} ${owner.name}` : ""}`;
}

function takenName(object: KubeObject, named: Hpa | undefined): Problem | undefined {
  if (!named || mayTake(named, object)) return undefined;
  const transfer =
    controllerOf(named)?.kind === SCALED_OBJECT.kind ? "" : `, or take it over with ${TRANSFER}`;
  return problem("conflict", TARGET, `${describeHpa(named)} already exists`, {
    remedy: `set another ${HPA_NAME}${transfer}`,
  });
}

function hpaConflict(object: Manifest, hpas: readonly Hpa[]): Problem | undefined {
  const other = hpas.find((hpa) => hpa.metadata.annotations?.[HPA_OWNERSHIP] !== "false");
  if (!other || isAdmitted(object)) return undefined;
  return problem("conflict", TARGET, `${describeHpa(other)} already scales this workload`, {
    remedy: `delete it, or name it in ${HPA_NAME} and add ${TRANSFER}`,
  });
}

function rivalConflict(object: Manifest, rivals: readonly Manifest[]): Problem | undefined {
  const elder = rivals.find(
    (rival) =>
      rival.metadata.name !== object.metadata.name &&
      !rival.metadata.deletionTimestamp &&
      seniority(rival) < seniority(object),
  );
  return (
    elder &&
    problem("conflict", TARGET, `the ScaledObject ${elder.metadata.name} already scales this workload`, {
      remedy: "put all triggers in one",
    })
  );
}

/** Only a percentage needs something to be a percentage of. */
const needsRequests = (trigger: TriggerSpec): boolean =>
  isResourceTrigger(trigger) && trigger.metricType === "Utilization";

function absentRequest(
  triggers: readonly TriggerSpec[],
  pod: PodSpec,
  limitRanges: readonly LimitRange[],
): Problem | undefined {
  const defaults = limitRanges
    .flatMap(({ spec }) => spec?.limits ?? [])
    .filter(({ type }) => type === "Container");
  for (const { type, metadata } of triggers.filter(needsRequests)) {
    const isSet = ({ resources }: Pick<Container, "resources">): boolean =>
      Boolean(resources?.requests?.[type] ?? resources?.limits?.[type]);
    if (isSet(pod) || defaults.some((limit) => limit.defaultRequest?.[type] ?? limit.default?.[type]))
      continue;
    const only = metadata.containerName?.trim();
    const lacking = pod.containers?.find(
      (container) => (!only || container.name === only) && !isSet(container),
    );
    if (!lacking) continue;
    const message = `the ${type} trigger needs resources.requests.${type} on the container ${lacking.name}`;
    return problem("reference", TARGET, message);
  }
  return undefined;
}

/** The first reason why the ScaledObject may not scale its workload, if there is one. */
export async function admit(object: Manifest, spec: ScaledObjectSpec, others: Others): Promise<Problem[]> {
  const { name, uid } = object.metadata;
  const key = targetKeyOf(object);
  // In files, an object may leave its namespace to whoever applies it.
  const isOnTarget = (other: Manifest): boolean =>
    targetKeyOf({ spec: other.spec, metadata: object.metadata }) === key;
  const hpaName = hpaNameOf(name, spec);
  const named = others.hpas.find(({ metadata }) => metadata.name === hpaName);
  const hpas = others.hpas.filter(isOnTarget);

  const taken = takenName(object, named);
  if (taken) return [taken];
  if (uid !== undefined && hpas.some((hpa) => controllerOf(hpa)?.uid === uid)) return [];
  if (hpaName.length > MAX_LABEL_LENGTH && !named)
    return [problem("invalid", ["metadata", "name"], HPA_NAME_TOO_LONG)];
  const conflict =
    hpaConflict(
      object,
      hpas.filter((hpa) => hpa.metadata.name !== hpaName),
    ) ?? rivalConflict(object, others.scaledObjects.filter(isOnTarget));
  if (conflict) return [conflict];

  if (isAdmitted(object) || !isBuiltInWorkload(spec.scaleTargetRef) || !spec.triggers.some(needsRequests))
    return [];
  const requests = await others.requests();
  const missing = requests && absentRequest(spec.triggers, requests.pod, requests.limitRanges);
  return missing ? [missing] : [];
}
