// Finds the windows whose minReplicas is above an object's maximum, for a review of the schedule or of the object.
import { type Problem, problem } from "../../scalers/contract/problem.js";
import { type Kind, SCALED_JOB, SCALED_OBJECT } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import { ownBoundsOf } from "../resources/own-bounds.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import type { Schedules } from "./schedules.js";

const SCALED = [SCALED_OBJECT, SCALED_JOB];
const REMEDY = "raise maxReplicaCount, or lower the window's minReplicas";

/** `others` lists the objects of a kind. */
export async function unreachableFloors(
  object: Manifest,
  schedules: Schedules,
  others: (kind: Kind) => readonly Manifest[],
  now: number,
): Promise<Problem[]> {
  const isAmong = (kinds: readonly Kind[]): boolean => kinds.some(({ kind }) => kind === object.kind);
  const isSchedule = isAmong(SCHEDULE_KINDS);
  if (!isSchedule && !isAmong(SCALED)) return [];
  const problems: Problem[] = [];
  for (const kind of isSchedule ? SCALED : SCHEDULE_KINDS) {
    for (const other of others(kind)) {
      const [schedule, scaled] = isSchedule ? [object, other] : [other, object];
      if (!schedules.selects(schedule, scaled)) continue;
      const scaledKind = isSchedule ? kind.kind : (object.kind ?? "");
      const { max } = ownBoundsOf(scaledKind, scaled);
      for (const [index, window] of (await schedules.resolve(schedule).windowsAt(now)).entries()) {
        const { minReplicas = 0, isOpen, changesAt } = window;
        if (minReplicas <= max || (!isOpen && changesAt === undefined)) continue;
        const path = isSchedule ? ["spec", "windows", index, "minReplicas"] : ["spec", "maxReplicaCount"];
        const message =
          `the window ${window.name} of ${window.schedule} asks for at least ${minReplicas}, ` +
          `but ${scaledKind} ${scaled.metadata.name} stops at its maximum of ${max}`;
        problems.push(problem("trap", path, message, { remedy: REMEDY }));
      }
    }
  }
  return problems;
}
