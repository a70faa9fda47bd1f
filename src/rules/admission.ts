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
import type { Container, PodSpec, Workload } from "../resources/workload.js";
import { valueAt } from "./fields.js";

export interface LimitRange extends KubeObject {
  spec?: {
    limits?: { type?: string; default?: Record<string, string>; defaultRequest?: Record<string, string> }[];
  };
}

/** What else is in the ScaledObject's namespace. */
export interface Others {
  /** At least those on its workload, and the one that has its HPA's name. */
  hpas: readonly Hpa[];
  /** At least those on its workload, and those with its HPA's name whose HPA is not in `hpas`. It may be among them itself. */
  scaledObjects: readonly Manifest[];
  /** Asked only when a trigger is a percentage of a request. `undefined` if they cannot be seen. */
  limitRanges(): Promise<readonly LimitRange[] | undefined>;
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

const isElder = (rival: Manifest, object: Manifest): boolean =>
  rival.metadata.name !== object.metadata.name &&
  !rival.metadata.deletionTimestamp &&
  seniority(rival) < seniority(object);

/** Of a ScaledObject whose spec has not been validated. */
export function hpaNameIn({ metadata, spec }: Manifest): string {
  const name = valueAt(spec, HPA_NAME.split("."));
  return (typeof name === "string" && name) || hpaNameOf(metadata.name, {});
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
export async function admit(
  object: Manifest,
  spec: ScaledObjectSpec,
  others: Others,
  workload: () => Promise<Workload | undefined>,
): Promise<Problem[]> {
  const { name, uid } = object.metadata;
  const key = targetKeyOf(object);
  // In files, an object may leave its namespace to whoever applies it.
  const isOnTarget = (other: Manifest): boolean =>
    targetKeyOf({ spec: other.spec, metadata: object.metadata }) === key;
  const hpaName = hpaNameOf(name, spec);
  const named = others.hpas.find(({ metadata }) => metadata.name === hpaName);
  const hpas = others.hpas.filter(isOnTarget);
  const conflict = (message: string, remedy: string): Problem[] => [
    problem("conflict", TARGET, message, { remedy }),
  ];

  if (named && !mayTake(named, object)) {
    const transfer =
      controllerOf(named)?.kind === SCALED_OBJECT.kind ? "" : `, or take it over with ${TRANSFER}`;
    return conflict(`${describeHpa(named)} already exists`, `set another ${HPA_NAME}${transfer}`);
  }
  if (uid !== undefined && hpas.some((hpa) => controllerOf(hpa)?.uid === uid)) return [];
  if (hpaName.length > MAX_LABEL_LENGTH && !named)
    return [problem("invalid", ["metadata", "name"], HPA_NAME_TOO_LONG)];

  const other = hpas.find(
    ({ metadata }) => metadata.name !== hpaName && metadata.annotations?.[HPA_OWNERSHIP] !== "false",
  );
  if (other && !isAdmitted(object))
    return conflict(
      `${describeHpa(other)} already scales this workload`,
      `delete it, or name it in ${HPA_NAME} and add ${TRANSFER}`,
    );
  const elderWho = (fits: (rival: Manifest) => boolean): string | undefined =>
    others.scaledObjects.find((rival) => fits(rival) && isElder(rival, object))?.metadata.name;
  const rival = elderWho(isOnTarget);
  if (rival)
    return conflict(`the ScaledObject ${rival} already scales this workload`, "put all triggers in one");
  // In files, and when both are applied at once, the other's HPA does not exist yet.
  const claimant = elderWho((each) => hpaNameIn(each) === hpaName);
  if (claimant)
    return conflict(`the HPA ${hpaName} belongs to the ScaledObject ${claimant}`, `set another ${HPA_NAME}`);

  if (isAdmitted(object) || !isBuiltInWorkload(spec.scaleTargetRef) || !spec.triggers.some(needsRequests))
    return [];
  const [found, limitRanges] = await Promise.all([workload(), others.limitRanges()]);
  const missing =
    found && limitRanges && absentRequest(spec.triggers, found.spec?.template?.spec ?? {}, limitRanges);
  return missing ? [missing] : [];
}
