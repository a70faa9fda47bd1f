// Checking and labelling 10,000 series takes several times as long as their parse, so it is done in several turns.
import type { Account } from "../contract/index.js";

const TURN_MS = 25;

/** For a loop that may run long: `if (turn.isOver) await turn.next()`. A short one never waits. */
export class Turn {
  #endsAt = performance.now() + TURN_MS;

  constructor(private readonly account: Account | undefined) {}

  get isOver(): boolean {
    return performance.now() > this.#endsAt;
  }

  async next(): Promise<void> {
    await this.account?.takeTurn();
    this.#endsAt = performance.now() + TURN_MS;
  }
}

export async function mapInTurns<T, R>(
  items: readonly T[],
  account: Account,
  convert: (item: T) => R,
): Promise<R[]> {
  const turn = new Turn(account);
  const converted: R[] = [];
  for (const item of items) {
    if (turn.isOver) await turn.next();
    converted.push(convert(item));
  }
  return converted;
}
