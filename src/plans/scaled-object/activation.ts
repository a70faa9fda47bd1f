// When a workload sleeps: its idle count, and the cooldown before it goes there.
import type { Condition } from "../../resources/object.js";
import { ACTIVITY_UNKNOWN, COOLING } from "../conditions.js";
import type { Activity } from "../count.js";

interface Bounds {
  minReplicaCount?: number;
  idleReplicaCount?: number;
}

/** Where a lasting lack of work takes the workload, if that is below what the HPA can. */
export const idleCountOf = ({ minReplicaCount, idleReplicaCount }: Bounds): number | undefined =>
  idleReplicaCount ?? (minReplicaCount ? undefined : 0);

export const canSleep = (bounds: Bounds, replicas: number): boolean =>
  replicas > (idleCountOf(bounds) ?? Infinity);

export const isAsleep = ({ minReplicaCount = 0, idleReplicaCount }: Bounds, replicas: number): boolean =>
  replicas === 0 || (idleReplicaCount !== undefined && replicas < minReplicaCount);

/**
 * `lastActiveTime` is stored only once a minute, and not at all while triggers fail. The stored Active
 * condition covers the gap: until a poll has recorded "idle", there may have been work up to this moment.
 */
export function mayHaveBeenActive(
  activity: Activity,
  stored: Condition | undefined,
  awake: boolean,
): boolean {
  if (activity === "active" || stored?.status === "True") return true;
  return activity === "idle" && awake && stored?.reason === ACTIVITY_UNKNOWN.reason;
}

/**
 * Nothing is known of a running workload's work before the first poll, so it gets a whole cooldown, unless the
 * manifest says how long to wait. KEDA begins with an Active condition that has no reason.
 */
export const startsCooling = (
  spec: Bounds & Pick<Cooldown, "initialCooldownPeriod">,
  stored: Condition | undefined,
  replicas: number,
): boolean => !stored?.reason && spec.initialCooldownPeriod === undefined && canSleep(spec, replicas);

export interface Cooldown {
  createdAt: number;
  lastActiveAt?: number;
  cooldownPeriod: number;
  initialCooldownPeriod?: number;
}

export function cooldownEndsAt({
  createdAt,
  lastActiveAt = -Infinity,
  cooldownPeriod,
  initialCooldownPeriod = 0,
}: Cooldown): number {
  // creationTimestamp is rounded down to the second.
  const initialEnd = initialCooldownPeriod > 0 ? createdAt + (initialCooldownPeriod + 1) * 1000 : -Infinity;
  return Math.max(initialEnd, lastActiveAt + cooldownPeriod * 1000);
}

/** A cooldown that is long overdue has had nobody polling, so work may have come and gone unseen. */
export function wasUnwatched(
  stored: Condition | undefined,
  overdueMs: number,
  pollingInterval: number,
): boolean {
  return stored?.reason === COOLING.reason && overdueMs > (2 * pollingInterval + 5) * 1000;
}
