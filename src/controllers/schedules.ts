// Keeps each schedule's status, and starts a run of the objects that it selects at each edge of a window.
import type { Cancel } from "../base/clock.js";
import { sameSpec } from "../resources/object.js";
import { mustWaitForSchedules, scheduleStatus } from "../plans/schedule-status.js";
import type { Outcome } from "../readings/outcome.js";
import {
  EXTERNAL_METRIC,
  type Kind,
  SCALED_JOB,
  SCALED_OBJECT,
  SCALING_SCHEDULE,
} from "../resources/kinds.js";
import { keyOf, type Manifest } from "../resources/object.js";
import { SCHEDULE_KINDS, type ScheduleStatus } from "../resources/scaling-schedule.js";
import { combineWindows, describeLimits, type ScheduleEffect } from "../resources/schedule-effect.js";
import type { Context } from "./context.js";
import type { Reconciler } from "./runtime/controller.js";
import type { ObjectWriter } from "./runtime/object-writer.js";

/** A timer follows the monotonic clock, so a long one is checked against the wall clock on the way. */
const LONGEST_TIMER_MS = 10_000;
export const WAIT_FOR_SCHEDULES_MS = 1_000;
const LOOK_FOR_EDGE_MS = 500;

export function scheduleReconciler(context: Context): Reconciler<ScheduleStatus> {
  return {
    async reconcile(writer) {
      if (writer.object.metadata.deletionTimestamp) return undefined;
      const resolved = context.readings.schedules.resolve(writer.object);
      const windows = await resolved.windowsAt(context.clusterTime());
      await writer.setStatus(scheduleStatus(writer.kind.kind, writer.object, resolved, windows));
      return undefined;
    },
  };
}

/** What schedules do to the object now, or `"unseen"` if the run must wait until they can be seen again. */
export async function scheduleFor(
  context: Context,
  writer: ObjectWriter,
): Promise<ScheduleEffect | "unseen" | undefined> {
  const { schedules } = context.readings;
  const effect = await schedules.effectOn(writer.kind, writer.object, context.clusterTime());
  const problem = schedules.whyUnseen(writer.namespace);
  if (!problem || !mustWaitForSchedules(writer.object.status, effect)) return effect;
  if (problem.kind === "forbidden") writer.event("Warning", "WatchForbidden", problem.message);
  return "unseen";
}

/**
 * A slow backend must not hold up a schedule or a quota, so this resolves without outcomes once the limits differ from
 * `last.limits`, those of the last step. The read goes on, and the next run joins it in the cache.
 */
export async function untilReadOrEdge(
  context: Context,
  writer: ObjectWriter,
  reading: Promise<Outcome[]>,
  last: { limits: string },
): Promise<{ outcomes?: Outcome[]; schedule?: ScheduleEffect } | "unseen"> {
  for (;;) {
    const outcomes = await new Promise<Outcome[] | undefined>((resolve, reject) => {
      reading.then(resolve, reject).finally(context.clock.after(LOOK_FOR_EDGE_MS, () => resolve(undefined)));
    });
    const schedule = await scheduleFor(context, writer);
    if (schedule === "unseen") return schedule;
    const limits = describeLimits(schedule ?? {}) + context.quotas.sharesOf(writer.kind, writer.object);
    if (!outcomes && limits === last.limits) continue;
    last.limits = limits;
    return { outcomes, schedule };
  }
}

/** The work queue rounds and jitters its waits, so edges have timers of their own. */
export function followEdges({ source, cluster, readings, manager, clock, clusterTime }: Context): void {
  const { schedules } = readings;
  const timers = new Map<string, Cancel>();

  /** Without a `schedule`, every object in the namespace. */
  function runSelected(namespace: string | undefined, schedule?: Manifest): void {
    for (const kind of [SCALED_OBJECT, SCALED_JOB, EXTERNAL_METRIC])
      for (const object of source.store(kind).values(namespace))
        if (!schedule || schedules.selects(schedule, object)) manager.refresh(kind, keyOf(object));
  }

  /** `due` is the edge that the last timer was set for. */
  async function arm(kind: Kind, key: string, due = Infinity): Promise<void> {
    const schedule = source.store(kind).byKey(key);
    const now = clusterTime();
    if (schedule && now >= due) {
      runSelected(schedule.metadata.namespace, schedule);
      manager.refresh(kind, key);
    }
    const next = schedule && combineWindows(await schedules.resolve(schedule).windowsAt(now)).nextChange;
    // An edit that came meanwhile has set its own timer.
    const current = source.store(kind).byKey(key);
    if (current && !(schedule && sameSpec(schedule, current))) return;
    timers.get(key)?.();
    timers.delete(key);
    if (next === undefined || cluster.stopped.aborted) return;
    const waitMs = Math.min(next - clusterTime(), LONGEST_TIMER_MS);
    timers.set(
      key,
      clock.after(waitMs, () => void arm(kind, key, next)),
    );
  }

  for (const kind of SCHEDULE_KINDS) {
    const store = source.store(kind);
    store.values().forEach((schedule) => void arm(kind, keyOf(schedule)));
    store.onChange((before, after) => {
      if (before && after && sameSpec(before, after)) return;
      for (const schedule of [before, after])
        if (schedule) runSelected(schedule.metadata.namespace, schedule);
      void arm(kind, keyOf((after ?? before) as Manifest));
    });
  }
  schedules.onRoomMade((key) => void arm(SCALING_SCHEDULE, key, -Infinity));
  schedules.onNamespaceChange((namespace) => runSelected(namespace));
  cluster.stopped.addEventListener("abort", () => timers.forEach((cancel) => cancel()));
}
