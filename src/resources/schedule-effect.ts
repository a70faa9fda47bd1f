// What the windows that select an object come to, taken together.
import type { WindowTime } from "./schedule-window.js";
import type { Window } from "./scaling-schedule.js";

export interface WindowState
  extends WindowTime, Pick<Window, "name" | "minReplicas" | "maxReplicas" | "pause"> {
  /** Such as `ScalingSchedule office-hours`. */
  schedule: string;
}

export interface ScheduleEffect {
  minReplicas?: number;
  maxReplicas?: number;
  /** The minimum that a window asks for, if the object's own maximum is lower. */
  askedMinReplicas?: number;
  pause?: true;
  /** Those in force, such as `day of ScalingSchedule office-hours`. */
  windows: string[];
  nextChange?: number;
}

const extreme = (pick: (...values: number[]) => number, values: (number | undefined)[]): number | undefined =>
  values.reduce((best, value) => (value === undefined ? best : pick(best ?? value, value)), undefined);

const namesOf = (windows: readonly WindowState[]): string[] =>
  windows.map(({ name, schedule }) => `${name} of ${schedule}`).sort();

/** The tightest wins: any pause, then the lowest maximum, then the highest minimum that fits under it and `ownMax`. */
export function combineWindows(windows: readonly WindowState[], ownMax = Infinity): ScheduleEffect {
  const open = windows.filter(({ isOpen }) => isOpen);
  const effect = {
    windows: namesOf(open),
    nextChange: extreme(
      Math.min,
      windows.map(({ changesAt }) => changesAt),
    ),
  };
  const pauses = open.filter(({ pause }) => pause);
  if (pauses.length > 0) return { ...effect, windows: namesOf(pauses), pause: true };
  const maxReplicas = extreme(
    Math.min,
    open.map((window) => window.maxReplicas),
  );
  const floor = extreme(
    Math.max,
    open.map((window) => window.minReplicas),
  );
  const asked = floor && Math.min(floor, maxReplicas ?? floor);
  if (asked && asked > ownMax)
    return { ...effect, minReplicas: ownMax, askedMinReplicas: asked, maxReplicas };
  return { ...effect, minReplicas: asked, maxReplicas };
}

/** Such as `at least 4 and at most 10`. */
export function describeLimits({
  minReplicas,
  maxReplicas,
  pause,
}: Pick<Window, "minReplicas" | "maxReplicas" | "pause">): string {
  if (pause) return "paused";
  const limits = [
    ...(minReplicas === undefined ? [] : [`at least ${minReplicas}`]),
    ...(maxReplicas === undefined ? [] : [`at most ${maxReplicas}`]),
  ];
  return limits.join(" and ");
}

const MOST_NAMED = 5;

export const describeWindows = ({ windows }: Pick<ScheduleEffect, "windows">): string =>
  `the window${windows.length > 1 ? "s" : ""} ${windows.slice(0, MOST_NAMED).join(", ")}${windows.length > MOST_NAMED ? " and more" : ""}`;

/** The reason of the condition `Scheduled` during a pause. */
export const WINDOW_PAUSES = "WindowPauses";
