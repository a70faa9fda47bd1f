// Notes that show what the schedules among the checked objects will do.
import { type Problem, problem } from "../../../scalers/contract/problem.js";
import { rfc3339 } from "../../base/clock.js";
import { Schedules, TOO_MANY_SCHEDULES } from "../../catalog/schedules.js";
import { unreachableFloors } from "../../catalog/unreachable-floors.js";
import { Store } from "../../kube/store.js";
import { describeEffect } from "../../plans/schedule-status.js";
import { EXTERNAL_METRIC, type Kind, NAMESPACE, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { SCHEDULE_KINDS } from "../../resources/scaling-schedule.js";
import { describeLimits } from "../../resources/schedule-effect.js";

const SELECTABLE = [SCALED_OBJECT, SCALED_JOB, EXTERNAL_METRIC];

const kindAmong = (kinds: readonly Kind[], object: Manifest): Kind | undefined =>
  kinds.find(({ kind, apiVersion }) => kind === object.kind && apiVersion === object.apiVersion);

/** `objects` may be of any kind. Each has its `kind`, and its namespace if it has one. */
export function scheduleNotes(
  objects: readonly Manifest[],
  at = Date.now(),
): (object: Manifest) => Promise<Problem[]> {
  const stores = new Map([...SCHEDULE_KINDS, NAMESPACE].map(({ kind }) => [kind, new Store<Manifest>()]));
  for (const object of objects)
    if (kindAmong([...SCHEDULE_KINDS, NAMESPACE], object)) stores.get(object.kind ?? "")?.put(object);
  const schedules = new Schedules({ store: ({ kind }) => stores.get(kind) ?? new Store() });
  // Those that a schedule could select. A cluster-wide one has no namespace, and so finds them all.
  const selectable = new Map<string | undefined, Manifest[]>();
  for (const object of objects.filter((each) => kindAmong(SELECTABLE, each)))
    for (const namespace of new Set([undefined, object.metadata.namespace])) {
      if (!selectable.has(namespace)) selectable.set(namespace, []);
      selectable.get(namespace)?.push(object);
    }

  async function ofSchedule(schedule: Manifest): Promise<Problem[]> {
    const resolved = schedules.resolve(schedule);
    // A review reports the others, but does not see a schedule's neighbours.
    if (resolved.problems.length > 0) return resolved.problems.filter((each) => each === TOO_MANY_SCHEDULES);
    const notes = (await resolved.windowsAt(at)).map((window, index) => {
      const { name, isOpen, changesAt } = window;
      const when =
        changesAt === undefined
          ? "is over"
          : `${isOpen ? "is open until" : "opens at"} ${rfc3339(changesAt)}`;
      return problem(
        "schedule",
        ["spec", "windows", index],
        `the window ${name} ${when}: ${describeLimits(window)}`,
      );
    });
    if (selectable.get(schedule.metadata.namespace)?.some((object) => schedules.selects(schedule, object)))
      return notes;
    const remedy =
      "the selector matches the labels of a ScaledObject, a ScaledJob or an ExternalMetric, and not of its workload";
    return [
      problem("schedule", ["spec", "selector"], "it selects none of the objects checked", { remedy }),
      ...notes,
    ];
  }

  return async (object) => {
    if (kindAmong(SCHEDULE_KINDS, object)) return ofSchedule(object);
    const kind = kindAmong(SELECTABLE, object);
    const effect = kind && (await schedules.effectOn(kind, object, at));
    if (!effect) return [];
    const note = problem("schedule", [], `at ${rfc3339(at)}: ${describeEffect(effect)}`);
    const ofKind = ({ kind, namespaced }: Kind): Manifest[] =>
      stores.get(kind)?.values(namespaced ? (object.metadata.namespace ?? "") : undefined) ?? [];
    return [...(await unreachableFloors(object, schedules, ofKind, at)), note];
  };
}
