// Reviews one object among its neighbours. It reads and writes nothing itself, so the same object and the same
// neighbours give the same problems, whether they come from files, a cluster or an admission request.
import { messageOf } from "../../scalers/contract/index.js";
import { type FieldPath, type Problem, problem, under } from "../../scalers/contract/problem.js";
import { containerOf } from "../credentials/environment.js";
import { fetchRequired } from "../credentials/stored-values.js";
import { fetchWorkload, targetPodSpec } from "../credentials/target-pod.js";
import { annotationProblem, BUSY_PODS, busyPodsMetric } from "../resources/annotations.js";
import type { Manifest } from "../resources/object.js";
import type { ScaledJobSpec } from "../resources/scaled-job.js";
import type { ScaledObjectSpec } from "../resources/scaled-object.js";
import { QUOTA_KINDS, quotaAnnotationProblems } from "../resources/scaling-quota.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import { triggerAuthentications } from "../resources/trigger-authentication.js";
import { type Resource, validate } from "../resources/validation.js";
import type { Workload } from "../resources/workload.js";
import { type Fetch, referenceTo } from "../sources/source.js";
import { admit, type Others } from "./admission.js";
import { authenticationProblems } from "./authentication.js";
import {
  type DefinitionKind,
  externalMetricKind,
  scaledJobKind,
  scaledObjectKind,
} from "./definition-kinds.js";
import { valueAt } from "./fields.js";
import { generatedHpaProblems } from "./hpa.js";
import { jobTemplateProblems } from "./job-template.js";
import { pastedTraps } from "./pasted.js";
import { type Policy, triggerScope, type TriggerScope } from "./scope.js";
import { targetWaitProblems } from "./target-wait.js";
import { annotationTraps, firstCooldown, scaledJobTraps, scaledObjectTraps } from "./traps.js";
import { type ExaminedTrigger, examineTriggers } from "./trigger.js";
import { follow } from "./unseen.js";

export interface Neighbours extends Pick<TriggerScope, "isPlaceholder"> {
  policy: Policy;
  /** Gives `undefined` for what does not exist, and rejects with Unseen for what cannot be seen. */
  fetch: Fetch;
  /** For a ScaledObject. Without them it is not checked for a second autoscaler. */
  others?: Others;
  /** Whether a TriggerAuthentication gets a report of its own, which its users then do not repeat. */
  reportsAuthentications?: boolean;
}

export const EVENTING_GROUP = "eventing.keda.sh";
export const NO_EVENTING = problem(
  "unsupported",
  [],
  "CloudEvents are not supported; Plimsoll records Kubernetes Events only",
);

/** The spec without its faulty fields, so that one mistake does not hide the others. */
function salvage<Spec>(resource: Resource<Spec>, object: Manifest): Spec | undefined {
  const spec: unknown = structuredClone(object.spec);
  for (;;) {
    const { data, error } = resource.spec.safeParse(spec);
    // A field that is required and absent takes the mapping around it along.
    const faulty = (error?.issues ?? [])
      .map(({ path }) => path as FieldPath)
      .map((path) => (valueAt(spec, path) === undefined ? path.slice(0, -1) : path))
      .filter((path) => path.length > 0 && valueAt(spec, path) !== undefined);
    if (faulty.length === 0) return data;
    for (const path of faulty)
      Reflect.deleteProperty(valueAt(spec, path.slice(0, -1)) ?? {}, path.at(-1) ?? "");
  }
}

async function reviewTriggers<Spec>(
  kind: DefinitionKind<Spec>,
  spec: Spec,
  { metadata: { name, namespace = "" } }: Manifest,
  { fetch, policy, ...reporting }: Neighbours,
): Promise<{ problems: Problem[]; triggers: ExaminedTrigger[] }> {
  const { isPlaceholder, reportsAuthentications } = reporting;
  const scope = triggerScope(kind, spec, { namespace, name }, fetch, policy);
  const triggers = await examineTriggers(kind.triggers(spec), { ...scope, isPlaceholder });
  const problems = triggers.flatMap((trigger) => {
    const isRepeat = ({ code, path }: Problem): boolean =>
      code === "unchecked" && path[0] === "authenticationRef" && trigger.failsWithinAuthentication === true;
    return [...trigger.problems, ...trigger.advice(), ...pastedTraps(trigger.spec.metadata, trigger.scaler)]
      .filter((found) => !(reportsAuthentications && isRepeat(found)))
      .map((found) => under(scope.series === "many" ? ["spec"] : ["spec", "triggers", trigger.index], found));
  });
  try {
    kind.formula?.(spec);
  } catch (error) {
    problems.unshift(
      problem("invalid", ["spec", "advanced", "scalingModifiers", "formula"], messageOf(error)),
    );
  }
  return { problems, triggers };
}

async function targetProblems(
  spec: ScaledObjectSpec,
  object: Manifest,
  fetch: Fetch,
  workload: Promise<Workload>,
): Promise<Problem[]> {
  const { namespace = "" } = object.metadata;
  const container = spec.scaleTargetRef.envSourceContainerName;
  const path = ["spec", "scaleTargetRef"];
  const absent = await follow(path, workload);
  if (!container || absent.length > 0) return absent;
  const pod = targetPodSpec(fetch, namespace, spec.scaleTargetRef);
  const stray = await follow(
    [...path, "envSourceContainerName"],
    pod.then((it) => containerOf(it, container)),
  );
  // The server looks for the container only when a trigger takes a variable from it.
  return stray.map((found) => problem("ignored", found.path, found.message));
}

function busyPodsProblems(object: Manifest, fetch: Fetch): Promise<Problem[]> | Problem[] {
  const metric = busyPodsMetric(object);
  if (metric === undefined) return [];
  const reference = referenceTo(externalMetricKind.resource, object.metadata.namespace, metric);
  return follow(["metadata", "annotations", BUSY_PODS], fetchRequired(fetch, reference));
}

async function reviewScaledObject(
  spec: ScaledObjectSpec,
  object: Manifest,
  neighbours: Neighbours,
): Promise<Problem[]> {
  const workload = fetchWorkload(neighbours.fetch, object.metadata.namespace ?? "", spec.scaleTargetRef);
  const found = await workload.catch(() => undefined);
  const { problems, triggers } = await reviewTriggers(scaledObjectKind, spec, object, neighbours);
  return [
    ...[annotationProblem(object) ?? []].flat(),
    ...generatedHpaProblems(spec),
    ...(await targetProblems(spec, object, neighbours.fetch, workload)),
    ...firstCooldown(spec, object, found),
    ...problems,
    ...(neighbours.others ? await admit(object, spec, neighbours.others, () => Promise.resolve(found)) : []),
    ...(await busyPodsProblems(object, neighbours.fetch)),
    ...(await targetWaitProblems(spec, object, triggers, neighbours.fetch)),
    ...annotationTraps(object),
    ...quotaAnnotationProblems(object),
    ...scaledObjectTraps(spec, object),
  ];
}

async function reviewScaledJob(
  spec: ScaledJobSpec,
  object: Manifest,
  neighbours: Neighbours,
): Promise<Problem[]> {
  const { problems, triggers } = await reviewTriggers(scaledJobKind, spec, object, neighbours);
  return [
    ...[annotationProblem(object) ?? []].flat(),
    ...problems,
    ...annotationTraps(object),
    ...quotaAnnotationProblems(object),
    ...(await jobTemplateProblems(spec)),
    ...scaledJobTraps(spec, triggers),
  ];
}

/** The object has a name, and a namespace if its kind does. */
export function review(object: Manifest, neighbours: Neighbours): Promise<Problem[]> {
  async function reviewAs<Spec>(
    resource: Resource<Spec>,
    further: (spec: Spec, object: Manifest, neighbours: Neighbours) => Promise<Problem[]>,
  ): Promise<Problem[]> {
    const { spec = salvage(resource, object), problems = [] } = validate(resource, object);
    return spec ? [...problems, ...(await further(spec, object, neighbours))] : problems;
  }
  const selfContained = [...SCHEDULE_KINDS, ...QUOTA_KINDS].find(({ kind }) => kind === object.kind);
  if (selfContained) return Promise.resolve(validate<unknown>(selfContained, object).problems ?? []);
  switch (object.kind) {
    case scaledObjectKind.resource.kind:
      return reviewAs(scaledObjectKind.resource, reviewScaledObject);
    case scaledJobKind.resource.kind:
      return reviewAs(scaledJobKind.resource, reviewScaledJob);
    case externalMetricKind.resource.kind:
      return reviewAs(
        externalMetricKind.resource,
        async (spec) => (await reviewTriggers(externalMetricKind, spec, object, neighbours)).problems,
      );
    default:
      // Both kinds of authentication have one spec.
      return reviewAs(triggerAuthentications, authenticationProblems);
  }
}
