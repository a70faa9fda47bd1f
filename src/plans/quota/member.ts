// What passes between a quota and a member: the member's needs one way, and its share, as a limit, the other.
import { condition, withCondition } from "../conditions.js";
import type { Limit } from "../count.js";
import type { Status } from "../step.js";
import type { Bidder } from "./allocate.js";

export interface Needs extends Pick<Bidder, "has" | "pinned" | "minimum" | "wants" | "hasWork"> {
  /** The most that it can have before its next run. For a running workload that is its HPA's maximum. */
  holds: number;
}

/** For a member that is paused, or cannot be read. */
export const keeping = (has: number, holds = has): Needs => ({
  has,
  holds,
  pinned: has,
  minimum: 0,
  wants: has,
  hasWork: false,
});

export interface Share {
  replicas: number;
  /** The one that gives it the least, as in `quota gpus`. */
  quota: string;
  /** Why it keeps what it has, whatever its work. */
  problem?: string;
}

export const QUOTA = "Quota";
export const UNDER_QUOTA = "UnderQuota";

/** `keeps` is a count that the share may not take it below. */
export const quotaLimit = (share: Share | undefined, keeps = 0): Limit[] =>
  share ? [{ max: Math.max(share.replicas, keeps), reason: { code: QUOTA, name: share.quota } }] : [];

export const describeShortfall = (wants: number, has: number, why: string): string =>
  `wants ${wants}, has ${has}: ${why}`;

/**
 * While quotas cannot be seen, only this condition tells a restarted process that the object has one. The share is in
 * the reason, because a change of message alone waits for the next write of status.
 */
export const withQuota = <S extends Status>(status: S, share: Share | undefined): S =>
  withCondition(
    status,
    UNDER_QUOTA,
    share &&
      condition(
        UNDER_QUOTA,
        true,
        share.problem ? "Held" : `ShareOf${share.replicas}`,
        share.problem ? `It keeps what it has: ${share.problem}` : `It is under ${share.quota}`,
      ),
  );
