// When a schedule's window is open. It follows from the time alone, so a restart or a new leader agrees.
import { parseExpression, runsEveryHour } from "../../scalers/cron/expression.js";
import { lastFiring, nextFiring } from "../../scalers/cron/firing.js";
import { WallClock } from "../../scalers/cron/wall-clock.js";
import { parseInstant } from "../base/instant.js";
import type { Window } from "./scaling-schedule.js";

export interface WindowTime {
  isOpen: boolean;
  /** When it next opens or closes, if it ever does. */
  changesAt?: number;
}

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
/** No zone is further from UTC. */
const LARGEST_OFFSET = 15 * HOUR;

function oneOffWindow({ from, until }: Window, now: number): WindowTime {
  const opens = parseInstant(from ?? "") ?? -Infinity;
  const closes = parseInstant(until ?? "") ?? Infinity;
  const changesAt = [opens, closes].find((edge) => edge > now && edge < Infinity);
  return { isOpen: opens <= now && now < closes, changesAt };
}

/** The first minute at which the clock has shown `reading`, or has jumped past it. */
function firstInstantAt(clock: WallClock, reading: number): number {
  let [before, after] = [reading - LARGEST_OFFSET, reading + LARGEST_OFFSET];
  while (after - before > MINUTE) {
    const middle = before + Math.floor((after - before) / MINUTE / 2) * MINUTE;
    if (clock.furthestReading(middle) >= reading) after = middle;
    else before = middle;
  }
  return after;
}

/** It is open when its last start came after its last end. The window must have passed validation. */
function recurringWindow({ timezone = "", start = "", end = "" }: Window, now: number): WindowTime {
  const clock = new WallClock(timezone);
  const [opens = "", closes = ""] = [start, end].map((written) => parseExpression(written.trim()));
  // A window of every hour also opens in the hour that the clock repeats. Any other takes each edge once.
  const isHourly = runsEveryHour(opens) && runsEveryHour(closes);

  const minute = Math.floor(now / MINUTE) * MINUTE;
  const reading = isHourly ? clock.reading(minute) : clock.furthestReading(minute);
  const isOpen = lastFiring(opens, reading) > lastFiring(closes, reading);
  const next = nextFiring(isOpen ? closes : opens, reading);
  const isNear = isHourly && next - reading <= HOUR;
  return { isOpen, changesAt: isNear ? minute + next - reading : firstInstantAt(clock, next) };
}

export const windowTime = (window: Window, now: number): WindowTime =>
  window.start ? recurringWindow(window, now) : oneOffWindow(window, now);
