// `check --cluster`: the objects themselves.
import pLimit from "p-limit";
import { formatPath, type Problem } from "../../../scalers/contract/problem.js";
import { customResources } from "../../resources/custom-resources.js";
import type { Hpa } from "../../resources/hpa.js";
import {
  EVENT_SOURCES,
  HPA,
  type Kind,
  LIMIT_RANGE,
  NAMESPACE,
  SCALED_OBJECT,
} from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { scaledObjects } from "../../resources/scaled-object.js";
import { clusterScalingSchedules } from "../../resources/scaling-schedule.js";
import type { LimitRange, Others } from "../../rules/admission.js";
import { NO_EVENTING, review } from "../../rules/review.js";
import type { Policy } from "../../rules/scope.js";
import type { Scope } from "../scope.js";
import { type Entry, type ObjectReport, objectReport } from "./report.js";
import { scheduleNotes } from "./schedules.js";
import { namespacesToAllow } from "./sharing.js";

export async function reportOnObjects(
  scope: Scope,
  policy: Policy,
  at?: number,
): Promise<{ reports: ObjectReport[]; findings: Entry[] }> {
  const { cluster } = scope;

  async function othersOf({ metadata }: Manifest): Promise<Others> {
    const near = async <T extends Manifest>(kind: Kind): Promise<T[] | undefined> =>
      (await scope.list<T>(kind))?.filter((other) => other.metadata.namespace === metadata.namespace);
    return {
      hpas: (await near<Hpa>(HPA)) ?? [],
      scaledObjects: (await near(SCALED_OBJECT)) ?? [],
      limitRanges: () => near<LimitRange>(LIMIT_RANGE),
    };
  }

  /** kustomize's namePrefix renames a workload, and not the ScaledObject's reference to it. */
  async function withRenamedTarget({ metadata, spec }: Manifest, found: Problem): Promise<Problem> {
    const target = scaledObjects.spec.safeParse(spec).data?.scaleTargetRef;
    if (!target || found.code !== "reference" || formatPath(found.path) !== "spec.scaleTargetRef")
      return found;
    const kind = await cluster.workloads.discovery.kindOf(target).catch(() => undefined);
    const workloads = kind && (await cluster.list<Manifest>(kind, metadata.namespace));
    const names = workloads?.map((workload) => workload.metadata.name) ?? [];
    const meant =
      !names.includes(target.name) && names.find((name) => `-${name}-`.includes(`-${target.name}-`));
    return meant ? { ...found, message: `${found.message}; did you mean "${meant}"?` } : found;
  }

  // The items of a list need not name their kind.
  const whole = async (of: Kind): Promise<(Manifest & { kind: string })[]> =>
    ((await scope.list<Manifest>(of)) ?? []).map((object) => ({
      ...object,
      apiVersion: of.apiVersion,
      kind: of.kind,
    }));
  const objects = (await Promise.all([...customResources, ...EVENT_SOURCES].map(whole))).flat();
  const namespaces = objects.some(({ kind }) => kind === clusterScalingSchedules.kind)
    ? await whole(NAMESPACE)
    : [];
  const notesOn = scheduleNotes([...objects, ...namespaces], at);

  const reports = await pLimit(8).map(objects, async (object) => {
    const { kind } = object;
    const others = kind === SCALED_OBJECT.kind ? await othersOf(object) : undefined;
    const neighbours = { fetch: cluster.fetch, policy, others, reportsAuthentications: true };
    const problems = EVENT_SOURCES.some((each) => each.kind === kind)
      ? [NO_EVENTING]
      : await review(object, neighbours);
    return objectReport({ kind, ...object.metadata }, [
      ...(await Promise.all(problems.map((found) => withRenamedTarget(object, found)))),
      ...(await notesOn(object)),
    ]);
  });
  return { reports, findings: namespacesToAllow(objects) };
}
