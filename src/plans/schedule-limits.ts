// The limits that open windows put on a count.
import { describeWindows, type ScheduleEffect } from "../resources/schedule-effect.js";
import type { Limit, Reason } from "./count.js";

type Effect = Pick<ScheduleEffect, "minReplicas" | "maxReplicas" | "pause" | "windows"> | undefined;

const because = (code: string, effect: NonNullable<Effect>): Reason => ({
  code,
  name: describeWindows(effect),
});

export const scheduleFloor = (effect: Effect): Limit[] =>
  effect?.minReplicas ? [{ min: effect.minReplicas, reason: because("ScheduleFloor", effect) }] : [];

export const scheduleCeiling = (effect: Effect): Limit[] =>
  effect?.maxReplicas === undefined
    ? []
    : [{ max: effect.maxReplicas, reason: because("ScheduleCeiling", effect) }];

export const schedulePause = (effect: Effect, current: number): Limit[] =>
  effect?.pause
    ? [{ min: current, max: current, reason: because("SchedulePause", effect), kind: "hold" }]
    : [];
