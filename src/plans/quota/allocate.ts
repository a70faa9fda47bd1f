// Divides a limit between members. Counts are replicas, and costs and the limit are whole numbers.

export interface Bidder {
  cost: number;
  priority: number;
  /** Its present count, which it keeps unless another needs it. */
  has: number;
  /** The part of `has` that cannot be taken away, such as busy pods and running Jobs. */
  pinned: number;
  minimum: number;
  wants: number;
  hasWork: boolean;
  /** Its last share. Among equals, a replica stays where it is. */
  share: number;
}

interface Seat {
  bidder: Bidder;
  count: number;
}

type Goal = (bidder: Bidder) => number;

export const costOf = <T extends Pick<Bidder, "cost">>(
  bidders: readonly T[],
  count: (bidder: T, index: number) => number,
): number => bidders.reduce((sum, bidder, index) => sum + bidder.cost * count(bidder, index), 0);

/** Raises equals towards their goals so that they cost alike, and returns the room that is left. */
function fillEvenly(equals: readonly Seat[], goalOf: Goal, room: number): number {
  for (;;) {
    const open = equals.filter(({ bidder, count }) => count < goalOf(bidder) && bidder.cost <= room);
    if (open.length === 0) return room;
    const countAt = (level: number, { bidder, count }: Seat): number =>
      Math.max(count, Math.min(Math.floor(level / bidder.cost), goalOf(bidder)));
    const costAt = (level: number): number =>
      open.reduce((sum, seat) => sum + seat.bidder.cost * (countAt(level, seat) - seat.count), 0);

    // The highest cost that all of them can be brought up to.
    let fits = 0;
    let tooHigh = open.reduce((most, { bidder }) => Math.max(most, bidder.cost * goalOf(bidder)), 0) + 1;
    for (let level; (level = Math.floor((fits + tooHigh) / 2)) > fits && level < tooHigh;)
      if (costAt(level) <= room) fits = level;
      else tooHigh = level;
    room -= costAt(fits);
    for (const seat of open) seat.count = countAt(fits, seat);

    // Only some can have the next replica. Those that had it come first.
    const hadIt = ({ bidder, count }: Seat): number => Number(bidder.share > count);
    const next = open
      .filter((seat) => countAt(tooHigh, seat) > seat.count)
      .sort((a, b) => hadIt(b) - hadIt(a));
    for (const seat of next) {
      if (seat.bidder.cost > room) continue;
      room -= seat.bidder.cost;
      seat.count++;
    }
    if (next.length === 0) return room;
  }
}

/** Each goal is met as far as the limit allows, from the highest priority down, before the next gets anything. */
const GOALS: Goal[] = [
  ({ minimum }) => minimum,
  ({ hasWork, wants }) => (hasWork ? Math.min(wants, 1) : 0),
  ({ wants }) => wants,
  ({ has }) => has,
];

/** The count that each bidder is to have, in their order, which also breaks the last ties. */
export function allocate(limit: number, bidders: readonly Bidder[]): number[] {
  const minimumsPass = costOf(bidders, ({ minimum }) => minimum) > limit;
  const seats = bidders.map((bidder): Seat => {
    const { cost, pinned, minimum, has, wants } = bidder;
    if (cost === 0) return { bidder, count: Math.max(minimum, wants, has) };
    return { bidder, count: Math.max(pinned, minimumsPass ? minimum : Math.min(minimum, has)) };
  });
  const byPriority = new Map<number, Seat[]>();
  for (const seat of seats.toSorted((a, b) => b.bidder.priority - a.bidder.priority)) {
    const equals = byPriority.get(seat.bidder.priority) ?? [];
    byPriority.set(seat.bidder.priority, equals);
    equals.push(seat);
  }
  let room = limit - costOf(bidders, (_, index) => seats[index]?.count ?? 0);
  for (const goal of GOALS) for (const equals of byPriority.values()) room = fillEvenly(equals, goal, room);
  return seats.map(({ count }) => count);
}
