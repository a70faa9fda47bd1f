// A quota's next status, which is also its ledger. A share is lowered at once, and raised only into room that
// nobody holds, so one member shrinks before another grows.
import { formatQuantity } from "../../../scalers/kit/quantity.js";
import type { Condition } from "../../resources/object.js";
import type { MemberStatus, QuotaStatus } from "../../resources/scaling-quota.js";
import { condition } from "../conditions.js";
import { allocate, type Bidder, costOf } from "./allocate.js";
import { isOutdated, milli } from "./cost.js";
import { keeping, type Needs } from "./member.js";

export interface Member {
  name: string;
  priority: number;
  /** Both are absent until it has had a run under this leader. */
  needs?: Needs;
  cost?: number;
  /** Its replicas end by themselves, as Jobs do. */
  drains?: boolean;
  stored?: MemberStatus;
}

interface Account extends Bidder {
  member: Member;
  /** The most that it may have now, by the stored share or by its last run. */
  reserved: number;
}

function accountOf(member: Member): Account {
  const { priority, stored, cost = stored?.cost ?? 1 } = member;
  const given = stored?.share ?? member.needs?.has ?? 0;
  const { has, holds, pinned, minimum, wants, hasWork } =
    member.needs ?? keeping(Math.max(stored?.has ?? 0, given), stored?.holds ?? 0);
  const reserved = Math.max(given, holds, has);
  const share = isOutdated(stored, cost) ? Math.min(given, has) : given;
  // The fields are written out, because V8 is slow at a spread that is followed by more fields.
  return { member, priority, cost: milli(cost), has, pinned, minimum, wants, hasWork, share, reserved };
}

function targetsOf(limit: number, accounts: readonly Account[]): number[] {
  const targets = allocate(limit, accounts);
  const drains = ({ member }: Account): boolean => member.drains === true && member.needs !== undefined;
  if (!accounts.some(drains)) return targets;
  // A Job that ends must not be replaced at once if another member is waiting for its room.
  const onceDrained = allocate(
    limit,
    accounts.map((account) => (drains(account) ? { ...account, pinned: 0 } : account)),
  );
  return accounts.map((account, index) =>
    Math.min(targets[index] ?? 0, drains(account) ? (onceDrained[index] ?? 0) : Infinity),
  );
}

function exceeded(limit: number, minimums: number, used: number): Condition {
  const [ofLimit, ofMinimums] = [limit, minimums].map((amount) => formatQuantity(amount / 1000));
  if (minimums > limit)
    return condition(
      "Exceeded",
      true,
      "MinimumsAboveLimit",
      `The members' minimums hold, and cost ${ofMinimums} of ${ofLimit}`,
    );
  if (used > limit)
    return condition(
      "Exceeded",
      true,
      "WaitingToShrink",
      "No member grows until Jobs, busy pods or held members have made room",
    );
  return condition("Exceeded", false, "WithinLimit", "The members are within the limit");
}

export function divide(
  wholeLimit: number,
  members: readonly Member[],
): Required<Omit<QuotaStatus, "observedGeneration">> {
  const limit = milli(wholeLimit);
  const accounts = members.filter(({ needs, stored }) => needs ?? stored).map(accountOf);
  const targets = targetsOf(limit, accounts);
  const minimums = costOf(accounts, ({ minimum }) => minimum);
  const capacity =
    minimums > limit ? costOf(accounts, ({ pinned }, index) => Math.max(pinned, targets[index] ?? 0)) : limit;
  // A member that has never been seen may hold anything.
  let room = accounts.length < members.length ? -1 : capacity - costOf(accounts, ({ reserved }) => reserved);

  const entries = new Array<MemberStatus>(accounts.length);
  for (const [index, account] of [...accounts.entries()].sort(([, a], [, b]) => b.priority - a.priority)) {
    const { member, cost, wants, has, reserved } = account;
    const affordable =
      cost === 0 ? Infinity : room < 0 ? Math.max(account.share, has) : reserved + Math.floor(room / cost);
    const share = Math.min(targets[index] ?? 0, affordable);
    if (member.needs) room -= cost * Math.max(share - reserved, 0);
    const holds = reserved > share ? reserved : undefined;
    entries[index] = (member.needs ? undefined : member.stored) ?? {
      name: member.name,
      wants,
      has,
      share,
      holds,
      cost: cost === 1000 ? undefined : cost / 1000,
    };
  }
  const total = (field: "has" | "wants"): number =>
    costOf(accounts, (_, index) => entries[index]?.[field] ?? 0);
  return {
    conditions: [exceeded(limit, minimums, total("has"))],
    used: formatQuantity(total("has") / 1000),
    demand: formatQuantity(total("wants") / 1000),
    members: entries,
  };
}
