/** Counts the memory and CPU that an answer takes against the namespace that reads it. */
export interface Account {
  /**
   * Call for each chunk that arrives, before keeping it. It throws RESOURCE_EXHAUSTED when the namespace may hold
   * no more: stop reading and fail with that error. The host takes the bytes off the count when the read ends.
   */
  charge(bytes: number): void;
  /**
   * Await just before work that holds the thread for long, such as parsing megabytes. Namespaces take turns at
   * such work, and probes and other queries are served in between.
   */
  takeTurn(): Promise<void>;
}

/** Where no namespaces share the process, as in a command or a test. */
export const UNLIMITED: Account = { charge() {}, async takeTurn() {} };

// The rest lets a plug-in pass the read's signal in place of its account.
// The symbols are registered, because a plug-in may bring its own copy of this file.
const CHARGE = Symbol.for("plimsoll.byteMeter");
const TURN = Symbol.for("plimsoll.takeTurn");

export function withAccount(signal: AbortSignal, account: Account): AbortSignal {
  return Object.assign(signal, {
    [CHARGE]: (bytes: number) => account.charge(bytes),
    [TURN]: () => account.takeTurn(),
  });
}

export function accountOf(
  signal: AbortSignal & { [CHARGE]?: Account["charge"]; [TURN]?: Account["takeTurn"] },
): Account {
  return { charge: (bytes) => signal[CHARGE]?.(bytes), takeTurn: async () => signal[TURN]?.() };
}

export const chargeBytes = (signal: AbortSignal, bytes: number): void => accountOf(signal).charge(bytes);
export const takeTurn = (signal: AbortSignal): Promise<void> => accountOf(signal).takeTurn();
export const chargedTo = (read: AbortSignal, derived: AbortSignal): AbortSignal =>
  withAccount(derived, accountOf(read));
